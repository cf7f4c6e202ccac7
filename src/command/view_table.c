/*
 * view_table.c
 *	  Making the table of a continuous view, or the stream that a query derives.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "command/execute.h"
#include "command/stream_table.h"
#include "command/target.h"
#include "command/view_table.h"
#include "output/output.h"
#include "output/writer.h"

/* The table's columns, named as the statement or else the query names them */
TupleDesc
view_table_name_columns(const ViewPlan *plan, List *given)
{
	TupleDesc query = ExecCleanTypeFromTL(plan->view->query->targetList);
	TupleDesc columns = output_columns(query, plan->view);
	int added = viewdef_added_place(plan->view, query->natts);
	List *taken = NIL;

	if (list_length(given) > query->natts)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("too many column names were specified"),
				errhint("The query has %d columns.", query->natts));
	for (int i = added; i < added + columns->natts - query->natts; i++)
		taken = lappend(taken, makeString(NameStr(TupleDescAttr(columns, i)->attname)));
	for (int i = 0; i < query->natts; i++)
	{
		Name name = &TupleDescAttr(columns, viewdef_place(plan->view, i))->attname;

		namestrcpy(name, plan_unique_name(i < list_length(given) ? strVal(list_nth(given, i))
																 : NameStr(*name),
										  taken));
		taken = lappend(taken, makeString(NameStr(*name)));
	}
	return columns;
}

static bool
updates_in_place(const ViewPlan *plan)
{
	const PlanNode *node = ((PlanNode *) llast(plan->nodes))->input;

	while (node->kind == NODE_PROJECT)
		node = node->input;
	return node->kind == NODE_AGGREGATE && ((const AggregateNode *) node)->items != NIL &&
		   !node->sectioned;
}

List *
view_table_define_columns(TupleDesc columns)
{
	List *definitions = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (type_is_collatable(column->atttypid) && !OidIsValid(column->attcollation))
			ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
					errmsg("no collation was derived for column \"%s\"", NameStr(column->attname)),
					errhint("Use the COLLATE clause to set the collation explicitly."));
		definitions = lappend(definitions, makeColumnDef(NameStr(column->attname), column->atttypid,
														 column->atttypmod, column->attcollation));
	}
	return definitions;
}

static void
create_table(const Statement *statement, CreateStmt *create, const ViewPlan *plan)
{
	bool appends = plan->view->output != OUTPUT_TABLE;

	/* A publication needs a replica identity: this key, or REPLICA IDENTITY FULL below. */
	if (appends)
	{
		Constraint *key = makeNode(Constraint);

		key->contype = CONSTR_PRIMARY;
		key->keys = list_make1(makeString("stream_seq"));
		key->location = -1;
		create->tableElts = lappend(create->tableElts, key);
	}

	/* Leave room for a second version of every row in its page, so that updates are HOT. */
	if (!appends && updates_in_place(plan))
		create->options = list_make1(makeDefElem("fillfactor", (Node *) makeInteger(45), -1));
	execute_utility(statement, (Node *) create);

	if (!appends)
	{
		ReplicaIdentityStmt *identity = makeNode(ReplicaIdentityStmt);

		identity->identity_type = REPLICA_IDENTITY_FULL;
		execute_alter_table(statement, RangeVarGetRelid(create->relation, NoLock, false),
							AT_ReplicaIdentity, NULL, (Node *) identity);
	}
}

static void
create_guard(const Statement *statement, RangeVar *table)
{
	CreateTrigStmt *trigger = makeNode(CreateTrigStmt);

	trigger->trigname = GUARD_TRIGGER;
	trigger->relation = table;
	trigger->funcname = list_make2(makeString("stream"), makeString("guard"));
	trigger->timing = TRIGGER_TYPE_BEFORE;
	trigger->events =
		TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE;
	execute_utility(statement, (Node *) trigger);
	execute_alter_table(statement, RangeVarGetRelid(table, NoLock, false), AT_EnableAlwaysTrig,
						GUARD_TRIGGER, NULL);
}

