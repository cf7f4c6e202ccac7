/*
 * hop.c
 *	  [TUMBLE d] and [HOP d EVERY s].
 *
 * Rows enter and never leave; the operators above drop a window's state when they are told that the
 * clock has passed its grace, or when stretches.c frees it.  A pane is the time between one
 * boundary, a start or an end, and the next: its events all fall in the same windows, and so make
 * one batch.
 *
 * The window's note is the time of the latest event that has entered.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "dataflow/stretches.h"
#include "dataflow/window.h"

typedef struct HopWindow
{
	Window base;
	TimestampTz expired;  /* as the operators above were last told */
	Stretches *stretches; /* NULL unless windows are freed; it may be another window's */
} HopWindow;

/*
 * The windows that end by this time are past their grace.  An early event does not bring that on.
 */
static TimestampTz
expired_through(const Window *self, TimestampTz view_clock)
{
	return dataflow_expired(self->base.dataflow, Min(self->clock, view_clock));
}

static TimestampTz
pane_end(const WindowNode *hop, TimestampTz time)
{
	return Min(boundary_after(hop, time), hop_first_end(hop, time));
}

static void
emit_in_window(Window *self, Batch *batch, TimestampTz end)
{
	int first_bound = self->plan->node.columns->natts - 2;
	TimestampTz start = hop_start(self->plan, end);

	for (int i = first_bound; i < first_bound + 2; i++)
		for (int row = 0; batch->values[i] != NULL && row < batch->nrows; row++)
		{
			batch->values[i][row] = TimestampTzGetDatum(i == first_bound ? start : end);
			batch->nulls[i][row] = false;
		}
	batch->section = end;
	batch->is_pane = false;

	/* For deferred events enter() has already set Dataflow.changed, as window_emit() would. */
	if (self->plan->deferred)
		operator_emit(&self->base, batch);
	else
		window_emit(self, batch);
}

/* Does a window still have its state, which an event is about to change? */
static bool
touch_window(Window *self, TimestampTz end)
{
	Stretches *stretches = ((HopWindow *) self)->stretches;

	return stretches == NULL ||
		   stretches_touch(stretches, hop_previous_end(self->plan, end - 1), end);
}

/* Emit events of one pane, in each of its windows that is not past its grace. */
static void
enter(Window *self, Event *events, int count)
{
	const WindowNode *hop = self->plan;
	TimestampTz time = events[0].at.time;
	TimestampTz clock = self->clock;
	TimestampTz first =
		hop_first_end(hop, Max(time, expired_through(self, self->base.dataflow->instant)));
	TimestampTz last = hop_last_end(hop, time);
	bool is_late = first > last;
	Batch *batch;

	/* If the hop exceeds the size, some events are in no window at all. */
	if (hop_first_end(hop, time) > last)
		return;
	for (TimestampTz end = first; hop->freed_with != NULL && end <= last;
		 end = hop_first_end(hop, end))
		is_late |= !touch_window(self, end);
	for (int i = 0; i < count; i++)
	{
		if (is_late)
			window_reject_late(self, &events[i]);
		if (first <= last)
			self->note = Max(self->note, events[i].at.time);
	}
	if (first > last)
		return;
	if (hop->deferred)
	{
		self->base.dataflow->changed = true;
		return;
	}

	batch = window_decode(self, events, count, 1);
	if (hop->panes && pane_end(hop, time) > clock)
	{
		batch->section = pane_end(hop, time);
		batch->is_pane = true;
		window_emit(self, batch);
		return;
	}
	for (TimestampTz end = first; end <= last; end = hop_first_end(hop, end))
		if (touch_window(self, end))
			emit_in_window(self, batch, end);
}

/* How many of the events, from the first on, are in the same pane */
static int
pane_length(const WindowNode *hop, const Event *events, int count)
{
	TimestampTz time = events[0].at.time;
	TimestampTz start = Max(boundary_floor(hop, time), hop_previous_end(hop, time));
	TimestampTz end = pane_end(hop, time);
	int length = 1;

	while (length < count && events[length].at.time >= start && events[length].at.time < end)
		length++;
	return length;
}

static void
hop_straggle(Window *self, Event *events, int count)
{
	for (int done = 0, length; done < count; done += length)
	{
		length = pane_length(self->plan, events + done, count - done);
		enter(self, events + done, length);
	}
}

/* The first end, after a time, of a window that may have events; or TIME_MAX */
static TimestampTz
next_end(const Window *self, TimestampTz after)
{
	TimestampTz end = after != TIME_MIN ? hop_first_end(self->plan, after) : TIME_MAX;

	return end != TIME_MAX && hop_start(self->plan, end) <= self->note ? end : TIME_MAX;
}

