/*
 * range.c
 *	  Reading the events that a snapshot sees in a range of event time.
 *
 * The transactions that cuts have placed come first, then those that the snapshot sees beyond its
 * last cut.  Cuts and chunks are read under the same snapshot, so the two parts neither overlap
 * nor leave a gap.
 *
 * The log has no index on event time, which every producer would pay for.  It is skipped at three
 * levels.  A cut has the greatest time so far, which rules out all the cuts before some point.  A
 * transaction has its least and greatest time, and so has a chunk.  In a transaction whose events
 * are in time order, the chunks beyond the far end of the range are not even visited.
 *
 * The events of a narrower range come in the same order as they do in a wider one.
 */
#include "postgres.h"

#include "log/edition.h"
#include "log/order.h"
#include "log/range.h"

struct RangeScan
{
	const StreamDef *stream;
	Snapshot snapshot;
	RangeOrder order;
	TimeRange range;
	MemoryContext context;

	CutReader *cuts; /* NULL once they are read */
	LogEntry *unordered;
	int64 nunordered;
	int64 unordered_read;
	const LogTransaction *current; /* whose events are being returned */

	/* The transaction whose chunks are being visited one by one, if any */
	const LogTransaction *walked;
	TableScan chunks;
	int64 edge; /* the ordinal at which the visited chunks meet the others */

	LogReader *reader;
	Event *events;
	int nevents;
	int events_read;
};

/* Give the transactions that have no cut the ordinals that they would get from the next. */
static void
number_unordered(RangeScan *scan)
{
	int64 next = cut_totals(scan->stream->id, scan->snapshot).events;

	for (int64 i = 0; i < scan->nunordered; i++)
		if (scan->unordered[i].source == scan->stream->id)
		{
			scan->unordered[i].transaction.first_event = next;
			next += scan->unordered[i].transaction.events;
		}
}

RangeScan *
range_scan_begin(const StreamDef *stream, Snapshot snapshot, RangeOrder order)
{
	RangeScan *scan = palloc0(sizeof(RangeScan));
	Edition edition = {.first_event = edition_current(stream->id, snapshot).first_event};

	scan->stream = streamdef_in_edition(stream, edition);
	scan->snapshot = snapshot;
	scan->order = order;
	scan->context = CurrentMemoryContext;
	scan->unordered = order_find_new(snapshot, &scan->nunordered);
	if (edition.first_event > 0)
		number_unordered(scan);
	scan->reader = log_reader_begin(scan->stream, snapshot);
	tables_scan_begin(&scan->chunks, TABLE_LOG, snapshot);
	return scan;
}

static void
close_cuts(RangeScan *scan)
{
	if (scan->cuts != NULL)
		cut_reader_end(scan->cuts);
	scan->cuts = NULL;
}

/* Start, or start again.  The range is of instants, and must be ALL_TIME without event time. */
void
range_scan_seek(RangeScan *scan, TimeRange range)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	int64 source = scan->stream->id;

	close_cuts(scan);
	scan->range = range;
	scan->walked = NULL;
	scan->unordered_read = scan->nevents = scan->events_read = 0;
	log_reader_seek(scan->reader, &(LogTransaction){0}, TIME_MIN, TIME_MAX);
	if (range.from > range.through)
		scan->unordered_read = scan->nunordered;
	else if (scan->order == RANGE_NEWEST_FIRST)
		scan->cuts = cut_reader_begin_backward(source, scan->snapshot);
	else
		scan->cuts = cut_reader_begin(source, scan->snapshot,
									  cut_before_time(source, scan->snapshot, range.from));
	MemoryContextSwitchTo(caller);
}

/* The caller has no more use for events outside this range, though a few may still come. */
void
range_scan_narrow(RangeScan *scan, TimeRange range)
{
	Assert(scan->order != RANGE_AS_LOGGED);
	scan->range.from = Max(scan->range.from, range.from);
	scan->range.through = Min(scan->range.through, range.through);
}

static const LogTransaction *
next_in_cuts(RangeScan *scan)
{
	const LogTransaction *transaction;

	if (scan->cuts == NULL)
		return NULL;
	transaction = scan->order == RANGE_NEWEST_FIRST
					  ? cut_reader_previous(scan->cuts, scan->range.from)
					  : cut_reader_next(scan->cuts);
	if (transaction == NULL)
		close_cuts(scan);
	return transaction;
}

static const LogTransaction *
next_unordered(RangeScan *scan)
{
	while (scan->unordered_read < scan->nunordered)
	{
		int64 i = scan->unordered_read++;
		const LogEntry *entry =
			&scan->unordered[scan->order == RANGE_NEWEST_FIRST ? scan->nunordered - 1 - i : i];

		if (entry->source == scan->stream->id)
			return &entry->transaction;
	}
	return NULL;
}

static const LogTransaction *
next_transaction(RangeScan *scan)
{
	const LogTransaction *transaction;

	if (scan->order == RANGE_NEWEST_FIRST)
		return (transaction = next_unordered(scan)) != NULL ? transaction : next_in_cuts(scan);
	return (transaction = next_in_cuts(scan)) != NULL ? transaction : next_unordered(scan);
}

