/*
 * cursor.c
 *	  Reading a stream event by event, from a place that can be stored.
 *
 * A cursor sees only the transactions that cuts have placed, since the order
 * of the others can still change.
 */
#include "postgres.h"

#include "log/cursor.h"
#include "log/order.h"

/* Read what follows a place, and arrived by the horizon. */
LogCursor *
log_cursor_begin(const StreamDef *stream, Snapshot snapshot, Place place, TimestampTz horizon)
{
	LogCursor *cursor = palloc0(sizeof(LogCursor));

	cursor->place = place;
	cursor->transaction.arrival = place.after;
	cursor->horizon = horizon;
	cursor->cuts = cut_reader_begin(stream->id, snapshot, place.after);
	cursor->reader = log_reader_begin(stream, snapshot);
	return cursor;
}

/* Skip the rest of the current transaction. */
void
log_cursor_skip_transaction(LogCursor *cursor)
{
	cursor->place.after = cursor->transaction.arrival;
	cursor->place.event =
		Max(cursor->place.event, cursor->transaction.first_event + cursor->transaction.events);
	cursor->next = cursor->nevents = 0;
}

static bool
enter_transaction(LogCursor *cursor)
{
	const LogTransaction *next = cursor->cuts != NULL ? cut_reader_next(cursor->cuts) : NULL;

	if (next == NULL || next->arrival > cursor->horizon)
	{
		if (cursor->cuts != NULL)
			cut_reader_end(cursor->cuts);
		cursor->cuts = NULL;
		return false;
	}
	cursor->transaction = *next;
	if (cursor->place.event >= next->first_event + next->events)
		log_reader_seek(cursor->reader, &(LogTransaction){0}, TIME_MIN, TIME_MAX);
	else if (cursor->place.chunk_event > next->first_event)
		log_reader_seek_chunk(cursor->reader, next, cursor->place.chunk, cursor->place.chunk_event);
	else
		log_reader_seek(cursor->reader, next, TIME_MIN, TIME_MAX);
	return true;
}

/* Find the current transaction's next event.  If it has none, move past it and return false. */
static bool
find_event(LogCursor *cursor)
{
	while (cursor->next >= cursor->nevents)
	{
		if ((cursor->nevents = log_reader_next(cursor->reader, &cursor->events)) == 0)
		{
			log_cursor_skip_transaction(cursor);
			return false;
		}
		cursor->chunk = log_reader_chunk(cursor->reader);
		cursor->next = 0;
		while (cursor->next < cursor->nevents &&
			   cursor->events[cursor->next].at.ordinal < cursor->place.event)
			cursor->next++;
	}
	return true;
}

/* The next event, or NULL.  The event is valid until the cursor moves. */
const Event *
log_cursor_peek(LogCursor *cursor)
{
	do
	{
		if (cursor->place.after == cursor->transaction.arrival && !enter_transaction(cursor))
			return NULL;
	} while (!find_event(cursor));
	return &cursor->events[cursor->next];
}

/*
 * Move past the event that log_cursor_peek() returned.  Has its transaction more events?  Only a
 * look at them can tell, since they may all have been deleted.
 */
bool
log_cursor_advance(LogCursor *cursor)
{
	const Event *event = &cursor->events[cursor->next++];

	Assert(cursor->next <= cursor->nevents);
	cursor->place.chunk = cursor->chunk;
	cursor->place.chunk_event =
		event->at.ordinal - log_reader_locate(cursor->reader, event).position;
	cursor->place.event = event->at.ordinal + 1;
	return find_event(cursor);
}

/* Move forward to an ordinal, and peek at its event.  Returns NULL if that is not there. */
const Event *
log_cursor_find(LogCursor *cursor, int64 ordinal)
{
	for (;; log_cursor_advance(cursor))
	{
		const Event *event;

		cursor->place.event = Max(cursor->place.event, ordinal);
		if ((event = log_cursor_peek(cursor)) == NULL || event->at.ordinal > ordinal)
			return NULL;
		if (event->at.ordinal == ordinal)
			return event;
	}
}

void
log_cursor_end(LogCursor *cursor)
{
	if (cursor->cuts != NULL)
		cut_reader_end(cursor->cuts);
	log_reader_end(cursor->reader);
	pfree(cursor);
}

/*
 * Find the place in "source" that corresponds to the first mark in the log of "mark".  That is
 * after the events which the mark's own transaction had sent before it made the mark.  Returns
 * false if no cut has placed the mark yet.
 */
bool
log_place_of_mark(int64 source, int64 mark, Snapshot snapshot, Place *place)
{
	LogTransaction marked;
	LogTransaction first;
	TableScan scan;
	int64 mark_chunk;

	if (!cut_first_after(mark, snapshot, TIME_MIN, &marked))
		return false;
	*place = (Place){.after = marked.arrival - 1};
	if (!cut_first_after(source, snapshot, place->after, &first))
		return true;
	place->event = first.first_event;

	tables_scan_begin(&scan, TABLE_LOG, snapshot);
	tables_scan_seek(&scan, 3, (int64[]){marked.era, marked.xid, mark}, BTEqualStrategyNumber,
					 ForwardScanDirection);
	mark_chunk = tables_scan_next(&scan) ? tables_scan_int(&scan, LOG_CHUNK) : 0;
	tables_scan_seek(&scan, 3, (int64[]){marked.era, marked.xid, source}, BTEqualStrategyNumber,
					 ForwardScanDirection);
	while (tables_scan_next(&scan) && tables_scan_int(&scan, LOG_CHUNK) < mark_chunk)
	{
		place->chunk = tables_scan_int(&scan, LOG_CHUNK);
		place->chunk_event = place->event;
		place->event += DatumGetInt32(scan.values[LOG_EVENTS]);
	}
	tables_scan_end(&scan);
	return true;
}

/*
 * Count the events between a place and the last cut.  If is_done is given, leave out the
 * transactions for which it returns true.
 */
Backlog
log_backlog(int64 source, Snapshot snapshot, Place place, TransactionTest is_done, void *arg)
{
	CutReader *cuts = cut_reader_begin(source, snapshot, place.after);
	const LogTransaction *next;
	Unplaced unplaced = order_unplaced_of(order_find_unplaced(snapshot), source);
	Backlog backlog = {0};

	while ((next = cut_reader_next(cuts)) != NULL)
	{
		int64 from = Max(place.event, next->first_event);
		int64 end = next->first_event + next->events;

		if (from >= end || (is_done != NULL && is_done(next, arg)))
			continue;
		if (backlog.events == 0)
			backlog.lag = Max(GetCurrentTimestamp() - next->arrival, 0);
		backlog.events += (is_done != NULL ? end : cut_totals(source, snapshot).events) - from;
		if (is_done == NULL)
			break;
	}
	cut_reader_end(cuts);

	/* While no worker makes cuts, the events wait all the same. */
	if (backlog.events == 0 && unplaced.events > 0)
		backlog.lag = Max(GetCurrentTimestamp() - unplaced.since, 0);
	return backlog;
}
