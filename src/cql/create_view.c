/*
 * create_view.c
 *	  CREATE CONTINUOUS VIEW, which is parsed as CREATE TABLE AS.
 *
 * It makes the table, the view that stores the query, and a mark in the log
 * that tells the worker where in the order the view begins.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/registry.h"
#include "compat.h"
#include "cql/statement.h"
#include "log/append.h"
#include "operator/subquery.h"
#include "output/output.h"
#include "output/writer.h"
#include "pipeline/status.h"
#include "wakeup/wakeup.h"

#define VIEW_HINT "Write CREATE CONTINUOUS VIEW name WITH (options) AS SELECT ..."

static const Token *
find_query(const Statement *statement)
{
	const Token *token = statement->tokens + 3;

	token += token_starts(token, "if not exists") ? 3 : 0;
	if (!token_is_name(token))
		statement_syntax_error(statement, token, VIEW_HINT);
	for (token++; token_is(token, ".") && token[1].kind != TOKEN_END;)
		token += 2;
	for (int i = 0; i < 2; i++)
	{
		token += i == 1 && token_starts(token, "with (");
		if (token_is(token, "(") && (token = token_closing(token))->kind != TOKEN_END)
			token++;
	}
	if (!token_is(token, "as"))
		statement_syntax_error(statement, token, VIEW_HINT);
	return token + 1;
}

/* Meet now the errors that the worker would: constants, and privileges. */
static void
rehearse(const ViewPlan *plan)
{
	ListCell *cell;

	plan_check_privileges(plan);
	foreach(cell, plan->nodes)
	{
		const ProjectNode *project = lfirst(cell);

		if (project->node.kind == NODE_LOOKUP || project->node.kind == NODE_REEVALUATE)
			subquery_plan(lfirst(cell), 1);
		if (project->node.kind == NODE_PROJECT)
			ExecInitExprList((List *) expression_planner((Expr *) copyObject(
								 lcons(project->condition, list_copy(project->targets)))),
							 NULL);
	}
}

/* Where the errors of planning point, if they have no better place */
typedef struct FromPosition
{
	ParseState *pstate;
	int location;
} FromPosition;

static void
point_at_from(void *arg)
{
	if (geterrposition() == 0)
		parser_errposition(((FromPosition *) arg)->pstate, ((FromPosition *) arg)->location);
}

static const ViewPlan *
plan_view(const Statement *statement, const ViewDef *view, int from_location)
{
	ErrorContextCallback callback = {error_context_stack, point_at_from,
									 &(FromPosition){statement->pstate, from_location}};
	const ViewPlan *plan;

	error_context_stack = &callback;
	plan = plan_build(view, statement->pstate);
	error_context_stack = callback.previous;
	rehearse(plan);
	if (plan_reevaluated(plan) != NULL)
		ereport(
			NOTICE,
			errmsg("the query will be re-evaluated at each change, because of %s",
				   plan_reevaluated(plan)->reason),
			errdetail("That costs time and space in proportion to all the rows that it reads."));
	return plan;
}

/* The table's columns, named as the statement or else the query names them */
static TupleDesc
name_columns(const ViewPlan *plan, List *given)
{
	TupleDesc query = ExecCleanTypeFromTL(plan->view->query->targetList);
	TupleDesc columns = output_columns(query, plan->view->output);
	List *taken = NIL;

	if (list_length(given) > query->natts)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("too many column names were specified"),
				errhint("The query has %d columns.", query->natts));
	for (int i = query->natts; i < columns->natts; i++)
		taken = lappend(taken, makeString(NameStr(TupleDescAttr(columns, i)->attname)));
	for (int i = 0; i < query->natts; i++)
	{
		Name name = &TupleDescAttr(columns, i)->attname;

		namestrcpy(name, plan_unique_name(i < list_length(given) ? strVal(list_nth(given, i))
																 : NameStr(*name),
										  taken));
		taken = lappend(taken, makeString(NameStr(*name)));
	}
	return columns;
}

