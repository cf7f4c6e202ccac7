/*
 * sublink.c
 *	  Planning EXISTS, IN, ANY, ALL and scalar subqueries as joins.
 *
 * Those that can be looked up stay in their expressions, for the executor.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_func.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "plan/level.h"

PG_FUNCTION_INFO_V1(plan_single_row);

typedef struct Lifting
{
	Level *level;
	const Rel *rel;
	List *needed; /* grows by what stands for the subqueries */
} Lifting;

static Node *lift(Node *node, Lifting *lifting);

/* stream.single_row(several boolean), which guards the value of a scalar subquery */
Datum
plan_single_row(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_BOOL(0))
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("more than one row returned by a subquery used as an expression"));
	PG_RETURN_BOOL(true);
}

static bool
take_subquery(Lifting *lifting, const SubLink *sublink, Use use, Decorrelated *subquery)
{
	Level *level = lifting->level;

	if (correlate_remove(level, level_add_entry(level, castNode(Query, sublink->subselect)), use,
						 subquery))
		return true;
	level_give_up(level, "a subquery that is not tied to its query by plain conditions");
	return false;
}

/* Returns the join's boolean, for the kinds that have one. */
static Expr *
join(Lifting *lifting, const Decorrelated *subquery, JoinKind kind, Node *test)
{
	lifting->rel =
		from_join(lifting->level, lifting->rel, subquery->item, kind,
				  list_concat_copy(subquery->quals, expr_conjuncts(test)), lifting->needed);
	if (kind != JOINS_MARK && kind != JOINS_SINGLE)
		return NULL;
	lifting->needed = list_make2(lifting->needed, llast(lifting->rel->vars));
	return llast(lifting->rel->vars);
}

static Node *
put_outputs(Node *node, List *outputs)
{
	const Param *parameter = (Param *) node;

	if (node != NULL && IsA(node, Param) && parameter->paramkind == PARAM_SUBLINK)
		return list_nth(outputs, parameter->paramid - 1);
	if (node != NULL && IsA(node, SubLink))
		return node;
	return expression_tree_mutator(node, put_outputs, outputs);
}

/* The comparison of an IN, ANY or ALL, on the subquery's columns */
static Node *
comparison(Lifting *lifting, const SubLink *sublink, const Decorrelated *subquery)
{
	return put_outputs(lift(sublink->testexpr, lifting), subquery->outputs);
}

static Expr *
combine(BoolExprType type, Expr *a, Expr *b)
{
	return makeBoolExpr(type, list_make2(a, b), -1);
}

/* Is the comparison NULL for some row?  For an equality that takes no search. */
static Expr *
find_unknown(Lifting *lifting, const Decorrelated *subquery, Node *test)
{
	const OpExpr *equality = (OpExpr *) test;
	Expr *has_null;

	if (join_as_key(test, lifting->rel->relids, from_relids(subquery->item)) == NULL)
		return join(lifting, subquery, JOINS_MARK, (Node *) expr_null_test((Expr *) test));
	has_null =
		join(lifting, subquery, JOINS_MARK, (Node *) expr_null_test(lsecond(equality->args)));
	return combine(OR_EXPR, has_null,
				   combine(AND_EXPR, expr_null_test(linitial(equality->args)),
						   join(lifting, subquery, JOINS_MARK, NULL)));
}

/* ALL is NOT ANY of the opposite comparison. */
static Expr *
lift_quantified(Lifting *lifting, const SubLink *sublink, const Decorrelated *subquery)
{
	bool all = sublink->subLinkType == ALL_SUBLINK;
	Node *test = comparison(lifting, sublink, subquery);
	Expr *result;

	if (all)
		test = negate_clause(test);
	result = join(lifting, subquery, JOINS_MARK, test);
	result = combine(OR_EXPR, result,
					 combine(AND_EXPR, find_unknown(lifting, subquery, test),
							 (Expr *) makeBoolConst(false, true)));
	return all ? make_notclause(result) : result;
}

