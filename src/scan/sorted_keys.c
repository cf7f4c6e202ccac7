/*
 * sorted_keys.c
 *	  A sorted array of integers, in memory or in a temporary file.
 *
 * All the arrays of a process together keep no more than hash_mem in memory, however many views
 * a step has.  An array that does not fit is read a block at a time.  Evenly spaced samples of it,
 * its fences, stay in memory, and spare a search all but its last few reads.
 *
 * An array lasts as long as its memory context, and so outlives the subtransaction that made it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "scan/sorted_keys.h"

#define BLOCK_KEYS 128
#define WRITE_KEYS 8192
#define MAX_FENCES 8192

struct SortedKeys
{
	int64 count;
	File file;	 /* 0 if "held" has all the keys */
	int64 *held; /* the keys from "first" to before "end" */
	int64 first;
	int64 end;
	int64 *fences; /* the key at each multiple of "stride" */
	int64 nfences;
	int64 stride; /* a multiple of BLOCK_KEYS */
	MemoryContextCallback release;
};

/* The size of the arrays that are wholly in memory */
static Size bytes_in_memory;

static void
release(void *arg)
{
	const SortedKeys *self = arg;

	if (self->file != 0)
		FileClose(self->file);
	else
		bytes_in_memory -= self->count * sizeof(int64);
}

/* Take the keys from "first" to before "end" out of the sort, and note the fences among them. */
static void
take_keys(SortedKeys *self, Tuplesortstate *sort, int64 first, int64 end, int64 *keys)
{
	for (int64 position = first; position < end; position++)
	{
		Datum key;
		bool isnull;

		if (!tuplesort_getdatum(sort, true SINCE_16(false), &key, &isnull, NULL))
			elog(ERROR, "a sort has lost some of its keys");
		keys[position - first] = DatumGetInt64(key);
		if (position == self->nfences * self->stride)
			self->fences[self->nfences++] = DatumGetInt64(key);
	}
}

static void
write_keys(SortedKeys *self, Tuplesortstate *sort)
{
	int64 *keys = palloc(WRITE_KEYS * sizeof(int64));

	for (int64 first = 0; first < self->count; first += WRITE_KEYS)
	{
		int64 end = Min(first + WRITE_KEYS, self->count);
		int size = (int) ((end - first) * sizeof(int64));

		CHECK_FOR_INTERRUPTS();
		take_keys(self, sort, first, end, keys);
		if (FileWrite(self->file, (char *) keys, size, (off_t) (first * sizeof(int64)),
					  WAIT_EVENT_BUFFILE_WRITE) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", FilePathName(self->file)));
	}
	pfree(keys);
}

/* Make an array of the "count" bigints in a sort that has been performed. */
SortedKeys *
sorted_keys_create(Tuplesortstate *sort, int64 count, MemoryContext context)
{
	SortedKeys *self = MemoryContextAllocZero(context, sizeof(SortedKeys));
	bool fits =
		count <= BLOCK_KEYS || bytes_in_memory + count * sizeof(int64) <= get_hash_memory_limit();

	self->count = count;
	self->stride = (count / BLOCK_KEYS / MAX_FENCES + 1) * BLOCK_KEYS;
	self->fences = MemoryContextAlloc(context, (count / self->stride + 1) * sizeof(int64));
	self->held = MemoryContextAllocHuge(context, (fits ? count : BLOCK_KEYS) * sizeof(int64));
	if (fits)
		bytes_in_memory += count * sizeof(int64);
	else
		self->file = OpenTemporaryFile(true);
	self->release = (MemoryContextCallback){.func = release, .arg = self};
	MemoryContextRegisterResetCallback(context, &self->release);

	if (fits)
		take_keys(self, sort, 0, self->end = count, self->held);
	else
		write_keys(self, sort);
	return self;
}

static void
read_block(SortedKeys *self, int64 first)
{
	int64 end = Min(first + BLOCK_KEYS, self->count);
	int size = (int) ((end - first) * sizeof(int64));

	self->first = self->end = first;
	if (FileRead(self->file, (char *) self->held, size, (off_t) (first * sizeof(int64)),
				 WAIT_EVENT_BUFFILE_READ) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(self->file)));
	self->end = end;
}

static inline int64
key_at(SortedKeys *self, int64 position)
{
	Assert(position >= 0 && position < self->count);
	if (position < self->first || position >= self->end)
		read_block(self, position - position % BLOCK_KEYS);
	return self->held[position - self->first];
}

/* Fetch the key at a position.  Returns false if that is beyond the end. */
bool
sorted_keys_get(SortedKeys *self, int64 position, int64 *key)
{
	if (position >= self->count)
		return false;
	*key = key_at(self, position);
	return true;
}

/* The position of the first key that is not less than the given one, or else the end */
int64
sorted_keys_search(SortedKeys *self, int64 key)
{
	int64 low = 0;
	int64 high = self->nfences;

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;

		if (self->fences[middle] < key)
			low = middle + 1;
		else
			high = middle;
	}

	high = Min(low * self->stride, self->count);
	low = Max(low - 1, 0) * self->stride;
	while (low < high)
	{
		int64 middle = low + (high - low) / 2;

		if (key_at(self, middle) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
