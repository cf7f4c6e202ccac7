/*
 * save.c
 *	  Writing what has changed in a State to its store.
 *
 * An entry is one record, which is written whole.  So that this stays cheap, a payload that
 * can grow keeps most of itself in blocks: records of their own, which it names by id.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "state/cache.h"
#include "state/table.h"

/* Memory that a table has once needed stays in its context, however few entries are left. */
#define LEAST_WASTED_ENTRIES 16384
#define WASTE_FACTOR 8

/* So many records would not stay in the tail, and are sorted before they are encoded. */
#define LEAST_TO_SORT 8192

/* For state_retire_cold() */
#define LEAST_COLD_BYTES (32 * 1024 * 1024)
#define COLD_FACTOR 4

/* What the hash table and the lists may take for each entry */
#define MOST_OVERHEAD 96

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
	state_part(table->state, PART_OF_BLOCKS)->overwrites += *id != 0;
	table->state->user->rewrites += *id != 0;
	if (*id == 0)
		*id = store_next_serial(table->state->host->store) << 8 | table->shard;
	put_block(table, *id, data);
}

/* Let blocks of an entry that has been touched be written before it is saved. */
void
state_begin_blocks(StateTable *table, const StateEntry *entry)
{
	Assert(cache_is_entered(table->state->host) && (entry->flags & ENTRY_UNSAVED));
	table->shard = hash_shard(entry_hash(entry));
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

/* Where the records of a save go */
typedef struct Saving
{
	StorePart *part;
	MemoryContext context; /* lasts for the save */
	bool is_sorted;		   /* they go into a run, and not into the part's memtable */
	SortedWrite write;
	Memtable buffer; /* for one record on its way there */
} Saving;

static void
put_entry(Saving *saving, StateTable *table, StateEntry *entry)
{
	State *state = table->state;
	Memtable *memtable = saving->is_sorted ? &saving->buffer : &saving->part->memtable;
	bool is_removal = !(entry->flags & ENTRY_LIVE);
	StringInfo out = begin_record(state, memtable, (Address){table->section, entry_hash(entry)},
								  entry, is_removal);

	table->shard = hash_shard(entry_hash(entry));
	if (state->tracks_changes && !is_removal)
		bytes_put_uint(out, (entry->flags & ENTRY_SPILLED) != 0);
	if (state->timers != NULL && !is_removal)
		timers_encode(state, entry, out);
	if (!is_removal)
		state->methods->encode(state->owner, state_payload(state, entry), out);
	memtable_end(memtable);
	if (saving->is_sorted)
	{
		Record record = memtable_record(memtable, 0);

		store_add_sorted(&saving->write, &record);
		memtable_rewind(memtable);
	}
	else
		store_limit_memtable(saving->part);
	saving->part->overwrites += (entry->flags & ENTRY_STORED) != 0;
	if (is_removal)
		entries_forget(table, entry);
	else
		entry->flags |= ENTRY_STORED;
	if (!CurrentMemoryContext->isReset)
		MemoryContextReset(CurrentMemoryContext);
}

static inline int64
count_unsaved(const StateTable *table)
{
	return table->removed.count + table->unsaved.count;
}

/* The removals count as coming first: a key may have been removed and then made again. */
static inline StateEntry *
unsaved_entry(const StateTable *table, int64 index)
{
	return index < table->removed.count ? table->removed.items[index]
										: table->unsaved.items[index - table->removed.count];
}

/* Take an entry off its list, save its timer, and say whether it needs a record. */
static inline bool
take_unsaved(const StateTable *table, int64 index)
{
	StateEntry *entry = unsaved_entry(table, index);
	bool is_removal = index < table->removed.count;

	if (index + PREFETCH_DISTANCE < count_unsaved(table))
		state_prefetch(unsaved_entry(table, index + PREFETCH_DISTANCE));
	entry->flags &= ~(is_removal ? ENTRY_REMOVED : ENTRY_UNSAVED);
	if (is_removal != !(entry->flags & ENTRY_LIVE))
		return false;
	if (table->state->timers != NULL)
		timers_save(table->state, entry);
	return true;
}

static void
put_sorted(Saving *saving, StateTable *table)
{
	int64 total = count_unsaved(table);
	MemtableItem *items = MemoryContextAllocHuge(saving->context, total * sizeof(MemtableItem));
	int count = 0;

	for (int64 i = 0; i < total; i++)
		if (take_unsaved(table, i))
			items[count++] = (MemtableItem){{0, entry_hash(unsaved_entry(table, i))}, (uint32) i};
	memtable_sort_items(items, count);

	/* Look all the entries up first, so that those misses in the processor's cache overlap. */
	for (int i = 0; i < count; i++)
		items[i].at.hash = (uintptr_t) unsaved_entry(table, items[i].offset);
	for (int i = 0; i < count; i++)
	{
		if (i + PREFETCH_DISTANCE < count)
			entry_prefetch(table->state, (StateEntry *) items[i + PREFETCH_DISTANCE].at.hash);
		put_entry(saving, table, (StateEntry *) items[i].at.hash);
	}
	pfree(items);
}

static void
put_table(Saving *saving, StateTable *table)
{
	ByteReader dropped = {table->dropped.data, table->dropped.data + table->dropped.len};

	while (!bytes_done(&dropped))
		put_block(table, (int64) bytes_get_uint(&dropped), NULL);
	if (saving->is_sorted)
		put_sorted(saving, table);
	for (int64 i = 0; !saving->is_sorted && i < count_unsaved(table); i++)
		if (take_unsaved(table, i))
			put_entry(saving, table, unsaved_entry(table, i));
	table->saved_lately += table->unsaved.count;
	table->removed.count = table->unsaved.count = table->dropped.len = 0;
	dlist_delete(&table->in_unsaved);
	table->is_unsaved = false;
	cache_count(table);
}

/*
 * Is most of a table's memory in its entries?  If it is in what they point to, the order of their
 * changes meets that much as it was allocated, and is far quicker than the order of their hashes.
 */
static bool
is_flat(const StateTable *table)
{
	int64 slots = table->count + table->vacant.count + table->removed.count;

	for (int i = 0; i < table->state->nkeys; i++)
		if (!table->state->keys[i].typbyval)
			return false;
	return table->context->mem_allocated <
		   (Size) slots * (table->state->entry_size + MOST_OVERHEAD);
}

/*
 * Put the changes of some tables, in order of section, in the store.  store_settle() must
 * follow.
 */
static void
save_tables(State *state, List *tables)
{
	Saving saving = {
		state_part(state, PART_OF_ENTRIES),
		AllocSetContextCreate(CurrentMemoryContext, "stream save", ALLOCSET_DEFAULT_SIZES)};
	MemoryContext caller = MemoryContextSwitchTo(saving.context);
	int64 changes = 0;
	ListCell *cell;

	Assert(cache_is_entered(state->host));
	state->host->stores = true;
	if (state->timers != NULL)
		timers_begin_save(state);
	foreach(cell, tables)
		changes += is_flat(lfirst(cell)) ? count_unsaved(lfirst(cell)) : 0;
	if ((saving.is_sorted =
			 changes >= Min(LEAST_TO_SORT, setting_state_memory / 4) && changes <= PG_INT32_MAX))
		saving.write = store_begin_sorted(saving.part);
	saving.buffer.context = saving.context;
	MemoryContextSwitchTo(
		AllocSetContextCreate(saving.context, "stream record", ALLOCSET_DEFAULT_SIZES));
	foreach(cell, tables)
		put_table(&saving, lfirst(cell));
	if (saving.is_sorted)
		store_end_sorted(&saving.write);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(saving.context);
}

void
table_save(StateTable *table)
{
	List *one = list_make1(table);

	if (table->is_unsaved)
		save_tables(table->state, one);
	list_free(one);
}

/* Take a table's entries out of memory. */
void
table_evict(StateTable *table)
{
	bool was_unsaved;

	if (table->changed.count > 0)
		changes_spill(table);
	was_unsaved = table->is_unsaved;
	table_save(table);
	table_empty(table);
	if (was_unsaved)
		store_settle(table->state->host->store);
}

/* Leave nothing of a State in memory.  Its changed keys wait for state_take_changes(). */
void
state_evict(State *state)
{
	ListCell *cell;

	Assert(state->user->busy == 0);
	if (state->timers != NULL)
		timers_begin_save(state);
	foreach(cell, state->tables)
		if (((StateTable *) lfirst(cell))->context != NULL)
			table_evict(lfirst(cell));
	table_sweep(state);
}

static bool
is_mostly_vacant(const StateTable *table)
{
	return table->vacant.count > LEAST_WASTED_ENTRIES &&
		   table->vacant.count > WASTE_FACTOR * table->count;
}

static int
compare_sections(const ListCell *a, const ListCell *b)
{
	return timestamptz_cmp_internal(((const StateTable *) lfirst(a))->section,
									((const StateTable *) lfirst(b))->section);
}

/*
 * A step is ending: save all that has changed.  store_commit() must follow.  The State then
 * counts as saved, so if the transaction aborts the caller must discard it.
 */
void
state_save(State *state)
{
	List *tables = NIL;
	dlist_iter each;
	ListCell *cell;

	Assert(state->lasting && state->user->busy == 0);
	state->saves++;
	if (state->timers != NULL)
		timers_begin_save(state);
	dlist_foreach(each, &state->unsaved_tables)
		tables = lappend(tables, dlist_container(StateTable, in_unsaved, each.cur));
	list_sort(tables, compare_sections);
	if (tables != NIL)
		save_tables(state, tables);
	foreach(cell, tables)
	{
		StateTable *table = lfirst(cell);

		table->last_save = state->saves;
		if (is_mostly_vacant(table))
			table_evict(table);
	}
	table_sweep(state);
	state->user->rewrites = 0;
}

/*
 * After state_save(): evict the sections up to a time.  Spare those that are likely to get
 * stragglers, if the step has changed them: the last, and any that had ended before the step.
 */
void
state_retire_tables(State *state, TimestampTz through)
{
	ListCell *cell;

	foreach(cell, state->tables)
	{
		StateTable *table = lfirst(cell);
		const ListCell *next = lnext(state->tables, cell);
		bool is_last = next == NULL || ((const StateTable *) lfirst(next))->section > through;

		if (table->section > through)
			break;
		if (table->context != NULL && (table->last_save != state->saves ||
									   (!is_last && table->section > state->retired_through)))
			table_evict(table);
	}
	state->retired_through = through;
	table_sweep(state);
}

/*
 * After state_save(): evict a table without sections if most of its entries have cooled.  Entries
 * have no age, but those that are still warm have all been saved within State.cools_in.
 */
void
state_retire_cold(State *state, TimestampTz clock)
{
	StateTable *table = state_table(state, NO_SECTION, true);

	if (table->context == NULL || table->context->mem_allocated < LEAST_COLD_BYTES)
		return;
	if (table->saved_since != 0 && clock < table->saved_since + state->cools_in)
		return;
	if (table->saved_since != 0 && table->count / COLD_FACTOR > (double) table->saved_lately *
																	state->cools_in /
																	(clock - table->saved_since))
		table_evict(table);
	else
	{
		table->saved_since = clock;
		table->saved_lately = 0;
	}
}
