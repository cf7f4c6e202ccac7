/*
 * loan.c
 *	  Lending some of a store's parts to other processes, each of which takes a range of shards.
 *
 * The lender keeps the runs that a part had, and goes on merging them.  A borrower reads those,
 * and above them makes and merges runs of its own.  Its Sink has the lender insert the chunks.
 *
 * Each step begins with a loan, which lists the lender's runs, and ends with a return, which lists
 * the borrower's.  The manifest has them all in one list, so the next load, by however many
 * processes, knows nothing of the loan.  Nothing of a lent part is ever in the tail, whose records
 * would count as newer than the borrowers' runs.
 */
#include "postgres.h"

#include "store/store.h"

/* Lend some parts for as long as the store is open.  The caller no longer uses them. */
void
store_lend(StateStore *store, List *parts, int nborrowers)
{
	ListCell *cell;

	Assert(store->run_stride == 1 && nborrowers > 0);
	foreach(cell, parts)
	{
		StorePart *part = lfirst(cell);

		store_flush(part);
		for (int i = 0; i < nborrowers; i++)
		{
			StorePart *lent = MemoryContextAlloc(store->context, sizeof(StorePart));

			*lent = (StorePart){.store = store, .id = part->id, .dropped = TIME_MIN};
			store_append(store, &part->lent, lent);
		}
	}
	store->run_stride = nborrowers + 1;
	store->runs_end = store->next_run + store->run_stride;
}

void
store_write_loan(StateStore *store, int borrower, StringInfo out)
{
	ListCell *cell;

	/* Only the first loan's number of a run is used.  The borrower then counts on by itself. */
	bytes_put_int(out, borrower);
	bytes_put_int(out, store->run_stride);
	bytes_put_int(out, store->next_run + 1 + borrower);
	bytes_put_int(out, store->next_serial);
	foreach(cell, store->parts)
	{
		const StorePart *part = lfirst(cell);

		if (part->lent == NIL)
			continue;
		Assert(part->memtable.log.len == 0);
		bytes_put_int(out, part->id);
		manifest_put_runs(out, part->runs, NIL);
	}
}

/* Take from a list the run that is to stand for one in a new loan, with its cached directory. */
static SortedRun *
take_known_run(List **known, SortedRun *lent)
{
	ListCell *cell;

	lent->is_borrowed = true;
	lent->merging_into = 0;
	foreach(cell, *known)
	{
		SortedRun *run = lfirst(cell);

		if (run->id != lent->id)
			continue;
		*known = foreach_delete_current(*known, cell);
		run->first_section = lent->first_section;
		pfree(lent);
		return run;
	}
	return lent;
}

static void
borrow_runs(StorePart *part, ShardRange shards, ByteReader *in)
{
	List *known = part->runs;
	ListCell *cell;

	part->runs = NIL;
	manifest_get_runs(in, part);
	foreach(cell, part->runs)
		lfirst(cell) = take_known_run(&known, lfirst(cell));
	foreach(cell, known)
		if (((SortedRun *) lfirst(cell))->is_borrowed)
			compact_discard(part->store, lfirst(cell));
		else
			store_append(part->store, &part->runs, lfirst(cell));
	list_free(known);
	part->shards = shards;
	part->dropped = TIME_MIN;
}

/* Begin a step as a borrower.  For the first, the store must be empty. */
void
store_read_loan(StateStore *store, ByteReader *in)
{
	int borrower = (int) bytes_get_int(in);
	int stride = (int) bytes_get_int(in);
	int64 next_run = bytes_get_int(in);
	int64 next_serial = bytes_get_int(in);

	if (store->run_stride == 1)
		store->next_run = next_run;
	store->run_stride = stride;

	/* Borrowers may take the same serial, since a block's id also has its shard. */
	store->next_serial = Max(store->next_serial, next_serial);
	while (!bytes_done(in))
		borrow_runs(store_part(store, bytes_get_int(in)), shards_of(borrower, stride - 1), in);
	store->manifest_changed = false;
}

/* A borrower's store_commit().  The lender is to delete the garbage. */
void
store_write_return(StateStore *store, StringInfo out)
{
	ListCell *cell;

	foreach(cell, store->parts)
		store_flush(lfirst(cell));
	store_settle(store);
	store_merge_some(store);
	store->has_new_runs = false;

	bytes_put_uint(out, store->manifest_changed);
	bytes_put_int(out, store->next_run);
	bytes_put_int(out, store->next_serial);
	bytes_put_uint(out, list_length(store->parts));
	foreach(cell, store->parts)
	{
		const StorePart *part = lfirst(cell);
		int borrowed = 0;

		Assert(part->id != TEMPORARY_PART);
		while (borrowed < list_length(part->runs) &&
			   ((const SortedRun *) list_nth(part->runs, borrowed))->is_borrowed)
			borrowed++;
		bytes_put_int(out, part->id);
		bytes_put_int(out, part->dropped);
		manifest_put_runs(out, list_copy_tail(part->runs, borrowed), part->merges);
	}
	manifest_put_garbage(out, store);
	list_free_deep(store->garbage);
	store->garbage = NIL;
}

static void
forget_runs(StorePart *lent)
{
	ListCell *cell;

	foreach(cell, lent->merges)
		pfree(((Merge *) lfirst(cell))->output);
	list_free_deep(lent->merges);
	list_free_deep(lent->runs);
	lent->merges = lent->runs = NIL;
}

/* store_end_returns() must follow those of all the borrowers. */
void
store_read_return(StateStore *store, int borrower, ByteReader *in)
{
	bool has_changed = bytes_get_uint(in);
	int64 next_run = bytes_get_int(in);
	int64 next_serial = bytes_get_int(in);

	store->manifest_changed |= has_changed;
	store->runs_end = Max(store->runs_end, next_run);
	store->next_serial = Max(store->next_serial, next_serial);
	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		StorePart *lent = list_nth(store_find_part(store, bytes_get_int(in))->lent, borrower);

		lent->dropped = bytes_get_int(in);
		forget_runs(lent);
		manifest_get_runs(in, lent);
	}
	manifest_get_garbage(in, store);
}

/*
 * Drop from the lender's runs what the borrowers have dropped.  That is nearly always the same for
 * all.  If one has dropped more, its records are removed one by one.
 */
static void
follow_drops(StorePart *part)
{
	TimestampTz common = TIME_MAX;
	ListCell *cell;

	foreach(cell, part->lent)
		common = Min(common, ((const StorePart *) lfirst(cell))->dropped);
	if (common != TIME_MIN)
		store_drop(part, common);
	foreach(cell, part->lent)
		if (((const StorePart *) lfirst(cell))->dropped > common)
			store_remove_range(part, common + 1, ((const StorePart *) lfirst(cell))->dropped,
							   shards_of(foreach_current_index(cell), list_length(part->lent)));
	store_flush(part);
}

/* The borrowers have written so many bytes in the step, and the lender pays for the deleting. */
void
store_end_returns(StateStore *store, int64 written)
{
	ListCell *cell;

	foreach(cell, store->parts)
		if (((StorePart *) lfirst(cell))->lent != NIL)
			follow_drops(lfirst(cell));
	compact_collect(store, WORK_PER_BYTE * written);
}
