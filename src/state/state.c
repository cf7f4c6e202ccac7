/*
 * state.c
 *	  An operator's keyed state: hash tables that know what has changed.
 *
 * Each table has a memory context, which owns its entries, their keys and
 * whatever their payloads point to.  Entries never move.  Garbage from hashing
 * and comparing keys goes to the caller's context.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "log/event.h"
#include "state/state.h"

#define HASH_SEED UINT64CONST(0x2545F4914F6CDD1D)
#define FIRST_BLOCK_ENTRIES 8
#define MAX_BLOCK_BYTES (1024 * 1024)

/* Below this many entries a table is in cache, and prefetching only costs. */
#define PREFETCH_THRESHOLD 4096

typedef struct EntryBlock
{
	int used;
	int capacity;
	char entries[FLEXIBLE_ARRAY_MEMBER] pg_attribute_aligned(MAXIMUM_ALIGNOF);
} EntryBlock;

/* The key being looked for: a row of columns, a plain row, or an entry itself */
typedef struct Probe
{
	const State *state;
	Datum *const *columns;
	bool *const *column_nulls;
	int row;
	const Datum *values;
	const bool *nulls;
	const StateEntry *entry;
} Probe;

typedef struct Bucket
{
	StateEntry *entry;
	uint32 hash;
	char status;
} Bucket;

static inline Datum
probe_value(const Probe *probe, int key)
{
	return probe->columns != NULL ? probe->columns[key][probe->row] : probe->values[key];
}

static inline bool
probe_is_null(const Probe *probe, int key)
{
	return probe->columns != NULL ? probe->column_nulls[key][probe->row] : probe->nulls[key];
}

static inline bool
probe_matches(const Probe *probe, const StateEntry *entry)
{
	const State *state = probe->state;
	const Datum *keys = state_keys(state, entry);

	if (probe->entry != NULL)
		return probe->entry == entry;
	for (int i = 0; i < state->nkeys; i++)
		if (probe_is_null(probe, i) != entry->nulls[i] ||
			(!entry->nulls[i] && !key_equal(&state->keys[i], keys[i], probe_value(probe, i))))
			return false;
	return true;
}

static inline uint32
finish_hash(uint64 hash)
{
	return (uint32) key_mix(hash, 0);
}

static inline uint32
probe_hash(const Probe *probe)
{
	const State *state = probe->state;
	uint64 hash = HASH_SEED;

	if (probe->entry != NULL)
		return probe->entry->hash;
	for (int i = 0; i < state->nkeys; i++)
		hash = key_mix(
			hash, probe_is_null(probe, i) ? 1 : key_hash(&state->keys[i], probe_value(probe, i)));
	return finish_hash(hash);
}

/* The key that simplehash is given is a dummy; the probe is its private data. */
#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Bucket
#define SH_KEY_TYPE StateEntry *
#define SH_KEY entry
#define SH_HASH_KEY(table, key) probe_hash((table)->private_data)
#define SH_EQUAL(table, present, key) probe_matches((table)->private_data, present)
#define SH_STORE_HASH
#define SH_FILLFACTOR 0.7 /* in a fuller table, searches run past what was prefetched */
#define SH_GET_HASH(table, bucket) ((bucket)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/*
 * Create a State in the current memory context.  "owner" is passed to the methods.  With
 * "tracks_changes", each table lists its touched entries until state_clear_changes().
 */
State *
state_create(TupleDesc keys, KeyMatch match, int payload_size, const PayloadMethods *methods,
			 void *owner, bool tracks_changes)
{
	State *state = palloc0(sizeof(State));

	state->context = CurrentMemoryContext;
	state->nkeys = keys->natts;
	state->keys = key_columns(keys, match);
	state->key_columns = keys;
	state->keys_offset = MAXALIGN(offsetof(StateEntry, nulls) + keys->natts);
	state->payload_offset = state->keys_offset + keys->natts * (int) sizeof(Datum);
	state->entry_size = state->payload_offset + MAXALIGN(payload_size);
	state->methods = methods;
	state->owner = owner;
	state->tracks_changes = tracks_changes;
	state->dropped_through = TIME_MIN;
	return state;
}

