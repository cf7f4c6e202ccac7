/*
 * cut.c
 *	  The recorded order of each source's transactions.
 *
 * A row lists some of a source's transactions, of one cut or of several.  It carries the source's
 * running totals, and is keyed by its last arrival time.  The most recent transactions may still be
 * in the head, and the readers here take those for one more row.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "codec/bytes.h"
#include "log/cut.h"
#include "log/head.h"

PG_FUNCTION_INFO_V1(cut_next_arrival);

/* Version 1 has of a StreamTime only the clock, all of which was firm, and no previous cut. */
#define CUT_VERSION 2

/* Fields are stored as differences, which may wrap around. */
static void
put_delta(StringInfo out, int64 value, int64 base)
{
	bytes_put_int(out, (int64) ((uint64) value - (uint64) base));
}

static int64
get_delta(ByteReader *in, int64 base)
{
	return (int64) ((uint64) base + (uint64) bytes_get_int(in));
}

/* Store one row of a source's cut.  The row has room for only one era. */
void
cut_write(int64 source, const Cut *cut)
{
	const LogTransaction *previous = &(LogTransaction){0};
	StringInfoData out;
	Datum values[CUT_COLUMNS] = {
		[CUT_SOURCE] = Int64GetDatum(source),
		[CUT_ARRIVAL] = TimestampTzGetDatum(cut->totals.arrival),
		[CUT_ERA] = Int64GetDatum(cut->ntransactions > 0 ? cut->transactions[0].era : 0),
		[CUT_HIGH_TIME] = TimestampTzGetDatum(cut->totals.time.high),
		[CUT_CLOCK] = TimestampTzGetDatum(cut->totals.time.clock),
		[CUT_EVENTS] = Int64GetDatum(cut->totals.events),
		[CUT_BYTES] = Int64GetDatum(cut->totals.bytes),
		[CUT_SHED] = Int64GetDatum(cut->totals.shed)};
	bool nulls[CUT_COLUMNS] = {0};

	Assert(cut->ntransactions <= CUT_MAX_TRANSACTIONS);
	initStringInfo(&out);
	bytes_begin_version(&out, CUT_VERSION);
	put_delta(&out, cut->totals.time.high_arrival, cut->totals.arrival);
	put_delta(&out, cut->totals.time.firm, TIME_MIN);
	put_delta(&out, cut->totals.time.lead, cut->totals.time.clock);
	for (int i = 0; i < cut->ntransactions; i++)
	{
		const LogTransaction *transaction = &cut->transactions[i];

		Assert(transaction->era == cut->transactions[0].era);
		put_delta(&out, transaction->xid, previous->xid);
		put_delta(&out, transaction->arrival, previous->arrival);
		put_delta(&out, transaction->min_time, previous->max_time);
		put_delta(&out, transaction->max_time, transaction->min_time);
		put_delta(&out, transaction->time.clock, previous->time.clock);
		bytes_put_uint(&out, (uint64) transaction->events << 1 | transaction->sorted);
		bytes_put_uint(&out, transaction->bytes);
		put_delta(&out, transaction->time.high, transaction->max_time);
		put_delta(&out, transaction->time.high_arrival, transaction->arrival);
		put_delta(&out, transaction->time.firm, cut->totals.time.firm);
		put_delta(&out, transaction->time.lead, transaction->time.clock);
		put_delta(&out, transaction->previous_cut, transaction->arrival);
		previous = transaction;
	}
	values[CUT_DATA] = bytes_finish(&out);
	tables_insert(TABLE_CUT, values, nulls);
	pfree(out.data);
}

/* Read a row's totals, and leave *in at its transactions.  Returns the version of those. */
static int
read_totals(const TableScan *scan, LogTotals *totals, ByteReader *in)
{
	int version = CUT_VERSION;

	*in = bytes_open_version(scan->values[CUT_DATA], &version);
	totals->arrival = tables_scan_int(scan, CUT_ARRIVAL);
	totals->time.high = tables_scan_int(scan, CUT_HIGH_TIME);
	totals->time.clock = tables_scan_int(scan, CUT_CLOCK);
	totals->time.high_arrival = version > 1 ? get_delta(in, totals->arrival) : totals->arrival;
	totals->time.firm = version > 1 ? get_delta(in, TIME_MIN) : totals->time.clock;
	totals->time.lead = version > 1 ? get_delta(in, totals->time.clock) : totals->time.clock;
	totals->events = tables_scan_int(scan, CUT_EVENTS);
	totals->bytes = tables_scan_int(scan, CUT_BYTES);
	totals->shed = tables_scan_int(scan, CUT_SHED);
	return version;
}

