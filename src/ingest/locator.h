/*
 * locator.h
 *	  Where an event is in the log, packed into the ctid that a scan hands to DELETE.
 */
#ifndef STREAM_INGEST_LOCATOR_H
#define STREAM_INGEST_LOCATOR_H

#include "access/htup_details.h"

#include "log/read.h"

/* This bit of the offset tells a locator from a weight; see weight.c. */
#define LOCATOR_FLAG 0x8000

static inline void
locator_to_tid(Locator locator, ItemPointer tid)
{
	uint64 tuple = (uint64) ItemPointerGetBlockNumber(&locator.chunk) * MaxHeapTuplesPerPage +
				   ItemPointerGetOffsetNumber(&locator.chunk) - FirstOffsetNumber;
	uint64 packed = tuple * BATCH_ROWS + locator.position;

	if (packed / LOCATOR_FLAG > MaxBlockNumber)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the log of streams is too large for DELETE"));
	ItemPointerSet(tid, (BlockNumber) (packed / LOCATOR_FLAG),
				   (OffsetNumber) (LOCATOR_FLAG | packed % LOCATOR_FLAG));
}

static inline Locator
locator_from_tid(ItemPointer tid)
{
	uint64 packed = (uint64) ItemPointerGetBlockNumber(tid) * LOCATOR_FLAG +
					ItemPointerGetOffsetNumber(tid) % LOCATOR_FLAG;
	uint64 tuple = packed / BATCH_ROWS;
	Locator locator = {.position = (int) (packed % BATCH_ROWS)};

	ItemPointerSet(&locator.chunk, (BlockNumber) (tuple / MaxHeapTuplesPerPage),
				   (OffsetNumber) (tuple % MaxHeapTuplesPerPage + FirstOffsetNumber));
	return locator;
}

#endif
