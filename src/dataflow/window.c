/*
 * window.c
 *	  What all kinds of window share: decoding events, and pushing them on.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "dataflow/window.h"
#include "log/decode.h"

/* Nothing is pushed to a window; driver.c drives it. */
static const OperatorMethods no_methods;

Operator *
window_create(Dataflow *dataflow, const PlanNode *node, const WindowMethods *methods)
{
	const WindowNode *plan = (const WindowNode *) node;
	Synopsis *synopsis = dataflow->synopses[node->number];
	Window *self = (Window *) operator_create(
		dataflow, node,
		methods != NULL && methods->as_operator != NULL ? methods->as_operator : &no_methods,
		methods != NULL ? methods->size : sizeof(Window));

	self->log_input.layout = plan->stream;
	self->methods = methods;
	self->plan = plan;
	self->oldest = -1;
	self->clock = TIME_MIN;
	self->pushed_through = TIME_MAX;
	self->totals = NO_TOTALS;
	self->output = batch_create(node->columns->natts, plan->used);
	self->last_column = bms_prev_member(plan->used, -1);
	self->output->events = palloc(BATCH_ROWS * sizeof(Event *));
	if (methods == NULL)
		return &self->base;

	cursor_init(&self->head, synopsis, &self->visible, POSITION_MIN);
	cursor_init(&self->tail, synopsis, &self->visible, POSITION_MIN);
	cursor_init(&self->lead, synopsis, &self->visible, POSITION_MIN);
	window_filter_cursors(self);
	self->takes_early = plan_takes_early_events(dataflow->plan, plan);
	self->note = methods->first_note;
	if (methods->prepare != NULL)
		methods->prepare(self);
	return &self->base;
}

/* A stream without a window has no methods: the driver pushes its events as they arrive. */
Operator *
unwindowed_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_create(dataflow, node, NULL);
}

/* Decode further columns, for another view that shares the window. */
void
window_use_columns(Window *self, const Bitmapset *columns)
{
	WindowNode *plan = self->plan->node.window;
	MemoryContext caller = MemoryContextSwitchTo(self->base.context);

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		if (!bms_is_member(i, plan->used))
		{
			plan->used = bms_add_member(plan->used, i);
			self->last_column = Max(self->last_column, i);
			self->output->values[i] = palloc(BATCH_ROWS * sizeof(Datum));
			self->output->nulls[i] = palloc(BATCH_ROWS * sizeof(bool));
		}
	MemoryContextSwitchTo(caller);
}

/* Decode some of the stream's columns no more, since helpers will. */
void
window_skip_columns(Window *self, const Bitmapset *columns)
{
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		self->output->values[i] = NULL;
	self->last_column = self->plan->stream->codec->ncolumns - 1;
	while (self->last_column >= 0 && self->output->values[self->last_column] == NULL)
		self->last_column--;
}

/* The order of these fields is a stored format. */
#define MARKS_OF(self) \
	{ \
		&(self)->visible.first, &(self)->visible.next, &(self)->totals.time.clock, \
			&(self)->head.after.time, &(self)->head.after.ordinal, &(self)->tail.after.time, \
			&(self)->tail.after.ordinal, &(self)->lead.after.time, &(self)->lead.after.ordinal, \
			&(self)->note \
	}

void
window_save_marks(const Window *self, int64 *marks)
{
	const int64 *fields[WINDOW_MARKS] = MARKS_OF(self);

	for (int i = 0; i < WINDOW_MARKS; i++)
		marks[i] = *fields[i];
}

void
window_restore_marks(Window *self, const int64 *marks)
{
	int64 *fields[WINDOW_MARKS] = MARKS_OF(self);

	for (int i = 0; i < WINDOW_MARKS; i++)
		*fields[i] = marks[i];
}

/* The window will never again read an event at or before this position. */
Position
window_horizon(const Window *self)
{
	return self->methods != NULL ? self->methods->horizon(self) : POSITION_MAX;
}

