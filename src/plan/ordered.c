/*
 * ordered.c
 *	  Planning input that comes in the order of event time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "plan/level.h"

/* Is an expression the event time of rows that never leave? */
bool
ordered_is_time(const Rel *rel, const Node *expression)
{
	int column = IsA(expression, Var) ? vars_position(rel->vars, (const Var *) expression) : -1;

	return column >= 0 && rel->node->retraction == RETRACT_NEVER &&
		   rel->node->bounds[column] == BOUND_TIME && !temporal_reads_clock((Node *) rel->quals);
}

TimeColumn
ordered_time_column(const PlanNode *node, int column)
{
	return (TimeColumn){column,
						getBaseType(TupleDescAttr(node->columns, column)->atttypid) == DATEOID};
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

/*
 * Have a node's rows come in the order of a column that is their event time, and
 * then of further keys.  Stragglers still come as they arrive.
 */
const PlanNode *
ordered_input(const PlanNode *input, int time, SortKey *keys, int nkeys)
{
	OrderNode *order;

	if (!ordered_wait_for_clock(input) && nkeys == 0)
		return input;
	order = (OrderNode *) node_above(input, NODE_ORDER, sizeof(OrderNode));
	order->node.has_events = order->node.positioned = false;
	order->time = ordered_time_column(input, time);
	order->keys = keys;
	order->nkeys = nkeys;
	return &order->node;
}

const NodeType order_node_type = {
	.name = "Order by time",
	.restores_order = true,
};
