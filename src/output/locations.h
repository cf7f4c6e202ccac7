/*
 * locations.h
 *	  Where a table's rows are, by a hash of their contents.
 */
#ifndef STREAM_OUTPUT_LOCATIONS_H
#define STREAM_OUTPUT_LOCATIONS_H

#include "storage/itemptr.h"

typedef struct Locations Locations;

extern Locations *locations_create(int64 expected);
extern int64 locations_count(const Locations *locations);
extern void locations_prefetch(const Locations *locations, uint64 hash);
extern void locations_put(Locations *locations, uint64 hash, ItemPointerData location);
extern bool locations_take(Locations *locations, uint64 hash, ItemPointer location);

#endif
