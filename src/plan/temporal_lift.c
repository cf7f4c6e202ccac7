/*
 * temporal_lift.c
 *	  Taking the comparisons with now() and stream.now() out of a level's expressions.
 *
 * A comparison that is a condition of its own filters the rows.  Any other is replaced by a
 * boolean column, so what is left is planned as if it read no clock.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "plan/temporal.h"

/* The comparisons that are being taken for one node */
typedef struct Lifting
{
	Level *level;
	const Rel *rel;
	List *tests;
	List *lifted; /* for each result column, its comparison and its guard */
	int rtindex;  /* of the Vars that stand for those columns */
	Node *guard;  /* holds wherever the expression at hand is evaluated; or NULL */
} Lifting;

/* Can the operands be computed from the rows of a Rel, each by itself? */
static bool
is_computable(const Rel *rel, const ClockTest *test)
{
	Node *operands = (Node *) test->operands;

	return bms_is_subset(vars_relids(operands), rel->relids) &&
		   !contain_window_function(test->source) && !contain_agg_clause(test->source) &&
		   !expression_returns_set(test->source) &&
		   can_look_up(rel->node, sources_read_by(operands));
}

/* Take a comparison as a test, if it is by the clock of those that have been taken. */
static ClockTest *
take_test(Lifting *lifting, Node *node)
{
	ClockTest *test = clocktest_split(node) == NULL ? temporal_read_test(lifting->rel, node) : NULL;

	if (test == NULL || !is_computable(lifting->rel, test) ||
		(lifting->tests != NIL && ((ClockTest *) linitial(lifting->tests))->clock != test->clock))
		return NULL;
	lifting->tests = lappend(lifting->tests, test);
	return test;
}

static Node *lift(Node *node, Lifting *lifting);

/*
 * What follows is evaluated only if an earlier expression has some result.  Operands are computed
 * beforehand, and must raise no error for the rows where PostgreSQL would skip them.
 */
static void
add_guard(Lifting *lifting, Expr *earlier, BoolTestType type)
{
	BooleanTest *test = makeNode(BooleanTest);

	*test = (BooleanTest){test->xpr, earlier, type, -1};
	if (!temporal_reads_clock((Node *) earlier) && !checkExprHasSubLink((Node *) earlier) &&
		!contain_window_function((Node *) earlier) && !contain_agg_clause((Node *) earlier) &&
		bms_is_subset(vars_relids((Node *) earlier), lifting->rel->relids))
		lifting->guard = make_and_qual(lifting->guard, (Node *) test);
}

static Node *
lift_case(const CaseExpr *original, Lifting *lifting)
{
	CaseExpr *choice = copyObject(unconstify(CaseExpr *, original));
	ListCell *cell;

	choice->arg = (Expr *) lift((Node *) choice->arg, lifting);
	foreach(cell, choice->args)
	{
		CaseWhen *branch = lfirst(cell);
		Expr *condition = branch->expr;
		Node *guard = lifting->guard;

		/* With an argument, the conditions read it in a way that works only within the CASE. */
		if (choice->arg == NULL)
		{
			branch->expr = (Expr *) lift((Node *) condition, lifting);
			add_guard(lifting, condition, IS_TRUE);
		}
		branch->result = (Expr *) lift((Node *) branch->result, lifting);
		lifting->guard = guard;
		if (choice->arg == NULL)
			add_guard(lifting, condition, IS_NOT_TRUE);
	}
	choice->defresult = (Expr *) lift((Node *) choice->defresult, lifting);
	return (Node *) choice;
}

static Node *
lift_boolean(const BoolExpr *boolean, Lifting *lifting)
{
	List *args = NIL;
	ListCell *cell;

	foreach(cell, boolean->args)
	{
		args = lappend(args, lift(lfirst(cell), lifting));
		add_guard(lifting, lfirst(cell), boolean->boolop == OR_EXPR ? IS_NOT_TRUE : IS_NOT_FALSE);
	}
	return (Node *) makeBoolExpr(boolean->boolop, args, boolean->location);
}

static Node *
lift_coalesce(const CoalesceExpr *original, Lifting *lifting)
{
	CoalesceExpr *choice = copyObject(unconstify(CoalesceExpr *, original));
	ListCell *cell;

	foreach(cell, choice->args)
	{
		Expr *argument = lfirst(cell);

		lfirst(cell) = lift((Node *) argument, lifting);
		add_guard(lifting, expr_null_test(argument), IS_TRUE);
	}
	return (Node *) choice;
}

static Node *
lift_aggregate(const Aggref *original, Lifting *lifting)
{
	Aggref *aggref = copyObject(unconstify(Aggref *, original));

	aggref->aggfilter = (Expr *) lift((Node *) original->aggfilter, lifting);
	if (original->aggfilter != NULL)
		add_guard(lifting, original->aggfilter, IS_TRUE);
	aggref->args = (List *) lift((Node *) original->args, lifting);
	return (Node *) aggref;
}

/* The column for a comparison's result, or NULL if it is none that can be taken */
static Node *
lift_comparison(Node *node, Lifting *lifting)
{
	Node *key = (Node *) list_make2(node, lifting->guard);
	int place = expr_position(lifting->lifted, key);
	ClockTest *test;
	ListCell *cell;

	if (place < 0)
	{
		if ((test = take_test(lifting, node)) == NULL)
			return NULL;
		foreach(cell, test->operands)
			if (contain_var_clause(lfirst(cell)))
				lfirst(cell) = expr_case((Expr *) lifting->guard, lfirst(cell), NULL);
		place = list_length(lifting->lifted);
		lifting->lifted = lappend(lifting->lifted, key);
	}
	if (lifting->rtindex == 0)
		lifting->rtindex = level_add_entry(lifting->level, NULL);
	return (Node *) makeVar(lifting->rtindex, (AttrNumber) (place + 1), BOOLOID, -1, InvalidOid, 0);
}

