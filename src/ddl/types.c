/*
 * types.c
 *	  Refusing the changes to a type that would spoil the values stored of it.
 *
 * PostgreSQL looks after the values in tables' columns.  It believes that a foreign
 * table stores nothing, and knows nothing of the log or of views' state.  Those hold
 * composites by position, and an anonymous record names the types and collations of
 * its fields.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/register.h"
#include "ddl/types.h"
#include "plan/layout.h"
#include "plan/level.h"
#include "storage/inputs.h"
#include "storage/registry.h"

#define VIEW_HINT "Drop the continuous view first, and create it again afterwards."

bool (*ddl_rebuild_view)(const ViewPlan *plan);

/* The types and collations that the fields of a query's anonymous records can have */
typedef struct Fields
{
	List *types;
	List *collations;
} Fields;

/* Are the values of a column in the log?  "kind" is that of the relations to consider, or 0. */
static bool
stores_column(Oid relid, int attnum, RegisteredKind kind)
{
	Registration entry;

	if (!registry_find(relid, &entry) || (kind != 0 && entry.kind != kind))
		return false;
	return entry.kind != KIND_TABLE ||
		   (attnum > 0 && inputs_find(inputs_of_source(entry.id), entry.id,
									  get_attname(relid, (AttrNumber) attnum, false)) != NULL);
}

/* A stream, a continuous view or a followed table that has the type anywhere within a column */
static Oid
source_using_type(Oid type, RegisteredKind kind)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	Oid source = InvalidOid;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL, 2, keys);
	while (!OidIsValid(source) && (tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			source = source_using_type(user->objid, kind);
		else if (user->classid == RelationRelationId &&
				 stores_column(user->objid, user->objsubid, kind))
			source = user->objid;
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
				 OidIsValid(get_rel_type_id(user->objid)))
			source = source_using_type(get_rel_type_id(user->objid), kind);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return source;
}

static void
add_field(Fields *fields, Oid type, Oid collation)
{
	fields->types = list_append_unique_oid(fields->types, type);
	fields->collations = list_append_unique_oid(fields->collations, collation);
}

/* A record is made of expressions, of a subquery's columns, or of a function's OUT parameters. */
static bool
note_fields(Node *node, void *fields)
{
	TupleDesc shape = IsA(node, FuncExpr) && exprType(node) == RECORDOID
						  ? get_expr_result_tupdesc(node, true)
						  : NULL;
	ListCell *cell;

	foreach(cell, IsA(node, RowExpr) ? ((RowExpr *) node)->args : NIL)
		add_field(fields, exprType(lfirst(cell)), exprCollation(lfirst(cell)));
	if (IsA(node, TargetEntry) || IsA(node, Var))
	{
		Node *value = IsA(node, Var) ? node : (Node *) ((TargetEntry *) node)->expr;

		add_field(fields, exprType(value), exprCollation(value));
	}
	for (int i = 0; shape != NULL && i < shape->natts; i++)
		add_field(fields, TupleDescAttr(shape, i)->atttypid, TupleDescAttr(shape, i)->attcollation);
	return false;
}

/* Empty unless the view stores anonymous records */
static Fields
stored_fields(const ViewPlan *plan)
{
	Fields fields = {0};
	ListCell *cell;

	if (!list_member_oid(layout_with_parts(layout_types(plan)), RECORDOID))
		return fields;
	sources_any_node((Node *) plan->view->query, note_fields, &fields);

	/* Only the plan spells out the whole row of a join or of a window. */
	foreach(cell, plan->nodes)
		sources_any_node(node_expressions(lfirst(cell)), note_fields, &fields);
	return fields;
}

/*
 * Refuse a change to a type whose values we store.  This is called before a field's type is
 * changed, and after a field is dropped.
 */
void
ddl_check_type_change(Oid type)
{
	Oid source = OidIsValid(type) ? source_using_type(type, 0) : InvalidOid;
	Registration entry;
	ListCell *cell;

	if (OidIsValid(source) && registry_find(source, &entry))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot alter type %s because %s \"%s\" uses it", format_type_be(type),
					   entry.kind == KIND_STREAM ? "stream"
					   : entry.kind == KIND_VIEW ? "continuous view"
												 : "followed table",
					   get_rel_name(source)),
				errdetail("The rows that are stored for it would become unreadable."),
				errhint(entry.kind == KIND_STREAM ? "Create a new stream with a new type."
												  : VIEW_HINT));

	foreach(cell, OidIsValid(type) ? ddl_plans_using(TypeRelationId, type) : NIL)
	{
		const ViewPlan *plan = lfirst(cell);

		if (list_member_oid(
				layout_with_parts(list_concat(layout_types(plan), stored_fields(plan).types)),
				type))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot alter type %s because continuous view \"%s\" uses it",
						   format_type_be(type), get_rel_name(plan->view->table)),
					errdetail("The values in the view's state would become unreadable."),
					errhint(VIEW_HINT));
	}
}

/*
 * Refuse to add or rename a field of a row type that a captured column uses.  That changes every
 * value of the type, and fires no trigger.
 */
void
ddl_check_field_change(Oid relid)
{
	Oid type = OidIsValid(relid) ? get_rel_type_id(relid) : InvalidOid;
	Oid table = OidIsValid(type) ? source_using_type(type, KIND_TABLE) : InvalidOid;

	if (OidIsValid(table))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot alter type %s because followed table \"%s\" uses it",
					   format_type_be(type), get_rel_name(table)),
				errhint("Drop the continuous views that read such a column first."));
}

/*
 * Refuse to validate a constraint on a domain that a stream uses.  PostgreSQL would check only
 * tables, and stored events might violate it.
 */
void
ddl_check_domain_constraint(Oid domain)
{
	Oid stream = source_using_type(domain, KIND_STREAM);

	if (OidIsValid(stream))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot check the stored events of stream \"%s\" against a constraint",
					   get_rel_name(stream)),
				errdetail("The stream uses domain %s.", format_type_be(domain)),
				errhint("A CHECK constraint that is NOT VALID applies to new events only."));
}

/* Is "object" among the types or collations in "named", or the schema of one of them? */
static bool
names_object(List *named, Oid class, const ObjectAddress *object)
{
	ListCell *cell;

	foreach(cell, named)
		if (OidIsValid(lfirst_oid(cell)) &&
			(object->classId == NamespaceRelationId
				 ? get_object_namespace(&(ObjectAddress){class, lfirst_oid(cell), 0}) ==
					   object->objectId
				 : object->classId == class && object->objectId == lfirst_oid(cell)))
			return true;
	return false;
}

/*
 * A type, a collation or a schema has been renamed or moved.  If a view's stored anonymous records
 * have the old name, have the view rebuilt, or else refuse.
 */
void
ddl_check_renamed(const ObjectAddress *object)
{
	ListCell *cell;

	foreach(cell, ddl_plans_using(object->classId, object->objectId))
	{
		const ViewPlan *plan = lfirst(cell);
		Fields fields = stored_fields(plan);

		if ((names_object(layout_with_parts(fields.types), TypeRelationId, object) ||
			 names_object(fields.collations, CollationRelationId, object)) &&
			!ddl_rebuild_view(plan))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot rename or move an object that continuous view \"%s\" knows by name",
					   get_rel_name(plan->view->table)),
				errdetail("The view's state holds anonymous records, which name the types and "
						  "collations of their fields, and a rebuild would lose history."),
				errhint(VIEW_HINT));
	}
}
