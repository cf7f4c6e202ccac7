/*
 * now.c
 *	  [NOW]: an instant's own events, which leave in the instant after.
 *
 * Stragglers are their instant's own events, so none is late.  The window is
 * empty between steps.
 */
#include "postgres.h"

#include "storage/buffile.h"

#include "dataflow/window.h"

typedef struct NowWindow
{
	Window base;

	/* The instant's events, laid out as in a page.  Each is NULL while it would be empty. */
	StringInfo held;
	BufFile *overflow; /* earlier contents of "held", each after its length */
} NowWindow;

static void
write_overflow(NowWindow *self)
{
	if (self->overflow == NULL)
		self->overflow = BufFileCreateTemp(false);
	BufFileWrite(self->overflow, &self->held->len, sizeof(int));
	BufFileWrite(self->overflow, self->held->data, self->held->len);
	resetStringInfo(self->held);
}

/* Refill "held" from the file.  Returns false at its end. */
static bool
read_overflow(NowWindow *self)
{
	int length;
	size_t found = BufFileRead(self->overflow, &length, sizeof(int));

	if (found == 0)
		return false;
	resetStringInfo(self->held);
	if (found != sizeof(int) ||
		BufFileRead(self->overflow, bytes_extend(self->held, length), length) != (size_t) length)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read events from a temporary file"));
	return true;
}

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
	if (self->held == NULL)
		self->held = makeStringInfo();
	else if (self->held->len >= EVENT_BATCH_BYTES / 2)
		write_overflow(self);
	for (int i = 0; i < count; i++)
		page_put_event(self->held, &events[i]);
	MemoryContextSwitchTo(caller);
}

static void
now_move(Window *self, TimestampTz time)
{
	int count;

	while ((count = cursor_read(&self->head, position_after(time), BATCH_ROWS, self->entering)) > 0)
		enter(self, self->entering, count);
}

static void
take_back_held(NowWindow *self)
{
	const char *end = self->held->data + self->held->len;

	for (const char *next = self->held->data; next < end;)
	{
		int count = 0;

		while (next < end && count < BATCH_ROWS)
			next = page_get_event(next, &self->base.leaving[count++]);
		window_push(&self->base, self->base.leaving, count, -1);
	}
}

static bool
now_follow(Window *base)
{
	NowWindow *self = (NowWindow *) base;

	if (self->held == NULL)
		return false;
	if (self->overflow == NULL)
		take_back_held(self);
	else
	{
		write_overflow(self);
		if (BufFileSeek(self->overflow, 0, 0, SEEK_SET) != 0)
			ereport(ERROR, errcode_for_file_access(), errmsg("could not rewind a temporary file"));
		while (read_overflow(self))
			take_back_held(self);
		BufFileClose(self->overflow);
		self->overflow = NULL;
	}
	pfree(self->held->data);
	pfree(self->held);
	self->held = NULL;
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
