/*
 * temporal.c
 *	  Planning comparisons with now() and stream.now(), and of one time with another.
 *
 * A projection computes the rows' sides of the comparisons, and the node above it follows the
 * clock.  temporal_lift.c finds the comparisons.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "plan/level.h"
#include "plan/present.h"
#include "plan/temporal.h"
#include "state/key.h"

/* How far a month or a day may be from its usual length */
#define MONTH_SLACK (2 * USECS_PER_DAY)
#define DAY_SLACK (2 * USECS_PER_HOUR)

static const char *
builtin_name(const Node *node)
{
	const OpExpr *operation = (const OpExpr *) node;

	return IsA(node, OpExpr) && operation->opno < FirstGenbkiObjectId &&
				   list_length(operation->args) == 2
			   ? get_opname(operation->opno)
			   : "";
}

static const Interval *
constant_interval(const Node *node)
{
	const Const *constant = (const Const *) node;
	const Interval *interval;

	if (!IsA(node, Const) || constant->consttype != INTERVALOID || constant->constisnull)
		return NULL;
	interval = DatumGetIntervalP(constant->constvalue);
	return abs(interval->month) < 12000 && abs(interval->day) < 365000 &&
				   interval->time > -MAX_DURATION / 10 && interval->time < MAX_DURATION / 10
			   ? interval
			   : NULL;
}

/* Take the constant intervals off one side of a comparison. */
static void
read_side(TimeComparison *comparison, int side, Node *node)
{
	const char *name = builtin_name(node);
	List *args = name[0] != '\0' ? ((OpExpr *) node)->args : NIL;
	int place = strcmp(name, "+") == 0 && constant_interval(linitial(args)) != NULL ? 0 : 1;
	const Interval *interval = strcmp(name, "+") == 0 || strcmp(name, "-") == 0
								   ? constant_interval(list_nth(args, place))
								   : NULL;

	comparison->sides[side] = node;
	if (interval == NULL)
		return;
	comparison->offset +=
		(name[0] == '+' ? 1 : -1) * (side == RIGHT ? 1 : -1) *
		(interval->time +
		 (interval->day + (int64) interval->month * DAYS_PER_MONTH) * USECS_PER_DAY);
	comparison->slack += abs(interval->month) * MONTH_SLACK +
						 (interval->day != 0 || interval->month != 0 ? DAY_SLACK : 0);
	comparison->has_months |= interval->month != 0;
	read_side(comparison, side, list_nth(args, !place));
}

/* Read a condition as "left OP right + offset".  Returns false if it is no comparison. */
bool
temporal_read_comparison(Node *qual, TimeComparison *comparison)
{
	const char *name = builtin_name(qual);

	*comparison = (TimeComparison){.less = name[0] == '<', .greater = name[0] == '>'};
	comparison->equal =
		strcmp(name, "=") == 0 || strcmp(name, "<=") == 0 || strcmp(name, ">=") == 0;
	if (!comparison->equal && strcmp(name, "<") != 0 && strcmp(name, ">") != 0)
		return false;
	read_side(comparison, LEFT, linitial(((OpExpr *) qual)->args));
	read_side(comparison, RIGHT, lsecond(((OpExpr *) qual)->args));
	return true;
}

void
temporal_reverse(TimeComparison *comparison)
{
	*comparison = (TimeComparison){{comparison->sides[RIGHT], comparison->sides[LEFT]},
								   .less = comparison->greater,
								   .equal = comparison->equal,
								   .greater = comparison->less,
								   .offset = -comparison->offset,
								   .slack = comparison->slack,
								   .has_months = comparison->has_months};
}

/* Does an expression call now() or stream.now(), outside its subqueries? */
bool
temporal_reads_clock(Node *expression)
{
	return present_clocks_in(expression) != 0;
}

/*
 * A comparison of stream.now() with a timestamp or a date that is event time has its stream's
 * zone.
 */
ClockTest *
temporal_read_test(const Rel *rel, Node *comparison)
{
	const StreamDef *stream = NULL;
	ListCell *cell;

	foreach(cell, present_clocks_in(comparison) == PRESENT_VIEW ? vars_in(comparison) : NIL)
	{
		Oid type = getBaseType(exprType(lfirst(cell)));

		if (stream == NULL && (type == TIMESTAMPOID || type == DATEOID))
			stream = origin_stream(rel->node, vars_position(rel->vars, lfirst(cell)));
	}
	return clocktest_read(comparison, stream);
}

static bool
can_turn(const ClockTest *test)
{
	return test->kind == TEST_STEPPED ||
		   timefunc_has_step(linitial(test->functions), STEP_TIME_OF_DAY);
}

