/*
 * synopsis.c
 *	  One time-ordered copy of a stream's recent events, for all its windows.
 *
 * New transactions go into the pages (pages.c) as a step takes them.  Those from before the
 * synopsis was needed are only noted as pending (pending.c), and each piece of them is loaded
 * when a cursor comes to it.  So a restart reads what lies near the windows' edges, and not what
 * lies between them.  A straggler goes into the pages even if its neighbors are pending.
 *
 * Transactions are added once a committed cut has placed them.  Only a derived stream's
 * come before their step commits, and if that fails the synopsis is dropped.  A synopsis
 * may be ahead of a reader, who tells by an event's ordinal whether it has arrived yet.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "synopsis/sort.h"
#include "synopsis/synopsis.h"

/* Drop all events and the shared entry. */
static void
clear(Synopsis *synopsis)
{
	if (synopsis->pages != NULL)
		pages_destroy(synopsis->pages);
	synopsis->pages = NULL;
	synopsis->pending.count = 0;
	synopsis->floor = POSITION_MAX;
	synopsis->arrival = TIME_MIN;
	synopsis->next_event = 0;
	synopsis->generation++;
}

Synopsis *
synopsis_create(const StreamDef *stream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream synopsis", ALLOCSET_SMALL_SIZES);
	Synopsis *synopsis = MemoryContextAllocZero(context, sizeof(Synopsis));

	synopsis->context = synopsis->pending.context = context;
	synopsis->stream = synopsis->pending.stream = stream;
	clear(synopsis);
	return synopsis;
}

/* Safe after an error, whatever state that left the synopsis in. */
void
synopsis_destroy(Synopsis *synopsis)
{
	clear(synopsis);
	MemoryContextDelete(synopsis->context);
}

static void
begin_change(Synopsis *synopsis)
{
	Assert(!synopsis->changing);
	synopsis->changing = true;
}

/* One-time queries learn only now of the events that the change has put in the pages. */
static void
end_change(Synopsis *synopsis)
{
	pages_publish(synopsis->pages,
				  position_max(synopsis->lost_through, pending_end(&synopsis->pending)),
				  synopsis->next_event);
	synopsis->changing = false;
}

#define LEAST_ORDERED_RUN 32

/* Reads events from the log into the pages */
typedef struct Loader
{
	Synopsis *synopsis;
	LogReader *reader;
	EventSort *sort; /* NULL until an event needs it */
} Loader;

static Loader
begin_loading(Synopsis *synopsis)
{
	begin_change(synopsis);
	return (Loader){synopsis, log_reader_begin(synopsis->stream, GetActiveSnapshot())};
}

/* Put events in the pages, at once if they are in order and otherwise at end_loading(). */
static void
load_events(Loader *loader, const Event *events, int count, bool in_order)
{
	if (in_order)
	{
		pages_insert(loader->synopsis->pages, events, count);
		return;
	}
	if (loader->sort == NULL)
		loader->sort = event_sort_begin(maintenance_work_mem);
	for (int i = 0; i < count; i++)
		event_sort_put(loader->sort, &events[i]);
}

/*
 * Most transactions that are out of order have only a few stragglers, so sort only the events that
 * come after a later one.  *latest is the greatest time of the transaction so far.
 */
static void
load_mostly_ordered(Loader *loader, Event *events, int count, TimestampTz *latest)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (events[i].at.time < *latest)
			load_events(loader, &events[i], 1, false);
		else
			*latest = (events[kept++] = events[i]).at.time;

	/* A few events are not worth the rewriting of a page. */
	load_events(loader, events, kept, kept >= LEAST_ORDERED_RUN);
}

static void
end_loading(Loader *loader)
{
	log_reader_end(loader->reader);
	if (loader->sort != NULL)
	{
		Event *events;
		int count;

		event_sort_perform(loader->sort);
		while ((count = event_sort_next(loader->sort, &events)) > 0)
			pages_insert(loader->synopsis->pages, events, count);
		event_sort_end(loader->sort);
	}
	end_change(loader->synopsis);
}

