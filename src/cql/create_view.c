/*
 * create_view.c
 *	  CREATE CONTINUOUS VIEW and CREATE STREAM AS, which are parsed as CREATE TABLE AS.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "catalog/ready.h"
#include "cql/statement.h"
#include "ddl/ddl.h"
#include "log/append.h"
#include "operator/subquery.h"
#include "pipeline/status.h"
#include "wakeup/wakeup.h"

#define VIEW_HINT "Write CREATE CONTINUOUS VIEW name WITH (options) AS SELECT ..."

static const Token *
find_query(const Statement *statement, const Token *token)
{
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

		if (project->node.kind == NODE_LOOKUP || project->node.kind == NODE_REEVALUATE ||
			project->node.kind == NODE_PARTITIONS)
			subquery_plan(lfirst(cell), NULL);
		if (project->node.kind == NODE_TABLE)
			capture_check(((const TableNode *) project)->relid);
		if (project->node.kind == NODE_PROJECT)
			ExecInitExprList((List *) expression_planner((Expr *) copyObject(
								 lcons(project->condition, list_copy(project->targets)))),
							 NULL);
	}
}

static void
find_ordered_streams(const PlanNode *node, bool ordered, List **streams)
{
	ListCell *cell;

	ordered |= node->kind == NODE_OVER || node->kind == NODE_ASOF || node->kind == NODE_PATTERN;
	if (ordered && node->kind == NODE_WINDOW && streamdef_has_event_time(node->window->stream) &&
		node->window->stream->options.lateness == 0 && !node->window->stream->derived)
		*streams = list_append_unique_oid(*streams, node->window->stream->relid);
	foreach(cell, node->inputs)
		find_ordered_streams(lfirst(cell), ordered, streams);
}

static void
notice_disorder(const ViewPlan *plan)
{
	List *streams = NIL;
	ListCell *cell;

	find_ordered_streams(llast(plan->nodes), false, &streams);
	foreach(cell, streams)
		ereport(
			NOTICE,
			errmsg("the query needs the events of \"%s\" in order, but that has no lateness",
				   get_rel_name(lfirst_oid(cell))),
			errdetail("An event that comes after a later one with its key goes to stream.rejects."),
			errhint("If events can be delayed, give the stream a lateness."));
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
	notice_disorder(plan);
	if (plan_reevaluated(plan) != NULL)
		ereport(
			NOTICE,
			errmsg("the query will be re-evaluated at each change, because of %s",
				   plan_reevaluated(plan)->reason),
			errdetail("That costs time and space in proportion to all the rows that it reads."));
	return plan;
}

/* The view is named for its table, and is in the same schema. */
static Oid
create_definition(const Statement *statement, const CreateTableAsStmt *parsed, const ViewPlan *plan,
				  List *options)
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
	view->query =
		(Node *) viewdef_wrap(parsed->query, plan->view->table, plan->view->output, options);
	for (int i = 0; i < plan_result(plan)->columns->natts; i++)
		view->aliases = lappend(
			view->aliases, makeString(get_attname(plan->view->table, (AttrNumber) (i + 1), false)));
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
cql_create_view(Statement *statement, bool as_stream)
{
	const Token *name = statement->tokens + (as_stream ? 2 : 3);
	const Token *first = find_query(statement, name);
	LoweredQuery lowered = query_lower(statement, first);
	ViewDef view = {.owner = GetUserId(), .makes_stream = as_stream, .output = lowered.output};
	CreateTableAsStmt *parsed;
	const ViewPlan *plan;
	List *stream_options = NIL;
	List *options;
	List *from;
	int from_location;

	if (token_is(first, "execute"))
		statement_syntax_error(statement, first, VIEW_HINT);
	statement_overwrite(statement, statement->tokens + 1, name - 1, "TABLE");
	parsed = castNode(CreateTableAsStmt, statement_parse(statement, VIEW_HINT));
	if (parsed->into->skipData)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("WITH NO DATA does not apply to a continuous view"),
				errhint("To skip the events that the stream retains, use WITH (start = 'now')."));
	options = parsed->into->options;
	if (as_stream)
		options_divide(parsed->into->options, &stream_options, &options);
	if (options_find(stream_options, "idle") != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a derived stream cannot have the option \"idle\""),
			errhint("Give it to the stream that the query reads, whose clock this one follows."),
			parser_errposition(statement->pstate, options_find(stream_options, "idle")->location));
	cql_check_stream_options(statement, stream_options);
	view.options = options_for_view(statement->pstate, options);
	if (cql_skips_existing(parsed->into->rel, parsed->if_not_exists, statement))
		return;

	from = castNode(SelectStmt, parsed->query)->fromClause;
	from_location = from != NIL ? exprLocation(llast(from)) : -1;
	query_attach(statement, &lowered, parsed->query);
	view.query = analyze_query(statement, parsed->query);
	plan = plan_view(statement, &view, from_location >= 0 ? from_location : first->start);

	view.table = cql_create_output(statement, parsed->into, plan, stream_options);
	ready_create();
	ddl_register_inputs(ddl_register_view(create_definition(statement, parsed, plan, options)),
						plan);
	log_append_definitions_changed();

	if (wakeup_is_starved())
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("continuous views are waiting for %s", STATUS_STARVED));
}
