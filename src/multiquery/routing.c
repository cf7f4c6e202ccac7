/*
 * routing.c
 *	  Reading a slice of a stream once, for all its selective views.
 *
 * Each such view has a route, whose sieve gets the events that pass its tests;
 * its window reads those and no others.  Any route may be closed at any time,
 * and its view then reads the stream as it would alone.  That happens if it takes
 * too many events for the copying to pay, or too much memory.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "view/view.h"
#include "settings.h"

/* A route is closed if it takes more than one in so many events, of a batch at least. */
#define LEAST_SELECTIVITY 4

/* It then rests for this many slices, and twice as many each further time. */
#define FIRST_REST 16
#define LONGEST_REST 65536

static void
forget_index(Source *source)
{
	if (source->index_context != NULL)
		MemoryContextReset(source->index_context);
	source->index = NULL;
}

static void
close_route(Route *route)
{
	route->matched.complete = route->takes = false;
	matched_trim(&route->matched, POSITION_MAX);
}

/* Give a view that has just been loaded a route, if it has tests.  The caller is its owner. */
void
routing_add(View *view)
{
	List *tests = predicate_find_tests(view->dataflow->plan);
	Source *source = linitial(view->sources);
	Window *window;
	Route *route;

	if (tests == NIL)
		return;
	window = view_window(view, 0);

	/* Until it has had a turn, we do not know when time alone will give it work. */
	route = palloc0(sizeof(Route));
	view->routing = (Routing){.route = route, .wanted = TIME_MIN};
	route->tests = tests;
	route->matched.context = source->context;
	route->by_arrival = window->methods == NULL || window->plan->stream->by_arrival;
	window->head.matched = window->tail.matched = window->lead.matched = &route->matched;
	forget_index(source);
}

void
routing_remove(View *view)
{
	Route *route = view->routing.route;

	if (route == NULL)
		return;
	close_route(route);
	if (route->matched.events != NULL)
		pfree(route->matched.events);
	forget_index(linitial(view->sources));
	view->routing = (Routing){0};
}

/* The view is to take a slice that will not be routed, or one that has been once more. */
void
routing_close(View *view)
{
	if (view->routing.route != NULL)
		close_route(view->routing.route);
}

static PredicateIndex *
index_of(Source *source)
{
	MemoryContext caller;
	List *routes = NIL;
	ListCell *cell;

	if (source->index != NULL)
		return source->index;
	if (source->index_context == NULL)
		source->index_context =
			AllocSetContextCreate(source->context, "stream routes", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, source->readers)
		if (((View *) lfirst(cell))->routing.route != NULL)
			routes = lappend(routes, ((View *) lfirst(cell))->routing.route);
	caller = MemoryContextSwitchTo(source->index_context);
	source->index = predicate_index_build(source->stream, routes);
	MemoryContextSwitchTo(caller);
	return source->index;
}

static void
rest(View *view)
{
	Routing *routing = &view->routing;

	close_route(routing->route);
	routing->resting = routing->last_rest =
		Min(Max(2 * routing->last_rest, FIRST_REST), LONGEST_REST);
}

/* Close the largest routes until the others fit, and return how much more would. */
static int64
make_room(List *views)
{
	for (;;)
	{
		int64 room = Max(setting_window_memory, 1024) * INT64CONST(1024);
		View *largest = linitial(views);
		ListCell *cell;

		foreach(cell, views)
		{
			View *view = lfirst(cell);

			room -= (int64) view->routing.route->matched.bytes;
			if (view->routing.route->matched.bytes > largest->routing.route->matched.bytes)
				largest = view;
		}
		if (room >= 0)
			return room;
		rest(largest);
	}
}

static void
dispatch(Source *source, List *views, const Event *events, int count, TimestampTz arrival,
		 int64 *room)
{
	if ((*room -= predicate_index_dispatch(index_of(source), events, count, arrival)) < 0)
		*room = make_room(views);
}

/* Give the newly opened routes what their windows still need of the events before an ordinal. */
static void
fill_from_synopsis(Source *source, List *views, bool by_arrival, int64 next_event)
{
	Position least = POSITION_MAX;
	Event events[BATCH_ROWS];
	EventRange earlier = {0, next_event};
	int64 room = 0;
	Cursor cursor;
	ListCell *cell;
	int count;

	foreach(cell, views)
	{
		const Window *window = view_window(lfirst(cell), 0);
		Route *route = ((View *) lfirst(cell))->routing.route;

		route->takes = route->matched.complete && route->next_event < 0 &&
					   window->methods != NULL && window->plan->stream->by_arrival == by_arrival;
		if (route->takes && position_before(window_horizon(window), least))
			least = window_horizon(window);
	}
	cursor_init(&cursor, source->synopses[by_arrival], &earlier, least);
	while ((count = cursor_read(&cursor, POSITION_MAX, BATCH_ROWS, events)) > 0)
		dispatch(source, views, events, count, TIME_MIN, &room);
}

static void
fill_from_log(Source *source, List *views, Slice slice)
{
	LogReader *reader = log_reader_begin(source->stream, GetActiveSnapshot());
	int64 room = 0;
	Event *events;
	ListCell *cell;
	int count;

	foreach(cell, views)
	{
		Route *route = ((View *) lfirst(cell))->routing.route;

		route->takes = route->matched.complete;
		route->matches = 0;
	}
	for (int64 i = 0; i < slice.count; i++)
	{
		log_reader_seek(reader, &slice.transactions[i], TIME_MIN, TIME_MAX);
		while ((count = log_reader_next(reader, &events)) > 0)
			dispatch(source, views, events, count, slice.transactions[i].arrival, &room);
	}
	log_reader_end(reader);
}

/* The views whose routes are to take a slice that begins at an ordinal */
static List *
open_routes(const Source *source, int64 first_event)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, source->readers)
	{
		View *view = lfirst(cell);
		Routing *routing = &view->routing;

		if (routing->route == NULL)
			continue;
		routing->route->takes = false;
		if (routing->resting > 0)
			routing->resting--;
		else if (!view->progress.behind && view_is_active(view))
			views = lappend(views, view);
		else
			close_route(routing->route);
	}
	foreach(cell, views)
	{
		Route *route = ((View *) lfirst(cell))->routing.route;

		if (list_length(views) > 1 && route->matched.complete && route->next_event >= first_event)
			continue;
		close_route(route);
		route->matched.complete = list_length(views) > 1;
		route->next_event = -1;
	}
	return list_length(views) > 1 ? views : NIL;
}

/* In a step of running views, before their turns: route a slice of a source that is locked. */
void
routing_take_slice(Source *source, Slice slice)
{
	const LogTransaction *last = &slice.transactions[slice.count - 1];
	int64 first_event = slice.transactions->first_event;
	int64 events = last->first_event + last->events - first_event;
	List *views = open_routes(source, first_event);
	ListCell *cell;

	if (views == NIL)
		return;
	fill_from_synopsis(source, views, false, first_event);
	fill_from_synopsis(source, views, true, first_event);
	fill_from_log(source, views, slice);
	foreach(cell, views)
	{
		Route *route = ((View *) lfirst(cell))->routing.route;

		matched_sort(&route->matched);
		route->next_event = Max(route->next_event, first_event + events);
		if (route->matches > Max(events, BATCH_ROWS) / LEAST_SELECTIVITY)
			rest(lfirst(cell));
	}
}

/* After a view's turn */
void
routing_trim(View *view)
{
	const Window *window = view_window(view, 0);

	matched_trim(&view->routing.route->matched, window->methods != NULL
													? window_horizon(window)
													: position_after(view->driver->arrival));
}
