/*
 * batch.c
 *	  What operators pass each other: rows with signed weights, by column.
 */
#include "postgres.h"

#include "state/batch.h"

/* An empty batch with room for the given columns only */
Batch *
batch_create(int ncolumns, const Bitmapset *columns)
{
	Batch *batch = palloc0(sizeof(Batch));

	batch->values = palloc0(ncolumns * sizeof(Datum *));
	batch->nulls = palloc0(ncolumns * sizeof(bool *));
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
	{
		batch->values[i] = palloc(BATCH_ROWS * sizeof(Datum));
		batch->nulls[i] = palloc(BATCH_ROWS * sizeof(bool));
	}
	batch->weights = palloc(BATCH_ROWS * sizeof(int32));
	batch->section = NO_SECTION;
	return batch;
}

Batch *
batch_create_full(int ncolumns)
{
	return batch_create(ncolumns, bms_add_range(NULL, 0, ncolumns - 1));
}

/* Make "slice" stand for some of a batch's rows.  It must have its own arrays of columns. */
void
batch_slice(const Batch *batch, int ncolumns, int first, int count, Batch *slice)
{
	for (int i = 0; i < ncolumns; i++)
	{
		slice->values[i] = batch->values[i] != NULL ? batch->values[i] + first : NULL;
		slice->nulls[i] = batch->values[i] != NULL ? batch->nulls[i] + first : NULL;
	}
	slice->nrows = count;
	slice->weights = batch->weights + first;
	slice->events = batch->events != NULL ? batch->events + first : NULL;
	slice->replaces = batch->replaces != NULL ? batch->replaces + first : NULL;
	slice->places = batch->places != NULL ? batch->places + first : NULL;
	slice->section = batch->section;
	slice->is_pane = batch->is_pane;
}