/* The keys of a state that is looked up with state_touch_bigint */
TupleDesc
state_bigint_key(void)
{
	TupleDesc keys = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(keys, 1, "key", INT8OID, -1, 0);
	return keys;
}

static StateTable *
create_table(State *state, TimestampTz section, int index)
{
	MemoryContext context =
		AllocSetContextCreate(state->context, "stream state", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StateTable *table = palloc0(sizeof(StateTable));
	const StateTable *previous = index > 0 ? list_nth(state->tables, index - 1) : NULL;

	table->state = state;
	table->section = section;
	table->context = context;

	/* A window is likely to have as many keys as the one before. */
	table->hash =
		entries_create(context, previous != NULL ? (uint32) Max(previous->count, 4) : 4, NULL);
	MemoryContextSwitchTo(state->context);
	state->tables = list_insert_nth(state->tables, index, table);
	MemoryContextSwitchTo(caller);
	return table;
}

/* The table of a section.  If there is none, create it or return NULL. */
StateTable *
state_table(State *state, TimestampTz section, bool create)
{
	int low = 0;
	int high = list_length(state->tables);

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		StateTable *table = list_nth(state->tables, middle);

		if (table->section == section)
			return table;
		if (table->section < section)
			low = middle + 1;
		else
			high = middle;
	}
	return create ? create_table(state, section, low) : NULL;
}

/* The first table, provided that its section is no later than the given one */
StateTable *
state_oldest_table(const State *state, TimestampTz through)
{
	StateTable *table = state->tables != NIL ? linitial(state->tables) : NULL;

	return table != NULL && table->section <= through ? table : NULL;
}

/*
 * Free a table with all its entries, without calling "release".  The store deletes all
 * sections up to State.dropped_through, so a durable state must drop its oldest table first.
 */
void
state_drop_table(StateTable *table)
{
	State *state = table->state;

	Assert(state->id == 0 || table == linitial(state->tables));
	state->tables = list_delete_ptr(state->tables, table);
	if (table->changed.count > 0)
		state->changed_tables = list_delete_ptr(state->changed_tables, table);
	if (table->is_unsaved)
		state->unsaved_tables = list_delete_ptr(state->unsaved_tables, table);
	if (table->next_chunk > 0)
		state->dropped_through = Max(state->dropped_through, table->section);
	MemoryContextDelete(table->context);
}

void
state_drop_tables(State *state, TimestampTz through)
{
	StateTable *table;

	while ((table = state_oldest_table(state, through)) != NULL)
		state_drop_table(table);
}

static inline void
list_entry(StateTable *table, EntryList *list, StateEntry *entry)
{
	if (unlikely(list->count == list->capacity))
	{
		list->capacity = Max(2 * list->capacity, 8);
		list->items =
			list->items == NULL
				? MemoryContextAlloc(table->context, list->capacity * sizeof(StateEntry *))
				: repalloc_huge(list->items, list->capacity * sizeof(StateEntry *));
	}
	list->items[list->count++] = entry;
}

static void
list_table(StateTable *table, List **list)
{
	MemoryContext caller = MemoryContextSwitchTo(table->state->context);

	*list = lappend(*list, table);
	MemoryContextSwitchTo(caller);
}

static inline void
note_unsaved(StateTable *table)
{
	if (!table->is_unsaved)
		list_table(table, &table->state->unsaved_tables);
	table->is_unsaved = true;
}

static inline void
note_change(StateTable *table, StateEntry *entry)
{
	State *state = table->state;

	if (state->tracks_changes && !(entry->flags & ENTRY_CHANGED))
	{
		if (table->changed.count == 0)
			list_table(table, &state->changed_tables);
		list_entry(table, &table->changed, entry);
		entry->flags |= ENTRY_CHANGED;
	}
	if (state->id != 0 && !(entry->flags & ENTRY_UNSAVED))
	{
		note_unsaved(table);
		list_entry(table, &table->unsaved, entry);
		entry->flags |= ENTRY_UNSAVED;
	}
}

