/*
 * edition.c
 *	  Which of a stream's events each reader has, after DELETE and TRUNCATE.
 *
 * Each of those statements begins a new edition of the stream.  A query reads the edition that its
 * snapshot sees.  A view keeps the one that it was filled from, because a sliding window reads an
 * event again to retract it.  See README.
 *
 * stream_catalog.edition has a row for the stream under its own id, and one for each view.  No row
 * stands for FIRST_EDITION.  The stream's row is written under edition_lock(), and a view's under
 * a lock on the view's table or on the stream that keeps its steps out.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/append.h"
#include "log/edition.h"
#include "log/order.h"

/* A kind of advisory lock; consumer/consumer.c has others. */
#define LOCK_EDITION 0x53E0

#define FIRST_EDITION ((Edition){.number = 1})

typedef struct EditionRow
{
	Edition edition;
	TimestampTz after; /* the stream's last cut at the time of the TRUNCATE */
	bool pinned;	   /* the view's next fill is to keep this first_event */
} EditionRow;

static EditionRow
read_row(int64 reader, int64 stream, Snapshot snapshot)
{
	EditionRow row = {FIRST_EDITION, TIME_MIN};
	TableScan scan;

	if (!tables_up_to_date())
		return row;
	tables_scan_begin(&scan, TABLE_EDITION, snapshot);
	tables_scan_seek(&scan, 2, (int64[]){reader, stream}, BTEqualStrategyNumber,
					 ForwardScanDirection);
	if (tables_scan_next(&scan))
		row = (EditionRow){
			{tables_scan_int(&scan, EDITION_NUMBER), tables_scan_int(&scan, EDITION_FIRST_EVENT)},
			tables_scan_int(&scan, EDITION_AFTER),
			DatumGetBool(scan.values[EDITION_PINNED])};
	tables_scan_end(&scan);
	return row;
}

static void
write_row(int64 reader, int64 stream, EditionRow row)
{
	tables_delete(TABLE_EDITION, 2, (int64[]){reader, stream}, BTEqualStrategyNumber);
	tables_insert(TABLE_EDITION,
				  (Datum[]){Int64GetDatum(reader), Int64GetDatum(stream),
							Int64GetDatum(row.edition.number),
							Int64GetDatum(row.edition.first_event), TimestampTzGetDatum(row.after),
							BoolGetDatum(row.pinned)},
				  (bool[EDITION_COLUMNS]){0});
}

/*
 * A transaction that deletes events takes this lock exclusively, so editions commit in the order
 * of their numbers.  One that gives the stream a new view takes it in share mode.  Otherwise the
 * view could be filled with events whose deletion has already looked for the stream's views.
 */
void
edition_lock(int64 stream, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) ((uint64) stream >> 32), (uint32) stream,
						 LOCK_EDITION);
	(void) LockAcquire(&tag, mode, false, false);
}

Edition
edition_current(int64 stream, Snapshot snapshot)
{
	return read_row(stream, stream, snapshot).edition;
}

/* The ordinal that follows those of all the events that a snapshot sees, with a cut or without */
int64
edition_next_event(int64 stream, Snapshot snapshot)
{
	int64 next = cut_totals(stream, snapshot).events;
	int64 count;
	LogEntry *unordered = order_find_new(snapshot, &count);

	for (int64 i = 0; i < count; i++)
		if (unordered[i].source == stream)
			next += unordered[i].transaction.events;
	pfree(unordered);
	return next;
}

static void
count_truncated(LogTotals *totals, const LogTransaction *transaction, int64 first_event)
{
	int64 events = Min(transaction->events, first_event - totals->events);

	totals->arrival = transaction->arrival;
	totals->time.high = Max(totals->time.high, transaction->max_time);
	totals->bytes += events == transaction->events ? transaction->bytes : 0;
	totals->events += events;
}

/* Add the truncated transactions that no cut has placed yet.  They will arrive by about now. */
static void
count_unordered(LogTotals *totals, int64 stream, Snapshot snapshot, int64 first_event)
{
	int64 count;
	LogEntry *unordered = order_find_new(snapshot, &count);

	for (int64 i = 0; i < count && totals->events < first_event; i++)
	{
		LogTransaction *transaction = &unordered[i].transaction;

		if (unordered[i].source != stream || transaction->events == 0)
			continue;
		transaction->arrival = Max(GetCurrentTimestamp(), totals->arrival + 1);
		if (transaction->max_time == TIME_MIN)
			transaction->max_time = transaction->arrival;
		count_truncated(totals, transaction, first_event);
	}
	pfree(unordered);
}

