/*
 * select.c
 *	  SELECT from a stream: the events that it retains, in order.
 *
 * The transactions that cuts have placed come first, then those that the snapshot sees beyond its
 * last cut.  Cuts and chunks are read under the same snapshot, so the two parts neither overlap
 * nor leave a gap.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "ingest/select.h"
#include "ingest/weight.h"
#include "log/append.h"
#include "log/conflict.h"
#include "log/order.h"
#include "log/read.h"

typedef struct SelectState
{
	const StreamDef *stream;
	bool *wanted; /* by column: whether the query uses it */
	bool weighs;  /* the query uses stream.weight() */
	bool begun;	  /* the query has asked for a row */
	LogReader *reader;
	CutReader *cuts; /* NULL once they are read */
	Unordered *unordered;
	int64 nunordered;
	int64 next_unordered;
	Event *events;
	int nevents;
	int next_event;
} SelectState;

static void
estimate_size(PlannerInfo *root, RelOptInfo *baserel, Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	int64 source = streamdef_get(rel)->id;
	int64 events =
		cut_totals(source, SnapshotSelf).events - cut_trimmed(source, SnapshotSelf).events;

	table_close(rel, NoLock);
	baserel->tuples = Max((double) events, 100.0);
	set_baserel_size_estimates(root, baserel);
}

static void
add_paths(PlannerInfo *root, RelOptInfo *baserel, Oid relid)
{
	Cost startup = baserel->baserestrictcost.startup;
	Cost total = startup + baserel->tuples * (cpu_tuple_cost + baserel->baserestrictcost.per_tuple);

	add_path(baserel, (Path *) create_foreignscan_path(
						  root, baserel, NULL, baserel->rows SINCE_18(0), startup, total, NIL,
						  baserel->lateral_relids, NULL SINCE_17(NIL), NIL));
}

/* The plan's private list holds the numbers of the attributes in use. */
static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *baserel, Oid relid, ForeignPath *path, List *tlist,
		  List *clauses, Plan *outer)
{
	List *quals = extract_actual_clauses(clauses, false);
	Bitmapset *used = NULL;
	List *attnums = NIL;

	pull_varattnos((Node *) baserel->reltarget->exprs, baserel->relid, &used);
	pull_varattnos((Node *) quals, baserel->relid, &used);
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
		attnums = lappend_int(attnums, member + FirstLowInvalidHeapAttributeNumber);
	return make_foreignscan(tlist, quals, baserel->relid, NIL, attnums, NIL, NIL, outer);
}

static void
open_readers(ForeignScanState *node)
{
	SelectState *state = node->fdw_state;
	Snapshot snapshot = node->ss.ps.state->es_snapshot;

	state->reader = log_reader_begin(state->stream, snapshot);
	state->cuts = cut_reader_begin(state->stream->id, snapshot, TIME_MIN);
	state->next_unordered = state->nevents = state->next_event = 0;
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	List *attnums = castNode(ForeignScan, node->ss.ps.plan)->fdw_private;
	SelectState *state;
	int ncolumns;

	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	log_append_flush();

	node->fdw_state = state = palloc0(sizeof(SelectState));

	state->stream = streamdef_get(node->ss.ss_currentRelation);
	ncolumns = state->stream->columns->natts;
	state->wanted = palloc(ncolumns * sizeof(bool));
	for (int i = 0; i < ncolumns; i++)
		state->wanted[i] = list_member_int(attnums, InvalidAttrNumber) ||
						   list_member_int(attnums, state->stream->attnums[i]);
	state->weighs = list_member_int(attnums, SelfItemPointerAttributeNumber);
	state->unordered = order_find_new(node->ss.ps.state->es_snapshot, &state->nunordered);
	open_readers(node);
}

static const LogTransaction *
next_transaction(SelectState *state)
{
	if (state->cuts != NULL)
	{
		const LogTransaction *transaction = cut_reader_next(state->cuts);

		if (transaction != NULL)
			return transaction;
		cut_reader_end(state->cuts);
		state->cuts = NULL;
	}
	while (state->next_unordered < state->nunordered)
		if (state->unordered[state->next_unordered++].source == state->stream->id)
			return &state->unordered[state->next_unordered - 1].transaction;
	return NULL;
}

static const Event *
next_event(SelectState *state)
{
	while (state->next_event == state->nevents)
	{
		const LogTransaction *transaction;

		state->next_event = 0;
		if ((state->nevents = log_reader_next(state->reader, &state->events)) > 0)
			break;
		if ((transaction = next_transaction(state)) == NULL)
			return NULL;
		log_reader_seek(state->reader, transaction, TIME_MIN, TIME_MAX);
	}
	return &state->events[state->next_event++];
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	SelectState *state = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	const Event *event;

	if (unlikely(!state->begun))
	{
		conflict_note_read(state->stream, node->ss.ps.state->es_snapshot);
		state->begun = true;
	}
	if ((event = next_event(state)) == NULL)
		return slot;
	streamdef_decode(state->stream, event_row(event), state->wanted, slot->tts_values,
					 slot->tts_isnull);
	if (state->weighs)
		ingest_weight_to_tid(event_weight(event, state->stream->codec), &slot->tts_tid);
	return ExecStoreVirtualTuple(slot);
}

static void
end_scan(ForeignScanState *node)
{
	SelectState *state = node->fdw_state;

	if (state == NULL)
		return;
	log_reader_end(state->reader);
	if (state->cuts != NULL)
		cut_reader_end(state->cuts);
}

static void
rescan(ForeignScanState *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

	end_scan(node);
	open_readers(node);
	MemoryContextSwitchTo(caller);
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
}
