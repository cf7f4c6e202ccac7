/*
 * replay.c
 *	  Which of a plan's states its tables and windows can give again.
 *
 * In a replay, some nodes push all of their rows that can still leave.  The node above each
 * drops what it had of that input, and takes it anew.  Nothing below a node that keeps its
 * state is replayed, or the two could come to disagree.
 */
#include "postgres.h"

#include "plan/nodetype.h"
#include "plan/replay.h"

/* The rows of closed windows are not replayed, so only a node that drops them too has enough. */
static bool
has_enough_of(const PlanNode *node, const PlanNode *input, const bool *can)
{
	return can[input->number] && (!input->sectioned || node->sectioned);
}

static bool
can_replay(const PlanNode *node, const bool *can)
{
	bool has_all = true;
	ListCell *cell;

	foreach(cell, node->inputs)
		has_all &= has_enough_of(node, lfirst(cell), can);
	return node->retraction != RETRACT_NEVER &&
		   (has_all ||
			(node_type(node)->holds_result != NULL && node_type(node)->holds_result(node)));
}

/* For ViewPlan.replayed, or without "reads_tables" for ViewPlan.replayed_if_kept */
bool *
replay_choose_nodes(const ViewPlan *plan, bool reads_tables)
{
	int count = list_length(plan->nodes);
	bool *can = palloc(count * sizeof(bool));
	bool *replayed = palloc0(count * sizeof(bool));
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		const PlanNode *node = list_nth(plan->nodes, i);

		can[i] = can_replay(node, can) && (reads_tables || node->kind != NODE_TABLE);
	}
	replayed[count - 1] = true;
	for (int i = count - 1; i >= 0; i--)
	{
		const PlanNode *node = list_nth(plan->nodes, i);

		/* What RSTREAM has appended does not depend on what it holds. */
		foreach(cell, replayed[i] || node->kind == NODE_CONTENTS ? node->inputs : NIL)
			replayed[((const PlanNode *) lfirst(cell))->number] =
				has_enough_of(node, lfirst(cell), can);
	}
	return replayed;
}

/* Would a replay put a node right if its state were gone? */
bool
replay_restores(const ViewPlan *plan, const PlanNode *node)
{
	bool restores = node->inputs != NIL;
	ListCell *cell;

	if (!node_has_state(node))
		return true;
	foreach(cell, node->inputs)
		restores &= plan->replayed[((const PlanNode *) lfirst(cell))->number];
	return restores && (node_type(node)->can_start_empty == NULL ||
						node_type(node)->can_start_empty(plan, node));
}

bool
replay_restores_all(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (!replay_restores(plan, lfirst(cell)))
			return false;
	return true;
}

/* Do the plan's sliding windows alone give all its state again, exactly as it was? */
bool
replay_can_stand_for_store(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);

		if (node->kind == NODE_TABLE ||
			(node->kind == NODE_WINDOW && !plan->replayed[node->number]) ||
			(node_has_state(node) && node_type(node)->replays_otherwise != NULL &&
			 node_type(node)->replays_otherwise(node)))
			return false;
	}
	return replay_restores_all(plan);
}
