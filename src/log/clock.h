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

typedef enum ClockKind
{
	CLOCK_PLAIN,
	CLOCK_LIVE,	  /* it runs on when a live stream falls silent */
	CLOCK_ORDERED /* for results that cannot be taken back */
} ClockKind;

/* The wall clock, as arrival times */
typedef struct WallClock
{
	TimestampTz now;
	TimestampTz last_cut; /* all that had committed by then is among the transactions so far */
} WallClock;

extern TimestampTz clock_read(ClockKind kind, const StreamDef *stream, const LogTotals *totals,
							  WallClock wall);
extern TimestampTz clock_reaches(ClockKind kind, const StreamDef *stream, const LogTotals *totals,
								 TimestampTz time);
extern TimestampTz clock_read_firm(const StreamDef *stream, const LogTotals *totals,
								   TimestampTz now);

/* A dormant stream has had a transaction, but no event or clock.  It holds no view back. */
static inline bool
clock_is_dormant(const LogTotals *totals)
{
	return totals->arrival != TIME_MIN && totals->events == 0 && totals->time.clock == TIME_MIN;
}

#endif
