/*
 * timer.h
 *	  Coming back to state entries when the view's clock reaches a time.
 *
 * Each entry of a State with timers has one, which is stored with it.  timer_set() only ever
 * makes it earlier, so putting a deadline off costs nothing.  In return a timer may fire
 * before the entry's real deadline, and the operator must then set it again.
 */
#ifndef STREAM_TIMER_H
#define STREAM_TIMER_H

#include "state/state.h"

extern void timers_create(State *state);
extern void timer_set(State *state, StateEntry *entry, TimestampTz time);
extern void timer_cancel(State *state, StateEntry *entry);
extern TimestampTz timers_next(State *state);
extern void timers_open(StateCursor *cursor, State *state, TimestampTz now);

#endif
