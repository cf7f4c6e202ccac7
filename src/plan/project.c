/*
 * project.c
 *	  Planning the node that filters rows and computes columns.
 */
#include "postgres.h"

#include "plan/describe.h"
#include "plan/level.h"

/*
 * Filter rows and compute columns.  A window decodes only the columns in WindowNode.used,
 * which this adds to, so every other kind of node reads a window through a projection.
 */
const PlanNode *
node_project(const PlanNode *input, Node *condition, List *targets)
{
	ProjectNode *project = (ProjectNode *) node_above(input, NODE_PROJECT, sizeof(ProjectNode));
	List *evaluated = condition != NULL ? list_make1(condition) : NIL;
	ListCell *cell;

	foreach(cell, targets)
		if (!IsA(lfirst(cell), Var))
			evaluated = lappend(evaluated, lfirst(cell));

	node_set_columns(&project->node, targets);
	project->condition = (Expr *) condition;
	project->targets = targets;
	project->evaluated = expr_columns((Node *) evaluated);
	project->can_fail = check_can_fail((Node *) evaluated);
	project->remembers =
		input->retraction != RETRACT_NEVER && !check_is_repeatable((Node *) evaluated);
	node_note_evaluation(input, project->evaluated);
	if (input->kind == NODE_WINDOW)
		input->window->used = bms_add_members(
			input->window->used, expr_columns((Node *) list_make2(condition, targets)));
	return &project->node;
}

/* Keep only some columns. */
const PlanNode *
node_select(const PlanNode *input, const Bitmapset *columns)
{
	List *targets = NIL;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		targets = lappend(targets, node_column(input->columns, i));
	return node_project(input, NULL, targets);
}

static void
describe_project(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const ProjectNode *project = (const ProjectNode *) node;
	TupleDesc input = node->input->columns;

	appendStringInfo(out, "Project (%s)", describe_expression(input, (Node *) project->targets));
	if (project->condition != NULL)
		appendStringInfo(out, " where %s", describe_expression(input, (Node *) project->condition));
	if (project->conceals)
		appendStringInfoString(out, ", for row security");
	if (project->remembers)
		appendStringInfoString(out, ", remembering results");
}

static Node *
project_expressions(const PlanNode *node)
{
	const ProjectNode *project = (const ProjectNode *) node;

	return (Node *) list_make2(project->condition, project->targets);
}

static bool
pins_results(const PlanNode *node)
{
	return ((const ProjectNode *) node)->remembers;
}

/* Pinned results are keyed by the event's ordinal, or else by the input row. */
static List *
pinned_types(const PlanNode *node)
{
	return list_concat(node->input->positioned ? NIL : column_types(node->input->columns),
					   column_types(node->columns));
}

const NodeType project_node_type = {
	.describe = describe_project,
	.expressions = project_expressions,
	.state_name = "results 2",
	.has_state = pins_results,
	.state_types = pinned_types,
	.replays_otherwise = node_always,
	.passes_at_once = true,
};
