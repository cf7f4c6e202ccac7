/*
 * retry.h
 *	  Giving a view that appends the events that it had rejected.
 */
#ifndef STREAM_DATAFLOW_RETRY_H
#define STREAM_DATAFLOW_RETRY_H

#include "dataflow/driver.h"

extern void retry_hold_back(const Driver *driver, TimestampTz start);
extern int retry_drop_held(const Window *window, Event *events, int count);
extern void retry_push_held(Driver *driver);

#endif
