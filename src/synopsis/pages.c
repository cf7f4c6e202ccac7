/*
 * pages.c
 *	  Events in time order, in pages of shared memory or of a temporary file.
 *
 * Events that follow a page go on its end.  Others are merged into the page they belong in,
 * which splits when it overflows.  The newest pages are in the pool as far as it has room,
 * and the rest are in the spill file.
 *
 * Other processes read the pool pages.  Each change here raises SharedSynopsis.complete_after
 * over whatever it takes from them, and only pages_publish() lowers it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "synopsis/pages.h"

Pages *
pages_create(const StreamDef *stream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream pages", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Pages *pages = palloc0(sizeof(Pages));

	pages->context = pages->spill.context = context;
	pages->directory.spill = &pages->spill;
	pages->spilled_through = pages->evicted_through = POSITION_MIN;
	pages->epoch = 1;
	initStringInfo(&pages->scratch);
	MemoryContextSwitchTo(caller);
	pages->shared = pool_claim(stream);
	return pages;
}

/* Safe after an error, whatever state that left the pages in. */
void
pages_destroy(Pages *pages)
{
	if (pages->shared != NULL)
		pool_release(pages->shared);
	spill_close(&pages->spill);
	MemoryContextDelete(pages->context);
}

/*
 * Lock readers out until end_change(), which must be given the result.  An error in between
 * releases the lock but leaves next_event at -1, so copy_pages() refuses the half-changed pages.
 */
static int64
begin_change(Pages *pages)
{
	int64 next_event;

	if (pages->shared == NULL)
		return 0;
	LWLockAcquire(pages->shared->lock, LW_EXCLUSIVE);
	next_event = pages->shared->next_event;
	pages->shared->next_event = -1;
	return next_event;
}

/* "lost" is the last position that the change has dropped an event from. */
static void
end_change(Pages *pages, int64 next_event, Position lost)
{
	SharedSynopsis *shared = pages->shared;

	if (shared == NULL)
		return;
	shared->complete_after =
		position_max(shared->complete_after, position_max(lost, pages->spilled_through));
	shared->next_event = next_event;
	LWLockRelease(shared->lock);
}

/* Tell readers that the pages have every event after a position and before an ordinal. */
void
pages_publish(Pages *pages, Position complete_after, int64 next_event)
{
	begin_change(pages);
	if (pages->shared != NULL)
		pages->shared->complete_after = complete_after;
	end_change(pages, next_event, POSITION_MIN);
}

/* Replace the contents of a buffer by those of a page. */
void
pages_read(const Pages *pages, const SynopsisPage *page, StringInfo buffer)
{
	resetStringInfo(buffer);
	if (page->shared != NO_PAGE)
		bytes_put(buffer, pool_page(page->shared), page->size);
	else
		spill_fetch(&pages->spill, page->block, bytes_extend(buffer, page->size), page->size);
}

/*
 * Return the contents of a page that is in the pool, and keep them in place until the hold is
 * used for another page or pages_release_holds() is called.  Otherwise one cursor, by loading
 * events, could overwrite those that another has just returned.
 */
const char *
pages_hold(Pages *pages, const SynopsisPage *page, PageHold *hold)
{
	Assert(page->shared != NO_PAGE);
	if (hold->epoch != pages->epoch)
	{
		MemoryContext caller = MemoryContextSwitchTo(pages->context);

		pages->held = lappend_int(pages->held, NO_PAGE);
		*hold = (PageHold){pages->epoch, list_length(pages->held) - 1};
		MemoryContextSwitchTo(caller);
	}
	lfirst_int(list_nth_cell(pages->held, hold->slot)) = page->shared;
	return pool_page(page->shared);
}

void
pages_release_holds(Pages *pages)
{
	pages->epoch++;
	list_free(pages->held);
	pages->held = NIL;
	if (pages->retired != NIL)
	{
		int64 next_event = begin_change(pages);
		ListCell *cell;

		foreach(cell, pages->retired)
			pool_free(lfirst_int(cell));
		list_free(pages->retired);
		pages->retired = NIL;
		end_change(pages, next_event, POSITION_MIN);
	}
}

