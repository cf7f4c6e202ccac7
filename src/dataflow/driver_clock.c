/*
 * driver_clock.c
 *	  A view's clock, from those of its streams.
 *
 * A view that can revise all that it shows goes by the stream that is furthest ahead, and takes the
 * others' events as stragglers.  Any other waits for the slowest of the streams that it awaits.
 */
#include "postgres.h"

#include "dataflow/driver_clock.h"

/* The time that the view's windows are to move to, or TIME_MIN if there is none */
TimestampTz
driver_clock(const Driver *self)
{
	const ViewPlan *plan = self->dataflow->plan;
	TimestampTz least = TIME_MAX;
	TimestampTz greatest = TIME_MIN;
	ListCell *cell;

	if (self->on_arrival)
		return self->wall.now;
	foreach(cell, self->windows)
	{
		const Window *window = lfirst(cell);
		TimestampTz clock;

		if (clock_is_dormant(&window->totals))
			continue;
		clock = clock_read(plan->clock, window->plan->stream, &window->totals, self->wall);
		if (window->plan->awaited)
			least = Min(least, clock);
		greatest = Max(greatest, clock);
	}
	return Min(least, greatest);
}

/* The arrival time by which driver_clock() reaches a time if nothing more arrives, or TIME_MAX */
TimestampTz
driver_clock_reaches(const Driver *self, TimestampTz time)
{
	const ViewPlan *plan = self->dataflow->plan;
	TimestampTz first = TIME_MAX;
	TimestampTz last = TIME_MIN;
	ListCell *cell;

	if (self->on_arrival)
		return time;
	foreach(cell, self->windows)
	{
		const Window *window = lfirst(cell);
		TimestampTz reached;

		if (clock_is_dormant(&window->totals))
			continue;
		reached = clock_reaches(plan->clock, window->plan->stream, &window->totals, time);
		first = Min(first, reached);
		if (window->plan->awaited)
			last = Max(last, reached);
	}
	return Max(first, last);
}

/* Has one window more say than another in where the view's clock ends up? */
static bool
decides_over(const Window *a, const Window *b)
{
	bool awaits_a = a->plan->awaited && !clock_is_dormant(&a->totals);
	bool awaits_b = b->plan->awaited && !clock_is_dormant(&b->totals);

	if (awaits_a != awaits_b)
		return awaits_a;
	return awaits_a ? a->totals.time.clock < b->totals.time.clock
					: a->totals.time.lead > b->totals.time.lead;
}

/*
 * The arrival time from which driver_clock() stands still if nothing more arrives.  TIME_MAX if it
 * runs on, and TIME_MIN if there is no clock.
 */
TimestampTz
driver_clock_stops(const Driver *self)
{
	const Window *deciding = linitial(self->windows);
	ListCell *cell;

	foreach(cell, self->windows)
		if (decides_over(lfirst(cell), deciding))
			deciding = lfirst(cell);
	return clock_stops(self->dataflow->plan->clock, deciding->plan->stream, &deciding->totals);
}

/* The clock of a timed view's output, which must not pass a final window that "every" holds back */
static TimestampTz
clock_of_output(const Driver *self)
{
	const ContinuousOptions *options = &self->dataflow->plan->view->options;
	TimestampTz clock = self->time;

	if (options->emit_final && options->every > 0)
		clock = time_floor(clock, options->every);
	return clock;
}

/*
 * Give the view's clock to its readers.  They wait for slow producers themselves, where they need
 * to, so they are also told how much of the clock is firm.  If the view passes events on as they
 * come, the readers that wait for no stream need the clock of the one that is furthest ahead.
 */
void
driver_pass_clock_on(const Driver *self)
{
	OutputLog *output_log = self->dataflow->output_log;
	bool by_events = driver_by_events(self);
	TimestampTz clock = TIME_MAX;
	TimestampTz firm = TIME_MAX;
	TimestampTz lead = TIME_MIN;
	bool has_dormant = false;
	ListCell *cell;

	foreach(cell, output_log == NULL ? NIL : by_events ? self->windows : self->streams)
	{
		const Window *window = lfirst(cell);
		TimestampTz own;

		if (!streamdef_has_event_time(window->plan->stream))
			continue;
		has_dormant |= clock_is_dormant(&window->totals);
		if (clock_is_dormant(&window->totals))
			continue;
		own = clock_read_firm(window->plan->stream, &window->totals, self->wall.now);
		clock = Min(clock, window->totals.time.clock);
		firm = Min(firm, own);
		lead = Max(lead, window->totals.time.lead);
	}
	if (clock == TIME_MAX && has_dormant)
		output_log_note_dormant(output_log);
	if (clock == TIME_MAX)
		return;
	if (by_events)
	{
		clock = lead = clock_of_output(self);
		firm = self->dataflow->plan->clock.ordered ? clock : Min(firm, clock);
	}
	output_log_raise_clock(output_log, clock, firm, lead);
}
