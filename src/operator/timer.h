/*
 * timer.h
 *	  Coming back to state entries when the view's clock reaches a time.
 *
 * A timer lies in the payload of its entry, and starts as zeros.  It is only
 * ever moved forward by firing, so an operator that is called too early sets it
 * again.  That makes it free to keep putting a deadline off.
 */
#ifndef STREAM_TIMER_H
#define STREAM_TIMER_H

#include "lib/pairingheap.h"

#include "state/state.h"

typedef struct Timer
{
	pairingheap_node node;
	TimestampTz time;
	StateEntry *entry; /* NULL unless it is set */
} Timer;

extern pairingheap *timers_create(void);
extern void timer_set(pairingheap *timers, Timer *timer, StateEntry *entry, TimestampTz time);
extern void timer_cancel(pairingheap *timers, Timer *timer);
extern TimestampTz timers_next(pairingheap *timers);
extern StateEntry *timers_fire(pairingheap *timers, TimestampTz now);

#endif
