/*
 * zone.h
 *	  Converting between a time zone's local times and instants.
 *
 * A local time that occurs twice is the later instant, as in PostgreSQL's casts.  One that the
 * clocks skip is the instant of the change.  A cast would put it after local times that are
 * greater, and OVER would then meet a stream's events out of the order of their column.
 */
#ifndef STREAM_SUPPORT_ZONE_H
#define STREAM_SUPPORT_ZONE_H

#include "pgtime.h"

#include "timeline.h"

/* There is one for each pg_tz, and it lasts as long as the process.  NULL stands for UTC. */
typedef struct Zone
{
	pg_tz *tz;

	/* The offset that was last looked up, and local times for which it holds */
	int64 offset;
	Timestamp from;
	Timestamp until;
} Zone;

/* A zone's offset from UTC at some time, and its next change */
typedef struct ZoneOffsets
{
	int64 before;
	TimestampTz change; /* TIME_MAX if there is none */
	int64 after;
} ZoneOffsets;

extern Zone *zone_get(pg_tz *tz);
extern ZoneOffsets zone_offsets(const pg_tz *tz, TimestampTz time);
extern bool zone_shifts_multiples(const pg_tz *tz, int64 step);
extern TimestampTz zone_first_instant(const pg_tz *tz, Timestamp local);
extern TimestampTz zone_look_up(Zone *zone, Timestamp local);
extern Timestamp zone_local(const Zone *zone, TimestampTz time);

/* The instant of a local time.  A greater local time never has a lesser instant. */
static inline TimestampTz
zone_instant(Zone *zone, Timestamp local)
{
	if (zone == NULL)
		return local;
	return local >= zone->from && local < zone->until ? local - zone->offset
													  : zone_look_up(zone, local);
}

#endif
