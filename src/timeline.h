/*
 * timeline.h
 *	  Points in a stream's time, and arithmetic on them.
 *
 * Event times and durations are bounded where they enter, so that sums and
 * differences of a few of them cannot overflow.
 */
#ifndef STREAM_TIMELINE_H
#define STREAM_TIMELINE_H

#include "datatype/timestamp.h"

#define TIME_MIN DT_NOBEGIN /* before everything; also "no clock yet" */
#define TIME_MAX DT_NOEND	/* after everything; also "never" */

#define MAX_DURATION (INT64CONST(3652425) * USECS_PER_DAY) /* 10,000 years */
#define MAX_CLOCK (10 * MAX_DURATION)

/* A place in a stream's time order: by time, then by order of arrival. */
typedef struct Position
{
	TimestampTz time;
	int64 ordinal;
} Position;

#define POSITION_MIN ((Position){TIME_MIN, -1})
#define POSITION_MAX ((Position){TIME_MAX, PG_INT64_MAX})

static inline bool
position_before(Position a, Position b)
{
	return a.time < b.time || (a.time == b.time && a.ordinal < b.ordinal);
}

/* The position that follows every event at or before a time. */
static inline Position
position_after(TimestampTz time)
{
	return (Position){time, PG_INT64_MAX};
}

static inline TimestampTz
time_add(TimestampTz time, int64 duration)
{
	return TIMESTAMP_NOT_FINITE(time) ? time : time + duration;
}

/*
 * The greatest multiple of step at or before a time.  Multiples count from the
 * Unix epoch, or for whole weeks from the Monday after it.
 */
static inline TimestampTz
time_floor(TimestampTz time, int64 step)
{
	int64 origin = (int64) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
	int64 excess;

	if (TIMESTAMP_NOT_FINITE(time))
		return time;
	if (step % (7 * USECS_PER_DAY) == 0)
		origin += 4 * USECS_PER_DAY;
	excess = (time - origin) % step;
	return time - (excess < 0 ? excess + step : excess);
}

#endif
