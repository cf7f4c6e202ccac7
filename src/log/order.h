/*
 * order.h
 *	  Giving committed transactions their place in the total order.
 */
#ifndef STREAM_LOG_ORDER_H
#define STREAM_LOG_ORDER_H

#include "log/arrival.h"
#include "log/cut.h"

/* A transaction's part in one source, before any cut has placed it */
typedef struct Unordered
{
	int64 source;
	int64 commit_order;
	int64 shed;
	LogTransaction transaction; /* no arrival or ordinal, and its own clock */
} Unordered;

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
extern Unordered *order_find_new(Snapshot snapshot, int64 *count);
extern CutResult order_make_cut(TimestampTz due);
extern TimestampTz order_last_cut(void);

#endif
