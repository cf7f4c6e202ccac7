/*
 * arrival.h
 *	  The time of arrival, which follows the system's clock but never goes back.
 */
#ifndef STREAM_LOG_ARRIVAL_H
#define STREAM_LOG_ARRIVAL_H

#include "storage/tables.h"

/* The last cut */
typedef struct ArrivalAnchor
{
	TimestampTz arrival;	 /* TIME_MIN if there has been none */
	TimestampTz system_time; /* at which it was made; TIME_MAX if that is not known */
} ArrivalAnchor;

extern TimestampTz arrival_at(ArrivalAnchor anchor, TimestampTz system_time);
extern TimestampTz arrival_to_system_time(ArrivalAnchor anchor, TimestampTz arrival);
extern TimestampTz arrival_now(Snapshot snapshot, TimestampTz system_time);
extern void arrival_report(TimestampTz arrival, TimestampTz system_time);

#endif
