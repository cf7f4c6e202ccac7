/*
 * pinned.h
 *	  Remembering what a projection or a lookup made of each row, until the row leaves.
 */
#ifndef STREAM_DATAFLOW_PINNED_H
#define STREAM_DATAFLOW_PINNED_H

#include "dataflow/operator.h"

typedef struct PinnedResults PinnedResults;

typedef enum Recall
{
	RECALL_NOTHING,
	RECALL_DROPPED, /* the row was filtered out, or failed */
	RECALL_ROW
} Recall;

extern PinnedResults *pinned_create(Operator *project);
extern void pinned_begin(PinnedResults *pinned, const Batch *input);
extern Recall pinned_recall(PinnedResults *pinned, int row, Datum *values, bool *nulls);
extern void pinned_note(PinnedResults *pinned, int row, const Datum *values, const bool *nulls);
extern Recall pinned_recall_encoded(PinnedResults *pinned, int row, ByteReader *in);
extern void pinned_note_encoded(PinnedResults *pinned, int row, const char *result, int size);
extern void pinned_note_dropped(PinnedResults *pinned, int row);
extern void pinned_end(PinnedResults *pinned, const Batch *input);
extern void pinned_expire(PinnedResults *pinned, TimestampTz through);
extern void pinned_recount(PinnedResults *pinned);
extern void pinned_decode_results(void *payload, ByteReader *in, MemoryContext context);

#endif
