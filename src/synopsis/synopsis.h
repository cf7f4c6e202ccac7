/*
 * synopsis.h
 *	  One time-ordered copy of a stream's recent events, for all its windows.
 */
#ifndef STREAM_SYNOPSIS_SYNOPSIS_H
#define STREAM_SYNOPSIS_SYNOPSIS_H

#include "log/read.h"
#include "synopsis/pool.h"
#include "synopsis/spill.h"

typedef struct SynopsisPage
{
	Position first;
	Position last;
	int size;
	int shared;	   /* its page in the pool, or NO_PAGE */
	int *blocks;   /* its place in the spill file, if not shared */
	uint64 serial; /* no other page has had it; appending keeps it */
} SynopsisPage;

typedef struct Synopsis
{
	MemoryContext context;
	const StreamDef *stream;
	SharedSynopsis *shared; /* NULL if the pool had no entry to spare */
	SpillFile spill;

	/* It has every event after the floor, of transactions up to an arrival. */
	Position floor;
	TimestampTz arrival;
	int64 next_event;

	SynopsisPage *pages; /* in order; those in use are [start, end) */
	int start;
	int end;
	int capacity;
	int oldest_shared; /* no page before this one is in the pool */
	uint64 next_serial;
	StringInfoData scratch;
} Synopsis;

extern Synopsis *synopsis_create(const StreamDef *stream);
extern void synopsis_destroy(Synopsis *synopsis);
extern void synopsis_require(Synopsis *synopsis, Position floor, TimestampTz arrival);
extern void synopsis_trim(Synopsis *synopsis, Position floor);

/* For cursor.c */
extern int synopsis_find_page(const Synopsis *synopsis, Position after);
extern const char *synopsis_read_page(const Synopsis *synopsis, const SynopsisPage *page,
									  StringInfo buffer);

#endif
