/*
 * driver.c
 *	  Stepping a view through its instants.
 *
 * The view takes its sources' transactions in the order of arrival.  If it is
 * untimed, each is one instant.  If it is timed, it first makes one of the
 * transaction's stragglers and of its changes to whatever has no window, and
 * then moves all its windows together to the least of their streams' clocks.
 *
 * Where the output is a plain table, instants are run together, and flushed
 * only when someone could see the result.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "synopsis/sort.h"
#include "dataflow/driver.h"

static bool
is_timed(const Driver *self)
{
	return self->dataflow->plan->timed;
}

/* The view's operators have been created. */
Driver *
driver_create(Dataflow *dataflow)
{
	Driver *self = palloc0(sizeof(Driver));
	ListCell *cell;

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

static LogReader *
reader_of(LogInput *log_input)
{
	if (log_input->reader == NULL)
		log_input->reader = log_reader_begin(log_input->layout, GetActiveSnapshot());
	return log_input->reader;
}

static bool
has_events(const LogInput *log_input)
{
	return log_input->current != NULL && log_input->current->events > 0;
}

/* What the view now emits has its place in the order at this arrival. */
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
push_events(Window *stream, const LogTransaction *transaction)
{
	LogReader *reader = reader_of(&stream->log_input);
	Event *events;
	int count;

	log_reader_seek(reader, transaction, TIME_MIN, TIME_MAX);
	while ((count = log_reader_gather(reader, &events)) > 0)
		window_push(stream, events, count, 1);
}

static void
push_matched(Window *stream, TimestampTz arrival)
{
	Position after = position_after(arrival - 1);
	int count;

	while ((count = matched_read(stream->head.matched, after, position_after(arrival), BATCH_ROWS,
								 stream->entering)) > 0)
	{
		after = stream->entering[count - 1].at;
		window_push(stream, stream->entering, count, 1);
	}
}

static void
push_tables(const Driver *self)
{
	ListCell *cell;

	foreach(cell, self->tables)
		table_input_push_rows(lfirst(cell), self->arrival);
}

/* Push all that the streams without a window, and the tables, have had so far. */
static void
prime(Driver *self)
{
	ListCell *cell;

	self->primed = true;
	push_tables(self);
	foreach(cell, self->streams)
	{
		Window *stream = lfirst(cell);
		const LogTransaction *transaction;
		CutReader *cuts;

		if (stream->visible.first == stream->visible.next)
			continue;
		cuts = cut_reader_begin(stream->plan->stream->id, GetActiveSnapshot(), TIME_MIN);
		while ((transaction = cut_reader_next(cuts)) != NULL &&
			   transaction->arrival <= self->arrival)
			if (transaction->first_event >= stream->visible.first)
				push_events(stream, transaction);
		cut_reader_end(cuts);
	}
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
		prime(self);
	move_windows(self, time);
	end_instant(self);
}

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

/* The first event makes an instant even if it leaves the window as it is. */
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

/* Move the windows together in strides, so that no operator holds much of one for the others. */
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

/* The first flush lets the operator that holds the output back know whether it has any. */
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

/* Run the instants up to a time.  Tables and other streams wait no longer than for a clock. */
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

/* The least clock among some Windows' streams that have event time; TIME_MAX if none holds back */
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
	if (self->by_transaction && !self->dataflow->exact)
		flush(self);
	if (output_log != NULL && leaders != NIL &&
		(clock != TIME_MAX ||
		 streamdef_has_event_time(((Window *) linitial(leaders))->plan->stream)))
		output_log_raise_clock(output_log, clock);
}

/* Note the current transaction's events and clock; say whether any event is at or below a time. */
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

static void
push_changes(const Driver *self)
{
	ListCell *cell;

	foreach(cell, self->tables)
	{
		TableInput *table = lfirst(cell);

		if (has_events(&table->log_input))
			table_input_push_changes(table, reader_of(&table->log_input));
	}
	foreach(cell, self->streams)
	{
		Window *stream = lfirst(cell);

		if (has_events(&stream->log_input) && matched_is_usable(stream->head.matched))
			push_matched(stream, self->arrival);
		else if (has_events(&stream->log_input))
			push_events(stream, stream->log_input.current);
	}
}

static void
straggle(Window *window, Event *events, int count)
{
	window->methods->straggle(window, events, window_filter(window, events, count, true));
}

/* To a sequence they go in time order, so that none is late on account of another. */
static void
push_stragglers_of(Window *window, TimestampTz clock)
{
	LogReader *reader = reader_of(&window->log_input);
	EventSort *sort = window->plan->implied && !window->log_input.current->sorted
						  ? event_sort_begin(work_mem)
						  : NULL;
	Event *events;
	int count;

	log_reader_seek(reader, window->log_input.current, TIME_MIN, clock);
	while ((count = log_reader_next(reader, &events)) > 0)
	{
		if (sort == NULL)
			straggle(window, events, count);
		for (int i = 0; sort != NULL && i < count; i++)
			event_sort_put(sort, &events[i]);
	}
	if (sort == NULL)
		return;
	event_sort_perform(sort);
	while ((count = event_sort_next(sort, &events)) > 0)
		straggle(window, events, count);
	event_sort_end(sort);
}

