/*
 * create.h
 *	  Making the operator for each node of a plan.
 */
#ifndef STREAM_OPERATOR_CREATE_H
#define STREAM_OPERATOR_CREATE_H

#include "dataflow/operator.h"

extern void operators_create(Dataflow *dataflow, int nnodes);
extern void operators_create_some(Dataflow *dataflow, const Bitmapset *nodes);

#endif
