/*
 * entries.c
 *	  Finding, making and removing the entries of a table.
 *
 * Garbage from hashing and comparing keys goes to the caller's context.
 *
 * In a table that is not complete, a removed entry stays in the hash table until its removal
 * is saved.  Otherwise a search for its key would go on to the store, and find it there.
 */
#include "postgres.h"

#include "state/table.h"
#include "state/timer.h"

/* Hashes are stored, so neither this nor the way of hashing may change. */
#define HASH_SEED UINT64CONST(0x2545F4914F6CDD1D)

#define FIRST_BLOCK_ENTRIES 4
#define MAX_BLOCK_BYTES (1024 * 1024)

/* Below this many entries a table is in the processor's cache, and prefetching only costs. */
#define PREFETCH_THRESHOLD 4096

typedef struct Bucket
{
	StateEntry *entry;
	uint32 hash;
	char status;
} Bucket;

/* What a search does with a key */
typedef enum Intent
{
	TO_FIND,  /* nothing */
	TO_ENTER, /* make its entry if there is none */
	TO_TOUCH  /* and note a change even if there is */
} Intent;

static inline bool
probe_matches(const Probe *probe, const StateEntry *entry)
{
	if (probe->entry != NULL)
		return probe->entry == entry;
	return probe_has_key(probe, state_keys(probe->state, entry), entry->nulls);
}

/* The key that simplehash is given is a dummy; the probe is its private data. */
#define SH_PREFIX buckets
#define SH_ELEMENT_TYPE Bucket
#define SH_KEY_TYPE StateEntry *
#define SH_KEY entry
#define SH_HASH_KEY(table, key) (key)->hash_low
#define SH_EQUAL(table, present, key) probe_matches((table)->private_data, present)
#define SH_STORE_HASH
#define SH_FILLFACTOR 0.7 /* in a fuller table, searches run past what was prefetched */
#define SH_GET_HASH(table, bucket) ((bucket)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
entries_begin(StateTable *table)
{
	table->hash = buckets_create(table->context, (uint32) Max(table->size_hint, 4), NULL);
	table->size_hint = 0;
}

/* "shard" is the hash of the shard's keys, and "all" that of all the keys. */
static inline uint64
finish_hash(uint64 shard, uint64 all)
{
	return hash_in_shard((uint8) (key_mix(shard, 0) >> 56), key_mix(all, 0));
}

static uint64
hash_probe(const Probe *probe)
{
	uint64 hash = HASH_SEED;
	uint64 shard = hash;

	for (int i = 0; i < probe->state->nkeys; i++)
	{
		hash = key_mix(hash, probe->nulls[i] ? 1 : key_hash(&probe->keys[i], probe->values[i]));
		shard = i < probe->state->nshard_keys ? hash : shard;
	}
	return finish_hash(shard, hash);
}

static inline void
mix_columns(const Probe *probe, int first, int end, int nrows, uint64 *hashes)
{
	for (int i = first; i < end; i++)
	{
		const KeyColumn key = probe->keys[i];
		const Datum *values = probe->columns[i];
		const bool *nulls = probe->column_nulls[i];

		for (int row = 0; row < nrows; row++)
			hashes[row] = key_mix(hashes[row], nulls[row] ? 1 : key_hash(&key, values[row]));
	}
}

/* What hash_probe() would give for each row, a column at a time */
static void
hash_rows(const Probe *probe, int nrows, uint64 *hashes)
{
	const State *state = probe->state;
	uint64 shards[BATCH_ROWS];

	for (int row = 0; row < nrows; row++)
		hashes[row] = HASH_SEED;
	mix_columns(probe, 0, state->nshard_keys, nrows, hashes);
	if (state->nshard_keys == state->nkeys)
	{
		for (int row = 0; row < nrows; row++)
			hashes[row] = finish_hash(hashes[row], hashes[row]);
		return;
	}
	memcpy(shards, hashes, nrows * sizeof(uint64));
	mix_columns(probe, state->nshard_keys, state->nkeys, nrows, hashes);
	for (int row = 0; row < nrows; row++)
		hashes[row] = finish_hash(shards[row], hashes[row]);
}

