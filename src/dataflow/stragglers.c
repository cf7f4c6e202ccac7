/*
 * stragglers.c
 *	  Pushing the events of a transaction that are behind their windows.
 *
 * A window's cursors have passed these, so they are read from the log.  They are put in time order:
 * otherwise one straggler could make an earlier one of the same transaction late, and each would
 * fetch the state of another closed window than the one before.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "dataflow/driver_input.h"
#include "dataflow/stragglers.h"
#include "synopsis/sort.h"

/* Those of one window */
typedef struct Stragglers
{
	Window *window;
	LogReader *reader;
	EventSort *sort; /* NULL if the log has them in order */
	Event *events;	 /* that have been read and not yet pushed */
	int count;
} Stragglers;

static void
read_more(Stragglers *self)
{
	self->count = self->sort != NULL ? event_sort_next(self->sort, &self->events)
									 : log_reader_next(self->reader, &self->events);
}

static Stragglers *
begin_window(Window *window)
{
	Stragglers *self = palloc0(sizeof(Stragglers));

	self->window = window;
	self->reader = driver_reader(&window->log_input);
	log_reader_seek(self->reader, window->log_input.current, TIME_MIN, window->clock);
	if (!window->log_input.current->sorted)
	{
		EventSort *sort = event_sort_begin(work_mem);

		for (read_more(self); self->count > 0; read_more(self))
			for (int i = 0; i < self->count; i++)
				event_sort_put(sort, &self->events[i]);
		event_sort_perform(self->sort = sort);
	}
	read_more(self);
	return self;
}

/* Find the stragglers of the current transaction.  Returns NIL if there are none. */
List *
stragglers_begin(const Driver *driver)
{
	List *stragglers = NIL;
	ListCell *cell;

	foreach(cell, driver->on_arrival ? NIL : driver->windows)
	{
		Window *window = lfirst(cell);

		if (log_input_has_events(&window->log_input) &&
			window->log_input.current->min_time <= window->clock)
			stragglers = lappend(stragglers, begin_window(window));
	}
	return stragglers;
}

/* The time of the earliest that has not been pushed, or TIME_MAX */
TimestampTz
stragglers_next(List *stragglers)
{
	TimestampTz next = TIME_MAX;
	ListCell *cell;

	foreach(cell, stragglers)
		if (((const Stragglers *) lfirst(cell))->count > 0)
			next = Min(next, ((const Stragglers *) lfirst(cell))->events->at.time);
	return next;
}

void
stragglers_push(List *stragglers, TimestampTz through)
{
	ListCell *cell;

	foreach(cell, stragglers)
	{
		Stragglers *self = lfirst(cell);
		Window *window = self->window;

		while (self->count > 0 && self->events->at.time <= through)
		{
			int count = 1;

			while (count < self->count && self->events[count].at.time <= through)
				count++;
			window->methods->straggle(window, self->events,
									  window_filter(window, self->events, count, true));
			self->events += count;
			if ((self->count -= count) == 0)
				read_more(self);
		}
		window->pushed_through = self->count > 0 ? self->events->at.time - 1 : TIME_MAX;
	}
}

void
stragglers_end(List *stragglers)
{
	ListCell *cell;

	foreach(cell, stragglers)
		if (((const Stragglers *) lfirst(cell))->sort != NULL)
			event_sort_end(((const Stragglers *) lfirst(cell))->sort);
	list_free_deep(stragglers);
}
