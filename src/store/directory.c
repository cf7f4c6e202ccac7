/*
 * directory.c
 *	  The pages of runs' directories, which a worker loads as they are needed.
 *
 * There is no index above the pages.  We find one by binary search, and remember where each
 * page that we have met begins.  So opening a run reads nothing, and the first search reads a
 * logarithmic number of pages.
 *
 * A page costs about a byte for each record, and saves a read for most searches.  So pages
 * may take half of stream.state_memory, before any entry.  Beyond that they go by second chance.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "settings.h"
#include "store/run.h"

typedef struct PageSlot
{
	Address first;
	bool has_first;
	bool used;			 /* since the clock hand last passed */
	DirectoryPage *page; /* NULL unless it is loaded */
	dlist_node link;
} PageSlot;

static MemoryContext context;
static dlist_head loaded = DLIST_STATIC_INIT(loaded);
static Size memory;

Size
directory_memory(void)
{
	return memory;
}

static void
unload(PageSlot *slot)
{
	memory -= GetMemoryChunkSpace(slot->page);
	pfree(slot->page);
	slot->page = NULL;
	dlist_delete(&slot->link);
}

static void
make_room(void)
{
	while (memory / 1024 > (Size) setting_state_memory / 2 && !dlist_is_empty(&loaded))
	{
		PageSlot *slot = dlist_head_element(PageSlot, link, &loaded);

		if (slot->used)
			dlist_move_tail(&loaded, &slot->link);
		else
			unload(slot);
		slot->used = false;
	}
}

static PageSlot *
slots_of(SortedRun *run)
{
	if (likely(run->pages != NULL))
		return run->pages;

	/* With such small blocks, a page is malloc'd by itself, so freeing it gives memory back. */
	if (context == NULL)
		context =
			AllocSetContextCreate(TopMemoryContext, "stream directories", ALLOCSET_SMALL_SIZES);
	run->pages = MemoryContextAllocExtended(context, run->npages * sizeof(PageSlot),
											MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	memory += GetMemoryChunkSpace(run->pages);
	return run->pages;
}

static void
load(const SortedRun *run, ChunkReader *reader, int64 number, PageSlot *slot)
{
	ByteReader in = chunks_get(reader, run->id, -1 - number, NULL);
	Size size = in.end - in.next;
	DirectoryPage header;

	bytes_get(&(ByteReader){in.next, in.end}, &header, offsetof(DirectoryPage, fences));
	if (header.nchunks <= 0 || header.nblocks <= 0 ||
		size != offsetof(DirectoryPage, fences) + header.nchunks * sizeof(Fence) +
					(Size) header.nblocks * FILTER_BLOCK_BYTES)
		bytes_corrupt();
	make_room();
	slot->page = memcpy(MemoryContextAlloc(context, size), in.next, size);
	slot->first = header.first;
	slot->has_first = true;
	memory += GetMemoryChunkSpace(slot->page);
	dlist_push_tail(&loaded, &slot->link);
}

/* A page, which lasts until another is asked for */
DirectoryPage *
directory_page(SortedRun *run, ChunkReader *reader, int64 number)
{
	PageSlot *slot = &slots_of(run)[number];

	Assert(number >= 0 && number < run->npages);
	if (slot->page == NULL)
		load(run, reader, number, slot);
	slot->used = true;
	return slot->page;
}

static inline bool
begins_by(SortedRun *run, ChunkReader *reader, int64 number, Address at)
{
	const PageSlot *slot = &run->pages[number];

	if (unlikely(!slot->has_first))
		directory_page(run, reader, number);
	return !address_before(at, slot->first);
}

/* The last page that begins at or before an address, or else "from", which it is not before */
int64
directory_find(SortedRun *run, ChunkReader *reader, Address at, int64 from)
{
	int64 high = run->npages - 1;

	/* Searches come in order, so the page is often the last one's. */
	if (from == high ||
		(slots_of(run)[from + 1].has_first && !begins_by(run, reader, from + 1, at)))
		return from;
	for (int64 low = 0; low < high;)
	{
		/* Halve the whole range, not what follows "from", so that the same pages are met. */
		int64 middle = high - (high - low) / 2;

		if (middle <= from || begins_by(run, reader, middle, at))
			low = middle;
		else
			high = middle - 1;
	}
	return high;
}

/* Free all that is loaded of a run.  This is safe after an error. */
void
directory_forget(SortedRun *run)
{
	if (run->pages == NULL)
		return;
	for (int64 i = 0; i < run->npages; i++)
		if (run->pages[i].page != NULL)
			unload(&run->pages[i]);
	memory -= GetMemoryChunkSpace(run->pages);
	pfree(run->pages);
	run->pages = NULL;
}
