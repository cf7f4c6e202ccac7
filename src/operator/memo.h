/*
 * memo.h
 *	  Remembering what a projection made of each row, until the row leaves.
 */
#ifndef STREAM_MEMO_H
#define STREAM_MEMO_H

#include "operator/operator.h"

typedef struct Memo Memo;

typedef enum Recall
{
	RECALL_NOTHING,
	RECALL_DROPPED, /* the row was filtered out, or failed */
	RECALL_ROW
} Recall;

extern Memo *memo_create(Operator *project);
extern void memo_begin(Memo *memo, const Batch *input);
extern Recall memo_recall(Memo *memo, int row, Datum *values, bool *nulls);
extern void memo_note(Memo *memo, int row, const Datum *values, const bool *nulls);
extern void memo_end(Memo *memo, const Batch *input);
extern void memo_expire(Memo *memo, TimestampTz through);

#endif
