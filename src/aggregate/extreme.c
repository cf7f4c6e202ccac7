/*
 * extreme.c
 *	  min and max of integers, floats, dates and times.
 *
 * Each value is mapped to a rank, a bigint of which the greatest wins.  This is for rows that
 * never leave.
 */
#include "postgres.h"

#include "aggregate/extreme.h"

typedef struct Extreme
{
	int64 rank;
	bool present;
} Extreme;

static inline void
offer(Extreme *state, int64 rank)
{
	state->rank = state->present ? Max(state->rank, rank) : rank;
	state->present = true;
}

static void
extreme_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
		offer(accumulator_state(acc, input, row), extreme_rank(acc, input->values[0][row]));
}

static Datum
extreme_result(Accumulator *acc, void *state, bool *isnull)
{
	const Extreme *extreme = state;

	return (*isnull = !extreme->present) ? (Datum) 0 : extreme_value(acc, extreme->rank);
}

static void
extreme_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	if (((const Extreme *) later)->present)
		offer(state, ((const Extreme *) later)->rank);
}

static void
extreme_encode(Accumulator *acc, void *state, StringInfo out)
{
	const Extreme *extreme = state;

	bytes_put_uint(out, extreme->present);
	if (extreme->present)
		bytes_put(out, &extreme->rank, sizeof(int64));
}

static void
extreme_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	Extreme *extreme = state;

	if ((extreme->present = bytes_get_uint(in) != 0))
		bytes_get(in, &extreme->rank, sizeof(int64));
}

const AccumulatorKind extreme_accumulator = {.tag = 6,
											 .ignores_order = true,
											 .size = sizeof(Extreme),
											 .add = extreme_add,
											 .result = extreme_result,
											 .merge = extreme_merge,
											 .encode = extreme_encode,
											 .decode = extreme_decode};
