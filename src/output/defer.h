/*
 * defer.h
 *	  Making one update of a row that changes many times.
 */
#ifndef STREAM_OUTPUT_DEFER_H
#define STREAM_OUTPUT_DEFER_H

#include "output/locations.h"

typedef struct Deferrer Deferrer;

typedef void (*BatchWriter)(Operator *output, const Batch *batch);

extern Deferrer *defer_create(Operator *output, Locations *locations, BatchWriter write);
extern void defer_push(Deferrer *self, const Batch *batch);
extern void defer_finish(Deferrer *self, TimestampTz through);

#endif
