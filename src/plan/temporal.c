/*
 * temporal.c
 *	  Planning comparisons with stream.now(), and of one time with another.
 *
 * A comparison with stream.now() gives each row a time from which it passes, or
 * one from which it no longer does.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/level.h"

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

static bool
reads_clock(Node *node, void *context)
{
	return marker_is_call(node, MARKER_TAU) || expression_tree_walker(node, reads_clock, NULL);
}

/* Does an expression call stream.now(), outside its subqueries? */
bool
temporal_reads_clock(Node *expression)
{
	return reads_clock(expression, NULL);
}

/* Read a condition as "stream.now() OP time + offset". */
static bool
read_limit(Node *qual, TimeComparison *limit)
{
	Node *time;

	if (!temporal_reads_clock(qual) || !temporal_read_comparison(qual, limit))
		return false;
	time = lsecond(((OpExpr *) qual)->args);
	if (!marker_is_call(limit->sides[LEFT], MARKER_TAU))
	{
		time = linitial(((OpExpr *) qual)->args);
		temporal_reverse(limit);
	}
	if (!marker_is_call(limit->sides[LEFT], MARKER_TAU) || temporal_reads_clock(time))
		return false;

	/* The other side is computed as it is written, so read again without its intervals. */
	qual = copyObject(qual);
	lfirst(list_nth_cell(((OpExpr *) qual)->args,
						 !temporal_reads_clock(lsecond(((OpExpr *) qual)->args)))) =
		expr_null_like(time);
	temporal_read_comparison(qual, limit);
	if (!marker_is_call(limit->sides[LEFT], MARKER_TAU))
		temporal_reverse(limit);
	limit->sides[RIGHT] = coerce_to_specific_type(NULL, time, TIMESTAMPTZOID, "stream.now()");
	return !limit->has_months;
}

/* rel_compute for conditions with stream.now().  check_no_markers refuses any that is left. */
const PlanNode *
temporal_plan(Level *level, const Rel *rel, List *expressions)
{
	List *columns = list_copy(expressions);
	Rel *rest = rel_filter(rel, NIL);
	List *limits = NIL;
	TemporalNode *temporal;
	const PlanNode *input;
	bool ends = false;
	ListCell *cell;

	foreach(cell, rest->quals)
	{
		TimeComparison comparison;
		TemporalLimit *limit;

		if (!temporal_reads_clock(lfirst(cell)))
			continue;
		if (!read_limit(lfirst(cell), &comparison))
			check_no_markers(lfirst(cell), level->pstate);
		limits = lappend(limits, limit = palloc(sizeof(TemporalLimit)));
		*limit = (TemporalLimit){.column = list_length(columns),
								 .begins = !comparison.less,
								 .ends = !comparison.greater,
								 .first = comparison.offset + !comparison.equal,
								 .last = comparison.offset - !comparison.equal};
		ends |= limit->ends;
		columns = lappend(columns, comparison.sides[RIGHT]);
		rest->quals = foreach_delete_current(rest->quals, cell);
	}

	input = rel_compute(level, rest, columns);
	temporal = (TemporalNode *) node_above(input, NODE_TEMPORAL, sizeof(TemporalNode));
	temporal->limits = limits;
	temporal->ends = ends;
	temporal->node.bounds = palloc0(input->columns->natts * sizeof(Bound));
	temporal->node.window = NULL;
	temporal->node.has_events = temporal->node.positioned = temporal->node.settled = false;
	temporal->node.looks_up = false;
	temporal->node.grows &= !ends;
	if (ends || input->retraction != RETRACT_NEVER)
		temporal->node.retraction = RETRACT_ANY;
	if (ends || input->retraction == RETRACT_NEVER)
		temporal->node.sectioned = false;
	return node_select(&temporal->node, bms_add_range(NULL, 0, list_length(expressions) - 1));
}

static bool
every_span_ends(const PlanNode *node)
{
	return ((const TemporalNode *) node)->ends;
}

/* A row of a closed window may still be waiting. */
static bool
has_no_windows(const ViewPlan *plan, const PlanNode *node)
{
	return !node->input->sectioned;
}

const NodeType temporal_node_type = {
	.name = "Compare with stream.now()",
	.state_name = "timed rows 2",
	.holds_result = every_span_ends,
	.can_start_empty = has_no_windows,
	.reads_clock = true,
};
