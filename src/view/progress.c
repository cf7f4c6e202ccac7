/*
 * progress.c
 *	  How far a view has come, in stream_catalog.progress.
 *
 * Most steps only amend the last column of the view's row: see progress_changes.c.  Any other
 * deletes the row, and inserts a whole one under the step's number.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "storage/tables.h"
#include "view/progress_changes.h"

PG_FUNCTION_INFO_V1(progress_place);

void
progress_set_text(char *field, const char *text)
{
	strlcpy(field, text, pg_mbcliplen(text, (int) strlen(text), PROGRESS_TEXT_SIZE - 1) + 1);
}

/* Give "numbers" a new length, and return its items, whose values are then undefined. */
int64 *
progress_resize(Progress *progress, Numbers *numbers, int count)
{
	if (count == numbers->count)
		return numbers->items;
	if (numbers->items != NULL)
		pfree(numbers->items);
	*numbers = (Numbers){0};
	if (count > 0)
		*numbers = (Numbers){count, MemoryContextAlloc(progress->context, count * sizeof(int64))};
	return numbers->items;
}

void
progress_free(Progress *progress)
{
	progress_resize(progress, &progress->marks, 0);
	progress_resize(progress, &progress->horizons, 0);
	progress_resize(progress, &progress->counters, 0);
}

static Datum
make_array(const Numbers *numbers)
{
	return PointerGetDatum(construct_array((Datum *) numbers->items, numbers->count, INT8OID,
										   sizeof(int64), true, TYPALIGN_DOUBLE));
}

static void
read_array(Datum stored, Progress *progress, Numbers *numbers)
{
	ArrayType *array = DatumGetArrayTypeP(stored);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (ARR_HASNULL(array))
		bytes_corrupt();
	if (count > 0)
		memcpy(progress_resize(progress, numbers, count), ARR_DATA_PTR(array),
			   count * sizeof(int64));
}

static void
read_text(const TableScan *scan, int column, char *field)
{
	if (!scan->nulls[column])
		progress_set_text(field, TextDatumGetCString(scan->values[column]));
}

static bool
has_changes(const TableScan *scan)
{
	return RelationGetNumberOfAttributes(scan->table) > PROGRESS_CHANGES &&
		   !scan->nulls[PROGRESS_CHANGES];
}

/* Read all the columns but the changes. */
static void
read_base(const TableScan *scan, Progress *progress)
{
	progress->step = tables_scan_int(scan, PROGRESS_STEP);
	progress->filled = DatumGetBool(scan->values[PROGRESS_FILLED]);
	progress->position = tables_scan_int(scan, PROGRESS_POSITION);
	progress->clock = tables_scan_int(scan, PROGRESS_CLOCK);
	progress->begun = DatumGetBool(scan->values[PROGRESS_BEGUN]);
	read_array(scan->values[PROGRESS_MARKS], progress, &progress->marks);
	read_array(scan->values[PROGRESS_HORIZONS], progress, &progress->horizons);
	progress->due = tables_scan_int(scan, PROGRESS_DUE);
	progress->wanted = tables_scan_int(scan, PROGRESS_WANTED);
	progress->tally.sequence = tables_scan_int(scan, PROGRESS_SEQUENCE);
	progress->tally.rejects = tables_scan_int(scan, PROGRESS_REJECTS);
	progress->tally.late = tables_scan_int(scan, PROGRESS_LATE);
	progress->tally.failed = tables_scan_int(scan, PROGRESS_FAILED);
	progress->state_bytes = tables_scan_int(scan, PROGRESS_STATE_BYTES);
	read_array(scan->values[PROGRESS_COUNTERS], progress, &progress->counters);
	progress->behind = DatumGetBool(scan->values[PROGRESS_BEHIND]);
	progress->stopped = !scan->nulls[PROGRESS_STOPPED_AT_RESUME];
	progress->stopped_at_resume = DatumGetInt32(scan->values[PROGRESS_STOPPED_AT_RESUME]);
	read_text(scan, PROGRESS_WAITING_FOR, progress->waiting_for);
	read_text(scan, PROGRESS_LAST_ERROR, progress->last_error);

	/* The status functions read this table before ALTER EXTENSION has added the last columns. */
	progress->unconverted = true;
	if (RelationGetNumberOfAttributes(scan->table) < PROGRESS_COLUMNS)
		return;
	progress->repair = !scan->nulls[PROGRESS_REPAIR] && DatumGetBool(scan->values[PROGRESS_REPAIR]);
	if (!scan->nulls[PROGRESS_HELD])
		progress->held = tables_scan_int(scan, PROGRESS_HELD);
	if (!scan->nulls[PROGRESS_UNMATCHED])
		progress->tally.unmatched = tables_scan_int(scan, PROGRESS_UNMATCHED);
	if (!scan->nulls[PROGRESS_FILLED_AT])
		progress->filled_at = tables_scan_int(scan, PROGRESS_FILLED_AT);
	progress->unconverted = scan->nulls[PROGRESS_MANIFEST];
	if (!progress->unconverted)
		progress->store = (StoreMark){tables_scan_int(scan, PROGRESS_MANIFEST),
									  DatumGetInt32(scan->values[PROGRESS_TAIL])};
}

