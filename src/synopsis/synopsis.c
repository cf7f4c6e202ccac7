/*
 * synopsis.c
 *	  One time-ordered copy of a stream's recent events, for all its windows.
 *
 * The events are in a sequence of pages.  Those that come in order go on the
 * last; others are merged into the page they belong in, which splits when it
 * overflows.  The newest pages are in shared memory as far as the pool allows,
 * and the rest in a temporary file.  The list of pages is private to the
 * worker.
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

/*
 * Drop all events and the shared entry.  The floor becomes POSITION_MAX, which asks for
 * nothing.
 */
static void
clear(Synopsis *synopsis)
{
	for (int i = synopsis->start; i < synopsis->end; i++)
		if (synopsis->pages[i].blocks != NULL)
			pfree(synopsis->pages[i].blocks);
	if (synopsis->shared != NULL)
		pool_release(synopsis->shared);
	spill_close(&synopsis->spill);
	synopsis->shared = NULL;
	synopsis->floor = POSITION_MAX;
	synopsis->arrival = TIME_MIN;
	synopsis->next_event = 0;
	synopsis->start = synopsis->end = synopsis->oldest_shared = 0;
}

Synopsis *
synopsis_create(const StreamDef *stream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream synopsis", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Synopsis *synopsis = palloc0(sizeof(Synopsis));

	synopsis->context = context;
	synopsis->stream = stream;
	synopsis->capacity = 16;
	synopsis->pages = palloc(synopsis->capacity * sizeof(SynopsisPage));
	initStringInfo(&synopsis->scratch);
	clear(synopsis);
	MemoryContextSwitchTo(caller);
	return synopsis;
}

/* Safe after an error, whatever state that left the pages in. */
void
synopsis_destroy(Synopsis *synopsis)
{
	synopsis->end = synopsis->start;
	clear(synopsis);
	MemoryContextDelete(synopsis->context);
}

/*
 * Lock readers out until end_change().  An error in between releases the lock but leaves
 * next_event at -1, so copy_pages() refuses the half-changed pages.
 */
static MemoryContext
begin_change(Synopsis *synopsis)
{
	if (synopsis->shared != NULL)
	{
		LWLockAcquire(synopsis->shared->lock, LW_EXCLUSIVE);
		synopsis->shared->next_event = -1;
	}
	return MemoryContextSwitchTo(synopsis->context);
}

static void
end_change(Synopsis *synopsis, MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	if (synopsis->shared != NULL)
	{
		synopsis->shared->next_event = synopsis->next_event;
		LWLockRelease(synopsis->shared->lock);
	}
}

/* Tell readers that events up to here may be missing from shared memory. */
static void
mark_incomplete(Synopsis *synopsis, Position through)
{
	if (synopsis->shared != NULL && position_before(synopsis->shared->complete_after, through))
		synopsis->shared->complete_after = through;
}

const char *
synopsis_read_page(const Synopsis *synopsis, const SynopsisPage *page, StringInfo buffer)
{
	if (page->shared != NO_PAGE)
		return pool_page(page->shared);
	resetStringInfo(buffer);
	spill_fetch(&synopsis->spill, page->blocks, bytes_extend(buffer, page->size), page->size);
	return buffer->data;
}

