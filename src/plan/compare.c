/*
 * compare.c
 *	  How the plan of a view relates to the one that is to replace it.
 *
 * A plan can take over another's state only if their nodes pair off, by
 * number.  An aggregate's stored groups may lack its last items,
 * and grouping.c sees to it that those of added columns come last.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "plan/compare.h"
#include "plan/nodetype.h"
#include "plan/replay.h"
#include "storage/replacement.h"

/* Erase what renames, added columns, dumps and the relcache change, though the meaning stays. */
static bool
erase_spelling(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *rte = (RangeTblEntry *) node;

		rte->alias = rte->eref = rte->join_using_alias = NULL;
		rte->joinaliasvars = rte->joinleftcols = rte->joinrightcols = NIL;
		compat_erase_permissions(rte);
		return false;
	}
	if (IsA(node, Query))
	{
		((Query *) node)->stmt_location = ((Query *) node)->stmt_len = 0;
		((Query *) node)->canSetTag = false;
		compat_share_permissions((Query *) node, &(Query){0});
		return query_tree_walker((Query *) node, erase_spelling, context, QTW_EXAMINE_RTES_BEFORE);
	}
	if (IsA(node, JoinExpr))
		((JoinExpr *) node)->alias = ((JoinExpr *) node)->join_using_alias = NULL;
	if (IsA(node, TargetEntry))
	{
		TargetEntry *target = (TargetEntry *) node;

		target->resname = NULL;
		target->resno = target->resorigcol = 0;
		target->resorigtbl = InvalidOid;
	}
	return expression_tree_walker(node, erase_spelling, context);
}

QueryChange
plan_compare_queries(const ViewPlan *before, const ViewPlan *after)
{
	Query *old_query = copyObject(before->view->query);
	Query *new_query = copyObject(after->view->query);
	int ncolumns = plan_result(before)->columns->natts;
	QueryChange change = QUERY_SAME;
	ListCell *cell;

	foreach(cell, new_query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (target->resjunk || target->resno <= ncolumns)
			continue;
		if (!new_query->hasAggs || checkExprHasSubLink((Node *) target->expr) ||
			!contain_agg_clause((Node *) target->expr))
			return QUERY_DIFFERS;
		new_query->targetList = foreach_delete_current(new_query->targetList, cell);
		old_query->hasAggs |= old_query->groupClause != NIL;
		change = QUERY_ADDS_AGGREGATES;
	}
	erase_spelling((Node *) old_query, NULL);
	erase_spelling((Node *) new_query, NULL);
	return equal(old_query, new_query) ? change : QUERY_DIFFERS;
}

bool
plan_has_node(const ViewPlan *plan, NodeKind kind)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (((const PlanNode *) lfirst(cell))->kind == kind)
			return true;
	return false;
}

/* Does each event go through at once, and leave no trace but in the output? */
bool
plan_is_stateless(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (!node_type(lfirst(cell))->passes_at_once)
			return false;
	return !plan->timed;
}

static bool
same_columns(TupleDesc a, TupleDesc b)
{
	for (int i = 0; a->natts == b->natts && i < a->natts; i++)
		if (TupleDescAttr(a, i)->atttypid != TupleDescAttr(b, i)->atttypid ||
			strcmp(NameStr(TupleDescAttr(a, i)->attname), NameStr(TupleDescAttr(b, i)->attname)) !=
				0)
			return false;
	return a->natts == b->natts;
}

/* The number of nodes below those that the options and the kind of output add */
static int
count_query_nodes(const ViewPlan *plan)
{
	const PlanNode *result = plan_result(plan);

	return result->number + (result->kind != NODE_PERIODIC);
}

