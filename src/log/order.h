/*
 * order.h
 *	  Giving committed transactions their place in the total order.
 */
#ifndef STREAM_LOG_ORDER_H
#define STREAM_LOG_ORDER_H

#include "log/arrival.h"
#include "log/cut.h"

/* What has committed to a source since the last cut */
typedef struct Unplaced
{
	int64 source;
	int64 events;	   /* 0 if there are only marks */
	TimestampTz since; /* by the system's clock; TIME_MAX if nothing has */
} Unplaced;

typedef struct UnplacedEvents
{
	int64 count;
	Unplaced *sources; /* in order of id */
} UnplacedEvents;

/* A source that a cut has moved */
typedef struct MovedSource
{
	int64 source;
	LogTotals totals;
} MovedSource;

typedef struct CutResult
{
	TimestampTz head; /* every later transaction will arrive after this */
	ArrivalAnchor anchor;
	int64 transactions;
	List *moved; /* MovedSources */
} CutResult;

extern void order_check_era(void);
extern LogEntry *order_find_new(Snapshot snapshot, int64 *count);
extern UnplacedEvents order_find_unplaced(Snapshot snapshot);
extern Unplaced order_unplaced_of(UnplacedEvents all, int64 source);
extern CutResult order_make_cut(TimestampTz due);
extern void order_file_recent(void);
extern TimestampTz order_last_cut(void);

#endif
