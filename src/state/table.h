/*
 * table.h
 *	  What the files behind state.h share.
 */
#ifndef STREAM_STATE_TABLE_H
#define STREAM_STATE_TABLE_H

#include "state/state.h"

/* The key being looked for: a row of columns, a plain row, or an entry itself */
typedef struct Probe
{
	const State *state;
	const KeyColumn *keys; /* hash it, and compare an entry's key with it */
	Datum *const *columns;
	bool *const *column_nulls;
	int row;
	const Datum *values;
	const bool *nulls;
	const StateEntry *entry;
} Probe;

typedef struct EntryBlock
{
	int used;
	int capacity;
	char entries[FLEXIBLE_ARRAY_MEMBER] pg_attribute_aligned(MAXIMUM_ALIGNOF);
} EntryBlock;

/* state.c */
extern void table_wake(StateTable *table);
extern void table_empty(StateTable *table);
extern void table_sweep(State *state);
extern StorePart *state_part(State *state, StatePart kind);

/* entries.c */
extern void entries_begin(StateTable *table);
extern StateEntry *entries_find(StateTable *table, const Datum *values, const bool *nulls,
								uint64 hash);
extern StateEntry *entries_add(StateTable *table, const Datum *values, const bool *nulls,
							   uint64 hash);
extern void entries_forget(StateTable *table, StateEntry *entry);
extern void entries_note_unsaved(StateTable *table);

/* fetch.c */
extern void fetch_rows(StateTable *table, Probe *probe, const uint64 *hashes, int nrows,
					   StateEntry **entries);
extern StateEntry *fetch_record(StateTable *table, uint64 hash, RecordParts record);

/* A stretch of code that decodes stored bytes, and whose garbage is freed at its end */
typedef struct Reading
{
	ErrorContextCallback callback;
	MemoryContext garbage;
	MemoryContext caller;
} Reading;

extern void fetch_begin(Reading *reading);
extern void fetch_end(Reading *reading);

/* save.c */
extern void table_save(StateTable *table);
extern void table_evict(StateTable *table);

/* changes.c */
extern void changes_spill(StateTable *table);
extern void changes_forget(State *state);

/* cache.c */
extern void cache_add(StateTable *table);
extern void cache_note_use(StateTable *table);
extern void cache_count(StateTable *table);
extern void cache_remove(StateTable *table);
extern bool cache_may_pin(const StateTable *table);

/* timer.c */
extern void timers_encode(State *state, StateEntry *entry, StringInfo out);
extern void timers_decode(State *state, StateEntry *entry, ByteReader *in);
extern void timers_save(State *state, StateEntry *entry);
extern void timers_begin_save(State *state);
extern void timers_empty(State *state);

/* The table is about to be read or to grow. */
static inline void
table_use(StateTable *table)
{
	if (unlikely(table->context == NULL))
		table_wake(table);
	if (!table->is_in_use && table->state->host != NULL)
		cache_note_use(table);
}

/* A loop over entries that lie anywhere prefetches so far ahead. */
#define PREFETCH_DISTANCE 16

static inline void
entry_prefetch(const State *state, const StateEntry *entry)
{
	for (int offset = 0; offset < Min(state->entry_size, 256); offset += 64)
		state_prefetch((const char *) entry + offset);
	state_prefetch((const char *) entry + state->entry_size - 1);
}

static inline uint64
entry_hash(const StateEntry *entry)
{
	return (uint64) entry->hash_high << 32 | entry->hash_low;
}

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
probe_has_key(const Probe *probe, const Datum *keys, const bool *nulls)
{
	for (int i = 0; i < probe->state->nkeys; i++)
		if (probe_is_null(probe, i) != nulls[i] ||
			(!nulls[i] && !key_equal(&probe->keys[i], keys[i], probe_value(probe, i))))
			return false;
	return true;
}

/* Begin a record for an entry's key.  The caller appends any value, and calls memtable_end(). */
static inline StringInfo
begin_record(const State *state, Memtable *memtable, Address at, const StateEntry *entry,
			 bool is_removal)
{
	StringInfo out = memtable_begin(memtable, at);

	row_encode(state->key_codec, state_keys(state, entry), entry->nulls, out);
	memtable_end_key(memtable, is_removal);
	return out;
}

/* A block's id ends in its shard.  The blocks of one shard lie in the order of their making. */
static inline Address
block_address(const StateTable *table, int64 id)
{
	return (Address){table->section, hash_in_shard((uint8) id, (uint64) id >> 8)};
}

#endif
