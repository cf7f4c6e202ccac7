/*
 * driver.c
 *	  Taking a view through its sources' transactions.
 *
 * The view takes them in the order of arrival.  Before each, and at the end of a slice, it does
 * what the time that has passed since the last one asks for.  So it makes no difference where
 * slices end.
 *
 * If the view is untimed, each transaction is one instant.  If it is timed, the transaction's
 * changes to the inputs without a window and its stragglers come first, at the clock.  Then the
 * view moves all its windows together to the new clock.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "dataflow/driver_clock.h"
#include "dataflow/driver_input.h"
#include "dataflow/fill_skip.h"
#include "dataflow/instants.h"
#include "dataflow/lookup_input.h"
#include "dataflow/stragglers.h"
#include "dataflow/wall_periods.h"
#include "log/order.h"
#include "plan/compare.h"
#include "state/cache.h"

static bool
is_timed(const Driver *self)
{
	return self->dataflow->plan->timed;
}

/* Find the leaves among the view's operators. */
Driver *
driver_create(Dataflow *dataflow)
{
	Driver *self = palloc0(sizeof(Driver));
	ListCell *cell;

	Assert(dataflow->operators != NIL);
	self->dataflow = dataflow;
	self->time = self->arrival = TIME_MIN;
	self->wall = (WallClock){TIME_MIN, TIME_MIN};
	self->fills_through = TIME_MAX;
	self->on_arrival = is_timed(self);
	foreach(cell, dataflow->operators)
	{
		NodeKind kind = ((Operator *) lfirst(cell))->node->kind;
		Window *window = lfirst(cell);

		if (kind == NODE_TABLE)
		{
			self->tables = lappend(self->tables, lfirst(cell));
			self->log_inputs = lappend(self->log_inputs, &((TableInput *) lfirst(cell))->log_input);
		}
		if (kind != NODE_WINDOW)
			continue;
		self->log_inputs = lappend(self->log_inputs, &window->log_input);
		if (window->methods == NULL)
			self->streams = lappend(self->streams, window);
		else
		{
			self->windows = lappend(self->windows, window);
			self->on_arrival = !streamdef_has_event_time(window->plan->stream);
		}
	}
	self->looked_up = lookup_inputs_open(dataflow);
	self->log_inputs = list_concat(self->log_inputs, self->looked_up);
	return self;
}

/*
 * If another transaction like the last would fill the cache, flush now and then make room.
 * Otherwise changed entries would be evicted, and have to be fetched again.  We never flush within
 * a transaction, since users' expressions and constraints would see a result that the query never
 * had.
 */
static void
anticipate_growth(Driver *self)
{
	Size growth = cache_growth() - self->growth;
	Size wanted = growth + growth / 4;

	/* A view that has stopped at a row must take the correction of that row in the same flush. */
	if (growth > 0 && self->primed && !self->dataflow->exact &&
		!self->dataflow->plan->view->options.stop_on_error && !cache_has_room(wanted))
	{
		instant_flush(self);
		cache_make_room_for(wanted);
	}
	self->growth = cache_growth();
}

/* Move the windows as far as the clocks allow. */
static void
follow_clock(Driver *self)
{
	if (is_timed(self))
	{
		TimestampTz clock = driver_clock(self);

		if (instants_run(self, Min(clock, self->fills_through)))
			instants_take_early(self);
	}
	instants_start(self);
}

/* Release what "every" holds back, at the wall clock's multiples up to an arrival time. */
static void
run_wall_periods(Driver *self, TimestampTz arrival)
{
	for (TimestampTz due = wall_period_next(self, self->arrival + 1); due <= arrival;
		 due = wall_period_due(self))
	{
		self->wall.now = due;
		follow_clock(self);
		instant_begin(self, self->time);
		dataflow_wall_tick(self->dataflow, due);
		instant_release(self);
	}
}

/*
 * Do what the wall clock asks for, up to an arrival time.  Windows on arrival time stay short of
 * it, since a transaction that arrives then has yet to be made visible.
 */
static void
pass_time(Driver *self, TimestampTz arrival)
{
	Dataflow *dataflow = self->dataflow;
	bool by_events = driver_by_events(self);
	TimestampTz due;

	if (by_events)
		instant_set_arrival(self, arrival);
	run_wall_periods(self, arrival);
	while (dataflow->exact && (due = dataflow_wall_due(dataflow)) <= arrival)
	{
		self->wall.now = self->on_arrival ? due - 1 : due;
		follow_clock(self);
		if (!is_timed(self))
			instant_set_arrival(self, self->time = due);
		instant_begin(self, by_events ? self->time : due);
		dataflow_wall_tick(dataflow, due);
		instant_end(self);
	}
	self->wall.now = self->on_arrival ? arrival - 1 : arrival;
	if (by_events || list_length(self->log_inputs) > list_length(self->windows) ||
		dataflow->plan->reads_wall_clock)
		follow_clock(self);
	if (!self->on_arrival)
		instant_set_arrival(self, arrival);
	dataflow_wall_tick(dataflow, arrival);
	self->arrival = self->wall.now = arrival;
}

