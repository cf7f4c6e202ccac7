/*
 * format1.c
 *	  Reading the state that version 0.1 stored.
 *
 * It had no signatures, and named a state by its node's number, from 1.  What its
 * plan was has to be told from the traces in the view's progress.  A view comes
 * here until its first step under a later version has committed.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "storage/replacement.h"
#include "storage/tables.h"
#include "view/progress.h"
#include "view/signature.h"

#define OTHER_PLAN "version 0.1 made it for another plan"

/* The ids under which a view has rows in stream_catalog.state */
static List *
stored_states(int64 view)
{
	List *states = NIL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_STATE, SnapshotSelf);
	for (int next = 0;; next = llast_int(states) + 1)
	{
		tables_scan_seek(&scan, 2, (int64[]){view, (int64) next * PARTS_PER_STATE},
						 BTGreaterEqualStrategyNumber, ForwardScanDirection);
		if (!tables_scan_next(&scan))
			break;
		states =
			lappend_int(states, (int) (tables_scan_int(&scan, STATE_OPERATOR) / PARTS_PER_STATE));
	}
	tables_scan_end(&scan);
	return states;
}

/*
 * Has an aggregate over panes had rows, and yet stored nothing?  Then the old plan may have
 * had no panes.
 */
static bool
lacks_panes(const PlanNode *node, const Progress *progress, List *stored)
{
	return node->kind == NODE_AGGREGATE && ((const AggregateNode *) node)->panes &&
		   !node->sectioned && !list_member_int(stored, node->number + 1) &&
		   progress_number(&progress->counters, 2 * node->input->number, 0) > 0;
}

/* signature_match, for a view that has no signature yet */
const char *
format1_match(int64 view, const ViewPlan *plan, List *signature)
{
	Replacement replacement = replacement_read(view, SnapshotSelf);
	bool is_replaced = replacement.method == REPLACE_CARRY;
	int stale_from = is_replaced ? replacement.stale_from : NO_STALE_STATE;
	List *stored = stored_states(view);
	Progress progress = {CurrentMemoryContext};
	List *claimed = NIL;
	ListCell *cell;

	progress_read(view, SnapshotSelf, &progress);
	if (!is_replaced && progress.counters.count != 2 * list_length(plan->nodes))
		return OTHER_PLAN;

	foreach(cell, signature)
	{
		SignedNode *node = lfirst(cell);

		if (node->state == 0 || node->node >= stale_from)
			continue;
		if (lacks_panes(list_nth(plan->nodes, node->node), &progress, stored))
			return OTHER_PLAN;
		claimed = lappend_int(claimed, node->state = node->node + 1);
	}
	foreach(cell, list_difference_int(stored, claimed))
		if (lfirst_int(cell) - 1 < stale_from)
			return OTHER_PLAN;
	return NULL;
}
