/*
 * replace_wait.c
 *	  Letting a view take a table's waiting changes before it reads more of the table.
 *
 * A table's changes are logged with only the columns that are in use, so a new query
 * that reads other columns cannot take the changes that were logged for the old one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "log/append.h"
#include "log/order.h"
#include "view/standing.h"

/* The table's writers are blocked for as long as we wait. */
#define CATCH_UP_PATIENCE (10 * USECS_PER_SEC)
#define CATCH_UP_POLL_MILLISECONDS 5

/* The first of some locked tables that has changes which the view has yet to take, or InvalidOid */
static Oid
find_unlogged(List *tables, const Standing *standing)
{
	TimestampTz waiting;
	LogEntry *unordered;
	Registration source;
	ListCell *cell;
	int64 count;

	/* Look for unordered transactions before the cuts, or one that is cut meanwhile is missed. */
	PushActiveSnapshot(GetLatestSnapshot());
	unordered = order_find_new(GetActiveSnapshot(), &count);
	PopActiveSnapshot();
	waiting = standing_first_waiting(&standing->replacement, NULL);
	foreach(cell, tables)
	{
		if (!registry_find(lfirst_oid(cell), &source))
			continue;
		if (cut_totals(source.id, SnapshotSelf).arrival >= waiting || log_has_own_events(source.id))
			return source.relation;
		for (int64 i = 0; i < count; i++)
			if (unordered[i].source == source.id)
				return source.relation;
	}
	return InvalidOid;
}

static bool
holds_lock(Oid relid, LOCKMODE weakest)
{
	bool held = false;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = weakest; mode <= AccessExclusiveLock; mode++)
		held |= LockHeldByMe(&tag, mode SINCE_17(false));
	return held;
}

/* Has an earlier statement of this transaction locked the worker out of the view? */
static bool
is_blocked_by_us(const Registration *entry)
{
	ListCell *cell;

	foreach(cell, viewdef_relations(entry->definition, true))
		if (holds_lock(lfirst_oid(cell), AccessExclusiveLock))
			return true;
	return holds_lock(entry->relation, ShareLock);
}

/* Can the worker take the waiting changes before our transaction ends? */
static bool
is_getting_on(const Redefinition *change, const Standing *standing)
{
	Registration source;

	return !change->entry.paused && !progress_has_failed(&standing->progress, &change->entry) &&
		   registry_find(change->unlogged, &source) && !log_has_own_events(source.id) &&
		   !is_blocked_by_us(&change->entry);
}

/*
 * Lock out the writers of the tables that the view will read more of, and wait for the old
 * query to take what they have written.  If it does not, set change->unlogged.  Call this
 * before locking the view, which stops the worker.
 */
void
view_replace_await_tables(Redefinition *change)
{
	TimestampTz started;
	List *tables = standing_widened_tables(change);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, tables)
		capture_members(lfirst_oid(cell), NULL, ShareRowExclusiveLock);
	started = GetCurrentTimestamp();
	caller = MemoryContextSwitchTo(garbage);
	while (tables != NIL)
	{
		const Standing *standing = standing_read(change);

		change->unlogged = standing->is_new ? InvalidOid : find_unlogged(tables, standing);
		if (!OidIsValid(change->unlogged) || !is_getting_on(change, standing) ||
			GetCurrentTimestamp() - started > CATCH_UP_PATIENCE)
			break;
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
				  CATCH_UP_POLL_MILLISECONDS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(garbage);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
}
