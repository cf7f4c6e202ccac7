/*
 * sieve.h
 *	  The few events of a stream that can matter to one view, in time order.
 */
#ifndef STREAM_SIEVE_H
#define STREAM_SIEVE_H

#include "log/event.h"

typedef struct Sieve
{
	bool complete; /* unless it is, nobody reads it */
	MemoryContext context;
	Size bytes;

	Event *events; /* those in use are [start, end), and are in order up to "sorted" */
	int start;
	int sorted;
	int end;
	int capacity;
} Sieve;

extern void sieve_add(Sieve *sieve, const Event *event, TimestampTz time);
extern void sieve_sort(Sieve *sieve);
extern void sieve_trim(Sieve *sieve, Position through);
extern int sieve_read(const Sieve *sieve, Position after, Position through, int limit,
					  Event *events);

static inline bool
sieve_is_usable(const Sieve *sieve)
{
	return sieve != NULL && sieve->complete;
}

#endif