/*
 * A vacant entry keeps ENTRY_CHANGED and ENTRY_UNSAVED, since it is still in those lists.
 * Clearing the flags would have note_change() list it twice.
 */
static StateEntry *
allocate_entry(StateTable *table)
{
	int size = table->state->entry_size;
	EntryBlock *block = table->blocks != NIL ? llast(table->blocks) : NULL;
	StateEntry *entry;

	if (table->vacant.count > 0)
		return table->vacant.items[--table->vacant.count];

	if (block == NULL || block->used == block->capacity)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);
		int capacity = block == NULL ? FIRST_BLOCK_ENTRIES : block->capacity;

		if (block != NULL && (int64) capacity * size * 2 <= MAX_BLOCK_BYTES)
			capacity *= 2;
		block = palloc(offsetof(EntryBlock, entries) + (Size) capacity * size);
		block->used = 0;
		block->capacity = capacity;
		table->blocks = lappend(table->blocks, block);
		MemoryContextSwitchTo(caller);
	}
	entry = (StateEntry *) (block->entries + (Size) block->used++ * size);
	entry->flags = 0;
	return entry;
}

static StateEntry *
create_entry(StateTable *table, const Probe *probe, uint32 hash)
{
	const State *state = table->state;
	StateEntry *entry = allocate_entry(table);
	Datum *keys = state_keys(state, entry);

	entry->hash = hash;
	entry->flags |= ENTRY_LIVE;
	for (int i = 0; i < state->nkeys; i++)
	{
		entry->nulls[i] = probe_is_null(probe, i);
		if (entry->nulls[i])
			keys[i] = (Datum) 0;
		else if (state->keys[i].typbyval)
			keys[i] = probe_value(probe, i);
		else
			keys[i] = key_copy(&state->keys[i], probe_value(probe, i), table->context);
	}
	memset(state_payload(state, entry), 0, state->entry_size - state->payload_offset);
	table->count++;
	return entry;
}

static pg_attribute_always_inline StateEntry *
touch(StateTable *table, Probe *probe, uint32 hash)
{
	Bucket *bucket;
	bool found;

	table->hash->private_data = probe;
	bucket = entries_insert_hash(table->hash, NULL, hash, &found);
	if (!found)
		bucket->entry = create_entry(table, probe, hash);
	note_change(table, bucket->entry);
	return bucket->entry;
}

/*
 * Look for a key without simplehash's insertion logic.  "scalar" means one by-value column
 * that is not NULL.
 */
static pg_attribute_always_inline StateEntry *
find_present(const StateTable *table, const Probe *probe, uint32 hash, bool scalar)
{
	const entries_hash *buckets = table->hash;
	const State *state = table->state;

	for (uint32 i = hash & buckets->sizemask; buckets->data[i].status != entries_SH_EMPTY;
		 i = (i + 1) & buckets->sizemask)
	{
		StateEntry *entry = buckets->data[i].entry;

		if (buckets->data[i].hash != hash)
			continue;
		if (scalar ? !entry->nulls[0] &&
						 ((state_keys(state, entry)[0] ^ probe->columns[0][probe->row]) &
						  state->keys->mask) == 0
				   : probe_matches(probe, entry))
			return entry;
	}
	return NULL;
}

/* What probe_hash would give for each row, a column at a time */
static void
hash_rows(const State *state, Datum *const *values, bool *const *nulls, int nrows, uint64 *hashes)
{
	for (int row = 0; row < nrows; row++)
		hashes[row] = HASH_SEED;
	for (int i = 0; i < state->nkeys; i++)
	{
		const KeyColumn key = state->keys[i];

		for (int row = 0; row < nrows; row++)
			hashes[row] = key_mix(hashes[row], nulls[i][row] ? 1 : key_hash(&key, values[i][row]));
	}
	for (int row = 0; row < nrows; row++)
		hashes[row] = finish_hash(hashes[row]);
}

