/*
 * plan.c
 *	  The plan that version 0.1 had for a view, told from the one that it has now.
 *
 * The two differ only in the keepers, which 0.1 numbered along with the other nodes.  It had no
 * signatures, so whether the catalogs have changed the plan since has to be told from what is
 * stored, and from the counters in the view's progress.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "convert/format1.h"
#include "storage/replacement.h"
#include "storage/tables.h"

#define OTHER_PLAN "version 0.1 made it for another plan"

/* A progress row has so many counters for each node, of which the first is its rows out. */
#define COUNTERS_PER_NODE 2

static bool
has_growing_input(const PlanNode *node)
{
	ListCell *cell;

	foreach(cell, node->inputs)
		if (((const PlanNode *) lfirst(cell))->retraction == RETRACT_NEVER)
			return true;
	return false;
}

/* The keeper that was between a node and one of its inputs */
Keeper
format1_keeper(const ViewPlan *plan, const PlanNode *node, int input)
{
	const PlanNode *rows = plan_input(node, input);
	bool needs_all_rows;

	switch (node->kind)
	{
		case NODE_JOIN:
		case NODE_SEMIJOIN:
		case NODE_PARTITIONS:
			needs_all_rows = !(node->sectioned && plan->view->options.emit_final);
			break;
		case NODE_UNION:
			needs_all_rows = node->retraction != RETRACT_NEVER;
			break;
		case NODE_AGGREGATE:
		case NODE_TOP:
		case NODE_SETOP:
			needs_all_rows = false;
			break;
		default:
			return KEEPER_NONE;
	}
	if (rows->retraction == RETRACT_NEVER)
		return needs_all_rows ? KEEPER_JOURNAL : KEEPER_NONE;
	return rows->sectioned && !node->sectioned ? KEEPER_RETAIN : KEEPER_NONE;
}

/* Did the node itself store anything? */
bool
format1_has_state(const PlanNode *node)
{
	switch (node->kind)
	{
		case NODE_JOIN:
		case NODE_SEMIJOIN:
		case NODE_PARTITIONS:
			return false;
		case NODE_AGGREGATE:
		case NODE_TOP:
		case NODE_SETOP:
			return has_growing_input(node);
		case NODE_TEMPORAL:
			return has_growing_input(node) || node->input->sectioned;
		default:
			return node_has_state(node);
	}
}

/* By node: its old number, from 1.  A keeper had the number after that of the node below it. */
int *
format1_ids(const ViewPlan *plan)
{
	int count = list_length(plan->nodes);
	int *ids = palloc(count * sizeof(int));
	bool *is_kept = palloc0(count * sizeof(bool));
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);

		for (int input = 0; input < list_length(node->inputs); input++)
			is_kept[plan_input(node, input)->number] =
				format1_keeper(plan, node, input) != KEEPER_NONE;
	}
	for (int i = 0; i < count; i++)
		ids[i] = i == 0 ? 1 : ids[i - 1] + 1 + is_kept[i - 1];
	pfree(is_kept);
	return ids;
}

/*
 * By node, for a view that has no signature: the id of its old state.  That is 0 if a replacement
 * that 0.1 recorded has made the state void.
 */
int *
convert_state_ids(int64 view, const ViewPlan *plan)
{
	Replacement replacement = replacement_read(view, SnapshotSelf);
	int *ids = format1_ids(plan);

	for (int i = 0; replacement.method == REPLACE_CARRY && i < list_length(plan->nodes); i++)
		if (ids[i] > replacement.stale_from)
			ids[i] = 0;
	return ids;
}

/* The ids under which a view has rows in stream_catalog.state */
static Bitmapset *
find_stored(int64 view)
{
	Bitmapset *ids = NULL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_STATE, SnapshotSelf);
	for (int64 next = 0;; next++)
	{
		tables_scan_seek(&scan, 2, (int64[]){view, next * FORMAT1_PARTS},
						 BTGreaterEqualStrategyNumber, ForwardScanDirection);
		if (!tables_scan_next(&scan))
			break;
		next = tables_scan_int(&scan, STATE_OPERATOR) / FORMAT1_PARTS;
		ids = bms_add_member(ids, (int) Min(next, LAST_FORMAT1_STATE + 1));
	}
	tables_scan_end(&scan);
	return ids;
}

/*
 * Why a view's old state was not made for its plan, or NULL.  "states" has by node the id that
 * the view's signature gives it, if any.  The counters are those of its progress.
 */
const char *
convert_find_misfit(int64 view, const ViewPlan *plan, const int *states, const int64 *counters,
					int ncounters)
{
	bool is_replaced = replacement_read(view, SnapshotSelf).method == REPLACE_CARRY;
	const int *ids = format1_ids(plan);
	Bitmapset *unclaimed = find_stored(view);
	int first;
	ListCell *cell;

	if (!is_replaced && ncounters != COUNTERS_PER_NODE * ids[list_length(plan->nodes) - 1])
		return OTHER_PLAN;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);
		int id = ids[node->number];
		int state = states[node->number];

		if (state > 0 && state <= LAST_FORMAT1_STATE && state != id)
			return OTHER_PLAN;

		/* An aggregate that has had rows and has stored nothing may have had no panes. */
		if (node->kind == NODE_AGGREGATE && ((const AggregateNode *) node)->panes &&
			!node->sectioned && !bms_is_member(id, unclaimed))
		{
			int rows_in = COUNTERS_PER_NODE * (ids[node->input->number] - 1);

			if (rows_in < ncounters && counters[rows_in] > 0)
				return OTHER_PLAN;
		}
		if (format1_has_state(node))
			unclaimed = bms_del_member(unclaimed, id);
		for (int input = 0; input < list_length(node->inputs); input++)
			if (format1_keeper(plan, node, input) != KEEPER_NONE)
				unclaimed = bms_del_member(unclaimed, ids[plan_input(node, input)->number] + 1);
	}

	/* A replacement may have taken away the nodes for "every" and RSTREAM. */
	first = bms_next_member(unclaimed, -1);
	return first < 0 || (is_replaced && first > ids[plan_result(plan)->number]) ? NULL : OTHER_PLAN;
}

/* Take the keepers' out of a progress row's counters, and return how many are left. */
int
convert_counters(const ViewPlan *plan, int64 *counters, int ncounters)
{
	const int *ids = format1_ids(plan);
	int left = 0;

	for (int i = 0; i < list_length(plan->nodes) && COUNTERS_PER_NODE * ids[i] <= ncounters; i++)
		for (int counter = 0; counter < COUNTERS_PER_NODE; counter++)
			counters[left++] = counters[COUNTERS_PER_NODE * (ids[i] - 1) + counter];
	return left;
}
