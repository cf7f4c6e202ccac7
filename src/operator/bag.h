/*
 * bag.h
 *	  All the rows of an operator's input, in the order in which they came.
 */
#ifndef STREAM_BAG_H
#define STREAM_BAG_H

#include "operator/operator.h"

typedef struct Bag Bag;
typedef void (*BagVisitor)(void *arg, const Datum *values, const bool *nulls);

extern Bag *bag_create(Operator *owner);
extern bool bag_apply(Bag *bag, const Batch *batch);
extern void bag_visit(Bag *bag, BagVisitor visitor, void *arg);
extern void bag_emit(Bag *bag, Batch *output);

#endif