/* Begin a scan, and read the base from the view's row if it has one. */
static bool
find_row(TableScan *scan, int64 view, Snapshot snapshot, Progress *progress)
{
	progress_free(progress);
	*progress = (Progress){.context = progress->context,
						   .filled_at = TIME_MIN,
						   .position = TIME_MIN,
						   .clock = TIME_MIN,
						   .due = TIME_MAX,
						   .wanted = TIME_MAX,
						   .held = TIME_MAX,
						   .behind = true};
	tables_scan_begin(scan, TABLE_PROGRESS, snapshot);
	tables_scan_seek(scan, 1, &view, BTEqualStrategyNumber, BackwardScanDirection);
	if (!tables_scan_next(scan))
		return false;
	read_base(scan, progress);
	return true;
}

/* A view that has recorded nothing is at the beginning. */
void
progress_read(int64 view, Snapshot snapshot, Progress *progress)
{
	TableScan scan;

	if (find_row(&scan, view, snapshot, progress) && has_changes(&scan))
		progress_changes_apply(progress, scan.values[PROGRESS_CHANGES]);
	tables_scan_end(&scan);
}

/* The row whose base has all of a Progress, apart from the end of its store's tail */
static HeapTuple
form_row(const TableScan *scan, int64 view, const Progress *progress)
{
	Datum values[PROGRESS_COLUMNS] = {
		[PROGRESS_VIEW] = Int64GetDatum(view),
		[PROGRESS_STEP] = Int64GetDatum(progress->step),
		[PROGRESS_FILLED] = BoolGetDatum(progress->filled),
		[PROGRESS_POSITION] = TimestampTzGetDatum(progress->position),
		[PROGRESS_CLOCK] = TimestampTzGetDatum(progress->clock),
		[PROGRESS_BEGUN] = BoolGetDatum(progress->begun),
		[PROGRESS_HORIZONS] = make_array(&progress->horizons),
		[PROGRESS_DUE] = TimestampTzGetDatum(progress->due),
		[PROGRESS_WANTED] = TimestampTzGetDatum(progress->wanted),
		[PROGRESS_MARKS] = make_array(&progress->marks),
		[PROGRESS_SEQUENCE] = Int64GetDatum(progress->tally.sequence),
		[PROGRESS_REJECTS] = Int64GetDatum(progress->tally.rejects),
		[PROGRESS_LATE] = Int64GetDatum(progress->tally.late),
		[PROGRESS_FAILED] = Int64GetDatum(progress->tally.failed),
		[PROGRESS_STATE_BYTES] = Int64GetDatum(progress->state_bytes),
		[PROGRESS_COUNTERS] = make_array(&progress->counters),
		[PROGRESS_BEHIND] = BoolGetDatum(progress->behind),
		[PROGRESS_STOPPED_AT_RESUME] = Int32GetDatum(progress->stopped_at_resume),
		[PROGRESS_WAITING_FOR] = CStringGetTextDatum(progress->waiting_for),
		[PROGRESS_LAST_ERROR] = CStringGetTextDatum(progress->last_error),
		[PROGRESS_MANIFEST] = Int64GetDatum(progress->store.manifest),
		[PROGRESS_TAIL] = Int32GetDatum(progress->store.tail),
		[PROGRESS_REPAIR] = BoolGetDatum(progress->repair),
		[PROGRESS_HELD] = TimestampTzGetDatum(progress->held),
		[PROGRESS_UNMATCHED] = Int64GetDatum(progress->tally.unmatched),
		[PROGRESS_FILLED_AT] = TimestampTzGetDatum(progress->filled_at)};
	bool nulls[PROGRESS_COLUMNS] = {[PROGRESS_STOPPED_AT_RESUME] = !progress->stopped,
									[PROGRESS_WAITING_FOR] = progress->waiting_for[0] == '\0',
									[PROGRESS_LAST_ERROR] = progress->last_error[0] == '\0',
									[PROGRESS_MANIFEST] = progress->unconverted,
									[PROGRESS_CHANGES] = true};

	return heap_form_tuple(RelationGetDescr(scan->table), values, nulls);
}

