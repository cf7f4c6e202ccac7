/*
 * pattern.c
 *	  Parsing MATCH_RECOGNIZE.
 *
 * The clause and the aliases on either side of it are overwritten with one alias,
 * by which pattern_attach.c finds the input once PostgreSQL has parsed the rest.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "catalog/marker.h"
#include "syntax/pattern.h"

#define PATTERN_HINT \
	"Write MATCH_RECOGNIZE (PARTITION BY columns ORDER BY time MEASURES expression AS name " \
	"ONE ROW PER MATCH AFTER MATCH SKIP PAST LAST ROW PATTERN (pattern) WITHIN duration " \
	"DEFINE variable AS condition)."

static void
refuse(const Parser *parser, const Token *token, const char *construct, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported in MATCH_RECOGNIZE", construct), errhint("%s", hint),
			parser_errposition(parser->statement->pstate, token->start));
}

static char *
parse_name(Parser *parser)
{
	if (!token_is_name(parser->next))
		statement_syntax_error(parser->statement, parser->next, parser->hint);
	return pstrdup((parser->next++)->value);
}

static Alias *
parse_alias(Parser *parser)
{
	Alias *alias;

	if (!clause_accept(parser, "as") &&
		(!token_is_name(parser->next) || clause_starts_asof(parser->next)))
		return NULL;
	alias = makeAlias(parse_name(parser), NIL);
	if (clause_accept(parser, "("))
	{
		do
			alias->colnames = lappend(alias->colnames, makeString(parse_name(parser)));
		while (clause_accept(parser, ","));
		clause_expect(parser, ")");
	}
	return alias;
}

/* The first token of the alias that comes before the keyword, or else the keyword */
static const Token *
find_input_alias(const Parser *parser, const Token *keyword)
{
	const Token *name = keyword - 1;

	if (token_is(name, ")"))
	{
		for (name--; token_is_name(name) || token_is(name, ",");)
			name--;
		if (!token_is(name--, "("))
			return keyword;
	}
	if (token_is(name, "]") || token_is(name - 1, "]") || token_starts(name - 2, "] as"))
		refuse(parser, keyword, "a window on the input",
			   "Bound the pattern in time with WITHIN instead.");
	if (!token_is_name(name))
		return keyword;
	if (token_is(name - 1, "as"))
		return name - 1;
	return token_is(name - 1, ")") || token_is_name(name - 1) || token_is(name - 2, ".") ? name
																						 : keyword;
}

static Node *
parse_column(Parser *parser)
{
	const Token *first = parser->next;
	const Token *end = first + (token_is_name(first) && token_is(first + 1, ".") ? 3 : 1);
	Node *column;

	if (!token_is_name(first) || (end[-1].kind != TOKEN_WORD && end[-1].kind != TOKEN_QUOTED) ||
		(end->kind == TOKEN_SYMBOL && !token_is(end, ",") && !token_is(end, ")")))
		refuse(parser, first, "partitioning or ordering by anything but columns",
			   "Compute the key in a subquery.");
	column = clause_expression(parser, end);
	if (!IsA(column, ColumnRef))
		statement_syntax_error(parser->statement, first, parser->hint);
	return column;
}

static Node *
make_flag(bool value)
{
	return marker_make_literal(value ? "true" : "false", "bool", -1);
}

static void
add_marker(LoweredPattern *pattern, const char *marker, List *arguments)
{
	pattern->markers =
		lappend(pattern->markers, marker_make_call(marker, arguments, pattern->location));
}

static void
parse_keys(Parser *parser, LoweredPattern *pattern)
{
	for (bool more = clause_accept(parser, "partition by"); more; more = clause_accept(parser, ","))
	{
		pattern->partition = lappend(pattern->partition, parse_column(parser));
		add_marker(pattern, MARKER_MATCH_PARTITION, list_make1(llast(pattern->partition)));
	}
	if (!clause_accept(parser, "order by"))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("MATCH_RECOGNIZE needs ORDER BY here"),
				errhint("Order by the stream's event time."),
				parser_errposition(parser->statement->pstate, parser->next->start));
	do
	{
		Node *column = parse_column(parser);
		bool descending = !clause_accept(parser, "asc") && clause_accept(parser, "desc");
		bool nulls_first = clause_accept(parser, "nulls first") ||
						   (!clause_accept(parser, "nulls last") && descending);

		pattern->order = lappend(pattern->order, column);
		add_marker(pattern, MARKER_MATCH_ORDER,
				   list_make3(column, make_flag(descending), make_flag(nulls_first)));
	} while (clause_accept(parser, ","));
}

