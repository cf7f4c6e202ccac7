/*
 * select.c
 *	  SELECT from a stream: the events that it retains, in order.
 *
 * Conditions on the event time become a range, outside which the log is skipped; see bounds.c.  A
 * query with a LIMIT can also have the events in the order of their time; see ordered.c.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/table.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat.h"
#include "ingest/bounds.h"
#include "ingest/locator.h"
#include "ingest/ordered.h"
#include "ingest/select.h"
#include "ingest/weight.h"
#include "log/append.h"
#include "log/conflict.h"

/* The rows to expect under a LIMIT whose value the planner does not have */
#define DEFAULT_EXPECTED 100

/* The items of a plan's fdw_private.  Its fdw_exprs are the values of the bounds. */
enum
{
	PRIVATE_ATTNUMS,	/* the attributes in use */
	PRIVATE_STRATEGIES, /* of the bounds */
	PRIVATE_ORDER		/* NIL, or whether it is descending and how many rows are expected */
};

typedef struct SelectState
{
	const StreamDef *stream;
	bool *wanted; /* by column: whether the query uses it */
	bool weighs;  /* the query uses stream.weight() */
	bool locates; /* the stream is the target of a DELETE */
	List *bounds; /* ExprStates */
	bool begun;	  /* the query has asked for a row since the last rescan */
	bool noted;	  /* conflict_note_read() has been called */
	RangeScan *events;
	OrderedScan *ordered; /* NULL for the order of the log */
} SelectState;

static void
estimate_size(PlannerInfo *root, RelOptInfo *baserel, Oid relid)
{
	int64 source = streamdef_of(relid)->id;
	int64 events =
		cut_totals(source, SnapshotSelf).events - cut_trimmed(source, SnapshotSelf).events;

	baserel->tuples = Max((double) events, 100.0);
	set_baserel_size_estimates(root, baserel);
}

static List *
used_attnums(RelOptInfo *baserel)
{
	Bitmapset *used = NULL;
	List *attnums = NIL;

	pull_varattnos((Node *) baserel->reltarget->exprs, baserel->relid, &used);
	pull_varattnos((Node *) extract_actual_clauses(baserel->baserestrictinfo, false),
				   baserel->relid, &used);
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
		attnums = lappend_int(attnums, member + FirstLowInvalidHeapAttributeNumber);
	return attnums;
}

/*
 * The query's first sort key, if an ordered scan can provide it.  Such a scan may test a row more
 * than once, and does not carry an event's weight.
 */
