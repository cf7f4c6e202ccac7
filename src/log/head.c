/*
 * head.c
 *	  Reading and writing stream_catalog.head.
 *
 * Most cuts only amend the row's last column, which has what has changed since the row was
 * inserted, and then the recent transactions, backwards: see bytes_copy_backwards().
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/timestamp.h"

#include "codec/guess.h"
#include "log/head.h"
#include "storage/tables.h"
#include "timeline.h"

/* Cuts are made before ALTER EXTENSION has added the last columns. */
static bool
has_changes(const TableScan *scan)
{
	return HEAD_CHANGES < RelationGetNumberOfAttributes(scan->table) && !scan->nulls[HEAD_CHANGES];
}

static bool
find_row(TableScan *scan, Snapshot snapshot)
{
	tables_scan_begin(scan, TABLE_HEAD, snapshot);
	tables_scan_seek(scan, 0, NULL, InvalidStrategy, BackwardScanDirection);
	return tables_scan_next(scan);
}

/* The stored format of the changes to a row's columns */
static void
code_changes(Guesser *self, const Datum *columns, Head *head)
{
	uint64 time =
		guess_number(self, DatumGetTimestampTz(columns[HEAD_ARRIVAL]), 0, &head->anchor.arrival);

	guess_number(self, DatumGetTimestampTz(columns[HEAD_MADE_AT]), time, &head->anchor.system_time);
	guess_number(self, DatumGetInt64(columns[HEAD_NEXT_XID]), 0, &head->frontier.next_xid);
}

static void
apply_changes(const TableScan *scan, Head *head)
{
	Guesser guesser = {.in = bytes_open(scan->values[HEAD_CHANGES])};

	code_changes(&guesser, scan->values, head);
	if (guesser.in.end - guesser.in.next > RECENT_SIZE)
		bytes_corrupt();
	head->recent.size = (int) (guesser.in.end - guesser.in.next);
	bytes_copy_backwards(head->recent.data, guesser.in.next, head->recent.size);
}

Head
head_read(Snapshot snapshot)
{
	Head head = {.anchor = {TIME_MIN, TIME_MAX}};
	TableScan scan;

	if (find_row(&scan, snapshot))
	{
		head.anchor.arrival = tables_scan_int(&scan, HEAD_ARRIVAL);
		head.era = tables_scan_int(&scan, HEAD_ERA);
		head.frontier.next_xid = tables_scan_int(&scan, HEAD_NEXT_XID);
		if (has_changes(&scan))
			apply_changes(&scan, &head);
		head.frontier = frontier_decode(head.frontier.next_xid, scan.values[HEAD_RUNNING]);
	}
	tables_scan_end(&scan);
	return head;
}

/* Put the head's recent transactions in "entries", as recent_decode() does. */
int
head_read_recent(Snapshot snapshot, LogEntry *entries)
{
	Head head = {0};
	TableScan scan;

	if (find_row(&scan, snapshot) && has_changes(&scan))
		apply_changes(&scan, &head);
	tables_scan_end(&scan);
	return recent_decode(&head.recent, entries);
}

static void
set_base(Datum *values, TimestampTz arrival, TimestampTz made_at, int64 next_xid, Head *head)
{
	StringInfoData out;

	values[HEAD_ARRIVAL] = TimestampTzGetDatum(arrival);
	values[HEAD_MADE_AT] = TimestampTzGetDatum(made_at);
	values[HEAD_NEXT_XID] = Int64GetDatum(next_xid);
	initStringInfo(&out);
	bytes_begin(&out);
	code_changes(&(Guesser){.out = &out}, values, head);
	bytes_copy_backwards(bytes_extend(&out, head->recent.size), head->recent.data,
						 head->recent.size);
	values[HEAD_CHANGES] = bytes_finish(&out);
}

/* Replace the head that a snapshot sees.  The caller has the lock under which cuts are made. */
void
head_write(Head *head, Snapshot snapshot)
{
	Datum values[HEAD_COLUMNS] = {
		[HEAD_ERA] = Int64GetDatum(head->era), [HEAD_RUNNING] = frontier_encode(&head->frontier)};
	bool nulls[HEAD_COLUMNS] = {0};
	bool amended = false;
	TableScan scan;

	if (find_row(&scan, snapshot))
	{
		if (has_changes(&scan))
		{
			set_base(values, tables_scan_int(&scan, HEAD_ARRIVAL),
					 tables_scan_int(&scan, HEAD_MADE_AT), tables_scan_int(&scan, HEAD_NEXT_XID),
					 head);
			amended = tables_scan_amend(&scan, values, nulls);
		}
		if (!amended)
			tables_scan_delete(&scan);
	}
	tables_scan_end(&scan);
	if (amended)
		return;
	set_base(values, head->anchor.arrival, head->anchor.system_time, head->frontier.next_xid, head);
	tables_insert(TABLE_HEAD, values, nulls);
}
