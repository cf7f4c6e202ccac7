/*
 * tables.c
 *	  Reading and writing the extension's own tables.
 *
 * Access bypasses the executor and so all privilege checks: callers make
 * their own.  But for a digest, primary keys consist of bigint and timestamptz columns.
 * Locks are held to the end of the transaction.
 *
 * Like the system catalogs, these tables take no part in SERIALIZABLE's checks: their
 * pages mix the rows of unrelated streams.  log/conflict.c reports what a query has read.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "storage/extend.h"
#include "storage/tables.h"
#include "support/invalidate.h"

#define WRITE_BEHIND_BYTES (1024 * 1024)

static const char *const table_names[NUM_TABLES] = {
	"era",	   "registry",	"input",	   "log",	  "head",	 "cut",
	"state",   "progress",	"replacement", "reject",  "trigger", "firing",
	"chained", "consumer",	"signature",   "chunk",	  "problem", "label",
	"key",	   "key_sweep", "duplicate",   "edition", "erased",	 "kept"};

/* Looked up once, and again after any of the relations changes. */
static struct
{
	bool valid;
	int found; /* so many of the tables exist: see tables_up_to_date */
	Oid schema;
	Oid extension;
	Oid tables[NUM_TABLES];
	Oid indexes[NUM_TABLES];
	int64 era; /* 0 until read */
} known;

static void
forget_tables(Oid relid)
{
	for (int i = 0; i < NUM_TABLES && known.valid; i++)
		if (!OidIsValid(relid) || relid == known.tables[i] || relid == known.indexes[i])
			known.valid = false;
}

void
tables_init(void)
{
	invalidate_listen(forget_tables);
}

static bool
find_table(TableId id)
{
	char index[NAMEDATALEN];

	snprintf(index, sizeof(index), "%s_pkey", table_names[id]);
	known.tables[id] = get_relname_relid(table_names[id], known.schema);
	known.indexes[id] = get_relname_relid(index, known.schema);
	return OidIsValid(known.tables[id]) && OidIsValid(known.indexes[id]);
}

/*
 * Has the database the tables of any released version?  False also while the
 * extension is being created or dropped.
 */
bool
tables_installed(void)
{
	if (known.valid)
		return true;

	known.schema = get_namespace_oid("stream_catalog", true);
	if (!OidIsValid(known.schema) ||
		!OidIsValid(known.extension = get_extension_oid("stream", true)))
		return false;
	for (known.found = 0; known.found < TABLE_SIGNATURE; known.found++)
		if (!find_table(known.found))
			return false;
	known.era = 0;
	known.valid = true;
	return true;
}

/*
 * Has the database all the tables of this version?  It has not between a new library's start and
 * ALTER EXTENSION UPDATE.  The log then works as ever, and views and triggers wait.  Creating a
 * table sends no invalidation that forget_tables() would recognize, so the missing tables are
 * looked for at each call.
 */
bool
tables_up_to_date(void)
{
	if (!tables_installed())
		return false;
	while (known.found < NUM_TABLES && find_table(known.found))
		known.found++;
	return known.found == NUM_TABLES;
}

void
tables_require_up_to_date(void)
{
	if (!tables_up_to_date())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"stream\" is older in this database than the server's library"),
				errdetail("Events are being kept, and continuous views and triggers are waiting."),
				errhint("Run " UPDATE_COMMAND " as a superuser."));
}

static void
require_tables(void)
{
	if (!tables_installed())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"stream\" is not installed in this database"));
}

static void
require_table(TableId id)
{
	require_tables();
	if ((int) id >= known.found)
		tables_require_up_to_date();
}

Oid
tables_extension(void)
{
	require_tables();
	return known.extension;
}

Relation
tables_open(TableId id, LOCKMODE mode)
{
	require_table(id);
	return table_open(known.tables[id], mode);
}

/*
 * Check the cached OIDs again: locking the table may have delivered the invalidation of a REINDEX
 * CONCURRENTLY.
 */
static Relation
open_primary_key(TableId id, LOCKMODE mode)
{
	require_table(id);
	return index_open(known.indexes[id], mode);
}

