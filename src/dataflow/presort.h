/*
 * presort.h
 *	  Sorting an operator's input when its ordered lists do not fit in memory.
 */
#ifndef STREAM_DATAFLOW_PRESORT_H
#define STREAM_DATAFLOW_PRESORT_H

#include "dataflow/operator.h"

extern void presort_create(Operator *self, const SortKey *keys, int nkeys);
extern bool presort_take(Operator *self, const Batch *batch);
extern void presort_release(Operator *self);

#endif
