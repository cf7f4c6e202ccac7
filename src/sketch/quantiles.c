/*
 * quantiles.c
 *	  Percentiles, ranks and histograms: the sketch of Karnin, Lang and Liberty.
 *
 * Values are kept in sorted levels, and one at level h stands for 2^h inputs.
 * When the sketch is full, the lowest level that is over its share promotes
 * every second value and discards the others.  A coin decides which, so the
 * errors in a rank tend to cancel.  The top level's share is k values, and each
 * below has two thirds of the one above.
 *
 * Only comparisons are used, so the bound holds for any distribution, and NaN
 * and the infinities sort as they do in PostgreSQL.  The coin is seeded by the
 * values, so that sketches which are later merged do not all err the same way.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/float.h"

#include "sketch/sketch.h"

#define MAX_LEVELS 63 /* enough for any bigint count */
#define MIN_SHARE 8

typedef struct Level
{
	float8 *values;
	int count;
	int allocated;
} Level;

typedef struct Quantiles
{
	Sketch base;
	int k;
	int64 total; /* of inputs */
	float8 min;
	float8 max;
	uint64 coin;
	int room; /* for more values before a level must be halved */
	int nlevels;
	Level *levels;
} Quantiles;

static const SketchParameter k_parameter = {"k", 8, 20000, 800};
static const SketchParameter fraction_parameter = {"fraction", 0, 1, 0};

static int
level_share(const Quantiles *q, int level)
{
	int share = q->k;

	for (int above = level + 1; above < q->nlevels && share > MIN_SHARE; above++)
		share = (2 * share + 2) / 3;
	return Max(share, MIN_SHARE);
}

static void
measure_room(Quantiles *q)
{
	q->room = 0;
	for (int h = 0; h < q->nlevels; h++)
		q->room += level_share(q, h) - q->levels[h].count;
}

static void
ensure_levels(Quantiles *q, int nlevels)
{
	if (nlevels <= q->nlevels)
		return;
	q->levels = sketch_realloc(&q->base, q->levels, nlevels * sizeof(Level));
	while (q->nlevels < nlevels)
		q->levels[q->nlevels++] = (Level){0};
}

static void
resize(const Quantiles *q, Level *level, int allocated)
{
	level->values = sketch_realloc(&q->base, level->values, allocated * sizeof(float8));
	level->allocated = allocated;
}

