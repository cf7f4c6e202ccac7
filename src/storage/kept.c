/*
 * kept.c
 *	  Which views hold the effects of rows that their sources no longer have.
 *
 * That comes of on_expire or on_detach being 'keep'.  Only the view's state knows of those rows, so
 * its tables can no longer stand in for the state, in a replay or in a rebuild.  Only the view's
 * steps write its rows of stream_catalog.kept.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "storage/kept.h"
#include "storage/tables.h"

static int64
find_source(int nkeys, const int64 *keys)
{
	TableScan scan;
	int64 source;

	tables_scan_begin(&scan, TABLE_KEPT, SnapshotSelf);
	tables_scan_seek(&scan, nkeys, keys, BTEqualStrategyNumber, ForwardScanDirection);
	source = tables_scan_next(&scan) ? tables_scan_int(&scan, KEPT_SOURCE) : 0;
	tables_scan_end(&scan);
	return source;
}

void
kept_record(int64 view, int64 source)
{
	if (find_source(2, (int64[]){view, source}) == 0)
		tables_insert(TABLE_KEPT, (Datum[]){Int64GetDatum(view), Int64GetDatum(source)},
					  (bool[KEPT_COLUMNS]){0});
}

/* One of the sources of which a view has kept rows, or 0 */
int64
kept_source(int64 view)
{
	return tables_up_to_date() ? find_source(1, &view) : 0;
}

/* The view is being filled anew. */
void
kept_forget(int64 view)
{
	tables_delete(TABLE_KEPT, 1, &view, BTEqualStrategyNumber);
}
