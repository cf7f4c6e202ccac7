/*
 * run_writer.c
 *	  Appending records to a run.
 *
 * A run can be written over many steps: each writer ends with a whole directory page, and the
 * next begins another.
 */
#include "postgres.h"

#include "store/run.h"

#define FILTER_BITS_PER_RECORD 9

struct RunWriter
{
	SortedRun *run;
	Sink *sink;
	int capacity; /* of a chunk */
	Address last;
	StringInfoData chunk;

	/* The data chunk that is being filled */
	DataHeader header;
	StringInfoData sections;
	StringInfoData slots;
	StringInfoData bodies;

	/* The directory page that is being filled */
	Address first;
	StringInfoData fences;
	StringInfoData hashes; /* by filter_hash(), one for each address */
};

/* The writer lies in the current memory context, which the caller frees. */
RunWriter *
run_writer_begin(SortedRun *run, Sink *sink)
{
	RunWriter *writer = palloc0(sizeof(RunWriter));

	Assert(run->pages == NULL);
	writer->run = run;
	writer->sink = sink;
	writer->capacity = chunks_capacity();
	initStringInfo(&writer->chunk);
	initStringInfo(&writer->sections);
	initStringInfo(&writer->slots);
	initStringInfo(&writer->bodies);
	initStringInfo(&writer->fences);
	initStringInfo(&writer->hashes);
	return writer;
}

static void
move_into_chunk(RunWriter *writer, StringInfo piece)
{
	bytes_put(&writer->chunk, piece->data, piece->len);
	piece->len = 0;
}

static void
write_data(RunWriter *writer)
{
	Fence fence = {writer->last};

	if (writer->header.nrecords == 0)
		return;
	chunks_begin(&writer->chunk);
	bytes_put(&writer->chunk, &writer->header, sizeof(DataHeader));
	move_into_chunk(writer, &writer->sections);
	move_into_chunk(writer, &writer->slots);
	move_into_chunk(writer, &writer->bodies);
	fence.nrecords = writer->header.nrecords;
	fence.size = (uint16) writer->chunk.len;
	fence.hint.place =
		chunks_put(writer->sink, writer->run->id, writer->run->nchunks++, &writer->chunk);
	bytes_put(&writer->fences, &fence, sizeof(fence));
	writer->header = (DataHeader){0};
}

static inline int
count_blocks(const RunWriter *writer)
{
	return (int) (writer->hashes.len / sizeof(uint64) * FILTER_BITS_PER_RECORD /
				  (8 * FILTER_BLOCK_BYTES)) +
		   1;
}

static inline int
page_size(const RunWriter *writer)
{
	return (int) offsetof(DirectoryPage, fences) + writer->fences.len +
		   count_blocks(writer) * FILTER_BLOCK_BYTES;
}

static void
write_page(RunWriter *writer)
{
	const uint64 *hashes = (const uint64 *) writer->hashes.data;
	DirectoryPage *page;

	write_data(writer);
	if (writer->fences.len == 0)
		return;
	page = palloc0(page_size(writer));
	page->first = writer->first;
	page->nchunks = writer->fences.len / (int) sizeof(Fence);
	page->first_chunk = writer->run->nchunks - page->nchunks;
	page->nblocks = count_blocks(writer);
	memcpy(page->fences, writer->fences.data, writer->fences.len);
	for (Size i = 0; i < writer->hashes.len / sizeof(uint64); i++)
	{
		uint8 *block = filter_block(page, hashes[i]);
		uint64 bits = hashes[i];

		for (int probe = 0; probe < FILTER_PROBES; probe++, bits >>= 8)
			block[(uint8) bits >> 3] |= 1 << (bits & 7);
	}
	chunks_begin(&writer->chunk);
	bytes_put(&writer->chunk, page, page_size(writer));
	chunks_put(writer->sink, writer->run->id, -1 - writer->run->npages++, &writer->chunk);
	writer->fences.len = writer->hashes.len = 0;
	pfree(page);
}

static void
note_address(RunWriter *writer, Address at)
{
	uint64 hash = filter_hash(at);
	SortedRun *run = writer->run;

	/* Leave room for the fences of the chunk in hand and of the next, and for a further block. */
	if (page_size(writer) + 2 * (int) sizeof(Fence) + FILTER_BLOCK_BYTES > writer->capacity)
		write_page(writer);
	if (writer->hashes.len == 0)
		writer->first = at;
	bytes_put(&writer->hashes, &hash, sizeof(hash));
	if (run->records == 0)
	{
		run->first_section = at.section;
		run->first_shard = run->last_shard = hash_shard(at.hash);
	}
	run->last_section = at.section;
	run->first_shard = Min(run->first_shard, hash_shard(at.hash));
	run->last_shard = Max(run->last_shard, hash_shard(at.hash));
}

/* Records must come in order.  One that is too large for a chunk gets one to itself. */
void
run_writer_add(RunWriter *writer, const Record *record)
{
	int size = (int) (record->body.end - record->body.next);
	uint64 slot;

	Assert(writer->hashes.len == 0 || !address_before(record->at, writer->last));
	if (writer->hashes.len == 0 || !address_equal(record->at, writer->last))
		note_address(writer, record->at);
	if (sizeof(DataHeader) + writer->sections.len + SECTION_START_SIZE + writer->slots.len +
			sizeof(slot) + writer->bodies.len + size >
		(Size) writer->capacity)
		write_data(writer);
	if (writer->header.nrecords == 0 || record->at.section != writer->last.section)
	{
		bytes_put(&writer->sections, &record->at.section, sizeof(TimestampTz));
		bytes_put(&writer->sections, &writer->header.nrecords, sizeof(uint16));
		writer->header.nsections++;
	}
	slot = record->at.hash << SLOT_OFFSET_BITS | writer->bodies.len;
	bytes_put(&writer->slots, &slot, sizeof(slot));
	bytes_copy_short(bytes_extend(&writer->bodies, size), record->body.next, size);
	writer->header.nrecords++;
	writer->last = record->at;
	writer->run->records++;
	writer->run->removals += record_is_removal(record);
	writer->run->bytes += size + (int) sizeof(slot);
}

void
run_writer_end(RunWriter *writer)
{
	write_page(writer);
	if (writer->sink->methods->await_chunks != NULL)
		writer->sink->methods->await_chunks(writer->sink);
}
