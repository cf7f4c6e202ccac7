/*
 * compact.c
 *	  Making runs of memtables, merging runs, and deleting those that nothing names.
 *
 * Runs are merged by size tiers: RUNS_PER_TIER neighbours of about one size become one run.
 * So a part has a logarithmic number of runs, and a record is written that many times.
 *
 * While a busy part is neither searched nor much overwritten, merging gains nothing yet.  Then a
 * tier may grow to MOST_RUNS_PER_TIER, and is merged when the writing pauses.
 *
 * Whoever writes a run pays for some merging and deleting in proportion to it.  That keeps
 * ahead of any rate of change, and no step stalls for a merge much larger than its own work.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "store/store.h"

#define RUNS_PER_TIER 4
#define MOST_RUNS_PER_TIER 16

SortedRun *
compact_create_run(StateStore *store)
{
	SortedRun *run = MemoryContextAllocZero(store->context, sizeof(SortedRun));

	run->id = store_next_run(store);
	store->manifest_changed = true;
	return run;
}

/* Free a run that no part lists, and have its chunks deleted. */
void
compact_discard(StateStore *store, SortedRun *run)
{
	directory_forget(run);
	if (run->nchunks > 0 && !run->is_borrowed)
	{
		DeadRun *garbage = MemoryContextAlloc(store->context, sizeof(DeadRun));

		*garbage = (DeadRun){run->id, -run->npages};
		store_append(store, &store->garbage, garbage);
	}
	store->manifest_changed = true;
	pfree(run);
}

/*
 * Delete garbage, up to a number of bytes.  Each deletion goes on from where the last stopped,
 * so none walks over the dead rows that an old snapshot keeps.
 */
void
compact_collect(StateStore *store, int64 budget)
{
	while (store->garbage != NIL && budget > 0)
	{
		DeadRun *garbage = linitial(store->garbage);

		store->manifest_changed = true;
		if (!store->sink->methods->drop_chunks(store->sink, garbage->run, &garbage->position,
											   &budget))
			break;
		store->garbage = list_delete_first(store->garbage);
		pfree(garbage);
	}
}

/* A removal is needed only while one of the part's first so many runs may have its key. */
bool
compact_needs_record(const StorePart *part, int older, const Record *record)
{
	if (!record_is_removal(record))
		return true;
	for (int i = 0; i < older; i++)
		if (run_has_section(list_nth(part->runs, i), record->at.section))
			return true;
	return false;
}

/*
 * Append the records of a memtable and some runs to merge->output, until the budget has been
 * read.  "older" runs of the part come before them.  Returns whether all have been.
 */
