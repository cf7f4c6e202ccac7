/*
 * ingest.h
 *	  Streams as foreign tables.
 */
#ifndef STREAM_INGEST_INGEST_H
#define STREAM_INGEST_INGEST_H

#include "foreign/fdwapi.h"

extern void ingest_insert_routines(FdwRoutine *routines);
extern void ingest_select_routines(FdwRoutine *routines);

/* copy.c */
extern void ingest_copy_init(void);

/* weight.c */
extern void ingest_weight_init(void);
extern void ingest_weight_to_tid(int64 weight, ItemPointer tid);

#endif
