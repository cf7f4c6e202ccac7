/*
 * instants.c
 *	  Moving a view's windows and timers through time.
 *
 * An output that shows every instant has a flush at each time at which a window changes or a timer
 * is due.  For a plain table the instants are run together, and flushed only when someone could see
 * the result.
 */
#include "postgres.h"

#include "dataflow/driver_input.h"
#include "dataflow/instants.h"
#include "plan/compare.h"

/* How many periods without a change, and rows of those, a view runs before it lets others go on */
#define MOST_IDLE_WORK 200000

/* Views that read this one will see what it emits next as arriving at this time. */
void
instant_set_arrival(const Driver *self, TimestampTz arrival)
{
	if (self->dataflow->output_log == NULL)
		return;
	dataflow_await(self->dataflow);
	output_log_set_arrival(self->dataflow->output_log, arrival);
}

void
instant_begin(const Driver *self, TimestampTz time)
{
	self->dataflow->instant = time;
	self->dataflow->arrival = self->wall.now;
	if (self->on_arrival)
		instant_set_arrival(self, time);
}

void
instant_flush(Driver *self)
{
	self->begun = true;
	dataflow_flush(self->dataflow);
}

/* Flush, and show what "every" has held back. */
void
instant_release(Driver *self)
{
	self->dataflow->releasing = true;
	instant_flush(self);
	self->dataflow->releasing = false;
}

/*
 * Flush, if the output shows every instant.  A [NOW] window then takes its events back,
 * which needs a second flush.
 */
void
instant_end(Driver *self)
{
	bool follows = false;
	ListCell *cell;

	if (!self->dataflow->exact)
		return;
	instant_flush(self);
	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);

		follows |= window->methods->follow != NULL && window->methods->follow(window);
	}
	if (follows)
		instant_flush(self);
}

void
instant_move_windows(Driver *self, TimestampTz time)
{
	ListCell *cell;

	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);
		TimestampTz own = Max(time, window->clock);

		window->methods->move(window, own);
		window->clock = own;
	}
	dataflow_tick(self->dataflow, time);
	self->time = time;
}

static void
run_instant(Driver *self, TimestampTz time)
{
	instant_begin(self, time);
	if (!self->primed)
		driver_prime(self);
	instant_move_windows(self, time);
	instant_end(self);
}

/* The time of a window's next event, among all the stream's and not only the matched ones */
static TimestampTz
first_event(Window *window, TimestampTz limit)
{
	const MatchedEvents *matched = window->head.matched;
	TimestampTz time;

	window->head.matched = NULL;
	time = window_next_event(window, limit);
	window->head.matched = matched;
	return time;
}

/*
 * The time at which a window next changes, or any time after "limit" if none does by then.  The
 * view's first event counts even if it leaves the window as it is.
 */
static TimestampTz
next_in_windows(const Driver *self, TimestampTz limit)
{
	TimestampTz next = TIME_MAX;
	ListCell *cell;

	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);
		TimestampTz change = window->methods->next(window, limit);
		TimestampTz first = self->begun ? TIME_MAX : first_event(window, limit);

		change = Min(change, Max(first, self->time));
		next = Min(next, change);
	}
	return next;
}

/* The same for the next instant, which may also be a timer's */
static TimestampTz
next_instant(const Driver *self, TimestampTz limit)
{
	TimestampTz due = dataflow_due(self->dataflow);
	TimestampTz change = next_in_windows(self, limit);

	return Min(due, change);
}

/*
 * Move the windows to a time without flushing.  An operator that waits for a tick buffers
 * one window's events until the others catch up, so go a few pages of events at a time.
 */
static void
stride_to(Driver *self, TimestampTz time)
{
	bool together = list_length(self->windows) > 1 || self->dataflow->ticking != NIL;
	ListCell *cell;

	do
	{
		TimestampTz next = time;

		foreach(cell, together && !self->dataflow->exact ? self->windows : NIL)
		{
			TimestampTz stride = cursor_stride(&((Window *) lfirst(cell))->head, self->time);

			next = Min(next, stride);
		}
		instant_move_windows(self, self->dataflow->instant = next);
	} while (self->time < time);
}

/* The first instant from a time on that the output could show; with "every", a multiple of it */
TimestampTz
instants_first_showing(const Driver *self, TimestampTz time)
{
	int64 every = self->dataflow->plan->view->options.every;

	return every == 0 ? time : time_add(time_floor(time_add(time, -1), every), every);
}

/* The next time at which the query's result may change if nothing more arrives, or TIME_MAX */
TimestampTz
instants_next_change(const Driver *self)
{
	return next_instant(self, TIME_MAX);
}

/* The same for the output */
TimestampTz
instants_next_result(const Driver *self)
{
	TimestampTz next = dataflow_due(self->dataflow);
	ListCell *cell;

	if (!self->dataflow->plan->view->options.emit_final)
		return instants_first_showing(self, instants_next_change(self));
	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);
		TimestampTz change = window->methods->next_end != NULL
								 ? window->methods->next_end(window)
								 : window->methods->next(window, TIME_MAX);

		next = Min(next, change);
	}
	return instants_first_showing(self, next);
}

/*
 * On the way to a time, the last period whose appended rows the retention would delete at once, or
 * TIME_MIN
 */
