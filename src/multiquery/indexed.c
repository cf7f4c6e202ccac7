/*
 * indexed.c
 *	  Reading a slice of a stream once, for all its selective views.
 *
 * Each such view has an entry in the stream's predicate index.  While the entry is
 * open it collects the events that pass the view's tests, and the view's window reads
 * only those.  An entry may be closed at any time, and the window then reads the
 * stream as it would alone.  That happens if so many events match that copying them
 * does not pay, or if they take too much memory.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "multiquery/indexed.h"
#include "settings.h"
#include "state/cache.h"

/* An entry is closed if it matches more than one in so many events, of a batch at least. */
#define LEAST_SELECTIVITY 4

/* It then rests for this many slices, and twice as many each further time. */
#define FIRST_REST 16
#define LONGEST_REST 65536

static PredicateEntry *
entry_of(const View *view)
{
	Assert(indexed_view(view) != NULL);
	return &((IndexedView *) view->loaded.turn_state)->entry;
}

static void
forget_index(LoadedEdition *edition)
{
	if (edition->index_context != NULL)
		MemoryContextReset(edition->index_context);
	edition->index = NULL;
}

static void
close_entry(PredicateEntry *entry)
{
	entry->matched.complete = entry->collecting = false;
	matched_trim(&entry->matched, POSITION_MAX);
}

/*
 * Make a view that has just been built an indexed one, if it has tests and one source.  A captured
 * table that it looks up is a second.  Returns whether the view is now indexed.
 */
static bool
add_view(View *view)
{
	List *tests = predicate_find_tests(view->loaded.dataflow->plan);
	Source *source = linitial(view->sources);
	IndexedView *indexed;
	Window *window;

	Assert(view_is_entered(view));
	if (tests == NIL || list_length(view->sources) > 1)
		return false;
	window = view_window(view, 0);
	indexed = palloc0(sizeof(IndexedView));
	indexed->edition = source_edition(source, window->plan->stream->edition);
	indexed->entry.tests = tests;
	indexed->entry.matched.context = source->loaded.context;
	indexed->entry.by_arrival = window->methods == NULL || window->plan->stream->by_arrival;
	window->head.matched = window->tail.matched = window->lead.matched = &indexed->entry.matched;

	/* Until the view has had a turn, we do not know when time alone will give it work. */
	indexed->wanted = TIME_MIN;
	view_set_turn(view, &indexed_turn, indexed);
	forget_index(indexed->edition);
	return true;
}

/* view_load, for a view that is to use the predicate index if it can */
void
indexed_load(View *view)
{
	TimestampTz skipped_to = view->loaded.skipped_to;
	LogTransaction skipped = {0};
	MemoryContext caller;

	if (indexed_view(view) != NULL)
		skipped = indexed_view(view)->skipped;
	if (!view_load(view))
		return;
	view_enter(view);
	caller = MemoryContextSwitchTo(view->loaded.dataflow->context);

	/*
	 * view_load may have rebuilt a view that had skipped slices.  The step has chosen its own
	 * from view_position and will not offer those again, so they must still count as skipped.
	 */
	if (add_view(view))
	{
		view->loaded.skipped_to = skipped_to;
		indexed_view(view)->skipped = skipped;
	}
	MemoryContextSwitchTo(caller);
	view_leave(view);
}

/* A step has failed, so any view of it must read again what was dispatched or skipped. */
void
indexed_rewind(View *view)
{
	view->loaded.skipped_to = TIME_MIN;
	if (indexed_view(view) != NULL)
		close_entry(entry_of(view));
}

/* The indexed views of one edition of a stream */
static List *
views_of(const Source *source, const LoadedEdition *edition)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, source->readers)
		if (indexed_view(lfirst(cell)) != NULL && indexed_view(lfirst(cell))->edition == edition)
			views = lappend(views, lfirst(cell));
	return views;
}

static void
build_index(LoadedEdition *edition, List *views)
{
	MemoryContext caller;
	List *entries = NIL;
	ListCell *cell;

	if (edition->index_context == NULL)
		edition->index_context = AllocSetContextCreate(edition->context, "stream predicate index",
													   ALLOCSET_DEFAULT_SIZES);
	foreach(cell, views)
		entries = lappend(entries, entry_of(lfirst(cell)));
	caller = MemoryContextSwitchTo(edition->index_context);
	edition->index = predicate_index_build(edition->stream, entries);
	MemoryContextSwitchTo(caller);
}

static void
rest(View *view)
{
	IndexedView *indexed = indexed_view(view);

	close_entry(&indexed->entry);
	indexed->resting = indexed->last_rest =
		Min(Max(2 * indexed->last_rest, FIRST_REST), LONGEST_REST);
}

/* Close the largest entries until the others fit, and return the bytes that are left. */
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

			room -= (int64) entry_of(view)->matched.bytes;
			if (entry_of(view)->matched.bytes > entry_of(largest)->matched.bytes)
				largest = view;
		}
		if (room >= 0)
			return room;
		rest(largest);
	}
}

static void
dispatch(const LoadedEdition *edition, List *views, const Event *events, int count,
		 TimestampTz arrival, int64 *room)
{
	if ((*room -= predicate_index_dispatch(edition->index, events, count, arrival)) < 0)
		*room = make_room(views);
}

