/*
 * trim.c
 *	  Removing the oldest part of a source's log.
 *
 * Whole cuts go, oldest first.  The last to go leaves an empty row behind, which
 * carries the source's clock and totals up to there.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "log/cut.h"
#include "log/tid_hint.h"
#include "log/trim.h"

/* Cuts to remove in one call, so that views are not kept waiting */
#define TRIM_BATCH 256

/*
 * Delete the cut that "scan" is on, and its chunks.  The caller supplies "log", a scan of the log,
 * because opening one for each of many small cuts would be costly.
 */
static void
delete_cut(int64 source, TableScan *log, TableScan *scan, const Cut *cut)
{
	for (int i = 0; i < cut->ntransactions; i++)
	{
		if (tid_hint_fetch(log, &cut->transactions[i], source))
		{
			tables_scan_delete(log);
			continue;
		}
		tables_scan_seek(log, 3,
						 (int64[]){cut->transactions[i].era, cut->transactions[i].xid, source},
						 BTEqualStrategyNumber, ForwardScanDirection);
		while (tables_scan_next(log))
			tables_scan_delete(log);
	}
	tables_scan_delete(scan);
}

/*
 * Remove a source's oldest cuts, within the limits.  Returns the arrival time of the oldest cut
 * that still has transactions, or TIME_MAX.  *more is set if only TRIM_BATCH kept that cut.
 */
TimestampTz
log_trim(int64 source, TrimLimits limits, bool *more)
{
	LogTotals gone = {.arrival = TIME_MIN};
	TimestampTz stub = TIME_MIN;
	TimestampTz oldest = TIME_MAX;
	int removed = 0;
	TableScan scan;
	TableScan log;
	Cut cut;

	*more = false;
	tables_scan_begin(&log, TABLE_LOG, SnapshotSelf);
	tables_scan_begin(&scan, TABLE_CUT, GetActiveSnapshot());
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	while (oldest == TIME_MAX && tables_scan_next(&scan))
	{
		cut_decode(&scan, &cut);
		if (cut.ntransactions == 0)
			stub = cut.totals.arrival;
		else if (cut.totals.arrival > limits.arrival || cut.totals.high_time >= limits.time ||
				 (*more = removed++ == TRIM_BATCH))
			oldest = cut.totals.arrival;
		else
		{
			delete_cut(source, &log, &scan, &cut);
			gone = cut.totals;
		}
	}
	tables_scan_end(&scan);
	tables_scan_end(&log);

	if (gone.arrival != TIME_MIN)
	{
		tables_delete(TABLE_CUT, 2, (int64[]){source, stub}, BTEqualStrategyNumber);
		cut.totals = gone;
		cut.ntransactions = 0;
		cut_write(source, &cut);
	}
	return oldest;
}

/* Remove all that cuts have recorded of a source. */
void
log_drop(int64 source)
{
	TableScan scan;
	TableScan log;
	Cut cut;

	tables_scan_begin(&log, TABLE_LOG, SnapshotSelf);
	tables_scan_begin(&scan, TABLE_CUT, GetActiveSnapshot());
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		cut_decode(&scan, &cut);
		delete_cut(source, &log, &scan, &cut);
	}
	tables_scan_end(&scan);
	tables_scan_end(&log);
}