/* Prefetch the buckets, then their entries, then the keys that the entries point to. */
static void
prefetch_entries(const StateTable *table, const uint64 *hashes, int nrows)
{
	const entries_hash *hash = table->hash;
	const State *state = table->state;
	const StateEntry *entries[BATCH_ROWS];
	int count = 0;

	for (int i = 0; i < nrows; i++)
		state_prefetch(&hash->data[hashes[i] & hash->sizemask]);
	for (int i = 0; i < nrows; i++)
	{
		/* The bucket is often the one after its home. */
		const Bucket *bucket = &hash->data[hashes[i] & hash->sizemask];

		if (bucket->hash != hashes[i])
			bucket = &hash->data[(hashes[i] + 1) & hash->sizemask];
		if (bucket->hash == hashes[i] && bucket->status != entries_SH_EMPTY)
		{
			state_prefetch(entries[count++] = bucket->entry);
			state_prefetch((char *) bucket->entry + state->entry_size - 1);
		}
	}
	for (int key = 0; key < state->nkeys; key++)
		for (int i = 0; !state->keys[key].typbyval && i < count; i++)
			state_prefetch(DatumGetPointer(state_keys(state, entries[i])[key]));
}

static pg_attribute_always_inline void
touch_rows(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
		   StateEntry **entries, bool changes)
{
	Probe probe = {.state = table->state, .columns = values, .column_nulls = nulls};
	bool scalar = table->state->nkeys == 1 && table->state->keys->mask != 0;
	uint64 hashes[BATCH_ROWS];

	Assert(nrows <= BATCH_ROWS);
	hash_rows(table->state, values, nulls, nrows, hashes);
	if (table->count > PREFETCH_THRESHOLD)
		prefetch_entries(table, hashes, nrows);
	for (int row = 0; row < nrows; row++)
	{
		probe.row = row;
		entries[row] = find_present(table, &probe, (uint32) hashes[row], scalar && !nulls[0][row]);
		if (entries[row] == NULL)
			entries[row] = touch(table, &probe, (uint32) hashes[row]);
		else if (changes)
			note_change(table, entries[row]);
	}
}

/* Find or create the entry for each row, and note that it is about to change. */
void
state_touch(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
			StateEntry **entries)
{
	touch_rows(table, values, nulls, nrows, entries, true);
}

/* As state_touch(), but only the entries that are created count as changed. */
void
state_enter(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
			StateEntry **entries)
{
	touch_rows(table, values, nulls, nrows, entries, false);
}

/* state_touch, where the keys are some of the columns, in the order of their numbers */
void
state_touch_columns(StateTable *table, Datum *const *values, bool *const *nulls,
					const Bitmapset *columns, int nrows, StateEntry **entries)
{
	Datum **keys = palloc(table->state->nkeys * sizeof(Datum *));
	bool **key_nulls = palloc(table->state->nkeys * sizeof(bool *));

	for (int i = -1, key = 0; (i = bms_next_member(columns, i)) >= 0; key++)
	{
		keys[key] = values[i];
		key_nulls[key] = nulls[i];
	}
	state_touch(table, keys, key_nulls, nrows, entries);
}

/*
 * For payloads that begin with a net change, which may be negative: add each row's weight,
 * and remove what comes to 0.
 */
void
state_add_weights(StateTable *table, Datum *const *values, bool *const *nulls, const int32 *weights,
				  int nrows)
{
	StateEntry *entries[BATCH_ROWS];

	state_touch(table, values, nulls, nrows, entries);
	for (int row = 0; row < nrows; row++)
		*(int64 *) state_payload(table->state, entries[row]) += weights[row];
	for (int row = 0; row < nrows; row++)
		if ((entries[row]->flags & ENTRY_LIVE) &&
			*(int64 *) state_payload(table->state, entries[row]) == 0)
			state_remove(table, entries[row]);
}

/* Note that an entry is about to change. */
void
state_touch_entry(StateTable *table, StateEntry *entry)
{
	Assert(entry->flags & ENTRY_LIVE);
	note_change(table, entry);
}

/* As state_touch(), for one key */
StateEntry *
state_touch_row(StateTable *table, const Datum *values, const bool *nulls)
{
	Probe probe = {.state = table->state, .values = values, .nulls = nulls};

	return touch(table, &probe, probe_hash(&probe));
}