/* Going on from an earlier step than the last would take its events a second time. */
static void
check_step(const TableScan *scan, Progress *base, int64 step)
{
	if (has_changes(scan))
		progress_changes_apply(base, scan->values[PROGRESS_CHANGES]);
	if (base->step >= step)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("another process has moved the view"));
	read_base(scan, base);
}

/* Store only changes in the scan's row, if applying them to *base gives the same as "whole". */
static bool
amend_row(TableScan *scan, Progress *base, Progress *progress, HeapTuple whole)
{
	Datum values[PROGRESS_COLUMNS];
	bool nulls[PROGRESS_COLUMNS];
	HeapTuple outcome;

	if (base->unconverted || !progress_changes_fit(base, progress))
		return false;
	memcpy(values, scan->values, sizeof(values));
	memcpy(nulls, scan->nulls, sizeof(nulls));
	values[PROGRESS_CHANGES] = progress_changes_encode(base, progress);
	nulls[PROGRESS_CHANGES] = false;

	progress_changes_apply(base, values[PROGRESS_CHANGES]);
	outcome = form_row(scan, tables_scan_int(scan, PROGRESS_VIEW), base);
	return outcome->t_len == whole->t_len &&
		   memcmp(outcome->t_data, whole->t_data, whole->t_len) == 0 &&
		   tables_scan_amend(scan, values, nulls);
}

void
progress_write(int64 view, Progress *progress)
{
	Progress base = {CurrentMemoryContext};
	Datum values[PROGRESS_COLUMNS];
	bool nulls[PROGRESS_COLUMNS];
	HeapTuple whole;
	TableScan scan;
	bool found;

	progress->step++;
	CommandCounterIncrement();
	if ((found = find_row(&scan, view, SnapshotSelf, &base)))
		check_step(&scan, &base, progress->step);
	whole = form_row(&scan, view, progress);
	if (!found || !amend_row(&scan, &base, progress, whole))
	{
		if (found)
			tables_scan_delete(&scan);
		heap_deform_tuple(whole, RelationGetDescr(scan.table), values, nulls);
		if (progress->store.end.size > 0)
		{
			values[PROGRESS_CHANGES] = progress_changes_encode(progress, progress);
			nulls[PROGRESS_CHANGES] = false;
		}
		tables_insert(TABLE_PROGRESS, values, nulls);
	}
	tables_scan_end(&scan);
}

/* Write the progress of a view that nothing holds up any more. */
void
progress_record_success(int64 view, Progress *progress)
{
	progress->stopped = false;
	progress->waiting_for[0] = progress->last_error[0] = '\0';
	progress_write(view, progress);
}

/* stream_catalog.place(view bigint): some columns of its row, with the changes applied */
Datum
progress_place(PG_FUNCTION_ARGS)
{
	Progress progress = {CurrentMemoryContext};
	TupleDesc columns;

	get_call_result_type(fcinfo, NULL, &columns);
	progress_read(PG_GETARG_INT64(0), GetActiveSnapshot(), &progress);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns),
											 (Datum[]){TimestampTzGetDatum(progress.position),
													   TimestampTzGetDatum(progress.due),
													   Int64GetDatum(progress.tally.sequence)},
											 (bool[3]){0}));
}
