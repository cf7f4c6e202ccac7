/*
 * bracket.c
 *	  Parsing a window and SAMPLE, into calls of their markers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "catalog/marker.h"
#include "syntax/bracket.h"
#include "syntax/clause.h"

#define WINDOW_HINT \
	"A window is [RANGE d], [RANGE d SLIDE s], [ROWS n], [ROWS n SLIDE m], [PARTITION BY columns ROWS n], [TUMBLE d], [HOP d EVERY s], [SESSION GAP d PARTITION BY columns], [SINCE time], [BETWEEN time AND time], [NOW] or [UNBOUNDED]. It may end in OFFSET, AT TIME ZONE, ON column or ON ARRIVAL, and WHERE."

static Node *
parse_count(Parser *parser)
{
	const Token *token = parser->next++;

	if (token->kind != TOKEN_NUMBER)
		statement_syntax_error(parser->statement, token,
							   "ROWS and its SLIDE take a whole number of events.");
	return marker_make_literal(token->value, "int8", token->start);
}

static ColumnRef *
parse_column(Parser *parser, const char *hint)
{
	ColumnRef *column = makeNode(ColumnRef);

	column->location = parser->next->start;
	do
	{
		if (!token_is_name(parser->next))
			statement_syntax_error(parser->statement, parser->next, hint);
		column->fields = lappend(column->fields, makeString(pstrdup((parser->next++)->value)));
	} while (clause_accept(parser, "."));
	return column;
}

static List *
parse_partition(Parser *parser)
{
	List *columns = NIL;

	clause_expect(parser, "by");
	do
		columns = lappend(columns, parse_column(parser, "PARTITION BY takes a list of columns."));
	while (clause_accept(parser, ","));
	return columns;
}

/* A time is any expression.  bind.c evaluates it, once the stream's time zone is known. */
static Node *
parse_time(Parser *parser)
{
	const Token *end = parser->next;

	for (; end->kind != TOKEN_END && !token_is(end, "]") && !token_is(end, "and") &&
		   !token_is(end, "where") && !token_is(end, "on");
		 end++)
		if ((token_is(end, "(") || token_is(end, "[")) && token_closing(end)->kind != TOKEN_END)
			end = token_closing(end);
	return clause_expression(parser, end);
}

/* A duration that may have a sign */
static Node *
parse_offset(Parser *parser)
{
	const Token *sign = parser->next;
	bool negative = clause_accept(parser, "-");
	TypeCast *offset;
	String *text;

	if (negative && parser->next->kind != TOKEN_NUMBER)
		statement_syntax_error(parser->statement, sign, "Write OFFSET -6 HOURS or OFFSET '-6 h'.");
	offset = castNode(TypeCast, clause_duration(parser));
	text = &castNode(A_Const, offset->arg)->val.sval;
	if (negative)
		text->sval = psprintf("-%s", text->sval);
	return (Node *) offset;
}

/* A size and an optional slide, which are both durations or both counts */
static List *
parse_extents(Parser *parser, Node *(*parse)(Parser *), const char *type)
{
	Node *size = parse(parser);

	return list_make2(size, clause_accept(parser, "slide") ? parse(parser)
														   : marker_make_literal(NULL, type, -1));
}

static List *
parse_range(Parser *parser)
{
	return parse_extents(parser, clause_duration, "interval");
}

static List *
parse_rows(Parser *parser)
{
	return parse_extents(parser, parse_count, "int8");
}

static List *
parse_partitioned_rows(Parser *parser)
{
	List *columns = parse_partition(parser);

	clause_expect(parser, "rows");
	return lcons(parse_count(parser), columns);
}

static List *
parse_tumble(Parser *parser)
{
	Node *size = clause_duration(parser);

	return list_make2(size, copyObject(size));
}

static List *
parse_hop(Parser *parser)
{
	Node *size = clause_duration(parser);

	clause_expect(parser, "every");
	return list_make2(size, clause_duration(parser));
}

static List *
parse_session(Parser *parser)
{
	Node *gap;

	clause_expect(parser, "gap");
	gap = clause_duration(parser);
	return lcons(gap, clause_accept(parser, "partition") ? parse_partition(parser) : NIL);
}

static List *
parse_since(Parser *parser)
{
	return list_make2(parse_time(parser), marker_make_literal("infinity", "timestamptz", -1));
}

static List *
parse_between(Parser *parser)
{
	Node *from = parse_time(parser);

	clause_expect(parser, "and");
	return list_make2(from, parse_time(parser));
}

/* One way to spell a window.  plan/windowtype.h takes over from the marker. */
typedef struct WindowSyntax
{
	const char *words; /* that follow the opening bracket */
	const char *marker;
	List *(*parse_arguments)(Parser *parser); /* NULL if the marker has none */
	bool has_bounds;						  /* see Bracket */
} WindowSyntax;

