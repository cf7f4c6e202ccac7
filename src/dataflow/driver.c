/*
 * driver.c
 *	  Stepping a view through its instants.
 *
 * The view takes its sources' transactions in the order of arrival.  If the view is
 * untimed, each transaction is one instant.  If it is timed, the transaction's stragglers
 * and its changes to the inputs without a window make one instant.  Then the view moves
 * all its windows together to the least of their streams' clocks.
 *
 * Where the output is a plain table, instants are run together, and flushed
 * only when someone could see the result.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "dataflow/driver_input.h"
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
	return self;
}

/* Views that read this one will see what it emits next as arriving at this time. */
static void
set_arrival(const Driver *self, TimestampTz arrival)
{
	if (self->dataflow->output_log != NULL)
		output_log_set_arrival(self->dataflow->output_log, arrival);
}

static void
begin_instant(const Driver *self, TimestampTz time)
{
	self->dataflow->instant = time;
	if (self->on_arrival)
		set_arrival(self, time);
}

static void
flush(Driver *self)
{
	self->begun = true;
	dataflow_flush(self->dataflow);
}

/*
 * Flush, if the output shows every instant.  A [NOW] window then takes its events back,
 * which needs a second flush.
 */
static void
end_instant(Driver *self)
{
	bool follows = false;
	ListCell *cell;

	if (!self->dataflow->exact)
		return;
	flush(self);
	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);

		follows |= window->methods->follow != NULL && window->methods->follow(window);
	}
	if (follows)
		flush(self);
}

static void
move_windows(Driver *self, TimestampTz time)
{
	ListCell *cell;

	foreach(cell, self->windows)
	{
		Window *window = lfirst(cell);

		window->methods->move(window, time);
		window->clock = time;
	}
	dataflow_tick(self->dataflow, time);
	self->time = time;
}

static void
run_instant(Driver *self, TimestampTz time)
{
	begin_instant(self, time);
	if (!self->primed)
		driver_prime(self);
	move_windows(self, time);
	end_instant(self);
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
 * The time of the next instant, or any time after "limit" if there is none by then.  The
 * view's first event makes an instant even if it leaves the window as it is.
 */
static TimestampTz
next_instant(const Driver *self, TimestampTz limit)
{
	TimestampTz next = dataflow_due(self->dataflow);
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
		move_windows(self, self->dataflow->instant = next);
	} while (self->time < time);
}

/* The next instant that the output could show; with "every", that is a multiple of it. */
static TimestampTz
next_showing(const Driver *self, TimestampTz limit)
{
	int64 every = self->dataflow->plan->view->options.every;
	TimestampTz next = next_instant(self, limit);

	return every == 0 ? next : time_add(time_floor(time_add(next, -1), every), every);
}

/*
 * Run the multiples of "every" up to a time.  The first flush brings the pending changes to
 * periodic.c, without which dataflow_due() would not ask for a multiple.
 */
static void
run_periods(Driver *self, TimestampTz time)
{
	TimestampTz instant;

	for (flush(self); (instant = next_showing(self, time)) <= time;)
	{
		stride_to(self, instant);
		begin_instant(self, instant);
		self->dataflow->releasing = true;
		flush(self);
		self->dataflow->releasing = false;
	}
}

/*
 * Run the instants up to a time.  If the tables and the streams without a window are still
 * not primed after that, they get an instant of their own rather than wait for a window's
 * first event.
 */
static void
advance(Driver *self, TimestampTz time)
{
	TimestampTz instant;

	if (time <= self->time)
		return;
	if (self->dataflow->plan->view->options.every > 0)
		run_periods(self, time);
	while (self->dataflow->exact && (instant = next_instant(self, time)) <= time)
		run_instant(self, instant);
	if (!self->primed && list_length(self->log_inputs) > list_length(self->windows))
		run_instant(self, time);
	if (self->time < time)
		stride_to(self, time);
}

/* The least stream_clock of those Windows whose streams have event time, or TIME_MAX */
static TimestampTz
least_clock(List *windows)
{
	TimestampTz least = TIME_MAX;
	ListCell *cell;

	foreach(cell, windows)
		if (streamdef_has_event_time(((Window *) lfirst(cell))->plan->stream))
			least = Min(least, ((Window *) lfirst(cell))->stream_clock);
	return least;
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
		flush(self);
		cache_make_room_for(wanted);
	}
	self->growth = cache_growth();
}

/* Move the windows as far as the transaction's clocks allow, and pass the clock on to readers. */
static void
end_transaction(Driver *self)
{
	OutputLog *output_log = self->dataflow->output_log;
	bool by_events = is_timed(self) && !self->on_arrival;
	List *leaders = by_events ? self->windows : self->streams;
	TimestampTz clock = least_clock(leaders);

	if (self->on_arrival)
		advance(self, self->arrival);
	else if (by_events && clock != TIME_MAX)
		advance(self, clock);
	set_arrival(self, self->arrival);
	if (!self->dataflow->exact && self->dataflow->watched)
		flush(self);
	anticipate_growth(self);
	if (output_log != NULL && leaders != NIL &&
		(clock != TIME_MAX ||
		 streamdef_has_event_time(((Window *) linitial(leaders))->plan->stream)))
		output_log_raise_clock(output_log, clock);
}

