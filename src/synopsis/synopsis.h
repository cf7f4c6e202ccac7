/*
 * synopsis.h
 *	  One time-ordered copy of a stream's recent events, for all its windows.
 */
#ifndef STREAM_SYNOPSIS_SYNOPSIS_H
#define STREAM_SYNOPSIS_SYNOPSIS_H

#include "synopsis/pages.h"
#include "synopsis/pending.h"

typedef struct Synopsis
{
	MemoryContext context;
	const StreamDef *stream;

	/*
	 * Every event after the floor, of the transactions up to an arrival, is either in the pages
	 * or pending.
	 */
	Position floor;
	TimestampTz arrival;
	int64 next_event;
	Pages *pages; /* NULL while the floor is POSITION_MAX, which asks for nothing */
	Pending pending;

	Position lost_through; /* events up to here, which is not after the floor, may be in neither */
	uint64 generation;	   /* changes when events become pending, or the pages are replaced */
	bool changing;		   /* if an error has left this set, the synopsis must be destroyed */
} Synopsis;

extern Synopsis *synopsis_create(const StreamDef *stream);
extern void synopsis_destroy(Synopsis *synopsis);

/* These end the life of the events that cursors have returned. */
extern void synopsis_require(Synopsis *synopsis, Position floor, TimestampTz arrival);
extern void synopsis_add(Synopsis *synopsis, const LogTransaction *transactions, int64 count);
extern void synopsis_trim(Synopsis *synopsis, Position floor);

/* For cursor.c */
extern Position synopsis_load(Synopsis *synopsis, Position after);

#endif
