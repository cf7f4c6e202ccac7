/*
 * retype.c
 *	  Whether a change to a type alters what a plan computes.
 *
 * If it does, the view's state and rows were computed otherwise than they would be now, and going
 * on from them would mix the two.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "catalog/marker.h"
#include "plan/layout.h"
#include "plan/level.h"
#include "plan/nodetype.h"
#include "plan/retype.h"

/* In a list of functions' OIDs, any division of integers */
#define INTEGER_DIVISION InvalidOid

/* The query lacks what plain views add, and the nodes lack what windows evaluate. */
static bool
any_expression(const ViewPlan *plan, bool (*test)(Node *node, void *arg), void *arg)
{
	bool found = sources_any_node((Node *) plan->view->query, test, arg);
	ListCell *node;
	ListCell *cell;

	foreach(node, plan->nodes)
	{
		found |= sources_any_node(node_expressions(lfirst(node)), test, arg);
		foreach(cell, node_aggregates(lfirst(node)))
			found |= test((Node *) ((const AggregateItem *) lfirst(cell))->plan.aggref, arg);
	}
	return found;
}

/* The function that a node calls, or InvalidOid */
static Oid
called_function(Node *node, List **arguments)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			*arguments = ((FuncExpr *) node)->args;
			return ((FuncExpr *) node)->funcid;
		case T_OpExpr:
			*arguments = ((OpExpr *) node)->args;
			return get_opcode(((OpExpr *) node)->opno);
		case T_Aggref:
			*arguments = ((Aggref *) node)->args;
			return ((Aggref *) node)->aggfnoid;
		case T_WindowFunc:
			*arguments = ((WindowFunc *) node)->args;
			return ((WindowFunc *) node)->winfnoid;
		default:
			return InvalidOid;
	}
}

/* Does the result of a built-in function show how wide its argument is? */
static bool
shows_width(const char *name)
{
	return strstr(name, "shl") != NULL || strcmp(name, "to_hex") == 0 ||
		   strcmp(name, "to_bin") == 0 || strcmp(name, "to_oct") == 0 ||
		   strcmp(name, "pg_typeof") == 0 || strcmp(name, "pg_column_size") == 0;
}

/*
 * List the calls that could give another result if an overloaded function took their place.  The
 * usual one is a division, once sum() has turned from bigint to numeric.
 */
static bool
note_call(Node *node, void *arg)
{
	List **calls = arg;
	Oid function = called_function(node, &(List *){NIL});
	Oid type;

	if (!OidIsValid(function))
		return false;
	type = exprType(node);
	if (function >= FirstGenbkiObjectId || shows_width(get_func_name(function)) ||
		(type == FLOAT8OID && IsA(node, FuncExpr) &&
		 ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CALL &&
		 strcmp(get_func_name(function), "float8") != 0))
		*calls = lappend_oid(*calls, function);
	else if ((type == INT2OID || type == INT4OID || type == INT8OID) &&
			 strstr(get_func_name(function), "div") != NULL)
		*calls = lappend_oid(*calls, INTEGER_DIVISION);
	return false;
}

static List *
telling_calls(const ViewPlan *plan)
{
	List *calls = NIL;

	any_expression(plan, note_call, &calls);
	list_sort(calls, list_oid_cmp);
	return calls;
}

/* Given the plans of one query before and after columns were widened: are their values equal? */
bool
plan_computes_alike(const ViewPlan *narrow, const ViewPlan *wide)
{
	return equal(telling_calls(narrow), telling_calls(wide));
}

static bool
may_contain(Node *value, Oid type)
{
	List *parts;

	if (IsA(value, TargetEntry))
		value = (Node *) ((TargetEntry *) value)->expr;
	parts = layout_with_parts(list_make1_oid(exprType(value)));
	return list_member_oid(parts, type) || list_member_oid(parts, RECORDOID);
}

/* Does a call only compare, count or pass on the values of an enum that it is given? */
static bool
ignores_labels(Node *call, Oid function, Oid type)
{
	Oid result = exprType(call);

	if (function >= FirstGenbkiObjectId)
		return marker_is_any_call(call) || (IsA(call, Aggref) && result == type);
	return result == BOOLOID || result == INT4OID || result == INT8OID || may_contain(call, type);
}

static bool
reads_label(Node *node, void *arg)
{
	Oid type = *(const Oid *) arg;
	List *arguments = IsA(node, XmlExpr) ? list_concat_copy(((XmlExpr *) node)->named_args,
															((XmlExpr *) node)->args)
										 : NIL;
	Oid function = called_function(node, &arguments);
	ListCell *cell;

	if (IsA(node, CoerceViaIO))
		return may_contain(node, type) || may_contain((Node *) ((CoerceViaIO *) node)->arg, type);
	foreach(cell, arguments)
		if (may_contain(lfirst(cell), type))
			return !OidIsValid(function) || !ignores_labels(node, function, type);
	return false;
}

/* May a plan's results depend on the labels of an enum, as those of a cast to text do? */
bool
plan_reads_labels(const ViewPlan *plan, Oid type)
{
	return any_expression(plan, reads_label, &type);
}
