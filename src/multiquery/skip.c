/*
 * skip.c
 *	  Passing over a view that a slice has nothing for.
 *
 * Such a view is not locked, entered or written.  Before its next turn it takes
 * all that it was passed over for as one transaction without events.  If that is
 * forgotten it reads the same events again, to no effect; so the log is kept for
 * it, and it gets a turn every so often to let that go.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "view/view.h"

#define MAX_PASSED_MICROSECONDS (10 * USECS_PER_SEC)

/* A window keeps the synopsis from being trimmed too. */
#define MAX_PASSED_EVENTS (8 * 1024 * 1024)
#define MAX_PASSED_WINDOW_EVENTS (512 * 1024)

/* Might it be passed over?  A derived stream's clock, and a retention, go by every event. */
bool
skip_is_possible(const View *view)
{
	return view->routing.route != NULL && view->routing.route->matched.complete &&
		   !view->progress.behind && view->driver->begun && view->entry.kind == KIND_VIEW &&
		   view->output->readers == NIL && view->dataflow->plan->view->options.retention < 0;
}

/* Has any of a slice's transactions an event at or below the clock before it? */
bool
skip_finds_stragglers(const Source *source, Slice slice)
{
	TimestampTz clock = cut_totals_at(source->entry.id, GetActiveSnapshot(), source->taken).clock;

	for (int64 i = 0; i < slice.count; clock = slice.transactions[i++].clock)
		if (slice.transactions[i].events > 0 && slice.transactions[i].min_time <= clock)
			return true;
	return false;
}

/* An event that fails a window's WHERE makes no instant, but is reported as the clock passes it. */
static bool
may_report_by(const Driver *driver, TimestampTz time)
{
	const Window *window = driver->windows != NIL ? linitial(driver->windows) : NULL;

	return window != NULL && window->plan->filter_can_fail &&
		   matched_read(window->head.matched, window->head.after, position_after(time), 1,
						&(Event){0}) > 0;
}

/* Pass over a view up to an arrival, if the slice of its source that ends there allows it. */
bool
skip_slice(View *view, Slice slice, TimestampTz until)
{
	const LogTransaction *last = &slice.transactions[slice.count - 1];
	Routing *routing = &view->routing;
	const Driver *driver = view->driver;
	int64 next_event = last->first_event + last->events;
	Source *source = linitial(view->sources);

	if (!skip_is_possible(view) || routing->route->matches > 0 || routing->wanted <= last->clock ||
		view->progress.due <= until ||
		may_report_by(driver, driver->on_arrival ? until : last->clock) ||
		(source->stragglers && driver->windows != NIL && !driver->on_arrival) ||
		next_event - routing->next_event >
			(driver->windows != NIL ? MAX_PASSED_WINDOW_EVENTS : MAX_PASSED_EVENTS))
		return false;
	routing->passed = until;
	routing->skipped =
		(LogTransaction){.arrival = last->arrival, .first_event = next_event, .clock = last->clock};
	view->progress.due = Min(view->progress.due, until + MAX_PASSED_MICROSECONDS);
	source->has_passed = true;
	return true;
}

/* Have a view take what it was passed over for.  The caller has entered it. */
void
skip_catch_up(View *view)
{
	Routing *routing = &view->routing;

	if (routing->route == NULL || routing->passed <= view->progress.position)
		return;
	driver_offer(view->driver, ((const Source *) linitial(view->sources))->entry.id,
				 (Slice){&routing->skipped, 1});
	driver_take(view->driver, routing->passed);
	view->progress.position = routing->passed;
}

/* Note when time alone will give a view work, after a turn.  The caller has entered it. */
void
skip_note_turn(View *view)
{
	Routing *routing = &view->routing;

	if (routing->route == NULL)
		return;
	routing_trim(view);
	view->progress.due = driver_due(view->driver);
	routing->wanted = driver_wanted(view->driver);
	routing->next_event = routing->route->next_event;
}

/* Record how far a source's running views have come, for stream.views to show. */
void
skip_record(Source *source, TimestampTz until)
{
	Progress shared = {CurrentMemoryContext};

	if (!source->has_passed)
		return;
	source->has_passed = false;
	progress_read(progress_shared_id(source->entry.id), SnapshotSelf, &shared);
	shared.position = until;
	progress_write(progress_shared_id(source->entry.id), &shared);
}
