/*
 * retry.c
 *	  Giving a view that appends the events that it had rejected.
 *
 * A refresh fills such a view again and appends nothing for that.  The rejected events are held
 * back from the fill, so that the operators come to where the appended rows left off.  The events
 * are then pushed as stragglers, and the output appends whatever they change.  Their rejects are
 * deleted, and one that is rejected again gets a new one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "dataflow/driver_input.h"
#include "dataflow/instants.h"
#include "dataflow/reject.h"
#include "dataflow/retry.h"
#include "plan/compare.h"

/* The ordinals of the events that are held back from one window, in order */
typedef struct Retry
{
	int64 count;
	int64 *ordinals;
} Retry;

static int
compare_ordinals(const void *left, const void *right)
{
	int64 a = *(const int64 *) left;
	int64 b = *(const int64 *) right;

	return (a > b) - (a < b);
}

static bool
is_held(const Retry *retry, const Event *event)
{
	return bsearch(&event->at.ordinal, retry->ordinals, retry->count, sizeof(int64),
				   compare_ordinals) != NULL;
}

/*
 * A window on arrival time takes no stragglers, and a sequence would find each one late.  If a
 * stream is read twice, its event may have counted in one of the two places.
 */
static bool
can_retry(const Driver *driver, const Window *window)
{
	const ViewPlan *plan = driver->dataflow->plan;
	ListCell *cell;

	foreach(cell, plan->windows)
		if (lfirst(cell) != window->plan &&
			((const WindowNode *) lfirst(cell))->stream->id == window->plan->stream->id)
			return false;
	return (window->methods == NULL || !driver->on_arrival) && !plan_has_sequences(plan);
}

/* Hold back the rejected events of a window that are retained and had arrived by "start". */
static void
hold_back(Window *window, TimestampTz start)
{
	Dataflow *dataflow = window->base.dataflow;
	int64 source = window->plan->stream->id;
	int64 trimmed = cut_trimmed(source, GetActiveSnapshot()).events;
	int64 first = Max(trimmed, window->plan->stream->edition.first_event);
	int64 next = cut_totals_at(source, GetActiveSnapshot(), start).events;
	int64 capacity = BATCH_ROWS;
	MemoryContext caller = MemoryContextSwitchTo(window->base.context);
	Retry *retry = window->retry = palloc0(sizeof(Retry));
	TableScan scan;

	retry->ordinals = palloc(capacity * sizeof(int64));
	if (window->methods != NULL)
		window_require_filter(window);
	MemoryContextSwitchTo(caller);

	CommandCounterIncrement();
	tables_scan_begin(&scan, TABLE_REJECT, SnapshotSelf);
	tables_scan_seek(&scan, 1, &dataflow->view, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		int64 ordinal = tables_scan_int(&scan, REJECT_ORDINAL);

		if (scan.nulls[REJECT_ORDINAL] || tables_scan_int(&scan, REJECT_SOURCE) != source ||
			ordinal < first || ordinal >= next)
			continue;
		if (retry->count == capacity)
			retry->ordinals = repalloc_huge(retry->ordinals, (capacity *= 2) * sizeof(int64));
		retry->ordinals[retry->count++] = ordinal;
		reject_forget(dataflow, &scan);
	}
	tables_scan_end(&scan);
	qsort(retry->ordinals, retry->count, sizeof(int64), compare_ordinals);
}

/* Call this before driver_fill(), and retry_push_held() after it. */
void
retry_hold_back(const Driver *driver, TimestampTz start)
{
	ListCell *cell;

	foreach(cell, list_concat_copy(driver->windows, driver->streams))
		if (driver->dataflow->tally->rejects > 0 && can_retry(driver, lfirst(cell)))
			hold_back(lfirst(cell), start);
}

/* Move the events that are not held back to the front, and return their number. */
int
retry_drop_held(const Window *window, Event *events, int count)
{
	int kept = 0;

	if (window->retry == NULL)
		return count;
	for (int i = 0; i < count; i++)
		if (!is_held(window->retry, &events[i]))
			events[kept++] = events[i];
	return kept;
}

static void
push_event(Driver *driver, Window *window, Event *event)
{
	/* The window's own cursor has yet to come to such an event. */
	if (window->methods != NULL && event->at.time > window->clock)
		return;
	instant_begin(driver, driver->time);
	if (window->methods == NULL)
		window_push(window, event, 1, 1);
	else
		window->methods->straggle(window, event, window_filter(window, event, 1, true));
}

static void
push_held(Driver *driver, Window *window, const Retry *retry)
{
	CutReader *cuts = cut_reader_begin(window->plan->stream->id, GetActiveSnapshot(), TIME_MIN);
	LogReader *reader = driver_reader(&window->log_input);
	const LogTransaction *transaction;
	int64 done = 0;

	while (done < retry->count && (transaction = cut_reader_next(cuts)) != NULL)
	{
		int64 next = transaction->first_event + transaction->events;
		Event *events;
		int count;

		if (retry->ordinals[done] >= next)
			continue;
		log_reader_seek(reader, transaction, TIME_MIN, TIME_MAX);
		while ((count = log_reader_next(reader, &events)) > 0)
			for (int i = 0; i < count; i++)
				if (is_held(retry, &events[i]))
					push_event(driver, window, &events[i]);
		while (done < retry->count && retry->ordinals[done] < next)
			done++;
	}
	cut_reader_end(cuts);
}

/* Push the events that were held back, as one instant at the clock. */
void
retry_push_held(Driver *driver)
{
	bool pushed = false;
	ListCell *cell;

	foreach(cell, list_concat_copy(driver->windows, driver->streams))
	{
		Window *window = lfirst(cell);
		Retry *retry = window->retry;

		if (retry == NULL)
			continue;

		/* If the view still awaits a clock, driver_prime() will push the events. */
		if (retry->count > 0 && (driver->primed || driver->time != TIME_MIN))
		{
			if (!driver->primed)
				driver_prime(driver);
			window->retry = NULL;
			push_held(driver, window, retry);
			pushed = true;
		}
		window->retry = NULL;
		pfree(retry->ordinals);
		pfree(retry);
	}
	if (pushed && driver->windows != NIL)
		instant_move_windows(driver, driver->time);
	if (pushed)
		instant_end(driver);
}
