/*
 * state.h
 *	  An operator's keyed state: hash tables that know what has changed.
 *
 * A State has one table per section.  A section is the end of a TUMBLE or HOP
 * window, so that all that belongs to the window is dropped at once; anything
 * else lives in NO_SECTION.
 */
#ifndef STREAM_STATE_STATE_H
#define STREAM_STATE_STATE_H

#include "nodes/pg_list.h"

#include "codec/row.h"
#include "state/key.h"
#include "timeline.h"

#define NO_SECTION TIME_MAX

#define ENTRY_LIVE 0x01
#define ENTRY_CHANGED 0x02 /* is in its table's "changed" */
#define ENTRY_UNSAVED 0x04 /* is in its table's "unsaved" */
#define ENTRY_STORED 0x08  /* has a record in stream_catalog.state */

/* The keys follow at State.keys_offset, then a payload that starts as zeros. */
typedef struct StateEntry
{
	uint32 hash;
	uint8 flags;
	bool nulls[FLEXIBLE_ARRAY_MEMBER];
} StateEntry;

/* May hold entries that have since been removed, which are not ENTRY_LIVE. */
typedef struct EntryList
{
	StateEntry **items;
	int64 count;
	int64 capacity;
} EntryList;

/* What a payload points to must be allocated in its table's context. */
typedef struct PayloadMethods
{
	void (*release)(void *owner, void *payload);
	void (*encode)(void *owner, const void *payload, StringInfo out);
	void (*decode)(void *owner, void *payload, ByteReader *in, MemoryContext context);

	/*
	 * Instead of "encode", for a large payload: write the whole, or only what has
	 * changed since the last time.  "decode" applies either to what it has.
	 */
	void (*amend)(void *owner, void *payload, bool whole, StringInfo out);
} PayloadMethods;

typedef struct State
{
	MemoryContext context;
	int nkeys;
	KeyColumn *keys;
	TupleDesc key_columns;
	int keys_offset;
	int payload_offset;
	int entry_size;
	const PayloadMethods *methods; /* a durable state needs "decode", and "encode" or "amend" */
	void *owner;
	bool tracks_changes;

	List *tables;		  /* in order of section */
	List *changed_tables; /* those with changed entries */

	/* For store.c, if the state is durable */
	int id; /* otherwise 0 */
	RowCodec *key_codec;
	List *unsaved_tables;
	TimestampTz dropped_through; /* stored sections to delete, or TIME_MIN */
} State;

typedef struct StateScan
{
	const struct StateTable *table;
	int block;
	int index;
} StateScan;

/* The latest rewrite of a table by store.c */
typedef struct Rewrite
{
	bool active;
	StateScan scan;
	int64 first_chunk; /* once it has ended, the chunks before this are superseded */
} Rewrite;

typedef struct StateTable
{
	State *state;
	TimestampTz section;
	MemoryContext context;
	struct entries_hash *hash;
	int64 count;
	List *blocks; /* the entries, mostly in order of creation */
	EntryList vacant;
	EntryList changed;

	/* For store.c */
	bool is_unsaved;
	EntryList unsaved;
	StringInfoData removed; /* encoded keys, each after its length */
	int64 stored_records;
	int64 stored_bytes;
	int64 whole_bytes; /* stored_bytes when the last rewrite ended */
	int64 oldest_chunk;
	int64 next_chunk;
	Rewrite rewrite;
} StateTable;

extern const PayloadMethods state_count_methods; /* store the count that a payload begins with */

extern State *state_create(TupleDesc keys, KeyMatch match, int payload_size,
						   const PayloadMethods *methods, void *owner, bool tracks_changes);
extern TupleDesc state_bigint_key(void);
extern StateTable *state_table(State *state, TimestampTz section, bool create);
extern StateTable *state_oldest_table(const State *state, TimestampTz through);
extern void state_drop_table(StateTable *table);
extern void state_drop_tables(State *state, TimestampTz through);

extern void state_touch(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
						StateEntry **entries);
extern void state_enter(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
						StateEntry **entries);
extern StateEntry *state_touch_row(StateTable *table, const Datum *values, const bool *nulls);
extern void state_add_weights(StateTable *table, Datum *const *values, bool *const *nulls,
							  const int32 *weights, int nrows);
extern void state_touch_entry(StateTable *table, StateEntry *entry);
extern void state_touch_columns(StateTable *table, Datum *const *values, bool *const *nulls,
								const Bitmapset *columns, int nrows, StateEntry **entries);
extern StateEntry *state_find(StateTable *table, const Datum *values, const bool *nulls);
extern void state_remove(StateTable *table, StateEntry *entry);
extern void state_prefetch_bucket(const StateTable *table, const StateEntry *entry);
extern void state_order_changes(StateTable *table);
extern void state_clear_changes(StateTable *table);
extern StateEntry *state_scan_next(StateScan *scan);

/* To GCC a function that only prefetches has no effect, and it would drop the calls. */
static inline void
state_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ __volatile__("");
}

static inline Datum *
state_keys(const State *state, const StateEntry *entry)
{
	return (Datum *) ((char *) entry + state->keys_offset);
}

static inline StateEntry *
state_touch_bigint(StateTable *table, int64 key)
{
	return state_touch_row(table, (Datum[]){Int64GetDatum(key)}, (bool[]){false});
}

static inline void *
state_payload(const State *state, const StateEntry *entry)
{
	return (char *) entry + state->payload_offset;
}

#endif
