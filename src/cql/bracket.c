/*
 * bracket.c
 *	  Parsing what is between a window's brackets, into a call of its marker.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "catalog/marker.h"
#include "cql/statement.h"

#define WINDOW_HINT \
	"A window is [RANGE d], [RANGE d SLIDE s], [ROWS n], [ROWS n SLIDE m], [PARTITION BY columns ROWS n], [TUMBLE d], [HOP d EVERY s], [NOW] or [UNBOUNDED]."
#define DURATION_HINT "Write a duration as 5 MINUTES, '90 s' or INTERVAL '90 s'."

typedef struct Parser
{
	const Statement *statement;
	const Token *next;
} Parser;

static bool
accept_word(Parser *parser, const char *word)
{
	if (!token_is(parser->next, word))
		return false;
	parser->next++;
	return true;
}

static void
expect_word(Parser *parser, const char *word)
{
	if (!accept_word(parser, word))
		statement_syntax_error(parser->statement, parser->next, WINDOW_HINT);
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

static Node *
parse_duration(Parser *parser)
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

static Node *
parse_count(Parser *parser)
{
	const Token *token = parser->next++;

	if (token->kind != TOKEN_NUMBER)
		statement_syntax_error(parser->statement, token,
							   "ROWS and its SLIDE take a whole number of events.");
	return marker_make_literal(token->value, "int8", token->start);
}

static List *
parse_partition(Parser *parser)
{
	List *arguments = NIL;

	expect_word(parser, "by");
	do
	{
		ColumnRef *column = makeNode(ColumnRef);

		column->location = parser->next->start;
		do
		{
			if (!token_is_name(parser->next))
				statement_syntax_error(parser->statement, parser->next,
									   "PARTITION BY takes a list of columns.");
			column->fields = lappend(column->fields, makeString(pstrdup((parser->next++)->value)));
		} while (accept_word(parser, "."));
		arguments = lappend(arguments, column);
	} while (accept_word(parser, ","));
	expect_word(parser, "rows");
	return lcons(parse_count(parser), arguments);
}

/* A size and an optional slide, which are both durations or both counts */
static List *
parse_extents(Parser *parser, Node *(*parse)(Parser *), const char *type)
{
	Node *size = parse(parser);

	return list_make2(size, accept_word(parser, "slide") ? parse(parser)
														 : marker_make_literal(NULL, type, -1));
}

static const char *
parse_window(Parser *parser, List **arguments)
{
	Node *size;

	if (token_starts(parser->next, "range unbounded") ||
		token_starts(parser->next, "rows unbounded"))
		parser->next++;
	if (accept_word(parser, "unbounded"))
		return MARKER_UNBOUNDED;
	if (accept_word(parser, "now"))
		return MARKER_NOW;
	if (accept_word(parser, "range"))
	{
		*arguments = parse_extents(parser, parse_duration, "interval");
		return MARKER_RANGE;
	}
	if (accept_word(parser, "rows"))
	{
		*arguments = parse_extents(parser, parse_count, "int8");
		return MARKER_ROWS;
	}
	if (accept_word(parser, "partition"))
	{
		*arguments = parse_partition(parser);
		return MARKER_PARTITION;
	}
	if (accept_word(parser, "tumble"))
	{
		size = parse_duration(parser);
		*arguments = list_make2(size, copyObject(size));
		return MARKER_HOP;
	}
	expect_word(parser, "hop");
	size = parse_duration(parser);
	expect_word(parser, "every");
	*arguments = list_make2(size, parse_duration(parser));
	return MARKER_HOP;
}

static void
refuse_unbuilt(const Parser *parser)
{
	static const char *const unbuilt[][2] = {
		{"session", "a SESSION window"}, {"since", "a SINCE window"},
		{"between", "a BETWEEN window"}, {"where", "WHERE in a window"},
		{"on arrival", "ON ARRIVAL"},	 {"at time zone", "a window AT TIME ZONE"}};

	for (size_t i = 0; i < lengthof(unbuilt); i++)
		if (token_starts(parser->next, unbuilt[i][0]))
			statement_unsupported(parser->statement, parser->next, unbuilt[i][1]);
}

Bracket
bracket_parse(const Statement *statement, const Token *opening)
{
	Parser parser = {statement, opening + 1};
	List *arguments = NIL;
	const char *marker;

	refuse_unbuilt(&parser);
	marker = parse_window(&parser, &arguments);
	refuse_unbuilt(&parser);
	expect_word(&parser, "]");
	return (Bracket){marker_make_call(marker, arguments, opening->start),
					 strcmp(marker, MARKER_HOP) == 0};
}
