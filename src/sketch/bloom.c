/*
 * bloom.c
 *	  Whether a value occurred: the Bloom filter.
 *
 * A value sets a few bits that its hash chooses, and a filter contains every
 * value whose bits are all set.  The bits are used where they lie in the packed
 * form, so a probe costs the same whatever their number.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bitutils.h"

#include "sketch/sketch.h"

#define MAX_PROBES 32
#define MAX_BYTES (128 * 1024 * 1024)

typedef struct Bloom
{
	Sketch base;
	int64 capacity;
	float8 rate; /* of false positives, with "capacity" values */
	int nprobes;
	int nbytes;
	char *bytes;
} Bloom;

static const SketchParameter capacity_parameter = {"capacity", 1, 1e9, 0};
static const SketchParameter rate_parameter = {"error_rate", 1e-9, 0.5, 0.01};
static const SketchParameter probes_parameter = {"probes", 1, MAX_PROBES, 0};
static const SketchParameter bytes_parameter = {"bytes", 1, MAX_BYTES, 0};

static float8
bytes_needed(const Bloom *bloom)
{
	float8 bits_per_value = -bloom->nprobes / log1p(-pow(bloom->rate, 1.0 / bloom->nprobes));

	return ceil(bits_per_value * (float8) bloom->capacity / BITS_PER_BYTE);
}

/* The size is stored, since another machine's logarithm may round differently. */
static void
measure(Bloom *bloom)
{
	float8 nbytes;

	bloom->nprobes = (int) rint(-log2(bloom->rate));
	nbytes = bytes_needed(bloom);
	if (nbytes > MAX_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("bloom sketch would take %.0f bytes, and the limit is %d", nbytes, MAX_BYTES),
			errhint("Lower the capacity or raise the error rate."));
	bloom->nbytes = (int) nbytes;
}

static inline uint64
nth_bit(const Bloom *bloom, uint64 hash, int n)
{
	return hash_mix(hash, n) % ((uint64) bloom->nbytes * BITS_PER_BYTE);
}

static void
match(const Bloom *bloom, int64 capacity, float8 rate)
{
	sketch_match(&bloom->base, &capacity_parameter, (float8) bloom->capacity, (float8) capacity);
	sketch_match(&bloom->base, &rate_parameter, bloom->rate, rate);
}

static void
bloom_merge(Sketch *sketch, const Sketch *from)
{
	Bloom *bloom = (Bloom *) sketch;
	const Bloom *other = (const Bloom *) from;

	match(bloom, other->capacity, other->rate);
	sketch_match(sketch, &probes_parameter, bloom->nprobes, other->nprobes);
	sketch_match(sketch, &bytes_parameter, bloom->nbytes, other->nbytes);
	for (int i = 0; i < other->nbytes; i++)
		bloom->bytes[i] |= other->bytes[i];
}

static void
bloom_write(const Sketch *sketch, StringInfo out)
{
	const Bloom *bloom = (const Bloom *) sketch;

	bytes_put_uint(out, bloom->capacity);
	sketch_put_float(out, bloom->rate);
	bytes_put_uint(out, bloom->nprobes);
	bytes_put_uint(out, bloom->nbytes);
	bytes_put(out, bloom->bytes, bloom->nbytes);
}

static void
bloom_read(Sketch *sketch, SketchReader *in)
{
	Bloom *bloom = (Bloom *) sketch;

	bloom->capacity = sketch_get_int_parameter(in, &capacity_parameter);
	bloom->rate = sketch_get_float_parameter(in, &rate_parameter);
	bloom->nprobes = (int) sketch_get_int_parameter(in, &probes_parameter);
	bloom->nbytes = (int) sketch_get_int_parameter(in, &bytes_parameter);
	bloom->bytes = sketch_take(in, bloom->nbytes);
}

static void
bloom_check(const Sketch *sketch)
{
	const Bloom *bloom = (const Bloom *) sketch;

	if (fabs(bloom->nprobes + log2(bloom->rate)) > 1 ||
		fabs(bloom->nbytes - bytes_needed(bloom)) > 1)
		sketch_invalid(sketch->kind, "Its size does not suit its parameters.");
}

const SketchKind sketch_bloom = {.name = "bloom",
								 .tag = 6,
								 .size = sizeof(Bloom),
								 .hashes = true,
								 .read = bloom_read,
								 .check = bloom_check,
								 .write = bloom_write,
								 .merge = bloom_merge};

/* (state, value, capacity [, error_rate]) */
PG_FUNCTION_INFO_V1(sketch_bloom_step);
Datum
sketch_bloom_step(PG_FUNCTION_ARGS)
{
	Bloom *bloom = (Bloom *) sketch_state(fcinfo);
	int64 capacity = sketch_arg_int(fcinfo, 2, &capacity_parameter);
	float8 rate = sketch_arg_float(fcinfo, 3, &rate_parameter);
	uint64 hash;

	if (PG_ARGISNULL(1))
		return sketch_return(fcinfo, bloom);
	if (bloom == NULL)
	{
		bloom = (Bloom *) sketch_create(fcinfo, &sketch_bloom);
		bloom->capacity = capacity;
		bloom->rate = rate;
		measure(bloom);
		bloom->bytes = MemoryContextAllocZero(bloom->base.context, bloom->nbytes);
	}
	match(bloom, capacity, rate);
	hash = sketch_arg_hash(fcinfo, 1, &bloom->base);
	for (int i = 0; i < bloom->nprobes; i++)
	{
		uint64 bit = nth_bit(bloom, hash, i);

		bloom->bytes[bit / BITS_PER_BYTE] |= (char) (1 << bit % BITS_PER_BYTE);
	}
	PG_RETURN_POINTER(bloom);
}

PG_FUNCTION_INFO_V1(sketch_bloom_contains);
Datum
sketch_bloom_contains(PG_FUNCTION_ARGS)
{
	Bloom *bloom = (Bloom *) sketch_arg(fcinfo, 0);
	uint64 hash = sketch_arg_hash(fcinfo, 1, &bloom->base);

	for (int i = 0; i < bloom->nprobes; i++)
	{
		uint64 bit = nth_bit(bloom, hash, i);

		if ((bloom->bytes[bit / BITS_PER_BYTE] & 1 << bit % BITS_PER_BYTE) == 0)
			PG_RETURN_BOOL(false);
	}
	PG_RETURN_BOOL(true);
}

/* The rate of false positives with the values that it has now */
PG_FUNCTION_INFO_V1(sketch_bloom_error_rate);
Datum
sketch_bloom_error_rate(PG_FUNCTION_ARGS)
{
	const Bloom *bloom = (Bloom *) sketch_arg(fcinfo, 0);
	float8 set = (float8) pg_popcount(bloom->bytes, bloom->nbytes);

	PG_RETURN_FLOAT8(pow(set / bloom->nbytes / BITS_PER_BYTE, bloom->nprobes));
}
