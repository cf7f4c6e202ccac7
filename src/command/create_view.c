/*
 * create_view.c
 *	  CREATE [OR REPLACE] CONTINUOUS VIEW and CREATE STREAM AS.
 *
 * Both are parsed as CREATE TABLE AS.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "utils/lsyscache.h"

#include "catalog/ready.h"
#include "command/command.h"
#include "command/notice.h"
#include "command/replace_view.h"
#include "command/target.h"
#include "command/view_query.h"
#include "command/view_table.h"
#include "ddl/register.h"
#include "log/append.h"
#include "monitor/status.h"
#include "syntax/query.h"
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
	view_query_rehearse(plan);
	notice_plan(plan);
	return plan;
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

/*
 * Find the view that OR REPLACE replaces, if there is one.  The lock keeps out other statements,
 * but not the worker.
 */
static bool
find_replaced(RangeVar *name, Registration *entry)
{
	RangeVar *settled = copyObject(name);
	Oid existing;

	settled->schemaname =
		get_namespace_name(RangeVarGetAndCheckCreationNamespace(settled, NoLock, &existing));
	return OidIsValid(existing) &&
		   target_find_owned(settled, true, false, ShareUpdateExclusiveLock, false, entry);
}

static CreateTableAsStmt *
parse_statement(Statement *statement, const Token *name, const Token *query)
{
	CreateTableAsStmt *parsed;

	if (token_is(query, "execute"))
		statement_syntax_error(statement, query, VIEW_HINT);
	statement_overwrite(statement, statement->tokens + 1, name - 1, "TABLE");
	parsed = castNode(CreateTableAsStmt, statement_parse(statement, VIEW_HINT));
	if (parsed->into->skipData)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("WITH NO DATA does not apply to a continuous view"),
				errhint("To skip the events that the stream retains, use WITH (start = 'now')."));
	return parsed;
}

/* A statement that has been parsed, as far as that takes no lock */
typedef struct ViewStatement
{
	CreateTableAsStmt *parsed;
	LoweredQuery lowered;
	int from_location; /* see FromPosition */
	ViewDef *view;	   /* without its query and its table */
	List *stream_options;
} ViewStatement;

static ViewStatement
read_statement(Statement *statement, bool as_stream)
{
	const Token *name = statement->tokens + (as_stream								 ? 2
											 : token_is(statement->tokens + 1, "or") ? 5
																					 : 3);
	const Token *first = find_query(statement, name);
	ViewStatement self = {.lowered = query_lower(statement, first)};
	ViewDef *view = self.view = palloc(sizeof(ViewDef));
	List *from;

	self.parsed = parse_statement(statement, name, first);
	from = castNode(SelectStmt, self.parsed->query)->fromClause;
	self.from_location = from != NIL ? exprLocation(llast(from)) : -1;
	if (self.from_location < 0)
		self.from_location = first->start;

	*view = (ViewDef){.owner = GetUserId(),
					  .makes_stream = as_stream,
					  .output = self.lowered.output,
					  .stored_options = self.parsed->into->options,
					  .settings = viewdef_current_settings()};
	if (as_stream)
		options_divide(self.parsed->into->options, &self.stream_options, &view->stored_options);
	options_check_stream(statement->pstate, self.stream_options, false, true);
	view->stored_options =
		lappend(list_copy(view->stored_options),
				makeDefElem(OPTION_REVISES_SEQUENCES, (Node *) makeString("on"), -1));
	view->options = options_for_view(statement->pstate, view->stored_options);
	return self;
}

static const ViewPlan *
plan_statement(const Statement *statement, const ViewStatement *self)
{
	query_attach(statement, &self->lowered, self->parsed->query);
	self->view->query = analyze_query(statement, self->parsed->query);
	return plan_view(statement, self->view, self->from_location);
}

/* The plan that a statement would give its view, whatever has the name now.  Nothing is created. */
const ViewPlan *
command_plan_view(Statement *statement, bool as_stream)
{
	ViewStatement self = read_statement(statement, as_stream);
	const ViewPlan *plan = plan_statement(statement, &self);

	view_table_check_retention(statement, plan);
	return plan;
}

void
command_create_view(Statement *statement, bool as_stream)
{
	ViewStatement self = read_statement(statement, as_stream);
	CreateTableAsStmt *parsed = self.parsed;
	const ViewPlan *plan;
	Registration replaced;
	bool replaces;

	PreventCommandIfReadOnly(as_stream ? "CREATE STREAM" : "CREATE CONTINUOUS VIEW");
	replaces = token_is(statement->tokens + 1, "or") && !parsed->if_not_exists &&
			   find_replaced(parsed->into->rel, &replaced);
	if (replaces)
		replace_view_begin(&replaced, self.view);
	else if (target_skips_existing(parsed->into->rel, parsed->if_not_exists, statement))
		return;

	plan = plan_statement(statement, &self);
	if (replaces)
	{
		replace_view_finish(statement, &replaced, parsed, plan);
		return;
	}

	self.view->table = view_table_create(statement, parsed->into, plan, self.stream_options);
	view_table_index_for_retention(statement, plan);
	ready_create();
	ddl_register_inputs(ddl_register_view(view_query_store(statement, parsed->query, plan)), plan);
	log_append_definitions_changed();

	if (wakeup_is_starved())
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("continuous views are waiting for %s", STATUS_STARVED));
}
