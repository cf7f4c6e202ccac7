/*
 * departure.c
 *	  Whether a view keeps what it has computed from rows that expire.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "plan/departure.h"
#include "plan/nodetype.h"

/* DISTINCT and window functions pass their input's rows on, and so do not count. */
static bool
aggregates(const PlanNode *node)
{
	if (node->kind == NODE_REEVALUATE)
		return ((const SubqueryNode *) node)->query->hasAggs;
	return node->kind == NODE_AGGREGATE && node_aggregates(node) != NIL;
}

static bool
is_below(const PlanNode *leaf, const PlanNode *node)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node->inputs)
		if (lfirst(cell) == leaf || is_below(leaf, lfirst(cell)))
			return true;
	return false;
}

/* The value of on_expire, whose default differs between the places where a query reads a view */
bool
departure_keeps_expired(const ViewPlan *plan, const TableNode *table)
{
	ListCell *cell;

	if (plan->view->options.on_expire != DEPARTURE_UNSET)
		return plan->view->options.on_expire == DEPARTURE_KEEP;
	foreach(cell, plan->nodes)
		if (aggregates(lfirst(cell)) && is_below(&table->node, lfirst(cell)))
			return true;
	return false;
}
