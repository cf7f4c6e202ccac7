/*
 * hll.c
 *	  Distinct counts: HyperLogLog.
 *
 * The top "precision" bits of a hash choose a register, which keeps the
 * greatest rank of the remaining bits, a rank being one more than the number
 * of leading zeros.  Registers take six bits each.  The estimator is Ertl's,
 * which needs no table of biases at any count.
 *
 * While they take no more room than the registers would, the sketch keeps the
 * hashes themselves, sorted, and its count is exact.  In either form it depends
 * only on the set of values, not on their order or on how it was merged.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bitutils.h"

#include "sketch/sketch.h"

#define REGISTER_MASK 63

typedef struct Hll
{
	Sketch base;
	int precision;
	uint8 *registers; /* four in every three bytes; NULL while sparse */
	uint64 *hashes;
	int nhashes;
	int allocated;
} Hll;

static const SketchParameter precision_parameter = {"precision", 4, 18, 14};

static inline int
count_registers(const Hll *hll)
{
	return 1 << hll->precision;
}

static inline int
dense_size(const Hll *hll)
{
	return count_registers(hll) / 4 * 3;
}

static inline int
max_hashes(const Hll *hll)
{
	return dense_size(hll) / (int) sizeof(uint64);
}

static inline int
max_rank(const Hll *hll)
{
	return 64 - hll->precision + 1;
}

