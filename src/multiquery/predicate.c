/*
 * predicate.c
 *	  Reading a view's conditions as tests of one column against constants.
 *
 * The tests run for many owners at once, so they use only the built-in order of
 * built-in types, which cannot fail.  They stop at the first condition that can,
 * since an event that it fails on has to be reported.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "multiquery/predicate_index.h"
#include "plan/check.h"
#include "plan/expr.h"
#include "plan/windowtype.h"

static bool
is_indexable(Oid type)
{
	static const Oid types[] = {BOOLOID,	  FLOAT4OID,	  FLOAT8OID,   NUMERICOID, TEXTOID,
								BPCHAROID,	  BYTEAOID,		  UUIDOID,	   DATEOID,	   TIMEOID,
								TIMESTAMPOID, TIMESTAMPTZOID, INTERVALOID, INETOID};

	for (size_t i = 0; i < lengthof(types); i++)
		if (type == types[i])
			return true;
	return type_is_integer(type);
}

static bool
is_not_builtin(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

/* A user's function may be replaced while the view is loaded, so it is never folded. */
static bool
may_change(Node *node, void *context)
{
	return node != NULL && (check_functions_in_node(node, is_not_builtin, NULL) ||
							expression_tree_walker(node, may_change, NULL));
}

static Node *
without_relabel(Node *node)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return node;
}

/* A Datum of one integer type is the same number in any other that it fits. */
static bool
fits(Datum value, Oid from, Oid to)
{
	int64 number = DatumGetInt64(value);

	if (from == to || !type_is_integer(from) || !type_is_integer(to))
		return from == to;
	return to == INT8OID || number == (to == INT4OID ? (int32) number : (int16) number);
}

static int
by_low_edge(const void *left, const void *right, void *test)
{
	return predicate_compare(test, ((const Stretch *) left)->low.value,
							 ((const Stretch *) right)->low.value);
}

static void
set_stretches(ColumnTest *test, int strategy, const Datum *values, int count)
{
	test->points = strategy == BTEqualStrategyNumber;
	test->stretches = palloc0(count * sizeof(Stretch));
	for (int i = 0; i < count; i++)
	{
		Edge edge = {true, strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber,
					 values[i]};

		if (strategy >= BTEqualStrategyNumber)
			test->stretches[i].low = edge;
		if (strategy <= BTEqualStrategyNumber)
			test->stretches[i].high = edge;
	}
	qsort_arg(test->stretches, count, sizeof(Stretch), by_low_edge, test);
	for (int i = 0; i < count; i++)
		if (i == 0 ||
			by_low_edge(&test->stretches[test->count - 1], &test->stretches[i], test) != 0)
			test->stretches[test->count++] = test->stretches[i];
}

/*
 * Get the value of a constant, or the elements of an array.  Returns false unless each is a
 * valid value of "type".
 */
static bool
read_values(const Const *constant, bool is_array, Oid type, Datum **values, int *count)
{
	Oid given = constant->consttype;

	*values = unconstify(Datum *, &constant->constvalue);
	*count = 1;
	if (constant->constisnull)
		return false;
	if (is_array)
	{
		ArrayType *array = DatumGetArrayTypeP(constant->constvalue);
		int16 length;
		bool by_value;
		char alignment;

		if (array_contains_nulls(array))
			return false;
		get_typlenbyvalalign(given = ARR_ELEMTYPE(array), &length, &by_value, &alignment);
		deconstruct_array(array, given, length, by_value, alignment, values, NULL, count);
	}
	for (int i = 0; i < *count; i++)
		if (!fits((*values)[i], given, type))
			return false;
	return true;
}