static Expr *
lift_value(Lifting *lifting, const Decorrelated *subquery)
{
	Expr *value = linitial(subquery->outputs);
	Expr *several;

	lifting->needed = list_make2(lifting->needed, value);
	several = join(lifting, subquery, subquery->single ? JOINS_LEFT : JOINS_SINGLE, NULL);
	if (several == NULL)
		return value;
	return expr_case((Expr *) makeFuncExpr(
						 LookupFuncName(list_make2(makeString("stream"), makeString("single_row")),
										1, (Oid[]){BOOLOID}, false),
						 BOOLOID, list_make1(several), InvalidOid, InvalidOid,
						 COERCE_EXPLICIT_CALL),
					 value, NULL);
}

static Node *
lift(Node *node, Lifting *lifting)
{
	const SubLink *sublink = (SubLink *) node;
	Decorrelated subquery;

	if (node == NULL || !IsA(node, SubLink) || !(sources_read_by(node) & READS_ANY))
		return expression_tree_mutator(node, lift, lifting);

	switch (sublink->subLinkType)
	{
		case EXISTS_SUBLINK:
			if (take_subquery(lifting, sublink, USE_EXISTS, &subquery))
				return (Node *) join(lifting, &subquery, JOINS_MARK, NULL);
			break;
		case ANY_SUBLINK:
		case ALL_SUBLINK:
			if (take_subquery(lifting, sublink, USE_SET, &subquery))
				return (Node *) lift_quantified(lifting, sublink, &subquery);
			break;
		case EXPR_SUBLINK:
			if (take_subquery(lifting, sublink, USE_VALUE, &subquery))
				return (Node *) lift_value(lifting, &subquery);
			break;
		default:
			level_give_up(lifting->level, "ARRAY or a row comparison over a subquery");
	}
	return (Node *) expr_null_like(node);
}

/* Replace the subqueries in expressions by columns, which joins add to *rel. */
List *
sublink_lift(Level *level, const Rel **rel, List *expressions)
{
	Lifting lifting = {level, *rel, expressions};

	if (can_look_up((*rel)->node, sources_read_by((Node *) expressions)))
		return expressions;
	expressions = (List *) lift((Node *) expressions, &lifting);
	*rel = lifting.rel;
	return expressions;
}

/* In a condition NULL is as good as false, which makes three shapes simpler. */
static void
apply_condition(Lifting *lifting, Node *qual)
{
	bool negated = is_notclause(qual);
	const SubLink *sublink = (SubLink *) (negated ? (Node *) get_notclausearg(qual) : qual);
	Decorrelated subquery;

	if (IsA(sublink, SubLink) && sublink->subLinkType == EXISTS_SUBLINK)
	{
		if (take_subquery(lifting, sublink, USE_EXISTS, &subquery))
			join(lifting, &subquery, negated ? JOINS_ANTI : JOINS_SEMI, NULL);
	}
	else if (IsA(sublink, SubLink) && sublink->subLinkType == ANY_SUBLINK && !negated)
	{
		if (take_subquery(lifting, sublink, USE_SET, &subquery))
			join(lifting, &subquery, JOINS_SEMI, comparison(lifting, sublink, &subquery));
	}
	else
	{
		qual = lift(qual, lifting);
		lifting->rel = rel_filter(lifting->rel, list_make1(qual));
	}
}

/* Apply conditions that may have subqueries. */
Rel *
sublink_filter(Level *level, const Rel *rel, List *quals, List *needed)
{
	Lifting lifting = {level, rel};
	List *joined = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (can_look_up(rel->node, sources_read_by(lfirst(cell))))
			lifting.rel = rel_filter(lifting.rel, list_make1(lfirst(cell)));
		else
			joined = lappend(joined, lfirst(cell));
	}
	foreach(cell, joined)
	{
		lifting.needed = list_make2(needed, list_copy_tail(joined, foreach_current_index(cell)));
		apply_condition(&lifting, lfirst(cell));
	}
	return rel_filter(lifting.rel, NIL);
}