static bool
is_in_order(const Synopsis *synopsis, const LogTransaction *transaction)
{
	return transaction->sorted || !streamdef_has_event_time(synopsis->stream);
}

/* Load the events that a piece has of one of its transactions. */
static void
load_part(Loader *loader, const LogPiece *piece, const LogTransaction *transaction)
{
	/* The log can skip by event time only, which is no use to a synopsis in order of arrival. */
	bool by_arrival = loader->synopsis->stream->by_arrival;
	TimestampTz from = by_arrival ? TIME_MIN : piece->after.time;
	TimestampTz through = by_arrival ? TIME_MAX : piece->through.time;

	/* Small transactions are gathered by the sort, or each might have a page rewritten. */
	bool in_order =
		is_in_order(loader->synopsis, transaction) && transaction->bytes >= POOL_PAGE_SIZE / 16;
	Event *events;
	int count;

	if (piece->is_chunks)
		log_reader_seek_range(loader->reader, transaction, piece->chunks, from, through);
	else
		log_reader_seek(loader->reader, transaction, from, through);
	while ((count = log_reader_next(loader->reader, &events)) > 0)
	{
		int kept = 0;

		for (int i = 0; i < count; i++)
			if (position_before(piece->after, events[i].at) &&
				!position_before(piece->through, events[i].at))
				events[kept++] = events[i];
		load_events(loader, events, kept, in_order);
	}
}

static void
load_piece(Loader *loader, const LogPiece *piece)
{
	CutReader *cuts = cut_reader_begin(loader->synopsis->stream->id, GetActiveSnapshot(),
									   piece->first_arrival - 1);
	const LogTransaction *next;

	while ((next = cut_reader_next(cuts)) != NULL && next->arrival <= piece->last_arrival)
		load_part(loader, piece, next);
	cut_reader_end(cuts);
}

/*
 * Load whatever may have the first event after a position.  Returns a later position, up to
 * which the pages then have every event from there.
 */