/* How many of a level's values are below a bound, or if "inclusive", not above it */
static int
count_below(const Level *level, float8 bound, bool inclusive)
{
	int low = 0;

	for (int high = level->count; low < high;)
	{
		int middle = (low + high) / 2;

		if (inclusive ? float8_le(level->values[middle], bound)
					  : float8_lt(level->values[middle], bound))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
reserve(const Quantiles *q, Level *level, int more)
{
	if (level->count + more > level->allocated)
		resize(q, level, Max(level->count + more, 2 * level->count));
}

/* Merge "count" sorted values, which are "stride" apart, into a level. */
static void
merge_run(const Quantiles *q, Level *level, const float8 *run, int count, int stride)
{
	int own = level->count;

	reserve(q, level, count);
	level->count += count;
	for (int to = level->count - 1; count > 0; to--)
	{
		if (own > 0 && float8_gt(level->values[own - 1], run[(count - 1) * stride]))
			level->values[to] = level->values[--own];
		else
			level->values[to] = run[--count * stride];
	}
}

static void
halve(Quantiles *q, int h)
{
	Level *level;
	int odd;

	ensure_levels(q, h + 2);
	level = &q->levels[h];
	odd = level->count % 2;
	q->coin = hash_mix(q->coin, hash_memory(&level->values[level->count / 2], sizeof(float8)));
	merge_run(q, level + 1, level->values + odd + (q->coin & 1), level->count / 2, 2);
	level->count = odd;

	/* A level's share shrinks as others are added above it. */
	if (level->allocated > 4 * level_share(q, h))
	{
		float8 *old = level->values;

		*level = (Level){0};
		merge_run(q, level, old, odd, 1);
		pfree(old);
	}
}

static void
make_room(Quantiles *q)
{
	for (measure_room(q); q->room < 0; measure_room(q))
	{
		int h = 0;

		while (q->levels[h].count < level_share(q, h))
			h++;
		halve(q, h);
	}
}

static void
add(Quantiles *q, float8 value)
{
	Level *level = &q->levels[0];
	int at = count_below(level, value, true);

	q->total = sketch_add_weight(&q->base, q->total, 1);
	q->min = float8_min(q->min, value);
	q->max = float8_max(q->max, value);
	reserve(q, level, 1);
	memmove(level->values + at + 1, level->values + at, (level->count++ - at) * sizeof(float8));
	level->values[at] = value;
	if (--q->room < 0)
		make_room(q);
}

static int64
rank(const Quantiles *q, float8 bound, bool inclusive)
{
	int64 sum = 0;

	for (int h = 0; h < q->nlevels; h++)
		sum += (int64) count_below(&q->levels[h], bound, inclusive) << h;
	return sum;
}

/* The least value whose rank reaches a fraction, as percentile_disc has it */
static float8
percentile(const Quantiles *q, float8 fraction)
{
	float8 wanted = ceil(fraction * (float8) q->total);
	float8 result = q->max;

	if (wanted <= 1)
		return q->min;
	for (int h = 0; h < q->nlevels && wanted < (float8) q->total; h++)
	{
		const Level *level = &q->levels[h];

		for (int low = 0, high = level->count; low < high;)
		{
			int middle = (low + high) / 2;

			if ((float8) rank(q, level->values[middle], true) < wanted)
				low = middle + 1;
			else
			{
				result = float8_min(result, level->values[middle]);
				high = middle;
			}
		}
	}
	return result;
}

static void
quantiles_merge(Sketch *sketch, const Sketch *from)
{
	Quantiles *q = (Quantiles *) sketch;
	const Quantiles *other = (const Quantiles *) from;

	sketch_match(sketch, &k_parameter, q->k, other->k);
	q->total = sketch_add_weight(sketch, q->total, other->total);
	q->min = float8_min(q->min, other->min);
	q->max = float8_max(q->max, other->max);
	q->coin = hash_mix(q->coin, other->coin);
	ensure_levels(q, other->nlevels);
	for (int h = 0; h < other->nlevels; h++)
		merge_run(q, &q->levels[h], other->levels[h].values, other->levels[h].count, 1);
	make_room(q);
}

static void
quantiles_write(const Sketch *sketch, StringInfo out)
{
	const Quantiles *q = (const Quantiles *) sketch;

	bytes_put_uint(out, q->k);
	sketch_put_float(out, q->min);
	sketch_put_float(out, q->max);
	sketch_put_word(out, q->coin);
	bytes_put_uint(out, q->nlevels);
	for (int h = 0; h < q->nlevels; h++)
	{
		bytes_put_uint(out, q->levels[h].count);
		if (q->levels[h].count > 0)
			bytes_put(out, q->levels[h].values, q->levels[h].count * (int) sizeof(float8));
	}
}

static void
quantiles_read(Sketch *sketch, SketchReader *in)
{
	Quantiles *q = (Quantiles *) sketch;

	q->k = (int) sketch_get_int_parameter(in, &k_parameter);
	q->min = sketch_get_float(in);
	q->max = sketch_get_float(in);
	q->coin = sketch_get_word(in);
	ensure_levels(q, (int) sketch_get_count(in, MAX_LEVELS));
	for (int h = 0; h < q->nlevels; h++)
	{
		Level *level = &q->levels[h];
		int64 count = sketch_get_count(in, Min((PG_INT64_MAX - q->total) >> h, MAX_LEVELS * q->k));
		const char *values = sketch_take(in, count * sizeof(float8));

		resize(q, level, (int) count + 1);
		memcpy(level->values, values, count * sizeof(float8));
		level->count = (int) count;
		q->total += count << h;
	}
	measure_room(q);
	if (q->nlevels == 0 || q->levels[q->nlevels - 1].count == 0 || q->room < 0)
		sketch_invalid(sketch->kind, "Its levels have impossible sizes.");
}

static void
quantiles_check(const Sketch *sketch)
{
	const Quantiles *q = (const Quantiles *) sketch;

	for (int h = 0; h < q->nlevels; h++)
	{
		const Level *level = &q->levels[h];

		for (int i = 0; i < level->count; i++)
			if (float8_lt(level->values[i], i > 0 ? level->values[i - 1] : q->min) ||
				float8_gt(level->values[i], q->max))
				sketch_invalid(sketch->kind, "Its values are out of order.");
	}
}

const SketchKind sketch_quantiles = {.name = "quantiles",
									 .tag = 2,
									 .size = sizeof(Quantiles),
									 .read = quantiles_read,
									 .check = quantiles_check,
									 .write = quantiles_write,
									 .merge = quantiles_merge};

/* Add argument 1 to the state, which may stay NULL. */
static Quantiles *
step(FunctionCallInfo fcinfo, int k)
{
	Quantiles *q = (Quantiles *) sketch_state(fcinfo);

	if (PG_ARGISNULL(1))
		return q;
	if (q == NULL)
	{
		q = (Quantiles *) sketch_create(fcinfo, &sketch_quantiles);
		q->k = k;
		q->min = q->max = PG_GETARG_FLOAT8(1);
		ensure_levels(q, 1);
		measure_room(q);
	}
	sketch_match(&q->base, &k_parameter, q->k, k);
	add(q, PG_GETARG_FLOAT8(1));
	return q;
}

static float8 *
arg_floats(FunctionCallInfo fcinfo, int argno, const char *name, int *count)
{
	ArrayType *array;

	sketch_require(fcinfo, argno, name);
	array = PG_GETARG_ARRAYTYPE_P(argno);
	if (ARR_NDIM(array) != 1 || array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must be a one-dimensional array without nulls", name));
	*count = ARR_DIMS(array)[0];
	return (float8 *) ARR_DATA_PTR(array);
}

static SketchItem
arg_fractions(FunctionCallInfo fcinfo, int argno)
{
	int count;
	float8 *fractions = arg_floats(fcinfo, argno, "fractions", &count);

	for (int i = 0; i < count; i++)
		sketch_check_range(&fraction_parameter, fractions[i]);
	return item_borrow(fractions, count * (int) sizeof(float8));
}

static float8
nth_percentile(const Quantiles *q, SketchItem fractions, int n)
{
	float8 fraction;

	memcpy(&fraction, fractions.data + n * sizeof(float8), sizeof(float8));
	return percentile(q, fraction);
}

static ArrayType *
percentiles(const Quantiles *q, SketchItem fractions)
{
	int count = fractions.size / (int) sizeof(float8);
	Datum *results = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		results[i] = Float8GetDatum(nth_percentile(q, fractions, i));
	}
	return construct_array(results, count, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE);
}

/* (state, value [, k]) */
PG_FUNCTION_INFO_V1(sketch_quantiles_step);
Datum
sketch_quantiles_step(PG_FUNCTION_ARGS)
{
	return sketch_return(fcinfo, step(fcinfo, (int) sketch_arg_int(fcinfo, 2, &k_parameter)));
}

static Datum
step_and_ask(FunctionCallInfo fcinfo, SketchItem fractions)
{
	Quantiles *q = step(fcinfo, (int) k_parameter.fallback);

	if (q != NULL)
		sketch_ask(&q->base, fractions);
	return sketch_return(fcinfo, q);
}

/* (state, value, fraction) */
PG_FUNCTION_INFO_V1(sketch_approx_percentile_step);
Datum
sketch_approx_percentile_step(PG_FUNCTION_ARGS)
{
	float8 fraction = sketch_arg_float(fcinfo, 2, &fraction_parameter);

	return step_and_ask(fcinfo, item_borrow(&fraction, sizeof(fraction)));
}

/* (state, value, fractions) */
PG_FUNCTION_INFO_V1(sketch_approx_percentiles_step);
Datum
sketch_approx_percentiles_step(PG_FUNCTION_ARGS)
{
	return step_and_ask(fcinfo, arg_fractions(fcinfo, 2));
}

PG_FUNCTION_INFO_V1(sketch_approx_percentile_final);
Datum
sketch_approx_percentile_final(PG_FUNCTION_ARGS)
{
	const Quantiles *q = (Quantiles *) sketch_state(fcinfo);

	PG_RETURN_FLOAT8(nth_percentile(q, q->base.question, 0));
}

PG_FUNCTION_INFO_V1(sketch_approx_percentiles_final);
Datum
sketch_approx_percentiles_final(PG_FUNCTION_ARGS)
{
	const Quantiles *q = (Quantiles *) sketch_state(fcinfo);

	PG_RETURN_ARRAYTYPE_P(percentiles(q, q->base.question));
}

PG_FUNCTION_INFO_V1(sketch_quantiles_percentile);
Datum
sketch_quantiles_percentile(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(percentile((Quantiles *) sketch_arg(fcinfo, 0),
								sketch_arg_float(fcinfo, 1, &fraction_parameter)));
}

PG_FUNCTION_INFO_V1(sketch_quantiles_percentiles);
Datum
sketch_quantiles_percentiles(PG_FUNCTION_ARGS)
{
	PG_RETURN_ARRAYTYPE_P(
		percentiles((Quantiles *) sketch_arg(fcinfo, 0), arg_fractions(fcinfo, 1)));
}

PG_FUNCTION_INFO_V1(sketch_quantiles_rank);
Datum
sketch_quantiles_rank(PG_FUNCTION_ARGS)
{
	const Quantiles *q = (Quantiles *) sketch_arg(fcinfo, 0);

	PG_RETURN_FLOAT8((float8) rank(q, PG_GETARG_FLOAT8(1), true) / (float8) q->total);
}

PG_FUNCTION_INFO_V1(sketch_quantiles_total);
Datum
sketch_quantiles_total(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(((Quantiles *) sketch_arg(fcinfo, 0))->total);
}

/* The counts of the buckets that width_bucket(value, bounds) numbers from 0 */
PG_FUNCTION_INFO_V1(sketch_quantiles_histogram);
Datum
sketch_quantiles_histogram(PG_FUNCTION_ARGS)
{
	const Quantiles *q = (Quantiles *) sketch_arg(fcinfo, 0);
	int nbounds;
	const float8 *bounds = arg_floats(fcinfo, 1, "bounds", &nbounds);
	Datum *counts = palloc((nbounds + 1) * sizeof(Datum));
	int64 counted = 0;

	for (int i = 0; i < nbounds; i++)
	{
		int64 below = rank(q, bounds[i], false);

		CHECK_FOR_INTERRUPTS();
		if (i > 0 && float8_lt(bounds[i], bounds[i - 1]))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("bounds of a histogram must be in ascending order"));
		counts[i] = Int64GetDatum(below - counted);
		counted = below;
	}
	counts[nbounds] = Int64GetDatum(q->total - counted);
	PG_RETURN_ARRAYTYPE_P(
		construct_array(counts, nbounds + 1, INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE));
}