static TimestampTz
last_expired_period(const Driver *self, TimestampTz time)
{
	const ContinuousOptions *options = &self->dataflow->plan->view->options;

	return options->retention < 0
			   ? TIME_MIN
			   : time_floor(time - Max(options->retention, options->every), options->every);
}

/*
 * On the way to a time, nobody would see the periods up to the result.  A plain table has only the
 * last, unless its readers get each at its own arrival time.  The rows that an RSTREAM repeats
 * would be deleted at once, or have been appended under an earlier definition.
 */
static TimestampTz
last_needless_period(const Driver *self, TimestampTz time)
{
	const ViewDef *view = self->dataflow->plan->view;

	if (viewdef_appends(view) ? view->output != OUTPUT_RSTREAM
							  : self->on_arrival && self->dataflow->watched)
		return TIME_MIN;
	if (!viewdef_appends(view) || self->dataflow->refilling)
		return time_floor(time, view->options.every) - view->options.every;
	return last_expired_period(self, time);
}

/*
 * The next period to run on the way to a time, or a later time.  A query that shows the clock may
 * change in every period of a gap between events.  Those that would expire at once are run as one.
 */
static TimestampTz
next_period(const Driver *self, TimestampTz time)
{
	const ViewPlan *plan = self->dataflow->plan;
	TimestampTz next = instants_first_showing(self, next_instant(self, time));
	TimestampTz expired = last_expired_period(self, time);
	TimestampTz change;

	if (next >= expired || !plan_has_node(plan, NODE_PERIOD))
		return next;
	change = time_add(instants_first_showing(self, next_in_windows(self, time)),
					  -plan->view->options.every);
	return Max(next, Min(expired, change));
}

/*
 * Run the multiples of "every" up to a time.  The first flush brings the pending changes to
 * periodic.c, without which dataflow_due() would not ask for a multiple.
 *
 * A gap in event time may have any number of periods.  Returns false if it has stopped short.
 */
static bool
run_periods(Driver *self, TimestampTz time)
{
	const Operator *output = llast(self->dataflow->operators);
	TimestampTz needless = last_needless_period(self, time);
	TimestampTz instant;

	if (self->time < needless && next_instant(self, needless) <= needless)
		stride_to(self, needless);
	for (instant_flush(self); (instant = next_period(self, time)) <= time;)
	{
		int64 rows = output->rows_out;
		bool is_idle;

		if (self->idle_work > MOST_IDLE_WORK)
			return false;
		stride_to(self, instant);
		is_idle = !self->dataflow->changed && !self->on_arrival && !self->dataflow->refilling;
		instant_begin(self, instant);
		instant_release(self);
		if (is_idle)
			self->idle_work += 1 + output->rows_out - rows;
	}
	return true;
}

/*
 * Run the instants up to a time.  If the tables and the streams without a window are still
 * not primed after that, they get an instant of their own rather than wait for a window's
 * first event.  Returns false if it has stopped short: see run_periods().
 */
bool
instants_run(Driver *self, TimestampTz time)
{
	TimestampTz instant;

	if (time <= self->time)
		return true;
	if (self->dataflow->plan->view->options.every > 0 && !run_periods(self, time))
		return false;
	while (self->dataflow->exact && (instant = next_instant(self, time)) <= time)
		run_instant(self, instant);
	if (!self->primed && (self->tables != NIL || self->streams != NIL))
		run_instant(self, time);
	if (self->time < time)
		stride_to(self, time);
	return true;
}

/*
 * Give a CHANGES view its first instant, if it has rows that need no event of a windowed stream.
 * The row of an aggregate over nothing is not enough.
 */
void
instants_start(Driver *self)
{
	const ViewPlan *plan = self->dataflow->plan;

	if (self->begun || !viewdef_appends(plan->view) || viewdef_awaits_clock(plan->view))
		return;
	instant_begin(self, self->time);
	if (!self->primed)
		driver_prime(self);
	if (self->dataflow->changed || plan_has_own_rows(plan))
		instant_end(self);
}

static TimestampTz
early_through(const Window *window)
{
	return window->takes_early ? window->totals.time.high : TIME_MIN;
}

/* The time to which the windows that take early events are to move next, or TIME_MAX */
static TimestampTz
next_early(const Driver *self)
{
	TimestampTz next = TIME_MAX;
	ListCell *cell;

	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);
		TimestampTz time = early_through(window);

		if (time <= window->clock)
			continue;
		next = Min(next, time);
		if (self->dataflow->exact)
			time = window_next_event(window, time);
		next = Min(next, time);
	}
	return next;
}

/*
 * Move the windows that need not wait for the clock on to their streams' newest events.  Like
 * stragglers, those are instants at the clock.
 */
void
instants_take_early(Driver *self)
{
	TimestampTz time;
	ListCell *cell;

	while ((time = next_early(self)) != TIME_MAX)
	{
		instant_begin(self, self->time);
		if (!self->primed)
			driver_prime(self);
		foreach(cell, self->windows)
		{
			Window *window = lfirst(cell);
			TimestampTz own = Min(time, early_through(window));

			if (own <= window->clock)
				continue;
			window->methods->move(window, own);
			window->clock = own;
		}
		dataflow_tick(self->dataflow, self->time);
		instant_end(self);
	}
}
