/*
 * cursor.c
 *	  A window's edge, moving forward through a synopsis.
 *
 * A cursor is a position, so it is not disturbed when pages split or move to disk.  It has the
 * synopsis load the pending events that it comes to.  It skips the events that have not yet
 * arrived for its view.  When those do arrive they are behind it, and the driver pushes them as
 * stragglers.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "synopsis/cursor.h"

#define STRIDE_PAGES 8

void
cursor_init(Cursor *cursor, Synopsis *synopsis, const EventRange *visible, Position after)
{
	*cursor = (Cursor){.synopsis = synopsis, .visible = visible, .after = after};
	initStringInfo(&cursor->buffer);
}

/*
 * Have the pages hold the events that follow a position, and return a later position up to which
 * they have them all.
 */
static inline Position
load_after(Cursor *cursor, Position after)
{
	Synopsis *synopsis = cursor->synopsis;

	Assert(!synopsis->changing);
	if (unlikely(cursor->generation != synopsis->generation))
	{
		cursor->generation = synopsis->generation;
		cursor->loaded_through = POSITION_MIN;
		cursor->page = NULL;
		cursor->serial = cursor->buffered = cursor->hold.epoch = 0;
	}
	if (synopsis->pending.count == 0)
		return POSITION_MAX;
	if (position_before(after, cursor->loaded_after) ||
		!position_before(after, cursor->loaded_through))
	{
		cursor->loaded_through = synopsis_load(synopsis, after);
		cursor->loaded_after = after;
	}
	return cursor->loaded_through;
}

/* After load_after(), find the first page with an event after the cursor, or return NULL. */
static const SynopsisPage *
locate(Cursor *cursor)
{
	Pages *pages = cursor->synopsis->pages;

	if (pages == NULL)
		return NULL;
	if (cursor->page == NULL || cursor->version != pages->directory.version ||
		position_before(cursor->after, cursor->passed) ||
		!position_before(cursor->after, cursor->page->last))
	{
		if ((cursor->page = directory_after(&pages->directory, cursor->after)) == NULL)
			return NULL;
		if (cursor->page->serial != cursor->serial ||
			position_before(cursor->after, cursor->passed))
			cursor->offset = 0;
		cursor->version = pages->directory.version;
		cursor->serial = cursor->page->serial;
		cursor->passed = cursor->after;
	}
	return cursor->page;
}

static const char *
page_contents(Cursor *cursor, const SynopsisPage *page)
{
	if (page->shared != NO_PAGE)
		return pages_hold(cursor->synopsis->pages, page, &cursor->hold);
	if (page->serial != cursor->buffered || page->size != cursor->buffer.len)
	{
		pages_read(cursor->synopsis->pages, page, &cursor->buffer);
		cursor->buffered = page->serial;
	}
	return cursor->buffer.data;
}

static int
read_matched(Cursor *cursor, Position through, int limit, Event *events)
{
	int count = 0;
	int found;

	while (count == 0 &&
		   (found = matched_read(cursor->matched, cursor->after, through, limit, events)) > 0)
	{
		cursor->after = events[found - 1].at;
		for (int i = 0; i < found; i++)
			if (events[i].at.ordinal >= cursor->visible->first &&
				events[i].at.ordinal < cursor->visible->next)
				events[count++] = events[i];
		if (cursor->filter != NULL && count > 0)
			count = cursor->filter(cursor->filter_arg, cursor, events, count);
	}
	if (count == 0 && position_before(cursor->after, through))
		cursor->after = through;
	return count;
}

/*
 * Move over up to "limit" events that are at or before a position, and return them.  They last
 * until this cursor is used again, or the synopsis is added to or trimmed.  They come from one
 * page, so they take no more than that or than one event; matched events, about EVENT_BATCH_BYTES
 * at most.  Only a result of 0 means that the cursor has reached the position.
 */
int
cursor_read(Cursor *cursor, Position through, int limit, Event *events)
{
	const EventRange visible = *cursor->visible;
	int count = 0;

	Assert(limit > 0);
	if (matched_is_usable(cursor->matched))
		return read_matched(cursor, through, limit, events);
	while (count == 0 && position_before(cursor->after, through))
	{
		Position after = cursor->after;
		Position end = position_min(through, load_after(cursor, after));
		const SynopsisPage *page;
		const char *contents;
		const char *place;
		bool reached = false;

		CHECK_FOR_INTERRUPTS();
		if ((page = locate(cursor)) == NULL || position_before(end, page->first))
		{
			cursor->after = end;
			continue;
		}

		contents = page_contents(cursor, page);
		if (cursor->offset == 0 && !cursor->peeking)
			bytes_prefetch((ByteReader){contents, contents + page->size});
		for (place = contents + cursor->offset; place < contents + page->size && count < limit;)
		{
			const char *next = page_get_event(place, &events[count]);
			Position at = events[count].at;

			if ((reached = position_before(end, at)))
				break;
			place = next;
			if (position_before(after, at))
			{
				after = at;
				count += at.ordinal >= visible.first && at.ordinal < visible.next;
			}
		}
		cursor->offset = (int) (place - contents);
		cursor->after = cursor->passed = after;
		if (cursor->filter != NULL && count > 0)
			count = cursor->filter(cursor->filter_arg, cursor, events, count);
		if (reached && count == 0)
			cursor->after = end;
	}
	if (count == 0)
		pages_shrink_buffer(&cursor->buffer);
	return count;
}

/* Where the event is that cursor_read would return first, or POSITION_MAX */
Position
cursor_peek(Cursor *cursor, Position through)
{
	bool reads_pages = !matched_is_usable(cursor->matched);
	Position after = cursor->after;
	const SynopsisPage *page = NULL;
	uint64 version;
	Event event;
	int offset;
	bool found;

	if (!position_before(after, through))
		return POSITION_MAX;
	if (reads_pages)
	{
		Position loaded = load_after(cursor, after);

		if ((page = locate(cursor)) == NULL && !position_before(loaded, through))
			return POSITION_MAX;
	}
	version = cursor->version;
	offset = cursor->offset;
	cursor->peeking = true;
	found = cursor_read(cursor, through, 1, &event) > 0;
	cursor->peeking = false;

	cursor->after = after;
	if (reads_pages)
	{
		cursor->passed = after;
		cursor->offset = offset;
		if (page == NULL || cursor->page != page || cursor->version != version)
		{
			cursor->page = NULL;
			cursor->serial = 0;
		}
		pages_shrink_buffer(&cursor->buffer);
	}
	return found ? event.at : POSITION_MAX;
}

/*
 * A time after "after" by which no more than about STRIDE_PAGES pages of events have passed, or
 * TIME_MAX
 */
TimestampTz
cursor_stride(Cursor *cursor, TimestampTz after)
{
	Position end = position_after(after);
	Position loaded;

	if (matched_is_usable(cursor->matched) || cursor->synopsis->pages == NULL)
		return TIME_MAX;
	loaded = load_after(cursor, end);
	for (int i = 0; i <= STRIDE_PAGES; i++)
	{
		const SynopsisPage *page = directory_after(&cursor->synopsis->pages->directory, end);

		if (page == NULL)
			return loaded.time;
		end = page->last;
	}
	return Min(end.time, loaded.time);
}