/*
 * Make the current transaction's events visible to some Windows, and note their streams' new
 * clocks.  Returns whether any of the events is at or before a time.
 */
static bool
note_arrivals(List *windows, TimestampTz time)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, windows)
	{
		Window *window = lfirst(cell);
		const LogTransaction *transaction = window->log_input.current;

		if (transaction == NULL)
			continue;
		window->visible.next = transaction->first_event + transaction->events;
		window->stream_clock = cut_clock_for_views(&(LogTotals){.arrival = transaction->arrival,
																.clock = transaction->clock,
																.events = window->visible.next});
		found |= transaction->events > 0 && transaction->min_time <= time;
	}
	return found;
}

/* Take the current transaction of each LogInput.  The windows' synopses must already have it. */
static void
take_transaction(Driver *self, TimestampTz arrival)
{
	bool changes = false;
	bool stragglers;
	ListCell *cell;

	if (self->on_arrival && list_length(self->log_inputs) > list_length(self->windows))
		advance(self, arrival - 1);
	self->arrival = arrival;
	if (!self->on_arrival)
		set_arrival(self, arrival);
	foreach(cell, self->tables)
		changes |= log_input_has_events(&((TableInput *) lfirst(cell))->log_input);
	changes |= note_arrivals(self->streams, TIME_MAX);
	stragglers = note_arrivals(self->windows, self->time) && !self->on_arrival;

	if (stragglers || (changes && self->primed))
	{
		if (!is_timed(self))
			self->time = arrival;
		begin_instant(self, self->on_arrival ? arrival : self->time);
		if (self->primed)
			driver_push_changes(self);
		else
			driver_prime(self);
		if (stragglers)
		{
			driver_push_stragglers(self);
			move_windows(self, self->time);
		}
		end_instant(self);
	}
	end_transaction(self);
}

/* Take the offered transactions, which must be all those that have arrived by "until". */
void
driver_take(Driver *self, TimestampTz until)
{
	TimestampTz arrival;

	self->growth = cache_growth();
	while ((arrival = driver_next_transaction(self)) != TIME_MAX)
		take_transaction(self, arrival);
	self->arrival = until;
	if (self->on_arrival)
		advance(self, until);
	set_arrival(self, until);
	driver_end_reading(self);
}

/* Bring the output up to date with what has been taken. */
void
driver_settle(Driver *self)
{
	if (!self->dataflow->exact || (!self->begun && !viewdef_appends(self->dataflow->plan->view)))
		flush(self);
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
		LogTotals totals = cut_totals_at(window->plan->stream->id, GetActiveSnapshot(), start);

		window->visible = (EventRange){skip ? totals.events : window->visible.first, totals.events};
		window->stream_clock = cut_clock_for_views(&totals);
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
	self->arrival = start;
	if (!self->on_arrival)
		set_arrival(self, start);

	/* An appended row needs an instant, and in a timed view there is none without a clock. */
	if (!is_timed(self))
	{
		self->dataflow->instant = self->time = start;
		driver_prime(self);
		if (self->dataflow->changed || self->streams == NIL)
			end_instant(self);
	}
	else if (!viewdef_appends(view) || view->options.every > 0)
		driver_prime(self);
	end_transaction(self);
}

/* Carry on from a view's recorded progress, after window_restore_marks(). */
void
driver_resume(Driver *self, TimestampTz time, TimestampTz arrival, bool begun)
{
	ListCell *cell;

	self->time = time;
	self->arrival = arrival;
	self->begun = begun;
	self->primed = begun || !is_timed(self);
	self->events_seen = 0;
	foreach(cell, self->windows)
	{
		((Window *) lfirst(cell))->clock = time;
		self->events_seen += ((const Window *) lfirst(cell))->visible.next;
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

/* When the wall clock alone will next give the view something to do */
TimestampTz
driver_due(Driver *self)
{
	return self->on_arrival ? next_showing(self, TIME_MAX) : TIME_MAX;
}

/* The event time that the streams' clocks must reach to give the view something to do */
TimestampTz
driver_wanted(Driver *self)
{
	return is_timed(self) && !self->on_arrival ? next_showing(self, TIME_MAX) : TIME_MAX;
}

/* The earliest event time of a source that the view still needs, or TIME_MAX */
TimestampTz
driver_horizon(const Driver *self, int64 source)
{
	TimestampTz least = TIME_MAX;
	ListCell *cell;

	foreach(cell, self->streams)
		if (!self->primed && ((Window *) lfirst(cell))->plan->stream->id == source)
			return TIME_MIN;
	foreach(cell, self->windows)
	{
		Position horizon = window_horizon(lfirst(cell));
		const StreamDef *stream = ((Window *) lfirst(cell))->plan->stream;
		TimestampTz time = time_add(horizon.time, horizon.ordinal == PG_INT64_MAX ? 1 : 0);

		/*
		 * This window goes by arrival, but retention by event time.  Use the greatest event
		 * time before the horizon, since high_time never falls in later transactions.
		 */
		if (stream->id == source && stream->by_arrival && !TIMESTAMP_NOT_FINITE(time))
			time = cut_totals_at(source, GetActiveSnapshot(), time - 1).high_time;
		if (stream->id == source)
			least = Min(least, time);
	}
	return least;
}
