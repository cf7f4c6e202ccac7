/*
 * output_log.c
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

#include "log/output_log.h"
#include "storage/usage.h"

static void
open_transaction(OutputLog *output_log)
{
	output_log->transaction = (LogTransaction){.arrival = TIME_MIN,
											   .min_time = TIME_MAX,
											   .max_time = TIME_MIN,
											   .time = NO_STREAM_TIME,
											   .sorted = true};
	chunk_begin(&output_log->chunk, output_log->stream->id, 0);
}

/* Begin to log a view's output.  "totals" are those of its log so far. */
OutputLog *
output_log_begin(const StreamDef *stream, LogTotals totals)
{
	OutputLog *output_log = palloc(sizeof(OutputLog));

	output_log->stream = stream;
	output_log->own_clock = output_log->dormant = false;
	output_log->earliest = output_log->last_cut = TIME_MIN;
	output_log->cut.totals = totals;
	output_log->cut.ntransactions = 0;
	initStringInfo(&output_log->chunk.data);
	open_transaction(output_log);
	return output_log;
}

static void
write_chunk(OutputLog *output_log)
{
	LogTransaction *transaction = &output_log->transaction;
	Chunk *chunk = &output_log->chunk;

	if (chunk->events == 0)
		return;
	transaction->xid = output_log->cut.totals.events + 1;
	transaction->events += chunk->events;
	transaction->bytes += chunk->data.len;
	transaction->sorted &= chunk->sorted && chunk->min_time >= transaction->max_time;
	transaction->min_time = Min(transaction->min_time, chunk->min_time);
	transaction->max_time = Max(transaction->max_time, chunk->max_time);
	if (output_log->own_clock)
		transaction->time.clock = Max(transaction->time.clock, chunk->clock);
	chunk_write(chunk, 0, transaction->xid, 0, GetCurrentCommandId(true));
	chunk_begin(chunk, chunk->source, chunk->number + 1);
}

static void
write_cut(OutputLog *output_log)
{
	Cut *cut = &output_log->cut;

	if (cut->ntransactions == 0)
		return;
	cut_write(output_log->stream->id, cut);
	usage_count_events(output_log->stream->id, cut->transactions->first_event, cut->totals.events);
	cut->ntransactions = 0;
}

static void
close_transaction(OutputLog *output_log)
{
	LogTransaction *transaction = &output_log->transaction;

	write_chunk(output_log);
	if (transaction->events > 0 || transaction->time.clock > output_log->cut.totals.time.clock ||
		transaction->time.firm > output_log->cut.totals.time.firm ||
		transaction->time.lead > output_log->cut.totals.time.lead ||
		(output_log->dormant && output_log->cut.totals.arrival == TIME_MIN))
	{
		if (transaction->arrival <= output_log->cut.totals.arrival)
			elog(ERROR, "the output of a continuous view is out of order");
		transaction->previous_cut = Min(output_log->last_cut, transaction->arrival - 1);
		output_log->cut.transactions[output_log->cut.ntransactions++] =
			cut_count_entry(&output_log->cut.totals, &(LogEntry){.transaction = *transaction});
		if (output_log->cut.ntransactions == CUT_MAX_TRANSACTIONS)
			write_cut(output_log);
	}
	open_transaction(output_log);
}

/*
 * Set the arrival time of the rows that are put from now on, and of any that were put without one.
 */
void
output_log_set_arrival(OutputLog *output_log, TimestampTz arrival)
{
	arrival = Max(arrival, output_log->earliest);
	if (output_log->transaction.arrival != TIME_MIN && output_log->transaction.arrival != arrival)
		close_transaction(output_log);
	output_log->transaction.arrival = arrival;
}

/* Log all output that would arrive by "arrival" as one transaction, which arrives then. */
void
output_log_begin_at(OutputLog *output_log, TimestampTz arrival)
{
	output_log_set_arrival(output_log, output_log->earliest = arrival);
}

/* Raise the clock of an output that follows its query's. */
void
output_log_raise_clock(OutputLog *output_log, TimestampTz clock, TimestampTz firm, TimestampTz lead)
{
	StreamTime *time = &output_log->transaction.time;

	if (!streamdef_has_event_time(output_log->stream) || output_log->own_clock)
		return;
	time->clock = Max(time->clock, clock);
	time->firm = Max(time->firm, firm);
	time->lead = Max(time->lead, lead);
}

/* All the streams that the query's clock comes from are dormant. */
void
output_log_note_dormant(OutputLog *output_log)
{
	output_log->dormant = streamdef_has_event_time(output_log->stream);
}

/* Append an encoded row, whose time is TIME_MIN unless the stream has event time. */
void
output_log_put(OutputLog *output_log, const StringInfoData *row, TimestampTz time)
{
	if (!chunk_takes(&output_log->chunk, row))
		write_chunk(output_log);
	chunk_add(&output_log->chunk, output_log->stream, row, time);
}

/* Write all that has been put, and return the totals.  Further rows need a later arrival. */
LogTotals
output_log_flush(OutputLog *output_log)
{
	close_transaction(output_log);
	write_cut(output_log);
	return output_log->cut.totals;
}
