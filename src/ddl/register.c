/*
 * register.c
 *	  Telling the worker of a new view, and of what it reads.
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "catalog/dependencies.h"
#include "ddl/register.h"
#include "log/append.h"
#include "log/edition.h"
#include "storage/inputs.h"

/* Register a view and return its id.  A mark in the log says where in the order it begins. */
int64
ddl_register_view(Oid definition)
{
	const ViewDef *view = viewdef_read(definition);
	int64 id = registry_add((Registration){.kind = view->makes_stream ? KIND_STREAM : KIND_VIEW,
										   .relation = view->table,
										   .definition = definition,
										   .appends = viewdef_appends(view)});

	log_append_mark(registration_start_mark(id), TIME_MIN);
	return id;
}

static List *
columns_followed(const ViewPlan *plan, Oid table)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		const TableNode *node = lfirst(cell);

		for (int i = 0; node->relid == table && i < node->node.columns->natts; i++)
			names = list_append_unique(
				names, makeString(NameStr(TupleDescAttr(node->node.columns, i)->attname)));
	}
	return names;
}

/*
 * Capturing a table locks its writers out, as adding a foreign key or a trigger does.  So the
 * view's owner needs the right to do one of those, on each table that the view does not already
 * follow.
 */
void
ddl_check_may_capture(const ViewPlan *plan)
{
	Oid owner = plan->view->owner;
	List *inputs = NIL;
	Registration entry;
	ListCell *cell;

	if (OidIsValid(plan->view->table) && registry_find(plan->view->table, &entry))
		inputs = inputs_of_view(entry.id, SnapshotSelf);
	foreach(cell, plan->tables)
	{
		Oid table = ((const TableNode *) lfirst(cell))->relid;

		if ((registry_find(table, &entry) &&
			 (entry.kind == KIND_VIEW || inputs_find(inputs, entry.id, NULL) != NULL)) ||
			pg_class_aclcheck(table, owner, ACL_REFERENCES | ACL_TRIGGER) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(table, owner, ACL_REFERENCES, ACLMASK_ANY) == ACLCHECK_OK)
			continue;
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to follow table %s", get_rel_name(table)),
				errhint("The continuous view's owner needs REFERENCES or TRIGGER on the table, as "
						"well as SELECT."));
	}
}

void
ddl_register_inputs(int64 view, const ViewPlan *plan)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, plan->windows)
	{
		int64 source = ((const WindowNode *) lfirst(cell))->stream->id;

		edition_lock(source, ShareLock);
		if (inputs_find(inputs_of_view(view, SnapshotSelf), source, NULL) == NULL)
			inputs_add(view, source, 0, NULL);
	}

	/* Lock the tables in order of OID, so that two commands cannot deadlock on them. */
	foreach(cell, plan->tables)
		tables = list_append_unique_oid(tables, ((const TableNode *) lfirst(cell))->relid);
	list_sort(tables, list_oid_cmp);
	foreach(cell, tables)
		capture_add_reader(view, lfirst_oid(cell), columns_followed(plan, lfirst_oid(cell)));
}

static int
by_age(const ListCell *left, const ListCell *right)
{
	Oid a = ((const ViewPlan *) lfirst(left))->view->table;
	Oid b = ((const ViewPlan *) lfirst(right))->view->table;

	return (a > b) - (a < b);
}

/* The plans of the views that rest on an object, directly or not, oldest first */
List *
ddl_plans_using(Oid class, Oid object)
{
	List *plans = NIL;
	ListCell *cell;

	foreach(cell, registry_list(SnapshotSelf))
	{
		const Registration *entry = lfirst(cell);

		if (registration_is_view(entry) &&
			dependencies_include(dependencies_of(entry->definition), class, object))
			plans = lappend(plans, plan_build(viewdef_read(entry->definition), NULL));
	}
	list_sort(plans, by_age);
	return plans;
}
