/*
 * replace.h
 *	  The operator that adapts a view's table to a new definition.
 */
#ifndef STREAM_OUTPUT_REPLACE_H
#define STREAM_OUTPUT_REPLACE_H

#include "dataflow/operator.h"
#include "storage/replacement.h"

extern Operator *output_replace_begin(Dataflow *dataflow, const Replacement *replacement);
extern void output_replace_end(Operator *filter);
extern void output_keep_restored_rows(Dataflow *dataflow, TimestampTz start,
									  Replacement *replacement);
extern int output_bound_column(const ViewPlan *plan);
extern TimestampTz output_bound_limit(const ViewPlan *plan, TimestampTz through);

#endif
