/*
 * ordered.c
 *	  Reading a stream in the order of its event time, for a query that wants only the first rows.
 *
 * A round is a top-N sort that starts at the end of the log where the first rows are likely to be.
 * Once it has N rows, the last of them narrows the range, so the rest of the log is skipped unless
 * it has something better.  If the query asks for more than N rows, another round begins with a
 * much greater N, and passes over the rows that have been returned.  For that, every round must
 * put equal times in the same order, which is the one in which range_scan_next() returns them.
 *
 * Only rows that pass the scan's conditions may count towards N, so those are tested here.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"

#include "ingest/bounds.h"
#include "ingest/ordered.h"

#define GROWTH 32

/* A round that would want more rows than this sorts them all. */
#define MOST_WANTED (128 * 1024)

struct OrderedScan
{
	ScanState *node;
	ExprState *qual;
	const StreamDef *stream;
	RangeScan *events;
	const bool *wanted;
	bool descending;
	int expected; /* N in the first round */
	TimeRange range;

	/* The stream's columns, then the rank of the event's time, then the number of the row */
	TupleTableSlot *unsorted;
	TupleTableSlot *sorted;
	Tuplesortstate *sort; /* NULL before the first round */
	int64 limit;		  /* N, or PG_INT64_MAX */
	int64 returned;
};

/* Takes over the node's conditions.  The query is likely to fetch "expected" rows. */
OrderedScan *
ordered_begin(ScanState *node, const StreamDef *stream, RangeScan *events, const bool *wanted,
			  bool descending, int expected)
{
	OrderedScan *scan = palloc(sizeof(OrderedScan));
	int natts = stream->table_natts;
	TupleDesc desc = CreateTemplateTupleDesc(natts + 2);

	Assert(wanted[stream->time_column] && expected > 0);
	*scan = (OrderedScan){node, node->ps.qual, stream, events, wanted, descending, expected};
	node->ps.qual = NULL;
	node->ss_ScanTupleSlot->tts_tableOid = stream->relid;
	for (AttrNumber i = 1; i <= natts; i++)
		TupleDescCopyEntry(desc, i, node->ss_ScanTupleSlot->tts_tupleDescriptor, i);
	TupleDescInitEntry(desc, natts + 1, NULL, INT8OID, -1, 0);
	TupleDescInitEntry(desc, natts + 2, NULL, INT8OID, -1, 0);
	scan->unsorted = ExecInitExtraTupleSlot(node->ps.state, desc, &TTSOpsVirtual);
	scan->sorted = ExecInitExtraTupleSlot(node->ps.state, desc, &TTSOpsMinimalTuple);
	return scan;
}

void
ordered_end(OrderedScan *scan)
{
	ExecClearTuple(scan->sorted);
	if (scan->sort != NULL)
		tuplesort_end(scan->sort);
	scan->sort = NULL;
}

/* Start, or start again, on a range of the column's values. */
void
ordered_seek(OrderedScan *scan, TimeRange range)
{
	ordered_end(scan);
	scan->range = range;
	scan->returned = scan->limit = 0;
}

static int
compare_ranks(Datum a, Datum b, void *arg)
{
	return (DatumGetInt64(a) > DatumGetInt64(b)) - (DatumGetInt64(a) < DatumGetInt64(b));
}

static void
copy_columns(TupleTableSlot *to, const TupleTableSlot *from, int natts)
{
	ExecClearTuple(to);
	memcpy(to->tts_values, from->tts_values, natts * sizeof(Datum));
	memcpy(to->tts_isnull, from->tts_isnull, natts * sizeof(bool));
	ExecStoreVirtualTuple(to);
}

/* Keep the least ranks in "best", and narrow the range to what could improve on them. */
static void
note_rank(OrderedScan *scan, binaryheap *best, int64 rank)
{
	int64 worst;

	if (best->bh_size < scan->limit)
		binaryheap_add(best, Int64GetDatum(rank));
	else
		binaryheap_replace_first(best, Int64GetDatum(rank));
	if (best->bh_size < scan->limit)
		return;
	worst = DatumGetInt64(binaryheap_first(best));
	range_scan_narrow(scan->events,
					  bounds_to_instants(scan->stream, scan->descending
														   ? (TimeRange){-worst + 1, TIME_MAX}
														   : (TimeRange){TIME_MIN, worst - 1}));
}

