/*
 * run.h
 *	  Runs: immutable sequences of records, in order of address.
 *
 * A run's records are packed into data chunks, at positions from 0.  Its directory is a
 * sequence of pages, at positions from -1 downwards.  Each page lists some of the data
 * chunks, and has a Bloom filter of their addresses.  The records of one address are under
 * one page, newest first.
 */
#ifndef STREAM_RUN_H
#define STREAM_RUN_H

#include "store/chunks.h"
#include "store/record.h"

/* These three structs are stored as they are. */
typedef struct Fence
{
	Address last; /* of the data chunk's last record */
	ChunkHint hint;
	uint16 nrecords;
	uint16 size; /* of its contents, unless it has only one record */
} Fence;

/* The fences follow, and then the filter. */
typedef struct DirectoryPage
{
	Address first;
	int64 first_chunk;
	int32 nchunks;
	int32 nblocks; /* of the filter */
	Fence fences[FLEXIBLE_ARRAY_MEMBER];
} DirectoryPage;

/*
 * A data chunk is its header; the start of each of its sections; a slot of 8 bytes for each
 * record, which is its hash shifted over the 16-bit offset of its body; and the bodies.
 */
typedef struct DataHeader
{
	uint16 nrecords;
	uint16 nsections;
} DataHeader;

/* A section's start is the section, and the index of its first record. */
#define SECTION_START_SIZE (sizeof(TimestampTz) + sizeof(uint16))
#define SLOT_OFFSET_BITS 16

/* A filter is made of blocks, and an address sets some bits in one of them. */
#define FILTER_BLOCK_BYTES 32
#define FILTER_PROBES 5

typedef struct SortedRun
{
	/* As the manifest has it */
	int64 id;
	int64 npages;
	int64 nchunks;
	int64 records;
	int64 removals; /* among the records */
	int64 bytes;
	TimestampTz first_section; /* records of earlier sections have been dropped */
	TimestampTz last_section;
	uint8 first_shard;
	uint8 last_shard;
	int64 merging_into; /* the id of the run that will replace it, or 0 */

	bool is_borrowed;		/* another process merges and deletes it: see loan.c */
	struct PageSlot *pages; /* see directory.c; NULL until the run is read */
} SortedRun;

/* A data chunk that is being read */
typedef struct DataChunk
{
	DataHeader header;
	const char *sections;
	const char *slots;
	ByteReader bodies;
} DataChunk;

typedef struct RunCursor
{
	SortedRun *run;
	ChunkReader *reader;
	bool done;
	Record record; /* unless it is done; lasts until the cursor moves */

	int64 page;
	int fence;
	StringInfoData copy;
	DataChunk chunk;
	int section; /* indexes in the chunk */
	int section_end;
	int index;
} RunCursor;

/* directory.c */
extern DirectoryPage *directory_page(SortedRun *run, ChunkReader *reader, int64 number);
extern int64 directory_find(SortedRun *run, ChunkReader *reader, Address at, int64 from);
extern void directory_forget(SortedRun *run);
extern Size directory_memory(void);

/* run.c */
extern void run_search(SortedRun *run, ChunkReader *reader, const HashSearch *search);
extern void run_seek(RunCursor *cursor, SortedRun *run, ChunkReader *reader, Address at);
extern void run_advance(RunCursor *cursor);

/* run_writer.c */
typedef struct RunWriter RunWriter;

extern RunWriter *run_writer_begin(SortedRun *run, Sink *sink);
extern void run_writer_add(RunWriter *writer, const Record *record);
extern void run_writer_end(RunWriter *writer);

static inline bool
run_has_section(const SortedRun *run, TimestampTz section)
{
	return run->first_section <= section && section <= run->last_section;
}

static inline uint64
filter_hash(Address at)
{
	uint128 product = (uint128) (at.hash + (uint64) at.section * UINT64CONST(0xD6E8FEB86659FD93)) *
					  UINT64CONST(0x9E3779B97F4A7C15);

	return ((uint64) product ^ (uint64) (product >> 64)) * UINT64CONST(0xBF58476D1CE4E5B9);
}

/* The block for a filter_hash(), whose low FILTER_PROBES bytes are the numbers of the bits */
static inline uint8 *
filter_block(DirectoryPage *page, uint64 hash)
{
	return (uint8 *) (page->fences + page->nchunks) +
		   ((hash >> 40) * page->nblocks >> 24) * FILTER_BLOCK_BYTES;
}

#endif
