/*
 * directory.c
 *	  The ordered list of a synopsis's pages.
 *
 * The list has two levels, so that a page can be inserted without moving all that follow it.
 * The lower level is cut into segments.  Only MAX_RESIDENT of them stay in memory, and the
 * others are in the spill file, so a window takes about ten bytes of memory for each megabyte.
 * An error in moving a segment to or from the file leaves the list as it was.
 */
#include "postgres.h"

#include "synopsis/directory.h"

#define SEGMENT_PAGES 256
#define MAX_RESIDENT 32

typedef struct Segment
{
	Position first; /* of its first page */
	int count;
	bool referenced;	 /* since the hand last passed it */
	SynopsisPage *pages; /* NULL if they are in the spill file */
	int64 block;
} Segment;

static int
segment_size(const Segment *segment)
{
	return segment->count * (int) sizeof(SynopsisPage);
}

/* Move a segment to the spill file, but not the one that the caller is working on. */
static void
evict(PageDirectory *directory, const Segment *spared)
{
	for (;;)
	{
		Segment *segment;

		directory->hand = (directory->hand + 1) % directory->nsegments;
		segment = &directory->segments[directory->hand];
		if (segment->pages != NULL && !segment->referenced && segment != spared)
		{
			segment->block =
				spill_store(directory->spill, (char *) segment->pages, segment_size(segment));
			pfree(segment->pages);
			segment->pages = NULL;
			directory->nresident--;
			directory->version++;
			return;
		}
		segment->referenced = false;
	}
}

static SynopsisPage *
allocate_pages(PageDirectory *directory, const Segment *spared)
{
	if (directory->nresident == MAX_RESIDENT)
		evict(directory, spared);
	return MemoryContextAlloc(directory->spill->context, SEGMENT_PAGES * sizeof(SynopsisPage));
}

static Segment *
open_segment(PageDirectory *directory, int index)
{
	Segment *segment = &directory->segments[index];

	if (unlikely(segment->pages == NULL))
	{
		SynopsisPage *pages = allocate_pages(directory, NULL);

		spill_fetch(directory->spill, segment->block, (char *) pages, segment_size(segment));
		spill_free(directory->spill, segment->block, segment_size(segment));
		segment->pages = pages;
		directory->nresident++;
	}
	segment->referenced = true;
	return segment;
}

/* The last segment that begins at or before a position, or else the first */
static int
find_segment(const PageDirectory *directory, Position at)
{
	int low = 1;
	int high = directory->nsegments;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (position_before(at, directory->segments[middle].first))
			high = middle;
		else
			low = middle + 1;
	}
	return low - 1;
}

/* How many of a segment's pages begin at or before a position */
static int
count_begun(const Segment *segment, Position at)
{
	int low = 0;
	int high = segment->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (position_before(at, segment->pages[middle].first))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* The last page that begins at or before a position, or NULL */
SynopsisPage *
directory_before(PageDirectory *directory, Position at)
{
	Segment *segment;

	if (directory->nsegments == 0 || position_before(at, directory->segments[0].first))
		return NULL;
	segment = open_segment(directory, find_segment(directory, at));
	return &segment->pages[count_begun(segment, at) - 1];
}

/* The first page with an event after a position, or NULL */
SynopsisPage *
directory_after(PageDirectory *directory, Position after)
{
	int index = find_segment(directory, after);
	Segment *segment;
	int slot;

	if (directory->nsegments == 0)
		return NULL;
	segment = open_segment(directory, index);
	slot = count_begun(segment, after);
	if (slot > 0 && position_before(after, segment->pages[slot - 1].last))
		slot--;
	if (slot < segment->count)
		return &segment->pages[slot];
	return index + 1 < directory->nsegments ? open_segment(directory, index + 1)->pages : NULL;
}

/* Insert an empty segment.  The one before it stays in memory. */
static Segment *
add_segment(PageDirectory *directory, int index)
{
	SynopsisPage *pages =
		allocate_pages(directory, index > 0 ? &directory->segments[index - 1] : NULL);

	if (directory->nsegments == directory->capacity)
	{
		Size size = (directory->capacity = Max(2 * directory->capacity, 4)) * sizeof(Segment);

		directory->segments = directory->segments != NULL
								  ? repalloc(directory->segments, size)
								  : MemoryContextAlloc(directory->spill->context, size);
	}
	memmove(&directory->segments[index + 1], &directory->segments[index],
			(directory->nsegments++ - index) * sizeof(Segment));
	directory->segments[index] = (Segment){.referenced = true, .pages = pages};
	directory->nresident++;
	return &directory->segments[index];
}

/* The page must not overlap another. */
void
directory_insert(PageDirectory *directory, SynopsisPage page)
{
	int index = find_segment(directory, page.first);
	Segment *segment =
		directory->nsegments > 0 ? open_segment(directory, index) : add_segment(directory, 0);
	int slot = count_begun(segment, page.first);

	Assert(slot == 0 || position_before(segment->pages[slot - 1].last, page.first));
	Assert(slot == segment->count || position_before(page.last, segment->pages[slot].first));
	if (segment->count == SEGMENT_PAGES)
	{
		/* Pages that come in order leave their segments full. */
		bool in_order = slot == SEGMENT_PAGES && index + 1 == directory->nsegments;
		int kept = in_order ? SEGMENT_PAGES - 1 : SEGMENT_PAGES / 2;
		Segment *right = add_segment(directory, index + 1);

		segment = right - 1;
		segment->count = kept;
		right->count = SEGMENT_PAGES - kept;
		memcpy(right->pages, &segment->pages[kept], segment_size(right));
		right->first = right->pages[0].first;
		if (slot > kept)
		{
			segment = right;
			slot -= kept;
		}
	}
	memmove(&segment->pages[slot + 1], &segment->pages[slot],
			(segment->count++ - slot) * sizeof(SynopsisPage));
	segment->pages[slot] = page;
	segment->first = segment->pages[0].first;
	directory->version++;
}

/* Remove the page that begins at a position. */
void
directory_remove(PageDirectory *directory, Position first)
{
	int index = find_segment(directory, first);
	Segment *segment = open_segment(directory, index);
	int slot = count_begun(segment, first) - 1;

	Assert(slot >= 0 && !position_before(segment->pages[slot].first, first));
	directory->version++;
	if (--segment->count > 0)
	{
		memmove(&segment->pages[slot], &segment->pages[slot + 1],
				(segment->count - slot) * sizeof(SynopsisPage));
		segment->first = segment->pages[0].first;
		return;
	}
	pfree(segment->pages);
	directory->nresident--;
	memmove(segment, segment + 1, (--directory->nsegments - index) * sizeof(Segment));
}
