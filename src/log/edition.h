/*
 * edition.h
 *	  Which of a stream's events each reader has, after DELETE and TRUNCATE.
 */
#ifndef STREAM_LOG_EDITION_H
#define STREAM_LOG_EDITION_H

#include "catalog/streamdef.h"
#include "log/cut.h"

extern void edition_lock(int64 stream, LOCKMODE mode);
extern Edition edition_current(int64 stream, Snapshot snapshot);
extern LogTotals edition_forgotten(int64 stream, Snapshot snapshot);
extern TimestampTz edition_truncated_through(int64 stream, Snapshot snapshot);
extern int64 edition_next_event(int64 stream, Snapshot snapshot);

extern int64 edition_begin_erasure(int64 stream);
extern void edition_truncate(int64 stream);

extern Edition edition_of_view(int64 view, int64 stream);
extern void edition_pin(int64 view, int64 stream);
extern void edition_assign(int64 view, int64 stream, bool keeps_start);

#endif
