/*
 * query.c
 *	  Lowering a continuous query: its stream operator, its windows and its ASOF joins.
 *
 * A bracket is a window if it follows a relation in a FROM clause, where SQL
 * allows none.  Anywhere else it is a subscript, whatever it contains.  Each
 * window is blanked out of the text, and after parsing is joined to its
 * relation as catalog/marker.h describes.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "catalog/marker.h"
#include "compat.h"
#include "syntax/bind.h"
#include "syntax/bracket.h"
#include "syntax/clause.h"
#include "syntax/pattern.h"
#include "syntax/query.h"

typedef struct PlacedWindow
{
	int relation; /* the location of the name that it follows */
	Bracket bracket;
	RangeVar *attached; /* the relation, once it has been found */
} PlacedWindow;

typedef struct Lowering
{
	Statement *statement;
	LoweredQuery result;
} Lowering;

static bool
starts_sample(const Token *token)
{
	return token_is(token, "sample") && token[1].kind == TOKEN_NUMBER;
}

/* Is this the keyword ASOF, rather than a relation or an alias of that name? */
static bool
starts_asof(const Token *token)
{
	return clause_starts_asof(token) && !token_is(token - 1, "as") &&
		   !token_is(token - 1, "from") && !token_is(token - 1, "join") &&
		   !token_is(token - 1, ",") && !token_is(token - 1, "(");
}

static bool
starts_pattern(const Token *token)
{
	return token_starts(token, "match_recognize (") && !token_is(token - 1, "as") &&
		   (token_starts(token + 2, "partition by") || token_starts(token + 2, "order by") ||
			token_starts(token + 2, "pattern (") || token_starts(token + 2, "one row") ||
			token_starts(token + 2, "all rows") || token_starts(token + 2, "after match") ||
			(token_is(token + 2, "measures") && !token_is(token + 3, ",") &&
			 !token_is(token + 3, ")")));
}

static const Token *
skip_alias(const Token *token)
{
	const Token *name = token + token_is(token, "as");

	if (!token_is_name(name) || starts_sample(token) || starts_pattern(token))
		return token;
	return token_is(name + 1, "(") && token_closing(name + 1)->kind != TOKEN_END
			   ? token_closing(name + 1) + 1
			   : name + 1;
}

/* Take a relation with its window and SAMPLE, if it has them.  Returns the last token used. */
static const Token *
lower_relation(Lowering *lowering, const Token *name)
{
	Statement *statement = lowering->statement;
	PlacedWindow *window = palloc0(sizeof(PlacedWindow));
	const Token *last = name;
	const Token *next;

	while (token_is(last + 1, ".") && (last[2].kind == TOKEN_WORD || last[2].kind == TOKEN_QUOTED))
		last += 2;
	if (token_is(next = skip_alias(last + 1), "["))
	{
		statement_overwrite(statement, next,
							last = bracket_parse(statement, next, &window->bracket), "");
		next = skip_alias(last + 1);
	}
	if (starts_sample(next))
		statement_overwrite(statement, next,
							last = bracket_parse_sample(statement, next, &window->bracket), "");

	window->relation = name->start;
	if (window->bracket.markers == NIL)
		return last;
	statement_count_clause(statement, name);
	lowering->result.windows = lappend(lowering->result.windows, window);
	return last;
}

/*
 * Blank out ASOF, and note where JOIN is.  attach_asof() finds the join whose right operand begins
 * soonest after that.
 */
static void
lower_asof(Lowering *lowering, const Token *asof)
{
	const Token *token = asof;

	statement_count_clause(lowering->statement, asof);
	while (token->kind != TOKEN_END && !token_is(token, "join"))
		token++;
	statement_overwrite(lowering->statement, asof, asof, "");
	lowering->result.asof_joins = lappend_int(lowering->result.asof_joins, token->start);
}

static bool
ends_from_clause(const Token *token)
{
	static const char *const words[] = {"where", "group", "having",	   "window",
										"order", "limit", "offset",	   "fetch",
										"for",	 "union", "intersect", "except"};

	for (size_t i = 0; i < lengthof(words); i++)
		if (token_is(token, words[i]))
			return true;
	return false;
}

/*
 * Lower the windows up to the closing parenthesis or bracket of this level,
 * which is returned.  "in_from" says that the level is itself a FROM item.
 */