int64
tables_era(void)
{
	TableScan scan;

	require_tables();
	if (known.era != 0)
		return known.era;

	tables_scan_begin(&scan, TABLE_ERA, SnapshotSelf);
	tables_scan_seek(&scan, 0, NULL, InvalidStrategy, BackwardScanDirection);
	if (!tables_scan_next(&scan))
		elog(ERROR, "stream_catalog.era is empty");
	known.era = tables_scan_int(&scan, 0);
	tables_scan_end(&scan);
	return known.era;
}

void
tables_begin_era(int64 era)
{
	tables_insert(TABLE_ERA, (Datum[]){Int64GetDatum(era)}, (bool[]){false});
	CacheInvalidateRelcacheByRelid(known.tables[TABLE_ERA]);
	CommandCounterIncrement();
}

/*
 * Enter a new row in one of its table's indexes.  Returns false if "check" is UNIQUE_CHECK_PARTIAL
 * and another row may have the same key.
 */
bool
tables_index_row(Relation table, Relation index, const Datum *values, const bool *nulls,
				 ItemPointer place, IndexUniqueCheck check)
{
	Datum keys[INDEX_MAX_KEYS];
	bool keynulls[INDEX_MAX_KEYS];
	IndexInfo *info = NULL;

	/* Only an index that someone else added needs the general treatment. */
	if (!index->rd_index->indisprimary)
	{
		info = BuildIndexInfo(index);
		if (info->ii_Expressions != NIL || info->ii_Predicate != NIL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot maintain index \"%s\"", RelationGetRelationName(index)),
					errhint("Drop the index."));
	}
	if (!index->rd_index->indisready)
		return true;
	for (int i = 0; i < index->rd_index->indnatts; i++)
	{
		keys[i] = values[index->rd_index->indkey.values[i] - 1];
		keynulls[i] = nulls[index->rd_index->indkey.values[i] - 1];
	}
	if (!index->rd_index->indisunique)
		check = UNIQUE_CHECK_NO;
	return index_insert(index, keys, keynulls, place, table, check, false, info) ||
		   check != UNIQUE_CHECK_PARTIAL;
}

/* Insert a row as if the given command had, and say where it is. */
ItemPointerData
tables_insert_as(TableId id, Datum *values, bool *nulls, CommandId command)
{
	Relation table = tables_open(id, RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);
	List *indexes = RelationGetIndexList(table);
	ItemPointerData place;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	heap_insert(table, tuple, command, 0, NULL);
	if (ItemPointerGetOffsetNumber(&tuple->t_self) == FirstOffsetNumber)
		extend_ahead(table, ItemPointerGetBlockNumber(&tuple->t_self));
	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		tables_index_row(table, index, values, nulls, &tuple->t_self, UNIQUE_CHECK_YES);
		index_close(index, NoLock);
	}
	list_free(indexes);
	place = tuple->t_self;
	heap_freetuple(tuple);
	table_close(table, NoLock);
	tables_write_behind();
	return place;
}

/*
 * After each so many bytes of our WAL, wake the WAL writer as an asynchronous commit
 * would.  The disk then works while we do, and our commit has little left to wait for.
 */
void
tables_write_behind(void)
{
	static uint64 woken_at;

	if (pgWalUsage.wal_bytes - woken_at < WRITE_BEHIND_BYTES)
		return;
	woken_at = pgWalUsage.wal_bytes;
	XLogSetAsyncXactLSN(XactLastRecEnd);
}

ItemPointerData
tables_insert(TableId id, Datum *values, bool *nulls)
{
	return tables_insert_as(id, values, nulls, GetCurrentCommandId(true));
}

/* Delete the rows that tables_scan_seek would find, our own new ones included. */
void
tables_delete(TableId id, int nkeys, const int64 *keys, StrategyNumber last)
{
	TableScan scan;

	CommandCounterIncrement();
	tables_scan_begin(&scan, id, SnapshotSelf);
	tables_scan_seek(&scan, nkeys, keys, last, ForwardScanDirection);
	while (tables_scan_next(&scan))
		tables_scan_delete(&scan);
	tables_scan_end(&scan);
}

