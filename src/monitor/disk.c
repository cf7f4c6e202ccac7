/*
 * disk.c
 *	  The size of a view's stored state.
 *
 * This looks only at the keys and sizes of stream_catalog.chunk, so it works on a standby, and
 * on a state that is too damaged to be opened.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/snapmgr.h"

#include "monitor/disk.h"
#include "storage/tables.h"

/* A run's positions have no gaps, so the size of a long one follows from so many of its chunks. */
#define SAMPLED_CHUNKS 64

static int64
run_bytes(TableScan *scan, const int64 *key, int64 first)
{
	int64 last = first;
	int64 bytes = 0;
	int count;

	/* Go backwards, since the first chunks are the run's directory, which may be smaller. */
	tables_scan_seek(scan, 2, key, BTEqualStrategyNumber, BackwardScanDirection);
	for (count = 0; count < SAMPLED_CHUNKS && tables_scan_next(scan); count++)
	{
		last = Max(last, tables_scan_int(scan, CHUNK_POSITION));
		bytes += (int64) toast_datum_size(scan->values[CHUNK_DATA]);
	}
	return count < SAMPLED_CHUNKS ? bytes : bytes / count * (last - first + 1);
}

int64
disk_state_bytes(int64 view)
{
	int64 key[] = {view, PG_INT64_MIN};
	int64 bytes = 0;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_CHUNK, GetActiveSnapshot());
	for (;;)
	{
		tables_scan_seek(&scan, 2, key, BTGreaterStrategyNumber, ForwardScanDirection);
		if (!tables_scan_next(&scan))
			break;
		key[1] = tables_scan_int(&scan, CHUNK_RUN);
		bytes += run_bytes(&scan, key, tables_scan_int(&scan, CHUNK_POSITION));
	}
	tables_scan_end(&scan);
	return bytes;
}
