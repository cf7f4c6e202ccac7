/*
 * handover.c
 *	  Telling the trigger worker how far it may go.
 *
 * A derived stream's events have the arrival time of what caused them, but are written
 * later.  So triggers must not pass a view that has yet to send them events.  They do
 * pass a view that is paused or has failed.
 */
#include "postgres.h"

#include "scheduler/scheduler.h"
#include "wakeup/wakeup.h"

/* An arrival time through which a source's log is whole */
static TimestampTz
whole_through(const Source *source, TimestampTz head)
{
	const View *view = source->producer;
	TimestampTz through = head;
	ListCell *cell;

	if (view != NULL && !source->schedule->pipeline->ours)
		return TIME_MIN;
	if (view == NULL || !view_can_run(view))
		return head;
	if (view_has_work(view, head))
		through = view->progress.filled ? view->progress.position : time_add(view->start, -1);
	foreach(cell, view->sources)
	{
		TimestampTz upstream = whole_through(lfirst(cell), head);

		through = Min(through, upstream);
	}
	return through;
}

/* Wake the trigger worker if there is news for it.  "head" is the time of a committed cut. */
void
handover_to_triggers(Scheduler *self, TimestampTz head, bool definitions_changed)
{
	const Graph *graph = &self->graph;
	TimestampTz newest = TIME_MIN;
	TimestampTz horizon = head;
	ListCell *cell;

	if (this_worker.number != 0 || (graph->triggered == NIL && !definitions_changed))
		return;
	foreach(cell, graph->triggered)
	{
		const Source *source = lfirst(cell);
		TimestampTz through = whole_through(source, head);

		newest = Max(newest, source->totals.arrival);
		horizon = Min(horizon, through);
	}
	horizon = Min(horizon, newest);
	if (horizon != self->horizon || definitions_changed)
		wakeup_triggers(self->horizon = horizon, graph->triggered != NIL);
}
