/*
 * merge.h
 *	  Going through a memtable and some runs together, in order of address.
 */
#ifndef STREAM_MERGE_H
#define STREAM_MERGE_H

#include "nodes/pg_list.h"

#include "store/memtable.h"
#include "store/run.h"

typedef struct MergeCursor
{
	Record record; /* after merge_next(); lasts until the next call */
	RecordParts parts;
	int64 bytes_read;
	ShardRange shards; /* other records are skipped; the caller may narrow this */

	ChunkReader reader;
	Memtable *memtable; /* or NULL */
	int index;			/* in that */
	RunCursor *runs;	/* newest first */
	int nruns;
	int source;			 /* of "record": a run, FROM_MEMTABLE or NO_SOURCE */
	StringInfoData keys; /* those that have been returned for its address, each after its length */
} MergeCursor;

extern void merge_begin(MergeCursor *cursor, int64 view, Memtable *memtable, List *runs,
						Address from);
extern bool merge_next(MergeCursor *cursor);
extern void merge_end(MergeCursor *cursor);

#endif
