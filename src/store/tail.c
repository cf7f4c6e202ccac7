/*
 * tail.c
 *	  The tail: the log from which a load makes the memtables again.
 *
 * The tail is a sequence of pieces, each a part's id, a length, and that much of the part's log.
 * The last few are in the StoreMark, since a row of their own would cost many times their size in
 * WAL.  When that has no room, they go into a chunk together with the step's new ones.
 */
#include "postgres.h"

#include "store/store.h"

/* The most that a piece's id and length take */
#define PIECE_HEADER_SIZE 16

static void
write_chunk(StateStore *store, StringInfo chunk)
{
	chunks_put(store->sink, store->tail_run, store->mark.tail++, chunk);
	chunks_begin(chunk);
}

static void
set_end(TailEnd *end, const char *data, int size)
{
	Assert(size <= TAIL_END_SIZE);
	memmove(end->data, data, end->size = size);
	end->checksum = bytes_checksum(end->data, end->size);
}

/* Read a piece, and return its part's id. */
static int64
read_piece(ByteReader *in, ByteReader *log)
{
	int64 id = (int64) bytes_get_uint(in);
	uint64 size = bytes_get_uint(in);

	log->next = bytes_take(in, size);
	log->end = in->next;
	return id;
}

/* Append what is new in each memtable's log. */
void
tail_append(StateStore *store)
{
	int capacity = chunks_capacity();
	TailEnd *end = &store->mark.end;
	int room = capacity - end->size;
	StringInfoData chunk;
	int header;
	ListCell *cell;

	initStringInfo(&chunk);
	chunks_begin(&chunk);
	header = chunk.len;
	bytes_put(&chunk, end->data, end->size);
	foreach(cell, store->parts)
	{
		StorePart *part = lfirst(cell);
		const StringInfoData *log = &part->memtable.log;

		while (part->logged < log->len)
		{
			int size;

			if (room <= PIECE_HEADER_SIZE)
			{
				write_chunk(store, &chunk);
				room = capacity;
			}
			size = Min(log->len - part->logged, room - PIECE_HEADER_SIZE);
			bytes_put_uint(&chunk, part->id);
			bytes_put_uint(&chunk, size);
			bytes_put(&chunk, log->data + part->logged, size);
			part->logged += size;
			store->tail_bytes += size;
			room -= PIECE_HEADER_SIZE + size;
		}
	}
	if (chunk.len - header > TAIL_END_SIZE)
		write_chunk(store, &chunk);
	set_end(end, chunk.data + header, chunk.len - header);
	pfree(chunk.data);
}

/*
 * Remove a part's pieces from the tail's end.  Its tail_from goes by chunks, and could not tell
 * them from later ones in the same chunk.
 */
void
tail_forget(StorePart *part)
{
	TailEnd *end = &part->store->mark.end;
	ByteReader in = {end->data, end->data + end->size};
	int kept = 0;

	while (!bytes_done(&in))
	{
		const char *start = in.next;

		if (read_piece(&in, &(ByteReader){0}) == part->id)
			continue;
		memmove(end->data + kept, start, in.next - start);
		kept += (int) (in.next - start);
	}
	set_end(end, end->data, kept);
}

/* Begin another tail.  The memtables have all become runs. */
void
tail_restart(StateStore *store)
{
	SortedRun *old = MemoryContextAlloc(store->context, sizeof(SortedRun));
	ListCell *cell;

	Assert(store->mark.end.size == 0);
	*old = (SortedRun){.id = store->tail_run, .nchunks = store->mark.tail};
	compact_discard(store, old);
	store->tail_run = store_next_run(store);
	store->tail_bytes = store->mark.tail = 0;
	foreach(cell, store->parts)
	{
		Assert(((StorePart *) lfirst(cell))->memtable.log.len == 0);
		((StorePart *) lfirst(cell))->tail_from = 0;
	}
}

static void
redo(StorePart *part, const StringInfoData *log)
{
	ByteReader in = {log->data, log->data + log->len};
	TimestampTz dropped;

	while (!bytes_done(&in))
	{
		if (!memtable_redo(&part->memtable, &in, &dropped))
			continue;

		/*
		 * store_drop() logs nothing if the manifest has lost those sections already.  The log could
		 * then be empty, and store_flush() would leave the drop in the tail, to hit later runs.
		 */
		memtable_drop(&part->memtable, dropped);
		store_drop(part, dropped);
	}
	part->logged = part->memtable.log.len;
}

/* Add the pieces at a position of the tail to the logs of their parts. */
static void
gather(StateStore *store, StringInfoData *logs, int32 position, ByteReader in)
{
	ListCell *cell;

	while (!bytes_done(&in))
	{
		ByteReader log;
		int64 id = read_piece(&in, &log);

		store->tail_bytes += log.end - log.next;
		foreach(cell, store->parts)
			if (((StorePart *) lfirst(cell))->id == id &&
				((StorePart *) lfirst(cell))->tail_from <= position)
				bytes_put(&logs[foreach_current_index(cell)], log.next, (int) (log.end - log.next));
	}
}

/* Fill the memtables of a store whose manifest has just been read. */
void
tail_read(StateStore *store, ChunkReader *reader)
{
	StringInfoData *logs = palloc(list_length(store->parts) * sizeof(StringInfoData));
	const TailEnd *end = &store->mark.end;
	ListCell *cell;

	foreach(cell, store->parts)
		initStringInfo(&logs[foreach_current_index(cell)]);
	for (int32 position = 0; position < store->mark.tail; position++)
		gather(store, logs, position, chunks_get(reader, store->tail_run, position, NULL));
	if (end->size > 0 && !EQ_CRC32C(end->checksum, bytes_checksum(end->data, end->size)))
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the view's stored state is damaged: the end of its tail fails its checksum"),
			errhint("Run ALTER CONTINUOUS VIEW ... RESUME. State that tables and windows cannot "
					"give again needs a REFRESH instead."));
	gather(store, logs, store->mark.tail, (ByteReader){end->data, end->data + end->size});
	foreach(cell, store->parts)
		redo(lfirst(cell), &logs[foreach_current_index(cell)]);
}
