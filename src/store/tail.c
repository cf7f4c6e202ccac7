/*
 * tail.c
 *	  The tail: the log from which a load makes the memtables again.
 *
 * A small step writes one chunk, whatever the number of its states.  A chunk is a sequence
 * of pieces, each a part's id, a length, and that much of the part's log.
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

/* Append what is new in each memtable's log. */
void
tail_append(StateStore *store)
{
	int capacity = chunks_capacity();
	int room = capacity;
	StringInfoData chunk;
	ListCell *cell;

	initStringInfo(&chunk);
	chunks_begin(&chunk);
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
	write_chunk(store, &chunk);
	pfree(chunk.data);
}

/* Begin another tail.  The memtables have all become runs. */
void
tail_restart(StateStore *store)
{
	SortedRun *old = MemoryContextAlloc(store->context, sizeof(SortedRun));
	ListCell *cell;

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
		if (memtable_redo(&part->memtable, &in, &dropped))
			store_drop(part, dropped);
	part->logged = part->memtable.log.len;
}

/* Fill the memtables of a store whose manifest has just been read. */
void
tail_read(StateStore *store, ChunkReader *reader)
{
	StringInfoData *logs = palloc(list_length(store->parts) * sizeof(StringInfoData));
	ListCell *cell;

	foreach(cell, store->parts)
		initStringInfo(&logs[foreach_current_index(cell)]);
	for (int32 position = 0; position < store->mark.tail; position++)
		for (ByteReader in = chunks_get(reader, store->tail_run, position, NULL); !bytes_done(&in);)
		{
			int64 id = (int64) bytes_get_uint(&in);
			uint64 size = bytes_get_uint(&in);
			const char *piece = bytes_take(&in, size);

			store->tail_bytes += (int64) size;
			foreach(cell, store->parts)
				if (((StorePart *) lfirst(cell))->id == id &&
					((StorePart *) lfirst(cell))->tail_from <= position)
					bytes_put(&logs[foreach_current_index(cell)], piece, (int) size);
		}
	foreach(cell, store->parts)
		redo(lfirst(cell), &logs[foreach_current_index(cell)]);
}
