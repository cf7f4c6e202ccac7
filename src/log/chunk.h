/*
 * chunk.h
 *	  Packing events into a row of stream_catalog.log.
 */
#ifndef STREAM_LOG_CHUNK_H
#define STREAM_LOG_CHUNK_H

#include "catalog/streamdef.h"
#include "log/event.h"
#include "storage/tables.h"

typedef struct Chunk
{
	int64 source;
	int64 number;
	int events;
	int16 shed; /* events that were sent, and are not here */
	bool sorted;
	TimestampTz min_time; /* TIME_MIN where there is none */
	TimestampTz max_time;
	TimestampTz clock;
	StringInfoData data; /* the caller initializes it */
} Chunk;

extern void chunk_begin(Chunk *chunk, int64 source, int64 number);
extern void chunk_write(Chunk *chunk, int64 era, int64 xid, int64 commit_order, CommandId command);

/* Has the chunk room for a row?  The row is NULL for an event that is shed. */
static inline bool
chunk_takes(const Chunk *chunk, const StringInfoData *row)
{
	if (row == NULL)
		return chunk->shed < PG_INT16_MAX;
	return chunk->events == 0 ||
		   (chunk->events < BATCH_ROWS && chunk->data.len + row->len <= TABLE_CHUNK_SIZE);
}

static inline bool
chunk_has_layout(const Chunk *chunk, const StreamDef *stream)
{
	int start = VARHDRSZ + BYTES_HEADER_SIZE;

	return chunk->events == 0 ||
		   (chunk->data.len >= start + stream->layout.len &&
			memcmp(chunk->data.data + start, stream->layout.data, stream->layout.len) == 0);
}

static inline void
chunk_raise_clock(Chunk *chunk, const StreamDef *stream, TimestampTz time)
{
	chunk->clock = Max(chunk->clock, time_add(time, -stream->options.lateness));
}

static inline void
chunk_add(Chunk *chunk, const StreamDef *stream, const StringInfoData *row, TimestampTz time)
{
	Assert(chunk_takes(chunk, row));
	if (chunk->events++ == 0)
	{
		bytes_put(&chunk->data, stream->layout.data, stream->layout.len);
		chunk->min_time = time;
	}
	bytes_put_uint(&chunk->data, row->len);
	bytes_put(&chunk->data, row->data, row->len);
	if (time >= chunk->max_time)
	{
		chunk->max_time = time;
		chunk_raise_clock(chunk, stream, time);
	}
	else
	{
		chunk->sorted = false;
		chunk->min_time = Min(chunk->min_time, time);
	}
}

#endif