static void
seek_chunks(RangeScan *scan, int64 first_chunk, ScanDirection direction)
{
	tables_scan_seek(&scan->chunks, 4,
					 (int64[]){scan->walked->era, scan->walked->xid, scan->stream->id, first_chunk},
					 BTGreaterEqualStrategyNumber, direction);
}

/* Visit the walked transaction's next chunk that has events.  False at the end. */
static bool
visit_chunk(RangeScan *scan, ChunkSummary *chunk)
{
	TableScan *chunks = &scan->chunks;

	while (tables_scan_next(chunks))
	{
		int64 before = scan->edge;
		int nevents = DatumGetInt32(chunks->values[LOG_EVENTS]);

		if (nevents == 0)
			continue;
		scan->edge += ScanDirectionIsBackward(chunks->direction) ? -nevents : nevents;
		chunk->range = (ChunkRange){tables_scan_int(chunks, LOG_CHUNK), Min(before, scan->edge),
									Max(before, scan->edge)};
		chunk->min_time = tables_scan_int(chunks, LOG_MIN_TIME);
		chunk->max_time = tables_scan_int(chunks, LOG_MAX_TIME);
		return true;
	}
	return false;
}

/*
 * Begin to visit a transaction's chunks.  An event's ordinal is known only by counting from one end
 * of its transaction, so the first chunk in the range is looked for from the nearer end.
 */
static void
begin_walk(RangeScan *scan, const LogTransaction *transaction)
{
	ChunkRange first = {0, transaction->first_event};
	ChunkSummary chunk;

	scan->walked = transaction;
	scan->edge = transaction->first_event + transaction->events;
	if (scan->order == RANGE_NEWEST_FIRST)
	{
		seek_chunks(scan, 0, BackwardScanDirection);
		return;
	}
	if (transaction->sorted &&
		scan->range.from > transaction->min_time / 2 + transaction->max_time / 2)
	{
		seek_chunks(scan, 0, BackwardScanDirection);
		while (visit_chunk(scan, &chunk) && chunk.max_time >= scan->range.from)
			first = chunk.range;
	}
	scan->edge = first.first_event;
	seek_chunks(scan, first.first_chunk, ForwardScanDirection);
}

/* Point scan->reader at the walked transaction's next chunk in the range.  False at the end. */
static bool
continue_walk(RangeScan *scan)
{
	ChunkSummary chunk;

	while (visit_chunk(scan, &chunk))
	{
		bool early = chunk.max_time < scan->range.from;
		bool late = chunk.min_time > scan->range.through;

		if (!early && !late)
		{
			log_reader_seek_range(scan->reader, scan->walked, chunk.range, scan->range.from,
								  scan->range.through);
			return true;
		}
		if (scan->walked->sorted && (scan->order == RANGE_NEWEST_FIRST ? early : late))
			break;
	}
	scan->walked = NULL;
	return false;
}

/* Point scan->reader at more chunks.  False at the end. */
static bool
find_chunks(RangeScan *scan)
{
	while (scan->walked == NULL || !continue_walk(scan))
	{
		const LogTransaction *transaction = next_transaction(scan);
		TimeRange range = scan->range;

		if (transaction == NULL)
			return false;
		scan->current = transaction;
		if (transaction->max_time < range.from || transaction->min_time > range.through)
			continue;
		if (transaction->bytes <= TABLE_CHUNK_SIZE ||
			(scan->order == RANGE_AS_LOGGED && transaction->min_time >= range.from &&
			 transaction->max_time <= range.through))
		{
			log_reader_seek(scan->reader, transaction, range.from, range.through);
			break;
		}
		begin_walk(scan, transaction);
	}
	return true;
}

/* The next event, which is valid until the next call; or NULL. */
const Event *
range_scan_next(RangeScan *scan)
{
	int i;

	while (scan->events_read == scan->nevents)
	{
		scan->events_read = 0;
		if ((scan->nevents = log_reader_next(scan->reader, &scan->events)) == 0 &&
			!find_chunks(scan))
			return NULL;
	}
	i = scan->events_read++;
	return &scan->events[scan->order == RANGE_NEWEST_FIRST ? scan->nevents - 1 - i : i];
}

/* Where the event is that range_scan_next() has just returned */
Locator
range_scan_locate(const RangeScan *scan, const Event *event)
{
	return log_reader_locate(scan->reader, event);
}

/* That event's transaction, in a scan as logged.  If no cut has it yet, its arrival is TIME_MAX. */
LogTransaction
range_scan_transaction(const RangeScan *scan)
{
	LogTransaction transaction = *scan->current;

	Assert(scan->order == RANGE_AS_LOGGED);
	if (scan->cuts == NULL)
		transaction.arrival = TIME_MAX;
	return transaction;
}

void
range_scan_end(RangeScan *scan)
{
	close_cuts(scan);
	tables_scan_end(&scan->chunks);
	log_reader_end(scan->reader);
	pfree(scan->unordered);
	pfree(scan);
}
