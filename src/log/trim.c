/*
 * trim.c
 *	  Removing the oldest part of a source's log.
 *
 * Whole transactions go, oldest first.  The last to go leaves an empty row of stream_catalog.cut
 * behind, which carries the source's clock and totals up to there.
 *
 * One cut may have any number of chunks, but a call deletes only as many rows as its budget
 * allows.  A reader must never find a cut that lacks some of its chunks.  So if the budget ends
 * within a cut, log_trim() moves the cut's row to log_trimmed_id(), where no reader looks, and
 * log_sweep() deletes the remaining chunks later.  The moved row makes that survive a restart.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "log/cut.h"
#include "log/tid_hint.h"
#include "log/trim.h"

/*
 * Delete a cut's chunks from a place on.  Returns false if the budget ends first.  The caller
 * supplies "log", a scan of the log, because opening one for each of many small cuts would be
 * costly.
 */
static bool
delete_chunks(int64 source, TableScan *log, const Cut *cut, TrimPlace *place, int *budget)
{
	if (place->arrival != cut->totals.arrival)
		*place = (TrimPlace){.arrival = cut->totals.arrival};
	for (; place->transaction < cut->ntransactions; place->transaction++, place->chunk = 0)
	{
		const LogTransaction *transaction = &cut->transactions[place->transaction];

		if (tid_hint_fetch(log, transaction, source))
		{
			tables_scan_delete(log);
			--*budget;
			continue;
		}
		tables_scan_seek(log, 4,
						 (int64[]){transaction->era, transaction->xid, source, place->chunk},
						 BTGreaterEqualStrategyNumber, ForwardScanDirection);
		while (tables_scan_next(log))
		{
			place->chunk = tables_scan_int(log, LOG_CHUNK);
			if (*budget <= 0)
				return false;
			tables_scan_delete(log);
			--*budget;
		}
	}
	return true;
}

static void
begin_scans(int64 id, const TrimPlace *place, TableScan *cuts, TableScan *log)
{
	tables_scan_begin(log, TABLE_LOG, SnapshotSelf);
	tables_scan_begin(cuts, TABLE_CUT, GetActiveSnapshot());
	tables_scan_seek(cuts, 2, (int64[]){id, place->arrival}, BTGreaterEqualStrategyNumber,
					 ForwardScanDirection);
}

static bool
may_go(const LogTransaction *transaction, TrimLimits limits)
{
	return transaction->arrival <= limits.arrival && transaction->time.high < limits.time;
}

/* Move the transactions that must stay from the end of a cut to *rest.  The first may go. */
static void
split_cut(Cut *cut, TrimLimits limits, Cut *rest)
{
	int count = 1;

	while (count < cut->ntransactions && may_go(&cut->transactions[count], limits))
		count++;
	rest->totals = cut->totals;
	rest->ntransactions = cut->ntransactions - count;
	if (rest->ntransactions == 0)
		return;
	memcpy(rest->transactions, &cut->transactions[count],
		   rest->ntransactions * sizeof(LogTransaction));
	cut->ntransactions = count;
	cut->totals = cut_totals_after(&cut->transactions[count - 1]);
	cut->totals.shed = rest->totals.shed;
	cut->totals.bytes = rest->totals.bytes;
	for (int i = 0; i < rest->ntransactions; i++)
		cut->totals.bytes -= rest->transactions[i].bytes;
}

/*
 * Remove a source's oldest transactions, within the limits, and subtract the deleted rows from
 * *budget.  If that leaves nothing of it, there may be more to do.  Returns the arrival time of the
 * oldest that is left in a row, or TIME_MAX.  The recent ones stay.
 */
TimestampTz
log_trim(int64 source, TrimLimits limits, TrimPlace *place, int *budget)
{
	LogTotals gone = {.arrival = TIME_MIN};
	TimestampTz stub = TIME_MIN;
	TimestampTz oldest = TIME_MAX;
	TableScan scan;
	TableScan log;
	Cut cut;
	Cut rest;

	begin_scans(source, place, &scan, &log);
	while (oldest == TIME_MAX && tables_scan_next(&scan))
	{
		cut_decode(&scan, &cut);
		if (cut.ntransactions == 0)
			place->arrival = stub = cut.totals.arrival;
		else if (!may_go(cut.transactions, limits) || *budget <= 0)
			oldest = cut.transactions->arrival;
		else
		{
			split_cut(&cut, limits, &rest);
			if (!delete_chunks(source, &log, &cut, &TRIM_START, budget))
				cut_write(log_trimmed_id(source), &cut);
			tables_scan_delete(&scan);
			--*budget;
			gone = cut.totals;
			if (rest.ntransactions == 0)
				continue;
			cut_write(source, &rest);
			oldest = rest.transactions->arrival;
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
		place->arrival = gone.arrival;
	}
	return oldest;
}

/*
 * Delete the cuts under an id that nobody reads any more, and their chunks.  *budget is as for
 * log_trim().
 */
void
log_sweep(int64 id, TrimPlace *place, int *budget)
{
	TableScan scan;
	TableScan log;
	Cut cut;

	begin_scans(id, place, &scan, &log);
	while (*budget > 0 && tables_scan_next(&scan))
	{
		cut_decode(&scan, &cut);
		if (!delete_chunks(log_source_of(id), &log, &cut, place, budget))
			break;
		tables_scan_delete(&scan);
		--*budget;
	}
	tables_scan_end(&scan);
	tables_scan_end(&log);
}

/* Remove at once the whole log of a source that has only marks. */
void
log_drop(int64 source)
{
	log_sweep(source, &TRIM_START, &(int){INT_MAX});
}
