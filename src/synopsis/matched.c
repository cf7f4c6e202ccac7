/*
 * matched.c
 *	  The few events of a stream that can matter to one view, in time order.
 *
 * It is only ever a shortcut: the log and the synopsis have the same events.
 */
#include "postgres.h"

#include "synopsis/matched.h"
#include "synopsis/pool.h"

static void
make_room(MatchedEvents *matched)
{
	int count = matched->end - matched->start;
	Event *events;

	matched->capacity = Max(2 * count, 16);
	events = MemoryContextAllocHuge(matched->context, matched->capacity * sizeof(Event));
	if (matched->events != NULL)
	{
		memcpy(events, matched->events + matched->start, count * sizeof(Event));
		pfree(matched->events);
	}
	matched->events = events;
	matched->sorted -= matched->start;
	matched->start = 0;
	matched->end = count;
}

/* Add a copy of an event, under a time.  Call matched_sort() before the next matched_read(). */
void
matched_add(MatchedEvents *matched, const Event *event, TimestampTz time)
{
	Event copy = {.at = {time, event->at.ordinal}, .size = event->size};

	if (matched->end == matched->capacity)
		make_room(matched);
	copy.data = memcpy(MemoryContextAlloc(matched->context, event->size), event->data, event->size);
	if (matched->sorted == matched->end &&
		(matched->end == matched->start ||
		 position_before(matched->events[matched->end - 1].at, copy.at)))
		matched->sorted++;
	matched->events[matched->end++] = copy;
	matched->bytes += sizeof(Event) + copy.size;
}

/* The first of the sorted events that is after a position */
static int
find_after(const MatchedEvents *matched, Position after)
{
	int low = matched->start;
	int high = matched->sorted;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (position_before(after, matched->events[middle].at))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static int
by_position(const void *left, const void *right)
{
	Position a = ((const Event *) left)->at;
	Position b = ((const Event *) right)->at;

	return position_before(b, a) - position_before(a, b);
}

void
matched_sort(MatchedEvents *matched)
{
	Position least = POSITION_MAX;
	int first;

	if (matched->sorted == matched->end)
		return;
	for (int i = matched->sorted; i < matched->end; i++)
		if (position_before(matched->events[i].at, least))
			least = matched->events[i].at;
	first = find_after(matched, least);
	qsort(matched->events + first, matched->end - first, sizeof(Event), by_position);
	matched->sorted = matched->end;
}

/* Drop the first events, up to a position. */
void
matched_trim(MatchedEvents *matched, Position through)
{
	for (; matched->start < matched->end &&
		   !position_before(through, matched->events[matched->start].at);
		 matched->start++)
	{
		matched->bytes -= sizeof(Event) + matched->events[matched->start].size;
		pfree(unconstify(char *, matched->events[matched->start].data));
	}
	matched->sorted = Max(matched->sorted, matched->start);
}

/* Return up to "limit" of the events between two positions; fewer if they are wide. */
int
matched_read(const MatchedEvents *matched, Position after, Position through, int limit,
			 Event *events)
{
	int64 bytes = 0;
	int count = 0;

	Assert(matched->sorted == matched->end);
	for (int i = find_after(matched, after);
		 i < matched->end && count < limit && !position_before(through, matched->events[i].at); i++)
	{
		events[count++] = matched->events[i];
		if ((bytes += matched->events[i].size) >= EVENT_BATCH_BYTES)
			break;
	}
	return count;
}
