/*
 * append.h
 *	  Writing to the log.
 */
#ifndef STREAM_LOG_APPEND_H
#define STREAM_LOG_APPEND_H

#include "catalog/streamdef.h"

/* If set, it is shown each event that this process appends to a stream. */
extern void (*log_append_observer)(const StreamDef *stream, const StringInfoData *row);

extern void log_append_init(void);
extern void log_append(const StreamDef *stream, CommandId command, const StringInfoData *row,
					   TimestampTz time);
extern void log_append_bound_clock(const StreamDef *stream, TimestampTz least, TimestampTz most);
extern void log_append_shed(const StreamDef *stream, CommandId command, TimestampTz time);
extern void log_append_change(const StreamDef *table, const StringInfoData *row, bool in_order);
extern void log_append_mark(int64 source, TimestampTz clock);
extern void log_append_advance(const StreamDef *stream, TimestampTz clock);
extern void log_append_definitions_changed(void);
extern void log_append_flush(void);
extern bool log_append_has_begun(void);
extern bool log_has_own_events(int64 source);

#endif
