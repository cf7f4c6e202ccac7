/*
 * distinct.h
 *	  Letting an aggregate see each value of its argument once in each group.
 */
#ifndef STREAM_DISTINCT_H
#define STREAM_DISTINCT_H

#include "operator/operator.h"

extern State *distinct_create(Operator *owner, int item);
extern void distinct_weigh(StateTable *table, const Batch *batch, const AggregateItem *item,
						   int32 *weights);

#endif
