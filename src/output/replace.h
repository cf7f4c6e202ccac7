/*
 * replace.h
 *	  The operator that adapts a view's table to a new definition.
 */
#ifndef STREAM_OUTPUT_REPLACE_H
#define STREAM_OUTPUT_REPLACE_H

#include "dataflow/operator.h"
#include "storage/replacement.h"

/* What a refresh does to a view's output */
typedef enum RefreshKind
{
	REFRESH_RECONCILES, /* the table's rows that differ from the result are changed */
	REFRESH_CORRECTS,	/* the changes that make up the difference are appended */
	REFRESH_COMPLETES, /* final rows stay, and those of the result that have other keys are added */
	REFRESH_RETRIES	   /* appended rows stay, and the rejected events are taken again */
} RefreshKind;

extern RefreshKind output_refresh_kind(const ViewPlan *plan);
extern Operator *output_replace_begin(Dataflow *dataflow, const Replacement *replacement);
extern void output_replace_end(Operator *filter);
extern void output_keep_restored_rows(Dataflow *dataflow, TimestampTz start,
									  Replacement *replacement);
extern int output_bound_column(const ViewPlan *plan);
extern TimestampTz output_bound_limit(const ViewPlan *plan, TimestampTz through);

#endif
