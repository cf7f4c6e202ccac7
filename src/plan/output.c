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
		result = contents;
	}
	else if (result->retraction != RETRACT_NEVER &&
			 (viewdef_appends(view) || (!result->settled && result->kind != NODE_PERIODIC)))
		result = node_above(result, NODE_CONSOLIDATE, sizeof(PlanNode));
	return node_above(result, NODE_OUTPUT, sizeof(PlanNode));
}

/* Closed windows are not replayed, and nor are rows that never leave. */
static bool
input_is_replayed(const ViewPlan *plan, const PlanNode *node)
{
	return node->input->retraction != RETRACT_NEVER && !node->input->sectioned;
}

static void
describe_periodic(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	appendStringInfo(out, "Hold back for every %s",
					 describe_duration(plan->view->options.every, 0));
}

static bool
periodic_can_start_empty(const ViewPlan *plan, const PlanNode *node)
{
	return input_is_replayed(plan, node) && !viewdef_appends(plan->view);
}

const NodeType periodic_node_type = {
	.describe = describe_periodic,
	.state_name = "held changes 1",
	.can_start_empty = periodic_can_start_empty,
};

const NodeType contents_node_type = {
	.name = "Contents",
	.state_name = "contents 1",
	.can_start_empty = input_is_replayed,
};

const NodeType consolidate_node_type = {
	.name = "Difference",
};

static void
describe_output(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	appendStringInfo(out, "Output %s %s", output_kind_names[plan->view->output],
					 describe_relation(plan->view->table));
}

const NodeType output_node_type = {
	.describe = describe_output,
	.passes_at_once = true,
};
