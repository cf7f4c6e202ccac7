/*
 * head.c
 *	  Reading and writing stream_catalog.head.
 *
 * The last cut's time is the row's key plus its "advance", so that most cuts can amend the row.
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/timestamp.h"

#include "log/head.h"
#include "storage/tables.h"
#include "timeline.h"

/* Cuts are made before ALTER EXTENSION has added the last columns. */
static bool
has_column(const TableScan *scan, int column)
{
	return column < RelationGetNumberOfAttributes(scan->table);
}

static bool
find_row(TableScan *scan, Snapshot snapshot)
{
	tables_scan_begin(scan, TABLE_HEAD, snapshot);
	tables_scan_seek(scan, 0, NULL, InvalidStrategy, BackwardScanDirection);
	return tables_scan_next(scan);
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
		head.frontier =
			frontier_decode(tables_scan_int(&scan, HEAD_NEXT_XID), scan.values[HEAD_RUNNING]);
		if (has_column(&scan, HEAD_MADE_AT) && !scan.nulls[HEAD_MADE_AT])
			head.anchor.system_time = tables_scan_int(&scan, HEAD_MADE_AT);
		if (has_column(&scan, HEAD_ADVANCE) && !scan.nulls[HEAD_ADVANCE])
			head.anchor.arrival += tables_scan_int(&scan, HEAD_ADVANCE);
	}
	tables_scan_end(&scan);
	return head;
}

/* Replace the head that a snapshot sees.  The caller has the lock under which cuts are made. */
void
head_write(const Head *head, Snapshot snapshot)
{
	Datum values[HEAD_COLUMNS] = {[HEAD_ERA] = Int64GetDatum(head->era),
								  [HEAD_NEXT_XID] = Int64GetDatum(head->frontier.next_xid),
								  [HEAD_RUNNING] = frontier_encode(&head->frontier),
								  [HEAD_MADE_AT] = TimestampTzGetDatum(head->anchor.system_time)};
	bool nulls[HEAD_COLUMNS] = {0};
	bool amended = false;
	TableScan scan;

	if (find_row(&scan, snapshot))
	{
		TimestampTz key = tables_scan_int(&scan, HEAD_ARRIVAL);

		values[HEAD_ARRIVAL] = TimestampTzGetDatum(key);
		values[HEAD_ADVANCE] = Int64GetDatum(head->anchor.arrival - key);
		amended = has_column(&scan, HEAD_ADVANCE) && tables_scan_amend(&scan, values, nulls);
		if (!amended)
			tables_scan_delete(&scan);
	}
	tables_scan_end(&scan);
	if (amended)
		return;
	values[HEAD_ARRIVAL] = TimestampTzGetDatum(head->anchor.arrival);
	values[HEAD_ADVANCE] = Int64GetDatum(0);
	tables_insert(TABLE_HEAD, values, nulls);
}
