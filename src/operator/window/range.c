/*
 * range.c
 *	  [RANGE d], [RANGE d SLIDE s], [UNBOUNDED], [SINCE t] and [BETWEEN t AND u].
 *
 * The window is the events between two cursors, whose places follow from the
 * time alone.  An aggregate can mostly do without them: see slide.c.
 */
#include "postgres.h"

#include "operator/window/slide.h"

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
next_change(Window *self, TimestampTz limit)
{
	const WindowNode *plan = self->plan;
	TimestampTz entry = window_next_event(self, limit);
	TimestampTz oldest =
		is_unbounded(self) ? TIME_MAX : oldest_time(self, range_start(plan, limit));
	TimestampTz exit = plan->slide == 0 ? range_expiry(plan, oldest) : range_exit(plan, oldest);

	if (plan->slide != 0)
		entry = boundary_after(plan, entry);
	return Min(entry, exit);
}

static TimestampTz
range_next(Window *self, TimestampTz limit)
{
	/* RSTREAM also shows each slide of a window that is not empty. */
	if (self->plan->slide != 0 && self->base.dataflow->plan->view->output == OUTPUT_RSTREAM &&
		oldest_time(self, TIME_MAX) != TIME_MAX)
		return boundary_after(self->plan, self->clock);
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
	Position lower = position_after(range_start(self->plan, boundary) - 1);
	Position upper = position_after(boundary - 1);

	if (!position_before(self->head.after, upper))
		return;
	self->base.dataflow->changed |=
		self->base.dataflow->exact && oldest_time(self, TIME_MAX) != TIME_MAX;

	/* If the slide exceeds the range, some events are never in the window. */
	leave_through(self, position_before(lower, self->head.after) ? lower : self->head.after);

	/* A fill may have put the tail further on already: see dataflow/fill_skip.c. */
	if (position_before(self->tail.after, lower))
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
		slide_to(self, boundary_floor(self->plan, time));
		return;
	}

	/* Rows leave as others enter, so a long move needs no more state. */
	while ((count = cursor_read(&self->head, position_after(time), BATCH_ROWS, self->entering)) > 0)
	{
		window_push(self, self->entering, count, 1);
		if (!is_unbounded(self))
			leave_through(
				self, position_after(range_start(self->plan, self->entering[count - 1].at.time)));
	}
	if (!is_unbounded(self))
		leave_through(self, position_after(range_start(self->plan, time)));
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

static const WindowMethods range_window_methods = {.size = sizeof(Window),
												   .straggle = range_straggle,
												   .next = range_next,
												   .move = range_move,
												   .replay = range_replay,
												   .horizon = range_horizon};

Operator *
range_window_create(Dataflow *dataflow, const PlanNode *node)
{
	if (node->window->panes)
		return slide_window_create(dataflow, node);
	return window_create(dataflow, node, &range_window_methods);
}
