/*
 * fill_progress.h
 *	  Estimating how much of its fill a view has done.
 */
#ifndef STREAM_DATAFLOW_FILL_PROGRESS_H
#define STREAM_DATAFLOW_FILL_PROGRESS_H

#include "dataflow/operator.h"

extern void fill_progress_begin(Dataflow *dataflow, TimestampTz start);
extern int fill_progress_percent(Dataflow *dataflow);
extern void fill_progress_end(Dataflow *dataflow);

#endif
