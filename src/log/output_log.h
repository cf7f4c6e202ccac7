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
	bool own_clock;				/* the clock follows the output's own event times */
	bool dormant;				/* see clock_is_dormant() */
	TimestampTz last_cut;		/* for LogTransaction.previous_cut */
	TimestampTz earliest;		/* no row gets an earlier arrival */
	LogTransaction transaction; /* the open transaction */
	Chunk chunk;
	Cut cut; /* closed transactions that are not yet written */
} OutputLog;

extern OutputLog *output_log_begin(const StreamDef *stream, LogTotals totals);
extern void output_log_begin_at(OutputLog *output_log, TimestampTz arrival);
extern void output_log_set_arrival(OutputLog *output_log, TimestampTz arrival);
extern void output_log_raise_clock(OutputLog *output_log, TimestampTz clock, TimestampTz firm,
								   TimestampTz lead);
extern void output_log_note_dormant(OutputLog *output_log);
extern void output_log_put(OutputLog *output_log, const StringInfoData *row, TimestampTz time);
extern LogTotals output_log_flush(OutputLog *output_log);

#endif
