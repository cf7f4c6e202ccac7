/*
 * timer.h
 *	  Coming back to state entries when the view's clock reaches a time.
 *
 * A timer lies in the payload of its entry, and starts as zeros.  timer_set() only ever
 * makes it earlier, so putting a deadline off costs nothing.  In return a timer may fire
 * before the entry's real deadline, and the operator must then set it again.
 */
#ifndef STREAM_STATE_TIMER_H
#define STREAM_STATE_TIMER_H

#include "state/state.h"

typedef struct Timer
{
	int64 place; /* in the heap */
	TimestampTz time;
	StateEntry *entry; /* NULL unless it is set */
} Timer;

typedef struct Timers Timers;

extern Timers *timers_create(void);
extern void timer_set(Timers *timers, Timer *timer, StateEntry *entry, TimestampTz time);
extern void timer_cancel(Timers *timers, Timer *timer);
extern TimestampTz timers_next(const Timers *timers);
extern StateEntry *timers_fire(Timers *timers, TimestampTz now);

#endif
