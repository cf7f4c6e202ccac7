/*
 * statement.c
 *	  One statement of a cql block: finding its end, overwriting it and parsing it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parser.h"

#include "syntax/statement.h"

/* Lowering takes time in proportion to a statement's length for each of its clauses. */
#define MAX_STATEMENT_MEGABYTES 1
#define MAX_NESTING 1000
#define MAX_CLAUSES 2000

/*
 * The semicolon or TOKEN_END that ends a statement.  Those within a rule's parentheses or an SQL
 * function's body do not count.
 */
const Token *
statement_find_end(const Token *token)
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

/*
 * Copy the tokens from "first" up to "end" out of a block, with offsets into the statement's own
 * text.
 */
Statement *
statement_make(const char *block, const Token *first, const Token *end)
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

void
statement_check_size(const Statement *statement)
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

/* Have PostgreSQL parse the lowered text, and return its RawStmts. */
List *
statement_parse_raw(Statement *statement)
{
	List *parsed;

	statement->parsing = true;
	parsed = raw_parser(statement->lowered, RAW_PARSE_DEFAULT);
	statement->parsing = false;
	return parsed;
}

/* Parse one of our statements, once it is lowered.  A syntax error gets the hint. */
Node *
statement_parse(Statement *statement, const char *hint)
{
	/* Lowering may have blanked the parentheses around a semicolon, which would end the parse. */
	for (const Token *token = statement->tokens; token->kind != TOKEN_END; token++)
		if (token_is(token, ";"))
			statement_syntax_error(statement, token, hint);
	statement->hint = hint;
	return linitial_node(RawStmt, statement_parse_raw(statement))->stmt;
}
