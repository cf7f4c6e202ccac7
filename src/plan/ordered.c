/*
 * ordered.c
 *	  Planning input that comes in the order of event time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "plan/level.h"

/* Do a node's rows leave, but only as a straggler corrects an ASOF or an OVER? */
bool
ordered_is_revised(const PlanNode *node)
{
	bool found = false;
	ListCell *cell;

	if (node->kind == NODE_ASOF_REVISING || node->kind == NODE_OVER_REVISING)
		return true;
	if (!node_type(node)->passes_at_once)
		return false;
	foreach(cell, node->inputs)
		if (ordered_is_revised(lfirst(cell)))
			found = true;
		else if (((const PlanNode *) lfirst(cell))->retraction != RETRACT_NEVER)
			return false;
	return found;
}

/* Is an expression the event time of rows that never leave, but for the sake of a correction? */
bool
ordered_is_time(const Rel *rel, const Node *expression)
{
	int column = IsA(expression, Var) ? vars_position(rel->vars, (const Var *) expression) : -1;

	return column >= 0 &&
		   (rel->node->retraction == RETRACT_NEVER || ordered_is_revised(rel->node)) &&
		   rel->node->bounds[column] == BOUND_TIME && !temporal_reads_clock((Node *) rel->quals);
}

/* The zone that a node's event times are local to.  They always come through its first input. */
Zone *
ordered_zone(const PlanNode *node)
{
	while (node->kind != NODE_WINDOW)
		node = node->input;
	return node->window->stream->zone;
}

TimeColumn
ordered_time_column(const PlanNode *node, int column)
{
	return (TimeColumn){column,
						getBaseType(TupleDescAttr(node->columns, column)->atttypid) == DATEOID,
						ordered_zone(node)};
}

/* Have the events below a node wait for the clock.  Returns whether a union mixes them. */
bool
ordered_wait_for_clock(const PlanNode *node)
{
	bool mixed = node_type(node)->mixes_order;
	ListCell *cell;

	check_stack_depth();
	if (node->kind == NODE_WINDOW && node->window->kind == WINDOW_NONE)
	{
		node->window->kind = WINDOW_UNBOUNDED;
		node->window->implied = true;
	}
	foreach(cell, node->inputs)
		mixed |= ordered_wait_for_clock(lfirst(cell));
	return mixed && !node_type(node)->restores_order;
}

static const PlanNode *
add_order(const PlanNode *input, int time, SortKey *keys, int nkeys)
{
	OrderNode *order = (OrderNode *) node_above(input, NODE_ORDER, sizeof(OrderNode));

	order->node.has_events = order->node.positioned = false;
	order->time = ordered_time_column(input, time);
	order->keys = keys;
	order->nkeys = nkeys;
	return &order->node;
}

/*
 * Have a node's rows come in the order of a column that is their event time, and
 * then of further keys.  Stragglers still come as they arrive.
 */
const PlanNode *
ordered_input(const PlanNode *input, int time, SortKey *keys, int nkeys)
{
	return ordered_wait_for_clock(input) || nkeys > 0 ? add_order(input, time, keys, nkeys) : input;
}

/*
 * The same, for a node that takes each row as it comes.  The local times that a change of clocks
 * skips are all one instant, and so would reach that node in their order of arrival.
 */
const PlanNode *
ordered_input_strictly(const PlanNode *input, int time, SortKey *keys, int nkeys)
{
	const PlanNode *node = ordered_input(input, time, keys, nkeys);
	const Zone *zone = ordered_zone(input);

	return node == input && zone != NULL && !pg_get_timezone_offset(zone->tz, &(long){0})
			   ? add_order(input, time, keys, nkeys)
			   : node;
}

const NodeType order_node_type = {
	.name = "Order by time",
	.restores_order = true,
};