static const Token *
lower_level(Lowering *lowering, const Token *token, bool in_from)
{
	bool selecting = false;
	bool item_next = in_from;

	check_stack_depth();
	for (; token->kind != TOKEN_END && !token_is(token, ")") && !token_is(token, "]"); token++)
	{
		bool item = item_next;

		item_next = false;
		if (token_is(token, "(") || token_is(token, "["))
			token = lower_level(lowering, token + 1, item);
		else if (token_is(token - 1, ".") || (selecting && token_is(token - 1, "as")))
			continue; /* any keyword is a name here */
		else if (token_is(token, "select"))
		{
			selecting = true;
			in_from = false;
		}
		else if (token_is(token, "from") && selecting && !token_is(token - 1, "distinct"))
			in_from = item_next = true;
		else if (ends_from_clause(token))
			in_from = false;
		else if (in_from && !item && starts_asof(token))
			lower_asof(lowering, token);
		else if (in_from && !item && starts_pattern(token))
			token = pattern_lower(lowering->statement, token, &lowering->result.patterns);
		else if (in_from && (token_is(token, ",") || token_is(token, "join")))
			item_next = true;
		else if (item && (token_is(token, "only") || token_is(token, "lateral")))
			item_next = true;
		else if (item && token_is_name(token))
			token = lower_relation(lowering, token);

		if (token->kind == TOKEN_END)
			break;
	}
	return token;
}

static OutputKind
operator_at(const Token *token)
{
	for (OutputKind kind = OUTPUT_ISTREAM; kind < NUM_OUTPUT_KINDS; kind++)
		if (token_is(token, output_kind_names[kind]) && token_is(token + 1, "("))
			return kind;
	return OUTPUT_TABLE;
}

/* ISTREAM(query), or SELECT ISTREAM(columns) in the outermost query */
static OutputKind
lower_operator(Statement *statement, const Token *token)
{
	OutputKind kind = operator_at(token);
	const Token *closing;

	if (kind != OUTPUT_TABLE)
	{
		statement_overwrite(statement, token, token, "");
		return kind;
	}

	while (token_is(token, "("))
		token++;
	for (; token->kind != TOKEN_END && !token_is(token, "select"); token++)
		if (token_is(token, "(") && (token = token_closing(token))->kind == TOKEN_END)
			return OUTPUT_TABLE;
	if (token->kind == TOKEN_END || (kind = operator_at(++token)) == OUTPUT_TABLE)
		return OUTPUT_TABLE;

	closing = token_closing(token + 1);
	if (closing->kind == TOKEN_END ||
		(closing[1].kind != TOKEN_END && !token_is(closing + 1, "from")))
		statement_syntax_error(
			statement, closing + (closing->kind != TOKEN_END),
			"A stream operator encloses the whole select list, as in SELECT ISTREAM(a, b AS c) FROM s. To call a function of the same name, quote the name.");
	statement_overwrite(statement, token, token + 1, "");
	statement_overwrite(statement, closing, closing, "");
	return kind;
}

/* Lower the query that runs from the given token to the end of the statement. */
LoweredQuery
query_lower(Statement *statement, const Token *query)
{
	Lowering lowering = {statement};

	Assert(query > statement->tokens);
	lowering.result.output = lower_operator(statement, query);
	lower_level(&lowering, query, false);
	return lowering.result;
}

static Node *
join_window(RangeVar *relation, const Bracket *bracket)
{
	char *name = relation->alias != NULL ? relation->alias->aliasname : relation->relname;
	Alias *row_alias = makeAlias(strcmp(name, "w") != 0 ? "w" : "w1", NIL);
	JoinExpr *join = makeNode(JoinExpr);

	if (bracket->has_bounds)
	{
		RangeFunction *bounds = makeNode(RangeFunction);

		bounds->functions = list_make1(list_make2(marker_make_call(MARKER_BOUNDS, NIL, -1), NIL));
		bounds->alias = row_alias;
		join->rarg = (Node *) bounds;
	}
	else
	{
		RangeSubselect *row = makeNode(RangeSubselect);

		row->subquery = (Node *) makeNode(SelectStmt);
		row->alias = row_alias;
		join->rarg = (Node *) row;
	}
	join->jointype = JOIN_INNER;
	join->larg = (Node *) relation;
	join->quals = list_length(bracket->markers) == 1
					  ? linitial(bracket->markers)
					  : (Node *) makeBoolExpr(AND_EXPR, bracket->markers, bracket->location);
	join->alias = makeAlias(name, NIL);
	return (Node *) join;
}