static void
emit_closed_window(Window *self, TimestampTz end)
{
	int count;

	self->tail.after = position_after(hop_start(self->plan, end) - 1);
	while ((count = cursor_read(&self->tail, position_after(end - 1), BATCH_ROWS, self->leaving)) >
		   0)
	{
		/* An event that fails in all its windows alike is reported only by the last of them. */
		for (int i = 0; i < count && self->plan->fails_alike; i++)
			self->leaving[i].rejected = hop_last_end(self->plan, self->leaving[i].at.time) != end;
		emit_in_window(self, window_decode(self, self->leaving, count, 1), end);
	}
}

/*
 * Move the clock, emit the deferred windows that end on the way, and advance the operators
 * above.
 */
static void
pass_time(Window *self, TimestampTz time)
{
	TimestampTz *clock = &self->clock;
	TimestampTz *expired = &((HopWindow *) self)->expired;

	if (time == *clock && expired_through(self, self->base.dataflow->instant) == *expired)
		return;
	while (self->plan->deferred && next_end(self, *clock) <= time)
		emit_closed_window(self, *clock = next_end(self, *clock));
	*clock = time;
	*expired = expired_through(self, self->base.dataflow->instant);
	operator_advance(&self->base, (Watermark){time, *expired});
}

static void
hop_move(Window *self, TimestampTz time)
{
	int count;

	while ((count = cursor_read(&self->head, position_after(time), BATCH_ROWS, self->entering)) > 0)
		for (int done = 0, length; done < count; done += length)
		{
			length = pane_length(self->plan, self->entering + done, count - done);
			pass_time(self, self->entering[done].at.time);
			enter(self, self->entering + done, length);
		}
	pass_time(self, time);
}

/*
 * When the grace of a window that has had events next ends: a final result appears, and state goes.
 */
static TimestampTz
next_expiry(const Window *self)
{
	const Dataflow *dataflow = self->base.dataflow;
	int64 grace = dataflow->plan->grace;

	if (grace == ENDLESS_GRACE)
		return TIME_MAX;
	return time_add(next_end(self, expired_through(self, dataflow->clock)), grace);
}

static TimestampTz
hop_next(Window *self, TimestampTz limit)
{
	TimestampTz event = window_next_event(self, limit);
	TimestampTz expiry = next_expiry(self);

	return Min(event, expiry);
}

static TimestampTz
hop_next_end(Window *self)
{
	TimestampTz event = window_next_event(self, TIME_MAX);
	TimestampTz expiry = next_expiry(self);

	return event != TIME_MAX ? Min(hop_first_end(self->plan, event), expiry) : expiry;
}

static Position
hop_horizon(const Window *self)
{
	TimestampTz clock = self->clock;

	if (!self->plan->deferred || clock == TIME_MIN)
		return window_head(self);
	return position_after(Min(clock, hop_start(self->plan, hop_first_end(self->plan, clock)) - 1));
}

static void
hop_prepare(Window *self)
{
	const PlanNode *freed_with = self->plan->freed_with;
	Stretches **stretches = &((HopWindow *) self)->stretches;
	ListCell *cell;

	foreach(cell, freed_with != NULL ? self->base.dataflow->operators : NIL)
	{
		const PlanNode *node = ((const Operator *) lfirst(cell))->node;

		if (node->kind != NODE_WINDOW || node->window->freed_with != freed_with)
			continue;
		if (lfirst(cell) == self)
			*stretches = stretches_create(&self->base, plan_keep_time(freed_with));
		else
			stretches_share(*stretches = ((HopWindow *) lfirst(cell))->stretches, &self->base);
		return;
	}
}

static void
hop_wall_tick(Operator *base, TimestampTz now)
{
	stretches_sweep(((HopWindow *) base)->stretches, now);
}

static TimestampTz
hop_wall_due(Operator *base)
{
	return stretches_due(((HopWindow *) base)->stretches, NULL);
}

static const OperatorMethods freeing_methods = {.wall_tick = hop_wall_tick,
												.wall_due = hop_wall_due};

static const WindowMethods hop_window_methods = {.size = sizeof(HopWindow),
												 .first_note = TIME_MIN,
												 .prepare = hop_prepare,
												 .straggle = hop_straggle,
												 .next = hop_next,
												 .next_end = hop_next_end,
												 .move = hop_move,
												 .horizon = hop_horizon};

Operator *
hop_window_create(Dataflow *dataflow, const PlanNode *node)
{
	WindowMethods *methods = palloc(sizeof(WindowMethods));

	*methods = hop_window_methods;
	if (node->window->freed_with != NULL)
		methods->as_operator = &freeing_methods;
	return window_create(dataflow, node, methods);
}
