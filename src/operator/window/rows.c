/*
 * rows.c
 *	  [ROWS n] and [ROWS n SLIDE m].
 *
 * The window is the events between the tail and the head.  While it is full,
 * the tail stays directly before its oldest event, so a straggler is late
 * exactly if it is behind the tail.
 *
 * With a slide, the events between the head and the lead wait until there are
 * m of them.  A straggler waits with them if it is ahead of the head, and
 * otherwise takes its place in the window at once.
 */
#include "postgres.h"

#include "dataflow/window.h"

typedef struct RowsWindow
{
	Window base; /* its note is the number of events that wait */
	int64 held;	 /* the number in the window */
} RowsWindow;

static bool
slides(const Window *self)
{
	return self->plan->slide > 1;
}

static void
rows_straggle(Window *base, Event *events, int count)
{
	((RowsWindow *) base)->held += window_push_stragglers(base, events, count, &base->note);
}

static void
evict(RowsWindow *self)
{
	Window *base = &self->base;

	self->held -=
		window_push_through(base, &base->tail, base->head.after, self->held - base->plan->size, -1);
}

/* Let up to "limit" events in. */
static void
admit(RowsWindow *self, TimestampTz time, int64 limit)
{
	Window *base = &self->base;
	int64 count;

	while ((count = window_push_through(base, &base->head, position_after(time),
										Min(limit, BATCH_ROWS), 1)) > 0)
	{
		limit -= count;
		self->held += count;
		evict(self);
	}
}

static void
rows_move(Window *base, TimestampTz time)
{
	RowsWindow *self = (RowsWindow *) base;
	int64 slide = base->plan->slide;
	int count;

	evict(self);
	if (!slides(base))
		admit(self, time, PG_INT64_MAX);
	else
	{
		while ((count =
					cursor_read(&base->lead, position_after(time), BATCH_ROWS, base->entering)) > 0)
			base->note += count;
		admit(self, time, base->note - base->note % slide);
		base->note %= slide;
	}

	if (self->held == base->plan->size)
	{
		base->tail.after = cursor_peek(&base->tail, base->head.after);
		base->tail.after.ordinal--;
	}
}

static TimestampTz
rows_next(Window *self, TimestampTz limit)
{
	return cursor_peek(slides(self) ? &self->lead : &self->head, position_after(limit)).time;
}

static void
rows_replay(Window *base)
{
	((RowsWindow *) base)->held = window_push_held(base);
}

static const WindowMethods rows_window_methods = {.size = sizeof(RowsWindow),
												  .straggle = rows_straggle,
												  .next = rows_next,
												  .move = rows_move,
												  .replay = rows_replay,
												  .horizon = window_tail};

Operator *
rows_window_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_create(dataflow, node, &rows_window_methods);
}
