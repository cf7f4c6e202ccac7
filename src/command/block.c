/*
 * block.c
 *	  DO LANGUAGE cql: splitting a block into statements, and running them; and explaining one.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/connectors.h"
#include "command/command.h"
#include "command/execute.h"
#include "monitor/explain.h"
#include "storage/tables.h"
#include "syntax/hint.h"

PG_FUNCTION_INFO_V1(cql_inline_handler);
PG_FUNCTION_INFO_V1(cql_call_handler);
PG_FUNCTION_INFO_V1(cql_explain_query);

#define MAX_BLOCK_MEGABYTES 16

/* Where in its block the statement in hand is */
typedef struct Whereabouts
{
	const char *block;
	const Statement *statement; /* NULL while the block is being scanned */
	int offset;					/* negative if we have put words of our own before the block */
} Whereabouts;

/* For an error at a byte of a statement: what to write instead, or else the statement's syntax */
static void
add_hint(const Statement *statement, int byte)
{
	const char *hint = hint_for_error(geterrcode(), statement->text, statement->text + byte);

	if (hint == NULL && statement->parsing)
		hint = statement->hint;
	if (hint != NULL)
		errhint("%s", hint);
}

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

		while (--position > 0 && text[bytes] != '\0')
			bytes += pg_mblen(text + bytes);
		add_hint(where->statement, bytes);
		errposition(pg_mbstrlen_with_len(where->block, where->offset + bytes) + 1);
	}
	function_parse_error_transpose(where->block);
}

static bool
is_ours(const Token *tokens)
{
	const Token *noun = tokens + (token_starts(tokens, "create or replace") ? 3 : 1);

	return (token_is(tokens, "create") || token_is(tokens, "alter") || token_is(tokens, "drop")) &&
		   (token_is(noun, "stream") || token_is(noun, "continuous"));
}

static void
run_for_connector(Statement *statement)
{
	const ConnectorsLibrary *library = connectors_library();

	if (library == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"%s\" is not installed in this database", CONNECTORS_EXTENSION),
				errhint("Sources and sinks need it. Run CREATE EXTENSION %s as a superuser.",
						CONNECTORS_EXTENSION));
	library->run_statement(statement);
}

static void
run_ours(Statement *statement)
{
	const Token *tokens = statement->tokens;

	tables_require_up_to_date();
	statement_check_size(statement);
	if (token_starts(tokens, "create stream"))
		command_create_stream(statement);
	else if (token_starts(tokens, "create continuous view") ||
			 token_starts(tokens, "create or replace continuous view"))
		command_create_view(statement, false);
	else if (token_starts(tokens, "alter stream") || token_starts(tokens, "alter continuous view"))
		command_alter(statement, token_is(tokens + 1, "continuous"));
	else if (token_starts(tokens, "drop stream") || token_starts(tokens, "drop continuous view"))
		command_drop(statement, token_is(tokens + 1, "continuous"));
	else if (token_starts(tokens, "create continuous trigger"))
		command_create_trigger(statement);
	else if (token_starts(tokens, "alter continuous trigger"))
		command_alter_trigger(statement);
	else if (token_starts(tokens, "drop continuous trigger"))
		command_drop_trigger(statement);
	else if (token_starts(tokens + 1, "continuous source") ||
			 token_starts(tokens + 1, "continuous sink"))
		run_for_connector(statement);
	else if (token_is(tokens + 1, "or"))
		statement_syntax_error(statement, tokens + 3 + token_is(tokens + 3, "continuous"),
							   "Only a CONTINUOUS VIEW can be replaced.");
	else
		statement_syntax_error(statement, tokens + 2,
							   "CONTINUOUS is followed by VIEW, TRIGGER, SOURCE or SINK.");
}

static const Token *
scan_block(const char *block)
{
	if (strlen(block) > (Size) MAX_BLOCK_MEGABYTES << 20)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cql block is longer than %d MB", MAX_BLOCK_MEGABYTES),
				errhint("Split it, or run its ordinary statements outside it."));
	return token_scan(block);
}

Datum
cql_inline_handler(PG_FUNCTION_ARGS)
{
	Whereabouts where = {.block = ((InlineCodeBlock *) PG_GETARG_POINTER(0))->source_text};
	ErrorContextCallback callback = {error_context_stack, map_error_position, &where};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cql statement", ALLOCSET_DEFAULT_SIZES);

	error_context_stack = &callback;
	for (const Token *first = scan_block(where.block), *end; first->kind != TOKEN_END;
		 first = end + (end->kind != TOKEN_END))
	{
		MemoryContext caller;
		Statement *statement;

		CHECK_FOR_INTERRUPTS();
		if ((end = statement_find_end(first)) == first)
			continue;
		caller = MemoryContextSwitchTo(context);
		where.statement = statement = statement_make(where.block, first, end);
		where.offset = first->start;
		if (is_ours(statement->tokens))
			run_ours(statement);
		else
			execute_ordinary(statement);
		where.statement = NULL;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	error_context_stack = callback.previous;
	MemoryContextDelete(context);
	PG_RETURN_VOID();
}

/* stream.explain_query(query text), which also takes a whole CREATE, for the sake of its options */
Datum
cql_explain_query(PG_FUNCTION_ARGS)
{
	Whereabouts where = {.block = text_to_cstring(PG_GETARG_TEXT_PP(0))};
	ErrorContextCallback callback = {error_context_stack, map_error_position, &where};
	const ViewPlan *plan;
	Statement *statement;
	const Token *first;
	const Token *end;
	const char *head;
	const char *text;

	error_context_stack = &callback;
	head = token_is(scan_block(where.block), "create") ? "" : "CREATE CONTINUOUS VIEW query AS ";
	text = psprintf("%s%s", head, where.block);
	first = token_scan(text);
	end = statement_find_end(first);
	where.statement = statement = statement_make(text, first, end);
	where.offset = first->start - (int) strlen(head);

	if ((end->kind != TOKEN_END && end[1].kind != TOKEN_END) ||
		(!token_starts(first, "create stream") && !token_starts(first, "create continuous view") &&
		 !token_starts(first, "create or replace continuous view")))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("only one continuous query can be explained"),
				errhint("Pass a SELECT, a CREATE CONTINUOUS VIEW or a CREATE STREAM ... AS."));
	statement_check_size(statement);
	plan = command_plan_view(statement, token_is(first + 1, "stream"));
	error_context_stack = callback.previous;
	explain_plan(fcinfo, plan);
	return (Datum) 0;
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
