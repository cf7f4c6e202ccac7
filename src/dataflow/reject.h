/*
 * reject.h
 *	  Recording what a view could not count, in stream.rejects.
 */
#ifndef STREAM_DATAFLOW_REJECT_H
#define STREAM_DATAFLOW_REJECT_H

#include "dataflow/operator.h"
#include "storage/tables.h"

extern Datum reject_as_json(Datum record);
extern void reject_late(Dataflow *dataflow, const StreamDef *stream, const Event *event);
extern void reject_late_row(Operator *self, const Batch *batch, int row);
extern void reject_event(Dataflow *dataflow, const StreamDef *stream, Event *event,
						 const ErrorData *error);
extern void reject_row(Operator *self, const Batch *batch, int row, const ErrorData *error);
extern void reject_suspect(Operator *self, TupleDesc columns, const Datum *values,
						   const bool *nulls, int64 weight, const ErrorData *error);
extern void reject_suspects(Operator *self);
extern void reject_group(Dataflow *dataflow, TupleDesc columns, Datum *values, bool *nulls,
						 const ErrorData *error);

/* reject_trim.c */
extern void reject_forget(Dataflow *dataflow, TableScan *scan);
extern void reject_forget_errors(Dataflow *dataflow);
extern void reject_forget_late(Dataflow *dataflow, TimestampTz from);

#endif
