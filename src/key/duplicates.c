/*
 * duplicates.c
 *	  Counting the events that a stream has skipped.
 *
 * Producers would wait for each other if they updated one counter.  So each statement inserts a row
 * of its own, and the stream's worker folds those into one.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "key/duplicates.h"
#include "key/keys.h"

/* The most rows that one transaction folds */
#define FOLD_BUDGET 8192

static void
insert_count(int64 source, int64 writer, int64 number, int64 events)
{
	tables_insert(TABLE_DUPLICATE,
				  (Datum[]){Int64GetDatum(source), Int64GetDatum(writer), Int64GetDatum(number),
							Int64GetDatum(events)},
				  (bool[DUPLICATE_COLUMNS]){0});
}

void
duplicates_add(int64 source, int64 events)
{
	static int64 statements;

	insert_count(source, keys_own_writer(), ++statements, events);
}

int64
duplicates_total(int64 source, Snapshot snapshot)
{
	int64 total = 0;
	TableScan scan;

	if (!tables_up_to_date())
		return 0;
	tables_scan_begin(&scan, TABLE_DUPLICATE, snapshot);
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
		total += tables_scan_int(&scan, DUPLICATE_EVENTS);
	tables_scan_end(&scan);
	return total;
}

/* Add producers' rows to that of writer 0.  Returns false if more may be left. */
bool
duplicates_fold(int64 source)
{
	int64 total = 0;
	int rows = 0;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_DUPLICATE, SnapshotSelf);
	tables_scan_seek(&scan, 2, (int64[]){source, 0}, BTGreaterStrategyNumber, ForwardScanDirection);
	for (; rows < FOLD_BUDGET && tables_scan_next(&scan); rows++)
	{
		total += tables_scan_int(&scan, DUPLICATE_EVENTS);
		tables_scan_delete(&scan);
	}
	if (rows > 0)
	{
		tables_scan_seek(&scan, 2, (int64[]){source, 0}, BTEqualStrategyNumber,
						 ForwardScanDirection);
		if (tables_scan_next(&scan))
		{
			total += tables_scan_int(&scan, DUPLICATE_EVENTS);
			tables_scan_delete(&scan);
		}
		insert_count(source, 0, 0, total);
	}
	tables_scan_end(&scan);
	return rows < FOLD_BUDGET;
}
