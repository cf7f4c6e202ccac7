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
		{
			tables_scan_delete(&scan);
			dataflow->tally->failed -= dataflow->tally->failed > 0;
		}
	tables_scan_end(&scan);
}
