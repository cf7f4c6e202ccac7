/*
 * release.c
 *	  Ending the capture of a table without making its writers wait.
 *
 * Dropping a trigger takes ACCESS EXCLUSIVE, and while that waits for an open transaction, all the
 * table's users queue behind it.  But our triggers do nothing on a table that is not followed, and
 * a column that is logged needlessly does no harm.  So a view's end only tells the writers, who
 * notice when they next take a lock.  The triggers go at a moment when nobody has the table locked:
 * at once if possible, and otherwise when a worker finds one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "catalog/marker.h"
#include "storage/inputs.h"

/* The tables that a worker locks in one transaction */
#define MOST_SWEPT 64

/*
 * Whoever adds or removes a reader holds this, so that the last to go knows that it is the last.
 * It is no lock on the relation, and so conflicts with nothing else.
 */
static LOCKTAG
readers_tag(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, table, 0);
	return tag;
}

/*
 * Take that lock, lock a table's members against writers, and return them.  A transaction that
 * drops a view may write to the table before or after, so neither kind of lock is held while we
 * wait for the other.
 */
List *
capture_lock_for_reader(Oid table)
{
	LOCKTAG tag = readers_tag(table);

	for (;;)
	{
		List *members = capture_members(table, NULL, ShareRowExclusiveLock);
		ListCell *cell;

		if (LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
			return members;
		foreach(cell, members)
			UnlockRelationOid(lfirst_oid(cell), ShareRowExclusiveLock);
		LockAcquire(&tag, ExclusiveLock, false, false);
		LockRelease(&tag, ExclusiveLock, false);
	}
}

/* Returns false if the table is in use, and "waits" is not set. */
static bool
drop_triggers(Oid table, bool waits)
{
	if (waits)
		LockRelationOid(table, AccessExclusiveLock);
	else if (!ConditionalLockRelationOid(table, AccessExclusiveLock))
		return false;

	/* By now it may be gone, or followed again. */
	if (get_rel_name(table) != NULL && capture_sources_of(table) == NIL)
		capture_drop_triggers(table, !waits);
	return true;
}

/*
 * A view no longer reads a source.  Stop logging the columns that no other view needs, or stop
 * capturing the table.
 */
void
capture_release(int64 id)
{
	Registration source;
	List *members;
	ListCell *cell;
	LOCKTAG tag;

	if (!registry_find_id(id, SnapshotSelf, &source) || source.kind != KIND_TABLE)
		return;
	members = capture_members(source.relation, NULL, AccessShareLock);
	tag = readers_tag(source.relation);
	LockAcquire(&tag, ExclusiveLock, false, false);
	if (inputs_of_source(id) == NIL)
	{
		registry_remove(id);
		inputs_remove(id);
	}
	foreach(cell, members)
	{
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));

		/* A transaction block would keep the lock for as long as its client likes. */
		if (!IsTransactionBlock() && capture_sources_of(lfirst_oid(cell)) == NIL)
			drop_triggers(lfirst_oid(cell), false);
	}
	CommandCounterIncrement();
}

/* The tables that have our triggers, and are not followed */
static List *
find_released(void)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	List *tables = NIL;
	SysScanDesc scan = systable_beginscan(triggers, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		if ((namestrcmp(&trigger->tgname, CAPTURE_ROW_TRIGGER) == 0 ||
			 namestrcmp(&trigger->tgname, CAPTURE_TRUNCATE_TRIGGER) == 0) &&
			marker_is_function(trigger->tgfoid, "capture") &&
			capture_sources_of(trigger->tgrelid) == NIL)
			tables = lappend_oid(tables, trigger->tgrelid);
	}
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

/* Drop the triggers that capture_release() has left.  Returns whether all are gone. */
bool
capture_sweep(bool waits)
{
	List *tables = find_released();
	int dropped = 0;
	ListCell *cell;

	foreach(cell, tables)
		if (waits || dropped < MOST_SWEPT)
			dropped += drop_triggers(lfirst_oid(cell), waits);
	return dropped == list_length(tables);
}