static void
end_transaction(Driver *self)
{
	follow_clock(self);
	instant_set_arrival(self, self->arrival);
	if (!self->dataflow->exact && self->dataflow->watched)
		instant_flush(self);
	anticipate_growth(self);
	driver_pass_clock_on(self);
}

/*
 * Make the current transaction's events visible to some Windows, and note their streams' new
 * totals. Returns whether there are any events.
 */
static bool
note_arrivals(List *windows)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, windows)
	{
		Window *window = lfirst(cell);

		if (window->log_input.current == NULL)
			continue;
		window->totals = cut_totals_after(window->log_input.current);
		window->visible.next = window->totals.events;
		found |= window->log_input.current->events > 0;
	}
	return found;
}

/* The cut before that of the current transaction is now known to be complete. */
static void
note_previous_cut(Driver *self)
{
	ListCell *cell;

	foreach(cell, self->log_inputs)
	{
		const LogTransaction *transaction = ((const LogInput *) lfirst(cell))->current;

		if (transaction != NULL)
			self->wall.last_cut = Max(self->wall.last_cut, transaction->previous_cut);
	}
	if (self->dataflow->output_log != NULL)
		self->dataflow->output_log->last_cut = self->wall.last_cut;
}

/*
 * Push the current transaction's changes to the inputs without a window, and its stragglers.  If
 * the output shows every instant, the stragglers of each time are one.
 */
static void
push_at_clock(Driver *self, List *stragglers)
{
	if (!is_timed(self))
		self->time = self->arrival;
	instant_begin(self, self->on_arrival ? self->arrival : self->time);
	if (self->primed)
		driver_push_changes(self);
	else
		driver_prime(self);
	if (self->dataflow->retrying)
		unmatched_retry(self->dataflow);
	do
	{
		stragglers_push(stragglers, self->dataflow->exact ? stragglers_next(stragglers) : TIME_MAX);
		self->dataflow->straggling = stragglers_next(stragglers) != TIME_MAX;
		if (stragglers != NIL || (self->dataflow->retrying && is_timed(self)))
			instant_move_windows(self, self->time);
		instant_end(self);
	} while (self->dataflow->straggling);
	stragglers_end(stragglers);
	self->dataflow->retrying = false;
}

/* Move the view's place to the current transaction, and wake the events that wait for its rows. */
static void
note_lookups(Driver *self)
{
	Dataflow *dataflow = self->dataflow;
	bool changes = false;
	ListCell *cell;

	foreach(cell, self->looked_up)
		changes |= log_input_has_events(lfirst(cell));
	if (changes && lookup_inputs_need_flush(dataflow))
		instant_flush(self);
	dataflow->place = self->arrival;
	dataflow->retrying = changes && unmatched_wake(dataflow, self->looked_up);
}

/* Take the current transaction of each LogInput.  The windows' synopses must already have it. */
static void
take_transaction(Driver *self, TimestampTz arrival)
{
	List *stragglers;
	bool changes;
	ListCell *cell;

	note_previous_cut(self);
	pass_time(self, arrival);
	note_lookups(self);
	changes = note_arrivals(self->streams) || self->dataflow->retrying;
	foreach(cell, self->tables)
		changes |= log_input_has_events(&((TableInput *) lfirst(cell))->log_input);
	note_arrivals(self->windows);
	if ((stragglers = stragglers_begin(self)) != NIL || (changes && self->primed))
		push_at_clock(self, stragglers);
	end_transaction(self);
}

/* Take the offered transactions, which must be all those that have arrived by "until". */
void
driver_take(Driver *self, TimestampTz until)
{
	TimestampTz arrival;

	self->growth = cache_growth();
	self->idle_work = 0;
	while ((arrival = driver_next_transaction(self)) != TIME_MAX)
		take_transaction(self, arrival);
	if (until == order_last_cut())
		self->wall.last_cut = until;
	pass_time(self, until);
	follow_clock(self);
	instant_set_arrival(self, until);
	driver_pass_clock_on(self);
	driver_end_reading(self);
}

/* Bring the output up to date with what has been taken. */
void
driver_settle(Driver *self)
{
	if (!self->dataflow->exact || (!self->begun && !viewdef_appends(self->dataflow->plan->view)))
		instant_flush(self);
	dataflow_finish(self->dataflow);
}

/*
 * Make the events that had arrived by "start" visible to some Windows, or with "skip" hide
 * them.
 */
static void
show_retained(List *windows, TimestampTz start, bool skip)
{
	ListCell *cell;

	foreach(cell, windows)
	{
		Window *window = lfirst(cell);

		window->totals = cut_totals_at(window->plan->stream->id, GetActiveSnapshot(), start);
		window->visible.next = window->totals.events;
		if (skip)
			window->visible.first = window->visible.next;
	}
}

/*
 * Start a new view, which was created at an arrival time.  The tables' rows and the events
 * until then are taken as one transaction, or with start = 'now' the rows alone.  The
 * synopses must already have the events that the windows take.  driver_take() must follow.
 */
