/*
 * sort.h
 *	  Putting any number of events in time order, on disk if need be.
 */
#ifndef STREAM_SYNOPSIS_SORT_H
#define STREAM_SYNOPSIS_SORT_H

#include "log/event.h"

typedef struct EventSort EventSort;

extern EventSort *event_sort_begin(int memory_kb);
extern void event_sort_put(EventSort *sort, const Event *event);
extern void event_sort_perform(EventSort *sort);
extern int event_sort_next(EventSort *sort, Event **events);
extern void event_sort_end(EventSort *sort);

#endif
