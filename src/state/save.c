/*
 * save.c
 *	  Writing what has changed in a State to its store.
 *
 * An entry is one record, which is written whole.  So that this stays cheap, a payload that
 * can grow keeps most of itself in blocks: records of their own, which it names by id.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "state/cache.h"
#include "state/table.h"

/* Memory that a table has once needed stays in its context, however few entries are left. */
#define LEAST_WASTED_ENTRIES 16384
#define WASTE_FACTOR 8

static void
encode_count(void *owner, void *payload, StringInfo out)
{
	bytes_put_int(out, *(const int64 *) payload);
}

static void
decode_count(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	*(int64 *) payload = bytes_get_int(in);
}

const PayloadMethods state_count_methods = {.encode = encode_count, .decode = decode_count};

static void
put_block(StateTable *table, int64 id, const StringInfoData *data)
{
	StorePart *part = state_part(table->state, PART_OF_BLOCKS);
	StringInfo out = memtable_begin(&part->memtable, block_address(table, id));

	bytes_put_uint(out, id);
	memtable_end_key(&part->memtable, data == NULL);
	if (data != NULL)
		bytes_put(out, data->data, data->len);
	memtable_end(&part->memtable);
	store_limit_memtable(part);
}

/* From a payload's "encode": store a block, giving it an id if *id is 0. */
void
state_write_block(StateTable *table, int64 *id, const StringInfoData *data)
{
	if (*id == 0)
		*id = store_next_serial(table->state->host->store) << 8 | table->shard;
	put_block(table, *id, data);
}

/* Have the next save delete a block. */
void
state_drop_block(StateTable *table, int64 id)
{
	if (table->dropped.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		initStringInfo(&table->dropped);
		MemoryContextSwitchTo(caller);
	}
	bytes_put_uint(&table->dropped, id);
	entries_note_unsaved(table);
}

static void
put_entry(StateTable *table, StorePart *part, StateEntry *entry)
{
	State *state = table->state;
	bool is_removal = !(entry->flags & ENTRY_LIVE);
	StringInfo out = begin_record(state, &part->memtable,
								  (Address){table->section, entry_hash(entry)}, entry, is_removal);

	table->shard = hash_shard(entry_hash(entry));
	if (state->timers != NULL && !is_removal)
		timers_encode(state, entry, out);
	if (!is_removal)
		state->methods->encode(state->owner, state_payload(state, entry), out);
	memtable_end(&part->memtable);
	store_limit_memtable(part);
	if (state->timers != NULL)
		timers_save(state, entry);
	if (!CurrentMemoryContext->isReset)
		MemoryContextReset(CurrentMemoryContext);
}

/* Removals come first: a key may have been removed and then made again. */
static void
put_removals(StateTable *table, StorePart *part)
{
	ByteReader dropped = {table->dropped.data, table->dropped.data + table->dropped.len};

	while (!bytes_done(&dropped))
		put_block(table, (int64) bytes_get_uint(&dropped), NULL);
	for (int64 i = 0; i < table->removed.count; i++)
	{
		StateEntry *entry = table->removed.items[i];

		if (i + 8 < table->removed.count)
			state_prefetch(table->removed.items[i + 8]);
		entry->flags &= ~ENTRY_REMOVED;
		if (entry->flags & ENTRY_LIVE)
			continue;
		put_entry(table, part, entry);
		entries_forget(table, entry);
	}
	table->dropped.len = 0;
	table->removed.count = 0;
}

static void
put_changes(StateTable *table, StorePart *part)
{
	for (int64 i = 0; i < table->unsaved.count; i++)
	{
		StateEntry *entry = table->unsaved.items[i];

		if (i + 8 < table->unsaved.count)
		{
			state_prefetch(table->unsaved.items[i + 8]);
			state_prefetch((char *) table->unsaved.items[i + 8] + table->state->entry_size - 1);
		}
		entry->flags &= ~ENTRY_UNSAVED;
		if (!(entry->flags & ENTRY_LIVE))
			continue;
		put_entry(table, part, entry);
		entry->flags |= ENTRY_STORED;
	}
	table->unsaved.count = 0;
}

/* Put a table's changes in the store's memtables.  store_settle() must follow. */
void
table_save(StateTable *table)
{
	State *state = table->state;
	MemoryContext garbage;
	MemoryContext caller;

	if (!table->is_unsaved)
		return;
	Assert(cache_is_entered(state->host));
	garbage = AllocSetContextCreate(CurrentMemoryContext, "stream save", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(garbage);
	state->host->stores = true;
	if (state->timers != NULL)
		timers_begin_save(state);
	put_removals(table, state_part(state, PART_OF_ENTRIES));
	put_changes(table, state_part(state, PART_OF_ENTRIES));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
	dlist_delete(&table->in_unsaved);
	table->is_unsaved = false;
	cache_count(table);
}

/* Take a table's entries out of memory. */
void
table_evict(StateTable *table)
{
	bool was_unsaved = table->is_unsaved;

	if (table->changed.count > 0)
		changes_spill(table);
	table_save(table);
	table_empty(table);
	if (was_unsaved)
		store_settle(table->state->host->store);
}

static bool
is_mostly_vacant(const StateTable *table)
{
	return table->vacant.count > LEAST_WASTED_ENTRIES &&
		   table->vacant.count > WASTE_FACTOR * table->count;
}

/*
 * A step is ending: save all that has changed.  store_commit() must follow.  The State then
 * counts as saved, so if the transaction aborts the caller must discard it.
 */
void
state_save(State *state)
{
	Assert(state->lasting && state->user->busy == 0);
	state->saves++;
	if (state->timers != NULL)
		timers_begin_save(state);
	while (!dlist_is_empty(&state->unsaved_tables))
	{
		StateTable *table = dlist_head_element(StateTable, in_unsaved, &state->unsaved_tables);

		table_save(table);
		table->last_save = state->saves;
		if (is_mostly_vacant(table))
			table_evict(table);
	}
	table_sweep(state);
}

/* After state_save(): evict those of the sections up to a time that the step has not changed. */
void
state_retire_tables(State *state, TimestampTz through)
{
	ListCell *cell;

	foreach(cell, state->tables)
	{
		StateTable *table = lfirst(cell);

		if (table->section > through)
			break;
		if (table->context != NULL && table->last_save != state->saves)
			table_evict(table);
	}
	table_sweep(state);
}
