/*
 * wavelet.c
 *	  Sums over ranges of positions: a Haar wavelet synopsis.
 *
 * The positions are the leaves of a binary tree whose nodes are numbered as in
 * a heap.  A node's coefficient is the weight in its left half less that in its
 * right half, and coefficient 0 is the whole weight.  The transform is linear,
 * so synopses merge by addition.
 *
 * An aggregate keeps every coefficient while it runs, and its result keeps the
 * largest.  Dropping one moves a prefix sum by up to half its magnitude at any
 * level, which is why they are not scaled by level as they would be for point
 * queries.  The worst error that dropping causes in any range is measured and
 * kept with the synopsis.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bitutils.h"
#include "utils/float.h"

#include "sketch/sketch.h"

typedef struct Wavelet
{
	Sketch base;
	int size;	 /* positions are from 0 to size - 1 */
	int nleaves; /* the next power of two */
	int budget;	 /* of coefficients in a result */
	float8 error;
	float8 *coefficients; /* all nleaves of them */
} Wavelet;

static const SketchParameter size_parameter = {"size", 1, 65536, 0};
static const SketchParameter budget_parameter = {"coefficients", 1, 65536, 0};

static void
allocate(Wavelet *wavelet)
{
	wavelet->nleaves = (int) pg_nextpower2_32(wavelet->size);
	wavelet->coefficients =
		MemoryContextAllocZero(wavelet->base.context, wavelet->nleaves * sizeof(float8));
}

static void
add(Wavelet *wavelet, int position, float8 weight)
{
	float8 *coefficients = wavelet->coefficients;

	coefficients[0] = float8_pl(coefficients[0], weight);
	for (int node = wavelet->nleaves + position; node > 1; node /= 2)
		coefficients[node / 2] = float8_pl(coefficients[node / 2], node % 2 ? -weight : weight);
}

/* The weight at the positions before "end" */
static float8
prefix_sum(const Wavelet *wavelet, int end)
{
	float8 within = wavelet->coefficients[0];
	float8 sum = 0;
	int node = 1;

	if (end == wavelet->nleaves)
		return within;
	for (int half = wavelet->nleaves / 2; half > 0; half /= 2)
	{
		float8 left = within / 2 + wavelet->coefficients[node] / 2;
		bool right = (end & half) != 0;

		if (right)
			sum = float8_pl(sum, left);
		within = right ? float8_mi(within, left) : left;
		node = 2 * node + right;
	}
	return sum;
}

/* The greatest magnitude of a sum over any range */
static float8
greatest_range_sum(const Wavelet *wavelet)
{
	float8 least = 0;
	float8 greatest = 0;

	for (int end = 1; end <= wavelet->size; end++)
	{
		float8 sum = prefix_sum(wavelet, end);

		least = Min(least, sum);
		greatest = Max(greatest, sum);
	}
	return float8_mi(greatest, least);
}

static int
count_coefficients(const Wavelet *wavelet)
{
	int count = 0;

	for (int node = 1; node < wavelet->nleaves; node++)
		count += wavelet->coefficients[node] != 0;
	return count;
}

/* The larger coefficient comes first, and then the coarser. */
static int
compare_nodes(const void *left, const void *right, void *coefficients)
{
	int a = *(const int *) left;
	int b = *(const int *) right;
	int order =
		float8_cmp_internal(fabs(((float8 *) coefficients)[b]), fabs(((float8 *) coefficients)[a]));

	return order != 0 ? order : a - b;
}

static const Sketch *
wavelet_finish(const Sketch *sketch)
{
	const Wavelet *wavelet = (const Wavelet *) sketch;
	Wavelet *kept;
	Wavelet dropped;
	int *nodes;
	int count = 0;

	if (count_coefficients(wavelet) <= wavelet->budget)
		return sketch;

	nodes = palloc(wavelet->nleaves * sizeof(int));
	for (int node = 1; node < wavelet->nleaves; node++)
		if (wavelet->coefficients[node] != 0)
			nodes[count++] = node;
	qsort_arg(nodes, count, sizeof(int), compare_nodes, wavelet->coefficients);

	kept = palloc(sizeof(Wavelet));
	*kept = *wavelet;
	kept->base.context = CurrentMemoryContext;
	dropped = *kept;
	allocate(kept);
	allocate(&dropped);
	kept->coefficients[0] = wavelet->coefficients[0];
	for (int i = 0; i < count; i++)
		(i < wavelet->budget ? kept : &dropped)->coefficients[nodes[i]] =
			wavelet->coefficients[nodes[i]];
	kept->error = float8_pl(kept->error, greatest_range_sum(&dropped));
	return &kept->base;
}

static void
match(const Wavelet *wavelet, int size, int budget)
{
	sketch_match(&wavelet->base, &size_parameter, wavelet->size, size);
	sketch_match(&wavelet->base, &budget_parameter, wavelet->budget, budget);
}

