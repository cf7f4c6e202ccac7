/*
 * dependencies.c
 *	  What in PostgreSQL's catalogs a definition rests on, and whether that has changed.
 *
 * A loaded view has copied the queries, owners and options of plain views, and the properties of
 * functions and aggregates.  Invalidation messages cannot say when to load it again, since every
 * ANALYZE sends some and loading is costly.  So the view keeps the versions of those catalog rows,
 * and compares them at each step.
 *
 * Versions must be taken before the plan is built.  A change in between then costs
 * a needless reload, and is not missed.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/dependencies.h"
#include "support/role.h"

/* The xmin of a syscache tuple, which this releases; 0 if there is no tuple */
static uint64
writer_of(HeapTuple tuple)
{
	TransactionId writer;

	if (!HeapTupleIsValid(tuple))
		return 0;
	writer = HeapTupleHeaderGetRawXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return writer;
}

/* One more than the columns that a relation has ever had; 0 if it is gone */
static uint64
count_fields(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	uint64 count;

	if (!HeapTupleIsValid(tuple))
		return 0;
	count = ((Form_pg_class) GETSTRUCT(tuple))->relnatts + 1;
	ReleaseSysCache(tuple);
	return count;
}

static uint64
version_of(Oid class, Oid object)
{
	Datum key = ObjectIdGetDatum(object);
	const char *name;

	if (class == ProcedureRelationId)
		return writer_of(SearchSysCache1(PROCOID, key)) << 32 |
			   writer_of(SearchSysCache1(AGGFNOID, key));
	if (class == RelationRelationId && get_rel_relkind(object) == RELKIND_VIEW)
		return writer_of(SearchSysCache1(RELOID, key)) << 32 |
			   writer_of(SearchSysCache2(RULERELNAME, key, CStringGetDatum(ViewSelectRuleName)));

	if (class == RelationRelationId && get_rel_relkind(object) != RELKIND_FOREIGN_TABLE)
		return count_fields(object);

	/* current_user shows the owner's name.  A new password should cost no reload. */
	if (class == AuthIdRelationId && (name = GetUserNameFromId(object, true)) != NULL)
		return hash_bytes_extended((const unsigned char *) name, (int) strlen(name), 0) | 1;
	return 0;
}

bool
dependencies_include(List *dependencies, Oid class, Oid object)
{
	ListCell *cell;

	foreach(cell, dependencies)
		if (((const Dependency *) lfirst(cell))->object == object &&
			((const Dependency *) lfirst(cell))->class == class)
			return true;
	return false;
}

static void
add(List **dependencies, Oid class, Oid object)
{
	Dependency *dependency;

	if (!OidIsValid(object) || dependencies_include(*dependencies, class, object))
		return;
	*dependencies = lappend(*dependencies, dependency = palloc(sizeof(Dependency)));
	*dependency = (Dependency){class, object, version_of(class, object)};
}

/* Add what an object refers to.  A relation stands for all its columns, and its row type. */
static void
add_references(List **dependencies, Relation depend, const Dependency *from)
{
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	if (from->class == RelationRelationId)
	{
		add(dependencies, TypeRelationId, get_rel_type_id(from->object));
		add(dependencies, RewriteRelationId,
			get_rewrite_oid(from->object, ViewSelectRuleName, true));
	}
	if (from->class == TypeRelationId)
		add(dependencies, RelationRelationId, get_typ_typrelid(from->object));

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(from->class));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(from->object));
	scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
		add(dependencies, ((Form_pg_depend) GETSTRUCT(tuple))->refclassid,
			((Form_pg_depend) GETSTRUCT(tuple))->refobjid);
	systable_endscan(scan);
}

/* Append an object and all that it rests on, but for those that are listed already. */
void
dependencies_add(List **dependencies, Oid class, Oid object)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	int known = list_length(*dependencies);

	add(dependencies, class, object);
	for (int i = known; i < list_length(*dependencies); i++)
		add_references(dependencies, depend, list_nth(*dependencies, i));
	table_close(depend, AccessShareLock);
}

/* The view that holds a query, its owner, and all that it rests on.  This waits for no lock. */
List *
dependencies_of(Oid definition)
{
	List *dependencies = NIL;

	dependencies_add(&dependencies, RelationRelationId, definition);
	add(&dependencies, AuthIdRelationId, role_owner_of(definition));
	return dependencies;
}

static bool
is_row_type(const Dependency *dependency)
{
	return dependency->class == RelationRelationId &&
		   get_rel_relkind(dependency->object) != RELKIND_VIEW;
}

static List *
select_versioned(List *dependencies, bool row_types)
{
	List *selected = NIL;
	ListCell *cell;

	foreach(cell, dependencies)
		if (((const Dependency *) lfirst(cell))->version != 0 &&
			is_row_type(lfirst(cell)) == row_types)
			selected = lappend(selected, lfirst(cell));
	return selected;
}

/* The dependencies that a plan copies something from */
List *
dependencies_copied(List *dependencies)
{
	return select_versioned(dependencies, false);
}

/* The composite types and tables.  A new field changes the hash of every value of such a type. */
List *
dependencies_row_types(List *dependencies)
{
	return select_versioned(dependencies, true);
}

bool
dependencies_have_changed(List *dependencies)
{
	ListCell *cell;

	foreach(cell, dependencies)
	{
		const Dependency *dependency = lfirst(cell);

		if (version_of(dependency->class, dependency->object) != dependency->version)
			return true;
	}
	return false;
}