static void
decode_time(ByteReader *in, int version, const LogTotals *totals, LogTransaction *transaction)
{
	StreamTime *time = &transaction->time;

	if (version == 1)
	{
		time->high = totals->time.high;
		time->high_arrival = transaction->arrival;
		time->firm = time->lead = time->clock;
		transaction->previous_cut = transaction->arrival - 1;
		return;
	}
	time->high = get_delta(in, transaction->max_time);
	time->high_arrival = get_delta(in, transaction->arrival);
	time->firm = get_delta(in, totals->time.firm);
	time->lead = get_delta(in, time->clock);
	transaction->previous_cut = get_delta(in, transaction->arrival);
}

void
cut_decode(const TableScan *scan, Cut *cut)
{
	const LogTransaction *previous = &(LogTransaction){0};
	ByteReader in;
	int version = read_totals(scan, &cut->totals, &in);
	int64 next_event;

	for (cut->ntransactions = 0; !bytes_done(&in); cut->ntransactions++)
	{
		LogTransaction *transaction = &cut->transactions[cut->ntransactions];
		uint64 events;

		if (cut->ntransactions == CUT_MAX_TRANSACTIONS)
			bytes_corrupt();
		transaction->era = tables_scan_int(scan, CUT_ERA);
		transaction->xid = get_delta(&in, previous->xid);
		transaction->arrival = get_delta(&in, previous->arrival);
		transaction->min_time = get_delta(&in, previous->max_time);
		transaction->max_time = get_delta(&in, transaction->min_time);
		transaction->time.clock = get_delta(&in, previous->time.clock);
		events = bytes_get_uint(&in);
		transaction->events = (int64) (events >> 1);
		transaction->sorted = events & 1;
		transaction->bytes = (int64) bytes_get_uint(&in);
		decode_time(&in, version, &cut->totals, transaction);
		previous = transaction;
	}

	next_event = cut->totals.events;
	for (int i = cut->ntransactions - 1; i >= 0; i--)
		cut->transactions[i].first_event = next_event -= cut->transactions[i].events;
}

/* The totals of the last row that ends by a time */
static LogTotals
last_totals(int64 source, Snapshot snapshot, TimestampTz through)
{
	LogTotals totals = NO_TOTALS;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_CUT, snapshot);
	tables_scan_seek(&scan, 2, (int64[]){source, through}, BTLessEqualStrategyNumber,
					 BackwardScanDirection);
	if (tables_scan_next(&scan))
		read_totals(&scan, &totals, &(ByteReader){0});
	tables_scan_end(&scan);
	return totals;
}

/* Put one source's entries in rows.  They follow the last row that the snapshot sees. */
void
cut_file(const LogEntry *entries, int64 count, Snapshot snapshot)
{
	Cut cut;

	cut.totals = last_totals(entries->source, snapshot, TIME_MAX);
	cut.ntransactions = 0;
	for (int64 i = 0; i < count; i++)
	{
		cut.transactions[cut.ntransactions++] = cut_count_entry(&cut.totals, &entries[i]);
		if (i + 1 == count || cut.ntransactions == CUT_MAX_TRANSACTIONS ||
			entries[i + 1].transaction.era != entries[i].transaction.era)
		{
			cut_write(entries->source, &cut);
			cut.ntransactions = 0;
		}
	}
}

/*
 * Read the source's transactions that are still in the head.  Returns false if there are none, and
 * the cut then has no totals.  The snapshot must be the same for the head and the rows.
 */
