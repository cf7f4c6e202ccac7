/*
 * float.c
 *	  sum and avg of real and double precision.
 *
 * Where rows only arrive they are added one by one, as PostgreSQL adds them.
 * Where they also leave the sum is exact, since floats do not subtract.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/float.h"

#include "aggregate/accumulator.h"
#include "aggregate/exact_sum.h"
#include "state/count.h"

typedef struct FloatSum
{
	uint64 count : 63;
	uint64 overflowed : 1;
	double sum;
} FloatSum;

typedef struct ExactFloatSum
{
	int64 count;
	ExactSum sum;
} ExactFloatSum;

static inline double
argument(const Accumulator *acc, const AccumulatorInput *input, int row)
{
	Datum value = input->values[0][row];

	return acc->plan.type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static inline bool
result_is_real(const Accumulator *acc)
{
	return acc->plan.type == FLOAT4OID && !acc->plan.average;
}

static Datum
make_result(const Accumulator *acc, double sum, int64 count)
{
	if (!result_is_real(acc))
		return Float8GetDatum(acc->plan.average ? sum / (double) count : sum);
	if (isinf((float4) sum) && !isinf(sum))
		float_overflow_error();
	return Float4GetDatum((float4) sum);
}

static inline void
add_term(const Accumulator *acc, FloatSum *state, double value, uint64 count)
{
	double sum = result_is_real(acc) ? (float4) (state->sum + value) : state->sum + value;

	if (unlikely(isinf(sum)) && !isinf(state->sum) && !isinf(value))
		state->overflowed = true;
	state->sum = sum;
	state->count += count;
}

static void
float_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
		add_term(acc, accumulator_state(acc, input, row), argument(acc, input, row), 1);
}

static Datum
float_result(Accumulator *acc, void *state, bool *isnull)
{
	const FloatSum *total = state;

	if (total->overflowed)
		float_overflow_error();
	return (*isnull = total->count == 0) ? (Datum) 0 : make_result(acc, total->sum, total->count);
}

static void
float_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	const FloatSum *other = later;

	add_term(acc, state, other->sum, other->count);
	((FloatSum *) state)->overflowed |= other->overflowed;
}

static void
float_encode(Accumulator *acc, void *state, StringInfo out)
{
	const FloatSum *total = state;

	bytes_put_uint(out, (uint64) total->count << 1 | total->overflowed);
	bytes_put(out, &total->sum, sizeof(double));
}

static void
float_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	FloatSum *total = state;
	uint64 count = bytes_get_uint(in);

	total->count = count >> 1;
	total->overflowed = count & 1;
	bytes_get(in, &total->sum, sizeof(double));
}

const AccumulatorKind float_accumulator = {.tag = 4,
										   .size = sizeof(FloatSum),
										   .result_can_fail = true,
										   .add = float_add,
										   .result = float_result,
										   .merge = float_merge,
										   .encode = float_encode,
										   .decode = float_decode};

static void
exact_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
	{
		ExactFloatSum *state = accumulator_state(acc, input, row);

		exact_sum_add(&state->sum, argument(acc, input, row), input->weights[row],
					  input->table->context);
		if (count_add_weight(&state->count, input->weights[row], "an aggregate") == 0)
			exact_sum_reset(&state->sum);
	}
}

static Datum
exact_result(Accumulator *acc, void *state, bool *isnull)
{
	const ExactFloatSum *total = state;

	if ((*isnull = total->count == 0))
		return (Datum) 0;
	return make_result(acc, exact_sum_round(&total->sum), total->count);
}

static void
exact_release(Accumulator *acc, void *state)
{
	exact_sum_reset(&((ExactFloatSum *) state)->sum);
}

static void
exact_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	ExactFloatSum *total = state;

	total->count += ((const ExactFloatSum *) later)->count;
	exact_sum_merge(&total->sum, &((const ExactFloatSum *) later)->sum, context);
}

static void
exact_encode(Accumulator *acc, void *state, StringInfo out)
{
	bytes_put_int(out, ((const ExactFloatSum *) state)->count);
	exact_sum_encode(&((const ExactFloatSum *) state)->sum, out);
}

static void
exact_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	((ExactFloatSum *) state)->count = bytes_get_int(in);
	exact_sum_decode(&((ExactFloatSum *) state)->sum, in, table->context);
}

const AccumulatorKind exact_float_accumulator = {.tag = 9,
												 .ignores_order = true,
												 .size = sizeof(ExactFloatSum),
												 .result_can_fail = true,
												 .add = exact_add,
												 .result = exact_result,
												 .release = exact_release,
												 .merge = exact_merge,
												 .encode = exact_encode,
												 .decode = exact_decode};
