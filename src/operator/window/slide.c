/*
 * slide.c
 *	  [RANGE d SLIDE s], where an aggregate keeps its events as panes.
 *
 * Each event is emitted once, as the clock passes it, and is never needed again.
 * The aggregate lets its panes into the window and out of it (operator/group/panes.c).
 * What remains to do here is to say which events are late, and at which instants the
 * window's contents change, just as range.c would.
 *
 * The window's note is the time of the latest event that has entered it.  The lead cursor
 * is not read: its time holds that of the latest event that will enter at the next
 * boundary, or TIME_MIN.  Both are stored with the window's marks.
 */
#include "postgres.h"

#include "operator/window/slide.h"

/*
 * Emit the events that will be in the window at some boundary.  "boundary" is the last one
 * that the clock has reached.
 */
static void
emit_events(Window *self, Event *events, int count, TimestampTz boundary)
{
	TimestampTz *waiting = &self->lead.after.time;
	TimestampTz entry = TIME_MIN;
	TimestampTz from = TIME_MAX;
	TimestampTz start = TIME_MAX;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		TimestampTz time = events[i].at.time;

		if (time < from || time >= entry)
		{
			from = boundary_floor(self->plan, time);
			entry = boundary_after(self->plan, time);
			start = range_start(self->plan, entry);
		}

		/* If the slide exceeds the range, some events are never in the window. */
		if (time < start)
			continue;
		events[kept++] = events[i];
		if (time >= boundary)
			*waiting = Max(*waiting, time);
		else
		{
			self->note = Max(self->note, time);
			self->base.dataflow->changed = true;
		}
	}
	if (kept > 0)
		operator_emit(&self->base, window_decode(self, events, kept, 1));
}

static void
slide_straggle(Window *self, Event *events, int count)
{
	TimestampTz boundary = boundary_floor(self->plan, self->clock);
	TimestampTz start = range_start(self->plan, boundary);
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		if (events[i].at.time < start)
			window_miss(self, &events[i]);
		else
			events[kept++] = events[i];
	}
	emit_events(self, events, kept, boundary);
}

static bool
holds_events(const Window *self)
{
	return self->note != TIME_MIN &&
		   self->note >= range_start(self->plan, boundary_floor(self->plan, self->clock));
}

static void
slide_move(Window *self, TimestampTz time)
{
	TimestampTz boundary = boundary_floor(self->plan, time);
	TimestampTz *waiting = &self->lead.after.time;
	int count;

	if (boundary > self->clock)
	{
		self->base.dataflow->changed |= holds_events(self) || *waiting != TIME_MIN;
		self->note = Max(self->note, *waiting);
		*waiting = TIME_MIN;
	}
	while ((count = cursor_read(&self->head, position_after(time), BATCH_ROWS, self->entering)) > 0)
		emit_events(self, self->entering, count, boundary);
}

/* The aggregate asks for the instants at which panes leave, but RSTREAM shows each slide. */
static TimestampTz
slide_next(Window *self, TimestampTz limit)
{
	if (self->lead.after.time != TIME_MIN ||
		(self->base.dataflow->plan->view->output == OUTPUT_RSTREAM && holds_events(self)))
		return boundary_after(self->plan, self->clock);
	return boundary_after(self->plan, window_next_event(self, limit));
}

static const WindowMethods slide_window_methods = {.size = sizeof(Window),
												   .first_note = TIME_MIN,
												   .straggle = slide_straggle,
												   .next = slide_next,
												   .move = slide_move,
												   .horizon = window_head};

Operator *
slide_window_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_create(dataflow, node, &slide_window_methods);
}