bool
cut_read_recent(int64 source, Snapshot snapshot, Cut *cut)
{
	LogEntry entries[CUT_MAX_TRANSACTIONS];
	int count = head_read_recent(snapshot, entries);

	Assert(IsMVCCSnapshot(snapshot));
	cut->ntransactions = 0;
	for (int i = 0; i < count; i++)
	{
		if (entries[i].source != source)
			continue;
		if (cut->ntransactions == 0)
			cut->totals = last_totals(source, snapshot, TIME_MAX);
		cut->transactions[cut->ntransactions++] = cut_count_entry(&cut->totals, &entries[i]);
	}
	return cut->ntransactions > 0;
}

LogTotals
cut_totals(int64 source, Snapshot snapshot)
{
	CutReader *reader = cut_reader_begin_backward(source, snapshot);
	LogTotals totals = NO_TOTALS;

	if (reader->cut.ntransactions > 0)
		totals = reader->cut.totals;
	else if (tables_scan_next(&reader->scan))
		read_totals(&reader->scan, &totals, &(ByteReader){0});
	cut_reader_end(reader);
	return totals;
}

/* The totals of the transactions that arrived by a time */
LogTotals
cut_totals_at(int64 source, Snapshot snapshot, TimestampTz arrival)
{
	LogTotals totals = last_totals(source, snapshot, arrival);
	CutReader *reader = cut_reader_begin(source, snapshot, totals.arrival);
	const LogTransaction *transaction;

	while ((transaction = cut_reader_next(reader)) != NULL && transaction->arrival <= arrival)
	{
		totals.arrival = transaction->arrival;
		totals.time = transaction->time;
		totals.events = transaction->first_event + transaction->events;
		totals.bytes += transaction->bytes;
	}
	cut_reader_end(reader);
	return totals;
}

/*
 * Add an entry that has been placed to the totals.  Returns its transaction as readers have it:
 * with an ordinal, and with the source's StreamTime in place of its own clock.
 */
LogTransaction
cut_count_entry(LogTotals *totals, const LogEntry *entry)
{
	LogTransaction transaction = entry->transaction;
	StreamTime *time = &totals->time;

	if (transaction.max_time == TIME_MIN)
		transaction.min_time = transaction.max_time = transaction.arrival;
	if (transaction.events > 0 && transaction.max_time > time->high)
	{
		time->high = transaction.max_time;
		time->high_arrival = transaction.arrival;
	}
	time->clock = Max(time->clock, transaction.time.clock);
	time->firm = Max(time->firm, transaction.time.firm);
	time->lead = Max(time->lead, Max(transaction.time.lead, time->clock));
	transaction.time = *time;
	transaction.first_event = totals->events;
	totals->arrival = transaction.arrival;
	totals->events += transaction.events;
	totals->bytes += transaction.bytes;
	totals->shed += entry->shed;
	return transaction;
}

/* The totals of what retention has removed.  If "events" is 0, the other fields mean nothing. */
LogTotals
cut_trimmed(int64 source, Snapshot snapshot)
{
	CutReader *reader = cut_reader_begin(source, snapshot, TIME_MIN);
	LogTotals totals = NO_TOTALS;

	if (tables_scan_next(&reader->scan))
	{
		cut_decode(&reader->scan, &reader->cut);
		totals = reader->cut.totals;
		for (int i = 0; i < reader->cut.ntransactions; i++)
		{
			totals.events -= reader->cut.transactions[i].events;
			totals.bytes -= reader->cut.transactions[i].bytes;
		}
	}
	cut_reader_end(reader);
	return totals;
}

/*
 * The arrival of the last row through which every event's time is earlier than "time", or TIME_MIN.
 * The greatest time never falls, so go back from the last row in steps that double, and then
 * bisect.
 */
TimestampTz
cut_before_time(int64 source, Snapshot snapshot, TimestampTz time)
{
	TimestampTz arrival = TIME_MIN;
	TimestampTz low = TIME_MIN;	 /* "arrival" is the answer among the cuts up to here */
	TimestampTz high = TIME_MAX; /* no cut after this is early enough */
	int64 step = 0;
	TableScan scan;

	if (time == TIME_MIN)
		return TIME_MIN;
	tables_scan_begin(&scan, TABLE_CUT, snapshot);
	for (; low < high; step = low == TIME_MIN ? 2 * step + 1000 : (high - low) / 2)
	{
		TimestampTz probe = high - step;

		tables_scan_seek(&scan, 2, (int64[]){source, probe}, BTLessEqualStrategyNumber,
						 BackwardScanDirection);
		if (!tables_scan_next(&scan))
			low = probe;
		else if (tables_scan_int(&scan, CUT_HIGH_TIME) >= time)
			high = tables_scan_int(&scan, CUT_ARRIVAL) - 1;
		else
		{
			arrival = tables_scan_int(&scan, CUT_ARRIVAL);
			low = probe;
		}
	}
	tables_scan_end(&scan);
	return arrival;
}

