/*
 * sliding_extreme.c
 *	  min and max of integers, floats, dates and times, where rows leave oldest first.
 *
 * A group keeps its candidates: the rows that no later row beats, oldest first.  Their ranks
 * never rise, so the first is the answer.  A row is added and dropped once, at constant
 * amortized cost.
 *
 * There are usually a few candidates, which lie in an array.  But every row is one if the values
 * keep falling.  So the older ones overflow into a RowList, with their ranks as notes.
 */
#include "postgres.h"

#include "aggregate/extreme.h"
#include "state/count.h"
#include "state/rows.h"

#define MOST_IN_ARRAY 32

typedef struct Candidate
{
	int64 rank;
	TimestampTz time;
} Candidate;

typedef struct Candidates
{
	int32 count;	/* in the array */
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
	RowList *older; /* NULL unless it has rows */
} Candidates;

static void
sliding_prepare(Accumulator *acc)
{
	acc->private = held_shape(CreateTemplateTupleDesc(0));
}

static inline Candidate *
first_candidate(Candidates *list)
{
	return list->capacity == 0 ? &list->only : list->items + list->start;
}

static void
free_array(Candidates *list)
{
	if (list->capacity > 0)
		pfree(list->items);
	list->capacity = 0;
}

static void
free_older_if_empty(Candidates *list)
{
	if (rows_count(list->older) > 0)
		return;
	pfree(list->older);
	list->older = NULL;
}

static void
sliding_release(Accumulator *acc, void *state)
{
	Candidates *list = state;

	free_array(list);
	if (list->older == NULL)
		return;
	rows_clear(list->older);
	free_older_if_empty(list);
}

static void
insert_older(const Accumulator *acc, Candidates *list, int64 index, Candidate new,
			 StateTable *table)
{
	Held *row = held_create(acc->private, NULL, NULL, new.time, table->context);

	row->note = new.rank;
	rows_insert(list->older, index, row, acc->private, table);
}

/* Move all of the array to the list of older candidates. */
static void
overflow(const Accumulator *acc, Candidates *list, StateTable *table)
{
	if (list->older == NULL)
		list->older = MemoryContextAllocZero(table->context, sizeof(RowList));
	for (int i = 0; i < list->count; i++)
		insert_older(acc, list, rows_count(list->older), first_candidate(list)[i], table);
	list->count = 0;
	free_array(list);
}

/* Drop the older candidates before an index that a rank beats, and return where it then belongs. */
static int64
drop_beaten(Candidates *list, int64 index, int64 rank)
{
	while (index > 0 && rows_at(list->older, index - 1)->note < rank)
		pfree(rows_take(list->older, --index));
	return index;
}

/* Deal with the older candidates, for a new row.  Returns false if that is all there is to do. */
static bool
pass_older(const Accumulator *acc, Candidates *list, Candidate new, StateTable *table)
{
	int64 later;

	if (rows_last(list->older)->time <= new.time)
	{
		/* If the row beats an older candidate it beats all of the array, and so is a candidate. */
		drop_beaten(list, rows_count(list->older), new.rank);
		free_older_if_empty(list);
		return true;
	}
	overflow(acc, list, table);
	later = rows_search(list->older, new.time + 1);
	if (rows_at(list->older, later)->note <= new.rank)
		insert_older(acc, list, drop_beaten(list, later, new.rank), new, table);
	return false;
}

/* Move the candidates to an array with as much room again. */
static void
make_room(Candidates *list, MemoryContext context)
{
	int32 capacity = Max(2 * list->count, 4);
	Candidate *items = MemoryContextAlloc(context, capacity * sizeof(Candidate));

	memcpy(items, first_candidate(list), list->count * sizeof(Candidate));
	free_array(list);
	list->items = items;
	list->start = 0;
	list->capacity = capacity;
}

static inline void
enter(const Accumulator *acc, Candidates *list, Candidate new, StateTable *table)
{
	Candidate *items;
	int32 later; /* the first candidate that is later than the row */
	int32 place;

	if (unlikely(list->count == MOST_IN_ARRAY))
		overflow(acc, list, table);
	if (unlikely(list->older != NULL) && !pass_older(acc, list, new, table))
		return;
	items = first_candidate(list);
	for (later = list->count; unlikely(later > 0 && items[later - 1].time > new.time);)
		later--;
	if (later < list->count && items[later].rank > new.rank)
		return;
	for (place = later; place > 0 && items[place - 1].rank < new.rank;)
		place--;
	if (place == later && list->count > 0 &&
		(list->capacity == 0 || list->start + list->count == list->capacity))
	{
		make_room(list, table->context);
		items = first_candidate(list);
	}
	if (unlikely(later < list->count))
		memmove(&items[place + 1], &items[later], (list->count - later) * sizeof(Candidate));
	items[place] = new;
	list->count += place + 1 - later;
}

static inline bool
is_empty(const Candidates *list)
{
	return list->count == 0 && list->older == NULL;
}

static inline int64
best_rank(Candidates *list)
{
	return unlikely(list->older != NULL) ? rows_at(list->older, 0)->note
										 : first_candidate(list)->rank;
}

/* The row that leaves is the oldest, so it is either the first candidate or no candidate at all. */
static inline void
leave(Candidates *list, int64 rank)
{
	if (unlikely(is_empty(list) || best_rank(list) < rank))
		count_underflow("an aggregate");
	if (best_rank(list) > rank)
		return;
	if (unlikely(list->older != NULL))
	{
		rows_drop(list->older, 1);
		free_older_if_empty(list);
	}
	else if (--list->count == 0)
		free_array(list);
	else
		list->start++;
}

static void
sliding_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
	{
		Candidates *list = accumulator_state(acc, input, row);
		int64 rank = extreme_rank(acc, input->values[0][row]);

		if (input->weights[row] > 0)
			enter(acc, list, (Candidate){rank, input->events[row]->at.time}, input->table);
		else
			leave(list, rank);
	}
}

static Datum
sliding_result(Accumulator *acc, void *state, bool *isnull)
{
	return (*isnull = is_empty(state)) ? (Datum) 0 : extreme_value(acc, best_rank(state));
}

static void
sliding_encode(Accumulator *acc, void *state, StringInfo out)
{
	Candidates *list = state;

	bytes_put_uint(out, list->count << 1 | (list->older != NULL));
	bytes_put(out, first_candidate(list), list->count * (int) sizeof(Candidate));
	if (list->older != NULL)
		rows_encode(list->older, acc->private, out);
}

static void
sliding_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	Candidates *list = state;
	uint64 header = bytes_get_uint(in);

	if (header >> 1 > MOST_IN_ARRAY)
		bytes_corrupt();
	if ((list->count = (int32) (header >> 1)) > 1)
		list->items =
			MemoryContextAlloc(table->context, (list->capacity = list->count) * sizeof(Candidate));
	bytes_get(in, first_candidate(list), list->count * (int) sizeof(Candidate));
	if (header & 1)
		rows_decode(list->older = MemoryContextAlloc(table->context, sizeof(RowList)), acc->private,
					in, table);
}

const AccumulatorKind sliding_extreme_accumulator = {.tag = 12,
													 .size = sizeof(Candidates),
													 .prepare = sliding_prepare,
													 .add = sliding_add,
													 .result = sliding_result,
													 .release = sliding_release,
													 .encode = sliding_encode,
													 .decode = sliding_decode};
