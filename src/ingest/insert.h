/*
 * insert.h
 *	  INSERT and COPY into a stream, and punctuations.
 */
#ifndef STREAM_INGEST_INSERT_H
#define STREAM_INGEST_INSERT_H

#include "foreign/fdwapi.h"

extern void ingest_insert_routines(FdwRoutine *routines);
extern int64 ingest_insert_end(ResultRelInfo *target);

#endif
