/*
 * block.c
 *	  DO LANGUAGE cql: splitting a block into statements, and running them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "ddl/protect.h"
#include "storage/tables.h"
#include "syntax/statement.h"

PG_FUNCTION_INFO_V1(cql_inline_handler);
PG_FUNCTION_INFO_V1(cql_call_handler);

/* Lowering takes time in proportion to a statement's length for each of its clauses. */
#define MAX_BLOCK_MEGABYTES 16
#define MAX_STATEMENT_MEGABYTES 1
#define MAX_NESTING 1000
#define MAX_CLAUSES 2000

/* Where in its block the statement in hand is */
typedef struct Whereabouts
{
	const char *block;
	const Statement *statement; /* NULL while the block is being scanned */
	int offset;
} Whereabouts;

/* Turn a position in a statement into one in the text that the client sent. */
static void
map_error_position(void *arg)
{
	const Whereabouts *where = arg;
	int position = geterrposition();

	if (position <= 0)
		return;
	if (where->statement != NULL)
	{
		const char *text =
			where->statement->parsing ? where->statement->lowered : where->statement->text;
		int bytes = 0;

		if (where->statement->parsing && where->statement->hint != NULL)
			errhint("%s", where->statement->hint);
		while (--position > 0 && text[bytes] != '\0')
			bytes += pg_mblen(text + bytes);
		errposition(pg_mbstrlen_with_len(where->block, where->offset + bytes) + 1);
	}
	function_parse_error_transpose(where->block);
}

void
statement_syntax_error(const Statement *statement, const Token *token, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			token->kind == TOKEN_END
				? errmsg("syntax error at end of input")
				: errmsg("syntax error at or near \"%.*s\"", token->end - token->start,
						 statement->text + token->start),
			errhint("%s", hint), parser_errposition(statement->pstate, token->start));
}

/* Note a window, an ASOF JOIN, or an expression within a window or a MATCH_RECOGNIZE. */
void
statement_count_clause(Statement *statement, const Token *token)
{
	CHECK_FOR_INTERRUPTS();
	if (++statement->clauses > MAX_CLAUSES)
		ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("statement has more than %d windows, ASOF joins and parts of patterns",
					   MAX_CLAUSES),
				errhint("Split it into several continuous views."),
				parser_errposition(statement->pstate, token->start));
}

/* Replace a run of tokens with SQL that is no longer, and blanks. */
void
statement_overwrite(Statement *statement, const Token *first, const Token *last, const char *sql)
{
	Assert(strlen(sql) <= (size_t) (last->end - first->start));
	memset(statement->lowered + first->start, ' ', last->end - first->start);
	memcpy(statement->lowered + first->start, sql, strlen(sql));
}

static List *
parse_lowered(Statement *statement)
{
	List *parsed;

	statement->parsing = true;
	parsed = raw_parser(statement->lowered, RAW_PARSE_DEFAULT);
	statement->parsing = false;
	return parsed;
}

Node *
statement_parse(Statement *statement, const char *hint)
{
	/* Lowering may have blanked the parentheses around one, which would then end the statement. */
	for (const Token *token = statement->tokens; token->kind != TOKEN_END; token++)
		if (token_is(token, ";"))
			statement_syntax_error(statement, token, hint);
	statement->hint = hint;
	return linitial_node(RawStmt, parse_lowered(statement))->stmt;
}

static void
run_planned(const Statement *statement, PlannedStmt *planned)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	if (planned->utilityStmt != NULL)
		ProcessUtility(planned, statement->text, false, PROCESS_UTILITY_QUERY, NULL, NULL,
					   None_Receiver, NULL);
	else
	{
		QueryDesc *query = CreateQueryDesc(planned, statement->text, GetActiveSnapshot(),
										   InvalidSnapshot, None_Receiver, NULL, NULL, 0);

		ExecutorStart(query, 0);
		ExecutorRun(query, ForwardScanDirection, 0 UNTIL_17(true));
		ExecutorFinish(query);
		ExecutorEnd(query);
		FreeQueryDesc(query);
	}
	PopActiveSnapshot();
	CommandCounterIncrement();
}

void
statement_run_utility(const Statement *statement, Node *utility)
{
	PlannedStmt *planned = makeNode(PlannedStmt);

	planned->commandType = CMD_UTILITY;
	planned->utilityStmt = utility;
	planned->stmt_location = -1;
	run_planned(statement, planned);
}

/* Run a command that src/ddl/ would refuse from anyone else. */
void
statement_run_own(const Statement *statement, Node *utility)
{
	const Node *outer = ddl_own_command;

	ddl_own_command = utility;
	PG_TRY();
	{
		statement_run_utility(statement, utility);
	}
	PG_FINALLY();
	{
		ddl_own_command = outer;
	}
	PG_END_TRY();
}

static void
run_ordinary(Statement *statement)
{
	ListCell *parsed;
	ListCell *cell;

	foreach(parsed, parse_lowered(statement))
	{
		RawStmt *raw = lfirst(parsed);
		List *plans;

		if (IsA(raw->stmt, TransactionStmt) ||
			(IsA(raw->stmt, CopyStmt) && ((CopyStmt *) raw->stmt)->filename == NULL))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot be used in a cql block", CreateCommandName(raw->stmt)),
					errhint("Run it outside the block, which is part of the caller's transaction."),
					parser_errposition(statement->pstate, statement->tokens->start));

		PushActiveSnapshot(GetTransactionSnapshot());
		plans =
			pg_plan_queries(pg_analyze_and_rewrite_fixedparams(raw, statement->text, NULL, 0, NULL),
							statement->text, CURSOR_OPT_PARALLEL_OK, NULL);
		PopActiveSnapshot();
		foreach(cell, plans)
			run_planned(statement, lfirst(cell));
	}
}

