/*
 * await.h
 *	  Waiting in a transaction for chosen views, whichever workers run them.
 */
#ifndef STREAM_MONITOR_AWAIT_H
#define STREAM_MONITOR_AWAIT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

extern bool await_views(List *views, TimestampTz deadline);
extern List *await_with_upstream(List *views);

#endif
