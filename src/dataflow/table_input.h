/*
 * table_input.h
 *	  The operator that follows a table, or a continuous view.
 */
#ifndef STREAM_DATAFLOW_TABLE_INPUT_H
#define STREAM_DATAFLOW_TABLE_INPUT_H

#include "capture/capture.h"
#include "dataflow/log_input.h"

typedef struct TableInput
{
	Operator base;
	LogInput log_input;
	ChangeReader reader;
	bool has_kept; /* kept_record() has been called since the load */
	int *places;   /* each column's place in the layout */
	Datum *values; /* one row of the layout */
	bool *nulls;
	Batch *output;
} TableInput;

extern void table_input_push_rows(TableInput *self, TimestampTz arrival);
extern void table_input_push_changes(TableInput *self, LogReader *reader);

#endif