/* The entry for a key, or NULL.  It is not marked as changed. */
StateEntry *
state_find(StateTable *table, const Datum *values, const bool *nulls)
{
	Probe probe = {.state = table->state, .values = values, .nulls = nulls};
	const Bucket *bucket;

	table->hash->private_data = &probe;
	bucket = entries_lookup(table->hash, NULL);
	return bucket != NULL ? bucket->entry : NULL;
}

/* Keep a stored entry's key for store_save(), since the entry itself may be used again by then. */
static void
note_removal(StateTable *table, const StateEntry *entry)
{
	const State *state = table->state;
	StringInfo out = &table->removed;
	int start;
	int32 size;

	if (out->data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		initStringInfo(out);
		MemoryContextSwitchTo(caller);
	}
	start = (int) (bytes_extend(out, sizeof(size)) - out->data);
	row_encode(state->key_codec, state_keys(state, entry), entry->nulls, out);
	size = out->len - start - (int32) sizeof(size);
	memcpy(out->data + start, &size, sizeof(size));
	note_unsaved(table);
}

/*
 * Remove an entry.  Its memory stays in the table, so its flags can still be tested for
 * ENTRY_LIVE, but the next new key may take it.
 */
void
state_remove(StateTable *table, StateEntry *entry)
{
	const State *state = table->state;
	Probe probe = {.state = state, .entry = entry};

	Assert(entry->flags & ENTRY_LIVE);
	table->hash->private_data = &probe;
	entries_delete(table->hash, NULL);
	if (entry->flags & ENTRY_STORED)
		note_removal(table, entry);

	if (state->methods != NULL && state->methods->release != NULL)
		state->methods->release(state->owner, state_payload(state, entry));
	for (int i = 0; i < state->nkeys; i++)
		if (!entry->nulls[i] && !state->keys[i].typbyval)
			pfree(DatumGetPointer(state_keys(state, entry)[i]));

	entry->flags &= ~(ENTRY_LIVE | ENTRY_STORED);
	list_entry(table, &table->vacant, entry);
	table->count--;
}

/* Prefetch the bucket that state_remove() will read. */
void
state_prefetch_bucket(const StateTable *table, const StateEntry *entry)
{
	state_prefetch(&table->hash->data[entry->hash & table->hash->sizemask]);
}

/* Start from (StateScan){table}.  Entries may be removed along the way. */
StateEntry *
state_scan_next(StateScan *scan)
{
	const StateTable *table = scan->table;

	for (; scan->block < list_length(table->blocks); scan->block++, scan->index = 0)
	{
		EntryBlock *block = list_nth(table->blocks, scan->block);

		while (scan->index < block->used)
		{
			StateEntry *entry =
				(StateEntry *) (block->entries + (Size) scan->index++ * table->state->entry_size);

			if (entry->flags & ENTRY_LIVE)
				return entry;
		}
	}
	return NULL;
}

/*
 * If much of the table has changed, list the changes in the order in which the
 * entries lie in memory.  That is also about the order of their output rows.
 */
void
state_order_changes(StateTable *table)
{
	StateScan scan = {table};
	StateEntry *entry;
	int64 count = 0;

	if (table->changed.count < (table->count + table->vacant.count) / 16)
		return;
	for (int64 i = 0; i < table->vacant.count; i++)
		if (table->vacant.items[i]->flags & ENTRY_CHANGED)
			table->changed.items[count++] = table->vacant.items[i];
	while ((entry = state_scan_next(&scan)) != NULL)
		if (entry->flags & ENTRY_CHANGED)
			table->changed.items[count++] = entry;
	Assert(count == table->changed.count);
}

void
state_clear_changes(StateTable *table)
{
	if (table->changed.count == 0)
		return;
	for (int64 i = 0; i < table->changed.count; i++)
		table->changed.items[i]->flags &= ~ENTRY_CHANGED;
	table->changed.count = 0;
	table->state->changed_tables = list_delete_ptr(table->state->changed_tables, table);
}
