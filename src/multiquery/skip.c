/*
 * skip.c
 *	  Skipping a slice that has nothing for an indexed view.
 *
 * A view that skips is not locked, entered or written.  Before its next turn it takes
 * all that it has skipped as one transaction without events.  If it is unloaded first,
 * it reads the skipped events from the log, and none of them matches.  So retention
 * keeps them, and the view gets a turn every so often to release them.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "multiquery/indexed.h"

#define MAX_SKIPPED_MICROSECONDS (10 * USECS_PER_SEC)

/* A view with a window also keeps its skipped events in the synopsis, so it may skip fewer. */
#define MAX_SKIPPED_EVENTS (8 * 1024 * 1024)
#define MAX_SKIPPED_WINDOW_EVENTS (512 * 1024)

/*
 * Can an indexed view skip at all?  Not if it logs its output or has a retention, since the
 * output's clock and the expiry of rows move with every event, matched or not.
 */
bool
skip_is_possible(const View *view)
{
	return indexed_view(view)->entry.matched.complete && !view->progress.behind &&
		   view->loaded.driver->begun && view->entry.kind == KIND_VIEW &&
		   view->output->readers == NIL && view->loaded.dataflow->plan->view->options.retention < 0;
}

/* Has any of a slice's transactions an event at or below the clock before it? */
bool
skip_finds_stragglers(const Source *source, Slice slice)
{
	TimestampTz clock =
		cut_totals_at(source->entry.id, GetActiveSnapshot(), source->step.taken).time.lead;

	for (int64 i = 0; i < slice.count; clock = slice.transactions[i++].time.lead)
		if (slice.transactions[i].events > 0 && slice.transactions[i].min_time <= clock)
			return true;
	return false;
}

/*
 * Has the window a matched event up to a time, which its WHERE may raise an error for?  Such
 * an event makes no instant, and so does not show in "wanted", but must be reported as the
 * clock passes it.
 */
static bool
may_report_by(const Driver *driver, TimestampTz time)
{
	const Window *window = driver->windows != NIL ? linitial(driver->windows) : NULL;

	return window != NULL && window->plan->filter_can_fail &&
		   matched_read(window->head.matched, window->head.after, position_after(time), 1,
						&(Event){0}) > 0;
}

/* Skip the slice that ends at an arrival time, unless its events or its clock affect the view. */
bool
skip_slice(View *view, Slice slice, TimestampTz until)
{
	const LogTransaction *last = &slice.transactions[slice.count - 1];
	IndexedView *indexed = indexed_view(view);
	const Driver *driver = view->loaded.driver;
	int64 next_event = last->first_event + last->events;
	Source *source = linitial(view->sources);
	LogTotals totals = cut_totals_after(last);
	TimestampTz reached =
		clock_reaches(driver->dataflow->plan->clock, view_window(view, 0)->plan->stream, &totals,
					  indexed->wanted);

	if (!skip_is_possible(view) || indexed->entry.matches > 0 ||
		indexed->wanted <= last->time.lead || reached <= until || view->progress.due <= until ||
		may_report_by(driver, driver->on_arrival ? until : last->time.lead) ||
		(source->step.stragglers && driver->windows != NIL && !driver->on_arrival) ||
		next_event - indexed->next_event >
			(driver->windows != NIL ? MAX_SKIPPED_WINDOW_EVENTS : MAX_SKIPPED_EVENTS))
		return false;
	view->loaded.skipped_to = until;
	indexed->skipped = (LogTransaction){.arrival = last->arrival,
										.first_event = next_event,
										.time = last->time,
										.previous_cut = last->previous_cut};
	view->progress.due = Min(view->progress.due, Min(reached, until + MAX_SKIPPED_MICROSECONDS));
	source->step.has_skipped = true;
	return true;
}

/* Move the view's driver past the slices that the view has skipped. */
void
skip_catch_up(View *view)
{
	IndexedView *indexed = indexed_view(view);

	Assert(view_is_entered(view));
	if (view->loaded.skipped_to <= view->progress.position)
		return;
	driver_offer(view->loaded.driver, ((const Source *) linitial(view->sources))->entry.id,
				 (Slice){&indexed->skipped, 1});
	driver_take(view->loaded.driver, view->loaded.skipped_to);
	view->progress.position = view->loaded.skipped_to;
}

/*
 * Record once, for all the source's running views, how far they have come.  Those that
 * skipped have written no progress of their own.
 */
void
skip_record(Source *source, TimestampTz until)
{
	Progress shared = {CurrentMemoryContext};

	if (!source->step.has_skipped)
		return;
	source->step.has_skipped = false;
	progress_read(progress_shared_id(source->entry.id), SnapshotSelf, &shared);
	shared.position = until;
	progress_write(progress_shared_id(source->entry.id), &shared);
}
