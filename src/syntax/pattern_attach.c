/*
 * pattern_attach.c
 *	  Wrapping the input of a MATCH_RECOGNIZE in the subquery of plan/pattern.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"

#include "syntax/pattern.h"

typedef struct Attaching
{
	const Statement *statement;
	List *patterns;
	List *scopes; /* the WithClauses in force, innermost first */
} Attaching;

static ResTarget *
make_target(Node *field, int location)
{
	ResTarget *target = makeNode(ResTarget);
	ColumnRef *column = makeNode(ColumnRef);

	column->fields = list_make1(field);
	column->location = target->location = location;
	target->val = (Node *) column;
	target->name = IsA(field, String) ? strVal(field) : NULL;
	return target;
}

static Node *
make_subquery(SelectStmt *select, Alias *alias)
{
	RangeSubselect *item = makeNode(RangeSubselect);

	item->subquery = (Node *) select;
	item->alias = alias;
	return (Node *) item;
}

static SelectStmt *
select_all(Node *item)
{
	SelectStmt *select = makeNode(SelectStmt);

	select->targetList = list_make1(make_target((Node *) makeNode(A_Star), -1));
	select->fromClause = list_make1(item);
	return select;
}

/* The names of an item's columns, which only analysis can tell */
static List *
input_columns(const Attaching *attaching, Node *item)
{
	RawStmt *raw = makeNode(RawStmt);
	SelectStmt *select = select_all(item);
	List *names = NIL;
	Query *query;
	ListCell *cell;

	foreach(cell, attaching->scopes)
	{
		select = select_all(make_subquery(select, makeAlias("input", NIL)));
		select->withClause = lfirst(cell);
	}
	raw->stmt = (Node *) copyObject(select);
	query = parse_analyze_fixedparams(raw, attaching->statement->text, NULL, 0, NULL);
	foreach(cell, query->targetList)
		names = lappend(names, makeString(lfirst_node(TargetEntry, cell)->resname));
	return names;
}

static List *
add_key_names(List *names, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
		names = list_append_unique(names, llast(lfirst_node(ColumnRef, cell)->fields));
	return names;
}

static List *
add_columns(List *targets, List *names, int location)
{
	ListCell *cell;

	foreach(cell, names)
		targets = lappend(targets, make_target(lfirst(cell), location));
	return targets;
}

/* The keys, then the measures, then for ALL ROWS PER MATCH the input's other columns */
static List *
make_targets(const Attaching *attaching, const LoweredPattern *pattern, Node *input)
{
	ParseState *pstate = attaching->statement->pstate;
	List *keys = add_key_names(add_key_names(NIL, pattern->partition),
							   pattern->all_rows ? pattern->order : NIL);
	List *others = pattern->all_rows ? list_difference(input_columns(attaching, input), keys) : NIL;
	List *taken = list_concat_copy(keys, others);
	ListCell *cell;

	foreach(cell, pattern->measures)
	{
		const ResTarget *measure = lfirst(cell);

		if (list_member(taken, makeString(measure->name)))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("MATCH_RECOGNIZE already has a column \"%s\"", measure->name),
					errhint("Give the measure another name."),
					parser_errposition(pstate, measure->location));
		taken = lappend(taken, makeString(measure->name));
	}
	if (taken == NIL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("MATCH_RECOGNIZE has no columns"),
				errhint("Add MEASURES or PARTITION BY."),
				parser_errposition(pstate, pattern->location));
	return add_columns(list_concat(add_columns(NIL, keys, pattern->location), pattern->measures),
					   others, pattern->location);
}

static Alias **
alias_of(Node *item)
{
	if (IsA(item, RangeVar))
		return &((RangeVar *) item)->alias;
	if (IsA(item, RangeSubselect))
		return &((RangeSubselect *) item)->alias;
	return IsA(item, JoinExpr) ? &((JoinExpr *) item)->alias : NULL;
}

static void
attach_item(const Attaching *attaching, Node **item)
{
	Alias **alias = alias_of(*item);
	ListCell *cell;

	foreach(cell, alias != NULL && *alias != NULL ? attaching->patterns : NIL)
	{
		LoweredPattern *pattern = lfirst(cell);
		SelectStmt *select;

		if (pattern->attached || strcmp((*alias)->aliasname, pattern->tag) != 0)
			continue;
		pattern->attached = true;
		*alias = pattern->input_alias != NULL || IsA(*item, RangeVar) ? pattern->input_alias
																	  : makeAlias("input", NIL);
		select = select_all(*item);
		select->targetList = make_targets(attaching, pattern, *item);
		select->whereClause = (Node *) makeBoolExpr(AND_EXPR, pattern->markers, pattern->location);
		*item = make_subquery(select, pattern->alias);
		return;
	}
}

static bool attach_patterns(Node *node, Attaching *attaching);

/* Each WITH query sees those before it. */
static void
attach_select(SelectStmt *select, Attaching attaching)
{
	WithClause *with = select->withClause;
	ListCell *cell;

	if (with != NULL)
	{
		WithClause *scope = makeNode(WithClause);

		scope->recursive = with->recursive;
		attaching.scopes = lcons(scope, list_copy(attaching.scopes));
		foreach(cell, with->ctes)
		{
			attach_patterns(lfirst(cell), &attaching);
			scope->ctes = lappend(scope->ctes, lfirst(cell));
		}
	}
	select->withClause = NULL;
	raw_expression_tree_walker((Node *) select, attach_patterns, &attaching);
	select->withClause = with;
	foreach(cell, select->fromClause)
		attach_item(&attaching, (Node **) &lfirst(cell));
}

/* Attach inner patterns first, because input_columns() has to analyze an outer pattern's input. */
static bool
attach_patterns(Node *node, Attaching *attaching)
{
	check_stack_depth();
	if (node != NULL && IsA(node, SelectStmt))
		attach_select((SelectStmt *) node, *attaching);
	else
		raw_expression_tree_walker(node, attach_patterns, attaching);
	if (node != NULL && IsA(node, JoinExpr))
	{
		attach_item(attaching, &((JoinExpr *) node)->larg);
		attach_item(attaching, &((JoinExpr *) node)->rarg);
	}
	return false;
}

/* Put the LoweredPatterns from pattern_lower() into the raw query, which is changed in place. */
void
pattern_attach(const Statement *statement, List *patterns, Node *query)
{
	ListCell *cell;

	if (patterns != NIL)
		attach_patterns(query, &(Attaching){statement, patterns});
	foreach(cell, patterns)
	{
		const LoweredPattern *pattern = lfirst(cell);

		if (!pattern->attached)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("MATCH_RECOGNIZE cannot be applied here"),
					errhint("It follows a stream or a subquery in FROM."),
					parser_errposition(statement->pstate, pattern->location));
	}
}