/* A pool page has left the directory.  If a cursor holds it, only hide it, and return true. */
static bool
retire_if_held(Pages *pages, int shared)
{
	MemoryContext caller;

	if (!list_member_int(pages->held, shared))
		return false;
	pool_describe(shared, POSITION_MAX, 0);
	caller = MemoryContextSwitchTo(pages->context);
	pages->retired = lappend_int(pages->retired, shared);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
spill_page(Pages *pages, SynopsisPage *page, const char *data)
{
	page->block = spill_store(&pages->spill, data, page->size);
	page->shared = NO_PAGE;
	pages->spilled_through = position_max(pages->spilled_through, page->last);
}

/*
 * A pool page for events that begin at a position, taken from an older page if need be; or
 * NO_PAGE.  evicted_through never goes back, or each straggler could have us search all the
 * spilled pages for a victim.
 */
static int
obtain_pool_page(Pages *pages, Position first)
{
	SynopsisPage *victim;
	int shared;

	if (pages->shared == NULL || !position_before(pages->evicted_through, first))
		return NO_PAGE;
	shared = pool_allocate(pages->shared);
	while (shared == NO_PAGE &&
		   (victim = directory_after(&pages->directory, pages->evicted_through)) != NULL &&
		   position_before(victim->last, first))
	{
		pages->evicted_through = victim->last;
		if ((shared = victim->shared) == NO_PAGE)
			continue;
		spill_page(pages, victim, pool_page(shared));
		if (retire_if_held(pages, shared))
			shared = NO_PAGE;
	}
	return shared;
}

static void
add_page(Pages *pages, const char *data, int size, Position last)
{
	SynopsisPage page = {.last = last, .size = size, .serial = ++pages->next_serial};

	memcpy(&page.first, data, sizeof(Position));
	if (size <= POOL_PAGE_SIZE && (page.shared = obtain_pool_page(pages, page.first)) != NO_PAGE)
	{
		memcpy(pool_page(page.shared), data, size);
		pool_describe(page.shared, page.first, size);
	}
	else
		spill_page(pages, &page, data);
	directory_insert(&pages->directory, page);
}

static void
remove_page(Pages *pages, SynopsisPage page)
{
	directory_remove(&pages->directory, page.first);
	if (page.shared == NO_PAGE)
		spill_free(&pages->spill, page.block, page.size);
	else if (!retire_if_held(pages, page.shared))
		pool_free(page.shared);
}

/* Pack events into the scratch buffer while they fit; at least "least" go. */
static int
pack(Pages *pages, const Event *events, int count, int least, int64 room)
{
	StringInfo scratch = &pages->scratch;
	int packed = 0;

	resetStringInfo(scratch);
	while (
		packed < count &&
		(packed < least || (int64) scratch->len + PAGE_EVENT_HEADER + events[packed].size <= room))
		page_put_event(scratch, &events[packed++]);
	return packed;
}

/* Store events as new pages of at most the given size. */
static void
add_pages(Pages *pages, const Event *events, int count, int64 page_size)
{
	for (int done = 0; done < count;)
	{
		done += pack(pages, events + done, count - done, 1, page_size);
		add_page(pages, pages->scratch.data, pages->scratch.len, events[done - 1].at);
	}
}

/* Put as many events as fit on the end of a page, and return their number. */
static int
append_events(Pages *pages, SynopsisPage *page, const Event *events, int count)
{
	const StringInfoData *scratch = &pages->scratch;
	int fitted = pack(pages, events, count, 0, POOL_PAGE_SIZE - page->size);

	if (fitted == 0)
		return 0;
	page->last = events[fitted - 1].at;
	if (page->shared != NO_PAGE)
	{
		memcpy(pool_page(page->shared) + page->size, scratch->data, scratch->len);
		pool_describe(page->shared, page->first, page->size + scratch->len);
	}
	else
	{
		spill_append(&pages->spill, page->block, page->size, scratch->data, scratch->len);
		pages->spilled_through = position_max(pages->spilled_through, page->last);
	}
	page->size += scratch->len;
	return fitted;
}

/*
 * Write a page anew, without its events up to "dropped", and with those of the given events
 * that come before its last.  Returns their number.
 */
static int
rewrite_page(Pages *pages, SynopsisPage old, Position dropped, const Event *events, int count)
{
	Event *merged =
		palloc((Min(old.size, POOL_PAGE_SIZE) / PAGE_EVENT_HEADER + count) * sizeof(Event));
	StringInfoData copy;
	int64 size = old.size;
	int nmerged = 0;
	int taken = 0;

	initStringInfo(&copy);
	pages_read(pages, &old, &copy);
	for (const char *next = copy.data; next < copy.data + copy.len;)
	{
		Event present;

		next = page_get_event(next, &present);
		while (taken < count && position_before(events[taken].at, present.at))
		{
			size += PAGE_EVENT_HEADER + events[taken].size;
			merged[nmerged++] = events[taken++];
		}
		Assert(taken == count || position_before(present.at, events[taken].at));
		if (position_before(dropped, present.at))
			merged[nmerged++] = present;
	}
	remove_page(pages, old);

	/* A page that splits leaves room in its parts, as in a B-tree. */
	add_pages(pages, merged, nmerged,
			  size <= POOL_PAGE_SIZE ? POOL_PAGE_SIZE : POOL_PAGE_SIZE * 2 / 3);
	pfree(copy.data);
	pfree(merged);
	return taken;
}

/* Insert one or more of the leading events, and return their number. */
static int
insert_some(Pages *pages, const Event *events, int count)
{
	SynopsisPage *page = directory_after(&pages->directory, events->at);
	SynopsisPage next = {0};
	bool fit_in_next = false;
	int between = count; /* how many come before the next page */
	int appended;

	if (page != NULL)
	{
		int64 size = (next = *page).size;

		for (between = 0; between < count && position_before(events[between].at, next.first);)
			size += PAGE_EVENT_HEADER + events[between++].size;
		if (between == 0)
			return rewrite_page(pages, next, POSITION_MIN, events, count);
		fit_in_next = size <= POOL_PAGE_SIZE / 2;

		/* A cursor that waits before the next page must look again, to find these first. */
		pages->directory.version++;
	}
	if ((page = directory_before(&pages->directory, events->at)) != NULL &&
		(appended = append_events(pages, page, events, between)) > 0)
		return appended;

	/* Without this, stragglers in falling order would have a page each. */
	if (fit_in_next)
		return rewrite_page(pages, next, POSITION_MIN, events, count);
	add_pages(pages, events, between, POOL_PAGE_SIZE);
	return between;
}

/* The events must be in order, and new to the pages. */
void
pages_insert(Pages *pages, const Event *events, int count)
{
	int64 next_event = begin_change(pages);

	for (int done = 0; done < count;)
		done += insert_some(pages, events + done, count - done);
	end_change(pages, next_event, POSITION_MIN);
	pages_shrink_buffer(&pages->scratch);
}

/*
 * Drop the pages that have no event after a position.  Returns the position of the last event
 * dropped, or POSITION_MIN.
 */
Position
pages_trim(Pages *pages, Position through)
{
	int64 next_event = begin_change(pages);
	Position lost = POSITION_MIN;
	const SynopsisPage *page;

	while ((page = directory_after(&pages->directory, POSITION_MIN)) != NULL &&
		   !position_before(through, page->last))
	{
		lost = page->last;
		remove_page(pages, *page);
	}
	end_change(pages, next_event, lost);
	return lost;
}

/* Drop every event up to a position, even if that means rewriting a page. */
void
pages_cut(Pages *pages, Position through)
{
	const SynopsisPage *page;
	int64 next_event;

	pages_trim(pages, through);
	next_event = begin_change(pages);
	if ((page = directory_before(&pages->directory, through)) != NULL)
		rewrite_page(pages, *page, through, (Event[1]){0}, 0);
	if (!position_before(through, pages->spilled_through))
		pages->spilled_through = pages->evicted_through = POSITION_MIN;
	end_change(pages, next_event, through);
}
