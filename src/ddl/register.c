/*
 * register.c
 *	  Telling the worker of a new view, and of what it reads.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "catalog/dependencies.h"
#include "ddl/function.h"
#include "ddl/lookups.h"
#include "ddl/register.h"
#include "log/append.h"
#include "plan/looked_up.h"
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

static bool
is_followed(const ViewPlan *plan, Oid table)
{
	ListCell *cell;

	foreach(cell, plan->tables)
		if (((const TableNode *) lfirst(cell))->relid == table)
			return true;
	return false;
}

/*
 * The names of the columns that a plan follows of a table, and that some LookedUps have.  If the
 * followed table is among the Inputs "kept", their columns stand for those of the plan.
 */
static List *
columns_captured(const ViewPlan *plan, List *lookups, List *kept, Oid table)
{
	List *names = NIL;
	Registration source;
	ListCell *cell;

	if (!is_followed(plan, table) || !registry_find(table, &source) ||
		inputs_find(kept, source.id, NULL) == NULL)
		names = plan_followed_columns(plan, table);
	else
		foreach(cell, kept)
		{
			Input *input = lfirst(cell);

			if (input->source == source.id && input->column_id != 0)
				names = lappend(names, makeString(NameStr(input->column_name)));
		}
	foreach(cell, lookups)
		if (((const LookedUp *) lfirst(cell))->relid == table)
			names = list_concat_unique(names, ((const LookedUp *) lfirst(cell))->columns);
	return names;
}

/* They are in order of OID, so that two commands cannot deadlock on their locks. */
static List *
tables_captured(const ViewPlan *plan, List *lookups)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, plan->tables)
		tables = list_append_unique_oid(tables, ((const TableNode *) lfirst(cell))->relid);
	foreach(cell, lookups)
		tables = list_append_unique_oid(tables, ((const LookedUp *) lfirst(cell))->relid);
	list_sort(tables, list_oid_cmp);
	return tables;
}

/*
 * Capturing a table locks its writers out, as adding a foreign key or a trigger does.  So a view's
 * owner needs the right to do one of those, unless the table is already captured for the view.
 * "view" is 0 for a new one.
 */
bool
ddl_may_capture(int64 view, Oid owner, Oid table)
{
	Registration entry;

	if (registry_find(table, &entry) &&
		(entry.kind == KIND_VIEW ||
		 (view != 0 && inputs_find(inputs_of_view(view, SnapshotSelf), entry.id, NULL) != NULL)))
		return true;
	return pg_class_aclcheck(table, owner, ACL_REFERENCES | ACL_TRIGGER) == ACLCHECK_OK ||
		   pg_attribute_aclcheck_all(table, owner, ACL_REFERENCES, ACLMASK_ANY) == ACLCHECK_OK;
}

void
ddl_check_may_capture(const ViewPlan *plan)
{
	Registration view = {0};
	ListCell *cell;

	if (OidIsValid(plan->view->table))
		registry_find(plan->view->table, &view);
	foreach(cell, plan->tables)
	{
		Oid table = ((const TableNode *) lfirst(cell))->relid;

		if (!ddl_may_capture(view.id, plan->view->owner, table))
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to follow table %s", get_rel_name(table)),
				errhint("The continuous view's owner needs REFERENCES or TRIGGER on the table, as "
						"well as SELECT."));
	}
}

/*
 * Refuse a query that reads the view's own result, directly or not.  Each source is locked, so
 * that no concurrent replacement can complete a cycle.
 */
void
ddl_check_not_circular(const ViewPlan *plan)
{
	List *relations = NIL;
	Registration entry;
	ListCell *cell;
	ListCell *input;

	foreach(cell, plan->windows)
		relations = lappend_oid(relations, ((const WindowNode *) lfirst(cell))->stream->relid);
	foreach(cell, plan->tables)
		relations = lappend_oid(relations, ((const TableNode *) lfirst(cell))->relid);
	foreach(cell, relations)
	{
		if (lfirst_oid(cell) == plan->view->table)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("continuous view \"%s\" would read its own result",
						   get_rel_name(plan->view->table)),
					errhint("Read its sources, and not the view or those built on it."));
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		if (!registry_find(lfirst_oid(cell), &entry))
			continue;
		foreach(input, inputs_of_view(entry.id, SnapshotSelf))
			if (registry_find_id(((const Input *) lfirst(input))->source, SnapshotSelf, &entry))
				relations = list_append_unique_oid(relations, entry.relation);
	}
}

static void
add_inputs(int64 view, const ViewPlan *plan, List *lookups, List *kept)
{
	Registration entry;
	ListCell *cell;

	if (registry_find_id(view, SnapshotSelf, &entry))
		function_lock_called(entry.definition);
	foreach(cell, plan->windows)
	{
		int64 source = ((const WindowNode *) lfirst(cell))->stream->id;

		if (inputs_find(inputs_of_view(view, SnapshotSelf), source, NULL) == NULL)
			inputs_add(view, source, 0, NULL);
	}
	foreach(cell, tables_captured(plan, lookups))
		capture_add_reader(view, lfirst_oid(cell),
						   columns_captured(plan, lookups, kept, lfirst_oid(cell)));
}

void
ddl_register_inputs(int64 view, const ViewPlan *plan)
{
	add_inputs(view, plan, ddl_captured_lookups(view, plan), NIL);
}

/*
 * Register a plan's inputs in place of a view's old ones.  Meanwhile those are kept under a spare
 * id, or capture_add_reader() could give a column another id than it has in the log.
 *
 * The columns of a followed table may change only along with a rebuild, or the view could take
 * changes that were logged without them.  So any other caller asks for "lookups_only", and leaves
 * the columns of a new policy to view/policies.c.
 */
void
ddl_replace_inputs(int64 view, const ViewPlan *plan, bool lookups_only)
{
	List *lookups = ddl_captured_lookups(view, plan);
	List *inputs = inputs_of_view(view, SnapshotSelf);
	int64 spare = registration_start_mark(view);
	ListCell *cell;

	foreach(cell, inputs)
	{
		const Input *input = lfirst(cell);

		inputs_add(spare, input->source, input->column_id,
				   input->column_id != 0 ? NameStr(input->column_name) : NULL);
	}
	inputs_remove(view);
	add_inputs(view, plan, lookups, lookups_only ? inputs : NIL);
	inputs_remove(spare);
	foreach(cell, inputs)
		if (((const Input *) lfirst(cell))->column_id == 0)
			capture_release(((const Input *) lfirst(cell))->source);
}

/* Would ddl_replace_inputs(), with "lookups_only", leave the inputs as they are? */
bool
ddl_inputs_are_current(int64 view, const ViewPlan *plan)
{
	List *lookups = ddl_captured_lookups(view, plan);
	List *inputs = inputs_of_view(view, SnapshotSelf);
	Registration source;
	int surplus = 0;
	ListCell *table;
	ListCell *cell;

	foreach(cell, inputs)
		surplus +=
			registry_find_id(((const Input *) lfirst(cell))->source, SnapshotSelf, &source) &&
			source.kind != KIND_STREAM;
	foreach(table, tables_captured(plan, lookups))
	{
		List *names = columns_captured(plan, lookups, inputs, lfirst_oid(table));

		if (!registry_find(lfirst_oid(table), &source) ||
			inputs_find(inputs, source.id, NULL) == NULL)
			return false;
		foreach(cell, names)
			if (inputs_find(inputs, source.id, strVal(lfirst(cell))) == NULL)
				return false;
		surplus -= 1 + list_length(names);
	}
	return surplus == 0;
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