static void
attach_window(Node **item, List *windows)
{
	ListCell *cell;

	foreach(cell, IsA(*item, RangeVar) ? windows : NIL)
	{
		PlacedWindow *window = lfirst(cell);

		if (!window->attached && window->relation == ((RangeVar *) *item)->location)
		{
			window->attached = (RangeVar *) *item;
			*item = join_window((RangeVar *) *item, &window->bracket);
			return;
		}
	}
}

static bool
attach_windows(Node *node, List *windows)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	foreach(cell, IsA(node, SelectStmt) ? ((SelectStmt *) node)->fromClause : NIL)
		attach_window((Node **) &lfirst(cell), windows);
	if (IsA(node, JoinExpr))
	{
		attach_window(&((JoinExpr *) node)->larg, windows);
		attach_window(&((JoinExpr *) node)->rarg, windows);
	}
	return raw_expression_tree_walker(node, attach_windows, windows);
}

/* The join hides the stream's schema, so take that out of schema.stream.column. */
static bool
unqualify_columns(Node *node, RangeVar *relation)
{
	ColumnRef *column = (ColumnRef *) node;
	Oid relid;

	if (node == NULL)
		return false;
	if (!IsA(node, ColumnRef))
		return raw_expression_tree_walker(node, unqualify_columns, relation);

	if (list_length(column->fields) == 3 &&
		strcmp(strVal(lsecond(column->fields)), relation->relname) == 0 &&
		OidIsValid(relid = RangeVarGetRelid(relation, NoLock, true)) &&
		get_rel_namespace(relid) == get_namespace_oid(strVal(linitial(column->fields)), true))
		column->fields = list_delete_first(column->fields);
	return false;
}

static bool
find_first_location(Node *node, int *first)
{
	int location = node != NULL && !IsA(node, List) ? exprLocation(node) : -1;

	if (location >= 0)
		*first = Min(*first, location);
	return raw_expression_tree_walker(node, find_first_location, first);
}

/* An ASOF join, and of the joins seen so far the one whose right side begins soonest after it */
typedef struct Search
{
	int keyword;
	int nearest;
	JoinExpr *join;
} Search;

static bool
find_join(Node *node, Search *search)
{
	int first = INT_MAX;

	if (node != NULL && IsA(node, JoinExpr))
		find_first_location(((JoinExpr *) node)->rarg, &first);
	if (first > search->keyword && first < search->nearest)
	{
		search->nearest = first;
		search->join = (JoinExpr *) node;
	}
	return raw_expression_tree_walker(node, find_join, search);
}

static void
attach_asof(const Statement *statement, Node *query, int keyword)
{
	Search search = {keyword, INT_MAX};

	CHECK_FOR_INTERRUPTS();
	find_join(query, &search);
	if (search.join == NULL || search.join->quals == NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("ASOF JOIN needs an ON clause"),
				errhint("Write a ASOF JOIN b ON a.k = b.k AND b.ts <= a.ts."),
				parser_errposition(statement->pstate, keyword));
	search.join->quals =
		(Node *) marker_make_call(MARKER_ASOF, list_make1(search.join->quals), keyword);
}

/* Put into the parsed query what was taken out of its text. */
void
query_attach(const Statement *statement, const LoweredQuery *lowered, Node *query)
{
	ListCell *cell;

	foreach(cell, lowered->asof_joins)
		attach_asof(statement, query, lfirst_int(cell));
	attach_windows(query, lowered->windows);
	foreach(cell, lowered->windows)
	{
		const PlacedWindow *window = lfirst(cell);

		if (window->attached == NULL)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("a window cannot be applied here"),
					errhint("A window follows the name of a stream or a table in FROM."),
					parser_errposition(statement->pstate, window->bracket.location));
		if (window->attached->alias == NULL)
			unqualify_columns(query, window->attached);
		bind_window(statement, &window->bracket, window->attached);
	}
	pattern_attach(statement, lowered->patterns, query);
}
