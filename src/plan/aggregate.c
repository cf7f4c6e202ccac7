/*
 * aggregate.c
 *	  The NodeTypes of the nodes that grouping.c makes.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "plan/describe.h"
#include "plan/nodetype.h"

static char *
describe_item(const AggregateItem *item, TupleDesc input)
{
	const Aggref *aggref = item->plan.aggref;
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "%s(%s", get_func_name(aggref->aggfnoid),
					 aggref->aggdistinct != NIL ? "DISTINCT "
					 : aggref->aggstar			? "*"
												: "");
	for (int i = 0; i < list_length(aggref->args); i++)
		appendStringInfo(&out, "%s%s", i > 0 ? ", " : "",
						 describe_column(input, item->first_argument + i));
	appendStringInfoChar(&out, ')');
	return out.data;
}

static void
describe_items(StringInfo out, const AggregateNode *aggregate)
{
	ListCell *cell;

	appendStringInfoString(out, "Aggregate (");
	foreach(cell, aggregate->items)
	{
		const AggregateItem *item = lfirst(cell);

		appendStringInfo(out, "%s%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 describe_item(item, aggregate->node.input->columns),
						 item->plan.recomputed ? " recomputed for each changed group" : "");
	}
	appendStringInfoChar(out, ')');
}

static List *
aggregate_items(const PlanNode *node)
{
	return ((const AggregateNode *) node)->items;
}

/* How a tree's partial results nest depends on the order in which its rows came and went. */
static bool
rounds_by_history(const PlanNode *node)
{
	ListCell *cell;

	foreach(cell, aggregate_items(node))
		if (((const AggregateItem *) lfirst(cell))->plan.kind == &tree_accumulator &&
			((const AggregateItem *) lfirst(cell))->plan.mergeable)
			return true;
	return false;
}

/* Those of its keys and of its last results.  The window's bounds are not stored. */
static List *
group_types(const PlanNode *node)
{
	return list_truncate(column_types(node->columns), ((const AggregateNode *) node)->nkeys +
														  list_length(aggregate_items(node)));
}

static Bitmapset *
group_keys(const PlanNode *node)
{
	return bms_add_range(NULL, 0, ((const AggregateNode *) node)->nkeys - 1);
}

static void
describe_aggregate(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const AggregateNode *aggregate = (const AggregateNode *) node;

	describe_items(out, aggregate);
	describe_columns(out, " by ", node->columns, group_keys(node));
	if (node->sectioned)
		appendStringInfoString(out, aggregate->panes ? ", per window from panes" : ", per window");
	else if (aggregate->panes)
		appendStringInfoString(out, ", from panes");
}

const NodeType aggregate_node_type = {
	.describe = describe_aggregate,
	.aggregates = aggregate_items,
	.partition_key = group_keys,
	.state_name = "aggregate 2",
	.growth = growth_of_groups,
	.state_types = group_types,
	.holds_result = node_always,
	.replays_otherwise = rounds_by_history,
};

static void
describe_sessions(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const AggregateNode *aggregate = (const AggregateNode *) node;

	/* The first key is the session. */
	describe_items(out, aggregate);
	describe_columns(out, " by ", node->columns, bms_del_member(group_keys(node), 0));
	appendStringInfoString(out,
						   aggregate->repeats ? ", the rows of each session" : ", per session");
}

const NodeType sessions_node_type = {
	.describe = describe_sessions,
	.aggregates = aggregate_items,
	.state_name = "sessions 2",
	.growth = growth_of_sessions,
	.state_types = group_types,
	.holds_result = node_always,
	.is_sequence = true,
};

static void
describe_expand(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	appendStringInfo(out, "Expand into %d grouping sets",
					 list_length(((const ExpandNode *) node)->variants));
}

const NodeType expand_node_type = {
	.describe = describe_expand,
};