/* "column OP constant", the reverse, or "column = ANY (constant)"; else NULL */
static ColumnTest *
read_test(const StreamDef *stream, Node *part)
{
	Node *qual = eval_const_expressions(NULL, part);
	const ScalarArrayOpExpr *any = IsA(qual, ScalarArrayOpExpr) ? (ScalarArrayOpExpr *) qual : NULL;
	const OpExpr *plain = is_opclause(qual) ? (OpExpr *) qual : NULL;
	List *args = any != NULL && any->useOr ? any->args : plain != NULL ? plain->args : NIL;
	int var_at = list_length(args) == 2 && plain != NULL && IsA(linitial(args), Const);
	const TypeCacheEntry *type;
	ColumnTest *test;
	const Var *var;
	Datum *values;
	int strategy;
	int count;

	if (list_length(args) != 2 || !IsA(list_nth(args, !var_at), Const) ||
		!IsA(var = (Var *) without_relabel(list_nth(args, var_at)), Var) ||
		var->varattno > stream->columns->natts || !is_indexable(exprType(list_nth(args, var_at))) ||
		get_typtype(var->vartype) != TYPTYPE_BASE || var->vartype >= FirstGenbkiObjectId)
		return NULL;
	type = lookup_type_cache(exprType(list_nth(args, var_at)),
							 TYPECACHE_BTREE_OPFAMILY | TYPECACHE_LT_OPR);
	strategy = get_op_opfamily_strategy(any != NULL ? any->opno : plain->opno, type->btree_opf);
	if (strategy == InvalidStrategy || (any != NULL && strategy != BTEqualStrategyNumber) ||
		!read_values(list_nth(args, !var_at), any != NULL, type->type_id, &values, &count))
		return NULL;

	test = palloc0(sizeof(ColumnTest));
	test->column = var->varattno - 1;
	test->less = type->lt_opr;
	test->collation = any != NULL ? any->inputcollid : plain->inputcollid;
	if (type_is_collatable(type->type_id) && !OidIsValid(test->collation))
		return NULL;
	if (OidIsValid(test->collation) && strategy == BTEqualStrategyNumber &&
		get_collation_isdeterministic(test->collation))
		test->collation = C_COLLATION_OID;
	test->order.ssup_cxt = CurrentMemoryContext;
	test->order.ssup_collation = test->collation;
	PrepareSortSupportFromOrderingOp(test->less, &test->order);
	set_stretches(test, var_at == 1 ? BTMaxStrategyNumber + 1 - strategy : strategy, values, count);
	return test;
}

/* Make one test of the two halves of a BETWEEN. */
static bool
complete_range(ColumnTest *test, const ColumnTest *other)
{
	Stretch *range = test->stretches;

	if (test->points || other->points || test->column != other->column ||
		test->less != other->less || test->collation != other->collation)
		return false;
	if (!range->low.present && other->stretches->low.present)
		range->low = other->stretches->low;
	else if (!range->high.present && other->stretches->high.present)
		range->high = other->stretches->high;
	else
		return false;
	return true;
}

/*
 * Add the tests among a condition's conjuncts.  Returns false at the first other conjunct
 * that can raise an error.
 */
static bool
add_tests(List **tests, const StreamDef *stream, Expr *condition)
{
	ListCell *part;
	ListCell *cell;

	foreach(part, expr_conjuncts((Node *) condition))
	{
		ColumnTest *test = may_change(lfirst(part), NULL) ? NULL : read_test(stream, lfirst(part));

		if (test == NULL && check_can_fail(lfirst(part)))
			return false;
		foreach(cell, *tests)
			if (test != NULL && complete_range(lfirst(cell), test))
				test = NULL;
		if (test != NULL)
			*tests = lappend(*tests, test);
	}
	return true;
}

static int
narrowness(const ColumnTest *test)
{
	return test->points ? 3 : test->stretches->low.present + test->stretches->high.present;
}

static int
narrowest_first(const ListCell *left, const ListCell *right)
{
	return narrowness(lfirst(right)) - narrowness(lfirst(left));
}

/*
 * The tests that an event must pass to affect a view of one stream; NIL if there are none.
 * The query's own WHERE counts only if nothing needs the events that it drops.  A window
 * that counts events or ties them into sessions does need them.  So does a projection that
 * remembers each row until it leaves, since it must see every row leave that it saw come.
 */
List *
predicate_find_tests(const ViewPlan *plan)
{
	const WindowNode *window = list_length(plan->windows) == 1 ? linitial(plan->windows) : NULL;
	const PlanNode *next;
	List *tests = NIL;

	if (window == NULL || plan->tables != NIL || plan->view->output == OUTPUT_RSTREAM ||
		plan->view->options.every > 0)
		return NIL;
	next = list_nth(plan->nodes, window->node.number + 1);
	if (add_tests(&tests, window->stream, window->filter) && next->kind == NODE_PROJECT &&
		next->input == &window->node && !((const ProjectNode *) next)->remembers &&
		!window_type(window->kind)->sees_every_event)
		add_tests(&tests, window->stream, ((const ProjectNode *) next)->condition);
	list_sort(tests, narrowest_first);
	return tests;
}

bool
predicate_passes(ColumnTest *test, Datum value)
{
	int low = 0;
	int high = test->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		const Stretch *stretch = &test->stretches[middle];

		if (stretch->low.present &&
			predicate_compare(test, value, stretch->low.value) < !stretch->low.inclusive)
			high = middle;
		else if (stretch->high.present &&
				 predicate_compare(test, stretch->high.value, value) < !stretch->high.inclusive)
			low = middle + 1;
		else
			return true;
	}
	return false;
}
