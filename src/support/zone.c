/*
 * zone.c
 *	  Converting between a time zone's local times and instants.
 *
 * Like PostgreSQL, we assume that an offset is less than a day, and that changes of it are at
 * least two days apart.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "support/zone.h"

static List *zones;

/* Returns NULL if tz is NULL, or is UTC by any name. */
Zone *
zone_get(pg_tz *tz)
{
	MemoryContext caller;
	long offset;
	ListCell *cell;

	if (tz == NULL || (pg_get_timezone_offset(tz, &offset) && offset == 0))
		return NULL;
	foreach(cell, zones)
		if (((Zone *) lfirst(cell))->tz == tz)
			return lfirst(cell);

	caller = MemoryContextSwitchTo(TopMemoryContext);
	zones = lappend(zones, memcpy(palloc(sizeof(Zone)), &(Zone){tz}, sizeof(Zone)));
	MemoryContextSwitchTo(caller);
	return llast(zones);
}

/* tz is NULL for UTC. */
ZoneOffsets
zone_offsets(const pg_tz *tz, TimestampTz time)
{
	pg_time_t seconds = timestamptz_to_time_t(time_floor(time, USECS_PER_SEC));
	long before = 0;
	long after = 0;
	pg_time_t change;
	int is_dst;

	if (tz == NULL ||
		pg_next_dst_boundary(&seconds, &before, &is_dst, &change, &after, &is_dst, tz) <= 0)
		return (ZoneOffsets){before * USECS_PER_SEC, TIME_MAX};
	return (ZoneOffsets){before * USECS_PER_SEC, time_t_to_timestamptz(change),
						 after * USECS_PER_SEC};
}

/* Do the multiples of a step in local time ever differ from those in UTC, from 1970 to 2040? */
bool
zone_shifts_multiples(const pg_tz *tz, int64 step)
{
	TimestampTz end = time_t_to_timestamptz(INT64CONST(70) * SECS_PER_YEAR);
	ZoneOffsets offsets = {.change = time_t_to_timestamptz(0)};

	while (offsets.change < end)
		if ((offsets = zone_offsets(tz, offsets.change)).before % step != 0)
			return true;
	return false;
}

/* The first instant at which the local time is at least this */
TimestampTz
zone_first_instant(const pg_tz *tz, Timestamp local)
{
	ZoneOffsets offsets = zone_offsets(tz, local - USECS_PER_DAY);

	return local - offsets.before < offsets.change ? local - offsets.before
												   : Max(local - offsets.after, offsets.change);
}

/* Beyond MAX_CLOCK, the next change of offset might not fit in a TimestampTz. */
static bool
is_out_of_reach(int64 time)
{
	return time < -MAX_CLOCK || time > MAX_CLOCK;
}

/* The slow path of zone_instant() */
TimestampTz
zone_look_up(Zone *zone, Timestamp local)
{
	ZoneOffsets offsets;

	if (is_out_of_reach(local))
		return local;
	offsets = zone_offsets(zone->tz, local - USECS_PER_DAY);
	if (offsets.change != TIME_MAX && local >= offsets.change + offsets.after)
	{
		*zone =
			(Zone){zone->tz, offsets.after, offsets.change + offsets.after, local + USECS_PER_HOUR};
		return local - offsets.after;
	}
	*zone = (Zone){zone->tz, offsets.before, local - USECS_PER_DAY + offsets.before,
				   offsets.change != TIME_MAX ? offsets.change + Min(offsets.before, offsets.after)
											  : MAX_CLOCK};
	return Min(local - offsets.before, offsets.change);
}

/* The least local time for which zone_instant() is at least this */
Timestamp
zone_local(const Zone *zone, TimestampTz time)
{
	ZoneOffsets offsets;

	if (zone == NULL || is_out_of_reach(time))
		return time;
	offsets = zone_offsets(zone->tz, time - 1);
	return Min(time + offsets.before, time_add(offsets.change, offsets.after));
}
