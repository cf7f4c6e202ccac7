/*
 * feed.c
 *	  Logging a view's output, for the views that read it.
 *
 * The output takes the place in the order of the transaction that caused it, so
 * the worker writes its cuts along with its chunks, and later views of the same
 * step can read both.  The chunks are in era 0, where no cut looks for new
 * transactions, and are numbered by their first event instead of by a
 * transaction id.
 */
#include "postgres.h"

#include "access/xact.h"

#include "log/feed.h"

static void
open_transaction(Feed *feed)
{
	feed->transaction = (LogTransaction){.arrival = TIME_MIN,
										 .min_time = TIME_MAX,
										 .max_time = TIME_MIN,
										 .clock = feed->cut.totals.clock,
										 .sorted = true};
	chunk_begin(&feed->chunk, feed->stream->id, 0);
}

/* The totals are the source's present ones. */
Feed *
feed_begin(const StreamDef *stream, LogTotals totals)
{
	Feed *feed = palloc(sizeof(Feed));

	feed->stream = stream;
	feed->own_clock = feed->dormant = false;
	feed->earliest = TIME_MIN;
	feed->cut.totals = totals;
	feed->cut.ntransactions = 0;
	initStringInfo(&feed->chunk.data);
	open_transaction(feed);
	return feed;
}

static void
write_chunk(Feed *feed)
{
	LogTransaction *transaction = &feed->transaction;
	Chunk *chunk = &feed->chunk;

	if (chunk->events == 0)
		return;
	transaction->xid = feed->cut.totals.events + 1;
	transaction->events += chunk->events;
	transaction->bytes += chunk->data.len;
	transaction->sorted &= chunk->sorted && chunk->min_time >= transaction->max_time;
	transaction->min_time = Min(transaction->min_time, chunk->min_time);
	transaction->max_time = Max(transaction->max_time, chunk->max_time);
	if (feed->own_clock)
		transaction->clock = Max(transaction->clock, chunk->clock);
	chunk_write(chunk, 0, transaction->xid, 0, GetCurrentCommandId(true));
	chunk_begin(chunk, chunk->source, chunk->number + 1);
}

static void
write_cut(Feed *feed)
{
	if (feed->cut.ntransactions > 0)
		cut_write(feed->stream->id, &feed->cut);
	feed->cut.ntransactions = 0;
}

static void
close_transaction(Feed *feed)
{
	LogTransaction *transaction = &feed->transaction;

	write_chunk(feed);
	if (transaction->events > 0 || transaction->clock > feed->cut.totals.clock ||
		(feed->dormant && feed->cut.totals.arrival == TIME_MIN))
	{
		if (transaction->arrival <= feed->cut.totals.arrival)
			elog(ERROR, "the output of a continuous view is out of order");
		if (transaction->max_time == TIME_MIN)
			transaction->min_time = transaction->max_time = transaction->arrival;
		cut_count(&feed->cut.totals, transaction);
		feed->cut.transactions[feed->cut.ntransactions++] = *transaction;
		if (feed->cut.ntransactions == CUT_MAX_TRANSACTIONS)
			write_cut(feed);
	}
	open_transaction(feed);
}

/* Place what is put from now on, and anything that has no place yet. */
void
feed_set_arrival(Feed *feed, TimestampTz arrival)
{
	arrival = Max(arrival, feed->earliest);
	if (feed->transaction.arrival != TIME_MIN && feed->transaction.arrival != arrival)
		close_transaction(feed);
	feed->transaction.arrival = arrival;
}

/* Make one transaction, at an arrival, of all that would have come by then. */
void
feed_begin_at(Feed *feed, TimestampTz arrival)
{
	feed_set_arrival(feed, feed->earliest = arrival);
}

/* TIME_MAX stands for the clock of dormant streams: see cut_clock_for_views. */
void
feed_raise_clock(Feed *feed, TimestampTz clock)
{
	if (!streamdef_has_event_time(feed->stream))
		return;
	if (clock == TIME_MAX)
		feed->dormant = true;
	else if (!feed->own_clock)
		feed->transaction.clock = Max(feed->transaction.clock, clock);
}

/* Append an encoded row, whose time is TIME_MIN unless the stream has event time. */
void
feed_put(Feed *feed, const StringInfoData *row, TimestampTz time)
{
	if (!chunk_takes(&feed->chunk, row))
		write_chunk(feed);
	chunk_add(&feed->chunk, feed->stream, row, time);
}

/* Write all that has been put, and return the totals.  Any more must arrive later. */
LogTotals
feed_flush(Feed *feed)
{
	close_transaction(feed);
	write_cut(feed);
	return feed->cut.totals;
}
