/*
 * clause.c
 *	  Parsing the clauses that SQL's grammar lacks.
 */
#include "postgres.h"

#include "parser/parser.h"

#include "catalog/marker.h"
#include "syntax/clause.h"

#define DURATION_HINT "Write a duration as 5 MINUTES, '90 s' or INTERVAL '90 s'."

/* Take a run of words, which are separated by spaces, if it comes next. */
bool
clause_accept(Parser *parser, const char *words)
{
	if (!token_starts(parser->next, words))
		return false;
	for (parser->next++; *words != '\0'; words++)
		parser->next += *words == ' ';
	return true;
}

/*
 * Does an ASOF join begin here?  The kinds that will be refused count too, or ASOF would be taken
 * for an alias.
 */
bool
clause_starts_asof(const Token *token)
{
	return token_starts(token, "asof join") || token_starts(token, "asof inner") ||
		   token_starts(token, "asof left") || token_starts(token, "asof right") ||
		   token_starts(token, "asof full");
}

void
clause_expect(Parser *parser, const char *words)
{
	if (!clause_accept(parser, words))
		statement_syntax_error(parser->statement, parser->next, parser->hint);
}

/* Names with dots between them, as Strings */
List *
clause_qualified_name(Parser *parser)
{
	List *names = NIL;

	do
	{
		if (!token_is_name(parser->next) && (names == NIL || parser->next->kind != TOKEN_WORD))
			statement_syntax_error(parser->statement, parser->next, parser->hint);
		names = lappend(names, makeString(pstrdup(parser->next++->value)));
	} while (clause_accept(parser, "."));
	return names;
}

/*
 * Parse the parenthesized text that comes next as the end of a statement that begins with "head".
 * The head must fit in front of it.
 */
Node *
clause_parenthesis(Parser *parser, const char *head)
{
	Statement *statement = parser->statement;
	const Token *opening = parser->next;
	int length;

	clause_expect(parser, "(");
	parser->next = token_closing(opening);
	length = parser->next->end - opening->start;
	clause_expect(parser, ")");

	Assert(strlen(head) <= (size_t) opening->start);
	memset(statement->lowered, ' ', strlen(statement->text));
	memcpy(statement->lowered, head, strlen(head));
	memcpy(statement->lowered + opening->start, statement->text + opening->start, length);
	return statement_parse(statement, parser->hint);
}

static bool
is_unit(const Token *token)
{
	static const char *const units[] = {"microsecond", "millisecond", "second", "minute", "hour",
										"day",		   "week",		  "month",	"year"};

	for (size_t i = 0; i < lengthof(units); i++)
		if (token_is(token, units[i]) || token_is(token, psprintf("%ss", units[i])))
			return true;
	return false;
}

/* A raw literal of type interval */
Node *
clause_duration(Parser *parser)
{
	int location = parser->next->start;
	const Token *token = parser->next + token_is(parser->next, "interval");
	const char *value = token->value;

	if (token->kind != TOKEN_STRING && token->kind != TOKEN_NUMBER)
		statement_syntax_error(parser->statement, token, DURATION_HINT);
	parser->next = token + 1;
	if (is_unit(parser->next))
		value = psprintf("%s %s", value, (parser->next++)->value);
	else if (token->kind == TOKEN_NUMBER)
		statement_syntax_error(parser->statement, parser->next, DURATION_HINT);
	return marker_make_literal(value, "interval", location);
}

/*
 * Have PostgreSQL parse the tokens up to "end", as they stand in the lowered
 * text, as one expression.  It is parsed in place, so its locations are right.
 */
Node *
clause_expression(Parser *parser, const Token *end)
{
	Statement *statement = parser->statement;
	const Token *first = parser->next;
	char *whole = statement->lowered;
	SelectStmt *select;
	ResTarget *target;

	if (first >= end)
		statement_syntax_error(statement, end, parser->hint);
	statement_count_clause(statement, first);
	statement->lowered = pnstrdup(whole, end[-1].end);
	memset(statement->lowered, ' ', first->start);
	statement->hint = parser->hint;
	statement->parsing = true;
	select = castNode(
		SelectStmt,
		linitial_node(RawStmt, raw_parser(statement->lowered, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	statement->parsing = false;
	pfree(statement->lowered);
	statement->lowered = whole;

	/* RAW_PARSE_PLPGSQL_EXPR accepts anything that may follow SELECT. */
	target = list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;
	if (target == NULL || target->name != NULL || select->distinctClause || select->fromClause ||
		select->whereClause || select->groupClause || select->havingClause ||
		select->windowClause || select->sortClause || select->limitCount || select->limitOffset ||
		select->lockingClause)
		statement_syntax_error(statement, first, parser->hint);
	parser->next = end;
	return target->val;
}
