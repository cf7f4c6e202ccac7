/*
 * store.c
 *	  The StateStore: its parts, searching them, and what it does at a commit.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "settings.h"
#include "store/store.h"

/* store_remove_range() reads keys of about so many bytes before it writes any. */
#define REMOVAL_BYTES (64 * 1024)

/* A load reads the whole tail, so it becomes runs once it is this long. */
#define MAX_TAIL_CHUNKS 256
#define MAX_TAIL_BYTES (256 * 1024)

/* The logs of all memtables together take this part of stream.state_memory, between saves. */
#define TAILS_DIVISOR 32

/* While a state is being saved, one memtable may take this part. */
#define MEMTABLE_DIVISOR 8
#define MAX_MEMTABLE_BYTES (64 * 1024 * 1024)

/* Each commit reads so much for each merge, and deletes so much, whatever it has written. */
#define CHORE_BYTES (4 * 1024 * 1024)

#define SERIALS_RESERVED 65536

static int open_stores;
static Size memtable_memory;

/* What all the stores of this process have in memory */
Size
store_memory(void)
{
	return memtable_memory + directory_memory();
}

static void
count_memory(StateStore *store)
{
	ListCell *cell;

	memtable_memory -= store->counted;
	store->counted = 0;
	foreach(cell, store->parts)
		store->counted += memtable_bytes(&((StorePart *) lfirst(cell))->memtable);
	memtable_memory += store->counted;
}

static void
forget_store(void *arg)
{
	const StateStore *store = arg;
	ListCell *part;
	ListCell *run;

	foreach(part, store->parts)
		foreach(run, ((StorePart *) lfirst(part))->runs)
			directory_forget(lfirst(run));
	memtable_memory -= store->counted;
	open_stores--;
}

/* Read a view's manifest and tail.  The store is freed with the current memory context. */
StateStore *
store_open(int64 view, Sink *sink, StoreMark mark)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream store", ALLOCSET_SMALL_SIZES);
	StateStore *store = MemoryContextAlloc(context, sizeof(StateStore));
	MemoryContext caller;
	ChunkReader reader;

	*store = (StateStore){.context = context,
						  .on_delete = {forget_store, store},
						  .view = view,
						  .sink = sink,
						  .mark = mark,
						  .tail_run = 1,
						  .next_run = 2,
						  .run_stride = 1,
						  .next_serial = 1};
	MemoryContextRegisterResetCallback(context, &store->on_delete);
	open_stores++;
	store->scratch =
		AllocSetContextCreate(context, "stream store scratch", ALLOCSET_START_SMALL_SIZES);
	if (mark.manifest == 0)
		return store;

	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(context, "stream tail", ALLOCSET_DEFAULT_SIZES));
	chunks_open(&reader, view);
	manifest_read(store, &reader);
	tail_read(store, &reader);
	chunks_close(&reader);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	count_memory(store);
	return store;
}

/*
 * Delete what the view had stored, once an empty store has been opened in its place.  Helpers still
 * see those chunks until the commit, so the new runs get other numbers.
 */
void
store_discard_stored(StateStore *store)
{
	int64 last_run = chunks_delete_all(store->view);

	Assert(store->mark.manifest == 0 && store->parts == NIL);
	store->next_run = Max(store->next_run, last_run + 1);
}

void
store_append(StateStore *store, List **list, void *item)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);

	*list = lappend(*list, item);
	MemoryContextSwitchTo(caller);
}

StorePart *
store_add_part(StateStore *store, int64 id)
{
	StorePart *part = MemoryContextAlloc(store->context, sizeof(StorePart));

	*part = (StorePart){.store = store,
						.id = id,
						.memtable = {store->context},
						.tail_from = store->mark.tail,
						.shards = ALL_SHARDS,
						.dropped = TIME_MIN};
	store_append(store, &store->parts, part);
	return part;
}