Position
synopsis_load(Synopsis *synopsis, Position after)
{
	Position next = pending_next(&synopsis->pending, after);
	MemoryContext context;
	MemoryContext caller;
	LogPiece piece;
	Loader loader;

	if (position_before(after, next))
		return next;
	context = AllocSetContextCreate(CurrentMemoryContext, "stream load", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	loader = begin_loading(synopsis);
	while (pending_take(&synopsis->pending, after, &piece))
		load_piece(&loader, &piece);
	end_loading(&loader);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return pending_next(&synopsis->pending, after);
}

/* An arrival by which no event had come that is after a position */
static TimestampTz
arrival_before(const Synopsis *synopsis, Position position)
{
	return streamdef_has_event_time(synopsis->stream)
			   ? cut_before_time(synopsis->stream->id, GetActiveSnapshot(), position.time)
			   : time_add(position.time, -1);
}

/* No event that some totals count is later than this, in the synopsis's order. */
static TimestampTz
latest_time(const Synopsis *synopsis, LogTotals totals)
{
	return streamdef_has_event_time(synopsis->stream) ? totals.time.high : totals.arrival;
}

/* Make the events between a lower floor and the present one pending. */
static void
lower_floor(Synopsis *synopsis, Position floor)
{
	int64 source = synopsis->stream->id;
	LogTotals trimmed = cut_trimmed(source, GetActiveSnapshot());
	TimestampTz latest = latest_time(synopsis, cut_totals(source, GetActiveSnapshot()));
	Position kept = synopsis->floor;

	/*
	 * pending_add() reads all the cuts since the floor.  At least double the span, or views that
	 * are loaded in order of their windows' lengths would each have it do so.
	 */
	if (!TIMESTAMP_NOT_FINITE(kept.time) && kept.time < latest)
		floor = position_min(floor, position_after(kept.time - (latest - kept.time)));

	/*
	 * The pages may have events that retention has removed from the log.  A new view must not
	 * take those, since after a restart it could not take them back.
	 */
	if (trimmed.events > 0)
		kept = position_max(kept, position_after(latest_time(synopsis, trimmed)));
	pages_cut(synopsis->pages, kept);
	pending_trim(&synopsis->pending, kept);
	pending_add(&synopsis->pending, arrival_before(synopsis, floor), synopsis->arrival, floor,
				kept);
	synopsis->floor = synopsis->lost_through = floor;
}

/* Make the transactions pending that follow the synopsis's last, up to an arrival. */
static void
catch_up(Synopsis *synopsis, TimestampTz arrival)
{
	LogTotals totals = cut_totals_at(synopsis->stream->id, GetActiveSnapshot(), arrival);
	TimestampTz before;

	if (totals.arrival <= synopsis->arrival)
		return;
	before = arrival_before(synopsis, synopsis->floor);
	pending_add(&synopsis->pending, Max(before, synopsis->arrival), totals.arrival, synopsis->floor,
				POSITION_MAX);
	synopsis->lost_through = synopsis->floor;
	synopsis->arrival = totals.arrival;
	synopsis->next_event = totals.events;
}

/*
 * Let cursors find every event after a floor, of the transactions up to an arrival time.  This
 * reads cuts, but no events.  A floor of POSITION_MAX asks for nothing.
 */
void
synopsis_require(Synopsis *synopsis, Position floor, TimestampTz arrival)
{
	if (floor.time == TIME_MAX ||
		(!position_before(floor, synopsis->floor) && arrival <= synopsis->arrival))
		return;

	begin_change(synopsis);
	if (synopsis->pages == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(synopsis->context);

		synopsis->pages = pages_create(synopsis->stream);
		synopsis->floor = synopsis->lost_through = floor;
		MemoryContextSwitchTo(caller);
	}
	pages_release_holds(synopsis->pages);
	if (position_before(floor, synopsis->floor))
		lower_floor(synopsis, floor);
	if (arrival > synopsis->arrival)
		catch_up(synopsis, arrival);
	synopsis->generation++;
	end_change(synopsis);
}

/*
 * Put consecutive transactions in the pages, unless the synopsis already has them or is asked
 * for nothing.
 */
void
synopsis_add(Synopsis *synopsis, const LogTransaction *transactions, int64 count)
{
	bool by_arrival = synopsis->stream->by_arrival;
	Loader loader;

	if (synopsis->pages == NULL)
		return;
	pages_release_holds(synopsis->pages);
	if (count == 0 || transactions[count - 1].arrival <= synopsis->arrival)
		return;
	if (transactions->first_event > synopsis->next_event)
		synopsis_require(synopsis, synopsis->floor, transactions->arrival - 1);

	loader = begin_loading(synopsis);
	for (const LogTransaction *next = transactions; next < transactions + count; next++)
	{
		TimestampTz latest = TIME_MIN;
		Event *events;
		int nevents;

		if (next->arrival <= synopsis->arrival)
			continue;
		log_reader_seek(loader.reader, next, by_arrival ? TIME_MIN : synopsis->floor.time,
						TIME_MAX);
		while ((nevents = log_reader_next(loader.reader, &events)) > 0)
			if (is_in_order(synopsis, next))
				load_events(&loader, events, nevents, true);
			else
				load_mostly_ordered(&loader, events, nevents, &latest);
		if (!by_arrival && next->min_time < synopsis->floor.time)
			synopsis->lost_through = synopsis->floor;
		synopsis->arrival = next->arrival;
		synopsis->next_event = next->first_event + next->events;
	}
	end_loading(&loader);
}

/* No window needs the events up to the floor any longer. */
void
synopsis_trim(Synopsis *synopsis, Position floor)
{
	if (synopsis->pages == NULL)
		return;
	pages_release_holds(synopsis->pages);
	if (!position_before(synopsis->floor, floor))
		return;
	if (floor.time == TIME_MAX)
	{
		clear(synopsis);
		return;
	}

	begin_change(synopsis);
	synopsis->floor = floor;
	synopsis->lost_through =
		position_max(synopsis->lost_through, pages_trim(synopsis->pages, floor));
	if (pending_trim(&synopsis->pending, floor))
		synopsis->lost_through = floor;
	end_change(synopsis);
}
