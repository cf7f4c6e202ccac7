/*
 * cursor.h
 *	  Reading a stream event by event, from a place that can be stored.
 */
#ifndef STREAM_LOG_CURSOR_H
#define STREAM_LOG_CURSOR_H

#include "log/read.h"
#include "storage/place.h"

typedef struct LogCursor
{
	Place place;				/* just before the next event */
	LogTransaction transaction; /* the next event's transaction */
	int64 chunk; /* its chunk's number, which runs across the transaction's streams */

	TimestampTz horizon;
	CutReader *cuts; /* NULL at the end */
	LogReader *reader;
	Event *events;
	int nevents;
	int next;
} LogCursor;

typedef struct Backlog
{
	int64 events;
	int64 lag; /* how long the first of them has waited, in microseconds */
} Backlog;

typedef bool (*TransactionTest)(const LogTransaction *transaction, void *arg);

extern LogCursor *log_cursor_begin(const StreamDef *stream, Snapshot snapshot, Place place,
								   TimestampTz horizon);
extern const Event *log_cursor_peek(LogCursor *cursor);
extern bool log_cursor_advance(LogCursor *cursor);
extern const Event *log_cursor_find(LogCursor *cursor, int64 ordinal);
extern void log_cursor_skip_transaction(LogCursor *cursor);
extern void log_cursor_end(LogCursor *cursor);

extern bool log_place_of_mark(int64 source, int64 mark, Snapshot snapshot, Place *place);
extern Backlog log_backlog(int64 source, Snapshot snapshot, Place place, TransactionTest is_done,
						   void *arg);

#endif