static bool
copy_records(StorePart *part, Memtable *memtable, List *runs, int older, Merge *merge, int64 budget)
{
	StateStore *store = part->store;
	MemoryContext context =
		AllocSetContextCreate(store->context, "stream merge", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RunWriter *writer = run_writer_begin(merge->output, store->sink);
	MergeCursor cursor;
	bool more;

	merge_begin(&cursor, store->view, memtable, runs, merge->next);
	while ((more = merge_next(&cursor)))
	{
		bool is_new = !address_equal(cursor.record.at, merge->next);

		merge->next = cursor.record.at;
		if (is_new && cursor.bytes_read > budget && merge->output->records > 0)
			break;
		if (compact_needs_record(part, older, &cursor.record))
			run_writer_add(writer, &cursor.record);
	}
	merge_end(&cursor);
	run_writer_end(writer);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	store->manifest_changed = true;
	return !more;
}

/* List a finished run at an index, unless it has no record that counts. */
static void
install_run(StorePart *part, int index, SortedRun *run)
{
	MemoryContext caller = MemoryContextSwitchTo(part->store->context);

	if (run->records > 0 && run->first_section <= run->last_section)
		part->runs = list_insert_nth(part->runs, index, run);
	else
		compact_discard(part->store, run);
	MemoryContextSwitchTo(caller);
}

static void
begin_merge(StorePart *part, int first, int last)
{
	Merge *merge = MemoryContextAlloc(part->store->context, sizeof(Merge));

	*merge = (Merge){compact_create_run(part->store), ADDRESS_MIN};
	for (int i = first; i <= last; i++)
		((SortedRun *) list_nth(part->runs, i))->merging_into = merge->output->id;
	store_append(part->store, &part->merges, merge);
	part->was_searched = false;
	part->overwrites = 0;
}

/* Returns whether the merge has ended.  Its inputs may all have been dropped meanwhile. */
static bool
continue_merge(StorePart *part, Merge *merge, int64 budget)
{
	List *inputs = NIL;
	int older = 0;
	bool ended;
	ListCell *cell;

	foreach(cell, part->runs)
		if (((SortedRun *) lfirst(cell))->merging_into == merge->output->id)
			inputs = lappend(inputs, lfirst(cell));
		else
			older += inputs == NIL;
	if (inputs == NIL)
	{
		compact_discard(part->store, merge->output);
		return true;
	}
	if ((ended = copy_records(part, NULL, inputs, older, merge, budget)))
	{
		foreach(cell, inputs)
		{
			part->runs = list_delete_ptr(part->runs, lfirst(cell));
			compact_discard(part->store, lfirst(cell));
		}
		install_run(part, older, merge->output);
	}
	list_free(inputs);
	return ended;
}

/* Give up the part's merges.  Their inputs stay as they are. */
void
compact_abandon(StorePart *part)
{
	ListCell *cell;

	foreach(cell, part->merges)
		compact_discard(part->store, ((Merge *) lfirst(cell))->output);
	foreach(cell, part->runs)
		((SortedRun *) lfirst(cell))->merging_into = 0;
	list_free_deep(part->merges);
	part->merges = NIL;
}

/* Each tier is four times as large as the last.  A run that cannot be merged now is above all. */
static int
tier_of(const StorePart *part, int index)
{
	const SortedRun *run = list_nth(part->runs, index);

	return run->merging_into != 0 || run->is_borrowed ? INT_MAX
													  : pg_leftmost_one_pos64(run->bytes) / 2;
}

/* Find neighbouring runs that are due to be merged.  Returns false if none are. */
static bool
find_merge(const StorePart *part, int *first, int *last)
{
	int64 removals = 0;
	int64 records = 0;
	int width;
	ListCell *cell;

	foreach(cell, part->runs)
	{
		removals += ((const SortedRun *) lfirst(cell))->removals;
		records += ((const SortedRun *) lfirst(cell))->records;
	}
	*first = 0;
	*last = list_length(part->runs) - 1;

	/* A state that has shrunk may write no more, so its removals must not wait for their tier. */
	if (part->merges == NIL && 3 * removals > records &&
		!((const SortedRun *) linitial(part->runs))->is_borrowed)
		return true;
	width = part->store->has_new_runs && !part->was_searched && 2 * part->overwrites < records
				? MOST_RUNS_PER_TIER
				: RUNS_PER_TIER;
	for (; *last >= width - 1; --*last)
	{
		int tier = tier_of(part, *last);

		for (*first = *last; tier != INT_MAX && *first > 0 && tier_of(part, *first - 1) <= tier;)
			--*first;
		if (*last - *first + 1 >= width)
			return true;
	}
	return false;
}

static void
choose_merges(StorePart *part)
{
	int first;
	int last;

	while (find_merge(part, &first, &last))
		begin_merge(part, first, last);
}

bool
compact_is_due(const StorePart *part)
{
	return part->merges != NIL || find_merge(part, &(int){0}, &(int){0});
}

/* Have each of a part's merges read about so many bytes, and begin those that are then due. */
void
compact_work(StorePart *part, int64 budget)
{
	ListCell *cell;

	choose_merges(part);
	foreach(cell, part->merges)
	{
		Merge *merge = lfirst(cell);

		if (continue_merge(part, merge, budget))
		{
			part->merges = foreach_delete_current(part->merges, cell);
			pfree(merge);
		}
	}
	choose_merges(part);
}

/* Make a run that has been written the part's newest, and pay for it. */
void
compact_add_run(StorePart *part, SortedRun *run)
{
	int64 budget = WORK_PER_BYTE * (run->bytes + chunks_capacity());

	part->store->has_new_runs = true;
	install_run(part, list_length(part->runs), run);
	compact_work(part, budget);
	compact_collect(part->store, budget * (1 + list_length(part->merges)));
}

/* Make a run of a part's memtable. */
void
compact_flush(StorePart *part)
{
	Merge merge = {compact_create_run(part->store), ADDRESS_MIN};

	copy_records(part, &part->memtable, NIL, list_length(part->runs), &merge, PG_INT64_MAX);
	memtable_clear(&part->memtable);
	compact_add_run(part, merge.output);
}
