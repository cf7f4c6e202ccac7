/*
 * extreme.c
 *	  min and max of integers, floats, dates and times.
 *
 * Each value is mapped to a rank, a bigint of which the greatest wins.
 *
 * Where rows leave oldest first, a group keeps its candidates: the rows that
 * no later row beats, oldest first.  Their ranks never rise, so the first is
 * the answer.  A row is added and dropped once, at constant amortized cost.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "aggregate/accumulator.h"
#include "state/count.h"

typedef struct Extreme
{
	int64 rank;
	bool present;
} Extreme;

typedef struct Candidate
{
	int64 rank;
	TimestampTz time;
} Candidate;

typedef struct Candidates
{
	int32 count;
	int32 capacity; /* 0 while "only" is in use */
	union
	{
		Candidate only;
		struct
		{
			Candidate *items;
			int32 start;
		};
	};
} Candidates;

/* A double's bits order as it does, once a negative one's are turned over. */
static inline int64
flip_if_negative(int64 bits)
{
	return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

static inline int64
rank_of_float(double value)
{
	int64 bits;

	memcpy(&bits, &value, sizeof(bits));
	return isnan(value) ? PG_INT64_MAX : flip_if_negative(bits);
}

static inline int64
rank_of(const Accumulator *acc, Datum value)
{
	int64 rank;

	switch (acc->plan.type)
	{
		case INT2OID:
			rank = DatumGetInt16(value);
			break;
		case INT4OID:
		case DATEOID:
			rank = DatumGetInt32(value);
			break;
		case FLOAT4OID:
			rank = rank_of_float(DatumGetFloat4(value));
			break;
		case FLOAT8OID:
			rank = rank_of_float(DatumGetFloat8(value));
			break;
		default:
			rank = DatumGetInt64(value);
			break;
	}
	return acc->plan.minimum ? ~rank : rank;
}

static Datum
value_of(const Accumulator *acc, int64 rank)
{
	double value;

	if (acc->plan.minimum)
		rank = ~rank;
	if (acc->plan.type != FLOAT4OID && acc->plan.type != FLOAT8OID)
		return Int64GetDatum(rank);

	rank = flip_if_negative(rank);
	memcpy(&value, &rank, sizeof(value));
	if (isnan(value))
		value = get_float8_nan();
	return acc->plan.type == FLOAT4OID ? Float4GetDatum((float4) value) : Float8GetDatum(value);
}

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
		offer(accumulator_state(acc, input, row), rank_of(acc, input->values[0][row]));
}

static Datum
extreme_result(Accumulator *acc, void *state, MemoryContext context, bool *isnull)
{
	const Extreme *extreme = state;

	return (*isnull = !extreme->present) ? (Datum) 0 : value_of(acc, extreme->rank);
}

static void
extreme_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	if (((const Extreme *) later)->present)
		offer(state, ((const Extreme *) later)->rank);
}

static void
extreme_encode(Accumulator *acc, const void *state, StringInfo out)
{
	const Extreme *extreme = state;

	bytes_put_uint(out, extreme->present);
	if (extreme->present)
		bytes_put(out, &extreme->rank, sizeof(int64));
}

static void
extreme_decode(Accumulator *acc, void *state, ByteReader *in, MemoryContext context)
{
	Extreme *extreme = state;

	if ((extreme->present = bytes_get_uint(in) != 0))
		bytes_get(in, &extreme->rank, sizeof(int64));
}

const AccumulatorKind extreme_accumulator = {.tag = 6,
											 .size = sizeof(Extreme),
											 .add = extreme_add,
											 .result = extreme_result,
											 .merge = extreme_merge,
											 .encode = extreme_encode,
											 .decode = extreme_decode};

static inline Candidate *
first_candidate(Candidates *list)
{
	return list->capacity == 0 ? &list->only : list->items + list->start;
}

static void
sliding_release(Accumulator *acc, void *state)
{
	Candidates *list = state;

	if (list->capacity > 0)
		pfree(list->items);
	list->capacity = 0;
}

/* Move the candidates to an array with as much room again. */
static void
make_room(Candidates *list, MemoryContext context)
{
	int32 capacity = Max(2 * list->count, 4);
	Candidate *items = MemoryContextAllocHuge(context, capacity * sizeof(Candidate));

	memcpy(items, first_candidate(list), list->count * sizeof(Candidate));
	sliding_release(NULL, list);
	list->items = items;
	list->start = 0;
	list->capacity = capacity;
}

static inline void
enter(Candidates *list, Candidate new, MemoryContext context)
{
	Candidate *items = first_candidate(list);
	int32 later = list->count; /* the first candidate that is later than the row */
	int32 place;

	while (unlikely(later > 0 && items[later - 1].time > new.time))
		later--;
	if (later < list->count && items[later].rank > new.rank)
		return;
	for (place = later; place > 0 && items[place - 1].rank < new.rank;)
		place--;

	if (place == later && list->count > 0 &&
		(list->capacity == 0 || list->start + list->count == list->capacity))
	{
		make_room(list, context);
		items = first_candidate(list);
	}
	if (unlikely(later < list->count))
		memmove(&items[place + 1], &items[later], (list->count - later) * sizeof(Candidate));
	items[place] = new;
	list->count += place + 1 - later;
}

/*
 * The row that leaves is the oldest, so it is either the first candidate or no candidate at
 * all.
 */
static inline void
leave(Candidates *list, int64 rank)
{
	if (unlikely(list->count == 0 || first_candidate(list)->rank < rank))
		count_underflow("an aggregate");
	if (first_candidate(list)->rank > rank)
		return;
	if (--list->count == 0)
		sliding_release(NULL, list);
	else
		list->start++;
}

static void
sliding_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
	{
		Candidates *list = accumulator_state(acc, input, row);
		int64 rank = rank_of(acc, input->values[0][row]);

		if (input->weights[row] > 0)
			enter(list, (Candidate){rank, input->events[row]->at.time}, input->context);
		else
			leave(list, rank);
	}
}

static Datum
sliding_result(Accumulator *acc, void *state, MemoryContext context, bool *isnull)
{
	Candidates *list = state;

	return (*isnull = list->count == 0) ? (Datum) 0 : value_of(acc, first_candidate(list)->rank);
}

const AccumulatorKind sliding_extreme_accumulator = {.size = sizeof(Candidates),
													 .add = sliding_add,
													 .result = sliding_result,
													 .release = sliding_release};
