/*
 * store.h
 *	  The StateStore: all that one view's operators keep on disk.
 *
 * A store has parts, each an ordered set of records.  README.md has the algorithm.  What is
 * written becomes lasting at store_commit(), if the transaction then commits.  If the
 * transaction aborts, the StateStore is ahead of the tables and must be freed.
 */
#ifndef STREAM_STORE_H
#define STREAM_STORE_H

#include "port/pg_crc32c.h"

#include "store/merge.h"

/* The id of a part that holds nothing at a commit */
#define TEMPORARY_PART 0

/* For each byte that is written, each merge reads so many, and so many are deleted. */
#define WORK_PER_BYTE 4

/* With this much, a simple view's progress is under the tenth of a page at which pruning begins. */
#define TAIL_END_SIZE 384

/* The pieces that follow the tail's last chunk */
typedef struct TailEnd
{
	int size;
	pg_crc32c checksum;
	char data[TAIL_END_SIZE];
} TailEnd;

/* Where a store stands.  The view's progress keeps this, and so decides what has committed. */
typedef struct StoreMark
{
	int64 manifest; /* its number; 0 if there is none */
	int32 tail;		/* how many chunks that has */
	TailEnd end;
} StoreMark;

/* A merge that is under way.  Its inputs are the runs whose merging_into names its output. */
typedef struct Merge
{
	SortedRun *output;
	Address next; /* the inputs have been read up to here */
} Merge;

typedef struct StorePart
{
	struct StateStore *store;
	int64 id;
	uint64 stamp; /* the owner's own */
	bool claimed; /* by store_part(); the next commit drops any other */

	List *runs; /* oldest first */
	List *merges;

	/* Since the last merge began: see compact.c */
	bool was_searched;
	int64 overwrites; /* the owner counts the records that supersede another */

	Memtable memtable;
	int logged;		 /* so much of the memtable's log is in the tail */
	int32 tail_from; /* the tail's earlier chunks have nothing for the memtable */

	/* See loan.c. */
	List *lent;			 /* for each borrower, a StorePart that lists its runs and merges */
	ShardRange shards;	 /* all, unless the part is borrowed */
	TimestampTz dropped; /* a borrower has dropped the sections up to here in this step */
} StorePart;

/* The chunks of a run from a position on, which are yet to be deleted */
typedef struct DeadRun
{
	int64 run;
	int64 position;
} DeadRun;

typedef struct StateStore
{
	MemoryContext context;
	MemoryContext scratch;
	MemoryContextCallback on_delete;
	int64 view;
	Sink *sink;

	StoreMark mark;
	uint64 stamp; /* the owner's own */
	bool manifest_changed;
	bool has_new_runs; /* since the last commit */
	List *parts;
	List *garbage;
	int64 next_run;
	int run_stride; /* the lender and its borrowers take turns at the numbers of runs */
	int64 runs_end; /* no borrower has used this number, or a greater */
	int64 tail_run;
	int64 tail_bytes;
	int64 next_serial;
	int64 serials_end; /* the manifest has reserved those before this */
	Size counted;	   /* its part of store_memory() */
} StateStore;

/* Records that come in order of address, and so go straight into a run */
typedef struct SortedWrite
{
	StorePart *part;
	SortedRun *run;
	RunWriter *writer;
} SortedWrite;

/* store.c */
extern StateStore *store_open(int64 view, Sink *sink, StoreMark mark);
extern void store_discard_stored(StateStore *store);
extern StorePart *store_find_part(const StateStore *store, int64 id);
extern StorePart *store_part(StateStore *store, int64 id);
extern bool store_set_stamp(StateStore *store, uint64 stamp);
extern void store_set_part_stamp(StorePart *part, uint64 stamp);
extern StorePart *store_detach(StorePart *part);
extern void store_release(StorePart *part);
extern int64 store_next_serial(StateStore *store);
extern void store_search(StorePart *part, const HashSearch *search);
extern TimestampTz store_first_section(StorePart *part, TimestampTz from, bool *found);
extern bool store_may_have(StorePart *part, TimestampTz section);
extern void store_drop(StorePart *part, TimestampTz through);
extern void store_remove_section(StorePart *part, TimestampTz section);
extern void store_limit_memtable(StorePart *part);
extern SortedWrite store_begin_sorted(StorePart *part);
extern void store_add_sorted(SortedWrite *write, const Record *record);
extern void store_end_sorted(SortedWrite *write);
extern void store_settle(StateStore *store);
extern StoreMark store_commit(StateStore *store);
extern bool store_has_chores(const StateStore *store);
extern Size store_memory(void);

/* loan.c */
extern void store_lend(StateStore *store, List *parts, int nborrowers);
extern void store_write_loan(StateStore *store, int borrower, StringInfo out);
extern void store_read_loan(StateStore *store, ByteReader *in);
extern void store_write_return(StateStore *store, StringInfo out);
extern void store_read_return(StateStore *store, int borrower, ByteReader *in);
extern void store_end_returns(StateStore *store, int64 written);

/* For the files of this folder */
extern int64 store_next_run(StateStore *store);
extern void store_flush(StorePart *part);
extern void store_merge_some(StateStore *store);
extern void store_remove_range(StorePart *part, TimestampTz first, TimestampTz last,
							   ShardRange shards);
extern void manifest_put_runs(StringInfo out, List *runs, List *merges);
extern void manifest_get_runs(ByteReader *in, StorePart *part);
extern void manifest_put_garbage(StringInfo out, const StateStore *store);
extern void manifest_get_garbage(ByteReader *in, StateStore *store);
extern StorePart *store_add_part(StateStore *store, int64 id);
extern void store_append(StateStore *store, List **list, void *item);
extern void manifest_read(StateStore *store, ChunkReader *reader);
extern void manifest_write(StateStore *store);
extern void tail_read(StateStore *store, ChunkReader *reader);
extern void tail_append(StateStore *store);
extern void tail_forget(StorePart *part);
extern void tail_restart(StateStore *store);
extern SortedRun *compact_create_run(StateStore *store);
extern void compact_add_run(StorePart *part, SortedRun *run);
extern bool compact_needs_record(const StorePart *part, int older, const Record *record);
extern void compact_flush(StorePart *part);
extern bool compact_is_due(const StorePart *part);
extern void compact_work(StorePart *part, int64 budget);
extern void compact_abandon(StorePart *part);
extern void compact_discard(StateStore *store, SortedRun *run);
extern void compact_collect(StateStore *store, int64 budget);

/* Open a cursor on a part's records from an address on.  It returns removals too. */
static inline void
store_scan(MergeCursor *cursor, StorePart *part, Address from)
{
	part->was_searched = true;
	merge_begin(cursor, part->store->view, &part->memtable, part->runs, from);
	cursor->shards = part->shards;
}

#endif
