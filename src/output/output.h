/*
 * output.h
 *	  The last operator of a view, which writes its table.
 */
#ifndef STREAM_OUTPUT_OUTPUT_H
#define STREAM_OUTPUT_OUTPUT_H

#include "executor/tuptable.h"

#include "capture/capture.h"
#include "dataflow/operator.h"

/* Say whether a row of the view's table is to be deleted. */
typedef bool (*TableVisitor)(void *arg, const TupleTableSlot *row, ItemPointerData location);

extern TupleDesc output_columns(TupleDesc query, const ViewDef *view);
extern int output_expiry_column(const ViewPlan *plan);

/* table.c */
extern void output_begin_reconciling(Dataflow *dataflow, TableVisitor is_covered, void *arg);
extern void output_end_reconciling(Dataflow *dataflow);
extern void output_relocate(Dataflow *dataflow);
extern bool output_has_moved(const Dataflow *dataflow);

/* expire.c */
extern Oid output_expiry_index(Oid relid, AttrNumber attnum);
extern TimestampTz output_expire(Dataflow *dataflow, TimestampTz clock);

/* For the three kinds of output */
extern Operator *stream_output_create(Dataflow *dataflow, const PlanNode *node);
extern Operator *append_output_create(Dataflow *dataflow, const PlanNode *node, TupleDesc columns);
extern Operator *table_output_create(Dataflow *dataflow, const PlanNode *node, TupleDesc columns);
extern void output_log_rows(const Dataflow *dataflow, const Datum *values, const bool *nulls,
							int flags);
extern bool output_appends_row(const Dataflow *dataflow, int32 weight);
extern int output_add_columns(Dataflow *dataflow, int32 weight, Datum *values, bool *nulls);
extern void output_visit_table(Operator *self, TableVisitor visit, void *arg);
extern TupleTableSlot *output_slot(const Operator *self, TupleDesc columns, TupleTableSlot **slot);

#endif