bool
cut_first_after(int64 source, Snapshot snapshot, TimestampTz after, LogTransaction *transaction)
{
	CutReader *reader = cut_reader_begin(source, snapshot, after);
	const LogTransaction *first = cut_reader_next(reader);

	if (first != NULL)
		*transaction = *first;
	cut_reader_end(reader);
	return first != NULL;
}

/* stream_catalog.next_arrival(source bigint, after timestamptz) */
Datum
cut_next_arrival(PG_FUNCTION_ARGS)
{
	LogTransaction next;

	if (!cut_first_after(PG_GETARG_INT64(0), GetActiveSnapshot(), PG_GETARG_TIMESTAMPTZ(1), &next))
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(next.arrival);
}

/* Read, in order, a source's transactions that arrived after the given time. */
CutReader *
cut_reader_begin(int64 source, Snapshot snapshot, TimestampTz after)
{
	CutReader *reader = palloc(sizeof(CutReader));

	tables_scan_begin(&reader->scan, TABLE_CUT, snapshot);
	tables_scan_seek(&reader->scan, 2, (int64[]){source, after}, BTGreaterStrategyNumber,
					 ForwardScanDirection);
	reader->source = source;
	reader->after = after;
	reader->has_ended = false;
	reader->next = reader->cut.ntransactions = 0;
	return reader;
}

/*
 * The next transaction, which is valid until the next call; or NULL.
 *
 * Arrivals rise strictly, so an entry that repeats one is skipped.  Version 0.1 could record such
 * an entry for a prepared transaction; see README.md.
 */
const LogTransaction *
cut_reader_next(CutReader *reader)
{
	for (;;)
	{
		while (reader->next < reader->cut.ntransactions)
		{
			const LogTransaction *transaction = &reader->cut.transactions[reader->next++];

			if (transaction->arrival > reader->after)
			{
				reader->after = transaction->arrival;
				return transaction;
			}
		}
		if (reader->has_ended)
			return NULL;
		if ((reader->has_ended = !tables_scan_next(&reader->scan)))
			cut_read_recent(reader->source, reader->scan.snapshot, &reader->cut);
		else
			cut_decode(&reader->scan, &reader->cut);
		reader->next = 0;
	}
}

/* Read a source's transactions from the last to the first, with cut_reader_previous(). */
CutReader *
cut_reader_begin_backward(int64 source, Snapshot snapshot)
{
	CutReader *reader = palloc(sizeof(CutReader));

	tables_scan_begin(&reader->scan, TABLE_CUT, snapshot);
	tables_scan_seek(&reader->scan, 1, &source, BTEqualStrategyNumber, BackwardScanDirection);
	cut_read_recent(source, reader->scan.snapshot, &reader->cut);
	reader->after = TIME_MAX;
	reader->next = reader->cut.ntransactions;
	return reader;
}

/*
 * Like cut_reader_next(), but not to be called again after a NULL.  It ends early once all the
 * remaining events are before "time".
 */
const LogTransaction *
cut_reader_previous(CutReader *reader, TimestampTz time)
{
	for (;;)
	{
		while (reader->next > 0)
		{
			const LogTransaction *transaction = &reader->cut.transactions[--reader->next];

			if (transaction->arrival < reader->after &&
				(reader->next == 0 || transaction[-1].arrival != transaction->arrival))
			{
				reader->after = transaction->arrival;
				return transaction;
			}
		}
		if (!tables_scan_next(&reader->scan) ||
			tables_scan_int(&reader->scan, CUT_HIGH_TIME) < time)
			return NULL;
		cut_decode(&reader->scan, &reader->cut);
		reader->next = reader->cut.ntransactions;
	}
}

void
cut_reader_end(CutReader *reader)
{
	tables_scan_end(&reader->scan);
	pfree(reader);
}