static bool
is_ours(const Token *tokens)
{
	const Token *noun = tokens + (token_starts(tokens, "create or replace") ? 3 : 1);

	return (token_is(tokens, "create") || token_is(tokens, "alter") || token_is(tokens, "drop")) &&
		   (token_is(noun, "stream") || token_is(noun, "continuous"));
}

static void
check_size(const Statement *statement)
{
	if (strlen(statement->text) > (Size) MAX_STATEMENT_MEGABYTES << 20)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("statement is longer than %d MB", MAX_STATEMENT_MEGABYTES),
				errhint("Keep long lists of values in a table."));
	if (statement->depth > MAX_NESTING)
		ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("parentheses are nested more than %d deep", MAX_NESTING),
				errhint("Split the query into several continuous views."));
}

static void
run_ours(Statement *statement)
{
	const Token *tokens = statement->tokens;

	tables_require_up_to_date();
	check_size(statement);
	if (token_starts(tokens, "create stream"))
		cql_create_stream(statement);
	else if (token_starts(tokens, "create continuous view") ||
			 token_starts(tokens, "create or replace continuous view"))
		cql_create_view(statement, false);
	else if (token_starts(tokens, "alter stream") || token_starts(tokens, "alter continuous view"))
		cql_alter(statement, token_is(tokens + 1, "continuous"));
	else if (token_starts(tokens, "drop stream") || token_starts(tokens, "drop continuous view"))
		cql_drop(statement, token_is(tokens + 1, "continuous"));
	else if (token_starts(tokens, "create continuous trigger"))
		cql_create_trigger(statement);
	else if (token_starts(tokens, "alter continuous trigger"))
		cql_alter_trigger(statement);
	else if (token_starts(tokens, "drop continuous trigger"))
		cql_drop_trigger(statement);
	else if (token_is(tokens + 1, "or"))
		statement_syntax_error(statement, tokens + 3 + token_is(tokens + 3, "continuous"),
							   "Only a CONTINUOUS VIEW can be replaced.");
	else
		statement_syntax_error(statement, tokens + 2, "CONTINUOUS is followed by VIEW or TRIGGER.");
}

/* Semicolons also occur within rules' parentheses and SQL function bodies. */
static const Token *
find_statement_end(const Token *token)
{
	int bodies = 0;

	for (; token->kind != TOKEN_END && (bodies > 0 || !token_is(token, ";")); token++)
	{
		if (token_starts(token, "begin atomic") || (bodies > 0 && token_is(token, "case")))
			bodies++;
		else if (bodies > 0 && token_is(token, "end"))
			bodies--;
		else if (token_is(token, "(") && token_closing(token)->kind != TOKEN_END)
			token = token_closing(token);
	}
	return token;
}

static Statement *
make_statement(const char *block, const Token *first, const Token *end)
{
	Statement *statement = palloc0(sizeof(Statement));
	Token *tokens = palloc((end - first + 1) * sizeof(Token));
	int length = end->start - first->start;

	for (int i = 0; i < end - first; i++)
	{
		tokens[i] = first[i];
		tokens[i].start -= first->start;
		tokens[i].end -= first->start;
	}
	tokens[end - first] = (Token){TOKEN_END, length, length, .value = ""};
	statement->depth = token_match(tokens);

	statement->text = pnstrdup(block + first->start, length);
	statement->lowered = pstrdup(statement->text);
	statement->tokens = tokens;
	statement->pstate = make_parsestate(NULL);
	statement->pstate->p_sourcetext = statement->text;
	return statement;
}

Datum
cql_inline_handler(PG_FUNCTION_ARGS)
{
	Whereabouts where = {.block = ((InlineCodeBlock *) PG_GETARG_POINTER(0))->source_text};
	ErrorContextCallback callback = {error_context_stack, map_error_position, &where};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cql statement", ALLOCSET_DEFAULT_SIZES);

	if (strlen(where.block) > (Size) MAX_BLOCK_MEGABYTES << 20)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cql block is longer than %d MB", MAX_BLOCK_MEGABYTES),
				errhint("Split it, or run its ordinary statements outside it."));
	error_context_stack = &callback;
	for (const Token *first = token_scan(where.block), *end; first->kind != TOKEN_END;
		 first = end + (end->kind != TOKEN_END))
	{
		MemoryContext caller;
		Statement *statement;

		CHECK_FOR_INTERRUPTS();
		if ((end = find_statement_end(first)) == first)
			continue;
		caller = MemoryContextSwitchTo(context);
		where.statement = statement = make_statement(where.block, first, end);
		where.offset = first->start;
		(is_ours(statement->tokens) ? run_ours : run_ordinary)(statement);
		where.statement = NULL;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	error_context_stack = callback.previous;
	MemoryContextDelete(context);
	PG_RETURN_VOID();
}

/* The language's call handler, and its validator */
Datum
cql_call_handler(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("functions cannot be written in language cql"),
			errhint("Run a DO LANGUAGE cql block from a PL/pgSQL function."));
	PG_RETURN_NULL();
}