static PathKey *
wanted_order(PlannerInfo *root, RelOptInfo *baserel, const StreamDef *stream)
{
	PathKey *key;
	ListCell *cell;

	if (root->parse->limitCount == NULL || root->parse->rowMarks != NIL ||
		root->query_pathkeys == NIL ||
		contain_volatile_functions((Node *) baserel->baserestrictinfo) ||
		list_member_int(used_attnums(baserel), SelfItemPointerAttributeNumber))
		return NULL;
	key = linitial(root->query_pathkeys);
	if (key->pk_opfamily != lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
		return NULL;
	foreach(cell, key->pk_eclass->ec_members)
		if (bounds_is_event_time(stream, baserel->relid,
								 (Node *) lfirst_node(EquivalenceMember, cell)->em_expr))
			return key;
	return NULL;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *baserel, Oid relid)
{
	Cost startup = baserel->baserestrictcost.startup;
	Cost run = baserel->tuples * (cpu_tuple_cost + baserel->baserestrictcost.per_tuple);
	PathKey *key = wanted_order(root, baserel, streamdef_of(relid));
	int expected =
		root->limit_tuples > 0 ? (int) Min(root->limit_tuples, INT_MAX) : DEFAULT_EXPECTED;

	add_path(baserel, (Path *) create_foreignscan_path(
						  root, baserel, NULL, baserel->rows SINCE_18(0), startup, startup + run,
						  NIL, baserel->lateral_relids, NULL SINCE_17(NIL), NIL));

	/* Read to its end, an ordered scan must cost more than a Sort, because of its rounds. */
	if (key != NULL)
		add_path(
			baserel,
			(Path *) create_foreignscan_path(
				root, baserel, NULL, baserel->rows SINCE_18(0), startup + cpu_tuple_cost,
				startup + 1.1 * run + 3 * cpu_operator_cost * baserel->rows * log2(baserel->rows),
				list_make1(key), baserel->lateral_relids, NULL SINCE_17(NIL),
				list_make2_int(compat_is_descending(key), expected)));
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *baserel, Oid relid, ForeignPath *path, List *tlist,
		  List *clauses, Plan *outer)
{
	List *quals = extract_actual_clauses(clauses, false);
	List *strategies;
	List *bounds = bounds_find(streamdef_of(relid), baserel->relid, quals, &strategies);

	return make_foreignscan(tlist, quals, baserel->relid, bounds,
							list_make3(used_attnums(baserel), strategies, path->fdw_private), NIL,
							NIL, outer);
}

static List *
private_item(const ForeignScanState *node, int item)
{
	return list_nth(castNode(ForeignScan, node->ss.ps.plan)->fdw_private, item);
}

/* Is the scanned stream the target of a DELETE?  A subquery may then compare ctids with it. */
static bool
reads_target(const ForeignScanState *node)
{
	EState *estate = node->ss.ps.state;
	ListCell *cell;

	foreach(cell, estate->es_plannedstmt->commandType == CMD_DELETE
					  ? estate->es_plannedstmt->resultRelations
					  : NIL)
		if (exec_rt_fetch(lfirst_int(cell), estate)->relid ==
			RelationGetRelid(node->ss.ss_currentRelation))
			return true;
	return ExecRelationIsTargetRelation(estate,
										castNode(ForeignScan, node->ss.ps.plan)->scan.scanrelid);
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	List *attnums = private_item(node, PRIVATE_ATTNUMS);
	List *order = private_item(node, PRIVATE_ORDER);
	Snapshot snapshot = node->ss.ps.state->es_snapshot;
	SelectState *state = palloc0(sizeof(SelectState));
	const StreamDef *stream = streamdef_get(node->ss.ss_currentRelation);

	node->fdw_state = state;
	state->stream = stream;
	state->bounds =
		ExecInitExprList(castNode(ForeignScan, node->ss.ps.plan)->fdw_exprs, &node->ss.ps);
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	log_append_flush();

	state->wanted = palloc(stream->columns->natts * sizeof(bool));
	for (int i = 0; i < stream->columns->natts; i++)
		state->wanted[i] = list_member_int(attnums, InvalidAttrNumber) ||
						   list_member_int(attnums, stream->attnums[i]) ||
						   (order != NIL && i == stream->time_column);
	if (list_member_int(attnums, SelfItemPointerAttributeNumber))
	{
		state->locates = reads_target(node);
		state->weighs = !state->locates;
	}
	state->events = range_scan_begin(stream, snapshot,
									 order == NIL		   ? RANGE_AS_LOGGED
									 : linitial_int(order) ? RANGE_NEWEST_FIRST
														   : RANGE_OLDEST_FIRST);
	if (order != NIL)
		state->ordered = ordered_begin(&node->ss, stream, state->events, state->wanted,
									   linitial_int(order), lsecond_int(order));
}

/* The bounds may use parameters that have no value until the first row is asked for. */
static void
start_reading(ForeignScanState *node)
{
	SelectState *state = node->fdw_state;
	TimeRange range =
		bounds_evaluate(state->stream, state->bounds, private_item(node, PRIVATE_STRATEGIES),
						node->ss.ps.ps_ExprContext);

	if (!state->noted)
		conflict_note_read(state->stream, node->ss.ps.state->es_snapshot);
	state->noted = state->begun = true;
	if (state->ordered != NULL)
		ordered_seek(state->ordered, range);
	else
		range_scan_seek(state->events, bounds_to_instants(state->stream, range));
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	SelectState *state = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	const Event *event;

	if (unlikely(!state->begun))
		start_reading(node);
	if (state->ordered != NULL)
		return ordered_next(state->ordered);
	if ((event = range_scan_next(state->events)) == NULL)
		return slot;
	streamdef_decode(state->stream, event_row(event), state->wanted, slot->tts_values,
					 slot->tts_isnull);
	if (state->weighs)
		ingest_weight_to_tid(event_weight(event, state->stream->codec), &slot->tts_tid);
	if (state->locates)
		locator_to_tid(range_scan_locate(state->events, event), &slot->tts_tid);
	return ExecStoreVirtualTuple(slot);
}

static void
rescan(ForeignScanState *node)
{
	((SelectState *) node->fdw_state)->begun = false;
}

static void
end_scan(ForeignScanState *node)
{
	SelectState *state = node->fdw_state;

	if (state->ordered != NULL)
		ordered_end(state->ordered);
	if (state->events != NULL)
		range_scan_end(state->events);
}

static void
explain_scan(ForeignScanState *node, ExplainState *es)
{
	SelectState *state = node->fdw_state;
	List *order = private_item(node, PRIVATE_ORDER);

	bounds_explain(state->stream, state->bounds, private_item(node, PRIVATE_STRATEGIES),
				   node->ss.ps.ps_ExprContext, es);
	if (order != NIL)
		ExplainPropertyText("Event Time Order", linitial_int(order) ? "descending" : "ascending",
							es);
}

void
ingest_select_routines(FdwRoutine *routines)
{
	routines->GetForeignRelSize = estimate_size;
	routines->GetForeignPaths = add_paths;
	routines->GetForeignPlan = make_plan;
	routines->BeginForeignScan = begin_scan;
	routines->IterateForeignScan = iterate_scan;
	routines->ReScanForeignScan = rescan;
	routines->EndForeignScan = end_scan;
	routines->ExplainForeignScan = explain_scan;
}
