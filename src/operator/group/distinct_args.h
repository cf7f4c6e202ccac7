/*
 * distinct_args.h
 *	  Letting an aggregate see each value of its argument once in each group.
 */
#ifndef STREAM_OPERATOR_GROUP_DISTINCT_ARGS_H
#define STREAM_OPERATOR_GROUP_DISTINCT_ARGS_H

#include "dataflow/operator.h"

/* The values of one argument */
typedef struct Distinct
{
	const AggregateNode *aggregate;
	State *state;
	List *items; /* the numbers of the aggregates that have that argument */
} Distinct;

extern List *distinct_add_item(List *distincts, Operator *owner, int item);
extern void distinct_weigh(const Distinct *distinct, TimestampTz section, const Batch *batch,
						   const int32 *weights, int32 **item_weights);

#endif
