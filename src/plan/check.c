/*
 * check.c
 *	  What a continuous query may not contain, and what its expressions may do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/marker.h"
#include "plan/check.h"
#include "plan/level.h"
#include "plan/plan.h"
#include "plan/present.h"

void
plan_refuse(ParseState *pstate, const char *construct, int location)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported in a continuous view", construct),
			errhint("Leave it out, or do that part in an ordinary query over the view's table."),
			parser_errposition(pstate, location));
}

void
plan_too_complex(void)
{
	ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			errmsg("continuous query is too complex"),
			errhint("Split it into several continuous views."));
}

/* Stable within a transaction, but not from one step of a view to the next */
static bool
reads_the_present(Oid function)
{
	switch (function)
	{
		case F_AGE_XID:
		case F_TXID_CURRENT:
		case F_TXID_CURRENT_IF_ASSIGNED:
		case F_TXID_CURRENT_SNAPSHOT:
		case F_PG_CURRENT_XACT_ID:
		case F_PG_CURRENT_XACT_ID_IF_ASSIGNED:
		case F_PG_CURRENT_SNAPSHOT:
		case F_PG_BACKEND_PID:
		case F_PG_POSTMASTER_START_TIME:
		case F_PG_CONF_LOAD_TIME:
			return true;
		default:
			return false;
	}
}

static bool
find_unrepeatable(Oid function, void *found)
{
	*(Oid *) found = function;
	return func_volatile(function) == PROVOLATILE_VOLATILE || reads_the_present(function);
}

static void
refuse_changing(ParseState *pstate, const char *what, const Node *node)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("%s cannot be used in a continuous view", what),
		errdetail("Its result would change while the events stay the same."),
		errhint(
			"Use now() or a window to follow time, or give the stream a column with this as its default. A function that always gives the same result can be marked STABLE or IMMUTABLE."),
		parser_errposition(pstate, exprLocation(node)));
}

/* Check one node of an expression, and not what is below it. */
void
check_expression(Node *node, ParseState *pstate)
{
	Oid function;

	if (marker_is_any_call(node))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("function stream.%s() cannot be called",
					   get_func_name(((FuncExpr *) node)->funcid)),
				errhint("Write a window in brackets, after the stream's name."),
				parser_errposition(pstate, exprLocation(node)));
	/* Only at CREATE.  If a function becomes volatile later, pinned results keep the view whole. */
	if (pstate != NULL && check_functions_in_node(node, find_unrepeatable, &function))
		refuse_changing(pstate, psprintf("function %s()", get_func_name(function)), node);
}

static bool
refuse_markers(Node *node, void *pstate)
{
	if (present_clock_of(node) != 0)
		plan_refuse(pstate, "the current time in the WHERE of a window or the ON of an ASOF JOIN",
					exprLocation(node));
	if (marker_is_call(node, MARKER_ASOF))
		plan_refuse(pstate, "an ASOF JOIN that is looked up or re-evaluated", exprLocation(node));
	return false;
}

/* Check an expression or a query that is to be run. */
void
check_no_markers(Node *node, ParseState *pstate)
{
	sources_any_node(node, refuse_markers, pstate);
}

void
check_level(const Query *query, ParseState *pstate)
{
	ListCell *cell;

	check_stack_depth();
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous query cannot change tables"),
				errhint("Put a trigger on the view's table instead."));
	if (query->rowMarks != NIL)
		plan_refuse(pstate, "FOR UPDATE or FOR SHARE", -1);
	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->tablesample != NULL)
			plan_refuse(pstate, "TABLESAMPLE", -1);
}

static bool
reads_outside(Node *node, int *depth)
{
	bool found;

	if (node != NULL && IsA(node, Var))
		return (int) ((Var *) node)->varlevelsup > *depth;
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, reads_outside, depth);
	(*depth)++;
	found = query_tree_walker((Query *) node, reads_outside, depth, 0);
	(*depth)--;
	return found;
}

