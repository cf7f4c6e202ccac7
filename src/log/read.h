/*
 * read.h
 *	  Reading a transaction's events from the log.
 */
#ifndef STREAM_LOG_READ_H
#define STREAM_LOG_READ_H

#include "catalog/streamdef.h"
#include "log/cut.h"
#include "log/event.h"

typedef struct LogReader LogReader;

extern LogReader *log_reader_begin(const StreamDef *stream, Snapshot snapshot);
extern void log_reader_seek(LogReader *reader, const LogTransaction *transaction, TimestampTz from,
							TimestampTz through);
extern void log_reader_seek_chunk(LogReader *reader, const LogTransaction *transaction, int64 chunk,
								  int64 first_event);
extern int64 log_reader_chunk(const LogReader *reader);
extern int log_reader_next(LogReader *reader, Event **events);
extern int log_reader_gather(LogReader *reader, Event **events);
extern void log_reader_end(LogReader *reader);

#endif