/* Give the newly opened entries the events before an ordinal that their windows still need. */
static void
fill_from_synopsis(const LoadedEdition *edition, List *views, bool by_arrival, int64 next_event)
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
		PredicateEntry *entry = entry_of(lfirst(cell));

		entry->collecting = entry->matched.complete && entry->next_event < 0 &&
							window->methods != NULL &&
							window->plan->stream->by_arrival == by_arrival;
		if (entry->collecting && position_before(window_horizon(window), least))
			least = window_horizon(window);
	}
	cursor_init(&cursor, edition->synopses[by_arrival], &earlier, least);
	while ((count = cursor_read(&cursor, POSITION_MAX, BATCH_ROWS, events)) > 0)
		dispatch(edition, views, events, count, TIME_MIN, &room);
}

/* Give all open entries the events of the slice. */
static void
fill_from_log(const LoadedEdition *edition, List *views, Slice slice)
{
	LogReader *reader = log_reader_begin(edition->stream, GetActiveSnapshot());
	int64 room = 0;
	Event *events;
	ListCell *cell;
	int count;

	foreach(cell, views)
	{
		PredicateEntry *entry = entry_of(lfirst(cell));

		entry->collecting = entry->matched.complete;
		entry->matches = 0;
	}
	for (int64 i = 0; i < slice.count; i++)
	{
		log_reader_seek(reader, &slice.transactions[i], TIME_MIN, TIME_MAX);
		while ((count = log_reader_next(reader, &events)) > 0)
			dispatch(edition, views, events, count, slice.transactions[i].arrival, &room);
	}
	log_reader_end(reader);
}

/*
 * Return the views whose entries are to collect from a slice that begins at an ordinal.  An
 * entry that has missed events starts over.  An index does not pay for a single view.
 */
static List *
open_entries(List *candidates, int64 first_event)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, candidates)
	{
		View *view = lfirst(cell);
		IndexedView *indexed = indexed_view(view);

		indexed->entry.collecting = false;
		if (indexed->resting > 0)
			indexed->resting--;
		else if (!view->progress.behind && view_is_active(view))
			views = lappend(views, view);
		else
			close_entry(&indexed->entry);
	}
	foreach(cell, views)
	{
		PredicateEntry *entry = entry_of(lfirst(cell));

		if (list_length(views) > 1 && entry->matched.complete && entry->next_event >= first_event)
			continue;
		close_entry(entry);
		entry->matched.complete = list_length(views) > 1;
		entry->next_event = -1;
	}
	return list_length(views) > 1 ? views : NIL;
}

static void
dispatch_slice(const Source *source, LoadedEdition *edition, Slice slice)
{
	const LogTransaction *last = &slice.transactions[slice.count - 1];
	int64 first_event = slice.transactions->first_event;
	int64 events = last->first_event + last->events - first_event;
	List *candidates = views_of(source, edition);
	List *views = open_entries(candidates, first_event);
	ListCell *cell;

	if (views == NIL)
		return;
	if (edition->index == NULL)
		build_index(edition, candidates);
	fill_from_synopsis(edition, views, false, first_event);
	fill_from_synopsis(edition, views, true, first_event);
	fill_from_log(edition, views, slice);
	foreach(cell, views)
	{
		PredicateEntry *entry = entry_of(lfirst(cell));

		matched_sort(&entry->matched);
		entry->next_event = Max(entry->next_event, first_event + events);
		if (entry->matches > Max(events, BATCH_ROWS) / LEAST_SELECTIVITY)
			rest(lfirst(cell));
	}
}

/*
 * Put a source's slice through its predicate index, unless that has been done.  A step of
 * running views calls this before any reader of the source takes the slice.
 */
void
indexed_dispatch(Source *source, TimestampTz until)
{
	bool has_index = false;
	Slice slice;
	ListCell *cell;

	if (source->step.dispatched == until || source->entry.kind != KIND_STREAM ||
		(slice = source_slice(source, until)).count == 0)
		return;
	source->step.dispatched = until;

	/* Only a loaded view has an entry. */
	foreach(cell, source->readers)
	{
		View *view = lfirst(cell);

		if (view->step.locked && view->loaded.dataflow == NULL && list_length(view->sources) == 1 &&
			!cache_is_crowded())
			indexed_load(view);
	}
	foreach(cell, source->loaded.editions)
	{
		dispatch_slice(source, lfirst(cell), source_slice(source, until));
		has_index |= ((const LoadedEdition *) lfirst(cell))->index != NULL;
	}
	source->step.stragglers = has_index && skip_finds_stragglers(source, slice);
}

/* A plain turn, in which the window reads the matched events if the entry is open */
static void
indexed_take(View *view, TimestampTz until)
{
	IndexedView *indexed = indexed_view(view);
	Driver *driver = view->loaded.driver;
	const Window *window = view_window(view, 0);
	Waiting waiting;

	/* The slices of a view that is behind are not dispatched. */
	if (view->progress.behind)
		close_entry(&indexed->entry);
	skip_catch_up(view);
	view_take_slice(view, until);
	matched_trim(&indexed->entry.matched, window->methods != NULL
											  ? window_horizon(window)
											  : position_after(driver->arrival));

	/* skip_slice goes by these, since it cannot run the view's code. */
	waiting = driver_waiting(driver);
	view->progress.due = waiting.due;
	indexed->wanted = waiting.wanted;
	indexed->next_event = indexed->entry.next_event;
}

/* The entry itself stays in the dataflow's memory, closed, since the window points to it. */
static void
indexed_release(View *view)
{
	PredicateEntry *entry = entry_of(view);

	close_entry(entry);
	if (entry->matched.events != NULL)
		pfree(entry->matched.events);
	forget_index(indexed_view(view)->edition);
	view->loaded.skipped_to = TIME_MIN;
}

const TurnMethods indexed_turn = {.may_skip = skip_is_possible,
								  .skip = skip_slice,
								  .take = indexed_take,
								  .finish = skip_catch_up,
								  .release = indexed_release};
