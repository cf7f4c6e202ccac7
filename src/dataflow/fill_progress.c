/*
 * fill_progress.c
 *	  Estimating how much of its fill a view has done, by the rows and events that it has read.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/plancat.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "dataflow/fill_progress.h"
#include "dataflow/window.h"
#include "log/edition.h"

/* The fill takes the place_of() a leaf from "first" to about "end". */
typedef struct LeafFill
{
	const Operator *leaf;
	int64 first;
	int64 end;
	int64 reached;
} LeafFill;

static bool
reads_in_time_order(const Operator *leaf)
{
	return leaf->node->kind == NODE_WINDOW && ((const Window *) leaf)->methods != NULL;
}

/* Events come roughly in order of time, so the ordinal under a window's head will do. */
static int64
place_of(const Operator *leaf)
{
	return reads_in_time_order(leaf) ? ((const Window *) leaf)->head.after.ordinal : leaf->rows_out;
}

/* As the planner would reckon.  view_lock() has locked the partitions. */
static int64
estimate_rows(Oid relid)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, capture_members(relid, NULL, NoLock))
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);
		double rows = 0;

		estimate_rel_size(rel, NULL, &(BlockNumber){0}, &rows, &(double){0});
		total += Max(rows, 0);
		table_close(rel, NoLock);
	}
	return (int64) total;
}

static LeafFill
measure_leaf(const Operator *leaf, TimestampTz start)
{
	int64 first = leaf->rows_out;
	int64 count = 0;

	if (leaf->node->kind == NODE_TABLE)
		count = estimate_rows(((const TableNode *) leaf->node)->relid);
	else if (!leaf->dataflow->skips_events)
	{
		int64 stream = leaf->node->window->stream->id;
		int64 forgotten = edition_forgotten(stream, GetActiveSnapshot()).events;

		count = Max(cut_totals_at(stream, GetActiveSnapshot(), start).events - forgotten, 0);
		first = reads_in_time_order(leaf) ? forgotten : first;
	}
	return (LeafFill){leaf, first, first + count, first};
}

/* The view is about to be filled as of an arrival time. */
void
fill_progress_begin(Dataflow *dataflow, TimestampTz start)
{
	ListCell *cell;

	Assert(dataflow->meter.fills == NIL);
	foreach(cell, dataflow->operators)
	{
		const Operator *each = lfirst(cell);
		LeafFill fill;
		MemoryContext caller;

		if (each->node->kind != NODE_TABLE && each->node->kind != NODE_WINDOW)
			continue;
		fill = measure_leaf(each, start);
		caller = MemoryContextSwitchTo(dataflow->context);
		dataflow->meter.fills =
			lappend(dataflow->meter.fills, memcpy(palloc(sizeof(fill)), &fill, sizeof(fill)));
		MemoryContextSwitchTo(caller);
	}
}

/* 0 outside a fill.  It stops at 99, since the result has still to be written. */
int
fill_progress_percent(Dataflow *dataflow)
{
	int64 done = 0;
	int64 total = 0;
	ListCell *cell;

	foreach(cell, dataflow->meter.fills)
	{
		LeafFill *fill = lfirst(cell);
		int64 place = place_of(fill->leaf);

		/* A head that stands after all the events of some time has no ordinal. */
		if (place != PG_INT64_MAX)
			fill->reached = Max(fill->reached, Min(place, fill->end));
		done += fill->reached - fill->first;
		total += fill->end - fill->first;
	}
	return total > 0 ? (int) Min(100 * done / total, 99) : 0;
}

void
fill_progress_end(Dataflow *dataflow)
{
	list_free_deep(dataflow->meter.fills);
	dataflow->meter.fills = NIL;
}
