/*
 * setop.c
 *	  Planning UNION, INTERSECT and EXCEPT.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"

#include "plan/level.h"

static const PlanNode *plan_operation(Level *level, const SetOperationStmt *operation);

/* Plan an operand, with the types that the operation gives its columns. */
static const PlanNode *
plan_operand(Level *level, const SetOperationStmt *operation, Node *operand)
{
	const PlanNode *node =
		IsA(operand, SetOperationStmt)
			? plan_operation(level, (SetOperationStmt *) operand)
			: level_plan(
				  level->plan, level->pstate,
				  rt_fetch(((RangeTblRef *) operand)->rtindex, level->query->rtable)->subquery,
				  NIL);
	List *targets = NIL;
	bool changed = false;

	for (int i = 0; i < node->columns->natts; i++)
	{
		Oid type = list_nth_oid(operation->colTypes, i);
		Node *value =
			coerce_to_common_type(NULL, (Node *) node_column(node->columns, i), type, "UNION");

		value = applyRelabelType(value, type, list_nth_int(operation->colTypmods, i),
								 list_nth_oid(operation->colCollations, i), COERCE_IMPLICIT_CAST,
								 -1, false);
		changed |= !IsA(value, Var);
		targets = lappend(targets, value);
	}
	return changed ? node_project(node, NULL, targets) : node;
}

/* Are the rows of both in the same windows, with a bound in the same column? */
static bool
is_aligned(const PlanNode *left, const PlanNode *right)
{
	for (int i = 0; node_same_sections(left, right) && i < left->columns->natts; i++)
		if (left->bounds[i] != BOUND_NONE && left->bounds[i] == right->bounds[i])
			return true;
	return false;
}

static const PlanNode *
plan_union(const PlanNode *left, const PlanNode *right)
{
	PlanNode *node = node_create(NODE_UNION, sizeof(PlanNode), left->columns);

	node->sectioned = is_aligned(left, right);
	node->window = left->window;
	for (int i = 0; i < node->columns->natts; i++)
		if (left->bounds[i] == right->bounds[i] &&
			(node->sectioned ||
			 (left->bounds[i] == BOUND_TIME && ordered_zone(left) == ordered_zone(right))))
			node->bounds[i] = left->bounds[i];
	node->grows = (left->grows || left->retraction == RETRACT_NEVER) &&
				  (right->grows || right->retraction == RETRACT_NEVER);

	if (left->retraction == RETRACT_NEVER && right->retraction == RETRACT_NEVER)
		node->retraction = RETRACT_NEVER;
	node_set_inputs(node, left, right);
	if (node->retraction == RETRACT_NEVER || ordered_is_revised(node))
		node->looks_up = left->looks_up && right->looks_up;
	return node;
}

static const PlanNode *
plan_operation(Level *level, const SetOperationStmt *operation)
{
	const PlanNode *left;
	const PlanNode *right;
	SetOpNode *setop;

	check_stack_depth();
	left = plan_operand(level, operation, operation->larg);
	right = plan_operand(level, operation, operation->rarg);
	if (operation->op == SETOP_UNION)
		return operation->all ? plan_union(left, right)
							  : grouping_plan_distinct(level, plan_union(left, right));

	setop = (SetOpNode *) node_create(NODE_SETOP, sizeof(SetOpNode), left->columns);
	node_set_inputs(&setop->node, left, right);
	setop->node.settled = true;
	setop->intersect = operation->op == SETOP_INTERSECT;
	setop->all = operation->all;
	return &setop->node;
}

/* The query's target list refers to the result as its first operand. */
Rel *
setop_plan(Level *level)
{
	Node *first = level->query->setOperations;
	const PlanNode *node = plan_operation(level, (SetOperationStmt *) first);

	while (IsA(first, SetOperationStmt))
		first = ((SetOperationStmt *) first)->larg;
	return rel_of_entry(node, ((RangeTblRef *) first)->rtindex);
}

const NodeType union_node_type = {
	.name = "Union all",
	.passes_at_once = true,
	.mixes_order = true,
};

static void
describe_setop(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const SetOpNode *setop = (const SetOpNode *) node;

	appendStringInfo(out, "%s%s", setop->intersect ? "Intersect" : "Except",
					 setop->all ? " all" : "");
}

const NodeType setop_node_type = {
	.describe = describe_setop,
	.state_name = "set operation 2",
	.growth = growth_of_distinct_rows,
	.holds_result = node_always,
};
