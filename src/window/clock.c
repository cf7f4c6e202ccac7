/*
 * clock.c
 *	  Stepping a view through its instants.
 *
 * An untimed view makes one instant of each transaction.  A timed view first
 * makes one of the transaction's stragglers, which it reads from the log, and
 * then follows the stream's clock through the synopsis.
 *
 * Where the output is a plain table, instants are run together and flushed at
 * the end of the step.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "window/window.h"

static void
end_instant(Window *self)
{
	if (!self->exact)
		return;
	self->progress->begun = true;
	runtime_flush(self->base.runtime);
	if (self->methods != NULL && self->methods->follow != NULL && self->methods->follow(self))
		runtime_flush(self->base.runtime);
}

static void
move_to(Window *self, TimestampTz time)
{
	self->base.runtime->instant = time;
	self->methods->move(self, time);
	self->progress->clock = time;
}

/* The first event makes an instant even if it leaves the window as it is. */
static TimestampTz
next_instant(Window *self, TimestampTz limit)
{
	TimestampTz next = self->methods->next(self, limit);

	return self->progress->begun
			   ? next
			   : Min(next, Max(window_next_event(self, limit), self->progress->clock));
}

/* Run the instants up to a clock. */
void
window_advance(Window *self, TimestampTz clock)
{
	TimestampTz instant;

	if (self->methods == NULL || clock <= self->progress->clock)
		return;
	while (self->exact && (instant = next_instant(self, clock)) <= clock)
	{
		move_to(self, instant);
		end_instant(self);
	}
	move_to(self, clock);
}

static void
take_untimed(Window *self, LogReader *reader, const LogTransaction *transaction)
{
	Event *events;
	int count;

	log_reader_seek(reader, transaction, TIME_MIN, TIME_MAX);
	while ((count = log_reader_next(reader, &events)) > 0)
	{
		/* Here the only order is that of arrival. */
		for (int i = 0; i < count; i++)
			events[i].at.time = transaction->arrival;
		window_push(self, events, count, 1);
	}
}

static void
take_stragglers(Window *self, LogReader *reader, const LogTransaction *transaction)
{
	TimestampTz clock = self->progress->clock;
	Event *events;
	int count;

	self->base.runtime->instant = clock;
	log_reader_seek(reader, transaction, TIME_MIN, clock);
	while ((count = log_reader_next(reader, &events)) > 0)
		self->methods->straggle(self, events, count);
	move_to(self, clock);
	end_instant(self);
}

/* Take the next transaction, which a timed view's synopsis must have. */
void
window_take(Window *self, LogReader *reader, const LogTransaction *transaction)
{
	const StreamDef *stream = self->base.runtime->plan->stream;

	self->progress->visible.next = transaction->first_event + transaction->events;
	if (self->methods != NULL)
	{
		if (transaction->events > 0 && transaction->min_time <= self->progress->clock)
			take_stragglers(self, reader, transaction);
		window_advance(self, streamdef_has_event_time(stream) ? transaction->clock
															  : transaction->arrival);
	}
	else if (transaction->events > 0)
	{
		self->base.runtime->instant = self->progress->clock = transaction->arrival;
		take_untimed(self, reader, transaction);
		end_instant(self);
	}
}

/*
 * Start a new view, which was created at an arrival time when the stream had
 * these totals.  The events until then are taken as one transaction, or with
 * start = 'now' as none.  If a timed view takes them, its synopsis has them.
 */
void
window_fill(Window *self, LogReader *reader, TimestampTz start, const LogTotals *totals)
{
	Runtime *runtime = self->base.runtime;
	const StreamDef *stream = runtime->plan->stream;
	bool skip = runtime->plan->view->options.start_now;
	const LogTransaction *transaction;
	CutReader *cuts;

	self->progress->visible = (EventRange){skip ? totals->events : 0, totals->events};
	if (self->methods != NULL)
	{
		window_advance(self, streamdef_has_event_time(stream) ? totals->clock : start);
		return;
	}

	runtime->instant = self->progress->clock = start;
	if (skip)
		return;
	cuts = cut_reader_begin(stream->id, GetActiveSnapshot(), TIME_MIN);
	while ((transaction = cut_reader_next(cuts)) != NULL && transaction->arrival <= start)
		take_untimed(self, reader, transaction);
	cut_reader_end(cuts);
	if (runtime->changed)
		end_instant(self);
}

void
window_end_step(Window *self)
{
	if (!self->exact)
	{
		self->progress->begun = true;
		runtime_flush(self->base.runtime);
	}
	runtime_finish(self->base.runtime);
	window_save_marks(self);
}

/* Bring freshly created operators to where the view's progress says it is. */
void
window_replay(Window *self)
{
	Runtime *runtime = self->base.runtime;

	if (!self->progress->begun)
		return;
	runtime->replaying = true;
	if (self->methods != NULL && self->methods->replay != NULL)
		self->methods->replay(self);
	runtime_flush(runtime);
	runtime->replaying = false;
}

/* When the clock alone will next give the view something to do */
TimestampTz
window_due(Window *self)
{
	return self->methods != NULL ? self->methods->next(self, TIME_MAX) : TIME_MAX;
}

Position
window_horizon(const Window *self)
{
	return self->methods != NULL ? self->methods->horizon(self) : POSITION_MAX;
}
