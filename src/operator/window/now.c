/*
 * now.c
 *	  [NOW]: an instant's own events, which leave in the instant after.
 *
 * Stragglers are their instant's own events, so none is late.  The window is
 * empty between steps.
 */
#include "postgres.h"

#include "dataflow/window.h"

typedef struct NowWindow
{
	Window base;
	List *held; /* StringInfos, each a batch of events laid out as in a page */
} NowWindow;

static void
enter(Window *base, Event *events, int count)
{
	NowWindow *self = (NowWindow *) base;
	MemoryContext caller;

	window_push(base, events, count, 1);
	if (!base->base.dataflow->exact)
	{
		window_push(base, events, count, -1);
		return;
	}
	caller = MemoryContextSwitchTo(base->base.context);
	self->held = lappend(self->held, makeStringInfo());
	for (int i = 0; i < count; i++)
		page_put_event(llast(self->held), &events[i]);
	MemoryContextSwitchTo(caller);
}

static void
now_move(Window *self, TimestampTz time)
{
	int count;

	while ((count = cursor_read(&self->head, position_after(time), BATCH_ROWS, self->entering)) > 0)
		enter(self, self->entering, count);
}

static bool
now_follow(Window *base)
{
	NowWindow *self = (NowWindow *) base;
	ListCell *cell;

	if (self->held == NIL)
		return false;
	foreach(cell, self->held)
	{
		StringInfo page = lfirst(cell);
		int count = 0;

		for (const char *next = page->data; next < page->data + page->len;)
			next = page_get_event(next, &base->leaving[count++]);
		window_push(base, base->leaving, count, -1);
		pfree(page->data);
	}
	list_free_deep(self->held);
	self->held = NIL;
	return true;
}

static const WindowMethods now_window_methods = {.size = sizeof(NowWindow),
												 .straggle = enter,
												 .next = window_next_event,
												 .move = now_move,
												 .follow = now_follow,
												 .horizon = window_head};

Operator *
now_window_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_create(dataflow, node, &now_window_methods);
}
