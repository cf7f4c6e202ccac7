/*
 * table.h
 *	  The operator that follows a table, or a continuous view.
 */
#ifndef STREAM_TABLE_H
#define STREAM_TABLE_H

#include "capture/capture.h"
#include "window/inlet.h"

typedef struct TableInput
{
	Operator base;
	Inlet inlet;
	ChangeReader reader;
	int *places;   /* each column's place in the layout */
	Datum *values; /* one row of the layout */
	bool *nulls;
	Batch *output;
} TableInput;

extern TableInput *table_input_create(Runtime *runtime, const PlanNode *node);
extern void table_input_push_rows(TableInput *self, TimestampTz arrival);
extern void table_input_push_changes(TableInput *self, LogReader *reader);

#endif