/* The shard of each row, given the State's first nshard_keys columns */
void
state_find_shards(const State *state, Datum *const *values, bool *const *nulls, int nrows,
				  uint8 *shards)
{
	Probe probe = {.state = state, .keys = state->keys, .columns = values, .column_nulls = nulls};
	uint64 hashes[BATCH_ROWS];

	for (int row = 0; row < nrows; row++)
		hashes[row] = HASH_SEED;
	mix_columns(&probe, 0, state->nshard_keys, nrows, hashes);
	for (int row = 0; row < nrows; row++)
		shards[row] = hash_shard(finish_hash(hashes[row], 0));
}

static inline void
list_entry(StateTable *table, EntryList *list, StateEntry *entry)
{
	if (unlikely(list->count == list->capacity))
	{
		list->capacity = Max(2 * list->capacity, 4);
		list->items =
			list->items == NULL
				? MemoryContextAlloc(table->context, list->capacity * sizeof(StateEntry *))
				: repalloc_huge(list->items, list->capacity * sizeof(StateEntry *));
	}
	list->items[list->count++] = entry;
}

void
entries_note_unsaved(StateTable *table)
{
	if (!table->is_unsaved)
		dlist_push_tail(&table->state->unsaved_tables, &table->in_unsaved);
	table->is_unsaved = true;
}

static inline void
note_amendment(StateTable *table, StateEntry *entry)
{
	if (!(entry->flags & ENTRY_UNSAVED) && table->state->host != NULL)
	{
		entries_note_unsaved(table);
		list_entry(table, &table->unsaved, entry);
		entry->flags |= ENTRY_UNSAVED;
	}
}