/*
 * A snapshot of all that has committed by now, and of all that we have done, the current command
 * included.  The caller unregisters it.
 *
 * PostgreSQL has no call for this.  Under SnapshotSelf, a scan may find neither version of a row
 * whose update commits meanwhile.  GetLatestSnapshot() is refused in parallel mode, and before a
 * transaction's first query it would fix that transaction's snapshot.
 * UpdateActiveSnapshotCommandId() shows only earlier commands, and we must not call
 * CommandCounterIncrement() in the middle of a user's query.
 *
 * So we take the catalog snapshot, which is made afresh for a table that has no syscache, and
 * raise its curcid.  That is safe because RegisterSnapshot() copies a static snapshot: the Assert
 * checks that nobody else has the copy.  curcid only decides which of our own rows are visible,
 * and plays no part in snapmgr.c's tracking of xmin.
 */
Snapshot
tables_snapshot_now(Relation table)
{
	Snapshot snapshot = RegisterSnapshot(GetNonHistoricCatalogSnapshot(RelationGetRelid(table)));

	/* The catalog snapshot itself would hold our xmin back after the copy is released. */
	InvalidateCatalogSnapshot();
	Assert(snapshot->copied && snapshot->regd_count == 1 && snapshot->active_count == 0);
	snapshot->curcid = GetCurrentCommandId(false) + 1;
	return snapshot;
}

/* Open a scan of a table's primary key.  SnapshotSelf stands for tables_snapshot_now(). */
void
tables_scan_begin(TableScan *scan, TableId id, Snapshot snapshot)
{
	scan->table = tables_open(id, AccessShareLock);
	scan->index = open_primary_key(id, AccessShareLock);
	scan->owns_snapshot = snapshot == SnapshotSelf;
	scan->snapshot = scan->owns_snapshot ? tables_snapshot_now(scan->table) : snapshot;
	scan->filters = IsolationIsSerializable() && IsMVCCSnapshot(scan->snapshot);
	if (scan->filters)
		InitNonVacuumableSnapshot(scan->not_dead, GlobalVisTestFor(scan->table));
	scan->scan = NULL;
	scan->pages = 0;
	scan->slot = table_slot_create(scan->table, NULL);
	scan->context = CurrentMemoryContext;
	scan->values = scan->slot->tts_values;
	scan->nulls = scan->slot->tts_isnull;
}

/*
 * An access method that is given an MVCC snapshot takes predicate locks and checks for
 * conflicts.  So under SERIALIZABLE it is asked for every row that is not dead, and
 * is_visible applies the scan's snapshot.
 */
static Snapshot
fetching_snapshot(TableScan *scan)
{
	return scan->filters ? &scan->not_dead : scan->snapshot;
}

static bool
is_visible(TableScan *scan)
{
	return !scan->filters ||
		   table_tuple_satisfies_snapshot(scan->table, scan->slot, scan->snapshot);
}

/*
 * Restart the scan.  The leading columns of the primary key must equal the
 * keys, except that the last of the keys is compared by the given strategy.
 */
void
tables_scan_seek(TableScan *scan, int nkeys, const int64 *keys, StrategyNumber last,
				 ScanDirection direction)
{
	static const RegProcedure bigint_tests[] = {InvalidOid, F_INT8LT, F_INT8LE,
												F_INT8EQ,	F_INT8GE, F_INT8GT};
	static const RegProcedure time_tests[] = {InvalidOid,		F_TIMESTAMPTZ_LT, F_TIMESTAMPTZ_LE,
											  F_TIMESTAMPTZ_EQ, F_TIMESTAMPTZ_GE, F_TIMESTAMPTZ_GT};
	ScanKeyData tests[TABLE_MAX_KEYS];

	Assert(nkeys <= TABLE_MAX_KEYS);
	for (int i = 0; i < nkeys; i++)
	{
		StrategyNumber strategy = i == nkeys - 1 ? last : BTEqualStrategyNumber;

		ScanKeyInit(&tests[i], (AttrNumber) (i + 1), strategy,
					(scan->index->rd_opcintype[i] == INT8OID ? bigint_tests : time_tests)[strategy],
					Int64GetDatum(keys[i]));
	}
	tables_scan_restart(scan, nkeys, tests, direction);
}

