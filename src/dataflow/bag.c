/*
 * bag.c
 *	  All the rows of an operator's input, in the order in which they came.
 *
 * Each distinct row is an entry, whose rank is stored, so a restart does not change the order.
 * To be read, the rows are sorted by rank in a Spool.
 */
#include "postgres.h"

#include "dataflow/bag.h"
#include "dataflow/spool.h"
#include "state/count.h"

struct Bag
{
	Operator *owner;
	State *rows;
	bool known_empty;

	/* While the rows are being read: each with its rank as its time, and its count as its note */
	Spool *spool;
	const Held *row; /* the last that was read, */
	int64 end;		 /* and the index after its last copy */
};

static void
encode_row(void *owner, void *payload, StringInfo out)
{
	bytes_put_int(out, ((const BagRow *) payload)->count);
	bytes_put_int(out, ((const BagRow *) payload)->rank);
}

static void
decode_row(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	((BagRow *) payload)->count = bytes_get_int(in);
	((BagRow *) payload)->rank = bytes_get_int(in);
}

/* The bag is the owner's part with the number of the input. */
Bag *
bag_create(Operator *owner, int input)
{
	static const PayloadMethods methods = {.encode = encode_row, .decode = decode_row};
	TupleDesc columns = plan_input(owner->node, input)->columns;
	Bag *bag = palloc0(sizeof(Bag));

	bag->owner = owner;
	bag->rows = state_create(columns, MATCH_IDENTICAL, sizeof(BagRow), &methods, bag, false);
	bag->spool = spool_create(columns, true, NULL, 0);
	operator_keep(owner, bag->rows, input, input);
	return bag;
}

void
bag_apply(Bag *bag, const Batch *batch)
{
	StateTable *table = state_table(bag->rows, NO_SECTION, true);
	StateEntry *entries[BATCH_ROWS];

	bag->known_empty = false;
	state_touch(table, batch->values, batch->nulls, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		BagRow *row = state_payload(bag->rows, entries[i]);

		if (count_add_weight(&row->count, batch->weights[i], "a stored relation") == 0)
			row->rank = 0;
		else if (row->rank == 0)
			row->rank = store_next_serial(bag->rows->host->store);
	}
	for (int i = 0; i < batch->nrows; i++)
		if ((entries[i]->flags & ENTRY_LIVE) &&
			((const BagRow *) state_payload(bag->rows, entries[i]))->count == 0)
			state_remove(table, entries[i]);
}

/* This is exact once the rows have been read, and until they change. */
bool
bag_may_have_rows(const Bag *bag)
{
	return !bag->known_empty && state_first_section(bag->rows, TIME_MIN, &(TimestampTz){0});
}

/* Scans go forward, and start again from the beginning. */
static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	Bag *bag = arg;
	const HeldShape *shape = spool_shape(bag->spool);

	if (bag->row != NULL && index < bag->end - bag->row->note)
	{
		spool_rewind(bag->spool);
		bag->end = 0;
	}
	while (index >= bag->end)
	{
		Held **rows;

		spool_next(bag->spool, 1, &rows);
		bag->row = rows[0];
		bag->end += bag->row->note;
	}
	held_load(shape, bag->row, values, nulls);
}

/* Give each copy of each row, until bag_end_rows().  This makes room, as operator_next() does. */
InputRows
bag_begin_rows(Bag *bag)
{
	StateCursor cursor;
	int64 count = 0;

	for (state_open_scan(&cursor, bag->rows, TIME_MIN, NO_SECTION);
		 operator_next(bag->owner, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			const StateEntry *entry = cursor.entries[i];
			const BagRow *row = state_payload(bag->rows, entry);

			spool_add(bag->spool, state_keys(bag->rows, entry), entry->nulls, row->rank,
					  row->count);
			count += row->count;
		}
	spool_rewind(bag->spool);
	bag->known_empty = count == 0;
	bag->row = NULL;
	bag->end = 0;
	return (InputRows){count, fetch_row, bag};
}

void
bag_end_rows(Bag *bag)
{
	spool_clear(bag->spool);
}

/* Have the bag's owner emit all the rows, using one of its batches. */
void
bag_emit(Bag *bag, Batch *output)
{
	const HeldShape *shape = spool_shape(bag->spool);
	Held **rows;
	int count;

	Assert(output->nrows == 0);
	bag_begin_rows(bag);
	while ((count = spool_next(bag->spool, BATCH_ROWS, &rows)) > 0)
	{
		for (int i = 0; i < count; i++)
			operator_emit_copies(bag->owner, output, rows[i]->values, held_nulls(shape, rows[i]),
								 rows[i]->note);
		operator_emit_rest(bag->owner, output);
	}
	bag_end_rows(bag);
}
