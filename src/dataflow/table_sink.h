/*
 * table_sink.h
 *	  The Sink that writes to the extension's tables, in the step's own transaction.
 */
#ifndef STREAM_DATAFLOW_TABLE_SINK_H
#define STREAM_DATAFLOW_TABLE_SINK_H

#include "dataflow/operator.h"

extern Sink *table_sink_create(Dataflow *dataflow);

#endif
