/*
 * select.h
 *	  SELECT from a stream: the events that it retains, in order.
 */
#ifndef STREAM_INGEST_SELECT_H
#define STREAM_INGEST_SELECT_H

#include "foreign/fdwapi.h"

extern void ingest_select_routines(FdwRoutine *routines);

#endif
