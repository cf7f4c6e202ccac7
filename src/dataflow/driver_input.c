/*
 * driver_input.c
 *	  Reading a view's sources, and pushing what they have into its first operators.
 *
 * driver.c decides when each of these happens, and in which instant.  The events that a
 * window takes in time order do not come this way: the window reads them from its synopsis.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "dataflow/driver_input.h"
#include "dataflow/retry.h"

/*
 * Hand over the next transactions of one of the view's sources, for driver_take().  Any that
 * the view has already taken are skipped.
 */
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
TimestampTz
driver_next_transaction(const Driver *self)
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

LogReader *
driver_reader(LogInput *log_input)
{
	if (log_input->reader == NULL)
		log_input->reader = log_reader_begin(log_input->layout, GetActiveSnapshot());
	return log_input->reader;
}

void
driver_end_reading(const Driver *self)
{
	ListCell *cell;

	foreach(cell, self->log_inputs)
	{
		LogInput *log_input = lfirst(cell);

		if (log_input->reader != NULL)
			log_reader_end(log_input->reader);
		log_input->reader = NULL;
	}
}

static void
push_events(Window *stream, const LogTransaction *transaction)
{
	LogReader *reader = driver_reader(&stream->log_input);
	Event *events;
	int count;

	log_reader_seek(reader, transaction, TIME_MIN, TIME_MAX);
	while ((count = log_reader_gather(reader, &events)) > 0)
		window_push(stream, events, retry_drop_held(stream, events, count), 1);
}

/* As push_events(), but only the events that the predicate index has matched to the view */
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

/* Push all that the streams without a window, and the tables, have had so far. */
void
driver_prime(Driver *self)
{
	ListCell *cell;

	self->primed = true;
	foreach(cell, self->tables)
		table_input_push_rows(lfirst(cell), self->arrival);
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
			if (transaction->first_event + transaction->events > stream->visible.first)
				push_events(stream, transaction);
		cut_reader_end(cuts);
	}
}

/* Push what the current transaction did to the tables and to the streams without a window. */
void
driver_push_changes(const Driver *self)
{
	ListCell *cell;

	foreach(cell, self->tables)
	{
		TableInput *table = lfirst(cell);

		if (log_input_has_events(&table->log_input))
			table_input_push_changes(table, driver_reader(&table->log_input));
	}
	foreach(cell, self->streams)
	{
		Window *stream = lfirst(cell);

		if (log_input_has_events(&stream->log_input) && matched_is_usable(stream->head.matched))
			push_matched(stream, self->arrival);
		else if (log_input_has_events(&stream->log_input))
			push_events(stream, stream->log_input.current);
	}
}