void
view_table_check_retention(const Statement *statement, const ViewPlan *plan)
{
	if (plan->view->options.retention >= 0 && output_expiry_column(plan) < 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"retention\" needs a view that appends, or one of closed windows"),
			errhint(
				"Use a stream operator such as ISTREAM, or select window_start or window_end "
				"of a TUMBLE or HOP window, or window_end of a SESSION. To drop a table's old rows "
				"from the result, write WHERE ts > now() - interval '7 days'."),
			parser_errposition(statement->pstate,
							   options_find(plan->view->stored_options, "retention")->location));
}

/*
 * Create the index by which the worker finds expired windows, if the view needs one and has none.
 */
void
view_table_index_for_retention(const Statement *statement, const ViewPlan *plan)
{
	const ViewDef *view = plan->view;
	IndexStmt *index = makeNode(IndexStmt);
	IndexElem *key = makeNode(IndexElem);
	AttrNumber attnum = (AttrNumber) (output_expiry_column(plan) + 1);

	if (view->options.retention < 0 || viewdef_appends(view) ||
		OidIsValid(output_expiry_index(view->table, attnum)))
		return;
	key->name = get_attname(view->table, attnum, false);
	index->relation = target_name(view->table);
	index->accessMethod = "btree";
	index->indexParams = list_make1(key);
	execute_utility(statement, (Node *) index);
}

/*
 * The name of the column that has a derived stream's event time, or NULL.  This may add the column
 * to "create".
 */
static char *
choose_event_time(const ViewPlan *plan, CreateStmt *create)
{
	const WindowNode *timed = plan_timed_window(plan);
	int column = plan_event_time_column(plan);
	List *taken = NIL;
	ListCell *cell;

	if (column >= 0)
		return list_nth_node(ColumnDef, create->tableElts, column)->colname;
	if (timed == NULL || !streamdef_has_event_time(timed->stream))
		return NULL;
	foreach(cell, create->tableElts)
		taken = lappend(taken, makeString(lfirst_node(ColumnDef, cell)->colname));
	if (plan->view->output == OUTPUT_TABLE)
		create->tableElts =
			lappend(create->tableElts, makeColumnDef(plan_unique_name("stream_time", taken),
													 TIMESTAMPTZOID, -1, InvalidOid));
	return llast_node(ColumnDef, create->tableElts)->colname;
}

/* The stream whose time zone a derived stream takes, given the name of its event time; or NULL */
static const StreamDef *
find_zone_source(const ViewPlan *plan, const CreateStmt *create, const char *time)
{
	for (int i = 0; i < plan_result(plan)->columns->natts; i++)
		if (strcmp(list_nth_node(ColumnDef, create->tableElts, i)->colname, time) == 0)
			return plan_event_time_source(plan, i);
	return plan_timed_window(plan) != NULL ? plan_timed_window(plan)->stream : NULL;
}

static Oid
create_stream(const Statement *statement, const ViewPlan *plan, CreateStmt *create, List *options)
{
	bool own_clock = plan->view->options.own_clock;
	const char *time = own_clock ? stream_table_time_name(options_find(options, "event_time"))
								 : choose_event_time(plan, create);
	const StreamDef *source = time != NULL ? find_zone_source(plan, create, time) : NULL;

	create->options = list_copy(options);
	if (time != NULL && !own_clock)
		create->options = lappend(
			create->options, makeDefElem("event_time", (Node *) makeString(pstrdup(time)), -1));
	if (source != NULL && streamdef_zone_name(source) != NULL &&
		options_find(options, "timezone") == NULL)
		create->options =
			lappend(create->options, stream_table_zone_option(streamdef_zone_name(source)));
	return stream_table_create(statement, create);
}

Oid
view_table_create(const Statement *statement, const IntoClause *into, const ViewPlan *plan,
				  List *stream_options)
{
	CreateStmt *create = makeNode(CreateStmt);

	create->relation = into->rel;
	create->tableElts = view_table_define_columns(view_table_name_columns(plan, into->colNames));
	if (plan->view->makes_stream)
		return create_stream(statement, plan, create, stream_options);

	view_table_check_retention(statement, plan);
	create_table(statement, create, plan);
	create_guard(statement, into->rel);
	return RangeVarGetRelid(into->rel, NoLock, false);
}
