/*
 * matched.h
 *	  The few events of a stream that can matter to one view, in time order.
 */
#ifndef STREAM_SYNOPSIS_MATCHED_H
#define STREAM_SYNOPSIS_MATCHED_H

#include "log/event.h"

typedef struct MatchedEvents
{
	bool complete; /* if false, cursors read the synopsis instead */
	MemoryContext context;
	Size bytes;

	Event *events; /* those in use are [start, end), and are in order up to "sorted" */
	int start;
	int sorted;
	int end;
	int capacity;
} MatchedEvents;

extern void matched_add(MatchedEvents *matched, const Event *event, TimestampTz time);
extern void matched_sort(MatchedEvents *matched);
extern void matched_trim(MatchedEvents *matched, Position through);
extern int matched_read(const MatchedEvents *matched, Position after, Position through, int limit,
						Event *events);

static inline bool
matched_is_usable(const MatchedEvents *matched)
{
	return matched != NULL && matched->complete;
}

#endif
