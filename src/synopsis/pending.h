/*
 * pending.h
 *	  The pieces of a stream's log that a synopsis has yet to read.
 */
#ifndef STREAM_SYNOPSIS_PENDING_H
#define STREAM_SYNOPSIS_PENDING_H

#include "log/read.h"

/*
 * The events in a range of positions, of some consecutive transactions or of some consecutive
 * chunks of one
 */
typedef struct LogPiece
{
	Position after;
	Position through;
	TimestampTz first_arrival;
	TimestampTz last_arrival;
	ChunkRange chunks; /* if is_chunks */
	bool is_chunks;
	bool is_one_chunk;
	int64 cost; /* of reading it, in bytes */
} LogPiece;

typedef struct Pending
{
	MemoryContext context;
	const StreamDef *stream;
	LogPiece *pieces; /* in no order */
	int count;
	int capacity;
} Pending;

extern void pending_add(Pending *pending, TimestampTz after_arrival, TimestampTz last_arrival,
						Position after, Position through);
extern bool pending_take(Pending *pending, Position at, LogPiece *piece);
extern bool pending_trim(Pending *pending, Position floor);
extern Position pending_next(const Pending *pending, Position at);
extern Position pending_end(const Pending *pending);

#endif
