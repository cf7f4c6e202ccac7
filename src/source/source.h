/*
 * source.h
 *	  Streams as foreign tables.
 */
#ifndef STREAM_SOURCE_H
#define STREAM_SOURCE_H

#include "foreign/fdwapi.h"

extern void source_insert_routines(FdwRoutine *routines);
extern void source_select_routines(FdwRoutine *routines);

/* copy.c */
extern void source_copy_init(void);

/* weight.c */
extern void source_weight_init(void);
extern void source_weight_to_tid(int64 weight, ItemPointer tid);

#endif
