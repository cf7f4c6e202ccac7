/*
 * conflict.c
 *	  Reporting the reads and writes of streams under SERIALIZABLE.
 *
 * All streams share the log table, so predicate locks on that would tie unrelated streams and
 * followed tables together; storage/tables.c takes none.  A stream's own relation carries the lock
 * instead, as a table's does for a sequential scan.
 *
 * A reader locks and then looks for chunks.  A writer inserts its chunk and then looks for
 * locks.  So of a reader and a concurrent writer, at least one finds the other.  Events
 * that are still in their writer's memory are reported when their chunk is written,
 * which is before PostgreSQL decides whether the writer may commit or prepare.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "log/conflict.h"
#include "log/frontier.h"
#include "storage/tables.h"

/* Report a conflict with the writer of each chunk of a source that a scan finds. */
static void
check_writers(TableScan *log, int64 source, Relation rel, Snapshot snapshot)
{
	int64 checked = 0;

	while (tables_scan_next(log))
	{
		int64 xid = tables_scan_int(log, LOG_XID);

		if (xid != checked && tables_scan_int(log, LOG_SOURCE) == source)
		{
			CheckForSerializableConflictOut(rel, (TransactionId) xid, snapshot);
			checked = xid;
		}
	}
}

/* Look at the chunks of the transactions that the snapshot does not see. */
static void
check_unseen_writers(int64 source, Relation rel, Snapshot snapshot)
{
	Frontier unseen = frontier_of_snapshot(snapshot);
	int64 era = tables_era();
	SnapshotData not_dead = {0};
	TableScan log;

	/* not_dead hides chunks that were rolled back, but still shows those trimmed since. */
	InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(NULL));
	tables_scan_begin(&log, TABLE_LOG, &not_dead);
	for (int i = 0; i < unseen.nrunning; i++)
	{
		tables_scan_seek(&log, 3, (int64[]){era, unseen.running[i], source}, BTEqualStrategyNumber,
						 ForwardScanDirection);
		check_writers(&log, source, rel, snapshot);
	}
	tables_scan_seek(&log, 2, (int64[]){era, unseen.next_xid}, BTGreaterEqualStrategyNumber,
					 ForwardScanDirection);
	check_writers(&log, source, rel, snapshot);
	tables_scan_end(&log);
	pfree(unseen.running);
}

/* A query is about to read a stream.  May raise a serialization failure. */
void
conflict_note_read(const StreamDef *stream, Snapshot snapshot)
{
	Relation rel;

	if (!IsolationIsSerializable())
		return;
	rel = relation_open(stream->relid, NoLock);
	Assert(CheckRelationLockedByMe(rel, AccessShareLock, true));
	PredicateLockRelation(rel, snapshot);
	if (CheckForSerializableConflictOutNeeded(rel, snapshot))
		check_unseen_writers(stream->id, rel, snapshot);
	relation_close(rel, NoLock);
}

/* A chunk has been written to a stream, which this transaction may since have dropped. */
void
conflict_note_write(Oid stream)
{
	Relation rel;

	if (!IsolationIsSerializable() || (rel = try_relation_open(stream, NoLock)) == NULL)
		return;
	CheckForSerializableConflictIn(rel, NULL, InvalidBlockNumber);
	relation_close(rel, NoLock);
}
