/*
 * accumulators.c
 *	  The old state of one aggregate in one group.
 *
 * An accumulator that keeps a value has the format that it had.  One that keeps its inputs had a
 * list of them, each after the differences of its event's time and ordinal.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "convert/format1.h"

/* The codec of the inputs that 0.1 kept for an accumulator, or NULL if it kept a value */
RowCodec *
format1_input_codec(const Accumulator *acc)
{
	if (acc->plan.kind != &tree_accumulator && acc->plan.kind != &sorted_accumulator)
		return NULL;
	return row_codec_for(ExecTypeFromTL(acc->plan.aggref->args));
}

/* Give an accumulator its inputs again.  They have passed its FILTER, and have their places. */
static void
read_inputs(Accumulator *acc, const RowCodec *codec, char *group, ByteReader *in, StateTable *table)
{
	Datum *values = palloc(codec->ncolumns * sizeof(Datum));
	bool *nulls = palloc(codec->ncolumns * sizeof(bool));
	Datum **columns = palloc(codec->ncolumns * sizeof(Datum *));
	bool **column_nulls = palloc(codec->ncolumns * sizeof(bool *));
	Event event = {0};
	AccumulatorInput input = {.nrows = 1,
							  .groups = &group,
							  .weights = &(int32){1},
							  .events = &(Event *){&event},
							  .values = columns,
							  .nulls = column_nulls,
							  .table = table};

	for (int i = 0; i < codec->ncolumns; i++)
	{
		columns[i] = &values[i];
		column_nulls[i] = &nulls[i];
	}
	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		event.at.time += bytes_get_int(in);
		event.at.ordinal += bytes_get_int(in);
		row_decode(codec, in, values, nulls);
		acc->plan.kind->add(acc, &input);
	}
}

/* Read an accumulator's state into a group, where it is zeros. */
void
format1_read_accumulator(Accumulator *acc, const RowCodec *inputs, char *group, ByteReader *in,
						 StateTable *table)
{
	if (inputs != NULL)
		read_inputs(acc, inputs, group, in, table);
	else
		acc->plan.kind->decode(acc, group + acc->offset, in, table);
}