/*
 * Rows that have been added for good cannot be taken back when the clocks change.  So where
 * stream.now() less some days would otherwise only add rows, those days have 24 hours.
 */
static void
fix_length_of_days(ClockTest *test)
{
	TimeComparison comparison;
	TimeFunction *function = linitial(test->functions);
	int64 shift = 0;

	if (test->clock != PRESENT_VIEW || !temporal_read_comparison(test->source, &comparison) ||
		function->type != TIMESTAMPTZOID || timefunc_has_step(function, STEP_ADD_MONTHS) ||
		!(present_clock_of(comparison.sides[LEFT]) || present_clock_of(comparison.sides[RIGHT])))
		return;
	for (int i = 0; i < function->nsteps; i++)
		shift += function->steps[i].kind == STEP_SHIFT ? function->steps[i].amount : 0;
	function->steps[0] = (TimeStep){STEP_SHIFT, shift};
	function->nsteps = 1;
}

/* Can a row that the node has emitted leave as time passes? */
static bool
takes_back(const ClockTestNode *temporal)
{
	const PlanNode *input = temporal->node.input;
	bool found = false;
	ListCell *cell;

	foreach(cell, temporal->tests)
	{
		const ClockTest *test = lfirst(cell);

		if (!test->filters || can_turn(test) || test->less || !test->greater)
			return true;
	}
	foreach(cell, temporal->tests)
	{
		if (input->retraction == RETRACT_NEVER || input->grows || input->sectioned)
			fix_length_of_days(lfirst(cell));
		found |= timefunc_steps_back(linitial(((const ClockTest *) lfirst(cell))->functions));
	}
	return found;
}

/* A node that has some expressions as its columns, then the tests' operands, then their results */
const PlanNode *
temporal_plan_tests(Level *level, const Rel *rel, List *expressions, List *tests)
{
	bool by_wall = ((const ClockTest *) linitial(tests))->clock == PRESENT_WALL;
	List *columns = list_copy(expressions);
	ClockTestNode *temporal;
	const PlanNode *input;
	bool leaves;
	ListCell *cell;

	foreach(cell, tests)
	{
		((ClockTest *) lfirst(cell))->column = list_length(columns);
		columns = list_concat(columns, ((ClockTest *) lfirst(cell))->operands);
	}
	input = rel_compute(level, rel, columns);
	temporal = (ClockTestNode *) node_above(input, by_wall ? NODE_AGING : NODE_TEMPORAL,
											sizeof(ClockTestNode));
	temporal->tests = tests;
	foreach(cell, tests)
	{
		const ClockTest *test = lfirst(cell);

		temporal->ends |= test->filters && !can_turn(test) && !test->greater;
		if (!test->filters)
			temporal->node.columns = key_add_column(temporal->node.columns, "holds", BOOLOID);
	}
	if (temporal->node.columns->natts > MaxTupleAttributeNumber)
		plan_too_complex();

	leaves = takes_back(temporal);
	temporal->node.bounds = palloc0(temporal->node.columns->natts * sizeof(Bound));
	temporal->node.window = NULL;
	temporal->node.has_events = temporal->node.positioned = temporal->node.settled = false;
	temporal->node.looks_up = false;
	temporal->node.grows &= !leaves;
	if (leaves || input->retraction != RETRACT_NEVER)
		temporal->node.retraction = RETRACT_ANY;
	if (leaves || input->retraction == RETRACT_NEVER)
		temporal->node.sectioned = false;
	return &temporal->node;
}

static bool
every_row_ends(const PlanNode *node)
{
	return ((const ClockTestNode *) node)->ends;
}

/* A row of a closed window may still be waiting. */
static bool
has_no_windows(const ViewPlan *plan, const PlanNode *node)
{
	return !node->input->sectioned;
}

static Node *
test_conditions(const PlanNode *node)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, ((const ClockTestNode *) node)->tests)
		conditions = lappend(conditions, ((const ClockTest *) lfirst(cell))->condition);
	return (Node *) conditions;
}

const NodeType temporal_node_type = {
	.name = "Compare with stream.now()",
	.expressions = test_conditions,
	.state_name = "timed rows 2",
	.growth = growth_of_comparisons,
	.holds_result = every_row_ends,
	.can_start_empty = has_no_windows,
	.reads_clock = true,
};

const NodeType aging_node_type = {
	.name = "Compare with now()",
	.expressions = test_conditions,
	.state_name = "aging rows 1",
	.growth = growth_of_comparisons,
	.holds_result = every_row_ends,
	.can_start_empty = has_no_windows,
	.reads_wall_clock = true,
};
