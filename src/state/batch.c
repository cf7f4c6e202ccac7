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
