/*
 * weight.h
 *	  stream.weight() in a one-time query.
 */
#ifndef STREAM_INGEST_WEIGHT_H
#define STREAM_INGEST_WEIGHT_H

#include "storage/itemptr.h"

extern void ingest_weight_to_tid(int64 weight, ItemPointer tid);
extern void ingest_weight_init(void);

#endif