/* The first page with an event after the position, or synopsis->end. */
int
synopsis_find_page(const Synopsis *synopsis, Position after)
{
	int low = synopsis->start;
	int high = synopsis->end;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (position_before(after, synopsis->pages[middle].last))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* A pool page for the page at an index, taken from an older one if need be. */
static int
obtain_pool_page(Synopsis *synopsis, int index)
{
	int shared = pool_allocate(synopsis->shared);

	for (; shared == NO_PAGE && synopsis->oldest_shared < index; synopsis->oldest_shared++)
	{
		SynopsisPage *victim = &synopsis->pages[synopsis->oldest_shared];

		if ((shared = victim->shared) == NO_PAGE)
			continue;
		victim->blocks = spill_store(&synopsis->spill, pool_page(shared), victim->size);
		victim->shared = NO_PAGE;
		mark_incomplete(synopsis, victim->last);
	}
	if (shared != NO_PAGE)
		synopsis->oldest_shared = Min(synopsis->oldest_shared, index);
	return shared;
}

static void
insert_page(Synopsis *synopsis, int index, const char *data, int size, Position last)
{
	SynopsisPage page = {
		.last = last, .size = size, .shared = NO_PAGE, .serial = ++synopsis->next_serial};

	memcpy(&page.first, data, sizeof(Position));
	if (synopsis->shared != NULL && size <= POOL_PAGE_SIZE)
		page.shared = obtain_pool_page(synopsis, index);
	if (page.shared != NO_PAGE)
	{
		memcpy(pool_page(page.shared), data, size);
		pool_describe(page.shared, page.first, size);
	}
	else
	{
		page.blocks = spill_store(&synopsis->spill, data, size);
		mark_incomplete(synopsis, last);
	}

	if (synopsis->end == synopsis->capacity)
	{
		synopsis->capacity *= 2;
		synopsis->pages = repalloc_huge(synopsis->pages, synopsis->capacity * sizeof(SynopsisPage));
	}
	memmove(&synopsis->pages[index + 1], &synopsis->pages[index],
			(synopsis->end++ - index) * sizeof(SynopsisPage));
	synopsis->pages[index] = page;
}

static void
free_page(Synopsis *synopsis, const SynopsisPage *page)
{
	if (page->shared != NO_PAGE)
		pool_free(page->shared);
	else
		spill_free(&synopsis->spill, page->blocks, page->size);
}

/* Pack events into the scratch buffer while they fit; at least "least" go. */
static int
pack(Synopsis *synopsis, const Event *events, int count, int least, int64 room)
{
	StringInfo scratch = &synopsis->scratch;
	int packed = 0;

	resetStringInfo(scratch);
	while (
		packed < count &&
		(packed < least || (int64) scratch->len + PAGE_EVENT_HEADER + events[packed].size <= room))
		page_put_event(scratch, &events[packed++]);
	return packed;
}

/* Store events as new pages of at most the given size, from an index on. */
static void
insert_pages(Synopsis *synopsis, int index, const Event *events, int count, int64 page_size)
{
	for (int done = 0; done < count; index++)
	{
		done += pack(synopsis, events + done, count - done, 1, page_size);
		insert_page(synopsis, index, synopsis->scratch.data, synopsis->scratch.len,
					events[done - 1].at);
	}
}

static void
append_events(Synopsis *synopsis, const Event *events, int count)
{
	const StringInfoData *scratch = &synopsis->scratch;
	SynopsisPage *tail =
		synopsis->end > synopsis->start ? &synopsis->pages[synopsis->end - 1] : NULL;
	int fitted = tail != NULL ? pack(synopsis, events, count, 0, POOL_PAGE_SIZE - tail->size) : 0;

	if (fitted > 0)
	{
		tail->last = events[fitted - 1].at;
		if (tail->shared != NO_PAGE)
		{
			memcpy(pool_page(tail->shared) + tail->size, scratch->data, scratch->len);
			pool_describe(tail->shared, tail->first, tail->size + scratch->len);
		}
		else
		{
			spill_append(&synopsis->spill, tail->blocks, tail->size, scratch->data, scratch->len);
			mark_incomplete(synopsis, tail->last);
		}
		tail->size += scratch->len;
	}
	insert_pages(synopsis, synopsis->end, events + fitted, count - fitted, POOL_PAGE_SIZE);
}

/* Merge the leading events that belong in a page, and return their number. */
static int
merge_events(Synopsis *synopsis, int index, const Event *events, int count)
{
	SynopsisPage old = synopsis->pages[index];
	Event *merged = palloc((old.size / PAGE_EVENT_HEADER + count) * sizeof(Event));
	StringInfoData copy;
	int64 size = old.size;
	int nmerged = 0;
	int taken = 0;

	initStringInfo(&copy);
	if (old.shared != NO_PAGE)
		bytes_put(&copy, pool_page(old.shared), old.size);
	else
		synopsis_read_page(synopsis, &old, &copy);

	for (const char *next = copy.data; next < copy.data + copy.len;)
	{
		Event present;

		next = page_get_event(next, &present);
		while (taken < count && position_before(events[taken].at, present.at))
		{
			size += PAGE_EVENT_HEADER + events[taken].size;
			merged[nmerged++] = events[taken++];
		}
		merged[nmerged++] = present;
	}

	free_page(synopsis, &old);
	memmove(&synopsis->pages[index], &synopsis->pages[index + 1],
			(--synopsis->end - index) * sizeof(SynopsisPage));
	synopsis->oldest_shared = Min(synopsis->oldest_shared, index);

	/* A page that splits leaves room in its parts, as in a B-tree. */
	insert_pages(synopsis, index, merged, nmerged,
				 size <= POOL_PAGE_SIZE ? POOL_PAGE_SIZE : POOL_PAGE_SIZE * 2 / 3);
	pfree(copy.data);
	pfree(merged);
	return taken;
}

static void
insert_sorted(Synopsis *synopsis, const Event *events, int count)
{
	MemoryContext caller = begin_change(synopsis);
	int done = 0;

	while (done < count && synopsis->end > synopsis->start &&
		   position_before(events[done].at, synopsis->pages[synopsis->end - 1].last))
		done += merge_events(synopsis, synopsis_find_page(synopsis, events[done].at), events + done,
							 count - done);
	append_events(synopsis, events + done, count - done);
	end_change(synopsis, caller);
}

static void
add_unsorted(Synopsis *synopsis, LogReader *reader)
{
	EventSort *sort = event_sort_begin(maintenance_work_mem);
	Event *events;
	int count;

	while ((count = log_reader_next(reader, &events)) > 0)
		for (int i = 0; i < count; i++)
			event_sort_put(sort, &events[i]);
	event_sort_perform(sort);
	while ((count = event_sort_next(sort, &events)) > 0)
		insert_sorted(synopsis, events, count);
	event_sort_end(sort);
}

/* Add the transaction that follows those already here; ignore an earlier one. */
static void
add_transaction(Synopsis *synopsis, LogReader *reader, const LogTransaction *transaction)
{
	bool by_arrival = synopsis->stream->by_arrival;
	MemoryContext caller;
	Event *events;
	int count;

	if (transaction->arrival <= synopsis->arrival)
		return;

	/* The log can skip by event time only, which is no use to a synopsis in order of arrival. */
	log_reader_seek(reader, transaction, by_arrival ? TIME_MIN : synopsis->floor.time, TIME_MAX);
	if (!transaction->sorted && !by_arrival)
		add_unsorted(synopsis, reader);
	else
		while ((count = log_reader_next(reader, &events)) > 0)
			insert_sorted(synopsis, events, count);

	caller = begin_change(synopsis);
	if (!by_arrival && transaction->min_time < synopsis->floor.time)
		mark_incomplete(synopsis, synopsis->floor);
	synopsis->arrival = transaction->arrival;
	synopsis->next_event = transaction->first_event + transaction->events;
	end_change(synopsis, caller);
}

/*
 * Make the synopsis hold every event after a floor, of the transactions up to
 * an arrival time.  Lowering the floor means reading it all again.  A floor of
 * POSITION_MAX asks for nothing.
 */
void
synopsis_require(Synopsis *synopsis, Position floor, TimestampTz arrival)
{
	const LogTransaction *transaction;
	LogReader *reader;
	CutReader *cuts;

	if (position_before(floor, synopsis->floor))
	{
		arrival = Max(arrival, synopsis->arrival);
		clear(synopsis);
		synopsis->floor = floor;
		synopsis->arrival =
			synopsis->stream->by_arrival
				? time_add(floor.time, -1)
				: cut_before_time(synopsis->stream->id, GetActiveSnapshot(), floor.time);
		synopsis->arrival = Min(synopsis->arrival, arrival);
		if ((synopsis->shared = pool_claim(synopsis->stream)) != NULL)
		{
			MemoryContext caller = begin_change(synopsis);

			synopsis->shared->complete_after = floor;
			end_change(synopsis, caller);
		}
	}
	if (arrival <= synopsis->arrival || floor.time == TIME_MAX)
		return;

	reader = log_reader_begin(synopsis->stream, GetActiveSnapshot());
	cuts = cut_reader_begin(synopsis->stream->id, GetActiveSnapshot(), synopsis->arrival);
	while ((transaction = cut_reader_next(cuts)) != NULL && transaction->arrival <= arrival)
		add_transaction(synopsis, reader, transaction);
	cut_reader_end(cuts);
	log_reader_end(reader);
}

/* No window needs the events up to the floor any longer. */
void
synopsis_trim(Synopsis *synopsis, Position floor)
{
	MemoryContext caller;
	int keep;

	if (!position_before(synopsis->floor, floor))
		return;
	if (floor.time == TIME_MAX)
	{
		clear(synopsis);
		return;
	}

	caller = begin_change(synopsis);
	synopsis->floor = floor;
	for (keep = synopsis_find_page(synopsis, floor); synopsis->start < keep; synopsis->start++)
	{
		mark_incomplete(synopsis, synopsis->pages[synopsis->start].last);
		free_page(synopsis, &synopsis->pages[synopsis->start]);
	}
	synopsis->oldest_shared = Max(synopsis->oldest_shared, keep);
	if (keep > synopsis->end - keep)
	{
		memmove(synopsis->pages, &synopsis->pages[keep],
				(synopsis->end - keep) * sizeof(SynopsisPage));
		synopsis->start = 0;
		synopsis->end -= keep;
		synopsis->oldest_shared -= keep;
	}
	end_change(synopsis, caller);
}
