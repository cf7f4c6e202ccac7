/*
 * range.c
 *	  [RANGE d], [RANGE d SLIDE s] and [UNBOUNDED].
 *
 * The window is the events between two cursors, whose places follow from the
 * time alone.
 */
#include "postgres.h"

#include "window/window.h"

static bool
is_unbounded(const Window *self)
{
	return self->plan->kind == WINDOW_UNBOUNDED;
}

static void
range_straggle(Window *self, Event *events, int count)
{
	int64 ahead = 0; /* with a slide, these wait for the head like any others */

	window_push_stragglers(self, events, count, &ahead);
}

/* The time of the oldest event in the window, if that is no later than a limit */
static TimestampTz
oldest_time(Window *self, TimestampTz limit)
{
	Position through = position_after(limit);

	return cursor_peek(&self->tail,
					   position_before(through, self->head.after) ? through : self->head.after)
		.time;
}

static TimestampTz
boundary_after(const Window *self, TimestampTz time)
{
	return time_add(time_floor(time, self->plan->slide), self->plan->slide);
}

static TimestampTz
next_change(Window *self, TimestampTz limit)
{
	TimestampTz entry = window_next_event(self, limit);
	TimestampTz exit =
		is_unbounded(self)
			? TIME_MAX
			: time_add(oldest_time(self, time_add(limit, -self->plan->size)), self->plan->size);

	return self->plan->slide != 0 ? boundary_after(self, Min(entry, exit)) : Min(entry, exit);
}

static TimestampTz
range_next(Window *self, TimestampTz limit)
{
	/* RSTREAM also shows each slide of a window that is not empty. */
	if (self->plan->slide != 0 && self->base.runtime->plan->view->output == OUTPUT_RSTREAM &&
		oldest_time(self, TIME_MAX) != TIME_MAX)
		return boundary_after(self, self->clock);
	return next_change(self, limit);
}

static void
leave_through(Window *self, Position through)
{
	window_push_through(self, &self->tail, through, PG_INT64_MAX, -1);
}

static void
slide_to(Window *self, TimestampTz boundary)
{
	Position lower = position_after(boundary - self->plan->size - 1);
	Position upper = position_after(boundary - 1);

	if (!position_before(self->head.after, upper))
		return;
	self->base.runtime->changed |=
		self->base.runtime->exact && oldest_time(self, TIME_MAX) != TIME_MAX;

	/* If the slide exceeds the range, some events are never in the window. */
	leave_through(self, position_before(lower, self->head.after) ? lower : self->head.after);
	self->tail.after = lower;
	if (position_before(self->head.after, lower))
		self->head.after = lower;
	window_push_through(self, &self->head, upper, PG_INT64_MAX, 1);
}

static void
range_move(Window *self, TimestampTz time)
{
	TimestampTz boundary;
	int count;

	if (self->plan->slide != 0)
	{
		while ((boundary = next_change(self, time)) <= time)
			slide_to(self, boundary);
		slide_to(self, time_floor(time, self->plan->slide));
		return;
	}

	/* Rows leave as others enter, so a long move needs no more state. */
	while ((count = cursor_read(&self->head, position_after(time), BATCH_ROWS, self->entering)) > 0)
	{
		window_push(self, self->entering, count, 1);
		if (!is_unbounded(self))
			leave_through(self,
						  position_after(self->entering[count - 1].at.time - self->plan->size));
	}
	if (!is_unbounded(self))
		leave_through(self, position_after(time - self->plan->size));
}

static void
range_replay(Window *self)
{
	if (!is_unbounded(self))
		window_push_held(self);
}

static Position
range_horizon(const Window *self)
{
	return is_unbounded(self) ? window_head(self) : window_tail(self);
}

const WindowMethods range_window = {.size = sizeof(Window),
									.straggle = range_straggle,
									.next = range_next,
									.move = range_move,
									.replay = range_replay,
									.horizon = range_horizon};
