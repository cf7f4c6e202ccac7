/*
 * family.c
 *	  A table's descendants, and its ancestors that are captured.
 *
 * A partition counts as attached until DETACH CONCURRENTLY has finished.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "storage/inputs.h"

/* A table's children or its parents.  A NULL snapshot is the catalogs' own. */
static List *
find_relatives(Oid table, bool children, Snapshot snapshot)
{
	Relation inherits = table_open(InheritsRelationId, AccessShareLock);
	List *relatives = NIL;
	SysScanDesc scan;
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, children ? Anum_pg_inherits_inhparent : Anum_pg_inherits_inhrelid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
	scan =
		systable_beginscan(inherits, children ? InheritsParentIndexId : InheritsRelidSeqnoIndexId,
						   true, snapshot, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT(tuple);

		relatives = lappend_oid(relatives, children ? link->inhrelid : link->inhparent);
	}
	systable_endscan(scan);
	table_close(inherits, AccessShareLock);
	return relatives;
}

List *
capture_parents(Oid table)
{
	return find_relatives(table, false, NULL);
}

/* A table and its descendants.  Each is locked before its children are looked up. */
List *
capture_members(Oid table, Snapshot snapshot, LOCKMODE mode)
{
	List *members = list_make1_oid(table);
	ListCell *cell;

	foreach(cell, members)
	{
		Oid member = lfirst_oid(cell);

		if (mode != NoLock)
			LockRelationOid(member, mode);
		if (get_rel_name(member) == NULL)
			members = foreach_delete_current(members, cell);
		else if (get_rel_relkind(member) == RELKIND_PARTITIONED_TABLE)
			members = list_concat(members, find_relatives(member, true, snapshot));
		else
			members = list_concat_unique_oid(members, find_relatives(member, true, snapshot));
	}
	return members;
}

/*
 * The Registrations of the captured tables that a relation is a member of.  If "child" is valid,
 * answer as if its parents were its_parents; that gives the sources before an ALTER.
 */
List *
capture_sources_if(Oid member, Oid child, List *its_parents)
{
	List *ancestors = list_make1_oid(member);
	List *sources = NIL;

	for (int i = 0; i < list_length(ancestors); i++)
	{
		Oid table = list_nth_oid(ancestors, i);
		List *parents = table == child ? its_parents : capture_parents(table);
		Registration entry;

		if (registry_find(table, &entry) && entry.kind == KIND_TABLE)
			sources = lappend(sources, memcpy(palloc(sizeof(entry)), &entry, sizeof(entry)));
		ancestors = list_concat_unique_oid(ancestors, parents);
	}
	return sources;
}

List *
capture_sources_of(Oid member)
{
	return capture_sources_if(member, InvalidOid, NIL);
}

/* The table of a source's oldest view, so that an error names the same one each time */
Oid
capture_oldest_reader(int64 source)
{
	Oid oldest = InvalidOid;
	Registration reader;
	ListCell *cell;

	foreach(cell, inputs_of_source(source))
		if (registry_find_id(((const Input *) lfirst(cell))->view, SnapshotSelf, &reader) &&
			(!OidIsValid(oldest) || reader.relation < oldest))
			oldest = reader.relation;
	if (!OidIsValid(oldest))
		elog(ERROR, "a captured table has no reader");
	return oldest;
}
