/*
 * oneoff.h
 *	  A window's contents, for a one-time query.
 */
#ifndef STREAM_SCAN_ONEOFF_H
#define STREAM_SCAN_ONEOFF_H

#include "executor/tuptable.h"
#include "utils/snapshot.h"

typedef struct WindowRead WindowRead;

extern Oid oneoff_stream_of(Oid rowtype);
extern WindowRead *oneoff_begin(Oid relid, TupleDesc known, Oid size_type, NullableDatum size,
								Snapshot snapshot);
extern bool oneoff_next(WindowRead *read, Datum *values, bool *nulls);
extern bool oneoff_uses_synopsis(const WindowRead *read);
extern void oneoff_end(WindowRead *read);

#endif