/* Like cut_trimmed(), but with the events that TRUNCATE has forgotten and the log still has. */
LogTotals
edition_forgotten(int64 stream, Snapshot snapshot)
{
	EditionRow row = read_row(stream, stream, snapshot);
	LogTotals totals = cut_trimmed(stream, snapshot);
	const LogTransaction *next;
	LogTotals before;
	CutReader *cuts;

	if (totals.events >= row.edition.first_event)
		return totals;

	/* Each scan under SnapshotSelf has a snapshot of its own, and a cut could come between two. */
	if (snapshot == SnapshotSelf)
	{
		Relation table = tables_open(TABLE_CUT, AccessShareLock);

		snapshot = tables_snapshot_now(table);
		table_close(table, NoLock);
		totals = edition_forgotten(stream, snapshot);
		UnregisterSnapshot(snapshot);
		return totals;
	}
	before = cut_totals_at(stream, snapshot, row.after);
	if (before.events >= totals.events)
		totals = before;
	cuts = cut_reader_begin(stream, snapshot, totals.arrival);
	while (totals.events < row.edition.first_event && (next = cut_reader_next(cuts)) != NULL)
		if (next->events > 0)
			count_truncated(&totals, next, row.edition.first_event);
	cut_reader_end(cuts);
	if (totals.events < row.edition.first_event)
		count_unordered(&totals, stream, snapshot, row.edition.first_event);
	return totals;
}

/* An arrival through which the log has only truncated events; TIME_MIN if it has none */
TimestampTz
edition_truncated_through(int64 stream, Snapshot snapshot)
{
	EditionRow row = read_row(stream, stream, snapshot);
	TimestampTz through = row.after;
	const LogTransaction *next;
	CutReader *cuts;

	if (row.edition.first_event == 0 ||
		cut_trimmed(stream, snapshot).events >= row.edition.first_event)
		return TIME_MIN;
	cuts = cut_reader_begin(stream, snapshot, row.after);
	while ((next = cut_reader_next(cuts)) != NULL &&
		   next->first_event + next->events <= row.edition.first_event)
		through = next->arrival;
	cut_reader_end(cuts);
	return through;
}

/* Begin the edition that lacks the events of a DELETE, and return its number. */
int64
edition_begin_erasure(int64 stream)
{
	EditionRow row = read_row(stream, stream, SnapshotSelf);

	row.edition.number++;
	write_row(stream, stream, row);
	return row.edition.number;
}

/*
 * Begin an edition without the events so far.  The caller has the stream locked against all
 * producers, so no event of another transaction can yet come before those that we see.
 */
void
edition_truncate(int64 stream)
{
	EditionRow row = read_row(stream, stream, SnapshotSelf);

	log_append_flush();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	row.edition.first_event = edition_next_event(stream, GetActiveSnapshot());
	row.after = cut_totals(stream, GetActiveSnapshot()).arrival;
	PopActiveSnapshot();
	row.edition.number++;
	write_row(stream, stream, row);
}

/* The edition that a view was last filled from */
Edition
edition_of_view(int64 view, int64 stream)
{
	return read_row(view, stream, SnapshotSelf).edition;
}

/* A view has yet to be filled: let it have the events that a TRUNCATE is about to forget. */
void
edition_pin(int64 view, int64 stream)
{
	if (!read_row(view, stream, SnapshotSelf).pinned)
		write_row(view, stream,
				  (EditionRow){edition_current(stream, SnapshotSelf), TIME_MIN, .pinned = true});
}

/*
 * A view is being filled: record the edition that it is to have from now on.  With "keeps_start",
 * it still has the events that were truncated since its last fill.
 */
void
edition_assign(int64 view, int64 stream, bool keeps_start)
{
	EditionRow old = read_row(view, stream, SnapshotSelf);
	Edition edition = edition_current(stream, SnapshotSelf);

	if (old.pinned || keeps_start)
		edition.first_event = old.edition.first_event;
	if (old.pinned || !edition_equal(edition, old.edition))
		write_row(view, stream, (EditionRow){edition, TIME_MIN});
}
