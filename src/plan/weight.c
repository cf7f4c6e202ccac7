/*
 * weight.c
 *	  Finding the stream that each call of stream.weight() is about.
 *
 * The call is really a column of the one stream in its query level's FROM.  To the
 * parser it is a constant, so the checks that a column would get are made here.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "catalog/marker.h"
#include "storage/registry.h"
#include "catalog/streamdef.h"
#include "compat.h"
#include "plan/level.h"
#include "plan/weight.h"

#define SUBQUERY_HINT "Select stream.weight() as a column in a subquery that reads only the stream."

typedef struct Resolving
{
	ParseState *pstate;
	WeightSpelling spell;
	Query *query;
	Node *scope; /* the part of its join tree that the expression can see */
} Resolving;

static bool
is_weight(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return IsA(node, FuncExpr) && call->args == NIL && call->funcresulttype == FLOAT8OID &&
		   call->funcid >= FirstNormalObjectId && marker_is_call(node, "weight");
}

static bool
contains_weight(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, contains_weight, NULL, QTW_IGNORE_JOINALIASES);
	return is_weight(node) || expression_tree_walker(node, contains_weight, NULL);
}

/* A Var for each stream in a part of the join tree */
static List *
find_streams(const Query *query, const Node *item)
{
	const JoinExpr *join = (const JoinExpr *) item;
	List *vars = NIL;
	ListCell *cell;

	if (item != NULL && IsA(item, RangeTblRef))
	{
		int rtindex = ((const RangeTblRef *) item)->rtindex;
		const RangeTblEntry *rte = rt_fetch(rtindex, query->rtable);

		if (rte->rtekind == RTE_RELATION && streamdef_is_stream(rte->relid))
			vars = list_make1(makeVar(rtindex, WEIGHT_ATTNO, FLOAT8OID, -1, InvalidOid, 0));
	}
	else if (item != NULL && IsA(item, FromExpr))
	{
		foreach(cell, ((const FromExpr *) item)->fromlist)
			vars = list_concat(vars, find_streams(query, lfirst(cell)));
	}
	else if (item != NULL)
	{
		List *left = find_streams(query, join->larg);

		foreach(cell, vars = list_concat_copy(left, find_streams(query, join->rarg)))
			if (join->jointype == JOIN_FULL ||
				join->jointype == (list_member_ptr(left, lfirst(cell)) ? JOIN_RIGHT : JOIN_LEFT))
				compat_add_nulling(lfirst_node(Var, cell), join->rtindex);
	}
	return vars;
}

static Node *
resolve_call(const Resolving *resolving, const FuncExpr *call)
{
	List *vars = find_streams(resolving->query, resolving->scope);
	const RangeTblEntry *rte;
	Registration entry;

	if (list_length(vars) != 1)
		ereport(ERROR, errcode(vars == NIL ? ERRCODE_UNDEFINED_TABLE : ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("stream.weight() needs exactly one stream in FROM, at its own query level"),
				errhint(SUBQUERY_HINT), parser_errposition(resolving->pstate, call->location));

	rte = rt_fetch(linitial_node(Var, vars)->varno, resolving->query->rtable);
	if (registry_find(rte->relid, &entry) && registration_is_view(&entry))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("the events of derived stream \"%s\" have no weights", get_rel_name(rte->relid)),
			errhint("Select stream.weight() as a column in the query that makes the stream."),
			parser_errposition(resolving->pstate, call->location));
	if (rte->inh && find_inheritance_children(rte->relid, NoLock) != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream.weight() cannot be used on a stream with inheritance children"),
				errhint("Write ONLY before the stream's name."),
				parser_errposition(resolving->pstate, call->location));

	linitial_node(Var, vars)->location = call->location;
	return resolving->spell != NULL ? resolving->spell(linitial(vars)) : linitial(vars);
}

static bool
check_grouped(Node *node, Resolving *resolving)
{
	const Query *query = resolving->query;

	if (node != NULL && IsA(node, Aggref))
		return check_grouped((Node *) ((Aggref *) node)->aggdirectargs, resolving);
	if (node == NULL ||
		list_member(get_sortgrouplist_exprs(query->groupClause, query->targetList), node))
		return false;
	if (is_weight(node))
		ereport(ERROR, errcode(ERRCODE_GROUPING_ERROR),
				errmsg("stream.weight() must appear in the GROUP BY clause or be used in an "
					   "aggregate function"),
				errhint("sum(stream.weight()) estimates how many events were sent."),
				parser_errposition(resolving->pstate, exprLocation(node)));
	return expression_tree_walker(node, check_grouped, resolving);
}

static void resolve_level(Query *query, const Resolving *outer);

static Node *
resolve(Node *node, Resolving *resolving)
{
	Resolving inner = *resolving;

	if (node == NULL)
		return NULL;
	if (is_weight(node))
		return resolve_call(resolving, (FuncExpr *) node);
	if (IsA(node, Query))
	{
		resolve_level((Query *) node, resolving);
		return node;
	}
	if (IsA(node, JoinExpr))
		inner.scope = (Node *) makeFromExpr(
			list_make2(((JoinExpr *) node)->larg, ((JoinExpr *) node)->rarg), NULL);
	if (IsA(node, Aggref) && ((Aggref *) node)->agglevelsup > 0)
		inner.scope = NULL;
	return expression_tree_mutator(node, resolve, &inner);
}

static void
resolve_level(Query *query, const Resolving *outer)
{
	Resolving level = {outer->pstate, outer->spell, query, (Node *) query->jointree};
	ListCell *cell;

	if (!contains_weight((Node *) query, NULL))
		return;
	if (level_is_aggregating(query))
		check_grouped((Node *) list_make2(query->targetList, query->havingQual), &level);
	query->targetList = (List *) resolve((Node *) query->targetList, &level);
	query->havingQual = resolve(query->havingQual, &level);
	query->jointree = (FromExpr *) resolve((Node *) query->jointree, &level);
	foreach(cell, query->rtable)
		compat_mutate_group_exprs(lfirst_node(RangeTblEntry, cell), resolve, &level);

	/* The rest is subqueries, or is evaluated apart from any row of the stream. */
	level.scope = NULL;
	query_tree_mutator(query, resolve, &level, QTW_DONT_COPY_QUERY | QTW_IGNORE_JOINALIASES);
}

/* Replace the calls, in place and at every level.  Without "spell", each becomes a Var. */
void
weight_resolve(Query *query, ParseState *pstate, WeightSpelling spell)
{
	resolve_level(query, &(Resolving){pstate, spell});
}
