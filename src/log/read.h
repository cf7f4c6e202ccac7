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

/* Consecutive chunks of a transaction, and the ordinals of their events */
typedef struct ChunkRange
{
	int64 first_chunk; /* 0 will do for the transaction's first */
	int64 first_event;
	int64 next_event;
} ChunkRange;

/* What the log tells of chunks without their being unpacked */
typedef struct ChunkSummary
{
	ChunkRange range;
	TimestampTz min_time; /* these two mean nothing unless the stream has event time */
	TimestampTz max_time;
	int64 bytes;
} ChunkSummary;

/* Where an event is stored */
typedef struct Locator
{
	ItemPointerData chunk; /* valid for as long as the reader's snapshot */
	int position;		   /* in the chunk, from 0 */
} Locator;

extern LogReader *log_reader_begin(const StreamDef *stream, Snapshot snapshot);
extern void log_reader_seek(LogReader *reader, const LogTransaction *transaction, TimestampTz from,
							TimestampTz through);
extern void log_reader_seek_chunk(LogReader *reader, const LogTransaction *transaction, int64 chunk,
								  int64 first_event);
extern void log_reader_seek_range(LogReader *reader, const LogTransaction *transaction,
								  ChunkRange range, TimestampTz from, TimestampTz through);
extern bool log_reader_skip(LogReader *reader, ChunkSummary *summary);
extern int64 log_reader_chunk(const LogReader *reader);
extern Locator log_reader_locate(const LogReader *reader, const Event *event);
extern int log_reader_next(LogReader *reader, Event **events);
extern int log_reader_gather(LogReader *reader, Event **events);
extern bool log_reader_lacked_columns(LogReader *reader);
extern void log_reader_end(LogReader *reader);
extern ByteReader log_read_lone_row(const StreamDef *stream, ByteReader in);

#endif
