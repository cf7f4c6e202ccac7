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

#include "common/int.h"

#include "dataflow/window.h"

/* The window's note holds both of these, so that they are stored with its marks. */
typedef struct Counts
{
	int64 held;	   /* events in the window */
	int64 waiting; /* for the next slide */
} Counts;

static bool
slides(const Window *self)
{
	return self->plan->slide > 1;
}

/* Between moves, fewer events wait than a slide has.  Without a slide, none does. */
static Counts
get_counts(const Window *self)
{
	int64 radix = Max(self->plan->slide, 1);

	return (Counts){self->note / radix, self->note % radix};
}

static void
set_counts(Window *self, Counts counts)
{
	Assert(counts.waiting < Max(self->plan->slide, 1));
	if (pg_mul_s64_overflow(counts.held, Max(self->plan->slide, 1), &self->note) ||
		pg_add_s64_overflow(self->note, counts.waiting, &self->note))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a ROWS window has too many rows for its slide"),
				errhint("Use a smaller window or a smaller slide."));
}

/* What stragglers have added to the counts, until the move that follows them */
typedef struct RowsWindow
{
	Window base;
	Counts added;
} RowsWindow;

static void
rows_straggle(Window *base, Event *events, int count)
{
	Counts *added = &((RowsWindow *) base)->added;
	int64 ahead = 0;

	added->held += window_push_stragglers(base, events, count, &ahead);

	/* If count_waiting() has moved the lead back, that will count these when it gets to them. */
	if (ahead > 0 && events[count - 1].at.time <= base->lead.after.time)
		added->waiting += ahead;
}

static void
evict(Window *self, Counts *counts)
{
	counts->held -= window_push_through(self, &self->tail, self->head.after,
										counts->held - self->plan->size, -1);
}

/* Let up to "limit" events in. */
static void
admit(Window *self, Counts *counts, TimestampTz time, int64 limit)
{
	int64 count;

	while ((count = window_push_through(self, &self->head, position_after(time),
										Min(limit, BATCH_ROWS), 1)) > 0)
	{
		limit -= count;
		counts->held += count;
		evict(self, counts);
	}
}

/*
 * Move the lead to a time, and count the events that it passes.
 *
 * A slide must not admit a straggler that has yet to be pushed, or that would enter twice.  So if
 * one is due while the lead is beyond Window.pushed_through, we count again from the head.
 */
static void
count_waiting(Window *self, Counts *counts, TimestampTz time)
{
	Position through = position_after(Min(time, self->pushed_through));
	int count;

	if (counts->waiting >= self->plan->slide && position_before(through, self->lead.after))
	{
		self->lead.after = self->head.after;
		counts->waiting = 0;
	}
	while ((count = cursor_read(&self->lead, through, BATCH_ROWS, self->entering)) > 0)
		counts->waiting += count;
}

static void
rows_move(Window *self, TimestampTz time)
{
	Counts *added = &((RowsWindow *) self)->added;
	Counts counts = get_counts(self);
	int64 slide = Max(self->plan->slide, 1);

	counts.held += added->held;
	counts.waiting += added->waiting;
	*added = (Counts){0};
	evict(self, &counts);
	if (slides(self))
		count_waiting(self, &counts, time);
	admit(self, &counts, time,
		  slides(self) ? counts.waiting - counts.waiting % slide : PG_INT64_MAX);
	counts.waiting %= slide;
	set_counts(self, counts);
	if (counts.held == self->plan->size)
	{
		self->tail.after = cursor_peek(&self->tail, self->head.after);
		self->tail.after.ordinal--;
	}
}

static TimestampTz
rows_next(Window *self, TimestampTz limit)
{
	return cursor_peek(slides(self) ? &self->lead : &self->head, position_after(limit)).time;
}

static void
rows_replay(Window *self)
{
	set_counts(self, (Counts){window_push_held(self), get_counts(self).waiting});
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