void
driver_fill(Driver *self, TimestampTz start)
{
	const ViewDef *view = self->dataflow->plan->view;

	show_retained(self->windows, start, self->dataflow->skips_events);
	show_retained(self->streams, start, self->dataflow->skips_events);
	self->dataflow->wall = self->dataflow->place = self->arrival = self->wall.now = start;

	/* A new view cannot tell if the cut goes on.  One that is rebuilt has Driver.fills_through. */
	if (self->dataflow->refilling)
		self->wall.last_cut = start;
	if (!self->on_arrival)
		instant_set_arrival(self, start);
	fill_skip_expired(self);

	/* A timed view that appends is primed in its first instant. */
	if (!is_timed(self))
	{
		self->dataflow->instant = self->time = start;
		driver_prime(self);
		if (self->dataflow->changed || self->streams == NIL)
			instant_end(self);
	}
	else if (!viewdef_appends(view) || view->options.every > 0)
		driver_prime(self);
	end_transaction(self);

	/* A table that has "every" for the sake of now() must not be empty until the first multiple. */
	if (!viewdef_appends(view) && plan_has_node(self->dataflow->plan, NODE_WALL_PERIOD))
		instant_release(self);
	self->wall.last_cut = TIME_MIN;
	self->fills_through = TIME_MAX;
}

/* Carry on from a view's recorded progress, once the windows have their marks and totals. */
void
driver_resume(Driver *self, TimestampTz time, TimestampTz arrival, bool begun)
{
	ListCell *cell;

	self->time = time;
	self->dataflow->wall = self->dataflow->place = self->arrival = self->wall.now = arrival;
	self->begun = begun;
	self->primed = begun || !is_timed(self);
	self->events_seen = 0;
	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);

		window->clock = Max(time, window->head.after.time);
		self->events_seen += window->visible.next;
	}
}

/* After dataflow_begin_replay(): have the leaves push their rows, and end the replay. */
void
driver_end_replay(Driver *self)
{
	Dataflow *dataflow = self->dataflow;
	ListCell *cell;

	Assert(self->begun && dataflow->replaying);
	foreach(cell, self->tables)
		if (dataflow->replayed[((Operator *) lfirst(cell))->node->number])
			table_input_push_rows(lfirst(cell), self->arrival);
	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);

		if (dataflow->replayed[window->plan->node.number] && window->methods->replay != NULL)
			window->methods->replay(window);
	}
	dataflow_flush(dataflow);
	dataflow->replaying = false;
}

/* Can a load still do with replaying the view's windows? */
bool
driver_stays_unstored(Driver *self)
{
	int64 before = self->events_seen;
	int64 events = 0;
	ListCell *cell;

	self->events_seen = 0;
	foreach(cell, self->windows)
	{
		events += window_span(lfirst(cell));
		self->events_seen += ((const Window *) lfirst(cell))->visible.next;
	}
	return dataflow_stays_unstored(self->dataflow, events, self->events_seen - before);
}

/* What a view is waiting for */
Waiting
driver_waiting(const Driver *self)
{
	TimestampTz next = is_timed(self) ? instants_next_result(self) : TIME_MAX;
	TimestampTz reached = next != TIME_MAX ? driver_clock_reaches(self, next) : TIME_MAX;
	TimestampTz period = wall_period_due(self);
	Waiting waiting = {dataflow_wall_due(self->dataflow), TIME_MAX, TIME_MAX};

	waiting.due = Min(Min(waiting.due, period), Max(reached, self->arrival + 1));
	if (!driver_by_events(self))
		return waiting;
	waiting.wanted = next;
	if (reached <= self->arrival)
		waiting.held = TIME_MIN;
	else if (self->dataflow->plan->clock.ordered && next != TIME_MAX &&
			 reached == next + CLOCK_ORDER_WAIT)
		waiting.held = next;
	return waiting;
}

/* The earliest event time of a source that the view still needs, or TIME_MAX */
TimestampTz
driver_horizon(const Driver *self, int64 source)
{
	bool is_looked_up = false;
	TimestampTz least;
	ListCell *cell;

	foreach(cell, self->looked_up)
		is_looked_up |= ((const LogInput *) lfirst(cell))->layout->id == source;
	foreach(cell, self->streams)
		if (!self->primed &&
			(is_looked_up || ((Window *) lfirst(cell))->plan->stream->id == source))
			return TIME_MIN;
	least = lookup_inputs_horizon(self->dataflow, source, is_looked_up);
	foreach(cell, self->windows)
	{
		Position horizon = window_horizon(lfirst(cell));
		const StreamDef *stream = ((Window *) lfirst(cell))->plan->stream;
		TimestampTz time = time_add(horizon.time, horizon.ordinal == PG_INT64_MAX ? 1 : 0);

		/*
		 * This window goes by arrival, but retention by event time.  Use the greatest event
		 * time before the horizon, since that never falls in later transactions.
		 */
		if (stream->id == source && stream->by_arrival && !TIMESTAMP_NOT_FINITE(time))
			time = cut_totals_at(source, GetActiveSnapshot(), time - 1).time.high;
		if (stream->id == source)
			least = Min(least, time);
	}
	return least;
}
