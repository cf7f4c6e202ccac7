/*
 * merge.c
 *	  Going through a memtable and some runs together, in order of address.
 *
 * Only the newest record of each key is returned, which may be a removal.  Neither the
 * memtable nor the runs may change while a cursor is open.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "store/merge.h"

#define FROM_MEMTABLE (-1)
#define NO_SOURCE (-2)

/* "runs" lists them oldest first.  The cursor allocates in the current memory context. */
void
merge_begin(MergeCursor *cursor, int64 view, Memtable *memtable, List *runs, Address from)
{
	chunks_open(&cursor->reader, view);
	cursor->memtable = memtable;
	cursor->index = memtable != NULL ? memtable_seek(memtable, from) : 0;
	cursor->nruns = list_length(runs);
	cursor->runs = palloc(cursor->nruns * sizeof(RunCursor));
	for (int i = 0; i < cursor->nruns; i++)
		run_seek(&cursor->runs[i], list_nth(runs, cursor->nruns - 1 - i), &cursor->reader, from);
	cursor->source = NO_SOURCE;
	cursor->record.at = from;
	cursor->bytes_read = 0;
	cursor->shards = ALL_SHARDS;
	initStringInfo(&cursor->keys);
}

/* Take the least record of any source, and of several the newest. */
static bool
take_least(MergeCursor *cursor)
{
	const Memtable *memtable = cursor->memtable;

	if (cursor->source == FROM_MEMTABLE)
		cursor->index++;
	else if (cursor->source != NO_SOURCE)
		run_advance(&cursor->runs[cursor->source]);
	cursor->source = NO_SOURCE;
	if (memtable != NULL && cursor->index < memtable->count)
	{
		/* Sorting has scattered the bodies. */
		if (cursor->index + 8 < memtable->count)
		{
			ByteReader ahead = memtable_record(memtable, cursor->index + 8).body;

			for (const char *line = ahead.next; line < Min(ahead.end, ahead.next + 256); line += 64)
				__builtin_prefetch(line);
			__builtin_prefetch(ahead.end - 1);
		}
		cursor->record = memtable_record(memtable, cursor->index);
		cursor->source = FROM_MEMTABLE;
	}
	for (int i = 0; i < cursor->nruns; i++)
		if (!cursor->runs[i].done && (cursor->source == NO_SOURCE ||
									  address_before(cursor->runs[i].record.at, cursor->record.at)))
		{
			cursor->record = cursor->runs[i].record;
			cursor->source = i;
		}
	return cursor->source != NO_SOURCE;
}

/* Has the record's key been returned already?  If not, note that it now is. */
static bool
is_superseded(MergeCursor *cursor)
{
	ByteReader seen = {cursor->keys.data, cursor->keys.data + cursor->keys.len};
	ByteReader key = cursor->parts.key;
	int size = (int) (key.end - key.next);

	while (!bytes_done(&seen))
	{
		uint64 length = bytes_get_uint(&seen);
		const char *other = bytes_take(&seen, length);

		if (length == (uint64) size && memcmp(other, key.next, size) == 0)
			return true;
	}
	bytes_put_uint(&cursor->keys, size);
	bytes_copy_short(bytes_extend(&cursor->keys, size), key.next, size);
	return false;
}

bool
merge_next(MergeCursor *cursor)
{
	do
	{
		Address previous = cursor->record.at;

		CHECK_FOR_INTERRUPTS();
		if (!take_least(cursor))
			return false;
		if (!address_equal(cursor->record.at, previous))
			cursor->keys.len = 0;
		cursor->parts = record_split(cursor->record.body);
		cursor->bytes_read += cursor->record.body.end - cursor->record.body.next + sizeof(uint64);
	} while (!shards_contain(cursor->shards, cursor->record.at.hash) || is_superseded(cursor));
	return true;
}

void
merge_end(MergeCursor *cursor)
{
	chunks_close(&cursor->reader);
}
