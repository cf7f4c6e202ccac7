/*
 * range.h
 *	  Reading the events that a snapshot sees in a range of event time.
 */
#ifndef STREAM_LOG_RANGE_H
#define STREAM_LOG_RANGE_H

#include "log/read.h"

/* Both ends are included. */
typedef struct TimeRange
{
	int64 from;
	int64 through;
} TimeRange;

#define ALL_TIME ((TimeRange){TIME_MIN, TIME_MAX})

typedef enum RangeOrder
{
	RANGE_AS_LOGGED,	/* the order of the log; the range is fixed */
	RANGE_OLDEST_FIRST, /* the same, but the range may be narrowed on the way */
	RANGE_NEWEST_FIRST	/* roughly the reverse, and the range may be narrowed */
} RangeOrder;

typedef struct RangeScan RangeScan;

extern RangeScan *range_scan_begin(const StreamDef *stream, Snapshot snapshot, RangeOrder order);
extern void range_scan_seek(RangeScan *scan, TimeRange range);
extern void range_scan_narrow(RangeScan *scan, TimeRange range);
extern const Event *range_scan_next(RangeScan *scan);
extern Locator range_scan_locate(const RangeScan *scan, const Event *event);
extern LogTransaction range_scan_transaction(const RangeScan *scan);
extern void range_scan_end(RangeScan *scan);

#endif
