/*
 * run.c
 *	  Reading a run: searching it for hashes, and going through it in order.
 *
 * A search reads a data chunk where it lies in its buffer.  A cursor copies each.
 */
#include "postgres.h"

#include "store/run.h"

/* So many hashes are looked for at once. */
#define PREFETCH_DISTANCE 32

/* Nearly always, a record is within so many of where its hash suggests. */
#define GUESS_ERROR 15

static DataChunk
open_chunk(ByteReader in)
{
	DataChunk chunk;

	bytes_get(&in, &chunk.header, sizeof(DataHeader));
	if (chunk.header.nrecords == 0 || chunk.header.nsections == 0)
		bytes_corrupt();
	chunk.sections = bytes_take(&in, chunk.header.nsections * SECTION_START_SIZE);
	chunk.slots = bytes_take(&in, chunk.header.nrecords * sizeof(uint64));
	chunk.bodies = in;
	return chunk;
}

static ByteReader
read_chunk(const SortedRun *run, ChunkReader *reader, DirectoryPage *page, int number)
{
	return chunks_get(reader, run->id, page->first_chunk + number, &page->fences[number].hint);
}

static inline TimestampTz
section_at(const DataChunk *chunk, int number)
{
	TimestampTz section;

	memcpy(&section, chunk->sections + number * SECTION_START_SIZE, sizeof(section));
	return section;
}

/* The index of a section's first record; or after the last section, the number of records */
static inline int
section_start(const DataChunk *chunk, int number)
{
	uint16 start = chunk->header.nrecords;

	if (number < chunk->header.nsections)
		memcpy(&start, chunk->sections + number * SECTION_START_SIZE + sizeof(TimestampTz),
			   sizeof(start));
	return Min(start, chunk->header.nrecords);
}

static inline uint64
slot_at(const DataChunk *chunk, int index)
{
	uint64 slot;

	memcpy(&slot, chunk->slots + index * sizeof(slot), sizeof(slot));
	return slot;
}

static inline uint64
hash_at(const DataChunk *chunk, int index)
{
	return slot_at(chunk, index) >> SLOT_OFFSET_BITS;
}

static inline ByteReader
body_at(const DataChunk *chunk, int index)
{
	ByteReader rest = chunk->bodies;
	uint16 start = (uint16) slot_at(chunk, index);

	bytes_take(&rest, start);
	if (index + 1 == chunk->header.nrecords)
		return rest;
	return (ByteReader){bytes_take(&rest, (uint16) (slot_at(chunk, index + 1) - start)), rest.next};
}

/*
 * The index of the first record at or after an address, which is likely to be near a guess.  Sets
 * *section to the number of its own.
 */
static int
find_record(const DataChunk *chunk, Address at, int guess, int *section)
{
	int low = 0;
	int high = chunk->header.nsections;

	while (low < high)
		if (section_at(chunk, (low + high) / 2) < at.section)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	*section = low;
	low = section_start(chunk, *section);
	if (*section == chunk->header.nsections || section_at(chunk, *section) != at.section)
		return low;
	high = section_start(chunk, *section + 1);
	if (guess - GUESS_ERROR >= low && guess - GUESS_ERROR < high &&
		hash_at(chunk, guess - GUESS_ERROR) < at.hash)
		low = guess - GUESS_ERROR + 1;
	if (guess + GUESS_ERROR >= low && guess + GUESS_ERROR < high &&
		hash_at(chunk, guess + GUESS_ERROR) >= at.hash)
		high = guess + GUESS_ERROR;
	while (low < high)
		if (hash_at(chunk, (low + high) / 2) < at.hash)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	*section += low == section_start(chunk, *section + 1);
	return low;
}

/* The first of a page's chunks that ends at or after an address, or else their number */
static int
find_fence(const DirectoryPage *page, Address at)
{
	int low = 0;
	int high = page->nchunks;

	while (low < high)
		if (address_before(page->fences[(low + high) / 2].last, at))
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return low;
}

static inline bool
filter_may_have(DirectoryPage *page, Address at)
{
	uint64 hash = filter_hash(at);
	const uint8 *block = filter_block(page, hash);
	uint8 found = 1;

	for (int i = 0; i < FILTER_PROBES; i++, hash >>= 8)
		found &= block[(uint8) hash >> 3] >> (hash & 7);
	return found;
}

/* A hash that is being looked for in a run */
typedef struct Lead
{
	Sought *sought;
	int64 page;
	int fence;
	int guess; /* at the index of its record */
} Lead;

static inline bool
may_have(const SortedRun *run, const Sought *sought)
{
	return !sought->settled && hash_shard(sought->hash) >= run->first_shard &&
		   hash_shard(sought->hash) <= run->last_shard;
}

/* Hashes are spread evenly, so guess where in its chunk one is, and prefetch from there. */
static inline int
guess_record(const DirectoryPage *page, int number, Address at)
{
	const Fence *fence = &page->fences[number];
	Address from = number > 0 ? page->fences[number - 1].last : page->first;
	float share;
	int guess;
	const char *slots;
	const char *body;

	if (from.section != fence->last.section || from.hash >= at.hash)
		return 0;
	share = (float) (int64) (at.hash - from.hash) / (float) (int64) (fence->last.hash - from.hash);
	guess = (int) (share * (float) fence->nrecords);
	if (fence->hint.buffer == InvalidBuffer)
		return guess;
	slots = chunks_prefetch(&fence->hint) + sizeof(DataHeader) + SECTION_START_SIZE;
	body = slots + fence->nrecords * sizeof(uint64) +
		   (int) (share * (float) (fence->size - fence->nrecords * (int) sizeof(uint64)));
	for (int line = -2; line <= 2; line++)
	{
		__builtin_prefetch(slots + guess * sizeof(uint64) + line * PG_CACHE_LINE_SIZE / 2);
		__builtin_prefetch(body + line * PG_CACHE_LINE_SIZE / 2);
	}
	return guess;
}

