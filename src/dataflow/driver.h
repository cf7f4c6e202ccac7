/*
 * driver.h
 *	  Taking a view through its sources' transactions.
 */
#ifndef STREAM_DATAFLOW_DRIVER_H
#define STREAM_DATAFLOW_DRIVER_H

#include "dataflow/table_input.h"
#include "dataflow/window.h"

typedef struct Driver
{
	Dataflow *dataflow;
	List *windows;	  /* the Windows that make the view timed */
	List *streams;	  /* the other Windows, which pass on every event as it arrives */
	List *tables;	  /* TableInputs */
	List *looked_up;  /* a LogInput for each table that a lookup may read */
	List *log_inputs; /* of all four */
	bool on_arrival;  /* the view is timed by arrival, not by event time */

	TimestampTz time;	 /* how far the windows have been moved */
	TimestampTz arrival; /* of the transaction in hand, or of the last */
	WallClock wall;
	TimestampTz fills_through; /* driver_fill() moves the windows no further; or TIME_MAX */
	int64 idle_work;		   /* in this slice: see run_periods() */
	int64 events_seen;		   /* by the windows, when driver_stays_unstored() was last asked */
	uint64 growth;			   /* of the cache, when the last transaction ended */
	bool begun;				   /* has there been an instant? */
	bool primed;			   /* have the operators got the streams' and tables' earlier rows? */
} Driver;

/* Each is TIME_MAX if there is no such time. */
typedef struct Waiting
{
	TimestampTz due;	/* the arrival time at which the view has work, though nothing arrives */
	TimestampTz wanted; /* the event time at which it has, once its streams' clocks get there */

	/*
	 * The time of a result that is sure to come shortly, so that a stream.sync() which was called
	 * later waits for it.  TIME_MIN if the view has yet to catch up with its own clock.
	 */
	TimestampTz held;
} Waiting;

/* Some of a source's transactions, in order */
typedef struct Slice
{
	const LogTransaction *transactions;
	int64 count;
} Slice;

extern Driver *driver_create(Dataflow *dataflow);
extern void driver_resume(Driver *self, TimestampTz time, TimestampTz arrival, bool begun);
extern void driver_end_replay(Driver *self);
extern bool driver_stays_unstored(Driver *self);
extern void driver_fill(Driver *self, TimestampTz start);
extern void driver_offer(Driver *self, int64 source, Slice slice);
extern void driver_take(Driver *self, TimestampTz until);
extern void driver_settle(Driver *self);
extern Waiting driver_waiting(const Driver *self);
extern TimestampTz driver_horizon(const Driver *self, int64 source);

#endif
