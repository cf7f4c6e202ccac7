/*
 * spill.h
 *	  A temporary file for what a synopsis has no room for in memory.
 */
#ifndef STREAM_SYNOPSIS_SPILL_H
#define STREAM_SYNOPSIS_SPILL_H

#include "storage/fd.h"

/* An empty one is all zeros, but for its context. */
typedef struct SpillFile
{
	MemoryContext context;
	File file; /* open only while blocks are in use */
	int64 nblocks;
	int64 nused;
	bits8 *used;	/* a bit for each block */
	int64 capacity; /* of "used", in bits */
	int64 hand;		/* where the search for free blocks goes on */
	int64 freed;	/* blocks that were freed since "hand" last went back to the start */
} SpillFile;

extern int64 spill_store(SpillFile *spill, const char *data, int size);
extern void spill_append(const SpillFile *spill, int64 block, int offset, const char *data,
						 int size);
extern void spill_fetch(const SpillFile *spill, int64 block, char *data, int size);
extern void spill_free(SpillFile *spill, int64 block, int size);
extern void spill_close(SpillFile *spill);

#endif
