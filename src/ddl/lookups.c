/*
 * lookups.c
 *	  Capturing the tables that views look up.
 *
 * What a lookup reads can change without its view: a plain view is replaced, a policy is added, or
 * a table whose whole rows it reads gains a column.  The view's inputs follow in the same
 * transaction.  The worker reads as it is whatever the inputs do not cover.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "catalog/ready.h"
#include "ddl/lookups.h"
#include "ddl/register.h"
#include "plan/looked_up.h"
#include "storage/inputs.h"
#include "storage/tables.h"
#include "support/error.h"
#include "view/replace.h"

#define RIGHTS_HINT \
	"Grant the continuous view's owner REFERENCES or TRIGGER on the table, or use WITH (lookup = " \
	"'current') to read tables as they are when an event is processed."

static List *
exact_lookups(const ViewPlan *plan)
{
	return plan->view->options.lookup_current ? NIL : looked_up_relations(plan);
}

/* Why a relation cannot be captured, as a sentence; or NULL */
static const char *
find_obstacle(const LookedUp *table)
{
	Registration entry;

	if (table->obstacle != NULL)
		return psprintf("Relation \"%s\" %s.", get_rel_name(table->relid), table->obstacle);
	if (registry_find(table->relid, &entry) && entry.kind == KIND_VIEW)
		return psprintf("Relation \"%s\" is a continuous view.", get_rel_name(table->relid));
	return capture_obstacle(table->relid);
}

static void
report_current(int level, const ViewPlan *plan, const LookedUp *table, const char *obstacle)
{
	ereport(level,
			level == NOTICE
				? errmsg("\"%s\" will be looked up as it is when an event is processed",
						 get_rel_name(table->relid))
				: errmsg("continuous view \"%s\" will look \"%s\" up as it is when an event is "
						 "processed",
						 get_rel_name(plan->view->table), get_rel_name(table->relid)),
			obstacle != NULL
				? errdetail("Its changes cannot be captured. %s", obstacle)
				: errdetail("The continuous view's owner may not capture the table's changes."),
			obstacle != NULL
				? 0
				: errhint("That takes REFERENCES or TRIGGER on the table. Grant one, and "
						  "then RESET the continuous view's option \"lookup\"."));
}

/*
 * For the command that defines a view: refuse a table that its owner may not capture, and tell of
 * those that nobody can.  The owner need not even know of a table that only a policy reads.
 */
void
ddl_check_lookups(const ViewPlan *plan)
{
	Registration view = {0};
	ListCell *cell;

	if (OidIsValid(plan->view->table))
		registry_find(plan->view->table, &view);
	foreach(cell, exact_lookups(plan))
	{
		const LookedUp *table = lfirst(cell);
		const char *obstacle = find_obstacle(table);

		if (obstacle == NULL && ddl_may_capture(view.id, plan->view->owner, table->relid))
			continue;
		if (obstacle == NULL && !table->for_policy)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied to capture table %s", get_rel_name(table->relid)),
					errdetail("An event looks a table up as it was when the event came, which "
							  "takes a log of the table's changes."),
					errhint(RIGHTS_HINT));
		report_current(NOTICE, plan, table, obstacle);
	}
}

/* The LookedUps that are to be among a view's inputs */
List *
ddl_captured_lookups(int64 view, const ViewPlan *plan)
{
	List *tables = exact_lookups(plan);
	ListCell *cell;

	foreach(cell, tables)
		if (find_obstacle(lfirst(cell)) != NULL ||
			!ddl_may_capture(view, plan->view->owner, ((const LookedUp *) lfirst(cell))->relid))
			tables = foreach_delete_current(tables, cell);
	return tables;
}

/* A worker reads a view's sources only when it meets it anew, as after RESUME. */
static void
replace_inputs(Registration *entry, const ViewPlan *plan)
{
	ddl_replace_inputs(entry->id, plan, true);
	view_announce_change(entry);
}

/* A view of version 0.1 has captured none of the tables that it looks up. */
static void
adopt_lookups(void *arg)
{
	Registration *entry = arg;
	ViewDef *view = viewdef_read(entry->definition);
	const ViewPlan *plan = plan_build(view, NULL);
	List *tables = exact_lookups(plan);
	ListCell *cell;

	foreach(cell, tables)
	{
		const LookedUp *table = lfirst(cell);

		if (table->for_policy || find_obstacle(table) != NULL ||
			ddl_may_capture(entry->id, view->owner, table->relid))
			continue;
		report_current(WARNING, plan, table, NULL);
		view->options.lookup_current = true;
	}
	if (tables != NIL && view->options.lookup_current)
		viewdef_set_options(entry->definition,
							lappend(list_delete_ptr(view->stored_options,
													options_find(view->stored_options, "lookup")),
									makeDefElem("lookup", (Node *) makeString("current"), -1)));
	if (tables != NIL && !ddl_inputs_are_current(entry->id, plan))
		replace_inputs(entry, plan);
}

