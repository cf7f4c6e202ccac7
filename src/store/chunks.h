/*
 * chunks.h
 *	  Reading and writing the rows of stream_catalog.chunk.
 */
#ifndef STREAM_CHUNKS_H
#define STREAM_CHUNKS_H

#include "storage/buf_internals.h"
#include "storage/bufmgr.h"

#include "codec/bytes.h"
#include "storage/tables.h"
#include "store/sink.h"

/* Where a chunk's row was when it was last seen.  This is stored as it is. */
typedef struct ChunkHint
{
	ItemPointerData place;
	uint16 offset; /* of its contents in the page; this and the next are 0 when stored */
	Buffer buffer; /* set once the chunk has been read, and its checksum verified */
} ChunkHint;

/* Opens its scan when that is first needed, in the memory context that was current at the start */
typedef struct ChunkReader
{
	int64 view;
	MemoryContext context;
	bool is_open;
	TableScan scan;
	struct varlena *detoasted;
	Buffer pinned; /* has the last chunk that was read, unless the scan's slot has */
} ChunkReader;

extern int chunks_capacity(void);
extern void chunks_begin(StringInfo chunk);
extern ItemPointerData chunks_put(Sink *sink, int64 run, int64 position, StringInfo chunk);

extern void chunks_read_uncommitted(void);
extern void chunks_open(ChunkReader *reader, int64 view);
extern ByteReader chunks_get(ChunkReader *reader, int64 run, int64 position, ChunkHint *hint);
extern void chunks_close(ChunkReader *reader);
extern int64 chunks_delete_all(int64 view);

/*
 * Begin to bring a chunk's buffer into the processor's cache.  Returns where its contents may
 * be.
 */
static inline const char *
chunks_prefetch(const ChunkHint *hint)
{
	const char *page = BufferGetBlock(hint->buffer);

	__builtin_prefetch(GetBufferDescriptor(hint->buffer - 1), 1);
	__builtin_prefetch(page);
	__builtin_prefetch(page + hint->offset - 48);
	__builtin_prefetch(page + hint->offset);
	return page + hint->offset;
}

#endif
