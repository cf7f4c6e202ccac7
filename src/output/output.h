/*
 * output.h
 *	  The last operator of a view, which writes its table.
 */
#ifndef STREAM_OUTPUT_H
#define STREAM_OUTPUT_H

#include "executor/tuptable.h"

#include "operator/operator.h"

extern TupleDesc output_columns(TupleDesc query, OutputKind kind);
extern Operator *output_create(Runtime *runtime, const PlanNode *node);

/* For the two kinds of output */
extern Operator *append_output_create(Runtime *runtime, const PlanNode *node, TupleDesc columns);
extern Operator *table_output_create(Runtime *runtime, const PlanNode *node, TupleDesc columns);
extern TupleTableSlot *output_slot(const Operator *self, TupleDesc columns, TupleTableSlot **slot);

#endif
