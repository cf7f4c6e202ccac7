/*
 * registry.c
 *	  Which relations are streams, continuous views and captured tables, and their ids.
 *
 * Definitions live in PostgreSQL's catalogs, where their owners can change them.  The id that
 * gives access to stored data lives here, where they cannot.  Ids are random, so that none is used
 * again while data under it awaits removal.
 *
 * An entry changes only under a lock that keeps the worker off its object.
 * Whoever changes one tells the worker, with log_append_definitions_changed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/registry.h"
#include "storage/tables.h"

static void
from_row(const Datum *values, const bool *nulls, Registration *entry)
{
	entry->id = DatumGetInt64(values[REGISTRY_ID]);
	entry->kind = DatumGetChar(values[REGISTRY_KIND]);
	entry->relation = DatumGetObjectId(values[REGISTRY_RELATION]);
	entry->definition =
		nulls[REGISTRY_DEFINITION] ? InvalidOid : DatumGetObjectId(values[REGISTRY_DEFINITION]);
	entry->appends = DatumGetBool(values[REGISTRY_APPENDS]);
	entry->paused = DatumGetBool(values[REGISTRY_PAUSED]);
	entry->resumes = DatumGetInt32(values[REGISTRY_RESUMES]);
}

static void
insert_entry(const Registration *entry)
{
	Datum values[REGISTRY_COLUMNS] = {
		Int64GetDatum(entry->id),		   CharGetDatum((char) entry->kind),
		ObjectIdGetDatum(entry->relation), ObjectIdGetDatum(entry->definition),
		BoolGetDatum(entry->appends),	   BoolGetDatum(entry->paused),
		Int32GetDatum(entry->resumes)};
	bool nulls[REGISTRY_COLUMNS] = {[REGISTRY_DEFINITION] = !registration_is_view(entry)};

	tables_insert(TABLE_REGISTRY, values, nulls);
	CommandCounterIncrement();
}

/*
 * A new id, for an entry or a trigger.  It is odd, which leaves the even ids for marks: see
 * registration_start_mark().
 */
int64
registry_new_id(void)
{
	int64 id;

	if (!pg_strong_random(&id, sizeof(id)))
		elog(ERROR, "could not generate a random id");
	return (id & PG_INT64_MAX) | 1;
}

/* Give an entry its id, and return that. */
int64
registry_add(Registration entry)
{
	entry.id = registry_new_id();
	insert_entry(&entry);
	return entry.id;
}

void
registry_remove(int64 id)
{
	tables_delete(TABLE_REGISTRY, 1, &id, BTEqualStrategyNumber);
}

void
registry_update(const Registration *entry)
{
	registry_remove(entry->id);
	insert_entry(entry);
}

/*
 * Find the entry for a stream, a table or a view's query.  Like a
 * system catalog lookup, this sees the latest state, whatever our snapshot.
 */
bool
registry_find(Oid relid, Registration *entry)
{
	bool is_query = get_rel_relkind(relid) == RELKIND_VIEW;
	Relation table;
	SnapshotData not_dead = {0};
	Snapshot snapshot;
	SysScanDesc scan;
	ScanKeyData key;
	HeapTuple tuple;
	Oid index;

	if (!tables_installed())
		return false;

	table = tables_open(TABLE_REGISTRY, AccessShareLock);
	index = get_relname_relid(is_query ? "registry_definition_key" : "registry_relation_key",
							  RelationGetNamespace(table));
	ScanKeyInit(&key, 1 + (is_query ? REGISTRY_DEFINITION : REGISTRY_RELATION),
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	snapshot = tables_snapshot_now(table);

	/* A scan under the snapshot itself would take predicate locks: see tables.c. */
	InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(table));
	scan = systable_beginscan(table, index, OidIsValid(index), &not_dead, 1, &key);
	do
		tuple = systable_getnext(scan);
	while (tuple != NULL && !table_tuple_satisfies_snapshot(table, scan->slot, snapshot));
	if (tuple != NULL)
	{
		Datum values[REGISTRY_COLUMNS];
		bool nulls[REGISTRY_COLUMNS];

		heap_deform_tuple(tuple, RelationGetDescr(table), values, nulls);
		from_row(values, nulls, entry);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
	return tuple != NULL;
}

static List *
read_entries(Snapshot snapshot, int nkeys, const int64 *id)
{
	List *entries = NIL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REGISTRY, snapshot);
	tables_scan_seek(&scan, nkeys, id, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		entries = lappend(entries, palloc(sizeof(Registration)));
		from_row(scan.values, scan.nulls, llast(entries));
	}
	tables_scan_end(&scan);
	return entries;
}

bool
registry_find_id(int64 id, Snapshot snapshot, Registration *entry)
{
	List *entries = read_entries(snapshot, 1, &id);

	if (entries != NIL)
		*entry = *(Registration *) linitial(entries);
	return entries != NIL;
}

/* Every entry, in order of id. */
List *
registry_list(Snapshot snapshot)
{
	return read_entries(snapshot, 0, NULL);
}
