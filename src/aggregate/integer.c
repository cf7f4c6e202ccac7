/*
 * integer.c
 *	  count, and sum and avg of integers.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "aggregate/accumulator.h"
#include "state/count.h"

typedef struct IntegerSum
{
	int64 count;
	int64 sum;
} IntegerSum;

typedef struct BigintSum
{
	int64 count;
	int128 sum;
} BigintSum;

static void
count_add(Accumulator *acc, const AccumulatorInput *input)
{
	/* count(*) has no argument unless it has a FILTER.  group_add() has checked this count. */
	if (input->values == NULL)
		for (int row = 0; row < input->nrows; row++)
			*(int64 *) accumulator_state(acc, input, row) += input->weights[row];
	else
		foreach_argument(row, input)
			count_add_weight(accumulator_state(acc, input, row), input->weights[row],
							 "an aggregate");
}

static Datum
count_result(Accumulator *acc, void *state, bool *isnull)
{
	*isnull = false;
	return Int64GetDatum(*(int64 *) state);
}

static void
count_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	*(int64 *) state += *(const int64 *) later;
}

static void
count_encode(Accumulator *acc, void *state, StringInfo out)
{
	bytes_put_int(out, *(const int64 *) state);
}

static void
count_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	*(int64 *) state = bytes_get_int(in);
}

const AccumulatorKind count_accumulator = {.tag = 1,
										   .ignores_order = true,
										   .size = sizeof(int64),
										   .add = count_add,
										   .result = count_result,
										   .merge = count_merge,
										   .encode = count_encode,
										   .decode = count_decode};

static Datum
divide(Numeric sum, int64 count)
{
	return DirectFunctionCall2(numeric_div, NumericGetDatum(sum),
							   NumericGetDatum(int64_to_numeric(count)));
}

/*
 * With no rows left the sum must be 0.  Otherwise a row has left with another value than it
 * came with, and the difference would spoil every later result.
 */
static inline void
check_sum(int64 count, int128 sum)
{
	if (unlikely(count <= 0) && (count < 0 || sum != 0))
		count_underflow("an aggregate");
}

/*
 * Sums of every width are stored alike, so that they outlast the widening of a column: the
 * complement of the count, and the sum in two halves.  Version 0.1 stored the count itself, so a
 * state in any other form begins with a number that is not negative.
 */
static void
put_sum(int64 count, int128 sum, StringInfo out)
{
	bytes_put_int(out, ~count);
	bytes_put_int(out, (int64) sum);
	bytes_put_int(out, (int64) ((sum - (int64) sum) >> 64));
}

static int128
get_sum(ByteReader *in)
{
	int64 low = bytes_get_int(in);

	return bytes_get_int(in) * ((int128) 1 << 64) + low;
}

static void
integer_add(Accumulator *acc, const AccumulatorInput *input)
{
	bool small = acc->plan.type == INT2OID;

	foreach_argument(row, input)
	{
		IntegerSum *state = accumulator_state(acc, input, row);
		Datum value = input->values[0][row];

		state->count += input->weights[row];
		state->sum +=
			(int64) input->weights[row] * (small ? DatumGetInt16(value) : DatumGetInt32(value));
		check_sum(state->count, state->sum);
	}
}

static Datum
integer_result(Accumulator *acc, void *state, bool *isnull)
{
	const IntegerSum *total = state;

	if ((*isnull = total->count == 0))
		return (Datum) 0;
	return acc->plan.average ? divide(int64_to_numeric(total->sum), total->count)
							 : Int64GetDatum(total->sum);
}

static void
integer_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	((IntegerSum *) state)->count += ((const IntegerSum *) later)->count;
	((IntegerSum *) state)->sum += ((const IntegerSum *) later)->sum;
}

static void
integer_encode(Accumulator *acc, void *state, StringInfo out)
{
	put_sum(((const IntegerSum *) state)->count, ((const IntegerSum *) state)->sum, out);
}

static void
integer_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	int64 count = bytes_get_int(in);

	*(IntegerSum *) state = count < 0 ? (IntegerSum){~count, (int64) get_sum(in)}
									  : (IntegerSum){count, bytes_get_int(in)};
}

const AccumulatorKind integer_accumulator = {.tag = 2,
											 .ignores_order = true,
											 .size = sizeof(IntegerSum),
											 .add = integer_add,
											 .result = integer_result,
											 .merge = integer_merge,
											 .encode = integer_encode,
											 .decode = integer_decode};

static void
bigint_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
	{
		BigintSum *state = accumulator_state(acc, input, row);

		state->count += input->weights[row];
		state->sum += (int128) input->weights[row] * DatumGetInt64(input->values[0][row]);
		check_sum(state->count, state->sum);
	}
}

static Numeric
wide_to_numeric(int128 value)
{
	const int64 base = INT64CONST(1000000000000000000);

	if (value == (int64) value)
		return int64_to_numeric((int64) value);
	return numeric_add_opt_error(
		numeric_mul_opt_error(wide_to_numeric(value / base), int64_to_numeric(base), NULL),
		int64_to_numeric((int64) (value % base)), NULL);
}

static Datum
bigint_result(Accumulator *acc, void *state, bool *isnull)
{
	const BigintSum *total = state;
	Numeric sum;

	if ((*isnull = total->count == 0))
		return (Datum) 0;
	sum = wide_to_numeric(total->sum);
	return acc->plan.average ? divide(sum, total->count) : NumericGetDatum(sum);
}

static void
bigint_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	((BigintSum *) state)->count += ((const BigintSum *) later)->count;
	((BigintSum *) state)->sum += ((const BigintSum *) later)->sum;
}

static void
bigint_encode(Accumulator *acc, void *state, StringInfo out)
{
	put_sum(((const BigintSum *) state)->count, ((const BigintSum *) state)->sum, out);
}

static void
bigint_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	BigintSum *total = state;
	int64 count = bytes_get_int(in);

	total->count = count < 0 ? ~count : count;
	if (count < 0)
		total->sum = get_sum(in);
	else
		bytes_get(in, &total->sum, sizeof(int128));
}

/* For numeric.c: read the sum that follows a negative count. */
Datum
accumulator_read_integer_sum(ByteReader *in)
{
	return NumericGetDatum(wide_to_numeric(get_sum(in)));
}

const AccumulatorKind bigint_accumulator = {.tag = 3,
											.ignores_order = true,
											.size = sizeof(BigintSum),
											.add = bigint_add,
											.result = bigint_result,
											.merge = bigint_merge,
											.encode = bigint_encode,
											.decode = bigint_decode};
