/*
 * net.h
 *	  Writing only the net result of a step to a table that has unique indexes.
 */
#ifndef STREAM_OUTPUT_NET_H
#define STREAM_OUTPUT_NET_H

#include "output/locations.h"
#include "output/writer.h"

typedef struct Netter Netter;

/* Find the table's row that is like the only row of a batch, and forget its location. */
typedef ItemPointerData (*RowTaker)(Operator *output, Writer *writer, const Batch *batch);

extern Netter *net_create(Operator *output, TupleDesc columns, Locations *locations, RowTaker take);
extern bool net_is_needed(Netter *self);
extern void net_add(Netter *self, TimestampTz section, const Datum *values, const bool *nulls,
					int64 weight);
extern void net_push(Netter *self, const Batch *batch);
extern bool net_has_changes(const Netter *self);
extern void net_finish(Netter *self);

#endif
