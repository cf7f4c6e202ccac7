/*
 * bag.h
 *	  All the rows of an operator's input, in the order in which they came.
 */
#ifndef STREAM_BAG_H
#define STREAM_BAG_H

#include "dataflow/operator.h"
#include "scan/input_scan.h"

typedef struct Bag Bag;

/* The payload for a distinct row */
typedef struct BagRow
{
	int64 count;
	int64 rank; /* rises in order of appearance; never 0 while the row is there */
} BagRow;

extern Bag *bag_create(Operator *owner, int input);
extern void bag_apply(Bag *bag, const Batch *batch);
extern bool bag_may_have_rows(const Bag *bag);
extern InputRows bag_begin_rows(Bag *bag);
extern void bag_end_rows(Bag *bag);
extern void bag_emit(Bag *bag, Batch *output);

#endif