static void
alter_table(const Statement *statement, RangeVar *table, AlterTableType type, char *name,
			Node *detail)
{
	AlterTableStmt *alter = makeNode(AlterTableStmt);
	AlterTableCmd *command = makeNode(AlterTableCmd);

	command->subtype = type;
	command->name = name;
	command->def = detail;
	alter->relation = table;
	alter->cmds = list_make1(command);
	alter->objtype = OBJECT_TABLE;
	statement_run_utility(statement, (Node *) alter);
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

static void
create_table(const Statement *statement, RangeVar *name, TupleDesc columns, const ViewPlan *plan)
{
	CreateStmt *create = makeNode(CreateStmt);
	bool appends = plan->view->output != OUTPUT_TABLE;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (type_is_collatable(column->atttypid) && !OidIsValid(column->attcollation))
			ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
					errmsg("no collation was derived for column \"%s\"", NameStr(column->attname)),
					errhint("Use the COLLATE clause to set the collation explicitly."));
		create->tableElts =
			lappend(create->tableElts, makeColumnDef(NameStr(column->attname), column->atttypid,
													 column->atttypmod, column->attcollation));
	}

	/* Either gives the table a replica identity, which a publication needs. */
	if (appends)
	{
		Constraint *key = makeNode(Constraint);

		key->contype = CONSTR_PRIMARY;
		key->keys = list_make1(makeString("stream_seq"));
		key->location = -1;
		create->tableElts = lappend(create->tableElts, key);
	}

	/* Leave room to update every row in its own page, if all stay live. */
	if (!appends && updates_in_place(plan))
		create->options = list_make1(makeDefElem("fillfactor", (Node *) makeInteger(45), -1));
	create->relation = name;
	statement_run_utility(statement, (Node *) create);

	if (!appends)
	{
		ReplicaIdentityStmt *identity = makeNode(ReplicaIdentityStmt);

		identity->identity_type = REPLICA_IDENTITY_FULL;
		alter_table(statement, name, AT_ReplicaIdentity, NULL, (Node *) identity);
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
	statement_run_utility(statement, (Node *) trigger);
	alter_table(statement, table, AT_EnableAlwaysTrig, GUARD_TRIGGER, NULL);
}

/* The view is named for its table, and is in the same schema. */
static Oid
create_definition(const Statement *statement, const CreateTableAsStmt *parsed, const ViewPlan *plan,
				  TupleDesc columns)
{
	const RangeVar *table = parsed->into->rel;
	char *name = psprintf(
		"%.*s$query", pg_mbcliplen(table->relname, (int) strlen(table->relname), NAMEDATALEN - 12),
		table->relname);
	Oid schema = get_rel_namespace(plan->view->table);
	ViewStmt *view = makeNode(ViewStmt);
	List *taken = NIL;

	while (OidIsValid(get_relname_relid(plan_unique_name(name, taken), schema)))
		taken = lappend(taken, makeString(plan_unique_name(name, taken)));
	view->view = makeRangeVar(table->schemaname, plan_unique_name(name, taken), -1);
	view->query = (Node *) viewdef_wrap(parsed->query, plan->view->table, plan->view->output,
										parsed->into->options);
	for (int i = 0; i < ((PlanNode *) llast(plan->nodes))->columns->natts; i++)
		view->aliases =
			lappend(view->aliases, makeString(NameStr(TupleDescAttr(columns, i)->attname)));
	statement_run_utility(statement, (Node *) view);
	return RangeVarGetRelid(view->view, NoLock, false);
}

static Query *
analyze_query(const Statement *statement, Node *query)
{
	RawStmt *raw = makeNode(RawStmt);
	Query *analyzed;

	raw->stmt = copyObject(query);
	analyzed = parse_analyze_fixedparams(raw, statement->text, NULL, 0, NULL);
	if (analyzed->commandType != CMD_SELECT || analyzed->utilityStmt != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("the query of a continuous view must be a plain SELECT"),
				errhint(VIEW_HINT));
	return analyzed;
}

void
cql_create_view(Statement *statement)
{
	const Token *first = find_query(statement);
	LoweredQuery lowered = query_lower(statement, first);
	ViewDef view = {.owner = GetUserId(), .output = lowered.output};
	CreateTableAsStmt *parsed;
	const ViewPlan *plan;
	TupleDesc columns;
	List *from;
	int from_location;

	if (token_is(first, "execute"))
		statement_syntax_error(statement, first, VIEW_HINT);
	statement_overwrite(statement, statement->tokens + 1, statement->tokens + 2, "TABLE");
	parsed = castNode(CreateTableAsStmt, statement_parse(statement, VIEW_HINT));
	if (parsed->into->skipData)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("WITH NO DATA does not apply to a continuous view"),
				errhint("To skip the events that the stream retains, use WITH (start = 'now')."));
	view.options = options_for_view(statement->pstate, parsed->into->options);
	if (cql_skips_existing(parsed->into->rel, parsed->if_not_exists, statement))
		return;

	from = castNode(SelectStmt, parsed->query)->fromClause;
	from_location = from != NIL ? exprLocation(llast(from)) : -1;
	query_attach_windows(statement, &lowered, parsed->query);
	view.query = analyze_query(statement, parsed->query);
	plan = plan_view(statement, &view, from_location >= 0 ? from_location : first->start);

	columns = name_columns(plan, parsed->into->colNames);
	create_table(statement, parsed->into->rel, columns, plan);
	create_guard(statement, parsed->into->rel);
	view.table = RangeVarGetRelid(parsed->into->rel, NoLock, false);
	log_append_mark(registry_add(view.table, create_definition(statement, parsed, plan, columns)),
					TIME_MIN);
	log_append_definitions_changed();

	if (wakeup_is_starved())
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("continuous views are waiting for %s", STATUS_STARVED));
}
