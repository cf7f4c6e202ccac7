/*
 * trim.h
 *	  Removing the oldest part of a source's log.
 */
#ifndef STREAM_LOG_TRIM_H
#define STREAM_LOG_TRIM_H

#include "datatype/timestamp.h"

typedef struct TrimLimits
{
	TimestampTz arrival; /* keep transactions that arrived after this */
	TimestampTz time;	 /* keep events at or after this time */
} TrimLimits;

extern TimestampTz log_trim(int64 source, TrimLimits limits, bool *more);
extern void log_drop(int64 source);

#endif
