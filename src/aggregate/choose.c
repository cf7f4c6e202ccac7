/*
 * choose.c
 *	  Picking the cheapest accumulator that gives PostgreSQL's answer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "aggregate/accumulator.h"
#include "state/rank.h"

static bool
is_builtin(const Aggref *aggref, const char *name)
{
	return aggref->aggfnoid < FirstGenbkiObjectId &&
		   strcmp(get_func_name(aggref->aggfnoid), name) == 0;
}

/* Is it certain that comparing two values of a type raises no error? */
static bool
is_simply_ordered(Oid type)
{
	return rank_exists(type) || type == NUMERICOID || type == INTERVALOID || type == TEXTOID ||
		   type == VARCHAROID || type == BPCHAROID || type == UUIDOID || type == BYTEAOID ||
		   type == BOOLOID;
}

static const AccumulatorKind *
choose_sum(const AccumulatorPlan *plan)
{
	switch (plan->type)
	{
		case INT2OID:
		case INT4OID:
			return &integer_accumulator;
		case INT8OID:
			return &bigint_accumulator;
		case FLOAT4OID:
		case FLOAT8OID:
			return plan->retraction == RETRACT_NEVER ? &float_accumulator
													 : &exact_float_accumulator;
		case NUMERICOID:
			return &numeric_accumulator;
		default:
			return NULL;
	}
}

static const AccumulatorKind *
choose_extreme(const AccumulatorPlan *plan)
{
	if (plan->retraction == RETRACT_NEVER)
		return rank_exists(plan->type) ? &extreme_accumulator : NULL;
	if (plan->retraction == RETRACT_OLDEST_FIRST && rank_exists(plan->type))
		return &sliding_extreme_accumulator;
	return is_simply_ordered(plan->type) ? &sorted_accumulator : NULL;
}

static const AccumulatorKind *
choose_specialized(AccumulatorPlan *plan)
{
	if (is_builtin(plan->aggref, "count"))
		return &count_accumulator;
	if ((plan->average = is_builtin(plan->aggref, "avg")) || is_builtin(plan->aggref, "sum"))
		return choose_sum(plan);
	if ((plan->minimum = is_builtin(plan->aggref, "min")) || is_builtin(plan->aggref, "max"))
		return choose_extreme(plan);
	return NULL;
}

/* These care neither for the order of their input nor which equal value they get. */
static const AccumulatorKind *
choose_distinct(AccumulatorPlan *plan)
{
	const AccumulatorKind *kind = choose_specialized(plan);

	if (kind != &count_accumulator && kind != &integer_accumulator && kind != &bigint_accumulator)
		return NULL;
	plan->distinct = true;
	plan->mergeable = false;
	return kind;
}

static void
choose_general(AccumulatorPlan *plan, bool needs_all_rows)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(plan->aggref->aggfnoid));
	Form_pg_aggregate form;
	bool combines;
	bool storable;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", plan->aggref->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);

	/*
	 * The states of array_agg and string_agg are as large as their input, and
	 * where they can be serialized at all the result contains OIDs.
	 */
	combines = OidIsValid(form->aggcombinefn);
	storable = !needs_all_rows && !is_builtin(plan->aggref, "array_agg") &&
			   !is_builtin(plan->aggref, "string_agg") &&
			   (form->aggtranstype != INTERNALOID ||
				(combines && OidIsValid(form->aggserialfn) && OidIsValid(form->aggdeserialfn)));
	ReleaseSysCache(tuple);

	plan->kind =
		storable && plan->retraction == RETRACT_NEVER ? &running_accumulator : &tree_accumulator;
	plan->mergeable = storable && combines;
	plan->recomputed = plan->kind == &tree_accumulator && !plan->mergeable;
}

AccumulatorPlan
accumulator_choose(Aggref *aggref, Retraction retraction)
{
	AccumulatorPlan plan = {.aggref = aggref, .retraction = retraction, .mergeable = true};
	bool needs_all_rows = aggref->aggdistinct != NIL || aggref->aggorder != NIL;

	if (aggref->args != NIL)
		plan.type = getBaseType(exprType((Node *) linitial_node(TargetEntry, aggref->args)->expr));
	if (!needs_all_rows)
		plan.kind = choose_specialized(&plan);
	else if (aggref->aggorder == NIL &&
			 op_hashjoinable(linitial_node(SortGroupClause, aggref->aggdistinct)->eqop, plan.type))
		plan.kind = choose_distinct(&plan);
	else if ((is_builtin(aggref, "percentile_cont") || is_builtin(aggref, "percentile_disc")) &&
			 is_simply_ordered(plan.type))
	{
		plan.kind = &sorted_accumulator;
		plan.mergeable = false;
	}
	if (plan.kind == NULL)
		choose_general(&plan, needs_all_rows);
	return plan;
}

/* For rows that never leave, in groups that may have to be merged whatever that costs */
AccumulatorPlan
accumulator_choose_merging(Aggref *aggref)
{
	AccumulatorPlan plan = accumulator_choose(aggref, RETRACT_NEVER);

	if (plan.mergeable || plan.kind == &sorted_accumulator)
		return plan;
	plan.recomputed = plan.kind != &count_accumulator || !is_simply_ordered(plan.type);
	plan.kind = plan.recomputed ? &tree_accumulator : &sorted_accumulator;
	plan.distinct = false;
	return plan;
}