/* Feed scan->sort.  "best" is NULL if all rows are wanted. */
static void
gather_rows(OrderedScan *scan, binaryheap *best)
{
	const StreamDef *stream = scan->stream;
	ExprContext *context = scan->node->ps.ps_ExprContext;
	TupleTableSlot *slot = scan->node->ss_ScanTupleSlot;
	int natts = stream->table_natts;
	int64 number = 0;
	const Event *event;

	Assert(CurrentMemoryContext == context->ecxt_per_tuple_memory);
	context->ecxt_scantuple = slot;
	range_scan_seek(scan->events, bounds_to_instants(stream, scan->range));
	while ((event = range_scan_next(scan->events)) != NULL)
	{
		int64 rank;

		ResetExprContext(context);
		ExecClearTuple(slot);
		streamdef_decode(stream, event_row(event), scan->wanted, slot->tts_values,
						 slot->tts_isnull);
		ExecStoreVirtualTuple(slot);
		rank = streamdef_local_time(stream,
									slot->tts_values[stream->attnums[stream->time_column] - 1]);
		if (scan->descending)
			rank = -rank;
		if (best != NULL && best->bh_size == scan->limit &&
			rank >= DatumGetInt64(binaryheap_first(best)))
			continue;
		if (!ExecQual(scan->qual, context))
		{
			InstrCountFiltered1(scan->node, 1);
			continue;
		}
		copy_columns(scan->unsorted, slot, natts);
		scan->unsorted->tts_values[natts] = Int64GetDatum(rank);
		scan->unsorted->tts_values[natts + 1] = Int64GetDatum(number++);
		scan->unsorted->tts_isnull[natts] = scan->unsorted->tts_isnull[natts + 1] = false;
		tuplesort_puttupleslot(scan->sort, scan->unsorted);
		if (best != NULL)
			note_rank(scan, best, rank);
	}
}

static void
run_round(OrderedScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->node->ps.state->es_query_cxt);
	AttrNumber rank = (AttrNumber) (scan->stream->table_natts + 1);
	binaryheap *best = NULL;

	ordered_end(scan);
	scan->limit = Max(scan->expected, scan->limit * GROWTH);
	scan->sort = tuplesort_begin_heap(
		scan->unsorted->tts_tupleDescriptor, 2, (AttrNumber[]){rank, rank + 1},
		(Oid[]){Int8LessOperator, Int8LessOperator}, (Oid[]){InvalidOid, InvalidOid},
		(bool[]){false, false}, work_mem, NULL,
		scan->limit > MOST_WANTED ? TUPLESORT_NONE : TUPLESORT_ALLOWBOUNDED);
	if (scan->limit > MOST_WANTED)
		scan->limit = PG_INT64_MAX;
	else
	{
		tuplesort_set_bound(scan->sort, scan->limit);
		best = binaryheap_allocate((int) scan->limit, compare_ranks, NULL);
	}
	MemoryContextSwitchTo(caller);

	gather_rows(scan, best);
	if (best != NULL)
		binaryheap_free(best);
	tuplesort_performsort(scan->sort);
	tuplesort_skiptuples(scan->sort, scan->returned, true);
}

/* The node's scan slot, which is empty at the end */
TupleTableSlot *
ordered_next(OrderedScan *scan)
{
	TupleTableSlot *slot = scan->node->ss_ScanTupleSlot;

	if (scan->returned == scan->limit)
		run_round(scan);
	if (!tuplesort_gettupleslot(scan->sort, true, false, scan->sorted, NULL))
		return ExecClearTuple(slot);
	scan->returned++;
	slot_getallattrs(scan->sorted);
	copy_columns(slot, scan->sorted, scan->stream->table_natts);
	return slot;
}
