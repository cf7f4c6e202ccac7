/*
 * sieve.c
 *	  The few events of a stream that can matter to one view, in time order.
 *
 * It is only ever a shortcut: the log and the synopsis have the same events.
 */
#include "postgres.h"

#include "synopsis/sieve.h"

static void
make_room(Sieve *sieve)
{
	int count = sieve->end - sieve->start;
	Event *events;

	sieve->capacity = Max(2 * count, 16);
	events = MemoryContextAllocHuge(sieve->context, sieve->capacity * sizeof(Event));
	if (sieve->events != NULL)
	{
		memcpy(events, sieve->events + sieve->start, count * sizeof(Event));
		pfree(sieve->events);
	}
	sieve->events = events;
	sieve->sorted -= sieve->start;
	sieve->start = 0;
	sieve->end = count;
}

/* Add a copy of an event, under a time.  sieve_sort must come before the next reading. */
void
sieve_add(Sieve *sieve, const Event *event, TimestampTz time)
{
	Event copy = {.at = {time, event->at.ordinal}, .size = event->size};

	if (sieve->end == sieve->capacity)
		make_room(sieve);
	copy.data = memcpy(MemoryContextAlloc(sieve->context, event->size), event->data, event->size);
	if (sieve->sorted == sieve->end &&
		(sieve->end == sieve->start || position_before(sieve->events[sieve->end - 1].at, copy.at)))
		sieve->sorted++;
	sieve->events[sieve->end++] = copy;
	sieve->bytes += sizeof(Event) + copy.size;
}

/* The first of the sorted events that is after a position */
static int
find_after(const Sieve *sieve, Position after)
{
	int low = sieve->start;
	int high = sieve->sorted;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (position_before(after, sieve->events[middle].at))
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
sieve_sort(Sieve *sieve)
{
	Position least = POSITION_MAX;
	int first;

	if (sieve->sorted == sieve->end)
		return;
	for (int i = sieve->sorted; i < sieve->end; i++)
		if (position_before(sieve->events[i].at, least))
			least = sieve->events[i].at;
	first = find_after(sieve, least);
	qsort(sieve->events + first, sieve->end - first, sizeof(Event), by_position);
	sieve->sorted = sieve->end;
}

/* Drop the first events, up to a position. */
void
sieve_trim(Sieve *sieve, Position through)
{
	for (; sieve->start < sieve->end && !position_before(through, sieve->events[sieve->start].at);
		 sieve->start++)
	{
		sieve->bytes -= sizeof(Event) + sieve->events[sieve->start].size;
		pfree(unconstify(char *, sieve->events[sieve->start].data));
	}
	sieve->sorted = Max(sieve->sorted, sieve->start);
}

/* Return up to "limit" of the events between two positions. */
int
sieve_read(const Sieve *sieve, Position after, Position through, int limit, Event *events)
{
	int count = 0;

	for (int i = find_after(sieve, after);
		 i < sieve->end && count < limit && !position_before(through, sieve->events[i].at); i++)
		events[count++] = sieve->events[i];
	return count;
}
