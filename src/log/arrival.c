/*
 * arrival.c
 *	  The time of arrival, which follows the system's clock but never goes back.
 *
 * If the system's clock was ahead at a cut and has been put right, arrival time is ahead of it.
 * Standing still until the two agree would stop every window on arrival time.  So arrival time goes
 * on from the last cut a little slower than the system's clock, which then overtakes it.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "log/head.h"
#include "timeline.h"

/* While it is ahead, arrival time loses one second in so many. */
#define SLEW 10

TimestampTz
arrival_at(ArrivalAnchor anchor, TimestampTz system_time)
{
	int64 elapsed = system_time > anchor.system_time ? system_time - anchor.system_time : 0;

	return Max(system_time, time_add(anchor.arrival, elapsed - elapsed / SLEW));
}

/* When arrival_at() reaches a time */
TimestampTz
arrival_to_system_time(ArrivalAnchor anchor, TimestampTz arrival)
{
	int64 distance;

	if (TIMESTAMP_NOT_FINITE(arrival) || anchor.system_time >= anchor.arrival)
		return arrival;
	distance = Max(arrival - anchor.arrival, 0);
	return Min(arrival, anchor.system_time + distance + distance / (SLEW - 1) + 1);
}

TimestampTz
arrival_now(Snapshot snapshot, TimestampTz system_time)
{
	return arrival_at(head_read(snapshot).anchor, system_time);
}

/* Log it when the two times part, and when they agree again. */
void
arrival_report(TimestampTz arrival, TimestampTz system_time)
{
	static bool was_ahead;

	if (!was_ahead && arrival > system_time + USECS_PER_SEC)
		ereport(LOG,
				errmsg("the system clock is %.0f s behind the arrival time of streams",
					   (double) (arrival - system_time) / USECS_PER_SEC),
				errdetail("Arrival time runs %d%% slower until they agree.", 100 / SLEW));
	else if (was_ahead && arrival == system_time)
		ereport(LOG, errmsg("the arrival time of streams agrees with the system clock again"));
	else
		return;
	was_ahead = !was_ahead;
}
