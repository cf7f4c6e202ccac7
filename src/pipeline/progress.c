/*
 * progress.c
 *	  How far a view has come, in stream_catalog.progress.
 *
 * Each step inserts a row and deletes the last.  The newest is found first
 * however many dead ones an old snapshot keeps, which would not be so for a
 * row that is updated.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "pipeline/progress.h"

void
progress_set_text(char *field, const char *text)
{
	strlcpy(field, text, pg_mbcliplen(text, (int) strlen(text), PROGRESS_TEXT_SIZE - 1) + 1);
}

static Datum
make_array(const void *numbers, int count)
{
	return PointerGetDatum(construct_array((Datum *) unconstify(void *, numbers), count, INT8OID,
										   sizeof(int64), true, TYPALIGN_DOUBLE));
}

/* Returns whether the array had any elements. */
static bool
read_array(Datum stored, void *numbers, int limit)
{
	ArrayType *array = DatumGetArrayTypeP(stored);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (ARR_HASNULL(array))
		bytes_corrupt();
	memcpy(numbers, ARR_DATA_PTR(array), Min(count, limit) * sizeof(int64));
	return count > 0;
}

static void
read_text(const TableScan *scan, int column, char *field)
{
	if (!scan->nulls[column])
		progress_set_text(field, TextDatumGetCString(scan->values[column]));
}

static void
read_row(const TableScan *scan, Progress *progress)
{
	progress->step = tables_scan_int(scan, PROGRESS_STEP);
	progress->filled = DatumGetBool(scan->values[PROGRESS_FILLED]);
	progress->position = tables_scan_int(scan, PROGRESS_POSITION);
	progress->window.visible.first = tables_scan_int(scan, PROGRESS_FIRST_EVENT);
	progress->window.visible.next = tables_scan_int(scan, PROGRESS_NEXT_EVENT);
	progress->window.clock = tables_scan_int(scan, PROGRESS_CLOCK);
	progress->window.begun = DatumGetBool(scan->values[PROGRESS_BEGUN]);
	progress->window.marked =
		read_array(scan->values[PROGRESS_MARKS], progress->window.marks, WINDOW_MARKS);
	progress->horizon = tables_scan_int(scan, PROGRESS_HORIZON);
	progress->due = tables_scan_int(scan, PROGRESS_DUE);
	progress->tally.sequence = tables_scan_int(scan, PROGRESS_SEQUENCE);
	progress->tally.rejects = tables_scan_int(scan, PROGRESS_REJECTS);
	progress->tally.late = tables_scan_int(scan, PROGRESS_LATE);
	progress->tally.failed = tables_scan_int(scan, PROGRESS_FAILED);
	progress->state_bytes = tables_scan_int(scan, PROGRESS_STATE_BYTES);
	read_array(scan->values[PROGRESS_COUNTERS], progress->counters, 2 * MAX_PLAN_NODES);
	progress->behind = DatumGetBool(scan->values[PROGRESS_BEHIND]);
	progress->stopped = !scan->nulls[PROGRESS_STOPPED_AT_RESUME];
	progress->stopped_at_resume = DatumGetInt32(scan->values[PROGRESS_STOPPED_AT_RESUME]);
	read_text(scan, PROGRESS_WAITING_FOR, progress->waiting_for);
	read_text(scan, PROGRESS_LAST_ERROR, progress->last_error);
}

/* A view that has recorded nothing is at the beginning. */
void
progress_read(int64 view, Snapshot snapshot, Progress *progress)
{
	TableScan scan;

	*progress = (Progress){.position = TIME_MIN,
						   .window.clock = TIME_MIN,
						   .horizon = TIME_MIN,
						   .due = TIME_MAX,
						   .behind = true};
	tables_scan_begin(&scan, TABLE_PROGRESS, snapshot);
	tables_scan_seek(&scan, 1, &view, BTEqualStrategyNumber, BackwardScanDirection);
	if (tables_scan_next(&scan))
		read_row(&scan, progress);
	tables_scan_end(&scan);
}

static int
count_operators(const Progress *progress)
{
	int count = 0;

	while (count < MAX_PLAN_NODES && progress->counters[count].bytes > 0)
		count++;
	return count;
}

void
progress_write(int64 view, Progress *progress)
{
	const WindowProgress *window = &progress->window;
	Datum values[PROGRESS_COLUMNS] = {
		[PROGRESS_VIEW] = Int64GetDatum(view),
		[PROGRESS_STEP] = Int64GetDatum(progress->step + 1),
		[PROGRESS_FILLED] = BoolGetDatum(progress->filled),
		[PROGRESS_POSITION] = TimestampTzGetDatum(progress->position),
		[PROGRESS_FIRST_EVENT] = Int64GetDatum(window->visible.first),
		[PROGRESS_NEXT_EVENT] = Int64GetDatum(window->visible.next),
		[PROGRESS_CLOCK] = TimestampTzGetDatum(window->clock),
		[PROGRESS_BEGUN] = BoolGetDatum(window->begun),
		[PROGRESS_HORIZON] = TimestampTzGetDatum(progress->horizon),
		[PROGRESS_DUE] = TimestampTzGetDatum(progress->due),
		[PROGRESS_MARKS] = make_array(window->marks, window->marked ? WINDOW_MARKS : 0),
		[PROGRESS_SEQUENCE] = Int64GetDatum(progress->tally.sequence),
		[PROGRESS_REJECTS] = Int64GetDatum(progress->tally.rejects),
		[PROGRESS_LATE] = Int64GetDatum(progress->tally.late),
		[PROGRESS_FAILED] = Int64GetDatum(progress->tally.failed),
		[PROGRESS_STATE_BYTES] = Int64GetDatum(progress->state_bytes),
		[PROGRESS_COUNTERS] = make_array(progress->counters, 2 * count_operators(progress)),
		[PROGRESS_BEHIND] = BoolGetDatum(progress->behind),
		[PROGRESS_STOPPED_AT_RESUME] = Int32GetDatum(progress->stopped_at_resume),
		[PROGRESS_WAITING_FOR] = CStringGetTextDatum(progress->waiting_for),
		[PROGRESS_LAST_ERROR] = CStringGetTextDatum(progress->last_error)};
	bool nulls[PROGRESS_COLUMNS] = {[PROGRESS_STOPPED_AT_RESUME] = !progress->stopped,
									[PROGRESS_WAITING_FOR] = progress->waiting_for[0] == '\0',
									[PROGRESS_LAST_ERROR] = progress->last_error[0] == '\0'};

	tables_delete(TABLE_PROGRESS, 2, (int64[]){view, progress->step++}, BTEqualStrategyNumber);
	tables_insert(TABLE_PROGRESS, values, nulls);
}