/* The four registers that begin at a byte */
static inline uint32
load_four(const uint8 *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

static inline void
store_four(uint8 *bytes, uint32 four)
{
	bytes[0] = (uint8) four;
	bytes[1] = (uint8) (four >> 8);
	bytes[2] = (uint8) (four >> 16);
}

static void
add_dense(Hll *hll, uint64 hash)
{
	int index = (int) (hash >> (64 - hll->precision));
	uint64 rest = hash << hll->precision;
	uint32 rank = rest == 0 ? max_rank(hll) : 64 - pg_leftmost_one_pos64(rest);
	uint8 *bytes = hll->registers + index / 4 * 3;
	uint32 four = load_four(bytes);
	int shift = index % 4 * 6;

	if (rank > (four >> shift & REGISTER_MASK))
		store_four(bytes, (four & ~(REGISTER_MASK << shift)) | rank << shift);
}

static void
make_dense(Hll *hll)
{
	hll->registers = MemoryContextAllocZero(hll->base.context, dense_size(hll));
	for (int i = 0; i < hll->nhashes; i++)
		add_dense(hll, hll->hashes[i]);
	pfree(hll->hashes);
	hll->hashes = NULL;
	hll->nhashes = 0;
}

static void
allocate_hashes(Hll *hll, int count)
{
	hll->allocated = count;
	hll->hashes = sketch_realloc(&hll->base, hll->hashes, count * sizeof(uint64));
}

/* Returns false if there is no room. */
static bool
add_sparse(Hll *hll, uint64 hash)
{
	int low = 0;

	for (int high = hll->nhashes; low < high;)
	{
		int middle = (low + high) / 2;

		if (hll->hashes[middle] == hash)
			return true;
		if (hll->hashes[middle] < hash)
			low = middle + 1;
		else
			high = middle;
	}
	if (hll->nhashes == max_hashes(hll))
		return false;
	if (hll->nhashes == hll->allocated)
		allocate_hashes(hll, Min(Max(2 * hll->allocated, 4), max_hashes(hll)));
	memmove(hll->hashes + low + 1, hll->hashes + low, (hll->nhashes++ - low) * sizeof(uint64));
	hll->hashes[low] = hash;
	return true;
}

static void
add(Hll *hll, uint64 hash)
{
	if (hll->registers == NULL && !add_sparse(hll, hash))
		make_dense(hll);
	if (hll->registers != NULL)
		add_dense(hll, hash);
}

/* How many registers have each rank */
static void
count_ranks(const Hll *hll, int *counts)
{
	for (int i = 0; i < dense_size(hll); i += 3)
		for (int shift = 0; shift < 24; shift += 6)
			counts[load_four(hll->registers + i) >> shift & REGISTER_MASK]++;
}

/* The correction for a share x of registers that are still zero */
static float8
sigma(float8 x)
{
	float8 sum = x;
	float8 before;
	float8 weight = 1;

	do
	{
		before = sum;
		x *= x;
		sum += x * weight;
		weight *= 2;
	} while (sum != before);
	return sum;
}

/* Registers saturate only near 2^64 values, so they get no correction. */
static int64
estimate(const Hll *hll)
{
	float8 m = count_registers(hll);
	int counts[REGISTER_MASK + 1] = {0};
	float8 sum = 0;
	float8 result;

	if (hll->registers == NULL)
		return hll->nhashes;
	count_ranks(hll, counts);
	for (int rank = max_rank(hll); rank > 0; rank--)
		sum = (sum + counts[rank]) / 2;
	result = rint(m * m / (2 * M_LN2 * (sum + m * sigma(counts[0] / m))));
	return FLOAT8_FITS_IN_INT64(result) ? (int64) result : PG_INT64_MAX;
}

static void
hll_merge(Sketch *sketch, const Sketch *from)
{
	Hll *hll = (Hll *) sketch;
	const Hll *other = (const Hll *) from;

	sketch_match(sketch, &precision_parameter, hll->precision, other->precision);
	for (int i = 0; i < other->nhashes; i++)
		add(hll, other->hashes[i]);
	if (other->registers == NULL)
		return;

	if (hll->registers == NULL)
		make_dense(hll);
	for (int i = 0; i < dense_size(hll); i += 3)
	{
		uint32 own = load_four(hll->registers + i);
		uint32 theirs = load_four(other->registers + i);
		uint32 four = 0;

		for (uint32 mask = REGISTER_MASK; mask < 1 << 24; mask <<= 6)
			four |= Max(own & mask, theirs & mask);
		store_four(hll->registers + i, four);
	}
}

/* No sketch is empty, so a count of no hashes announces the registers. */
static void
hll_write(const Sketch *sketch, StringInfo out)
{
	const Hll *hll = (const Hll *) sketch;

	bytes_put_uint(out, hll->precision);
	bytes_put_uint(out, hll->nhashes);
	if (hll->registers != NULL)
		bytes_put(out, hll->registers, dense_size(hll));
	else
		bytes_put(out, hll->hashes, hll->nhashes * (int) sizeof(uint64));
}

static void
hll_read(Sketch *sketch, SketchReader *in)
{
	Hll *hll = (Hll *) sketch;

	hll->precision = (int) sketch_get_int_parameter(in, &precision_parameter);
	hll->nhashes = (int) sketch_get_count(in, max_hashes(hll));
	if (hll->nhashes == 0)
		hll->registers = (uint8 *) sketch_take(in, dense_size(hll));
	else
	{
		Size size = hll->nhashes * sizeof(uint64);

		allocate_hashes(hll, hll->nhashes + 1);
		memcpy(hll->hashes, sketch_take(in, size), size);
	}
}

static void
hll_check(const Sketch *sketch)
{
	const Hll *hll = (const Hll *) sketch;
	int counts[REGISTER_MASK + 1] = {0};

	for (int i = 1; i < hll->nhashes; i++)
		if (hll->hashes[i - 1] >= hll->hashes[i])
			sketch_invalid(sketch->kind, "Its hashes are out of order.");
	if (hll->registers != NULL)
		count_ranks(hll, counts);
	if (counts[0] == count_registers(hll))
		sketch_invalid(sketch->kind, "It is empty.");
	for (int rank = max_rank(hll) + 1; rank <= REGISTER_MASK; rank++)
		if (counts[rank] > 0)
			sketch_invalid(sketch->kind, "A register is out of range.");
}

const SketchKind sketch_hll = {.name = "hll",
							   .tag = 1,
							   .size = sizeof(Hll),
							   .hashes = true,
							   .read = hll_read,
							   .check = hll_check,
							   .write = hll_write,
							   .merge = hll_merge};

/* (state, value [, precision]) */
PG_FUNCTION_INFO_V1(sketch_hll_step);
Datum
sketch_hll_step(PG_FUNCTION_ARGS)
{
	Hll *hll = (Hll *) sketch_state(fcinfo);
	int precision = (int) sketch_arg_int(fcinfo, 2, &precision_parameter);

	if (PG_ARGISNULL(1))
		return sketch_return(fcinfo, hll);
	if (hll == NULL)
	{
		hll = (Hll *) sketch_create(fcinfo, &sketch_hll);
		hll->precision = precision;
	}
	sketch_match(&hll->base, &precision_parameter, hll->precision, precision);
	add(hll, sketch_arg_hash(fcinfo, 1, &hll->base));
	PG_RETURN_POINTER(hll);
}

PG_FUNCTION_INFO_V1(sketch_approx_count_distinct_final);
Datum
sketch_approx_count_distinct_final(PG_FUNCTION_ARGS)
{
	const Hll *hll = (Hll *) sketch_state(fcinfo);

	PG_RETURN_INT64(hll != NULL ? estimate(hll) : 0);
}

PG_FUNCTION_INFO_V1(sketch_hll_count);
Datum
sketch_hll_count(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(estimate((Hll *) sketch_arg(fcinfo, 0)));
}
