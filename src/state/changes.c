/*
 * changes.c
 *	  Going through the entries that have changed.
 *
 * Each table lists its changed entries.  When it is evicted, their keys go to a temporary file,
 * from which they are fetched again in the same order.  Meanwhile their records keep
 * ENTRY_SPILLED.  Without that a busy key would be listed at every eviction, and its operator
 * would compute its result as many times.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "state/batch.h"
#include "state/table.h"

#define SPILL_MEMORY_KB 64

/* For sort_changes() */
#define LEAST_TO_SORT 64
#define MOST_BUCKETS 65536

typedef struct ChangeSpill
{
	MemoryContext context;
	Tuplestorestate *keys; /* each with its section as a last column */
	int64 unread;
	TimestampTz first_section;
	TupleTableSlot *writing;
	TupleTableSlot *reading; /* holds a key that has been read and not yet taken, if any */
	Batch *batch;
} ChangeSpill;

static ChangeSpill *
create_spill(const State *state)
{
	MemoryContext context =
		AllocSetContextCreate(state->context, "stream changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TupleDesc columns = key_add_column(state->key_columns, "section", TIMESTAMPTZOID);
	ChangeSpill *spill = palloc(sizeof(ChangeSpill));

	*spill = (ChangeSpill){.context = context,
						   .keys = tuplestore_begin_heap(false, false, SPILL_MEMORY_KB),
						   .first_section = NO_SECTION,
						   .writing = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual),
						   .reading = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple),
						   .batch = batch_create_full(state->nkeys)};
	MemoryContextSwitchTo(caller);
	return spill;
}

static inline bool
is_pending(const StateEntry *entry)
{
	return (entry->flags & (ENTRY_LIVE | ENTRY_CHANGED)) == (ENTRY_LIVE | ENTRY_CHANGED);
}

/* Prepare to spill keys of one section, and return the slot for them. */
static TupleTableSlot *
begin_spilling(State *state, TimestampTz section)
{
	ChangeSpill *spill = state->spill != NULL ? state->spill : (state->spill = create_spill(state));

	spill->writing->tts_values[state->nkeys] = TimestampTzGetDatum(section);
	spill->writing->tts_isnull[state->nkeys] = false;
	spill->first_section = Min(spill->first_section, section);
	return spill->writing;
}

static void
spill_key(ChangeSpill *spill)
{
	TupleTableSlot *slot = spill->writing;

	tuplestore_putvalues(spill->keys, slot->tts_tupleDescriptor, slot->tts_values,
						 slot->tts_isnull);
	spill->unread++;
}

/* The table is about to be evicted. */
void
changes_spill(StateTable *table)
{
	State *state = table->state;
	TupleTableSlot *slot = begin_spilling(state, table->section);

	for (int64 i = table->next_change; i < table->changed.count; i++)
	{
		StateEntry *entry = table->changed.items[i];

		if (!is_pending(entry))
			continue;
		entry->flags |= ENTRY_SPILLED;
		state_amend_entry(table, entry);
		memcpy(slot->tts_values, state_keys(state, entry), state->nkeys * sizeof(Datum));
		memcpy(slot->tts_isnull, entry->nulls, state->nkeys * sizeof(bool));
		spill_key(state->spill);
	}
}

/* Count as changed some keys that state_take_changes() has given in another process. */
void
state_give_changes(State *state, const Batch *keys)
{
	TupleTableSlot *slot = begin_spilling(state, keys->section);

	for (int row = 0; row < keys->nrows; row++)
	{
		batch_get_row(keys, row, state->nkeys, slot->tts_values, slot->tts_isnull);
		spill_key(state->spill);
	}
}

void
changes_forget(State *state)
{
	if (state->spill == NULL)
		return;
	tuplestore_end(state->spill->keys);
	MemoryContextDelete(state->spill->context);
	state->spill = NULL;
}

/* Have the next spilled key in spill->reading.  Returns false if there is none. */
static bool
peek_key(ChangeSpill *spill)
{
	MemoryContext caller;

	if (!TTS_EMPTY(spill->reading) || spill->unread == 0)
		return !TTS_EMPTY(spill->reading);
	caller = MemoryContextSwitchTo(spill->context);
	if (!tuplestore_gettupleslot(spill->keys, true, true, spill->reading))
		elog(ERROR, "the list of changed keys ends early");
	slot_getallattrs(spill->reading);
	spill->unread--;
	MemoryContextSwitchTo(caller);
	return true;
}

/* Read up to so many spilled keys of one section into spill->batch, in the current context. */
static void
read_keys(const State *state, ChangeSpill *spill, int limit)
{
	TupleTableSlot *slot = spill->reading;
	Batch *batch = spill->batch;

	batch->nrows = 0;
	batch->section = DatumGetTimestampTz(slot->tts_values[state->nkeys]);
	do
	{
		for (int i = 0; i < state->nkeys; i++)
			if (!slot->tts_isnull[i])
				slot->tts_values[i] =
					key_copy(&state->keys[i], slot->tts_values[i], CurrentMemoryContext);
		batch_append(batch, state->nkeys, slot->tts_values, slot->tts_isnull, 1);
		ExecClearTuple(slot);
	} while (batch->nrows < limit && peek_key(spill) &&
			 DatumGetTimestampTz(slot->tts_values[state->nkeys]) == batch->section);
}

/* After state_evict(): the next of the changed keys, in the current memory context; or NULL */
const Batch *
state_take_changes(State *state)
{
	if (state->spill != NULL && peek_key(state->spill))
	{
		read_keys(state, state->spill, BATCH_ROWS);
		return state->spill->batch;
	}
	changes_forget(state);
	return NULL;
}