static Node *
lift(Node *node, Lifting *lifting)
{
	Node *guard = lifting->guard;
	Node *result;

	check_stack_depth();
	if (!temporal_reads_clock(node) || IsA(node, SubLink))
		return node;
	if ((result = clocktest_split(node)) != NULL)
		result = lift(result, lifting);
	else if (IsA(node, CaseExpr))
		result = lift_case((CaseExpr *) node, lifting);
	else if (IsA(node, BoolExpr))
		result = lift_boolean((BoolExpr *) node, lifting);
	else if (IsA(node, CoalesceExpr))
		result = lift_coalesce((CoalesceExpr *) node, lifting);
	else if (IsA(node, Aggref))
		result = lift_aggregate((Aggref *) node, lifting);
	else if ((result = lift_comparison(node, lifting)) == NULL)
		result = expression_tree_mutator(node, lift, lifting);
	lifting->guard = guard;
	return result;
}

/* Take the conditions that are comparisons as filters, and return the others that read a clock. */
static List *
take_filters(Lifting *lifting, Rel *rest)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, rest->quals)
	{
		ClockTest *test;

		if (!temporal_reads_clock(lfirst(cell)))
			continue;
		if ((test = take_test(lifting, lfirst(cell))) != NULL)
			test->filters = true;
		else
			others = lappend(others, lfirst(cell));
		rest->quals = foreach_delete_current(rest->quals, cell);
	}
	return others;
}

/*
 * Replace the comparisons that *rel has the columns for by columns that are added to it.  "needed"
 * are further expressions whose columns must be kept.
 */
List *
temporal_lift_some(Level *level, const Rel **rel, List *expressions, List *needed)
{
	Rel *rest = rel_filter(*rel, NIL);
	Lifting lifting = {level, rest};
	List *others = take_filters(&lifting, rest);
	List *quals = (List *) lift((Node *) others, &lifting);
	List *lifted = (List *) lift((Node *) expressions, &lifting);
	List *vars = vars_among(list_make3(quals, lifted, needed), rest->relids);
	Bitmapset *kept = bms_add_range(NULL, 0, list_length(vars) - 1);
	const PlanNode *node;

	if (lifting.tests == NIL)
		return expressions;
	node = temporal_plan_tests(level, rest, vars, lifting.tests);
	for (int i = 0; i < list_length(lifting.lifted); i++)
	{
		kept = bms_add_member(kept, node->input->columns->natts + i);
		vars = lappend(vars,
					   makeVar(lifting.rtindex, (AttrNumber) (i + 1), BOOLOID, -1, InvalidOid, 0));
	}
	rest = rel_create(node_select(node, kept), vars, rest->relids);
	if (lifting.rtindex != 0)
		rest->relids = bms_add_member(rest->relids, lifting.rtindex);

	/* Nothing can be looked up for rows that come and go, and one node has only one clock. */
	*rel = sublink_filter(level, rest, quals, list_make2(lifted, needed));
	return temporal_lift_some(level, rel, lifted, needed);
}

/*
 * Replace the comparisons in expressions, and the subqueries too, by columns that are added to
 * *rel.
 */
List *
temporal_lift(Level *level, const Rel **rel, List *expressions)
{
	expressions = sublink_lift(level, rel, expressions);
	if (!temporal_reads_clock((Node *) expressions))
		return expressions;
	return sublink_lift(level, rel, temporal_lift_some(level, rel, expressions, NIL));
}

static bool
is_plain_condition(Node *qual)
{
	Query wrapper = {T_Query, .havingQual = qual};

	return !checkExprHasSubLink(qual) && !check_is_correlated(&wrapper);
}

/*
 * For an input of a query that is re-evaluated: lift the comparisons of the query's WHERE that it
 * has the columns for.  An outer join could turn their results into NULLs, so it rules that out.
 */
const Rel *
temporal_lift_where(Level *level, const Rel *input)
{
	FromExpr *tree = level->query->jointree;
	List *quals = temporal_reads_clock(tree->quals) ? expr_conjuncts(tree->quals) : NIL;
	ListCell *cell;

	foreach(cell, level->query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_JOIN &&
			lfirst_node(RangeTblEntry, cell)->jointype != JOIN_INNER)
			return input;
	foreach(cell, quals)
		if (is_plain_condition(lfirst(cell)))
			lfirst(cell) =
				linitial(temporal_lift_some(level, &input, list_make1(lfirst(cell)), input->vars));
	if (quals != NIL)
		tree->quals = (Node *) make_ands_explicit(quals);
	return input;
}

/* rel_compute for conditions and expressions that read a clock */
const PlanNode *
temporal_plan(Level *level, const Rel *rel, List *expressions)
{
	Rel *rest = rel_filter(rel, NIL);
	Lifting lifting = {level, rest};
	List *blanks = NIL;
	Node *all;
	ListCell *cell;

	/* With filters alone, the expressions are computed once, however often a row re-enters. */
	if (take_filters(&lifting, rest) == NIL && !temporal_reads_clock((Node *) expressions))
		return node_select(temporal_plan_tests(level, rest, expressions, lifting.tests),
						   bms_add_range(NULL, 0, list_length(expressions) - 1));

	expressions = sublink_lift(level, &rel, temporal_lift_some(level, &rel, expressions, NIL));
	all = (Node *) list_make2(rel->quals, expressions);
	if (!temporal_reads_clock(all))
		return rel_compute(level, rel, expressions);
	level_give_up(level, "a use of the current time that is no comparison");
	foreach(cell, expressions)
		blanks = lappend(blanks, expr_null_like(lfirst(cell)));
	return node_project(rel->node, NULL, blanks);
}
