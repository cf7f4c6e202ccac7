/*
 * output.c
 *	  Planning the nodes between a query's result and the view's table.
 */
#include "postgres.h"

#include "plan/describe.h"
#include "plan/level.h"

const PlanNode *
output_plan(const ViewDef *view, const PlanNode *result)
{
	if (view->makes_stream && view->output == OUTPUT_TABLE && result->retraction != RETRACT_NEVER &&
		!result->grows && !(result->sectioned && view->options.emit_final))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("the query of a stream must only ever add rows"),
			errhint(
				"Use ISTREAM, DSTREAM, RSTREAM or CHANGES, or for a TUMBLE, HOP or SESSION window "
				"the option emit = 'final'."));

	if (view->options.every > 0)
		result = node_above(result, NODE_PERIODIC, sizeof(PlanNode));
	if (view->output == OUTPUT_RSTREAM)
	{
		PlanNode *contents = node_above(result, NODE_CONTENTS, sizeof(PlanNode));

		contents->retraction = RETRACT_NEVER;
		contents->sectioned = false;
		result = contents;
	}
	else if (result->retraction != RETRACT_NEVER &&
			 (viewdef_appends(view) || (!result->settled && result->kind != NODE_PERIODIC)))
		result = node_above(result, NODE_CONSOLIDATE, sizeof(PlanNode));
	return node_above(result, NODE_OUTPUT, sizeof(PlanNode));
}

/* The input column that a column of a node merely passes on, or -1 */
static int
passed_column(const PlanNode *node, int column)
{
	const Node *target;

	if (node->kind != NODE_PROJECT)
		return column;
	target = list_nth(((const ProjectNode *) node)->targets, column);
	return IsA(target, Var) ? ((const Var *) target)->varattno - 1 : -1;
}

/* The node below the projections, if any, that make the result */
static const PlanNode *
below_projections(const PlanNode *node)
{
	while (node->kind == NODE_PROJECT)
		node = node->input;
	return node;
}

/*
 * Does each row of a node go straight to the view's table, as one row at most?  Then the node
 * can keep its location, provided that it is replayed whenever the table's rows have moved.
 */
bool
plan_writes_directly(const ViewPlan *plan, const PlanNode *node)
{
	return !viewdef_appends(plan->view) && plan->replayed[node->number] &&
		   below_projections(((const PlanNode *) llast(plan->nodes))->input) == node;
}

/*
 * Columns of the result that stay the same when an aggregate replaces a row, and that tell the
 * rows apart.  All the columns, if there are no such.
 */
Bitmapset *
plan_result_key(const ViewPlan *plan)
{
	const PlanNode *result = plan_result(plan);
	const PlanNode *groups = below_projections(result);
	Bitmapset *found = NULL;
	Bitmapset *key = NULL;

	for (int i = 0; groups->kind == NODE_AGGREGATE && i < result->columns->natts; i++)
	{
		int column = i;

		for (const PlanNode *node = result; node != groups && column >= 0; node = node->input)
			column = passed_column(node, column);
		if (result->sectioned && result->bounds[i] != BOUND_NONE)
			key = bms_add_member(key, i);
		if (column < 0 || column >= ((const AggregateNode *) groups)->nkeys)
			continue;
		found = bms_add_member(found, column);
		key = bms_add_member(key, i);
	}
	if (groups->kind == NODE_AGGREGATE &&
		bms_num_members(found) == ((const AggregateNode *) groups)->nkeys)
		return key;
	return bms_add_range(NULL, 0, result->columns->natts - 1);
}

static void
describe_periodic(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	appendStringInfo(out, "Hold back for every %s",
					 describe_duration(plan->view->options.every, 0));
}

/* Starting empty shows the held changes at once.  A replay has none of a closed window's. */
static bool
periodic_can_start_empty(const ViewPlan *plan, const PlanNode *node)
{
	return !node->sectioned && !viewdef_appends(plan->view);
}

const NodeType periodic_node_type = {
	.describe = describe_periodic,
	.state_name = "held changes 2",
	.growth = growth_of_held_changes,
	.replays_otherwise = node_always,
	.can_start_empty = periodic_can_start_empty,
};

const NodeType contents_node_type = {
	.name = "Contents",
	.state_name = "contents 2",
	.replays_otherwise = node_always,
};

const NodeType consolidate_node_type = {
	.name = "Difference",
};

static void
describe_output(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	appendStringInfo(out, "Output %s", output_kind_names[plan->view->output]);
	if (OidIsValid(plan->view->table))
		appendStringInfo(out, " %s", describe_relation(plan->view->table));
}

const NodeType output_node_type = {
	.describe = describe_output,
	.passes_at_once = true,
};
