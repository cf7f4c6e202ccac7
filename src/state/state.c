/*
 * state.c
 *	  A State and its tables.
 *
 * Each table has a memory context, which owns its entries, their keys and whatever their
 * payloads point to.  So a table leaves memory whole, and nothing is left in fragments.  It is
 * then idle, and its struct goes at the next sweep.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "state/table.h"

#define MAX_CONTEXT_BLOCK (1024 * 1024)

/*
 * Create a State in the current memory context.  "owner" is passed to the methods.  With
 * "tracks_changes", it lists the entries that are touched, for state_open_changes().
 */
State *
state_create(TupleDesc keys, KeyMatch match, int payload_size, const PayloadMethods *methods,
			 void *owner, bool tracks_changes)
{
	State *state = palloc0(sizeof(State));

	state->context = CurrentMemoryContext;
	state->nkeys = state->nshard_keys = keys->natts;
	state->keys = key_columns(keys, match);
	state->key_columns = keys;
	state->keys_offset = MAXALIGN(offsetof(StateEntry, nulls) + keys->natts);
	state->payload_offset = state->keys_offset + keys->natts * (int) sizeof(Datum);
	state->entry_size = state->payload_offset + MAXALIGN(payload_size);
	state->methods = methods;
	state->owner = owner;
	state->tracks_changes = tracks_changes;
	state->retired_through = TIME_MIN;
	dlist_init(&state->changed_tables);
	dlist_init(&state->unsaved_tables);
	return state;
}

/*
 * The State is being deleted, and the tables' own contexts may be gone.  The tables of sections
 * are in state->sections, which as a child goes first, so that calls this too.
 */
static void
leave_cache(void *arg)
{
	State *state = arg;
	ListCell *cell;

	foreach(cell, state->tables)
		if (((StateTable *) lfirst(cell))->context != NULL)
			cache_remove(lfirst(cell));
	state->tables = NIL;
}

/*
 * Put a new State under the cache's control.  It is lasting, with NUM_STATE_PARTS ids of parts
 * from "id" on, unless that is TEMPORARY_PART.  A temporary State must be empty at a commit.
 */
void
state_attach(State *state, StateHost *host, StateUser *user, int64 id)
{
	MemoryContext caller = MemoryContextSwitchTo(state->context);

	Assert(state->host == NULL && state->tables == NIL);
	Assert(state->methods != NULL && state->methods->encode != NULL &&
		   state->methods->decode != NULL);
	state->host = host;
	state->user = user;
	state->lasting = id != TEMPORARY_PART;
	state->key_codec = row_codec_for_state(state->key_columns);
	for (int kind = 0; kind < NUM_STATE_PARTS && state->lasting; kind++)
		if (kind != PART_OF_TIMERS || state->timers != NULL)
			state->parts[kind] = store_part(host->store, id + kind);
	state->on_delete = (MemoryContextCallback){leave_cache, state};
	MemoryContextRegisterResetCallback(state->context, &state->on_delete);
	MemoryContextSwitchTo(caller);
}

/* Drop all of a State, and take it out of its store. */
void
state_detach(State *state)
{
	state->lasting = false;
	state_drop_tables(state, NO_SECTION);
}

StorePart *
state_part(State *state, StatePart kind)
{
	if (state->parts[kind] == NULL)
		state->parts[kind] = store_part(state->host->store, TEMPORARY_PART);
	return state->parts[kind];
}

/* The keys of a state that is looked up with state_touch_bigint */
TupleDesc
state_bigint_key(void)
{
	TupleDesc keys = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(keys, 1, "key", INT8OID, -1, 0);
	return keys;
}

static bool
is_stored(const State *state, TimestampTz section)
{
	return state->parts[PART_OF_ENTRIES] != NULL &&
		   store_may_have(state->parts[PART_OF_ENTRIES], section);
}

void
table_wake(StateTable *table)
{
	State *state = table->state;

	table->context = AllocSetContextCreate(state->context, "stream state", ALLOCSET_SMALL_MINSIZE,
										   ALLOCSET_SMALL_INITSIZE, MAX_CONTEXT_BLOCK);
	state->idle_tables--;
	if (state->host != NULL)
		cache_add(table);
	table->complete = !is_stored(state, table->section);
	entries_begin(table);
}

/* Free a table's entries, without saving them or calling "release". */
void
table_empty(StateTable *table)
{
	State *state = table->state;

	Assert(table->pins == 0);
	if (table->context == NULL)
		return;
	if (state->timers != NULL)
		timers_empty(state);
	if (table->changed.count > 0)
		dlist_delete(&table->in_changed);
	if (table->is_unsaved)
		dlist_delete(&table->in_unsaved);
	if (state->host != NULL)
		cache_remove(table);
	MemoryContextDelete(table->context);
	memset(&table->context, 0, sizeof(StateTable) - offsetof(StateTable, context));
	state->idle_tables++;
}

