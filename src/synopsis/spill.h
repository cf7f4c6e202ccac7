/*
 * spill.h
 *	  A temporary file for the pages that shared memory has no room for.
 */
#ifndef STREAM_SYNOPSIS_SPILL_H
#define STREAM_SYNOPSIS_SPILL_H

#include "nodes/pg_list.h"
#include "storage/fd.h"

/* All zeros is an empty one. */
typedef struct SpillFile
{
	File file; /* open only while blocks are in use */
	int nblocks;
	List *free_blocks;
} SpillFile;

extern int *spill_store(SpillFile *spill, const char *data, int size);
extern void spill_append(const SpillFile *spill, const int *blocks, int offset, const char *data,
						 int size);
extern void spill_fetch(const SpillFile *spill, const int *blocks, char *data, int size);
extern void spill_free(SpillFile *spill, int *blocks, int size);
extern void spill_close(SpillFile *spill);

#endif
