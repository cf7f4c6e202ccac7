/*
 * replacement.c
 *	  Reading and writing stream_catalog.replacement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "codec/bytes.h"
#include "storage/inputs.h"
#include "storage/replacement.h"
#include "storage/tables.h"

static void
read_row(const TableScan *scan, Replacement *replacement)
{
	ArrayType *sources = DatumGetArrayTypePCopy(scan->values[REPLACEMENT_SOURCES]);

	if (ARR_HASNULL(sources))
		bytes_corrupt();
	replacement->method = DatumGetChar(scan->values[REPLACEMENT_TRANSFER]);
	replacement->sealed = tables_scan_int(scan, REPLACEMENT_SEALED);
	replacement->mixed = DatumGetBool(scan->values[REPLACEMENT_MIXED]);
	replacement->old_columns = DatumGetInt32(scan->values[REPLACEMENT_OLD_COLUMNS]);
	replacement->stale_from = DatumGetInt32(scan->values[REPLACEMENT_STALE_FROM]);
	replacement->position = tables_scan_int(scan, REPLACEMENT_POSITION);
	replacement->at_mark = DatumGetBool(scan->values[REPLACEMENT_AT_MARK]);
	replacement->kept_through = tables_scan_int(scan, REPLACEMENT_KEPT_THROUGH);
	replacement->bound_column = DatumGetInt32(scan->values[REPLACEMENT_BOUND_COLUMN]);
	replacement->bound_limit = tables_scan_int(scan, REPLACEMENT_BOUND_LIMIT);
	if (RelationGetNumberOfAttributes(scan->table) > REPLACEMENT_CLOCK &&
		!scan->nulls[REPLACEMENT_CLOCK])
		replacement->clock = tables_scan_int(scan, REPLACEMENT_CLOCK);
	replacement->refresh = RelationGetNumberOfAttributes(scan->table) > REPLACEMENT_REFRESH &&
						   !scan->nulls[REPLACEMENT_REFRESH] &&
						   DatumGetBool(scan->values[REPLACEMENT_REFRESH]);
	replacement->nsources = ArrayGetNItems(ARR_NDIM(sources), ARR_DIMS(sources)) / 2;
	replacement->sources = (OldSource *) ARR_DATA_PTR(sources);
}

/* A view that was never changed has nothing to do. */
Replacement
replacement_read(int64 view, Snapshot snapshot)
{
	Replacement replacement = {.view = view,
							   .method = REPLACE_DONE,
							   .sealed = TIME_MIN,
							   .clock = TIME_MAX,
							   .kept_through = TIME_MIN};
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REPLACEMENT, snapshot);
	tables_scan_seek(&scan, 1, &view, BTEqualStrategyNumber, ForwardScanDirection);
	if (tables_scan_next(&scan))
		read_row(&scan, &replacement);
	tables_scan_end(&scan);
	return replacement;
}

void
replacement_write(const Replacement *replacement)
{
	Datum values[REPLACEMENT_COLUMNS] = {
		[REPLACEMENT_VIEW] = Int64GetDatum(replacement->view),
		[REPLACEMENT_TRANSFER] = CharGetDatum((char) replacement->method),
		[REPLACEMENT_SEALED] = TimestampTzGetDatum(replacement->sealed),
		[REPLACEMENT_MIXED] = BoolGetDatum(replacement->mixed),
		[REPLACEMENT_OLD_COLUMNS] = Int32GetDatum(replacement->old_columns),
		[REPLACEMENT_STALE_FROM] = Int32GetDatum(replacement->stale_from),
		[REPLACEMENT_POSITION] = TimestampTzGetDatum(replacement->position),
		[REPLACEMENT_AT_MARK] = BoolGetDatum(replacement->at_mark),
		[REPLACEMENT_KEPT_THROUGH] = TimestampTzGetDatum(replacement->kept_through),
		[REPLACEMENT_BOUND_COLUMN] = Int32GetDatum(replacement->bound_column),
		[REPLACEMENT_BOUND_LIMIT] = TimestampTzGetDatum(replacement->bound_limit),
		[REPLACEMENT_CLOCK] = TimestampTzGetDatum(replacement->clock),
		[REPLACEMENT_REFRESH] = BoolGetDatum(replacement->refresh),
		[REPLACEMENT_SOURCES] = PointerGetDatum(
			construct_array((Datum *) replacement->sources, 2 * replacement->nsources, INT8OID,
							sizeof(int64), true, TYPALIGN_DOUBLE))};

	replacement_remove(replacement->view);
	tables_insert(TABLE_REPLACEMENT, values, (bool[REPLACEMENT_COLUMNS]){0});
	CommandCounterIncrement();
}

void
replacement_remove(int64 view)
{
	tables_delete(TABLE_REPLACEMENT, 1, &view, BTEqualStrategyNumber);
}

/* NULL if the view did not read the source before */
const OldSource *
replacement_old_source(const Replacement *replacement, int64 source)
{
	for (int i = 0; i < replacement->nsources; i++)
		if (replacement->sources[i].id == source)
			return &replacement->sources[i];
	return NULL;
}

/* Has some view yet to be rebuilt from a source?  This is as of now, whatever our snapshot. */
bool
replacement_needs_events(int64 source)
{
	bool needed = false;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REPLACEMENT, SnapshotSelf);
	tables_scan_seek(&scan, 0, NULL, BTEqualStrategyNumber, ForwardScanDirection);
	while (!needed && tables_scan_next(&scan))
		needed = DatumGetChar(scan.values[REPLACEMENT_TRANSFER]) == REPLACE_REBUILD &&
				 inputs_find(inputs_of_view(tables_scan_int(&scan, REPLACEMENT_VIEW), SnapshotSelf),
							 source, NULL) != NULL;
	tables_scan_end(&scan);
	return needed;
}