/* The first entry that matches is taken.  A new one also belongs in WINDOW_HINT. */
static const WindowSyntax window_syntaxes[] = {
	{"unbounded", MARKER_UNBOUNDED},
	{"range unbounded", MARKER_UNBOUNDED},
	{"rows unbounded", MARKER_UNBOUNDED},
	{"now", MARKER_NOW},
	{"range", MARKER_RANGE, parse_range},
	{"rows", MARKER_ROWS, parse_rows},
	{"partition", MARKER_PARTITION, parse_partitioned_rows},
	{"tumble", MARKER_HOP, parse_tumble, .has_bounds = true},
	{"hop", MARKER_HOP, parse_hop, .has_bounds = true},
	{"session", MARKER_SESSION, parse_session, .has_bounds = true},
	{"since", MARKER_BETWEEN, parse_since},
	{"between", MARKER_BETWEEN, parse_between},
};

static const WindowSyntax *
parse_kind(Parser *parser)
{
	for (size_t i = 0; i < lengthof(window_syntaxes); i++)
		if (clause_accept(parser, window_syntaxes[i].words))
			return &window_syntaxes[i];
	statement_syntax_error(parser->statement, parser->next, parser->hint);
}

/* The bracket's call of a marker, or NULL */
FuncCall *
bracket_find_marker(const Bracket *bracket, const char *marker)
{
	ListCell *cell;

	foreach(cell, bracket->markers)
		if (strcmp(strVal(llast(lfirst_node(FuncCall, cell)->funcname)), marker) == 0)
			return lfirst(cell);
	return NULL;
}

static void
add_marker(Bracket *bracket, const char *marker, List *arguments, const Token *token)
{
	if (bracket->markers == NIL)
		bracket->location = token->start;
	bracket->markers = lappend(bracket->markers, marker_make_call(marker, arguments, token->start));
}

static Node *
parse_zone(Parser *parser)
{
	const Token *name = parser->next++;

	if (name->kind != TOKEN_STRING)
		statement_syntax_error(parser->statement, name,
							   "Name the zone in quotes, as in AT TIME ZONE 'Europe/London'.");
	return marker_make_literal(name->value, "text", name->start);
}

static bool
has_marker(const Bracket *bracket, const char *marker)
{
	return bracket_find_marker(bracket, marker) != NULL;
}

/* Take one of the clauses that may come in any order, each once.  Returns false if none is next. */
static bool
parse_modifier(Parser *parser, Bracket *bracket)
{
	const Token *token = parser->next;
	bool has_on = has_marker(bracket, MARKER_ARRIVAL) || has_marker(bracket, MARKER_COLUMN);

	if (!has_marker(bracket, MARKER_OFFSET) && clause_accept(parser, "offset"))
		add_marker(bracket, MARKER_OFFSET, list_make1(parse_offset(parser)), token);
	else if (!has_marker(bracket, MARKER_ZONE) && clause_accept(parser, "at time zone"))
		add_marker(bracket, MARKER_ZONE, list_make1(parse_zone(parser)), token);
	else if (!has_on && clause_accept(parser, "on arrival"))
		add_marker(bracket, MARKER_ARRIVAL, NIL, token);
	else if (!has_on && clause_accept(parser, "on"))
		add_marker(bracket, MARKER_COLUMN,
				   list_make1(parse_column(parser, "ON takes a column, or ARRIVAL.")), token);
	return parser->next != token;
}

static void
parse_modifiers(Parser *parser, Bracket *bracket, const Token *closing)
{
	const Token *token;

	do
		token = parser->next;
	while (parse_modifier(parser, bracket));
	if (clause_accept(parser, "where"))
		add_marker(bracket, MARKER_FILTER, list_make1(clause_expression(parser, closing)), token);
}

const Token *
bracket_parse(Statement *statement, const Token *opening, Bracket *bracket)
{
	Parser parser = {statement, opening + 1, WINDOW_HINT};
	const WindowSyntax *syntax = parse_kind(&parser);
	List *arguments = syntax->parse_arguments != NULL ? syntax->parse_arguments(&parser) : NIL;

	add_marker(bracket, syntax->marker, arguments, opening);
	bracket->has_bounds = syntax->has_bounds;
	parse_modifiers(&parser, bracket, token_closing(opening));
	clause_expect(&parser, "]");
	return parser.next - 1;
}

const Token *
bracket_parse_sample(Statement *statement, const Token *sample, Bracket *bracket)
{
	Parser parser = {statement, sample + 2, "Write SAMPLE 10 PERCENT."};

	clause_expect(&parser, "percent");
	if (bracket->markers == NIL)
		add_marker(bracket, MARKER_ALL, NIL, sample);
	add_marker(bracket, MARKER_SAMPLE,
			   list_make1(marker_make_literal(sample[1].value, "float8", sample[1].start)), sample);
	return parser.next - 1;
}