static inline void
take(StateCursor *cursor, StateEntry *entry)
{
	if (is_pending(entry))
	{
		if (!(entry->flags & ENTRY_UNSAVED))
			state_amend_entry(cursor->table, entry);
		cursor->entries[cursor->count++] = entry;
	}
	entry->flags &= ~ENTRY_CHANGED;
}

static void
take_spilled(StateCursor *cursor, int limit)
{
	State *state = cursor->state;
	const Batch *batch = state->spill->batch;
	StateEntry *entries[CURSOR_ENTRIES];
	Reading reading;

	fetch_begin(&reading);
	read_keys(state, state->spill, limit);
	if ((cursor->table = state_table(state, batch->section, false)) != NULL)
		state_look_up(cursor->table, state->keys, batch->values, batch->nulls, batch->nrows,
					  entries);
	fetch_end(&reading);

	/* A key that was removed and made again may be in the spill twice, or in a table's list. */
	for (int i = 0; cursor->table != NULL && i < batch->nrows; i++)
		if (entries[i] != NULL && (entries[i]->flags & ENTRY_SPILLED))
		{
			entries[i]->flags &= ~ENTRY_SPILLED;
			state_amend_entry(cursor->table, entries[i]);
			cursor->entries[cursor->count++] = entries[i];
		}
}

static inline void
prefetch_change(const StateTable *table, int64 index)
{
	if (index < table->changed.count)
		entry_prefetch(table->state, table->changed.items[index]);
}

/* Sort a table's changes by the high bits of their ranks, by counting. */
static void
sort_changes(StateTable *table, uint32 (*rank)(const void *payload))
{
	int64 count = table->changed.count;
	uint32 *ranks = palloc_extended(count * sizeof(uint32), MCXT_ALLOC_HUGE);
	uint32 nbuckets = (uint32) Min(count, MOST_BUCKETS);
	uint32 greatest = 0;
	int64 ranked = 0;
	int shift = 0;
	StateEntry **items;
	int64 *starts;

	for (int64 i = 0; i < count; i++)
	{
		prefetch_change(table, i + PREFETCH_DISTANCE);
		if ((ranks[i] = rank(state_payload(table->state, table->changed.items[i]))) == NO_RANK)
			continue;
		greatest = Max(greatest, ranks[i]);
		ranked++;
	}
	if (ranked < LEAST_TO_SORT)
		return;
	while (greatest >> shift >= nbuckets - 1)
		shift++;
	starts = palloc0((nbuckets + 1) * sizeof(int64));
	for (int64 i = 0; i < count; i++)
		starts[(ranks[i] = Min(ranks[i] >> shift, nbuckets - 1)) + 1]++;
	for (uint32 i = 1; i < nbuckets; i++)
		starts[i] += starts[i - 1];
	items = memcpy(palloc_extended(count * sizeof(StateEntry *), MCXT_ALLOC_HUGE),
				   table->changed.items, count * sizeof(StateEntry *));
	for (int64 i = 0; i < count; i++)
		table->changed.items[starts[ranks[i]]++] = items[i];
	pfree(items);
	pfree(ranks);
}

static void
take_listed(StateCursor *cursor, StateTable *table, int limit)
{
	EntryList *changed = &table->changed;

	table_use(cursor->table = table);
	if (table->next_change == 0 && cursor->rank != NULL && changed->count >= LEAST_TO_SORT)
		sort_changes(table, cursor->rank);
	while (table->next_change < changed->count && cursor->count < limit)
	{
		prefetch_change(table, table->next_change + PREFETCH_DISTANCE);
		take(cursor, changed->items[table->next_change++]);
	}
	if (table->next_change == changed->count)
	{
		table->next_change = changed->count = 0;
		dlist_delete(&table->in_changed);
	}
}

/* The table whose changes come next, or NULL.  Windows that close do so in order. */
static StateTable *
next_table(State *state, TimestampTz through)
{
	ListCell *cell;

	if (dlist_is_empty(&state->changed_tables))
		return NULL;
	if (through == NO_SECTION)
		return dlist_head_element(StateTable, in_changed, &state->changed_tables);
	foreach(cell, state->tables)
	{
		StateTable *table = lfirst(cell);

		if (table->section > through || table->changed.count > 0)
			return table->section <= through ? table : NULL;
	}
	return NULL;
}

static bool
advance(StateCursor *cursor, int limit)
{
	State *state = cursor->state;
	TimestampTz through = cursor->through;
	StateTable *table;

	while (cursor->count == 0)
	{
		if (through == NO_SECTION && state->spill != NULL && peek_key(state->spill))
			take_spilled(cursor, limit);
		else if ((table = next_table(state, through)) != NULL)
			take_listed(cursor, table, limit);
		else
			break;
	}
	if (cursor->count > 0 || state->spill == NULL)
		return cursor->count > 0;
	if (through == NO_SECTION)
		changes_forget(state);
	if (through == NO_SECTION || state->spill->first_section > through)
		return false;

	/* The spill cannot be read for some sections alone, so give all their entries. */
	state_open_scan(cursor, state, TIME_MIN, through);
	return state_advance(cursor, limit);
}

/*
 * Open a cursor on the changed entries of the sections up to a time.  They then no longer
 * count as changed, and will be saved again.  Unless the time is NO_SECTION, the caller must go
 * on to drop those sections.
 */
void
state_open_changes(StateCursor *cursor, State *state, TimestampTz through)
{
	Assert(state->tracks_changes);
	cursor->state = state;
	cursor->advance = advance;
	cursor->has_moved = false;
	cursor->through = through;
	cursor->rank = NULL;
}
