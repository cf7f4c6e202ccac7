/*
 * pages.h
 *	  Events in time order, in pages of shared memory or of a temporary file.
 */
#ifndef STREAM_SYNOPSIS_PAGES_H
#define STREAM_SYNOPSIS_PAGES_H

#include "synopsis/directory.h"
#include "synopsis/pool.h"

typedef struct Pages
{
	MemoryContext context;	/* has all that they take of private memory */
	SharedSynopsis *shared; /* NULL if the pool had no entry to spare */
	SpillFile spill;
	PageDirectory directory;
	uint64 next_serial;
	StringInfoData scratch;

	Position spilled_through; /* no page after this is in the spill file */
	Position evicted_through; /* no page up to here is in the pool */

	/* The pool pages that events given to cursors point into: see pages_hold() */
	uint64 epoch;
	List *held;
	List *retired; /* held pages that are no longer in the directory */
} Pages;

/* A cursor's place in Pages.held, which lasts for one epoch */
typedef struct PageHold
{
	uint64 epoch;
	int slot;
} PageHold;

extern Pages *pages_create(const StreamDef *stream);
extern void pages_destroy(Pages *pages);
extern void pages_insert(Pages *pages, const Event *events, int count);
extern Position pages_trim(Pages *pages, Position through);
extern void pages_cut(Pages *pages, Position through);
extern void pages_publish(Pages *pages, Position complete_after, int64 next_event);
extern void pages_read(const Pages *pages, const SynopsisPage *page, StringInfo buffer);
extern const char *pages_hold(Pages *pages, const SynopsisPage *page, PageHold *hold);
extern void pages_release_holds(Pages *pages);

/* If a buffer for pages has grown for an oversized event, empty it and give that memory back. */
static inline void
pages_shrink_buffer(StringInfo buffer)
{
	if (unlikely(buffer->maxlen > 2 * POOL_PAGE_SIZE))
	{
		buffer->data = repalloc(buffer->data, buffer->maxlen = POOL_PAGE_SIZE);
		resetStringInfo(buffer);
	}
}

static inline Position
position_max(Position a, Position b)
{
	return position_before(a, b) ? b : a;
}

static inline Position
position_min(Position a, Position b)
{
	return position_before(a, b) ? a : b;
}

#endif
