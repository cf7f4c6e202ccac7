/*
 * spill.c
 *	  A temporary file for the pages that shared memory has no room for.
 *
 * A page is a list of blocks: one, unless it holds a single oversized event.
 * Lists are allocated in the current memory context.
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

/* Add to a page within its first block. */
void
spill_append(const SpillFile *spill, const int *blocks, int offset, const char *data, int size)
{
	Assert(offset + size <= POOL_PAGE_SIZE);
	if (FileWrite(spill->file, unconstify(char *, data), size,
				  (off_t) blocks[0] * POOL_PAGE_SIZE + offset, WAIT_EVENT_BUFFILE_WRITE) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(spill->file)));
}

int *
spill_store(SpillFile *spill, const char *data, int size)
{
	int *blocks = palloc(count_blocks(size) * sizeof(int));

	if (spill->file == 0)
		spill->file = OpenTemporaryFile(true);
	for (int i = 0; i < count_blocks(size); i++)
	{
		int offset = i * POOL_PAGE_SIZE;

		if (spill->free_blocks == NIL)
			blocks[i] = spill->nblocks++;
		else
		{
			blocks[i] = llast_int(spill->free_blocks);
			spill->free_blocks = list_delete_last(spill->free_blocks);
		}
		spill_append(spill, &blocks[i], 0, data + offset, Min(size - offset, POOL_PAGE_SIZE));
	}
	return blocks;
}

void
spill_fetch(const SpillFile *spill, const int *blocks, char *data, int size)
{
	for (int i = 0; i < count_blocks(size); i++)
	{
		int offset = i * POOL_PAGE_SIZE;
		int amount = Min(size - offset, POOL_PAGE_SIZE);

		if (FileRead(spill->file, data + offset, amount, (off_t) blocks[i] * POOL_PAGE_SIZE,
					 WAIT_EVENT_BUFFILE_READ) != amount)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m", FilePathName(spill->file)));
	}
}

void
spill_free(SpillFile *spill, int *blocks, int size)
{
	for (int i = 0; i < count_blocks(size); i++)
		spill->free_blocks = lappend_int(spill->free_blocks, blocks[i]);
	pfree(blocks);
	if (list_length(spill->free_blocks) == spill->nblocks)
		spill_close(spill);
}

void
spill_close(SpillFile *spill)
{
	if (spill->file != 0)
		FileClose(spill->file);
	list_free(spill->free_blocks);
	*spill = (SpillFile){0};
}