static inline void
note_change(StateTable *table, StateEntry *entry)
{
	State *state = table->state;

	if (!(entry->flags & (ENTRY_CHANGED | ENTRY_SPILLED)) && state->tracks_changes &&
		!state->is_restoring)
	{
		if (table->changed.count == 0)
			dlist_push_tail(&state->changed_tables, &table->in_changed);
		list_entry(table, &table->changed, entry);
		entry->flags |= ENTRY_CHANGED;
	}
	note_amendment(table, entry);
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

static inline void
zero_payload(const State *state, StateEntry *entry)
{
	memset(state_payload(state, entry), 0, state->entry_size - state->payload_offset);
}

static StateEntry *
create_entry(StateTable *table, const Probe *probe, uint64 hash)
{
	const State *state = table->state;
	StateEntry *entry = allocate_entry(table);
	Datum *keys = state_keys(state, entry);

	entry->hash_low = (uint32) hash;
	entry->hash_high = (uint16) (hash >> 32);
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
	memset(keys + state->nkeys, 0,
		   (char *) entry + state->entry_size - (char *) (keys + state->nkeys));
	table->count++;
	return entry;
}

/* Can two keys be equal without being the same, as 1.0 and 1.00 are? */
static bool
keys_have_spellings(const State *state)
{
	for (int i = 0; i < state->nkeys; i++)
		if (state->keys[i].equal != NULL)
			return true;
	return false;
}

/*
 * A key whose removal is unsaved has come back.  If it may be spelled otherwise, the old entry
 * is left to tell the store which record is gone.
 */
static StateEntry *
revive(StateTable *table, StateEntry *entry, const Probe *probe, uint64 hash)
{
	if (keys_have_spellings(table->state))
		entry = create_entry(table, probe, hash);
	else
	{
		zero_payload(table->state, entry);
		table->count++;
	}
	entry->flags |= ENTRY_LIVE | ENTRY_STORED;
	return entry;
}

/* The live entry for a key, which the store does not have unless it is in memory too */
static StateEntry *
make_entry(StateTable *table, Probe *probe, uint64 hash)
{
	Bucket *bucket;
	bool found;

	table->hash->private_data = probe;
	bucket = buckets_insert_hash(table->hash, NULL, (uint32) hash, &found);
	if (!found)
		bucket->entry = create_entry(table, probe, hash);
	else if (!(bucket->entry->flags & ENTRY_LIVE))
		bucket->entry = revive(table, bucket->entry, probe, hash);
	return bucket->entry;
}

/*
 * Look for a key in memory, without simplehash's insertion logic.  "scalar" means one by-value
 * column that is not NULL.
 */
static pg_attribute_always_inline StateEntry *
find_present(const StateTable *table, const Probe *probe, uint32 hash, bool scalar)
{
	const buckets_hash *buckets = table->hash;
	const State *state = table->state;

	for (uint32 i = hash & buckets->sizemask; buckets->data[i].status != buckets_SH_EMPTY;
		 i = (i + 1) & buckets->sizemask)
	{
		StateEntry *entry = buckets->data[i].entry;

		if (buckets->data[i].hash != hash)
			continue;
		if (scalar ? !entry->nulls[0] &&
						 ((state_keys(state, entry)[0] ^ probe->columns[0][probe->row]) &
						  probe->keys->mask) == 0
				   : probe_matches(probe, entry))
			return entry;
	}
	return NULL;
}

static Probe
row_probe(const State *state, const Datum *values, const bool *nulls)
{
	return (Probe){.state = state, .keys = state->keys, .values = values, .nulls = nulls};
}

/* The entry that memory has for a key, which may be a removed one; or NULL */
StateEntry *
entries_find(StateTable *table, const Datum *values, const bool *nulls, uint64 hash)
{
	Probe probe = row_probe(table->state, values, nulls);

	return find_present(table, &probe, (uint32) hash, false);
}

/* Make the entry for a key that is being fetched. */
StateEntry *
entries_add(StateTable *table, const Datum *values, const bool *nulls, uint64 hash)
{
	Probe probe = row_probe(table->state, values, nulls);
	StateEntry *entry = make_entry(table, &probe, hash);

	entry->flags |= ENTRY_STORED;
	return entry;
}

/* Prefetch the buckets, then their entries, then the keys that the entries point to. */
static void
prefetch_entries(const StateTable *table, const uint64 *hashes, int nrows)
{
	const buckets_hash *hash = table->hash;
	const State *state = table->state;
	const StateEntry *entries[BATCH_ROWS];
	int count = 0;

	for (int i = 0; i < nrows; i++)
		state_prefetch(&hash->data[hashes[i] & hash->sizemask]);
	for (int i = 0; i < nrows; i++)
	{
		/* The bucket is often the one after its home. */
		const Bucket *bucket = &hash->data[hashes[i] & hash->sizemask];

		if (bucket->hash != (uint32) hashes[i])
			bucket = &hash->data[(hashes[i] + 1) & hash->sizemask];
		if (bucket->hash == (uint32) hashes[i] && bucket->status != buckets_SH_EMPTY)
		{
			entry_prefetch(state, entries[count++] = bucket->entry);
		}
	}
	for (int key = 0; key < state->nkeys; key++)
		for (int i = 0; !state->keys[key].typbyval && i < count; i++)
			state_prefetch(DatumGetPointer(state_keys(state, entries[i])[key]));
}

/* Carry out an intent, given what memory has for the key once the store has been asked. */
static pg_attribute_always_inline StateEntry *
settle(StateTable *table, Probe *probe, uint64 hash, StateEntry *entry, Intent intent)
{
	bool is_new = entry == NULL || !(entry->flags & ENTRY_LIVE);

	if (is_new && intent == TO_FIND)
		return NULL;
	if (is_new)
		entry = make_entry(table, probe, hash);
	if (is_new || intent == TO_TOUCH)
		note_change(table, entry);
	return entry;
}

static pg_attribute_always_inline void
search_rows(StateTable *table, const KeyColumn *keys, Datum *const *values, bool *const *nulls,
			int nrows, StateEntry **entries, Intent intent)
{
	Probe probe = {.state = table->state, .keys = keys, .columns = values, .column_nulls = nulls};
	bool scalar = table->state->nkeys == 1 && keys->mask != 0;
	uint64 hashes[BATCH_ROWS];

	Assert(nrows <= BATCH_ROWS);
	table_use(table);
	table->state->searches += nrows;
	hash_rows(&probe, nrows, hashes);
	if (table->count > PREFETCH_THRESHOLD)
		prefetch_entries(table, hashes, nrows);
	if (table->complete)
	{
		for (int row = 0; row < nrows; row++)
		{
			probe.row = row;
			entries[row] =
				settle(table, &probe, hashes[row],
					   find_present(table, &probe, (uint32) hashes[row], scalar && !nulls[0][row]),
					   intent);
		}
		return;
	}
	for (probe.row = 0; probe.row < nrows; probe.row++)
		entries[probe.row] =
			find_present(table, &probe, (uint32) hashes[probe.row], scalar && !nulls[0][probe.row]);
	fetch_rows(table, &probe, hashes, nrows, entries);
	for (probe.row = 0; probe.row < nrows; probe.row++)
		entries[probe.row] = settle(table, &probe, hashes[probe.row], entries[probe.row], intent);
}

static StateEntry *
search_row(StateTable *table, const Datum *values, const bool *nulls, Intent intent)
{
	Probe probe = row_probe(table->state, values, nulls);
	uint64 hash = hash_probe(&probe);
	StateEntry *entry;

	table_use(table);
	table->state->searches++;
	entry = find_present(table, &probe, (uint32) hash, false);
	if (entry == NULL && !table->complete)
		fetch_rows(table, &probe, &hash, 1, &entry);
	return settle(table, &probe, hash, entry, intent);
}

/* Find or create the entry for each row, and note that it is about to change. */
void
state_touch(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
			StateEntry **entries)
{
	search_rows(table, table->state->keys, values, nulls, nrows, entries, TO_TOUCH);
}

/* As state_touch(), but only the entries that are created count as changed. */
void
state_enter(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
			StateEntry **entries)
{
	search_rows(table, table->state->keys, values, nulls, nrows, entries, TO_ENTER);
}

/*
 * Find the entry for each row, or NULL.  "keys" are the State's own, or others that hash
 * alike and compare an entry's key with a value of another type.
 */
void
state_look_up(StateTable *table, const KeyColumn *keys, Datum *const *values, bool *const *nulls,
			  int nrows, StateEntry **entries)
{
	search_rows(table, keys, values, nulls, nrows, entries, TO_FIND);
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

/* Have an entry saved again, without listing it among the changes. */
void
state_amend_entry(StateTable *table, StateEntry *entry)
{
	Assert(entry->flags & ENTRY_LIVE);
	note_amendment(table, entry);
}

/* As state_touch(), for one key */
StateEntry *
state_touch_row(StateTable *table, const Datum *values, const bool *nulls)
{
	return search_row(table, values, nulls, TO_TOUCH);
}

/* The entry for a key, or NULL.  It is not marked as changed. */
StateEntry *
state_find(StateTable *table, const Datum *values, const bool *nulls)
{
	return search_row(table, values, nulls, TO_FIND);
}

/* This does nothing if another entry has taken the key over. */
static void
unlink_entry(StateTable *table, StateEntry *entry)
{
	Probe probe = {.state = table->state, .entry = entry};

	table->hash->private_data = &probe;
	buckets_delete(table->hash, entry);
}

static void
vacate(StateTable *table, StateEntry *entry)
{
	const State *state = table->state;

	for (int i = 0; i < state->nkeys; i++)
		if (!entry->nulls[i] && !state->keys[i].typbyval)
			pfree(DatumGetPointer(state_keys(state, entry)[i]));
	entry->flags &= ~(ENTRY_STORED | ENTRY_REMOVED);
	list_entry(table, &table->vacant, entry);
}

/* An entry's removal has been saved. */
void
entries_forget(StateTable *table, StateEntry *entry)
{
	if (!table->complete)
		unlink_entry(table, entry);
	vacate(table, entry);
}

/* Give an entry the payload of a new one. */
void
state_reset_entry(StateTable *table, StateEntry *entry)
{
	const State *state = table->state;

	if (state->methods != NULL && state->methods->release != NULL)
		state->methods->release(state->owner, state_payload(state, entry));
	zero_payload(state, entry);
}

/*
 * Remove an entry.  Its memory stays in the table, so its flags can still be tested for
 * ENTRY_LIVE, but the next new key may take it.
 */
void
state_remove(StateTable *table, StateEntry *entry)
{
	State *state = table->state;

	Assert(entry->flags & ENTRY_LIVE);
	if (state->timers != NULL)
		timer_cancel(state, entry);
	if (state->methods != NULL && state->methods->release != NULL)
		state->methods->release(state->owner, state_payload(state, entry));
	entry->flags &= ~(ENTRY_LIVE | ENTRY_SPILLED);
	table->count--;
	if (table->complete || !(entry->flags & ENTRY_STORED))
		unlink_entry(table, entry);
	if (!(entry->flags & ENTRY_STORED))
		vacate(table, entry);
	else if (!(entry->flags & ENTRY_REMOVED))
	{
		entries_note_unsaved(table);
		list_entry(table, &table->removed, entry);
		entry->flags |= ENTRY_REMOVED;
	}
}
