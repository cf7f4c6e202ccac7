/*
 * stragglers.h
 *	  Pushing the events of a transaction that are behind their windows.  Only driver.c uses this.
 */
#ifndef STREAM_DATAFLOW_STRAGGLERS_H
#define STREAM_DATAFLOW_STRAGGLERS_H

#include "dataflow/driver.h"

extern List *stragglers_begin(const Driver *driver);
extern TimestampTz stragglers_next(List *stragglers);
extern void stragglers_push(List *stragglers, TimestampTz through);
extern void stragglers_end(List *stragglers);

#endif