/* Can what a node has stored be read by its successor, as far as a replay does not replace it? */
static bool
keeps_layout(const ViewPlan *plan, const PlanNode *before, const PlanNode *after)
{
	bool keeps_rows = node_type(after)->passes_at_once;
	ListCell *cell;

	if (after->kind == NODE_WINDOW)
		return before->window->panes == after->window->panes &&
			   (!node_has_state(after) || bms_equal(before->window->used, after->window->used));
	if (!node_has_state(before) || !node_has_state(after))
		return node_has_state(before) == node_has_state(after);
	if (list_length(before->inputs) != list_length(after->inputs))
		return false;
	foreach(cell, after->inputs)
	{
		const PlanNode *input = lfirst(cell);

		if ((keeps_rows || !plan->replayed[input->number]) &&
			!same_columns(plan_input(before, foreach_current_index(cell))->columns, input->columns))
			return false;
	}

	/* A node with one input may keep its results beside the rows. */
	return list_length(after->inputs) > 1 || (!keeps_rows && replay_restores(plan, after)) ||
		   same_columns(before->columns, after->columns);
}

/* The number of the node that gains aggregates, or -1 */
static int
find_widened(const ViewPlan *plan)
{
	for (const PlanNode *node = llast(plan->nodes); node != NULL; node = node->input)
		if (node->kind == NODE_AGGREGATE || node->kind == NODE_SESSIONS)
			return node->number;
	return -1;
}

bool
plan_has_sequences(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (node_type(lfirst(cell))->is_sequence)
			return true;
	return false;
}

/*
 * Can a plan whose query is the same, or only adds aggregates, go on from the
 * other's state?  The states of the nodes from *stale_from on must then be deleted.
 */
bool
plan_takes_state(const ViewPlan *before, const ViewPlan *after, int *stale_from)
{
	const ContinuousOptions *old_options = &before->view->options;
	const ContinuousOptions *new_options = &after->view->options;
	bool widens = plan_result(after)->columns->natts > plan_result(before)->columns->natts;
	int widened = widens ? find_widened(before) : -1;
	int shared = count_query_nodes(before);
	bool same_output = (old_options->every > 0) == (new_options->every > 0) &&
					   plan_has_node(before, NODE_CONTENTS) == plan_has_node(after, NODE_CONTENTS);
	ListCell *cell;

	if (shared != count_query_nodes(after) || (widens && widened < 0) ||
		old_options->emit_final != new_options->emit_final ||
		(new_options->grace > old_options->grace && plan_has_sequences(before)))
		return false;

	/* With a grace, these know what they have freed by the clock, and without one by a list. */
	if (before->keeps_closed != after->keeps_closed &&
		(plan_has_sequences(before) || plan_has_node(before, NODE_SESSIONS) ||
		 plan_frees_windows(before)))
		return false;
	*stale_from = widens ? widened + 1 : same_output ? NO_STALE_STATE : shared;

	for (int i = 0; i < shared; i++)
	{
		const PlanNode *old_node = list_nth(before->nodes, i);
		const PlanNode *new_node = list_nth(after->nodes, i);

		if (old_node->kind != new_node->kind ||
			(i < widened && !keeps_layout(after, old_node, new_node)))
			return false;
	}

	/* A new aggregate can start late only over rows that never leave. */
	if (widens &&
		((const PlanNode *) list_nth(after->nodes, widened))->input->retraction != RETRACT_NEVER &&
		!replay_restores(after, list_nth(after->nodes, widened)))
		return false;

	/*
	 * The view's table has to be brought up to the new columns, or to the changes that were
	 * held.
	 */
	if (*stale_from != NO_STALE_STATE && plan_result(after)->retraction != RETRACT_NEVER &&
		!after->replayed[plan_result(after)->number])
		return false;
	for_each_from(cell, before->nodes, *stale_from)
		if (!replay_restores(before, lfirst(cell)))
			return false;

	/* Nothing is being held back yet for a new "every". */
	for_each_from(cell, after->nodes, *stale_from)
		if (((const PlanNode *) lfirst(cell))->kind != NODE_PERIODIC &&
			!replay_restores(after, lfirst(cell)))
			return false;
	return true;
}
