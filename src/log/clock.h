/*
 * clock.h
 *	  A stream's clock, from what its cuts record and the time of arrival.
 */
#ifndef STREAM_LOG_CLOCK_H
#define STREAM_LOG_CLOCK_H

#include "catalog/streamdef.h"
#include "log/cut.h"

/* How long after its stamp an event may commit, and still be in order */
#define CLOCK_ORDER_WAIT (5 * USECS_PER_SEC)

/* How far ahead of the wall clock events can move a stream's clock */
#define CLOCK_MOST_AHEAD USECS_PER_SEC

/* How a reader takes a stream's clock */
typedef struct ClockRules
{
	bool ordered;	 /* its results cannot be taken back.  This excludes the other two. */
	bool runs_on;	 /* when a live stream falls silent */
	bool runs_ahead; /* it revises whatever comes behind its clock, and so waits for no stream */
} ClockRules;

/* The wall clock, as arrival times */
typedef struct WallClock
{
	TimestampTz now;
	TimestampTz last_cut; /* all that had committed by then is among the transactions so far */
} WallClock;

extern TimestampTz clock_read(ClockRules rules, const StreamDef *stream, const LogTotals *totals,
							  WallClock wall);
extern TimestampTz clock_reaches(ClockRules rules, const StreamDef *stream, const LogTotals *totals,
								 TimestampTz time);
extern TimestampTz clock_stops(ClockRules rules, const StreamDef *stream, const LogTotals *totals);
extern TimestampTz clock_read_firm(const StreamDef *stream, const LogTotals *totals,
								   TimestampTz now);

/* A dormant stream has had a transaction, but no event or clock.  It holds no view back. */
static inline bool
clock_is_dormant(const LogTotals *totals)
{
	return totals->arrival != TIME_MIN && totals->events == 0 && totals->time.lead == TIME_MIN;
}

#endif
