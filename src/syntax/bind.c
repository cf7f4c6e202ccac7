/*
 * bind.c
 *	  The parts of a window's spelling that depend on the relation that it follows.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/rel.h"

#include "catalog/marker.h"
#include "catalog/streamdef.h"
#include "syntax/bind.h"

typedef struct Renaming
{
	const char *relation;
	const char *from;
	char *to;
} Renaming;

static Node *
evaluate(ParseState *pstate, Node *value)
{
	assign_expr_collations(pstate, value);
	return (Node *) evaluate_expr(expression_planner((Expr *) value), exprType(value), -1,
								  exprCollation(value));
}

/*
 * A literal for a time of SINCE or BETWEEN.  The expression means what it does in the session, but
 * a result that has no zone is local to the given one, if that is not NULL.
 */
static Node *
evaluate_time(ParseState *pstate, Node *raw, const char *zone)
{
	int location = exprLocation(raw);
	Node *value = transformExpr(pstate, raw, EXPR_KIND_EXECUTE_PARAMETER);
	const Const *time;
	int nesting;

	if (streamdef_is_local_type(exprType(value)))
		value = evaluate(pstate, value);
	nesting = NewGUCNestLevel();
	if (zone != NULL && IsA(value, Const))
		set_config_option("TimeZone", zone, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
						  false);
	time = (Const *) evaluate(pstate,
							  coerce_to_specific_type(pstate, value, TIMESTAMPTZOID, "a window"));
	AtEOXact_GUC(true, nesting);

	if (time->constisnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the time of a window must not be null"),
				parser_errposition(pstate, location));
	return marker_make_literal(
		JsonEncodeDateTime(NULL, time->constvalue, TIMESTAMPTZOID, &(int){0}), "timestamptz",
		location);
}

/* The names by which a query knows a relation's columns, as Strings.  "alias" may be NULL. */
List *
bind_column_names(const Alias *alias, TupleDesc columns)
{
	List *names = alias != NULL ? list_copy(alias->colnames) : NIL;

	for (int i = 0, live = 0; i < columns->natts; i++)
		if (!TupleDescAttr(columns, i)->attisdropped && live++ == list_length(names))
			names =
				lappend(names, makeString(pstrdup(NameStr(TupleDescAttr(columns, i)->attname))));
	return names;
}

/* A subquery is left alone, since it may have a column of the same name. */
static bool
rename_references(Node *node, Renaming *renaming)
{
	List *fields;

	if (node == NULL || IsA(node, SelectStmt))
		return false;
	if (!IsA(node, ColumnRef))
		return raw_expression_tree_walker(node, rename_references, renaming);

	fields = ((ColumnRef *) node)->fields;
	if (IsA(llast(fields), String) && strcmp(strVal(llast(fields)), renaming->from) == 0 &&
		(list_length(fields) == 1 ||
		 strcmp(strVal(list_nth(fields, list_length(fields) - 2)), renaming->relation) == 0))
		llast(fields) = makeString(renaming->to);
	return false;
}

/*
 * If the relation has a column with the name of a bound, call it name_1, so that the name is not
 * ambiguous.  Within the brackets the name still means the relation's column.
 */
static void
hide_column(const Bracket *bracket, RangeVar *relation, TupleDesc columns, char *name)
{
	List *names = bind_column_names(relation->alias, columns);
	Renaming renaming = {relation->alias != NULL ? relation->alias->aliasname : relation->relname,
						 name, name};
	ListCell *cell;

	if (!list_member(names, makeString(name)))
		return;
	for (int number = 1; list_member(names, makeString(renaming.to)); number++)
		renaming.to = psprintf("%s_%d", name, number);
	foreach(cell, names)
		if (strcmp(strVal(lfirst(cell)), name) == 0)
			lfirst(cell) = makeString(renaming.to);
	relation->alias = makeAlias(renaming.relation, names);
	rename_references((Node *) bracket->markers, &renaming);
}

/* This changes the bracket's markers and the RangeVar.  Analysis will report a missing relation. */
void
bind_window(const Statement *statement, const Bracket *bracket, RangeVar *relation)
{
	const FuncCall *between = bracket_find_marker(bracket, MARKER_BETWEEN);
	Relation rel = relation_openrv_extended(relation, AccessShareLock, true);
	const char *zone = NULL;
	ListCell *cell;

	if (rel != NULL)
	{
		if (streamdef_is_stream(RelationGetRelid(rel)) &&
			bracket_find_marker(bracket, MARKER_ARRIVAL) == NULL)
			zone = streamdef_zone_name(streamdef_get(rel));
		if (bracket->has_bounds)
		{
			hide_column(bracket, relation, RelationGetDescr(rel), "window_start");
			hide_column(bracket, relation, RelationGetDescr(rel), "window_end");
		}
		relation_close(rel, NoLock);
	}
	foreach(cell, between != NULL ? between->args : NIL)
		lfirst(cell) = evaluate_time(statement->pstate, lfirst(cell), zone);
}