/* After an upgrade or a restore, when no worker has run the views yet */
void
ddl_adopt_lookups(void)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, tables_up_to_date() ? registry_list(SnapshotSelf) : NIL)
	{
		Registration *entry = lfirst(cell);
		const ErrorData *error =
			registration_is_view(entry) ? error_catch(adopt_lookups, entry) : NULL;

		if (error != NULL)
			ereport(WARNING, errcode(error->sqlerrcode),
					errmsg("could not capture what continuous view \"%s\" looks up: %s",
						   get_rel_name(entry->relation), error->message));
	}
}

/* Bring a view's inputs up to what its lookups now read. */
static void
follow_view(const ViewPlan *plan)
{
	List *tables = exact_lookups(plan);
	List *captured;
	Registration entry;
	ListCell *cell;

	registry_find(plan->view->table, &entry);
	captured = ddl_captured_lookups(entry.id, plan);
	foreach(cell, list_length(captured) < list_length(tables) ? tables : NIL)
	{
		const LookedUp *table = lfirst(cell);
		const char *obstacle = find_obstacle(table);

		if (obstacle != NULL || !ddl_may_capture(entry.id, plan->view->owner, table->relid))
			report_current(WARNING, plan, table, obstacle);
	}
	LockRelationOid(entry.relation, ShareRowExclusiveLock);
	if (registry_find(entry.relation, &entry))
		replace_inputs(&entry, plan);
}

/* The relation of which a command may have changed what a lookup reads, or NULL */
static const RangeVar *
find_changed(const Node *command)
{
	const DropStmt *drop = (const DropStmt *) command;
	ListCell *cell;

	if (IsA(command, ViewStmt) && ((const ViewStmt *) command)->replace)
		return ((const ViewStmt *) command)->view;
	if (IsA(command, RuleStmt) && ((const RuleStmt *) command)->event == CMD_SELECT)
		return ((const RuleStmt *) command)->relation;
	if (IsA(command, CreatePolicyStmt))
		return ((const CreatePolicyStmt *) command)->table;
	if (IsA(command, AlterPolicyStmt))
		return ((const AlterPolicyStmt *) command)->table;
	if (IsA(command, DropStmt) && drop->removeType == OBJECT_POLICY)
		return makeRangeVarFromNameList(list_delete_last(list_copy(linitial(drop->objects))));
	foreach(cell, IsA(command, AlterTableStmt) ? ((const AlterTableStmt *) command)->cmds : NIL)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AddColumn ||
			lfirst_node(AlterTableCmd, cell)->subtype == AT_EnableRowSecurity ||
			lfirst_node(AlterTableCmd, cell)->subtype == AT_DisableRowSecurity)
			return ((const AlterTableStmt *) command)->relation;
	return NULL;
}

/* The plans of the views that read a plain view, or that capture a table */
static List *
plans_reading(Oid relid)
{
	List *plans = NIL;
	Registration entry;
	ListCell *cell;

	if (get_rel_relkind(relid) == RELKIND_VIEW)
		return ddl_plans_using(RelationRelationId, relid);
	foreach(cell, registry_find(relid, &entry) ? inputs_of_source(entry.id) : NIL)
		if (((const Input *) lfirst(cell))->column_id == 0 &&
			registry_find_id(((const Input *) lfirst(cell))->view, SnapshotSelf, &entry))
			plans = lappend(plans, plan_build(viewdef_read(entry.definition), NULL));
	return plans;
}

/* A cascade may have dropped a policy, and with it a table that only the policy read. */
static void
follow_cascade(void)
{
	List *views = NIL;
	Registration entry;
	ListCell *cell;

	foreach(cell, inputs_of_view(0, SnapshotSelf))
	{
		const Input *input = lfirst(cell);

		if (input->column_id == 0 && !registry_find_id(input->source, SnapshotSelf, &entry) &&
			registry_find_id(input->view, SnapshotSelf, &entry))
			views = list_append_unique_oid(views, entry.definition);
	}
	foreach(cell, views)
		follow_view(plan_build(viewdef_read(lfirst_oid(cell)), NULL));
}

static bool
may_cascade_from_table(const Node *command)
{
	const DropStmt *drop = (const DropStmt *) command;

	return IsA(command, DropOwnedStmt) ||
		   (IsA(command, DropStmt) && drop->behavior == DROP_CASCADE &&
			(drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_SCHEMA));
}

/* After a command has run */
void
ddl_follow_lookups(const Node *command)
{
	const RangeVar *name = find_changed(command);
	Registration entry;
	ListCell *cell;
	Oid relid;

	if ((name == NULL && !may_cascade_from_table(command)) || !ready_is_set() ||
		!tables_up_to_date())
		return;
	CommandCounterIncrement();
	if (name == NULL)
		follow_cascade();
	relid = name != NULL ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	if (!OidIsValid(relid) || (registry_find(relid, &entry) && entry.kind != KIND_TABLE))
		return;
	foreach(cell, plans_reading(relid))
		if (registry_find(((const ViewPlan *) lfirst(cell))->view->table, &entry) &&
			!ddl_inputs_are_current(entry.id, lfirst(cell)))
			follow_view(lfirst(cell));
}
