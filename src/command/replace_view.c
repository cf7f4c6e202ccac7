/*
 * replace_view.c
 *	  CREATE OR REPLACE CONTINUOUS VIEW, where the view exists; and changing its options.
 *
 * The table stays, and so does the view's id, with all that is stored under it.  The definition
 * and the inputs change in this transaction.  view/replace.c decides what the worker is to do
 * about the table's rows and the state.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "command/execute.h"
#include "command/replace_view.h"
#include "command/view_query.h"
#include "command/view_table.h"
#include "ddl/lookups.h"
#include "ddl/register.h"
#include "view/replace.h"

#define COLUMNS_HINT "A replacement can only add columns, at the end."

static void
check_output_kind(const ViewDef *before, const ViewDef *after)
{
	if ((before->output == OUTPUT_TABLE) != (after->output == OUTPUT_TABLE) ||
		(before->output == OUTPUT_CHANGES) != (after->output == OUTPUT_CHANGES))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("cannot change the stream operator of continuous view \"%s\"",
				   get_rel_name(before->table)),
			errhint("Only ISTREAM, DSTREAM and RSTREAM, whose tables have the same columns, can "
					"replace each other."));
}

static void
check_column(Form_pg_attribute old_column, Form_pg_attribute new_column)
{
	const char *name = NameStr(old_column->attname);

	if (strcmp(name, NameStr(new_column->attname)) != 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("cannot change the name of column \"%s\" to \"%s\"", name,
				   NameStr(new_column->attname)),
			errhint(COLUMNS_HINT " To rename one, use ALTER CONTINUOUS VIEW ... RENAME COLUMN."));
	if (old_column->atttypid != new_column->atttypid ||
		old_column->atttypmod != new_column->atttypmod)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("cannot change the type of column \"%s\" from %s to %s", name,
					   format_type_with_typemod(old_column->atttypid, old_column->atttypmod),
					   format_type_with_typemod(new_column->atttypid, new_column->atttypmod)),
				errhint(COLUMNS_HINT));
	if (old_column->attcollation != new_column->attcollation)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("cannot change the collation of column \"%s\"", name),
				errhint(COLUMNS_HINT));
}

/* Returns the ColumnDefs that the table is to gain. */
static List *
check_columns(const Redefinition *change, List *names)
{
	int ncolumns = plan_result(change->before)->columns->natts;
	TupleDesc columns = view_table_name_columns(change->after, names);
	Relation table = table_open(change->entry.relation, NoLock);
	int natts = RelationGetNumberOfAttributes(table);

	if (plan_result(change->after)->columns->natts < ncolumns)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("cannot drop columns from continuous view \"%s\"",
					   RelationGetRelationName(table)),
				errhint(COLUMNS_HINT));
	for (int i = 0; i < ncolumns; i++)
	{
		int place = viewdef_place(change->after->view, i);

		check_column(TupleDescAttr(RelationGetDescr(table), place), TupleDescAttr(columns, place));
	}
	table_close(table, NoLock);
	return list_copy_tail(view_table_define_columns(columns), natts);
}

static void
add_columns(const Statement *statement, Oid table, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
		execute_alter_table(statement, table, AT_AddColumn, NULL, lfirst(cell));
}

/*
 * Store the new query in place of the old.  The old one is unregistered first, or ddl/hooks.c
 * would take its drop for a drop of the continuous view.
 */
static void
replace_definition(const Statement *statement, Registration *entry, Node *query,
				   const ViewPlan *plan)
{
	ObjectAddress old_query = {RelationRelationId, entry->definition, 0};

	entry->definition = InvalidOid;
	registry_update(entry);
	performDeletion(&old_query, DROP_RESTRICT, 0);
	entry->definition = view_query_store(statement, query, plan);
	ATExecChangeOwner(entry->definition, plan->view->owner, true, AccessExclusiveLock);
	CommandCounterIncrement();
}

/*
 * Before the new query is planned, give its ViewDef the old view's table, owner and order of
 * columns.
 */
