/*
 * ordered.h
 *	  Reading a stream in the order of its event time, for a query that wants only the first rows.
 */
#ifndef STREAM_INGEST_ORDERED_H
#define STREAM_INGEST_ORDERED_H

#include "nodes/execnodes.h"

#include "log/range.h"

typedef struct OrderedScan OrderedScan;

extern OrderedScan *ordered_begin(ScanState *node, const StreamDef *stream, RangeScan *events,
								  const bool *wanted, bool descending, int expected);
extern void ordered_seek(OrderedScan *scan, TimeRange range);
extern TupleTableSlot *ordered_next(OrderedScan *scan);
extern void ordered_end(OrderedScan *scan);

#endif
