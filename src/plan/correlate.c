/*
 * correlate.c
 *	  Turning a correlated subquery into a FROM item and a join condition.
 *
 * The references to the outer query must all be in the subquery's WHERE.  Those
 * conditions move out, and what they read inside becomes further columns.  If
 * the subquery groups or limits its rows they must be equalities, and it then
 * does so for each value of their inner sides.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/level.h"

typedef struct Moving
{
	Query *query; /* the subquery */
	int rtindex;  /* its place in the outer one */
	List *keys;	  /* SortGroupClauses, for the inner sides of equalities */
	Var *present; /* a bigint column that is NULL only for a row without a match */
	bool failed;
} Moving;

/* Add a column, ahead of the hidden ones. */
static TargetEntry *
add_column(Query *query, Node *value)
{
	TargetEntry *target = makeTargetEntry((Expr *) value, 0, "key", false);
	int visible = count_nonjunk_tlist_entries(query->targetList);
	ListCell *cell;

	query->targetList = list_insert_nth(query->targetList, visible, target);
	foreach(cell, query->targetList)
		lfirst_node(TargetEntry, cell)->resno = (AttrNumber) (foreach_current_index(cell) + 1);
	return target;
}

static Node *
move_out(Node *node, Moving *moving)
{
	Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, move_out, moving);
	if (var->varlevelsup == 0)
		return (Node *) makeVarFromTargetEntry(moving->rtindex, add_column(moving->query, node));
	var = copyObject(var);
	var->varlevelsup--;
	return (Node *) var;
}

/* Move out a condition that has to be an equality, or read nothing inside. */
static Node *
move_out_key(Node *qual, Moving *moving)
{
	OpExpr *test = (OpExpr *) copyObject(qual);
	SortGroupClause *key = makeNode(SortGroupClause);
	TargetEntry *target;
	Oid operators[2];
	Node *inner;
	int side;

	if (!contain_vars_of_level(qual, 0))
		return move_out(qual, moving);
	if (!IsA(qual, OpExpr) || list_length(test->args) != 2 ||
		!get_compatible_hash_operators(test->opno, &operators[0], &operators[1]))
	{
		moving->failed = true;
		return qual;
	}

	side = contain_vars_of_level(lsecond(test->args), 0);
	inner = list_nth(test->args, side);
	get_sort_group_operators(exprType(inner), false, false, false, &key->sortop, &key->eqop, NULL,
							 &key->hashable);
	moving->failed |= contain_vars_of_level(inner, 1) ||
					  contain_vars_of_level(list_nth(test->args, !side), 0) ||
					  key->eqop != operators[side] || !OidIsValid(key->sortop) ||
					  exprCollation(inner) != test->inputcollid;

	target = add_column(moving->query, inner);
	key->tleSortGroupRef = assignSortGroupRef(target, moving->query->targetList);
	moving->keys = lappend(moving->keys, key);
	lfirst(list_nth_cell(test->args, side)) = makeVarFromTargetEntry(moving->rtindex, target);
	lfirst(list_nth_cell(test->args, !side)) = move_out(list_nth(test->args, !side), moving);
	return (Node *) test;
}

/* Is the aggregate NULL over no rows, for certain? */
static bool
starts_as_null(const Aggref *aggref)
{
	HeapTuple tuple;
	Oid final;
	bool isnull;

	if (aggref->aggfnoid < FirstGenbkiObjectId)
		return aggref->aggkind != AGGKIND_HYPOTHETICAL;
	if (!HeapTupleIsValid(tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid))))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);
	final = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggfinalfn;
	SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &isnull);
	ReleaseSysCache(tuple);
	return isnull && (!OidIsValid(final) || func_strict(final));
}

static Const *
make_bigint(int64 value)
{
	return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false, true);
}

/* What an expression over aggregates gives for no rows */
static Node *
over_no_rows(Node *node, Moving *moving)
{
	const Aggref *aggref = (Aggref *) node;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, over_no_rows, moving);

	/* Not a constant, or dividing by it would fail before any row needs it. */
	if (aggref->aggfnoid == F_COUNT_ || aggref->aggfnoid == F_COUNT_ANY ||
		aggref->aggfnoid == F_REGR_COUNT)
	{
		CoalesceExpr *zero = makeNode(CoalesceExpr);

		zero->coalescetype = INT8OID;
		zero->args = list_make2(moving->present, make_bigint(0));
		zero->location = -1;
		return (Node *) zero;
	}
	moving->failed |= !starts_as_null(aggref);
	return (Node *) makeNullConst(aggref->aggtype, -1, aggref->aggcollid);
}

/* An aggregate without GROUP BY gives a row even for no input.  Supply it where no key matches. */
static void
pad_outputs(Moving *moving, Use use, Decorrelated *result)
{
	Query *query = moving->query;
	Expr *missing;
	ListCell *cell;

	moving->failed |=
		use < USE_VALUE || (query->havingQual != NULL && use != USE_VALUE) ||
		query->hasTargetSRFs || query->limitCount != NULL ||
		checkExprHasSubLink((Node *) list_make2(query->targetList, query->havingQual));
	moving->present =
		makeVarFromTargetEntry(moving->rtindex, add_column(query, (Node *) make_bigint(0)));
	missing = expr_null_test((Expr *) moving->present);
	foreach(cell, moving->failed ? NIL : result->outputs)
	{
		TargetEntry *target = list_nth(query->targetList, foreach_current_index(cell));

		target->expr = expr_case((Expr *) query->havingQual, target->expr, NULL);
		lfirst(cell) =
			expr_case(missing, (Expr *) over_no_rows((Node *) target->expr, moving), lfirst(cell));
	}
	query->havingQual = NULL;
	result->single = result->padded = true;
}

