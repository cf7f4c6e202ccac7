/*
 * fanout.h
 *	  The top of a shared part of a plan: passing all that happens on to each view.
 */
#ifndef STREAM_MULTIQUERY_FANOUT_H
#define STREAM_MULTIQUERY_FANOUT_H

#include "dataflow/operator.h"

typedef void (*FanoutWatcher)(Dataflow *member);

extern void fanout_create(Dataflow *dataflow, FanoutWatcher watch);

#endif
