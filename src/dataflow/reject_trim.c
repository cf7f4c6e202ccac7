/*
 * reject_trim.c
 *	  Deleting rows of stream.rejects.
 *
 * The worker does this for a view as a whole.  No operator does, so no Sink is involved.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "dataflow/reject.h"
#include "storage/tables.h"

/* Delete the scan's reject, whose row is about to be taken again. */
void
reject_forget(Dataflow *dataflow, TableScan *scan)
{
	int64 *count = scan->nulls[REJECT_SQLSTATE] ? &dataflow->tally->late : &dataflow->tally->failed;

	tables_scan_delete(scan);
	*count -= *count > 0;
}

/* Delete a view's failures before a rebuild, which would otherwise report each a second time. */
void
reject_forget_errors(Dataflow *dataflow)
{
	TableScan scan;

	CommandCounterIncrement();
	tables_scan_begin(&scan, TABLE_REJECT, SnapshotSelf);
	tables_scan_seek(&scan, 1, &dataflow->view, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
		if (!scan.nulls[REJECT_SQLSTATE])
			reject_forget(dataflow, &scan);
	tables_scan_end(&scan);
	dataflow->reports_anew = true;
}

/* Delete a view's late events from a time on, which a refresh is about to count. */
void
reject_forget_late(Dataflow *dataflow, TimestampTz from)
{
	TableScan scan;

	CommandCounterIncrement();
	tables_scan_begin(&scan, TABLE_REJECT, SnapshotSelf);
	tables_scan_seek(&scan, 1, &dataflow->view, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
		if (scan.nulls[REJECT_SQLSTATE] &&
			(scan.nulls[REJECT_EVENT_TIME] ? TIME_MIN
										   : tables_scan_int(&scan, REJECT_EVENT_TIME)) >= from)
			reject_forget(dataflow, &scan);
	tables_scan_end(&scan);
}
