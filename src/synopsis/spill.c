/*
 * spill.c
 *	  A temporary file for what a synopsis has no room for in memory.
 *
 * Each thing stored takes consecutive blocks: one, unless it is a page with a single
 * oversized event.  The file costs one bit of memory for each block.
 */
#include "postgres.h"

#include "utils/wait_event.h"

#include "synopsis/pool.h"
#include "synopsis/spill.h"

static int
count_blocks(int size)
{
	return (size + POOL_PAGE_SIZE - 1) / POOL_PAGE_SIZE;
}

static bool
is_used(const SpillFile *spill, int64 block)
{
	return block < spill->nblocks && (spill->used[block / 8] & (1 << block % 8)) != 0;
}

static void
flip(SpillFile *spill, int64 first, int count)
{
	for (int64 block = first; block < first + count; block++)
		spill->used[block / 8] ^= 1 << block % 8;
}

/*
 * Find the next run of free blocks, which may reach beyond the file.  The hand goes back only
 * when an eighth of the file has been freed, so that a full file is not searched for each page.
 */
static int64
find_free(SpillFile *spill, int count)
{
	int found = 0;

	if (spill->hand >= spill->nblocks && spill->freed > spill->nblocks / 8)
		spill->hand = spill->freed = 0;
	while (found < count)
		found = is_used(spill, spill->hand++) ? 0 : found + 1;
	return spill->hand - count;
}

static void
extend(SpillFile *spill, int64 nblocks)
{
	if (nblocks > spill->capacity)
	{
		int64 capacity = TYPEALIGN64(1024, nblocks + nblocks / 2);
		bits8 *used = MemoryContextAllocZero(spill->context, capacity / 8);

		if (spill->used != NULL)
		{
			memcpy(used, spill->used, spill->capacity / 8);
			pfree(spill->used);
		}
		spill->used = used;
		spill->capacity = capacity;
	}
	spill->nblocks = Max(spill->nblocks, nblocks);
}

/* Add to what is stored at a block.  The caller knows that there is room. */
void
spill_append(const SpillFile *spill, int64 block, int offset, const char *data, int size)
{
	if (FileWrite(spill->file, unconstify(char *, data), size,
				  (off_t) block * POOL_PAGE_SIZE + offset, WAIT_EVENT_BUFFILE_WRITE) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(spill->file)));
}

/* Returns the first block. */
int64
spill_store(SpillFile *spill, const char *data, int size)
{
	int count = count_blocks(size);
	int64 block = find_free(spill, count);

	if (spill->file == 0)
		spill->file = OpenTemporaryFile(true);
	extend(spill, block + count);
	spill_append(spill, block, 0, data, size);
	flip(spill, block, count);
	spill->nused += count;
	return block;
}

void
spill_fetch(const SpillFile *spill, int64 block, char *data, int size)
{
	Assert(is_used(spill, block));
	if (FileRead(spill->file, data, size, (off_t) block * POOL_PAGE_SIZE,
				 WAIT_EVENT_BUFFILE_READ) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(spill->file)));
}

void
spill_free(SpillFile *spill, int64 block, int size)
{
	int count = count_blocks(size);

	Assert(is_used(spill, block));
	flip(spill, block, count);
	spill->freed += count;
	if ((spill->nused -= count) == 0)
		spill_close(spill);
}

void
spill_close(SpillFile *spill)
{
	if (spill->file != 0)
		FileClose(spill->file);
	if (spill->used != NULL)
		pfree(spill->used);
	*spill = (SpillFile){.context = spill->context};
}