/* LIMIT n becomes row_number() <= n, within each key. */
static Expr *
limit_each_key(const Moving *moving)
{
	Query *query = moving->query;
	WindowClause *window = makeNode(WindowClause);
	WindowFunc *number = makeNode(WindowFunc);
	Const *limit = make_bigint(top_constant(query->limitCount));

	window->partitionClause = moving->keys;
	window->orderClause = query->sortClause;
	window->frameOptions = FRAMEOPTION_DEFAULTS;
	window->winref = number->winref = 1;
	number->winfnoid = query->limitOption == LIMIT_OPTION_WITH_TIES ? F_RANK_ : F_ROW_NUMBER;
	number->wintype = INT8OID;
	number->location = -1;
	query->windowClause = list_make1(window);
	query->hasWindowFuncs = true;
	query->sortClause = NIL;
	query->limitCount = NULL;
	query->limitOption = LIMIT_OPTION_COUNT;
	return make_opclause(
		get_negator(get_commutator(Int8LessOperator)), BOOLOID, false,
		(Expr *) makeVarFromTargetEntry(moving->rtindex, add_column(query, (Node *) number)),
		(Expr *) limit, InvalidOid, InvalidOid);
}

/* Leave out what cannot matter to the use that is made of the subquery. */
static void
simplify(Query *query, Use use)
{
	if (use == USE_EXISTS && query->limitCount != NULL && query->limitOffset == NULL &&
		top_constant(query->limitCount) > 0)
	{
		query->limitCount = NULL;
		query->limitOption = LIMIT_OPTION_COUNT;
	}
	if (query->limitCount != NULL || query->limitOffset != NULL || query->setOperations != NULL ||
		(query->hasDistinctOn && use != USE_EXISTS))
		return;
	query->sortClause = NIL;
	query->hasDistinctOn = false;
	if (use <= USE_SET)
		query->distinctClause = NIL;
	if (use == USE_EXISTS && !level_is_aggregating(query) && !query->hasTargetSRFs)
	{
		query->targetList = query->windowClause = NIL;
		query->hasWindowFuncs = false;
	}
}

static bool
can_divide_by_key(const Query *query)
{
	return query->setOperations == NULL && query->groupingSets == NIL && !query->hasWindowFuncs &&
		   !query->hasDistinctOn && query->limitOffset == NULL &&
		   (query->limitCount == NULL || (top_constant(query->limitCount) >= 0 &&
										  query->distinctClause == NIL && !query->hasTargetSRFs));
}

static void
move_conditions(Moving *moving, Use use, Decorrelated *result)
{
	Query *query = moving->query;
	bool by_key =
		level_is_aggregating(query) || query->distinctClause != NIL || query->limitCount != NULL;
	List *local = NIL;
	ListCell *cell;

	foreach(cell, expr_conjuncts(query->jointree->quals))
	{
		if (!contain_vars_of_level(lfirst(cell), 1))
			local = lappend(local, lfirst(cell));
		else if (checkExprHasSubLink(lfirst(cell)))
			moving->failed = true;
		else
			result->quals =
				lappend(result->quals, (by_key ? move_out_key : move_out)(lfirst(cell), moving));
	}
	query->jointree->quals = local != NIL ? (Node *) make_ands_explicit(local) : NULL;
	if ((moving->failed |= contain_vars_of_level((Node *) query, 1)))
		return;

	if (level_is_aggregating(query) && query->groupClause == NIL)
		pad_outputs(moving, use, result);
	if (level_is_aggregating(query))
		query->groupClause = list_concat(query->groupClause, moving->keys);
	if (query->distinctClause != NIL)
		query->distinctClause = list_concat(query->distinctClause, moving->keys);
	if (query->limitCount != NULL)
		result->quals = lappend(result->quals, limit_each_key(moving));
}

/* Rewrite the subquery at "rtindex" in place.  Returns false if it cannot be decorrelated. */
bool
correlate_remove(Level *level, int rtindex, Use use, Decorrelated *result)
{
	RangeTblEntry *rte = rt_fetch(rtindex, level->query->rtable);
	Query *query = rte->subquery = copyObject(rte->subquery);
	Moving moving = {query, rtindex};
	ListCell *cell;

	Assert(rte->rtekind == RTE_SUBQUERY);
	level_normalize(query);
	simplify(query, use);
	*result = (Decorrelated){.item = expr_reference(rtindex)};
	result->single = !query->hasTargetSRFs && level_is_aggregating(query) &&
					 query->groupClause == NIL && query->groupingSets == NIL;
	result->single |= query->limitCount != NULL && top_constant(query->limitCount) == 1 &&
					  query->limitOption != LIMIT_OPTION_WITH_TIES;
	foreach(cell, query->targetList)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			result->outputs =
				lappend(result->outputs, makeVarFromTargetEntry(rtindex, lfirst(cell)));

	if (!contain_vars_of_level((Node *) query, 1))
		return true;
	if (!can_divide_by_key(query) || contain_aggs_of_level((Node *) query, 1))
		return false;
	move_conditions(&moving, use, result);
	rte->lateral = moving.failed;
	return !moving.failed;
}
