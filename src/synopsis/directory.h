/*
 * directory.h
 *	  The ordered list of a synopsis's pages.
 */
#ifndef STREAM_SYNOPSIS_DIRECTORY_H
#define STREAM_SYNOPSIS_DIRECTORY_H

#include "synopsis/spill.h"
#include "timeline.h"

typedef struct SynopsisPage
{
	Position first;
	Position last;
	int size;
	int shared;	   /* its page in the pool, or NO_PAGE */
	int64 block;   /* its place in the spill file, if not shared */
	uint64 serial; /* no other page has had it; appending keeps it */
} SynopsisPage;

/* An empty one is all zeros, but for its spill file, whose memory context it uses. */
typedef struct PageDirectory
{
	SpillFile *spill;
	struct Segment *segments; /* in order */
	int nsegments;
	int capacity;
	int nresident; /* segments that are in memory */
	int hand;	   /* where the search for a segment to evict goes on */

	/* A pointer to a page lasts until this changes, as any of the functions below may make it. */
	uint64 version;
} PageDirectory;

extern SynopsisPage *directory_before(PageDirectory *directory, Position at);
extern SynopsisPage *directory_after(PageDirectory *directory, Position after);
extern void directory_insert(PageDirectory *directory, SynopsisPage page);
extern void directory_remove(PageDirectory *directory, Position first);

#endif
