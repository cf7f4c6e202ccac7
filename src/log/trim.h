/*
 * trim.h
 *	  Removing the oldest part of a source's log.
 */
#ifndef STREAM_LOG_TRIM_H
#define STREAM_LOG_TRIM_H

#include "timeline.h"

typedef struct TrimLimits
{
	TimestampTz arrival; /* keep transactions that arrived after this */
	TimestampTz time;	 /* keep events at or after this time */
} TrimLimits;

/*
 * How far the removal of a source's cuts has come.  A scan that began any earlier would visit
 * each deleted row again, for as long as some snapshot can see it.  A place stays correct if
 * another worker removes more, but not if the transaction that moved it aborts.
 */
typedef struct TrimPlace
{
	TimestampTz arrival; /* no cut before this is left */
	int transaction;	 /* in the cut at "arrival", the earlier transactions have no chunks left */
	int64 chunk;		 /* and this transaction has none before this one */
} TrimPlace;

#define TRIM_START ((TrimPlace){.arrival = TIME_MIN})

extern TimestampTz log_trim(int64 source, TrimLimits limits, TrimPlace *place, int *budget);
extern void log_sweep(int64 id, TrimPlace *place, int *budget);
extern void log_drop(int64 source);

/* The id under which log_trim() files the cuts whose chunks it has yet to delete */
static inline int64
log_trimmed_id(int64 source)
{
	return -source;
}

/* The source whose chunks the cuts under an id refer to */
static inline int64
log_source_of(int64 id)
{
	return id < 0 ? -id : id;
}

#endif
