/*
 * net.c
 *	  Writing only the net result of a step to a table that has unique indexes.
 *
 * Operators emit a changed row as a removal and an addition, in any order and any number of
 * batches.  Written as they come, those could break a unique index for a moment, and would look
 * to a foreign key like a deletion.  So the changes are added up here until the output is
 * finished, and are then written in one command:
 *
 * 1. The rows that leave are located.
 * 2. For each unique index, a row that enters with the key of one that leaves becomes an update.
 * 3. The other rows that leave are deleted, and the other rows that enter are inserted.
 *
 * writer_end() checks the constraints.  All that waits is in States, which go to disk if need be.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "output/net.h"
#include "output/output.h"

/* The rows that leave, by their key in one unique index.  The payload is a packed location. */
typedef struct ByKey
{
	Oid index;
	State *rows;
} ByKey;

struct Netter
{
	Operator *output;
	TupleDesc columns;
	Locations *locations;
	RowTaker take;

	uint64 step; /* in which "is_needed" was set */
	bool is_needed;
	bool has_changes;
	State *changes; /* by row and then section: the copies that enter, less those that leave */
	State *leaving; /* by packed location */
	List *by_key;

	Datum *values; /* a key of "changes" */
	bool *nulls;
	TupleTableSlot *slots[BATCH_ROWS];
};

/* The caller is in the output's memory context. */
Netter *
net_create(Operator *output, TupleDesc columns, Locations *locations, RowTaker take)
{
	Netter *self = palloc(sizeof(Netter));

	*self = (Netter){output, columns, locations, take};
	self->values = palloc((columns->natts + 1) * sizeof(Datum));
	self->nulls = palloc0((columns->natts + 1) * sizeof(bool));
	return self;
}

static State *
create_state(Netter *self, TupleDesc keys, KeyMatch match)
{
	State *state = state_create(keys, match, sizeof(int64), &state_count_methods, NULL, false);

	operator_spill(self->output, state);
	return state;
}

/* Must this step's changes come through here? */
bool
net_is_needed(Netter *self)
{
	const Dataflow *dataflow = self->output->dataflow;

	if (self->step != dataflow->step)
		self->is_needed = writer_has_keys(dataflow->plan->view->table);
	self->step = dataflow->step;
	if (self->is_needed && self->changes == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->output->context);

		self->changes =
			create_state(self, key_add_column(self->columns, "section", INT8OID), MATCH_IDENTICAL);
		self->leaving = create_state(self, state_bigint_key(), MATCH_IDENTICAL);
		MemoryContextSwitchTo(caller);
	}
	return self->is_needed;
}

/* Note that copies of a row enter, or leave.  Locations must have those that the table has. */
void
net_add(Netter *self, TimestampTz section, const Datum *values, const bool *nulls, int64 weight)
{
	int ncolumns = self->columns->natts;
	StateTable *table = state_table(self->changes, NO_SECTION, true);
	StateEntry *entry;

	Assert(self->is_needed);
	memmove(self->values, values, ncolumns * sizeof(Datum));
	memmove(self->nulls, nulls, ncolumns * sizeof(bool));
	self->values[ncolumns] = TimestampTzGetDatum(section);
	entry = state_touch_row(table, self->values, self->nulls);
	if ((*(int64 *) state_payload(self->changes, entry) += weight) == 0)
		state_remove(table, entry);
	self->has_changes = true;
}

void
net_push(Netter *self, const Batch *batch)
{
	for (int row = 0; row < batch->nrows; row++)
	{
		batch_get_row(batch, row, self->columns->natts, self->values, self->nulls);

		/* The sender's place for the row will not outlast the push. */
		if (batch->weights[row] < 0 && batch->places != NULL &&
			ItemPointerIsValid(batch->places[row]))
		{
			locations_put(self->locations, batch->section, self->values, self->nulls,
						  *batch->places[row]);
			ItemPointerSetInvalid(batch->places[row]);
		}
		net_add(self, batch->section, self->values, self->nulls, batch->weights[row]);
	}
}