static void
push_stragglers(Driver *self)
{
	ListCell *cell;

	foreach(cell, self->windows)
		if (has_events(&((Window *) lfirst(cell))->log_input))
			push_stragglers_of(lfirst(cell), self->time);
	move_windows(self, self->time);
}

/* Take the log_inputs' current transaction, which the windows' synopses must have. */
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
		changes |= has_events(&((TableInput *) lfirst(cell))->log_input);
	changes |= note_arrivals(self->streams, TIME_MAX);
	stragglers = note_arrivals(self->windows, self->time) && !self->on_arrival;

	if (stragglers || (changes && self->primed))
	{
		if (!is_timed(self))
			self->time = arrival;
		begin_instant(self, self->on_arrival ? arrival : self->time);
		if (self->primed)
			push_changes(self);
		else
			prime(self);
		if (stragglers)
			push_stragglers(self);
		end_instant(self);
	}
	end_transaction(self);
}

/* Before driver_take: the transactions of one of the view's sources */
void
driver_offer(Driver *self, int64 source, Slice slice)
{
	ListCell *cell;

	foreach(cell, self->log_inputs)
	{
		LogInput *log_input = lfirst(cell);

		if (log_input->layout->id != source)
			continue;
		log_input->next = slice.transactions;
		log_input->end = slice.transactions + slice.count;
		while (log_input->next < log_input->end && log_input->next->arrival <= self->arrival)
			log_input->next++;
	}
}

/* Make the earliest of the offered transactions current, and return its arrival or TIME_MAX. */
static TimestampTz
next_transaction(const Driver *self)
{
	TimestampTz arrival = TIME_MAX;
	ListCell *cell;

	foreach(cell, self->log_inputs)
	{
		const LogInput *log_input = lfirst(cell);

		if (log_input->next < log_input->end)
			arrival = Min(arrival, log_input->next->arrival);
	}
	foreach(cell, self->log_inputs)
	{
		LogInput *log_input = lfirst(cell);

		log_input->current = log_input->next < log_input->end && log_input->next->arrival == arrival
								 ? log_input->next++
								 : NULL;
	}
	return arrival;
}

/* Take what has been offered, which is all that has arrived by a time. */
void
driver_take(Driver *self, TimestampTz until)
{
	TimestampTz arrival;
	ListCell *cell;

	while ((arrival = next_transaction(self)) != TIME_MAX)
		take_transaction(self, arrival);
	self->arrival = until;
	if (self->on_arrival)
		advance(self, until);
	set_arrival(self, until);

	foreach(cell, self->log_inputs)
	{
		LogInput *log_input = lfirst(cell);

		if (log_input->reader != NULL)
			log_reader_end(log_input->reader);
		log_input->reader = NULL;
	}
}

/* Bring the output up to date with what has been taken. */
void
driver_settle(Driver *self)
{
	if (!self->dataflow->exact || (!self->begun && !viewdef_appends(self->dataflow->plan->view)))
		flush(self);
	dataflow_finish(self->dataflow);
}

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
 * Start a new view, which was created at an arrival time.  The tables' rows and
 * the events until then are taken as one transaction, or with start = 'now' the
 * rows alone.  If a window takes events, its synopsis has them.  driver_take must
 * follow.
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
		prime(self);
		if (self->dataflow->changed || self->streams == NIL)
			end_instant(self);
	}
	else if (!viewdef_appends(view) || view->options.every > 0)
		prime(self);
	end_transaction(self);
}

/* Carry on from a view's recorded progress.  Its windows have been restored. */
void
driver_resume(Driver *self, TimestampTz time, TimestampTz arrival, bool begun)
{
	ListCell *cell;

	self->time = time;
	self->arrival = arrival;
	self->begun = begun;
	self->primed = begun || !is_timed(self);
	foreach(cell, self->windows)
		((Window *) lfirst(cell))->clock = time;
}

/* Then bring freshly created operators to that point. */
void
driver_replay(Driver *self)
{
	ListCell *cell;

	if (!self->begun)
		return;
	self->dataflow->replaying = true;
	push_tables(self);
	foreach(cell, self->windows)
		if (((Window *) lfirst(cell))->methods->replay != NULL)
			((Window *) lfirst(cell))->methods->replay(lfirst(cell));
	dataflow_flush(self->dataflow);
	self->dataflow->replaying = false;
}

/* When the wall clock alone will next give the view something to do */
TimestampTz
driver_due(Driver *self)
{
	return self->on_arrival ? next_showing(self, TIME_MAX) : TIME_MAX;
}

/* The event time at which its streams' clocks will */
TimestampTz
driver_wanted(Driver *self)
{
	return is_timed(self) && !self->on_arrival ? next_showing(self, TIME_MAX) : TIME_MAX;
}

/* The view still needs a source's events from this time on. */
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

		/* Retention goes by event time, and no later transaction has a lesser greatest one. */
		if (stream->id == source && stream->by_arrival && !TIMESTAMP_NOT_FINITE(time))
			time = cut_totals_at(source, GetActiveSnapshot(), time - 1).high_time;
		if (stream->id == source)
			least = Min(least, time);
	}
	return least;
}
