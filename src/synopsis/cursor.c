/*
 * cursor.c
 *	  A window's edge, moving forward through a synopsis.
 *
 * A cursor is a position, so it is not disturbed when pages split, move to disk or are
 * read again.  It skips the events that have not yet arrived for its view.  When those do
 * arrive they are behind it, and the driver pushes them as stragglers.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "synopsis/cursor.h"

#define STRIDE_PAGES 8

void
cursor_init(Cursor *cursor, const Synopsis *synopsis, const EventRange *visible, Position after)
{
	*cursor = (Cursor){.synopsis = synopsis, .visible = visible, .after = after};
	initStringInfo(&cursor->buffer);
}

/* Find the first page with an event after the cursor, or return NULL. */
static const SynopsisPage *
locate(Cursor *cursor)
{
	const Synopsis *synopsis = cursor->synopsis;
	const SynopsisPage *page;

	if (cursor->index < synopsis->start || cursor->index >= synopsis->end ||
		synopsis->pages[cursor->index].serial != cursor->serial ||
		position_before(cursor->after, cursor->passed) ||
		!position_before(cursor->after, synopsis->pages[cursor->index].last))
	{
		int index = synopsis_find_page(synopsis, cursor->after);

		if (index == synopsis->end)
			return NULL;
		page = &synopsis->pages[index];
		if (page->serial != cursor->serial || position_before(cursor->after, cursor->passed))
			cursor->offset = 0;
		cursor->index = index;
		cursor->serial = page->serial;
		cursor->passed = cursor->after;
	}
	return &synopsis->pages[cursor->index];
}

static const char *
page_contents(Cursor *cursor, const SynopsisPage *page)
{
	if (page->shared == NO_PAGE && page->serial == cursor->buffered &&
		page->size == cursor->buffer.len)
		return cursor->buffer.data;
	if (page->shared == NO_PAGE)
		cursor->buffered = page->serial;
	return synopsis_read_page(cursor->synopsis, page, &cursor->buffer);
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
 * Move over up to "limit" events that are at or before a position, and return
 * them.  They last until the cursor is used again or the synopsis changes.
 * Only a result of 0 means that the cursor has reached the position.
 */
int
cursor_read(Cursor *cursor, Position through, int limit, Event *events)
{
	const EventRange visible = *cursor->visible;
	const SynopsisPage *page;
	int count = 0;

	Assert(limit > 0);
	if (matched_is_usable(cursor->matched))
		return read_matched(cursor, through, limit, events);
	while (count == 0 && position_before(cursor->after, through))
	{
		Position after = cursor->after;
		const char *contents;
		const char *place;
		bool reached = false;

		CHECK_FOR_INTERRUPTS();
		if ((page = locate(cursor)) == NULL || position_before(through, page->first))
			break;

		contents = page_contents(cursor, page);
		if (cursor->offset == 0 && !cursor->peeking)
			bytes_prefetch((ByteReader){contents, contents + page->size});
		for (place = contents + cursor->offset; place < contents + page->size && count < limit;)
		{
			const char *next = page_get_event(place, &events[count]);
			Position at = events[count].at;

			if ((reached = position_before(through, at)))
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
		if (reached)
			break;
	}

	if (count == 0 && position_before(cursor->after, through))
		cursor->after = through;
	return count;
}

/* Where the event is that cursor_read would return first, or POSITION_MAX */
Position
cursor_peek(Cursor *cursor, Position through)
{
	Position after = cursor->after;
	uint64 serial;
	Event event;
	int offset;
	bool found;

	if (!matched_is_usable(cursor->matched) && locate(cursor) == NULL)
		return POSITION_MAX;
	serial = cursor->serial;
	offset = cursor->offset;
	cursor->peeking = true;
	found = cursor_read(cursor, through, 1, &event) > 0;
	cursor->peeking = false;

	cursor->after = after;
	if (matched_is_usable(cursor->matched))
		return found ? event.at : POSITION_MAX;
	cursor->passed = after;
	cursor->offset = cursor->serial == serial ? offset : 0;
	if (cursor->serial != serial)
		cursor->serial = 0;
	return found ? event.at : POSITION_MAX;
}

/* The time by which STRIDE_PAGES pages of events after "after" have passed, or TIME_MAX */
TimestampTz
cursor_stride(const Cursor *cursor, TimestampTz after)
{
	const Synopsis *synopsis = cursor->synopsis;
	int index = synopsis_find_page(synopsis, position_after(after)) + STRIDE_PAGES;

	return index < synopsis->end && !matched_is_usable(cursor->matched)
			   ? synopsis->pages[index].last.time
			   : TIME_MAX;
}