static bool
starts_call(const Token *token)
{
	if (!token_is_name(token) || token_is(token, "between") || token_is(token, "operator"))
		return false;
	return token_is(token + 1, "(") ||
		   (token_is(token + 1, ".") && token[2].kind != TOKEN_END && token_is(token + 3, "("));
}

/* An expression runs to a comma, to AS or to the end of the clause. */
static Node *
parse_expression(Parser *parser, LoweredPattern *pattern)
{
	const Token *token = parser->next;

	for (int depth = 0; token->kind != TOKEN_END; token++)
	{
		if (token_is(token - 1, "."))
			continue;
		if (depth == 0 && (token_is(token, ",") || token_is(token, "as") || token_is(token, ")") ||
						   token_starts(token, "pattern (")))
			break;
		depth += token_is(token, "(") || token_is(token, "[");
		depth -= token_is(token, ")") || token_is(token, "]");
		if ((token_is(token, "running") || token_is(token, "final")) && starts_call(token + 1))
		{
			List **calls = token_is(token, "final") ? &pattern->final : &pattern->running;

			*calls = lappend_int(*calls, token[1].start);
			statement_overwrite(parser->statement, token, token, "");
		}
	}
	return clause_expression(parser, token);
}

static void
parse_measures(Parser *parser, LoweredPattern *pattern)
{
	for (bool more = clause_accept(parser, "measures"); more; more = clause_accept(parser, ","))
	{
		ResTarget *measure = makeNode(ResTarget);

		measure->val = parse_expression(parser, pattern);
		clause_expect(parser, "as");
		measure->location = parser->next->start;
		measure->name = parser->next->kind == TOKEN_WORD ? pstrdup((parser->next++)->value)
														 : parse_name(parser);
		pattern->measures = lappend(pattern->measures, measure);
	}
}

static PerMatch
parse_per_match(Parser *parser)
{
	if (clause_accept(parser, "one row per match") || !clause_accept(parser, "all rows per match"))
		return PER_MATCH_ONE;
	if (token_starts(parser->next, "with unmatched"))
		refuse(parser, parser->next, "WITH UNMATCHED ROWS",
			   "Add a last alternative that has no condition, as in PATTERN (A B | other).");
	if (clause_accept(parser, "show empty matches") || !clause_accept(parser, "omit empty matches"))
		return PER_MATCH_ALL;
	return PER_MATCH_ALL_OMIT_EMPTY;
}

/* A variable may be called "first", "last" or "next". */
static Skip
parse_skip(Parser *parser, const Token **variable)
{
	Skip skip = SKIP_TO_LAST;

	if (!clause_accept(parser, "after match skip") || clause_accept(parser, "past last row"))
		return SKIP_PAST_LAST;
	clause_expect(parser, "to");
	if (clause_accept(parser, "next row"))
		return SKIP_TO_NEXT;
	if (parser->next->kind != TOKEN_END && !token_starts(parser->next + 1, "pattern (") &&
		!clause_accept(parser, "last") && clause_accept(parser, "first"))
		skip = SKIP_TO_FIRST;
	*variable = parser->next;
	parse_name(parser);
	return skip;
}

/* The scanner runs symbols together, as in +?, so the pattern is spelled out and read as text. */
static char *
parse_pattern(Parser *parser, LoweredPattern *pattern)
{
	const Token *closing;
	StringInfoData text;
	StringInfoData locations;

	if (token_is(parser->next, "initial") || token_is(parser->next, "seek"))
		refuse(parser, parser->next, "INITIAL or SEEK", "Leave it out.");
	clause_expect(parser, "pattern (");
	closing = token_closing(parser->next - 1);
	initStringInfo(&text);
	initStringInfo(&locations);
	for (const Token *token = parser->next; token < closing; token++)
	{
		if (token_starts(token, "permute ("))
			refuse(parser, token, "PERMUTE", "Write the orders out, as in A B | B A.");
		/* The scanner takes the anchor in x$ for a part of the name. */
		if (token->kind == TOKEN_WORD && strchr(token->value, '$') != NULL)
			refuse(parser, token, "an anchor",
				   "If the $ is part of a variable's name, put the name in double quotes.");
		if (token->kind == TOKEN_STRING || token->reserved)
			statement_syntax_error(parser->statement, token, parser->hint);
		if (text.len > 0 &&
			(token[-1].end < token->start || (token_is_name(token) && token_is_name(token - 1))))
			appendStringInfoChar(&text, ' ');
		appendStringInfoString(&text, token_is_name(token) ? quote_identifier(token->value)
														   : token->value);
		while (locations.len < text.len * (int) sizeof(int))
			bytes_put(&locations, &token->start, sizeof(int));
	}
	bytes_put(&locations, &closing->start, sizeof(int));
	parser->next = closing;
	clause_expect(parser, ")");
	pattern->automaton =
		automaton_compile(text.data, parser->statement->pstate, (const int *) locations.data);
	return text.data;
}

