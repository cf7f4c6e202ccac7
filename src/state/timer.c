/*
 * timer.c
 *	  Coming back to state entries when the view's clock reaches a time.
 *
 * The timers that are set form a heap in an array, with their times.  PostgreSQL's heaps
 * would read the entries themselves to compare them, and nearly every such read would miss
 * the cache.
 */
#include "postgres.h"

#include "state/timer.h"

#define FANOUT 4

typedef struct Slot
{
	TimestampTz time;
	Timer *timer;
} Slot;

struct Timers
{
	Slot *slots;
	int64 count;
	int64 capacity;
};

Timers *
timers_create(void)
{
	Timers *timers = palloc0(sizeof(Timers));

	timers->capacity = FANOUT;
	timers->slots = palloc(timers->capacity * sizeof(Slot));
	return timers;
}

static inline void
put(Timers *timers, int64 place, Slot slot)
{
	timers->slots[place] = slot;
	slot.timer->place = place;
}

/* Fill a vacant place, moving it up or down to where the slot belongs. */
static void
settle(Timers *timers, int64 place, Slot slot)
{
	const Slot *slots = timers->slots;

	for (; place > 0 && slot.time < slots[(place - 1) / FANOUT].time; place = (place - 1) / FANOUT)
		put(timers, place, slots[(place - 1) / FANOUT]);
	for (int64 first; (first = FANOUT * place + 1) < timers->count;)
	{
		int64 least = first;

		for (int64 child = first + 1; child < Min(first + FANOUT, timers->count); child++)
			least = slots[child].time < slots[least].time ? child : least;
		if (slots[least].time >= slot.time)
			break;
		put(timers, place, slots[least]);
		place = least;
	}
	put(timers, place, slot);
}

void
timer_cancel(Timers *timers, Timer *timer)
{
	if (timer->entry != NULL && timer->place < --timers->count)
		settle(timers, timer->place, timers->slots[timers->count]);
	timer->entry = NULL;
}

/* Have the timer fire no later than at a time. */
void
timer_set(Timers *timers, Timer *timer, StateEntry *entry, TimestampTz time)
{
	if (time == TIME_MAX || (timer->entry != NULL && timer->time <= time))
		return;
	if (timers->count == timers->capacity)
		timers->slots = repalloc_huge(timers->slots, (timers->capacity *= 2) * sizeof(Slot));
	if (timer->entry == NULL)
		timer->place = timers->count++;
	timer->time = time;
	timer->entry = entry;
	settle(timers, timer->place, (Slot){time, timer});
}

TimestampTz
timers_next(const Timers *timers)
{
	return timers->count > 0 ? timers->slots[0].time : TIME_MAX;
}

/* The entry of the earliest timer that is due, which is then no longer set; or NULL */
StateEntry *
timers_fire(Timers *timers, TimestampTz now)
{
	StateEntry *entry;
	Timer *timer;

	if (timers->count == 0 || timers->slots[0].time > now)
		return NULL;
	timer = timers->slots[0].timer;
	entry = timer->entry;
	timer_cancel(timers, timer);

	/* The next to fire is one of these. */
	for (int64 place = 0; place < Min(FANOUT + 1, timers->count); place++)
		state_prefetch(timers->slots[place].timer);
	return entry;
}
