/*
 * batch.h
 *	  What operators pass each other: rows with signed weights, by column.
 */
#ifndef STREAM_STATE_BATCH_H
#define STREAM_STATE_BATCH_H

#include "access/tupdesc.h"

#include "log/event.h"
#include "state/state.h"

/* A batch belongs to its sender.  The receiver must not change it, or use it after the push. */
typedef struct Batch
{
	int nrows;
	Datum **values; /* [column][row]; NULL for a column that nothing reads */
	bool **nulls;
	int32 *weights; /* 1 if the row is added, -1 if removed; only an output gets multiples */

	Event **events; /* the event that each row came from; NULL if they have none */
	bool *replaces; /* if set: is the row the new version of the one before? */

	/*
	 * If set: where the sender keeps the location of each row in the view's table.  The output
	 * may read and set that, in place of keeping it: see output/locations.c.
	 */
	struct ItemPointerData **places;

	TimestampTz section; /* the end of the rows' window, or NO_SECTION */
	bool is_pane;		 /* the section is the end of a pane, in several windows */
} Batch;

extern Batch *batch_create(int ncolumns, const Bitmapset *columns);
extern Batch *batch_create_full(int ncolumns);
extern void batch_slice(const Batch *batch, int ncolumns, int first, int count, Batch *slice);

/* Append a row to a batch that has every column.  The values are not copied. */
static inline void
batch_append(Batch *batch, int ncolumns, const Datum *values, const bool *nulls, int32 weight)
{
	Assert(batch->nrows < BATCH_ROWS);
	for (int i = 0; i < ncolumns; i++)
	{
		batch->values[i][batch->nrows] = values[i];
		batch->nulls[i][batch->nrows] = nulls[i];
	}
	batch->weights[batch->nrows++] = weight;
}

static inline bool
batch_replaces(const Batch *batch, int row)
{
	return batch->replaces != NULL && batch->replaces[row];
}

static inline void
batch_get_row(const Batch *batch, int row, int ncolumns, Datum *values, bool *nulls)
{
	for (int i = 0; i < ncolumns; i++)
	{
		values[i] = batch->values[i][row];
		nulls[i] = batch->nulls[i][row];
	}
}

#endif