/* Does a subquery refer to any query around it? */
bool
check_is_correlated(Query *query)
{
	return reads_outside((Node *) query, &(int){-1});
}

static bool
is_not_leakproof(Oid function, void *context)
{
	return !get_func_leakproof(function);
}

static bool
can_fail(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, ArrayExpr) && !((ArrayExpr *) node)->multidims)
		return can_fail((Node *) ((ArrayExpr *) node)->elements, NULL);
	switch (nodeTag(node))
	{
		case T_List:
		case T_Var:
		case T_Const:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_RelabelType:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_OpExpr:
		case T_ScalarArrayOpExpr:
		case T_FuncExpr:
			return check_functions_in_node(node, is_not_leakproof, NULL) ||
				   expression_tree_walker(node, can_fail, NULL);
		default:
			return true;
	}
}

/* Leakproof functions promise to raise no error on account of their input. */
bool
check_can_fail(Node *expression)
{
	return can_fail(expression, NULL);
}

/* Such functions are stable on account of settings, which a view keeps fixed. */
static bool
takes_date_or_time(Oid function)
{
	Oid *types;
	int count;

	get_func_signature(function, &types, &count);
	for (int i = 0; i < count; i++)
		if (TypeCategory(types[i]) == TYPCATEGORY_DATETIME || types[i] == INTERVALOID)
			return true;
	return false;
}

static bool
may_change_its_mind(Oid function, void *context)
{
	bool immutable = func_volatile(function) == PROVOLATILE_IMMUTABLE;

	if (function < FirstNormalObjectId)
		return reads_the_present(function) || present_is_builtin(function) ||
			   (!immutable && !takes_date_or_time(function));
	return !immutable || !function_is_written_in_c(function);
}

/* These are stable on account of enums.  Remembering a result would keep its whole sketch. */
static bool
probes_sketch_for_builtin(const Node *node)
{
	Oid type;

	if (!marker_is_call(node, "countmin_count") && !marker_is_call(node, "bloom_contains"))
		return false;
	type = exprType(llast(((const FuncExpr *) node)->args));
	return type < FirstGenbkiObjectId && get_typtype(type) != TYPTYPE_PSEUDO;
}

static bool
is_unrepeatable(Node *node, void *context)
{
	if (IsA(node, SQLValueFunction))
		return ((SQLValueFunction *) node)->op <= SVFOP_LOCALTIMESTAMP_N ||
			   ((SQLValueFunction *) node)->op == SVFOP_CURRENT_SCHEMA;
	return IsA(node, CoerceToDomain) ||
		   (!marker_is_any_call(node) && !probes_sketch_for_builtin(node) &&
			check_functions_in_node(node, may_change_its_mind, NULL));
}

/*
 * Will the expression give the same result when its row leaves as when it
 * came?  A user's function may read a table or be replaced in between, a
 * domain may gain a constraint, and the text 'today' becomes another date.
 */
bool
check_is_repeatable(Node *expression)
{
	return !sources_any_node(expression, is_unrepeatable, NULL);
}

static bool
is_users_own(Oid function)
{
	return function >= FirstNormalObjectId && !function_is_written_in_c(function);
}

/*
 * Could an aggregate give another result for the same state?  A user's function may read a table,
 * and json_agg and its kin show the names of a row's fields.
 */
bool
check_result_may_change(const Aggref *aggref)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
	Form_pg_aggregate form;
	bool shows_names;
	bool result;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	result = is_users_own(form->aggtransfn) || is_users_own(form->aggcombinefn) ||
			 is_users_own(form->aggfinalfn);
	shows_names = form->aggtransfn < FirstNormalObjectId &&
				  func_volatile(form->aggtransfn) != PROVOLATILE_IMMUTABLE;
	ReleaseSysCache(tuple);
	foreach(cell, shows_names ? aggref->aggargtypes : NIL)
		result |= lfirst_oid(cell) >= FirstNormalObjectId || lfirst_oid(cell) == RECORDOID ||
				  lfirst_oid(cell) == RECORDARRAYOID;
	return result;
}
