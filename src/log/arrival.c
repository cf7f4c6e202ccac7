/*
 * arrival.c
 *	  The time of arrival, which follows the system's clock but never goes back.
 *
 * If the system's clock was ahead at a cut and has been put right, arrival time is ahead of it.
 * Standing still until the two agree would stop every window on arrival time.  So arrival time goes
 * on from the last cut a little slower than the system's clock, which then overtakes it.
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/timestamp.h"

#include "log/arrival.h"
#include "timeline.h"

/* While it is ahead, arrival time loses one second in so many. */
#define SLEW 10

/* Given a scan that is on the last row of stream_catalog.head */
ArrivalAnchor
arrival_anchor(const TableScan *head)
{
	bool known =
		RelationGetNumberOfAttributes(head->table) > HEAD_MADE_AT && !head->nulls[HEAD_MADE_AT];

	return (ArrivalAnchor){tables_scan_int(head, HEAD_ARRIVAL),
						   known ? tables_scan_int(head, HEAD_MADE_AT) : TIME_MAX};
}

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
	TableScan head;

	tables_scan_begin(&head, TABLE_HEAD, snapshot);
	tables_scan_seek(&head, 0, NULL, InvalidStrategy, BackwardScanDirection);
	if (tables_scan_next(&head))
		system_time = arrival_at(arrival_anchor(&head), system_time);
	tables_scan_end(&head);
	return system_time;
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