/* Restart the scan, with any tests of the primary key's columns. */
void
tables_scan_restart(TableScan *scan, int nkeys, ScanKey tests, ScanDirection direction)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	if (scan->scan != NULL && scan->scan->numberOfKeys != nkeys)
	{
		index_endscan(scan->scan);
		scan->scan = NULL;
	}
	if (scan->scan == NULL)
		scan->scan = index_beginscan(scan->table, scan->index,
									 fetching_snapshot(scan) SINCE_18(NULL), nkeys, 0);
	index_rescan(scan->scan, tests, nkeys, NULL, 0);
	scan->direction = direction;
	MemoryContextSwitchTo(caller);
}

bool
tables_scan_next(TableScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	bool found;

	do
	{
		CHECK_FOR_INTERRUPTS();
		found = index_getnext_slot(scan->scan, scan->direction, scan->slot);
	} while (found && !is_visible(scan));
	if (found)
		slot_getallattrs(scan->slot);
	MemoryContextSwitchTo(caller);
	return found;
}

/*
 * Make the row at a TID the current one, if the scan can see one there.  The TID may be stale, or
 * beyond the end of the table.
 */
bool
tables_scan_fetch(TableScan *scan, ItemPointerData place)
{
	MemoryContext caller;
	bool found;

	if (!ItemPointerIsValid(&place))
		return false;
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(scan->context);
	if (ItemPointerGetBlockNumber(&place) >= scan->pages)
		scan->pages = RelationGetNumberOfBlocks(scan->table);
	found =
		ItemPointerGetBlockNumber(&place) < scan->pages &&
		table_tuple_fetch_row_version(scan->table, &place, fetching_snapshot(scan), scan->slot) &&
		is_visible(scan);
	if (found)
		slot_getallattrs(scan->slot);
	MemoryContextSwitchTo(caller);
	return found;
}

/*
 * Give the current row new values, with the same key, if its page has room for the new version.
 * That takes no index entry, and one WAL record with only the bytes from the first that differs to
 * the last.
 *
 * Otherwise the caller is to delete the row, and insert one with a greater key.  A backward scan
 * then passes at most a page of dead versions, however many an old snapshot keeps.
 */
bool
tables_scan_amend(TableScan *scan, Datum *values, bool *nulls)
{
	Relation table = scan->table;
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);
	Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(&scan->slot->tts_tid));
	List *indexes;
	bool fits;

	LockRelationOid(RelationGetRelid(table), RowExclusiveLock);
	indexes = RelationGetIndexList(table);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	fits = list_length(indexes) == 1 && tuple->t_len <= TOAST_TUPLE_THRESHOLD &&
		   MAXALIGN(tuple->t_len) <= PageGetHeapFreeSpace(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	list_free(indexes);
	if (fits)
	{
		simple_heap_update(table, &scan->slot->tts_tid, tuple SINCE_16(&(TU_UpdateIndexes){0}));

		/* Another worker may have filled the page meanwhile. */
		if (!HeapTupleIsHeapOnly(tuple))
		{
			Relation index = index_open(RelationGetRelid(scan->index), RowExclusiveLock);

			tables_index_row(table, index, values, nulls, &tuple->t_self, UNIQUE_CHECK_YES);
			index_close(index, NoLock);
		}
	}
	heap_freetuple(tuple);
	return fits;
}

void
tables_scan_delete(TableScan *scan)
{
	LockRelationOid(RelationGetRelid(scan->table), RowExclusiveLock);
	simple_heap_delete(scan->table, &scan->slot->tts_tid);
}

void
tables_scan_end(TableScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	if (scan->scan != NULL)
		index_endscan(scan->scan);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
	if (scan->owns_snapshot)
		UnregisterSnapshot(scan->snapshot);
}
