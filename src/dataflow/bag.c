/*
 * bag.c
 *	  All the rows of an operator's input, in the order in which they came.
 *
 * A bag is durable, so that a restart does not change the order.  If the input replays all
 * its rows, only the order is taken from the store: a row that is replayed may be equal to
 * the stored one without being the same, and it is the replayed one that will be
 * retracted.
 */
#include "postgres.h"

#include "dataflow/bag.h"
#include "state/count.h"

typedef struct Row
{
	int64 count;
	int64 rank; /* in order of appearance, from 1 */
} Row;

struct Bag
{
	Operator *owner;
	State *rows;
	StateTable *table;
	int64 last_rank;
	bool recounts;		 /* the input replays all its rows */
	StateEntry **listed; /* by bag_rows */
};

static void
encode_row(void *owner, const void *payload, StringInfo out)
{
	bytes_put_int(out, ((const Row *) payload)->count);
	bytes_put_int(out, ((const Row *) payload)->rank);
}

static void
decode_row(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	Bag *bag = owner;
	Row *row = payload;

	row->count = bytes_get_int(in);
	if (bag->recounts)
		row->count = 0;
	row->rank = bytes_get_int(in);
	bag->last_rank = Max(bag->last_rank, row->rank);
}

static const PayloadMethods row_methods = {.encode = encode_row, .decode = decode_row};

Bag *
bag_create(Operator *owner, int number)
{
	const PlanNode *input = plan_input(owner->node, number);
	Bag *bag = palloc0(sizeof(Bag));

	bag->owner = owner;
	bag->recounts = input->retraction != RETRACT_NEVER && !input->sectioned;
	bag->rows =
		state_create(input->columns, MATCH_IDENTICAL, sizeof(Row), &row_methods, bag, false);
	operator_make_durable(owner, bag->rows, number);
	bag->table = state_table(bag->rows, NO_SECTION, true);
	return bag;
}

static bool
is_gone(const Bag *bag, const StateEntry *entry)
{
	return ((const Row *) state_payload(bag->rows, entry))->count == 0;
}

/* Returns false if the batch only replays rows that the bag has stored. */
bool
bag_apply(Bag *bag, const Batch *batch)
{
	StateEntry *entries[BATCH_ROWS];

	if (bag->owner->dataflow->replaying && !bag->recounts)
		return false;
	state_touch(bag->table, batch->values, batch->nulls, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		Row *row = state_payload(bag->rows, entries[i]);

		if (count_add_weight(&row->count, batch->weights[i], "a stored relation") == 0)
			row->rank = 0;
		else if (row->rank == 0)
			row->rank = ++bag->last_rank;
	}
	for (int i = 0; i < batch->nrows; i++)
		if ((entries[i]->flags & ENTRY_LIVE) && is_gone(bag, entries[i]))
			state_remove(bag->table, entries[i]);
	return true;
}

bool
bag_is_empty(const Bag *bag)
{
	return bag->table->count == 0;
}

static int
by_rank(const void *left, const void *right, void *state)
{
	int64 a = ((const Row *) state_payload(state, *(StateEntry *const *) left))->rank;
	int64 b = ((const Row *) state_payload(state, *(StateEntry *const *) right))->rank;

	return (a > b) - (a < b);
}

static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	const Bag *bag = arg;

	memcpy(values, state_keys(bag->rows, bag->listed[index]), bag->rows->nkeys * sizeof(Datum));
	memcpy(nulls, bag->listed[index]->nulls, bag->rows->nkeys * sizeof(bool));
}

/*
 * List each copy of each row.  The list lasts until the bag changes or the current memory
 * context is reset.
 */
InputRows
bag_rows(Bag *bag)
{
	StateScan scan = {bag->table};
	StateEntry *entry;
	int64 count = 0;

	while ((entry = state_scan_next(&scan)) != NULL)
	{
		count += ((const Row *) state_payload(bag->rows, entry))->count;

		/* Forget a row that was stored, but that the input has not replayed. */
		if (is_gone(bag, entry))
			state_remove(bag->table, entry);
	}

	bag->listed = MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(StateEntry *));
	count = 0;
	for (scan = (StateScan){bag->table}; (entry = state_scan_next(&scan)) != NULL;)
		for (int64 left = ((const Row *) state_payload(bag->rows, entry))->count; left > 0; left--)
			bag->listed[count++] = entry;
	qsort_interruptible(bag->listed, count, sizeof(StateEntry *), by_rank, bag->rows);
	return (InputRows){count, fetch_row, bag};
}

/* Have the bag's owner emit all the rows, using one of its batches. */
void
bag_emit(Bag *bag, Batch *output)
{
	int64 count = bag_rows(bag).count;

	Assert(output->nrows == 0);
	for (int64 i = 0; i < count; i++)
		operator_emit_copies(bag->owner, output, state_keys(bag->rows, bag->listed[i]),
							 bag->listed[i]->nulls, 1);
	operator_emit_rest(bag->owner, output);
}