bool
net_has_changes(const Netter *self)
{
	return self->has_changes;
}

static int64 *
copies_of(const Netter *self, const StateEntry *change)
{
	return state_payload(self->changes, change);
}

static TimestampTz
section_of(const Netter *self, const StateEntry *change)
{
	return DatumGetTimestampTz(state_keys(self->changes, change)[self->columns->natts]);
}

static ItemPointerData
location_of(const Netter *self, const StateEntry *leaving)
{
	return locations_unpack(DatumGetInt64(state_keys(self->leaving, leaving)[0]));
}

static TupleTableSlot *
fill_slot(Netter *self, int index, const StateEntry *change)
{
	TupleTableSlot *slot = output_slot(self->output, self->columns, &self->slots[index]);

	memcpy(slot->tts_values, state_keys(self->changes, change),
		   self->columns->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, change->nulls, self->columns->natts * sizeof(bool));
	return ExecStoreVirtualTuple(slot);
}

static void
remember(Netter *self, const StateEntry *change, ItemPointerData location)
{
	locations_put(self->locations, section_of(self, change), state_keys(self->changes, change),
				  change->nulls, location);
}

/* Move the rows that leave from self->changes to self->leaving, and return their number. */
static int64
locate_leaving(Netter *self, Writer *writer, Batch *one)
{
	int64 count = 0;
	StateCursor cursor;

	for (state_open_scan(&cursor, self->changes, NO_SECTION, NO_SECTION);
		 operator_next(self->output, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			StateEntry *change = cursor.entries[i];

			if (*copies_of(self, change) > 0)
				continue;
			one->nrows = 0;
			one->section = section_of(self, change);
			batch_append(one, self->columns->natts, state_keys(self->changes, change),
						 change->nulls, -1);
			for (int64 left = -*copies_of(self, change); left > 0; left--, count++)
				state_touch_bigint(state_table(self->leaving, NO_SECTION, true),
								   locations_pack(self->take(self->output, writer, one)));
			state_remove(cursor.table, change);
		}
	return count;
}

static State *
rows_by_key(Netter *self, const WriterKey *key)
{
	MemoryContext caller;
	ListCell *cell;
	ByKey *by_key;

	foreach(cell, self->by_key)
		if (((ByKey *) lfirst(cell))->index == key->index)
			return ((ByKey *) lfirst(cell))->rows;
	caller = MemoryContextSwitchTo(self->output->context);
	self->by_key = lappend(self->by_key, by_key = palloc(sizeof(ByKey)));
	*by_key = (ByKey){key->index,
					  create_state(self, CreateTupleDescCopy(key->columns), MATCH_EQUAL_IF_HASHED)};
	MemoryContextSwitchTo(caller);
	return by_key->rows;
}

static TupleTableSlot *
fetch_leaving(Writer *writer, ItemPointerData location)
{
	TupleTableSlot *slot = writer_fetch(writer, location);

	if (slot == NULL)
		elog(ERROR, "a row of a continuous view has vanished while it was being written");
	return slot;
}

static void
list_by_key(Netter *self, Writer *writer, const WriterKey *key, State *by_key)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	StateCursor cursor;

	for (state_open_scan(&cursor, self->leaving, NO_SECTION, NO_SECTION);
		 operator_next(self->output, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			ItemPointerData location = location_of(self, cursor.entries[i]);

			if (writer_form_key(writer, key, fetch_leaving(writer, location), values, nulls))
				*(int64 *) state_payload(
					by_key, state_touch_row(state_table(by_key, NO_SECTION, true), values, nulls)) =
					locations_pack(location);
		}
}

/* If a row that leaves has the key of the row in the slot, take it and return its location. */
static ItemPointerData
take_counterpart(Netter *self, Writer *writer, const WriterKey *key, State *by_key,
				 TupleTableSlot *slot)
{
	StateTable *table = state_table(by_key, NO_SECTION, true);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	StateEntry *entry;
	int64 packed;

	if (!writer_form_key(writer, key, slot, values, nulls) ||
		(entry = state_find(table, values, nulls)) == NULL)
		return (ItemPointerData){0};
	packed = *(int64 *) state_payload(by_key, entry);
	state_remove(table, entry);
	table = state_table(self->leaving, NO_SECTION, true);
	state_remove(table, state_touch_bigint(table, packed));
	return locations_unpack(packed);
}

/* Update the rows that keep their key in one index, and return their number. */
static int64
update_by_key(Netter *self, Writer *writer, const WriterKey *key)
{
	State *by_key = rows_by_key(self, key);
	int64 count = 0;
	StateCursor cursor;

	list_by_key(self, writer, key, by_key);
	for (state_open_scan(&cursor, self->changes, NO_SECTION, NO_SECTION);
		 operator_next(self->output, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			StateEntry *change = cursor.entries[i];
			TupleTableSlot *slot = fill_slot(self, 0, change);
			ItemPointerData location = take_counterpart(self, writer, key, by_key, slot);

			if (!ItemPointerIsValid(&location))
				continue;
			fetch_leaving(writer, location);
			writer_update(writer, slot, &location);
			remember(self, change, location);
			state_amend_entry(cursor.table, change);
			if (--*copies_of(self, change) == 0)
				state_remove(cursor.table, change);
			count++;
		}
	state_drop_tables(by_key, NO_SECTION);
	return count;
}

static void
delete_leaving(Netter *self, Writer *writer)
{
	StateCursor cursor;

	for (state_open_scan(&cursor, self->leaving, NO_SECTION, NO_SECTION);
		 operator_next(self->output, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			fetch_leaving(writer, location_of(self, cursor.entries[i]));
			writer_delete(writer);
		}
}

static void
insert_slots(Netter *self, Writer *writer, StateEntry *const *changes, int count)
{
	writer_insert(writer, self->slots, count);
	for (int i = 0; i < count; i++)
		remember(self, changes[i], self->slots[i]->tts_tid);
}

static void
insert_entering(Netter *self, Writer *writer)
{
	StateEntry *changes[BATCH_ROWS];
	StateCursor cursor;

	for (state_open_scan(&cursor, self->changes, NO_SECTION, NO_SECTION);
		 operator_next(self->output, &cursor);)
	{
		int count = 0;

		for (int i = 0; i < cursor.count; i++)
			for (int64 left = *copies_of(self, cursor.entries[i]); left > 0; left--)
			{
				fill_slot(self, count, changes[count] = cursor.entries[i]);
				if (++count < BATCH_ROWS)
					continue;
				insert_slots(self, writer, changes, count);
				count = 0;
			}
		insert_slots(self, writer, changes, count);
	}
}

/* From one of the output's methods: write all that is waiting.  This makes room. */
void
net_finish(Netter *self)
{
	MemoryContext command;
	MemoryContext caller;
	ListCell *cell;
	Writer *writer;
	int64 leaving;
	List *keys;
	Batch *one;

	/* operator_next() resets the scratch memory, which the Writer has to outlast. */
	command = AllocSetContextCreate(self->output->context, "stream write", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(command);
	writer = writer_begin(self->output->dataflow->plan->view->table, self->columns->natts);
	keys = writer_keys(writer);
	one = batch_create_full(self->columns->natts);
	MemoryContextSwitchTo(caller);

	leaving = locate_leaving(self, writer, one);
	foreach(cell, keys)
		if (leaving > 0)
			leaving -= update_by_key(self, writer, lfirst(cell));
	delete_leaving(self, writer);
	insert_entering(self, writer);
	writer_end(writer);
	MemoryContextDelete(command);

	state_drop_tables(self->changes, NO_SECTION);
	state_drop_tables(self->leaving, NO_SECTION);
	self->has_changes = false;
}
