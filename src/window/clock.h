/*
 * clock.h
 *	  Stepping a view through its instants.
 */
#ifndef STREAM_CLOCK_H
#define STREAM_CLOCK_H

#include "window/table.h"
#include "window/window.h"

typedef struct Clock
{
	Runtime *runtime;
	List *windows;		 /* the Windows that make the view timed */
	List *streams;		 /* the other Windows, which pass on every event as it arrives */
	List *tables;		 /* TableInputs */
	List *inlets;		 /* of all three */
	bool on_arrival;	 /* it is timed, by the wall clock */
	bool by_transaction; /* each transaction's net result can be seen, if no instant can */

	TimestampTz time;
	TimestampTz arrival; /* of the transaction in hand, or of the last */
	bool begun;			 /* has there been an instant? */
	bool primed;		 /* have the operators got the streams' and tables' earlier rows? */
} Clock;

/* Some of a source's transactions, in order */
typedef struct Slice
{
	const LogTransaction *transactions;
	int64 count;
} Slice;

extern Clock *clock_create(Runtime *runtime);
extern void clock_resume(Clock *self, TimestampTz time, TimestampTz arrival, bool begun);
extern void clock_replay(Clock *self);
extern void clock_fill(Clock *self, TimestampTz start);
extern void clock_offer(Clock *self, int64 source, Slice slice);
extern void clock_take(Clock *self, TimestampTz until);
extern void clock_settle(Clock *self);
extern TimestampTz clock_due(Clock *self);
extern TimestampTz clock_wanted(Clock *self);
extern TimestampTz clock_horizon(const Clock *self, int64 source);

#endif