static void
wavelet_merge(Sketch *sketch, const Sketch *from)
{
	Wavelet *wavelet = (Wavelet *) sketch;
	const Wavelet *other = (const Wavelet *) from;

	match(wavelet, other->size, other->budget);
	wavelet->error = float8_pl(wavelet->error, other->error);
	for (int node = 0; node < wavelet->nleaves; node++)
		wavelet->coefficients[node] =
			float8_pl(wavelet->coefficients[node], other->coefficients[node]);
}

/* Coefficients that are not zero are stored, each after the number of zeros before it. */
static void
wavelet_write(const Sketch *sketch, StringInfo out)
{
	const Wavelet *wavelet = (const Wavelet *) sketch;

	bytes_put_uint(out, wavelet->size);
	bytes_put_uint(out, wavelet->budget);
	sketch_put_float(out, wavelet->error);
	sketch_put_float(out, wavelet->coefficients[0]);
	bytes_put_uint(out, count_coefficients(wavelet));
	for (int node = 1, previous = 0; node < wavelet->nleaves; node++)
	{
		if (wavelet->coefficients[node] == 0)
			continue;
		bytes_put_uint(out, node - previous - 1);
		sketch_put_float(out, wavelet->coefficients[node]);
		previous = node;
	}
}

static void
wavelet_read(Sketch *sketch, SketchReader *in)
{
	Wavelet *wavelet = (Wavelet *) sketch;
	int node = 0;

	wavelet->size = (int) sketch_get_int_parameter(in, &size_parameter);
	wavelet->budget = (int) sketch_get_int_parameter(in, &budget_parameter);
	wavelet->error = sketch_get_float(in);
	allocate(wavelet);
	wavelet->coefficients[0] = sketch_get_float(in);
	for (int64 left = sketch_get_count(in, wavelet->nleaves - 1); left > 0; left--)
	{
		node += 1 + (int) sketch_get_count(in, wavelet->nleaves - node - 2);
		wavelet->coefficients[node] = sketch_get_float(in);
	}
}

static void
wavelet_check(const Sketch *sketch)
{
	const Wavelet *wavelet = (const Wavelet *) sketch;

	if (!isfinite(wavelet->error) || wavelet->error < 0)
		sketch_invalid(sketch->kind, "Its error is out of range.");
	if (count_coefficients(wavelet) > wavelet->budget)
		sketch_invalid(sketch->kind, "It has too many coefficients.");
	for (int node = 0; node < wavelet->nleaves; node++)
		if (!isfinite(wavelet->coefficients[node]))
			sketch_invalid(sketch->kind, "A coefficient is not finite.");
}

const SketchKind sketch_wavelet = {.name = "wavelet",
								   .tag = 9,
								   .size = sizeof(Wavelet),
								   .read = wavelet_read,
								   .check = wavelet_check,
								   .write = wavelet_write,
								   .merge = wavelet_merge,
								   .finish = wavelet_finish};

/* (state, position, size, coefficients [, weight]) */
PG_FUNCTION_INFO_V1(sketch_wavelet_step);
Datum
sketch_wavelet_step(PG_FUNCTION_ARGS)
{
	Wavelet *wavelet = (Wavelet *) sketch_state(fcinfo);
	int size = (int) sketch_arg_int(fcinfo, 2, &size_parameter);
	int budget = (int) sketch_arg_int(fcinfo, 3, &budget_parameter);
	const SketchParameter position_parameter = {"position", 0, size - 1, 0};
	int position;
	float8 weight;

	if (PG_ARGISNULL(1) || (PG_NARGS() > 4 && PG_ARGISNULL(4)))
		return sketch_return(fcinfo, wavelet);
	position = (int) sketch_arg_int(fcinfo, 1, &position_parameter);
	weight = PG_NARGS() > 4 ? PG_GETARG_FLOAT8(4) : 1;
	if (!isfinite(weight))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weight in wavelet sketch must be finite"));

	if (wavelet == NULL)
	{
		wavelet = (Wavelet *) sketch_create(fcinfo, &sketch_wavelet);
		wavelet->size = size;
		wavelet->budget = budget;
		allocate(wavelet);
	}
	match(wavelet, size, budget);
	add(wavelet, position, weight);
	PG_RETURN_POINTER(wavelet);
}

/* (sketch, low, high), both inclusive */
PG_FUNCTION_INFO_V1(sketch_wavelet_sum);
Datum
sketch_wavelet_sum(PG_FUNCTION_ARGS)
{
	const Wavelet *wavelet = (Wavelet *) sketch_arg(fcinfo, 0);
	int64 low = Max(PG_GETARG_INT64(1), 0);
	int64 high = Min(PG_GETARG_INT64(2), wavelet->size - 1);

	if (low > high)
		PG_RETURN_FLOAT8(0);
	PG_RETURN_FLOAT8(
		float8_mi(prefix_sum(wavelet, (int) high + 1), prefix_sum(wavelet, (int) low)));
}

PG_FUNCTION_INFO_V1(sketch_wavelet_error);
Datum
sketch_wavelet_error(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(((Wavelet *) sketch_arg(fcinfo, 0))->error);
}