/* About how many of its stream's events lie within a sliding window, taken by it or not */
int64
window_span(Window *self)
{
	if (self->oldest < 0)
		self->oldest = self->visible.next;
	return self->visible.next - self->oldest;
}

void
window_reject_late(Window *self, const Event *event)
{
	reject_late(self->base.dataflow, self->plan->stream, event);
}

/*
 * A straggler is older than all that a sliding window holds.  That leaves the result right, so the
 * event counts as late only if the instants that it has missed would have shown, or a grace says
 * so.
 */
void
window_miss(Window *self, const Event *event)
{
	const ViewDef *view = self->base.dataflow->plan->view;

	if (!viewdef_corrects(view) || view->options.has_grace)
		window_reject_late(self, event);
}

/* The weight is the column after the stream's own. */
static void
decode_weights(const RowCodec *codec, const Event *events, int count, Batch *batch)
{
	Datum *values = batch->values[codec->ncolumns];

	for (int row = 0; values != NULL && row < count; row++)
	{
		values[row] = Float8GetDatum((float8) event_weight(&events[row], codec));
		batch->nulls[codec->ncolumns][row] = false;
	}
}

/* Decode the columns in use.  The batch lasts until the next is decoded. */
Batch *
window_decode(Window *self, Event *events, int count, int weight)
{
	Batch *batch = self->output;
	MemoryContext caller;

	Assert(count <= BATCH_ROWS);
	Assert(weight == 1 || weight == -1);
	MemoryContextReset(self->base.scratch);
	caller = MemoryContextSwitchTo(self->base.scratch);
	for (int row = 0; row < count; row++)
	{
		batch->events[row] = &events[row];
		batch->weights[row] = weight;
	}
	events_decode(self->plan->stream->codec, events, count, self->last_column, batch->values,
				  batch->nulls);
	decode_weights(self->plan->stream->codec, events, count, batch);
	batch->nrows = count;
	MemoryContextSwitchTo(caller);
	return batch;
}

void
window_emit(Window *self, const Batch *batch)
{
	self->base.dataflow->changed |= batch->nrows > 0;
	operator_emit(&self->base, batch);
}

void
window_push(Window *self, Event *events, int count, int weight)
{
	if (count == 0)
		return;
	if (weight < 0 || self->oldest < 0)
		self->oldest = events[0].at.ordinal;
	window_emit(self, window_decode(self, events, count, weight));
}

/* Move a cursor over up to "limit" events, push them, and return their number. */
int64
window_push_through(Window *self, Cursor *cursor, Position through, int64 limit, int weight)
{
	Event *events = weight > 0 ? self->entering : self->leaving;
	int64 total = 0;
	int count;

	while (total < limit &&
		   (count = cursor_read(cursor, through, (int) Min(limit - total, BATCH_ROWS), events)) > 0)
	{
		window_push(self, events, count, weight);
		total += count;
	}
	return total;
}

/* Push the events between the tail and the head, and return their number. */
int64
window_push_held(Window *self)
{
	Position tail = self->tail.after;
	int64 count = window_push_through(self, &self->tail, self->head.after, PG_INT64_MAX, 1);

	self->tail.after = tail;
	return count;
}

/*
 * Push the stragglers that fall between the tail and the head, and return
 * their number.  Those behind the tail are missed; *ahead counts the others.
 */
int
window_push_stragglers(Window *self, Event *events, int count, int64 *ahead)
{
	int entering = 0;

	for (int i = 0; i < count; i++)
	{
		if (!position_before(self->tail.after, events[i].at))
			window_miss(self, &events[i]);
		else if (position_before(self->head.after, events[i].at))
			(*ahead)++;
		else
			events[entering++] = events[i];
	}
	window_push(self, events, entering, 1);
	return entering;
}

/* The remaining functions serve as WindowMethods for several kinds of window. */

TimestampTz
window_next_event(Window *self, TimestampTz limit)
{
	return cursor_peek(&self->head, position_after(limit)).time;
}

Position
window_head(const Window *self)
{
	return self->head.after;
}

Position
window_tail(const Window *self)
{
	return self->tail.after;
}
