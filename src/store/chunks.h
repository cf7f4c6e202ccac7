/*
 * chunks.h
 *	  Reading and writing the rows of stream_catalog.chunk.
 */
#ifndef STREAM_CHUNKS_H
#define STREAM_CHUNKS_H

#include "codec/bytes.h"
#include "storage/tables.h"
#include "store/sink.h"

/* Opens its scan when that is first needed, in the memory context that was current at the start */
typedef struct ChunkReader
{
	int64 view;
	MemoryContext context;
	bool is_open;
	TableScan scan;
	struct varlena *detoasted;
} ChunkReader;

extern int chunks_capacity(void);
extern void chunks_begin(StringInfo chunk);
extern ItemPointerData chunks_put(Sink *sink, int64 run, int64 position, StringInfo chunk);

extern void chunks_open(ChunkReader *reader, int64 view);
extern ByteReader chunks_get(ChunkReader *reader, int64 run, int64 position, ItemPointer hint,
							 bool verify);
extern void chunks_close(ChunkReader *reader);

#endif
