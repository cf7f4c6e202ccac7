/*
 * head.c
 *	  Reading and writing stream_catalog.head.
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/timestamp.h"

#include "log/head.h"
#include "storage/tables.h"
#include "timeline.h"

Head
head_read(Snapshot snapshot)
{
	Head head = {.anchor = {TIME_MIN, TIME_MAX}};
	TableScan scan;

	tables_scan_begin(&scan, TABLE_HEAD, snapshot);
	tables_scan_seek(&scan, 0, NULL, InvalidStrategy, BackwardScanDirection);
	if (tables_scan_next(&scan))
	{
		head.anchor.arrival = tables_scan_int(&scan, HEAD_ARRIVAL);
		head.era = tables_scan_int(&scan, HEAD_ERA);
		head.frontier =
			frontier_decode(tables_scan_int(&scan, HEAD_NEXT_XID), scan.values[HEAD_RUNNING]);
		if (RelationGetNumberOfAttributes(scan.table) > HEAD_MADE_AT && !scan.nulls[HEAD_MADE_AT])
			head.anchor.system_time = tables_scan_int(&scan, HEAD_MADE_AT);
	}
	tables_scan_end(&scan);
	return head;
}

/* Replace the head whose arrival time is "previous". */
void
head_write(const Head *head, TimestampTz previous)
{
	tables_delete(TABLE_HEAD, 1, &previous, BTEqualStrategyNumber);
	tables_insert(TABLE_HEAD,
				  (Datum[]){TimestampTzGetDatum(head->anchor.arrival), Int64GetDatum(head->era),
							Int64GetDatum(head->frontier.next_xid),
							frontier_encode(&head->frontier),
							TimestampTzGetDatum(head->anchor.system_time)},
				  (bool[HEAD_COLUMNS]){0});
}