/* Free the idle tables that nothing can point to, once they are many. */
void
table_sweep(State *state)
{
	int kept = 0;
	ListCell *cell;

	if (2 * state->idle_tables <= list_length(state->tables))
		return;
	foreach(cell, state->tables)
	{
		StateTable *table = lfirst(cell);

		if (table->context != NULL || table->cursors > 0 || table->section == NO_SECTION)
			lfirst(list_nth_cell(state->tables, kept++)) = table;
		else
		{
			pfree(table);
			state->idle_tables--;
		}
	}
	if (kept > 0)
		state->tables = list_truncate(state->tables, kept);
	else
	{
		list_free(state->tables);
		state->tables = NIL;
	}
}

/* The index of the first table whose section is not before the given one */
static int
find_table(const State *state, TimestampTz section)
{
	int low = 0;
	int high = list_length(state->tables);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (((const StateTable *) list_nth(state->tables, middle))->section < section)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static StateTable *
table_at(const State *state, int index)
{
	return index >= 0 && index < list_length(state->tables) ? list_nth(state->tables, index) : NULL;
}

static void
create_sections(State *state)
{
	MemoryContextCallback *on_delete;

	state->sections = SlabContextCreate(state->context, "stream sections", SLAB_DEFAULT_BLOCK_SIZE,
										sizeof(StateTable));
	if (state->host == NULL)
		return;
	on_delete = MemoryContextAlloc(state->context, sizeof(MemoryContextCallback));
	*on_delete = (MemoryContextCallback){leave_cache, state};
	MemoryContextRegisterResetCallback(state->sections, on_delete);
}

/* The table of a section.  Without "create", this may return NULL if the section is empty. */
StateTable *
state_table(State *state, TimestampTz section, bool create)
{
	int index = find_table(state, section);
	StateTable *table = table_at(state, index);
	const StateTable *previous = table_at(state, index - 1);
	MemoryContext caller;

	if (table != NULL && table->section == section)
		return table;
	if (!create && !is_stored(state, section))
		return NULL;
	caller = MemoryContextSwitchTo(state->context);
	if (section != NO_SECTION && state->sections == NULL)
		create_sections(state);
	table = MemoryContextAllocZero(section != NO_SECTION ? state->sections : state->context,
								   sizeof(StateTable));
	table->state = state;
	table->section = section;

	/* The newest window is likely to have as many keys as the one before. */
	if (previous != NULL && index == list_length(state->tables))
		table->size_hint = previous->count;
	state->tables = list_insert_nth(state->tables, index, table);
	state->idle_tables++;
	MemoryContextSwitchTo(caller);
	if (state->host == NULL)
		table_wake(table);
	return table;
}

/* Find the first section, from one on, that may have entries.  Returns false if none has. */
bool
state_first_section(State *state, TimestampTz from, TimestampTz *section)
{
	int index = find_table(state, from);
	const StateTable *table;
	bool found = false;

	while ((table = table_at(state, index)) != NULL && table->count == 0)
		index++;
	*section = TIME_MAX;
	if (state->parts[PART_OF_ENTRIES] != NULL)
		*section = store_first_section(state->parts[PART_OF_ENTRIES], from, &found);
	if (table != NULL)
		*section = Min(*section, table->section);
	return found || table != NULL;
}

/* Drop the sections up to a time, without calling "release".  They may be filled again. */
void
state_drop_tables(State *state, TimestampTz through)
{
	StateTable *table;
	int count = 0;

	for (int i = 0; (table = table_at(state, i)) != NULL && table->section <= through; i++)
	{
		Assert(table->cursors == 0);
		table_empty(table);
		if (table->section == NO_SECTION)
			break;
		pfree(table);
		state->idle_tables--;
		count++;
	}
	state->tables = list_delete_first_n(state->tables, count);
	if (through == NO_SECTION)
		changes_forget(state);
	for (int kind = 0; kind < NUM_STATE_PARTS; kind++)
	{
		if (state->parts[kind] == NULL || (kind == PART_OF_TIMERS && through != NO_SECTION))
			continue;
		if (through == NO_SECTION && !state->lasting)
		{
			store_release(state->parts[kind]);
			state->parts[kind] = NULL;
		}
		else
			store_drop(state->parts[kind], through);
	}
}

/* Drop one section, which has no changes.  Unless it is the first, that costs a record for each. */
void
state_drop_section(State *state, TimestampTz section)
{
	StateTable *table = state_table(state, section, false);
	TimestampTz first;

	if (table == NULL)
		return;
	state_first_section(state, TIME_MIN, &first);
	if (first >= section)
	{
		state_drop_tables(state, section);
		return;
	}
	table_empty(table);
	for (int kind = PART_OF_ENTRIES; kind <= PART_OF_BLOCKS; kind++)
		if (state->parts[kind] != NULL)
			store_remove_section(state->parts[kind], section);
	store_settle(state->host->store);
}
