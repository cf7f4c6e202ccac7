/*
 * signature.c
 *	  What a view's stored state was made for, and whether a plan still fits it.
 *
 * A view is planned afresh each time that it is loaded, from catalogs that may
 * have changed: an aggregate can gain a combine function, a plain view can become
 * a security barrier.  So the layout of each node is recorded along with the first
 * state that the view stores, and a later plan gets that state only by matching it.
 *
 * A state's id is its own, not its node's number, so nodes that store nothing may
 * come and go.  Whoever writes a signature holds a lock on the view's table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "convert/convert.h"
#include "dataflow/operator.h"
#include "plan/layout.h"
#include "plan/nodetype.h"
#include "plan/replay.h"
#include "storage/kept.h"
#include "storage/tables.h"
#include "view/progress.h"
#include "view/signature.h"

/* While a signature is being made, the id of a state that has to get one */
#define NEW_STATE (-1)

static List *
add_node(List *signature, SignedNode node)
{
	return lappend(signature, memcpy(palloc(sizeof(node)), &node, sizeof(node)));
}

/* A plan's signature, in which each state is NEW_STATE until it is matched or inherited */
List *
signature_of_plan(const ViewPlan *plan)
{
	List *signature = NIL;
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);
		const char *layout = layout_describe(plan, node);
		bool stores = node_has_state(node);

		if (layout != NULL)
			signature =
				add_node(signature, (SignedNode){node->number, stores ? NEW_STATE : 0,
												 stores && replay_restores(plan, node), layout});
	}
	return signature;
}

/* The signature that a view has recorded */
List *
signature_read(int64 view)
{
	List *signature = NIL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_SIGNATURE, SnapshotSelf);
	tables_scan_seek(&scan, 1, &view, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
		signature =
			add_node(signature, (SignedNode){(int) tables_scan_int(&scan, SIGNATURE_NODE),
											 DatumGetInt32(scan.values[SIGNATURE_STATE]),
											 DatumGetBool(scan.values[SIGNATURE_REPLAYED]),
											 TextDatumGetCString(scan.values[SIGNATURE_LAYOUT])});
	tables_scan_end(&scan);
	return signature;
}

static const char *
layout_at(List *signature, int index)
{
	return index < list_length(signature) ? ((SignedNode *) list_nth(signature, index))->layout
										  : "nothing";
}

/* Give each node the state of its counterpart, or else say how the two differ. */
static const char *
pair_off(List *signature, List *recorded)
{
	ListCell *ours;
	ListCell *theirs;

	for (int i = 0; i < Max(list_length(signature), list_length(recorded)); i++)
		if (strcmp(layout_at(signature, i), layout_at(recorded, i)) != 0)
			return psprintf("it was made for \"%s\", and the plan now has \"%s\"",
							layout_at(recorded, i), layout_at(signature, i));
	forboth(ours, signature, theirs, recorded)
		((SignedNode *) lfirst(ours))->state = ((SignedNode *) lfirst(theirs))->state;
	return NULL;
}

static List *
without_replayed(List *signature)
{
	List *rest = NIL;
	ListCell *cell;

	foreach(cell, signature)
		if (!((SignedNode *) lfirst(cell))->replayed)
			rest = lappend(rest, lfirst(cell));
	return rest;
}

/* A view of version 0.1 has no signature, until it converts or its definition is changed. */
static void
take_format1_states(int64 view, const ViewPlan *plan, List *signature)
{
	const int *ids = convert_state_ids(view, plan);
	ListCell *cell;

	foreach(cell, signature)
	{
		SignedNode *node = lfirst(cell);

		if (node->state == NEW_STATE && ids[node->node] != 0)
			node->state = ids[node->node];
	}
}

/* By node: the id of its state, NEW_STATE, or 0 if it stores nothing */
int *
signature_states(const ViewPlan *plan, List *signature)
{
	int *states = palloc0(list_length(plan->nodes) * sizeof(int));
	ListCell *cell;

	foreach(cell, signature)
	{
		const SignedNode *node = lfirst(cell);

		if (node_has_state(list_nth(plan->nodes, node->node)))
			states[node->node] = node->state;
	}
	return states;
}

/*
 * Give the signature of a plan the states of a view that has run.  Returns NULL,
 * or why they do not fit.  If the two differ only in states that can be replayed,
 * all of those stay new: two that look alike could be mistaken for each other.  No replay gives
 * back the rows that a view has kept.
 */
const char *
signature_match(int64 view, const ViewPlan *plan, List *signature)
{
	List *recorded = signature_read(view);
	Progress progress = {CurrentMemoryContext};
	const char *misfit = NULL;

	progress_read(view, SnapshotSelf, &progress);
	if (recorded == NIL && progress.unconverted)
		take_format1_states(view, plan, signature);
	else if ((misfit = pair_off(signature, recorded)) != NULL && kept_source(view) == 0)
		misfit = pair_off(without_replayed(signature), without_replayed(recorded));
	if (misfit != NULL || !progress.unconverted)
		return misfit;

	/* No signature has the nodes that only 0.1 had, so their states are found by their place. */
	return convert_find_misfit(view, plan, signature_states(plan, signature),
							   progress.counters.items, progress.counters.count);
}

/* For a new definition: the nodes numbered below "stale_from" keep the states of "older". */
void
signature_inherit(List *signature, List *older, int stale_from)
{
	ListCell *ours;
	ListCell *theirs;

	foreach(ours, signature)
		foreach(theirs, older)
		{
			SignedNode *node = lfirst(ours);
			const SignedNode *old = lfirst(theirs);

			if (node->node == old->node && node->node < stale_from && node->state == NEW_STATE &&
				old->state != 0)
				node->state = old->state;
		}
}

static List *
named_states(List *signature)
{
	List *states = NIL;
	ListCell *cell;

	foreach(cell, signature)
		states = lappend_int(states, ((SignedNode *) lfirst(cell))->state);
	return states;
}

/*
 * Give the new states ids, and make this the view's signature.  No id is used twice, since the
 * store may still have its parts.  So the row of the output, the last node, keeps the greatest
 * id so far in place of its own, which is 0.
 */
void
signature_record(int64 view, List *signature)
{
	List *recorded = signature_read(view);
	int greatest =
		recorded != NIL ? ((const SignedNode *) llast(recorded))->state : LAST_FORMAT1_STATE;
	ListCell *cell;

	if (equal(named_states(recorded), named_states(signature)) &&
		pair_off(recorded, signature) == NULL)
		return;
	tables_delete(TABLE_SIGNATURE, 1, &view, BTEqualStrategyNumber);
	foreach(cell, signature)
	{
		SignedNode *node = lfirst(cell);

		if (node->state == NEW_STATE)
			node->state = ++greatest;
		else if (node == llast(signature))
			node->state = greatest;
		tables_insert(TABLE_SIGNATURE,
					  (Datum[]){Int64GetDatum(view), Int64GetDatum(node->node),
								Int32GetDatum(node->state), BoolGetDatum(node->replayed),
								CStringGetTextDatum(node->layout)},
					  (bool[SIGNATURE_COLUMNS]){0});
	}
	CommandCounterIncrement();
}
