/*
 * timer.c
 *	  Coming back to state entries when the view's clock reaches a time.
 */
#include "postgres.h"

#include "operator/timer.h"

static int
earliest_first(const pairingheap_node *left, const pairingheap_node *right, void *arg)
{
	TimestampTz a = ((const Timer *) left)->time;
	TimestampTz b = ((const Timer *) right)->time;

	return (a < b) - (a > b);
}

pairingheap *
timers_create(void)
{
	return pairingheap_allocate(earliest_first, NULL);
}

void
timer_cancel(pairingheap *timers, Timer *timer)
{
	if (timer->entry != NULL)
		pairingheap_remove(timers, &timer->node);
	timer->entry = NULL;
}

/* Have the timer fire no later than at a time. */
void
timer_set(pairingheap *timers, Timer *timer, StateEntry *entry, TimestampTz time)
{
	if (time == TIME_MAX || (timer->entry != NULL && timer->time <= time))
		return;
	timer_cancel(timers, timer);
	timer->time = time;
	timer->entry = entry;
	pairingheap_add(timers, &timer->node);
}

TimestampTz
timers_next(pairingheap *timers)
{
	return pairingheap_is_empty(timers) ? TIME_MAX : ((Timer *) pairingheap_first(timers))->time;
}

/* The entry of the earliest timer that is due, which is then no longer set; or NULL */
StateEntry *
timers_fire(pairingheap *timers, TimestampTz now)
{
	StateEntry *entry;
	Timer *timer;

	if (timers_next(timers) > now)
		return NULL;
	timer = (Timer *) pairingheap_remove_first(timers);
	entry = timer->entry;
	timer->entry = NULL;
	return entry;
}
