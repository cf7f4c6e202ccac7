/*
 * session.c
 *	  [SESSION GAP d PARTITION BY columns].
 *
 * The sessions are kept by the operator that groups their events.  The window
 * asks it for each event's session, and passes that on in place of the bounds.
 */
#include "postgres.h"

#include "dataflow/window.h"
#include "operator/group/sessions.h"

static Operator *
find_keeper(Window *self)
{
	Operator *keeper = self->base.next;

	while (keeper->node->kind != NODE_SESSIONS)
		keeper = keeper->next;
	return keeper;
}

/* Take the first of some events, and return how many that was. */
static int
enter_some(Window *self, Operator *keeper, Event *events, int count)
{
	Batch *batch = window_decode(self, events, count, 1);
	int start = self->plan->node.columns->natts - 2;
	MemoryContext caller = MemoryContextSwitchTo(self->base.scratch);

	batch->nrows = sessions_assign(keeper, batch, batch->values[start]);
	MemoryContextSwitchTo(caller);
	memset(batch->nulls[start], false, batch->nrows);
	if (batch->nrows > 0)
		window_emit(self, batch);
	else
		window_reject_late(self, events);
	sessions_release(keeper);
	return Max(batch->nrows, 1);
}

/* What is left of a batch has been decoded in vain, so try no more than twice what last went in. */
static void
enter(Window *self, Event *events, int count)
{
	Operator *keeper = find_keeper(self);

	for (int done = 0, taken = BATCH_ROWS; done < count; done += taken)
		taken = enter_some(self, keeper, events + done,
						   Min(count - done, Min(2 * taken, keeper->max_rows)));
}

/* The sessions cannot make room within a batch, so read no more events than they take at once. */
static void
session_move(Window *self, TimestampTz time)
{
	const Operator *keeper = find_keeper(self);
	int count;

	while ((count = cursor_read(&self->head, position_after(time), keeper->max_rows,
								self->entering)) > 0)
		enter(self, self->entering, count);
}

/* The keeper has timers for the sessions that have begun. */
static TimestampTz
session_next_end(Window *self)
{
	return time_add(window_next_event(self, TIME_MAX), self->plan->size);
}

static const WindowMethods session_window_methods = {.size = sizeof(Window),
													 .straggle = enter,
													 .next = window_next_event,
													 .next_end = session_next_end,
													 .move = session_move,
													 .horizon = window_head};

Operator *
session_window_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_create(dataflow, node, &session_window_methods);
}
