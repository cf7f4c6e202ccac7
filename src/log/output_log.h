/*
 * output_log.h
 *	  Logging a view's output, for the views that read it.
 */
#ifndef STREAM_LOG_OUTPUT_LOG_H
#define STREAM_LOG_OUTPUT_LOG_H

#include "log/chunk.h"
#include "log/cut.h"

typedef struct OutputLog
{
	const StreamDef *stream;
	bool own_clock;				/* its events move its clock */
	bool dormant;				/* it is to hold no view back, though it has no clock */
	TimestampTz earliest;		/* what is put arrives no sooner */
	LogTransaction transaction; /* the one that is open */
	Chunk chunk;
	Cut cut; /* those that are closed, and not yet written */
} OutputLog;

extern OutputLog *output_log_begin(const StreamDef *stream, LogTotals totals);
extern void output_log_begin_at(OutputLog *output_log, TimestampTz arrival);
extern void output_log_set_arrival(OutputLog *output_log, TimestampTz arrival);
extern void output_log_raise_clock(OutputLog *output_log, TimestampTz clock);
extern void output_log_put(OutputLog *output_log, const StringInfoData *row, TimestampTz time);
extern LogTotals output_log_flush(OutputLog *output_log);

#endif
