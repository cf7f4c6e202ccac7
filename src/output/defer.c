/*
 * defer.c
 *	  Making one update of a row that changes many times.
 *
 * A view that an appending view reads is flushed after every transaction.  Only its log needs
 * that.  Its table would get a version of a busy row for each, none of which can be pruned before
 * the step commits.  A table with a unique index has net.c instead.
 *
 * So a replacement that keeps the row's key waits here, as the row that the table has and the
 * one that it should have.  Everything else is written at once.
 */
#include "postgres.h"

#include "output/defer.h"
#include "state/cache.h"

/* A larger batch is worth a command of its own, and cannot come often. */
#define MOST_ROWS 256

typedef struct Update
{
	Held *written;
	Held *newest;
} Update;

struct Deferrer
{
	Operator *output;
	Locations *locations;
	BatchWriter write;
	HeldShape *shape;
	State *updates; /* by the hash of their locations; it stays in memory */
	Size bytes;
	Batch *batch;
};

Deferrer *
defer_create(Operator *output, Locations *locations, BatchWriter write)
{
	Deferrer *self = palloc(sizeof(Deferrer));

	*self = (Deferrer){
		output, locations, write, held_shape(output->node->columns),
		state_create(state_bigint_key(), MATCH_IDENTICAL, sizeof(Update), NULL, NULL, false)};
	self->batch = batch_create_full(self->shape->ncolumns);
	self->batch->replaces = palloc(BATCH_ROWS * sizeof(bool));
	return self;
}

static void
append(Deferrer *self, const Datum *values, const bool *nulls, int32 weight, bool replaces)
{
	self->batch->replaces[self->batch->nrows] = replaces;
	batch_append(self->batch, self->shape->ncolumns, values, nulls, weight);
}

static void
write_batch(Deferrer *self, TimestampTz section)
{
	self->batch->section = section;
	if (self->batch->nrows > 0)
		self->write(self->output, self->batch);
	self->batch->nrows = 0;
	self->batch->places = NULL;
}

/* Write the updates that are waiting in the sections up to a time. */
void
defer_finish(Deferrer *self, TimestampTz through)
{
	StateCursor cursor;

	for (state_open_scan(&cursor, self->updates, TIME_MIN, through);
		 state_advance(&cursor, CURSOR_ENTRIES);)
	{
		for (int i = 0; i < cursor.count; i++)
		{
			const Update *update = state_payload(self->updates, cursor.entries[i]);

			append(self, update->written->values, held_nulls(self->shape, update->written), -1,
				   false);
			append(self, update->newest->values, held_nulls(self->shape, update->newest), 1, true);
		}
		write_batch(self, cursor.table->section);
	}
	state_drop_tables(self->updates, through);
	if (through == NO_SECTION)
		self->bytes = 0;
}

/* The row in the shape is being replaced.  Its sender's place for it will not outlast the push. */
static StateEntry *
begin_update(Deferrer *self, StateTable *table, const Batch *batch, int row, Datum hash)
{
	const HeldShape *shape = self->shape;
	StateEntry *entry = state_touch_bigint(table, DatumGetInt64(hash));

	((Update *) state_payload(self->updates, entry))->written =
		held_from_batch(shape, batch, row, 0, table->context);
	if (batch->places != NULL && ItemPointerIsValid(batch->places[row]))
	{
		locations_put(self->locations, batch->section, shape->values, shape->nulls,
					  *batch->places[row]);
		ItemPointerSetInvalid(batch->places[row]);
	}
	return entry;
}

/* Take a row of a batch, with any that replaces it.  Returns the number taken. */
static int
take_row(Deferrer *self, StateTable *table, const Batch *batch, int row, const Datum *hashes)
{
	const HeldShape *shape = self->shape;
	bool keeps_key =
		row + 1 < batch->nrows && batch_replaces(batch, row + 1) && hashes[row] == hashes[row + 1];
	StateEntry *entry =
		batch->weights[row] < 0 ? state_find(table, &hashes[row], (bool[]){false}) : NULL;
	Update *update = entry != NULL ? state_payload(self->updates, entry) : NULL;
	bool is_waiting;

	batch_get_row(batch, row, shape->ncolumns, shape->values, shape->nulls);
	is_waiting = update != NULL && batch->weights[row] == -1 &&
				 held_is_same(shape, update->newest, shape->values, shape->nulls);
	if (keeps_key && (update == NULL || is_waiting))
	{
		if (update == NULL)
			update =
				state_payload(self->updates, begin_update(self, table, batch, row, hashes[row]));
		else
			pfree(update->newest);
		update->newest = held_from_batch(shape, batch, row + 1, 0, table->context);
		return 2;
	}
	if (is_waiting)
	{
		held_load(shape, update->written, shape->values, shape->nulls);
		state_remove(table, entry);
	}
	if (batch->places != NULL)
		self->batch->places[self->batch->nrows] = batch->places[row];
	append(self, shape->values, shape->nulls, batch->weights[row], batch_replaces(batch, row));
	return 1;
}

void
defer_push(Deferrer *self, const Batch *batch)
{
	ItemPointer places[MOST_ROWS];
	Datum hashes[MOST_ROWS];
	StateTable *table;
	Size before;

	if (batch->nrows > MOST_ROWS)
	{
		defer_finish(self, NO_SECTION);
		self->write(self->output, batch);
		return;
	}
	table = state_table(self->updates, batch->section, true);
	before = table->context != NULL ? table->context->mem_allocated : 0;
	self->batch->places = batch->places != NULL ? places : NULL;
	locations_hash(self->locations, batch->values, batch->nulls, batch->nrows, hashes);
	for (int row = 0; row < batch->nrows;)
		row += take_row(self, table, batch, row, hashes);
	write_batch(self, batch->section);
	if (table->context != NULL &&
		(self->bytes += table->context->mem_allocated - before) > CACHE_STRIDE)
		defer_finish(self, NO_SECTION);
}