void
replace_view_begin(const Registration *entry, ViewDef *view)
{
	const ViewDef *before = viewdef_read(entry->definition);
	int ncolumns = ExecCleanTargetListLength(before->query->targetList);

	check_output_kind(before, view);
	view->table = before->table;
	view->owner = before->owner;

	/* Running a definition of version 0.1 again must not ask for a rebuild. */
	if (!before->options.revises_sequences && !view->options.force &&
		plan_has_sequences(plan_build(before, NULL)))
	{
		view->options.revises_sequences = false;
		view->stored_options = list_delete_ptr(
			view->stored_options, options_find(view->stored_options, OPTION_REVISES_SEQUENCES));
	}
	if (view->output == OUTPUT_TABLE)
		return;
	view->options.first_columns = viewdef_added_place(before, ncolumns);
	view->stored_options =
		lappend(view->stored_options,
				makeDefElem(OPTION_FIRST_COLUMNS,
							(Node *) makeString(psprintf("%d", view->options.first_columns)), -1));
}

/*
 * Replace a view's query with a planned one.  The worker may run the view until we take
 * AccessExclusiveLock below.
 */
void
replace_view_finish(const Statement *statement, const Registration *entry,
					const CreateTableAsStmt *parsed, const ViewPlan *plan)
{
	Redefinition change = {*entry, plan_build(viewdef_read(entry->definition), NULL), plan,
						   .force = plan->view->options.force};
	List *columns = check_columns(&change, parsed->into->colNames);

	Assert(CheckRelationOidLockedByMe(entry->relation, ShareUpdateExclusiveLock, true));
	view_table_check_retention(statement, plan);
	ddl_check_not_circular(change.after);
	change.change = plan_compare_queries(change.before, plan);
	view_replace_await_tables(&change);
	LockRelationOid(entry->relation, AccessExclusiveLock);

	/* Read the entry again: the worker may have rebuilt the view, which changes "resumes". */
	registry_find(entry->relation, &change.entry);
	view_replace_record(&change);

	/* State that is carried over was computed under the old settings, so keep those. */
	if (change.change != QUERY_DIFFERS)
		unconstify(ViewDef *, plan->view)->settings = change.before->view->settings;
	add_columns(statement, entry->relation, columns);
	replace_definition(statement, &change.entry, parsed->query, plan);
	view_announce_change(&change.entry);
	ddl_replace_inputs(entry->id, plan, false);
	view_table_index_for_retention(statement, plan);
}

/* Give a view a new and complete list of options. */
void
replace_view_options(const Statement *statement, const Registration *entry, List *options)
{
	const ViewDef *before = viewdef_read(entry->definition);
	ViewDef after = *before;
	Redefinition change = {*entry, plan_build(before, NULL), .change = QUERY_SAME};
	OptionChange effect;

	Assert(CheckRelationOidLockedByMe(entry->relation, ShareRowExclusiveLock, true));
	after.stored_options = options;
	after.options = options_for_view(statement->pstate, options);
	change.after = plan_build(&after, NULL);
	change.force = after.options.force;
	view_table_check_retention(statement, change.after);

	/* With emit = 'final' a table above an aggregate is looked up; otherwise it is followed. */
	effect = options_compare(&before->options, &after.options);
	if (effect == OPTION_CHANGES_INPUTS)
	{
		view_query_rehearse(change.after);
		ddl_check_not_circular(change.after);
		view_replace_await_tables(&change);
	}
	else if (before->options.lookup_current && !after.options.lookup_current)
		ddl_check_lookups(change.after);

	/* Wait for dumps, which could otherwise pair the old state with the new options. */
	if (effect >= OPTION_CHANGES_STATE)
		LockRelationOid(entry->relation, AccessExclusiveLock);
	view_replace_record(&change);
	viewdef_set_options(entry->definition, options);
	view_announce_change(&change.entry);
	if (effect == OPTION_CHANGES_INPUTS || !ddl_inputs_are_current(entry->id, change.after))
		ddl_replace_inputs(entry->id, change.after, effect != OPTION_CHANGES_INPUTS);
	view_table_index_for_retention(statement, change.after);
}