/* Find the chunk in which a lead's hash would be.  Returns false if the run does not have it. */
static inline bool
find_chunk(SortedRun *run, ChunkReader *reader, TimestampTz section, Lead *lead)
{
	Address at = {section, lead->sought->hash};
	DirectoryPage *page = directory_page(run, reader, lead->page);

	if (!filter_may_have(page, at) || (lead->fence = find_fence(page, at)) == page->nchunks)
		return false;
	lead->guess = guess_record(page, lead->fence, at);
	return true;
}

/* Visit the records of a lead's hash, which may go on into further chunks. */
static void
follow_lead(SortedRun *run, ChunkReader *reader, const HashSearch *search, const Lead *lead)
{
	Sought *sought = lead->sought;
	Address at = {search->section, sought->hash};
	DirectoryPage *page = directory_page(run, reader, lead->page);

	for (int fence = lead->fence; fence < page->nchunks; fence++)
	{
		DataChunk chunk = open_chunk(read_chunk(run, reader, page, fence));
		int section;
		int index = find_record(&chunk, at, lead->guess, &section);

		if (index == chunk.header.nrecords || section_at(&chunk, section) != at.section)
			return;
		for (int end = section_start(&chunk, section + 1);
			 !sought->settled && index < end && hash_at(&chunk, index) == at.hash; index++)
			sought->settled =
				search->visit(search->arg, sought, record_split(body_at(&chunk, index)));
		if (sought->settled || index < chunk.header.nrecords)
			return;
	}
}

/*
 * Visit the run's records for each hash that is not yet settled.  A search is a chain of misses
 * in the processor's cache, so take each stage of it for several hashes at once.
 */
void
run_search(SortedRun *run, ChunkReader *reader, const HashSearch *search)
{
	int64 page = 0;

	for (int next = 0; run_has_section(run, search->section) && next < search->count;)
	{
		Lead leads[PREFETCH_DISTANCE];
		int count = 0;
		int kept = 0;

		for (; next < search->count && count < PREFETCH_DISTANCE; next++)
		{
			Address at = {search->section, search->hashes[next].hash};

			if (!may_have(run, &search->hashes[next]))
				continue;
			page = directory_find(run, reader, at, page);
			leads[count++] = (Lead){&search->hashes[next], page};
			__builtin_prefetch(filter_block(directory_page(run, reader, page), filter_hash(at)));
		}
		for (int i = 0; i < count; i++)
			if (find_chunk(run, reader, search->section, &leads[i]))
				leads[kept++] = leads[i];
		for (int i = 0; i < kept; i++)
			follow_lead(run, reader, search, &leads[i]);
	}
}

/* Copy the cursor's chunk, or the first after it if its page has no more. */
static void
enter_chunk(RunCursor *cursor)
{
	DirectoryPage *page = directory_page(cursor->run, cursor->reader, cursor->page);
	ByteReader in;

	if (cursor->fence == page->nchunks)
	{
		if ((cursor->done = ++cursor->page == cursor->run->npages))
			return;
		page = directory_page(cursor->run, cursor->reader, cursor->page);
		cursor->fence = 0;
	}
	in = read_chunk(cursor->run, cursor->reader, page, cursor->fence);
	cursor->copy.len = 0;
	bytes_put(&cursor->copy, in.next, (int) (in.end - in.next));
	cursor->chunk =
		open_chunk((ByteReader){cursor->copy.data, cursor->copy.data + cursor->copy.len});
	cursor->section = cursor->index = 0;
}

static inline void
load_record(RunCursor *cursor)
{
	const DataChunk *chunk = &cursor->chunk;

	cursor->section_end = section_start(chunk, cursor->section + 1);
	cursor->record = (Record){{section_at(chunk, cursor->section), hash_at(chunk, cursor->index)},
							  body_at(chunk, cursor->index)};
}

/* Put a new cursor on the first record at or after an address that has not been dropped. */
void
run_seek(RunCursor *cursor, SortedRun *run, ChunkReader *reader, Address at)
{
	cursor->run = run;
	cursor->reader = reader;
	if (at.section < run->first_section)
		at = (Address){run->first_section, 0};
	if ((cursor->done = at.section > run->last_section))
		return;
	initStringInfo(&cursor->copy);
	cursor->page = directory_find(run, reader, at, 0);
	cursor->fence = find_fence(directory_page(run, reader, cursor->page), at);
	enter_chunk(cursor);
	if (cursor->done)
		return;
	if ((cursor->index = find_record(&cursor->chunk, at, 0, &cursor->section)) ==
		cursor->chunk.header.nrecords)
		bytes_corrupt();
	load_record(cursor);
}

void
run_advance(RunCursor *cursor)
{
	Assert(!cursor->done);
	if (++cursor->index == cursor->chunk.header.nrecords)
	{
		cursor->fence++;
		enter_chunk(cursor);
	}
	else if (cursor->index == cursor->section_end)
		cursor->section++;
	if (!cursor->done)
		load_record(cursor);
}