/* NULL if the store has no such part */
StorePart *
store_find_part(const StateStore *store, int64 id)
{
	ListCell *cell;

	foreach(cell, store->parts)
		if (((StorePart *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

/* Claim a part, which is empty if the store had none with that id. */
StorePart *
store_part(StateStore *store, int64 id)
{
	StorePart *part = id != TEMPORARY_PART ? store_find_part(store, id) : NULL;

	if (part == NULL)
	{
		part = store_add_part(store, id);
		store->manifest_changed |= id != TEMPORARY_PART;
	}
	part->claimed = true;
	return part;
}

/* Returns whether the store has parts that were saved under another stamp. */
bool
store_set_stamp(StateStore *store, uint64 stamp)
{
	bool differs = store->parts != NIL && store->stamp != stamp;

	store->manifest_changed |= differs;
	store->stamp = stamp;
	return differs;
}

void
store_set_part_stamp(StorePart *part, uint64 stamp)
{
	part->store->manifest_changed |= part->stamp != stamp;
	part->stamp = stamp;
}

/* The part's memtable is gone, so what the tail has for it no longer counts. */
static void
leave_tail(StorePart *part)
{
	tail_forget(part);
	part->logged = 0;
	part->tail_from = part->store->mark.tail;
	part->store->manifest_changed |= part->id != TEMPORARY_PART;
}

/* Move all of a part's records to a temporary part, and return that. */
StorePart *
store_detach(StorePart *part)
{
	StorePart *detached = store_part(part->store, TEMPORARY_PART);

	compact_abandon(part);
	detached->runs = part->runs;
	detached->memtable = part->memtable;
	part->runs = NIL;
	part->memtable = (Memtable){part->store->context};
	leave_tail(part);
	return detached;
}

/* Drop a part with all its records. */
void
store_release(StorePart *part)
{
	StateStore *store = part->store;
	ListCell *cell;

	compact_abandon(part);
	tail_forget(part);
	store->parts = list_delete_ptr(store->parts, part);
	foreach(cell, part->runs)
		compact_discard(store, lfirst(cell));
	list_free(part->runs);
	memtable_clear(&part->memtable);
	store->manifest_changed |= part->id != TEMPORARY_PART;
	pfree(part);
}

int64
store_next_run(StateStore *store)
{
	store->next_run += store->run_stride;
	return store->next_run - store->run_stride;
}

/* A number that is greater than any that this view has had, and so is never 0 */
int64
store_next_serial(StateStore *store)
{
	if (store->next_serial >= store->serials_end)
	{
		store->serials_end = store->next_serial + SERIALS_RESERVED;
		store->manifest_changed = true;
	}
	return store->next_serial++;
}

/* Visit the records for each hash, newest first, until its search is settled. */
void
store_search(StorePart *part, const HashSearch *search)
{
	ChunkReader reader;

	part->was_searched = true;
	memtable_search(&part->memtable, search);
	chunks_open(&reader, part->store->view);
	for (int i = list_length(part->runs) - 1; i >= 0; i--)
		run_search(list_nth(part->runs, i), &reader, search);
	chunks_close(&reader);
}

/* The run's first section at or after one that it spans */
static TimestampTz
next_in_run(const StateStore *store, SortedRun *run, TimestampTz from)
{
	MemoryContext caller = MemoryContextSwitchTo(store->scratch);
	ChunkReader reader;
	RunCursor cursor;

	Assert(run_has_section(run, from));
	chunks_open(&reader, store->view);
	run_seek(&cursor, run, &reader, (Address){from, 0});
	if (cursor.done)
		bytes_corrupt();
	chunks_close(&reader);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(store->scratch);
	return cursor.record.at.section;
}

/* The first section, from one on, that has any record; which may be a removal */
TimestampTz
store_first_section(StorePart *part, TimestampTz from, bool *found)
{
	int index = memtable_seek(&part->memtable, (Address){from, 0});
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	if ((*found = index < part->memtable.count))
		first = part->memtable.items[index].at.section;
	foreach(cell, part->runs)
	{
		SortedRun *run = lfirst(cell);
		TimestampTz next;

		if (run->last_section < from)
			continue;
		next =
			run->first_section >= from ? run->first_section : next_in_run(part->store, run, from);
		first = Min(first, next);
		*found = true;
	}
	return first;
}

/* False only if the section has no record.  This reads nothing. */
bool
store_may_have(StorePart *part, TimestampTz section)
{
	int index = memtable_seek(&part->memtable, (Address){section, 0});
	ListCell *cell;

	foreach(cell, part->runs)
		if (run_has_section(lfirst(cell), section))
			return true;
	return index < part->memtable.count && part->memtable.items[index].at.section == section;
}

/* Drop the records of the sections up to a time.  Those sections may get new ones afterwards. */
void
store_drop(StorePart *part, TimestampTz through)
{
	ListCell *cell;
	bool found;

	part->dropped = Max(part->dropped, through);
	if (store_first_section(part, TIME_MIN, &found) > through || !found)
		return;
	memtable_drop(&part->memtable, through);
	if (through == NO_SECTION)
		compact_abandon(part);
	foreach(cell, part->runs)
	{
		SortedRun *run = lfirst(cell);

		if (run->last_section <= through)
		{
			part->runs = foreach_delete_current(part->runs, cell);
			compact_discard(part->store, run);
		}
		else if (run->first_section <= through)
			run->first_section = next_in_run(part->store, run, through + 1);
	}
	foreach(cell, part->merges)
	{
		SortedRun *output = ((Merge *) lfirst(cell))->output;

		output->first_section = Max(output->first_section, through + 1);
	}
}

/* Make a run of all that the part has in its memtable, and so in the tail. */
void
store_flush(StorePart *part)
{
	if (part->memtable.log.len == 0)
		return;
	compact_flush(part);
	leave_tail(part);
}

/* Call this between the records of a save, so that a large one takes bounded memory. */
void
store_limit_memtable(StorePart *part)
{
	if (memtable_bytes(&part->memtable) >
		Min((Size) setting_state_memory * 1024 / MEMTABLE_DIVISOR, MAX_MEMTABLE_BYTES))
		store_flush(part);
}

/*
 * Begin a write that is too large for the tail.  Until it ends, nothing else may use the part,
 * and the current memory context must last.
 */
SortedWrite
store_begin_sorted(StorePart *part)
{
	SortedRun *run;

	store_flush(part);
	run = compact_create_run(part->store);
	return (SortedWrite){part, run, run_writer_begin(run, part->store->sink)};
}

/* Of the records that have one address, the newest must come first. */
void
store_add_sorted(SortedWrite *write, const Record *record)
{
	if (compact_needs_record(write->part, list_length(write->part->runs), record))
		run_writer_add(write->writer, record);
}

void
store_end_sorted(SortedWrite *write)
{
	run_writer_end(write->writer);
	compact_add_run(write->part, write->run);
}

static int64
tail_limit(void)
{
	return Min(setting_state_memory * INT64CONST(1024) / TAILS_DIVISOR / open_stores,
			   MAX_TAIL_BYTES);
}

/* Records have been added: make runs of the memtables that are too large to keep. */
void
store_settle(StateStore *store)
{
	ListCell *cell;

	foreach(cell, store->parts)
		if (((StorePart *) lfirst(cell))->memtable.log.len > tail_limit())
			store_flush(lfirst(cell));
	count_memory(store);
}

/* Put what is new in the memtables in the tail; or if that would grow too long, in runs. */
static void
log_memtables(StateStore *store)
{
	int64 added = 0;
	ListCell *cell;

	store_settle(store);
	foreach(cell, store->parts)
		added +=
			((StorePart *) lfirst(cell))->memtable.log.len - ((StorePart *) lfirst(cell))->logged;
	if (added == 0)
		return;
	if (store->tail_bytes + added <= tail_limit() && store->mark.tail < MAX_TAIL_CHUNKS)
	{
		tail_append(store);
		return;
	}
	foreach(cell, store->parts)
		store_flush(lfirst(cell));
	tail_restart(store);
	count_memory(store);
}

/* Do the merging that each commit does, whatever it has written. */
void
store_merge_some(StateStore *store)
{
	ListCell *cell;

	foreach(cell, store->parts)
		if (compact_is_due(lfirst(cell)))
			compact_work(lfirst(cell), Min(CHORE_BYTES, setting_state_memory * INT64CONST(64)));
}

/* Write all that a later store_open() needs, which must be given the result. */
StoreMark
store_commit(StateStore *store)
{
	for (int i = list_length(store->parts) - 1; i >= 0; i--)
	{
		StorePart *part = list_nth(store->parts, i);

		Assert(part->id != TEMPORARY_PART);
		if (!part->claimed)
			store_release(part);
	}
	log_memtables(store);
	store_merge_some(store);
	compact_collect(store, Min(4 * CHORE_BYTES, setting_state_memory * INT64CONST(1024)));
	if (store->manifest_changed)
		manifest_write(store);
	store->has_new_runs = false;
	return store->mark;
}

/* Would a further commit have anything to merge or to delete? */
bool
store_has_chores(const StateStore *store)
{
	ListCell *cell;
	ListCell *lent;

	foreach(cell, store->parts)
	{
		if (compact_is_due(lfirst(cell)))
			return true;
		foreach(lent, ((const StorePart *) lfirst(cell))->lent)
			if (((const StorePart *) lfirst(lent))->merges != NIL)
				return true;
	}
	return store->garbage != NIL;
}

static void
put_removal(Memtable *memtable, Address at, ByteReader key)
{
	bytes_put(memtable_begin(memtable, at), key.next, (int) (key.end - key.next));
	memtable_end_key(memtable, true);
	memtable_end(memtable);
}

/* Collect the removals of the records from an address on.  False if none is left after those. */
static bool
collect_removals(StorePart *part, Address *from, TimestampTz last, ShardRange shards,
				 Memtable *removals)
{
	MergeCursor records;
	bool more;

	store_scan(&records, part, *from);
	records.shards = shards;
	while ((more = merge_next(&records) && records.record.at.section <= last) &&
		   (removals->log.len < REMOVAL_BYTES || address_equal(records.record.at, *from)))
	{
		*from = records.record.at;
		if (records.parts.is_removal)
			continue;
		put_removal(removals, *from, records.parts.key);
	}
	if (more)
		*from = records.record.at;
	merge_end(&records);
	return more;
}

/* Remove each record of some sections and shards.  store_settle() must follow. */
void
store_remove_range(StorePart *part, TimestampTz first, TimestampTz last, ShardRange shards)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream removals", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Address from = {first, 0};

	for (bool more = true; more; MemoryContextReset(context))
	{
		Memtable removals = {.context = context};

		more = collect_removals(part, &from, last, shards, &removals);
		for (int i = 0; i < removals.count; i++)
		{
			Record record = memtable_record(&removals, i);

			put_removal(&part->memtable, record.at, record_split(record.body).key);
			part->overwrites++;
		}
		store_limit_memtable(part);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* The same for one section */
void
store_remove_section(StorePart *part, TimestampTz section)
{
	if (store_may_have(part, section))
		store_remove_range(part, section, section, part->shards);
}