static Node *
make_variable(const Parser *parser, const LoweredPattern *pattern, const Token *name)
{
	if (name != NULL && automaton_variable(pattern->automaton, name->value) < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pattern variable \"%s\" does not exist", name->value),
				errhint("Name a variable that appears in PATTERN."),
				parser_errposition(parser->statement->pstate, name->start));
	return marker_make_literal(name != NULL ? name->value : NULL, "text", -1);
}

/* Wrap a condition in IS TRUE, so that PostgreSQL's error points at it if it is not a boolean. */
static Node *
make_is_true(Node *condition)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) condition;
	test->booltesttype = IS_TRUE;
	test->location = -1;
	return (Node *) test;
}

static void
parse_definitions(Parser *parser, LoweredPattern *pattern)
{
	List *defined = NIL;

	if (token_is(parser->next, "subset"))
		refuse(parser, parser->next, "SUBSET",
			   "Aggregate with FILTER (WHERE CLASSIFIER() IN (...)) instead.");
	for (bool more = clause_accept(parser, "define"); more; more = clause_accept(parser, ","))
	{
		const Token *token = parser->next;
		String *name = makeString(parse_name(parser));
		Node *variable = make_variable(parser, pattern, token);
		Node *condition;

		if (list_member(defined, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("pattern variable \"%s\" is defined more than once", token->value),
					errhint("Join the conditions with AND."),
					parser_errposition(parser->statement->pstate, token->start));
		defined = lappend(defined, name);
		clause_expect(parser, "as");
		condition = parse_expression(parser, pattern);
		condition = pattern_lower_expression(parser->statement, pattern, condition, true);
		add_marker(pattern, MARKER_MATCH_DEFINE, list_make2(variable, make_is_true(condition)));
	}
}

static void
parse_clause(Parser *parser, LoweredPattern *pattern)
{
	const Token *skip_variable = NULL;
	PerMatch per_match;
	Skip skip;
	Node *text;
	List *arguments;
	ListCell *cell;

	parse_keys(parser, pattern);
	parse_measures(parser, pattern);
	per_match = parse_per_match(parser);
	pattern->all_rows = per_match != PER_MATCH_ONE;
	skip = parse_skip(parser, &skip_variable);
	text = marker_make_literal(parse_pattern(parser, pattern), "text", -1);
	arguments = list_make4(text, marker_make_literal(per_match_names[per_match], "text", -1),
						   marker_make_literal(skip_names[skip], "text", -1),
						   make_variable(parser, pattern, skip_variable));
	arguments = lappend(arguments, clause_accept(parser, "within")
									   ? clause_duration(parser)
									   : marker_make_literal(NULL, "interval", -1));
	pattern->markers =
		lcons(marker_make_call(MARKER_MATCH, arguments, pattern->location), pattern->markers);
	parse_definitions(parser, pattern);
	clause_expect(parser, ")");

	foreach(cell, pattern->measures)
	{
		ResTarget *measure = lfirst(cell);

		measure->val = pattern_lower_expression(parser->statement, pattern, measure->val, false);
	}
}

/*
 * Overwrite the clause that begins at the keyword MATCH_RECOGNIZE, and add its LoweredPattern
 * to *patterns for pattern_attach().  Returns the last token used.
 */
const Token *
pattern_lower(Statement *statement, const Token *keyword, List **patterns)
{
	LoweredPattern *pattern = palloc0(sizeof(LoweredPattern));
	Parser parser = {statement, NULL, PATTERN_HINT};
	const Token *first = find_input_alias(&parser, keyword);

	pattern->location = keyword->start;
	pattern->tag = psprintf("match@%d", keyword->start);
	parser.next = first;
	if (first != keyword)
		pattern->input_alias = parse_alias(&parser);
	parser.next = keyword + 2;
	parse_clause(&parser, pattern);
	if ((pattern->alias = parse_alias(&parser)) == NULL)
		pattern->alias = makeAlias(psprintf("match_%d", list_length(*patterns) + 1), NIL);

	statement_overwrite(statement, first, parser.next - 1, psprintf(" \"%s\"", pattern->tag));
	*patterns = lappend(*patterns, pattern);
	return parser.next - 1;
}
