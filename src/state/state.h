/*
 * state.h
 *	  An operator's keyed state: a cache of decoded entries over the view's StateStore.
 *
 * A State has one table per section.  A section is the end of a TUMBLE or HOP window, so
 * that all that belongs to the window is dropped at once; anything else lives in NO_SECTION.
 *
 * Looking a key up fetches it if need be.  An entry stays where it is until the operator
 * makes room (see dataflow/operator.h), after which any table may have been emptied.  Only a
 * pointer to the table of NO_SECTION outlasts that.
 */
#ifndef STREAM_STATE_H
#define STREAM_STATE_H

#include "access/tupdesc.h"
#include "lib/ilist.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

#include "codec/row.h"
#include "log/event.h"
#include "state/key.h"
#include "store/store.h"

#define ENTRY_LIVE 0x01
#define ENTRY_CHANGED 0x02 /* awaits state_open_changes() */
#define ENTRY_UNSAVED 0x04 /* is in its table's "unsaved" */
#define ENTRY_STORED 0x08  /* the store may have a record of its key */
#define ENTRY_REMOVED 0x10 /* is in its table's "removed" */
#define ENTRY_SPILLED 0x20 /* awaits state_open_changes() in the State's spill */

/* The keys follow at State.keys_offset, then any Timer, and a payload that starts as zeros. */
typedef struct StateEntry
{
	uint32 hash_low;
	uint16 hash_high;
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

typedef struct StateTable StateTable;

/*
 * What a payload points to must be allocated in its table's context.  "decode" gets zeros.
 * "release" is optional, and is called only for an entry that is removed.
 */
typedef struct PayloadMethods
{
	void (*release)(void *owner, void *payload);
	void (*encode)(void *owner, void *payload, StringInfo out);
	void (*decode)(void *owner, void *payload, ByteReader *in, StateTable *table);
} PayloadMethods;

/* What the States of one view have in common */
typedef struct StateHost
{
	StateStore *store;
	uint64 entered; /* see cache_enter() */
	bool stores;	/* every step saves its lasting States; if not, a load replays them */
	Size kept;		/* see cache_keep_unsaved() */
	Size fixed;		/* see cache_set_fixed() */
	MemoryContextCallback on_delete;
} StateHost;

/* What the States of one operator have in common */
typedef struct StateUser
{
	int busy;		   /* not 0 while the operator may hold pointers to entries */
	uint64 growth;	   /* the sum of all that its tables have grown by, when last counted */
	uint64 generation; /* changes whenever any of its entries leave memory */
	int64 rewrites;	   /* of blocks, by evictions since the last step */
} StateUser;

/* The parts of the store that a State has */
typedef enum StatePart
{
	PART_OF_ENTRIES,
	PART_OF_BLOCKS,
	PART_OF_TIMERS,
	NUM_STATE_PARTS
} StatePart;

typedef struct State
{
	MemoryContext context;
	int nkeys;
	int nshard_keys; /* so many of the first keys decide the shard; by default all */
	KeyColumn *keys;
	TupleDesc key_columns;
	int keys_offset;
	int payload_offset;
	int entry_size;
	const PayloadMethods *methods;
	void *owner;
	bool tracks_changes;	  /* its stored records depend on this */
	bool is_restoring;		  /* for now, the entries that are touched do not count as changed */
	bool keeps_past_sections; /* they stay in use after their time */

	/* If not 0, only stragglers need an entry that is untouched for so much event time. */
	int64 cools_in;

	struct Timers *timers; /* or NULL */

	List *tables;			/* in order of section */
	MemoryContext sections; /* for their structs, so that a burst of them is given back; or NULL */
	int idle_tables;
	dlist_head changed_tables;
	struct ChangeSpill *spill; /* changed keys that have left the cache, or NULL */

	/* From state_attach().  A State without a host stays in memory, whatever its size. */
	StateHost *host;
	StateUser *user;
	bool lasting;
	bool refreshing; /* see state_refresh() */
	RowCodec *key_codec;
	StorePart *parts[NUM_STATE_PARTS]; /* a temporary State has none until it is saved */
	dlist_head unsaved_tables;
	uint64 saves;				 /* how often state_save() has run */
	TimestampTz retired_through; /* as last given to state_retire_tables() */
	int64 searches;				 /* for keys and blocks; dataflow/meter.c takes these two */
	int64 misses;				 /* the searches that went on to the store */
	MemoryContextCallback on_delete;
} State;

struct StateTable
{
	State *state;
	TimestampTz section;
	int cursors; /* that are on it, and so keep this struct */
	int pins;	 /* that keep its entries in memory */
	int64 size_hint;

	/* NULL while the table is idle, and then all that follows is zeros. */
	MemoryContext context;
	struct buckets_hash *hash;
	int64 count;   /* of the live entries in memory */
	bool complete; /* the store has no others */
	List *blocks;  /* the entries, mostly in order of creation */
	EntryList vacant;

	EntryList changed;
	int64 next_change; /* a cursor has taken those before this */
	dlist_node in_changed;

	bool is_unsaved;
	dlist_node in_unsaved;
	EntryList unsaved;
	EntryList removed;		/* entries that the store has yet to be told are gone */
	StringInfoData dropped; /* likewise, the ids of blocks */
	uint8 shard;			/* of the entry that is being saved */

	/* For cache.c */
	dlist_node in_cache;
	dlist_node in_use; /* if is_in_use: it may have grown since it was counted */
	bool is_in_use;
	bool doomed; /* it is to be evicted once its operator makes room */
	Size counted;
	Size counted_unsaved;
	uint64 last_use;
	uint64 last_save;

	/* For state_retire_cold() */
	int64 saved_lately;
	TimestampTz saved_since;
};

/* How the rows of an operator's input find the shards of their entries */
typedef struct Sharding
{
	const State *state;
	List *columns;	   /* of the input, for the State's first keys; NIL if there is no way */
	const int *widths; /* see arrangement_widen(); or NULL */
} Sharding;

/* Each of these entries may give two rows of one batch. */
#define CURSOR_ENTRIES (BATCH_ROWS / 2)

/* For StateCursor.rank: after all others */
#define NO_RANK PG_UINT32_MAX

/* Gives some of a State's entries, a few at a time.  operator_next() moves it. */
typedef struct StateCursor
{
	StateTable *table; /* that of the entries */
	int count;
	StateEntry *entries[CURSOR_ENTRIES];

	State *state;
	bool (*advance)(struct StateCursor *cursor, int limit);
	bool has_moved;
	TimestampTz through;

	/* For changes: the caller may set this, to get those in memory roughly in the order of it. */
	uint32 (*rank)(const void *payload);

	/* For scan.c */
	Address next;
	bool in_table;
	bool in_memory;
	bool ends_table;
	int block;
	int index;
	List *pending;
} StateCursor;

/* state.c */
extern State *state_create(TupleDesc keys, KeyMatch match, int payload_size,
						   const PayloadMethods *methods, void *owner, bool tracks_changes);
extern void state_attach(State *state, StateHost *host, StateUser *user, int64 id);
extern void state_detach(State *state);
extern TupleDesc state_bigint_key(void);
extern StateTable *state_table(State *state, TimestampTz section, bool create);
extern bool state_first_section(State *state, TimestampTz from, TimestampTz *section);
extern void state_drop_tables(State *state, TimestampTz through);
extern void state_drop_section(State *state, TimestampTz section);

/* entries.c */
extern void state_touch(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
						StateEntry **entries);
extern void state_enter(StateTable *table, Datum *const *values, bool *const *nulls, int nrows,
						StateEntry **entries);
extern void state_look_up(StateTable *table, const KeyColumn *keys, Datum *const *values,
						  bool *const *nulls, int nrows, StateEntry **entries);
extern void state_find_shards(const State *state, Datum *const *values, bool *const *nulls,
							  int nrows, uint8 *shards);
extern StateEntry *state_touch_row(StateTable *table, const Datum *values, const bool *nulls);
extern void state_add_weights(StateTable *table, Datum *const *values, bool *const *nulls,
							  const int32 *weights, int nrows);
extern void state_touch_entry(StateTable *table, StateEntry *entry);
extern void state_amend_entry(StateTable *table, StateEntry *entry);
extern void state_touch_columns(StateTable *table, Datum *const *values, bool *const *nulls,
								const Bitmapset *columns, int nrows, StateEntry **entries);
extern StateEntry *state_find(StateTable *table, const Datum *values, const bool *nulls);
extern void state_remove(StateTable *table, StateEntry *entry);
extern void state_reset_entry(StateTable *table, StateEntry *entry);

/* changes.c and scan.c */
extern void state_open_changes(StateCursor *cursor, State *state, TimestampTz through);
extern const struct Batch *state_take_changes(State *state);
extern void state_give_changes(State *state, const struct Batch *keys);
extern void state_open_scan(StateCursor *cursor, State *state, TimestampTz from,
							TimestampTz through);

/* fetch.c */
extern void state_refresh(State *state, uint64 stamp);
extern ByteReader state_read_block(StateTable *table, int64 id);

/* save.c */
extern const PayloadMethods state_count_methods; /* store the count that a payload begins with */
extern void state_save(State *state);
extern void state_evict(State *state);
extern void state_retire_cold(State *state, TimestampTz clock);
extern void state_begin_blocks(StateTable *table, const StateEntry *entry);
extern void state_retire_tables(State *state, TimestampTz through);
extern void state_write_block(StateTable *table, int64 *id, const StringInfoData *data);
extern void state_drop_block(StateTable *table, int64 id);

/* To GCC a function that only prefetches has no effect, and it would drop the calls. */
static inline void
state_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ __volatile__("");
}

/* Move a cursor to at most so many further entries.  Returns false if there are none. */
static inline bool
state_advance(StateCursor *cursor, int limit)
{
	Assert(limit > 0 && limit <= CURSOR_ENTRIES);
	cursor->count = 0;
	cursor->has_moved = true;
	return cursor->advance(cursor, limit);
}

static inline bool
state_has_changes(const State *state)
{
	return state->spill != NULL ||
		   !dlist_is_empty(unconstify(dlist_head *, &state->changed_tables));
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

static inline StateEntry *
state_entry_of(const State *state, const void *payload)
{
	return (StateEntry *) ((char *) payload - state->payload_offset);
}

#endif
