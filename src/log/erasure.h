/*
 * erasure.h
 *	  Marking the events of a chunk as deleted, and later removing their bytes.
 */
#ifndef STREAM_LOG_ERASURE_H
#define STREAM_LOG_ERASURE_H

#include "nodes/bitmapset.h"

#include "log/event.h"
#include "storage/tables.h"

/* An event's mark is the number of the first edition that lacks it, or one of these. */
#define MARK_SCRUBBED 0 /* its bytes are gone, so every edition lacks it */
#define MARK_NONE PG_INT64_MAX

/* The primary key of the log */
typedef struct ChunkId
{
	int64 era;
	int64 xid;
	int64 source;
	int64 chunk;
} ChunkId;

/* A chunk that has marked events whose bytes are still there */
typedef struct ErasedChunk
{
	ChunkId id;
	int64 edition;		 /* the greatest of its marks */
	TimestampTz time;	 /* the latest of those events; TIME_MIN if they have no event time */
	TimestampTz arrival; /* of its transaction; TIME_MAX until erasure_find_arrivals() knows */
	TimestampTz high;	 /* the stream's greatest time after that transaction */
} ErasedChunk;

typedef bool (*ErasedChunkTest)(const ErasedChunk *chunk, void *arg);

extern bool erasure_open_chunk(Datum stored, ByteReader *in, int64 *marks);
extern ChunkId erasure_chunk_id(const TableScan *log);
extern bool erasure_read_marks(ChunkId id, int64 *marks, bool *ours);
extern void erasure_mark(ChunkId id, const Bitmapset *events, int64 mark, TimestampTz time);

extern bool erasure_is_pending(int64 stream);
extern TimestampTz erasure_find_arrivals(int64 stream);
extern bool erasure_scrub(int64 stream, ErasedChunkTest is_needed, void *arg, int *budget);

#endif
