/*
 * window_filter.c
 *	  A window's WHERE, and the times of SINCE and BETWEEN.
 *
 * The window's cursors skip the events that fail the filter, so the window never counts
 * them.  Several cursors test each event.  To report an error only once, we do so when the
 * head reads the event, or when the event comes as a straggler.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "dataflow/retry.h"
#include "dataflow/window.h"
#include "expr/attempt.h"
#include "expr/condition.h"
#include "expr/prepare.h"

typedef struct Filter
{
	Window *window;
	MemoryContext garbage;
	uint64 step; /* for which the condition was prepared */
	ExprContext *context;
	Condition *condition;

	Event *events;
	int kept;
	bool reports;
} Filter;

static void
test_event(void *arg, int index)
{
	Filter *filter = arg;
	const WindowNode *plan = filter->window->plan;
	const Event *event = &filter->events[index];

	if (event->at.time < plan->earliest || event->at.time > plan->latest)
		return;
	if (plan->filter != NULL)
	{
		TupleTableSlot *slot = filter->context->ecxt_scantuple;
		ByteReader row = event_row(event);

		row_decode(plan->stream->codec, &row, slot->tts_values, slot->tts_isnull);
		if (!condition_holds(filter->condition, filter->context))
			return;
	}
	filter->events[filter->kept++] = *event;
}

static void
event_failed(void *arg, int index, const ErrorData *error)
{
	const Filter *filter = arg;
	const WindowNode *plan = filter->window->plan;

	if (filter->reports && !plan->repeated)
		reject_event(filter->window->base.dataflow, plan->stream, &filter->events[index], error);
}

/* Move the events that the window takes to the front, and return their number. */
int
window_filter(Window *self, Event *events, int count, bool reports)
{
	Filter *filter = self->filter;
	MemoryContext caller;

	if (filter == NULL)
		return count;
	if (self->plan->filter != NULL && filter->step != self->base.dataflow->step)
	{
		filter->context = prepare_context(self->plan->node.columns, filter->garbage);
		condition_prepare(filter->condition);
		filter->step = self->base.dataflow->step;
	}
	count = retry_drop_held(self, events, count);
	filter->events = events;
	filter->kept = 0;
	filter->reports = reports;
	caller = MemoryContextSwitchTo(filter->garbage);
	attempt_rows_if(self->plan->filter_can_fail, count, test_event, event_failed, filter);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(filter->garbage);
	return filter->kept;
}

static int
filter_cursor(void *arg, const Cursor *cursor, Event *events, int count)
{
	return window_filter(arg, events, count, cursor == &((Window *) arg)->head && !cursor->peeking);
}

void
window_filter_cursors(Window *self)
{
	if (self->plan->filter != NULL || self->plan->earliest != TIME_MIN ||
		self->plan->latest != TIME_MAX)
		window_require_filter(self);
}

/* The caller is in the window's memory context. */
void
window_require_filter(Window *self)
{
	if (self->filter != NULL)
		return;
	self->filter = palloc0(sizeof(Filter));
	self->filter->window = self;
	self->filter->condition = condition_create(self->plan->filter);
	self->filter->garbage = AllocSetContextCreate(self->base.dataflow->context, "stream filter",
												  ALLOCSET_DEFAULT_SIZES);
	self->head.filter = self->tail.filter = self->lead.filter = filter_cursor;
	self->head.filter_arg = self->tail.filter_arg = self->lead.filter_arg = self;
}
