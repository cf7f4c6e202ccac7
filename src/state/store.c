/*
 * store.c
 *	  Keeping operator state in stream_catalog.state.
 *
 * Each table of a state is a sequence of records, packed into page-sized
 * chunks: "this key now has this payload", "its payload has changed so" or "this
 * key is gone".  A step appends what changed, and loading applies the records in
 * order.  When most records have been superseded, the table is written anew, so
 * both the space and the amortized cost of a change stay within a constant factor.
 *
 * A large table is written anew over several steps, each of which appends some of its
 * entries.  Then the chunks from before the rewrite are deleted, oldest first.  After any
 * of those steps, applying the remaining records gives the right table, so loading need
 * not know of a rewrite.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "state/store.h"
#include "storage/tables.h"

#define RECORD_PUT 1
#define RECORD_REMOVE 2
#define RECORD_AMEND 3

/* Superseded records that a table may have, however small it is */
#define SLACK_RECORDS 256
#define SLACK_BYTES 65536

/* What one step does towards writing a table anew, unless it has more changes than that */
#define REWRITE_ENTRIES (256 * 1024)
#define REWRITE_CHUNKS 2048

typedef struct ChunkWriter
{
	StateTable *table;
	Sink *sink;
	StringInfoData chunk;
	int complete; /* the length of the chunk without its newest record */
	MemoryContext garbage;
} ChunkWriter;

static void
encode_count(void *owner, const void *payload, StringInfo out)
{
	bytes_put_int(out, *(const int64 *) payload);
}

static void
decode_count(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	*(int64 *) payload = bytes_get_int(in);
}

const PayloadMethods state_count_methods = {.encode = encode_count, .decode = decode_count};

static void
insert_chunk(ChunkWriter *writer)
{
	StateTable *table = writer->table;

	if (writer->chunk.len == VARHDRSZ + BYTES_HEADER_SIZE)
		return;
	table->stored_bytes += writer->chunk.len;
	writer->sink->methods->put_chunk(writer->sink, table->state->id, table->section,
									 table->next_chunk++, bytes_finish(&writer->chunk));
	MemoryContextReset(writer->garbage);
}

/* If the newest record made the chunk too large, it opens the next one. */
static void
end_record(ChunkWriter *writer)
{
	StringInfo chunk = &writer->chunk;
	int header = VARHDRSZ + BYTES_HEADER_SIZE;

	if (chunk->len > writer->sink->chunk_size)
	{
		int size = chunk->len - writer->complete;

		chunk->len = writer->complete;
		insert_chunk(writer);
		memmove(chunk->data + header, chunk->data + writer->complete, size);
		chunk->len = header + size;
	}
	writer->complete = chunk->len;
	writer->table->stored_records++;
}

/*
 * Write an entry's record.  During a rewrite that is never an amendment, because the record
 * that it would amend may be in a chunk that is about to be superseded.
 */
static void
put_entry(ChunkWriter *writer, StateEntry *entry, bool whole)
{
	const State *state = writer->table->state;

	whole |= state->methods->amend == NULL || writer->table->rewrite.active ||
			 !(entry->flags & ENTRY_STORED);
	*bytes_extend(&writer->chunk, 1) = whole ? RECORD_PUT : RECORD_AMEND;
	row_encode(state->key_codec, state_keys(state, entry), entry->nulls, &writer->chunk);
	if (state->methods->amend != NULL)
		state->methods->amend(state->owner, state_payload(state, entry), whole, &writer->chunk);
	else
		state->methods->encode(state->owner, state_payload(state, entry), &writer->chunk);
	entry->flags = (entry->flags & ~ENTRY_UNSAVED) | ENTRY_STORED;
	end_record(writer);
}

/* Removals come first: a key may have been removed and then made again. */
static void
write_removals(ChunkWriter *writer)
{
	const StateTable *table = writer->table;
	ByteReader removed = {table->removed.data, table->removed.data + table->removed.len};

	while (!bytes_done(&removed))
	{
		int32 size;

		bytes_get(&removed, &size, sizeof(size));
		*bytes_extend(&writer->chunk, 1) = RECORD_REMOVE;
		bytes_put(&writer->chunk, bytes_take(&removed, size), size);
		end_record(writer);
	}
}

static void
write_changes(ChunkWriter *writer)
{
	const StateTable *table = writer->table;

	for (int64 i = 0; i < table->unsaved.count; i++)
	{
		StateEntry *entry = table->unsaved.items[i];

		if (i + 8 < table->unsaved.count)
			state_prefetch(table->unsaved.items[i + 8]);
		if ((entry->flags & ENTRY_LIVE) && (entry->flags & ENTRY_UNSAVED))
			put_entry(writer, entry, false);
		entry->flags &= ~ENTRY_UNSAVED;
	}
}

static void
begin_rewrite(StateTable *table)
{
	table->rewrite = (Rewrite){.active = true, .scan = {table}, .first_chunk = table->next_chunk};
	table->stored_records = table->stored_bytes = 0;
}

static void
continue_rewrite(ChunkWriter *writer)
{
	StateTable *table = writer->table;
	Rewrite *rewrite = &table->rewrite;
	StateEntry *entry = NULL;

	for (int64 left = Max(REWRITE_ENTRIES, 2 * table->unsaved.count);
		 left > 0 && (entry = state_scan_next(&rewrite->scan)) != NULL; left--)
		put_entry(writer, entry, true);
	rewrite->active = entry != NULL;
	table->whole_bytes = table->stored_bytes + writer->chunk.len;
}

/*
 * Delete chunks from before a finished rewrite, a limited number in each step.  A state with
 * amendments loses them all at once: otherwise a load could meet a RECORD_AMEND without the
 * record that it amends.
 */
static void
delete_superseded(const ChunkWriter *writer)
{
	StateTable *table = writer->table;
	int64 until = table->rewrite.first_chunk;

	if (table->rewrite.active || table->oldest_chunk >= until)
		return;
	if (table->state->methods->amend == NULL)
		until = Min(until, table->oldest_chunk + Max(REWRITE_CHUNKS, table->unsaved.count / 16));
	writer->sink->methods->drop_chunks(writer->sink, table->state->id, table->section, until - 1);
	table->oldest_chunk = until;
}

static bool
is_mostly_superseded(const StateTable *table)
{
	if (table->state->methods->amend != NULL)
		return table->stored_bytes > 2 * table->whole_bytes + SLACK_BYTES;
	return table->stored_records + table->unsaved.count > 2 * table->count + SLACK_RECORDS;
}

static void
mark_saved(State *state)
{
	ListCell *cell;

	foreach(cell, state->unsaved_tables)
	{
		StateTable *table = lfirst(cell);

		table->is_unsaved = false;
		table->unsaved.count = 0;
		table->removed.len = 0;
	}
	list_free(state->unsaved_tables);
	state->unsaved_tables = NIL;
}

/*
 * Write what has changed since the last save.  The State then counts as saved, so if the
 * transaction aborts the caller must discard it.
 */
void
store_save(State *state, Sink *sink)
{
	ChunkWriter writer = {.sink = sink};
	MemoryContext caller;
	ListCell *cell;

	Assert(state->id != 0);
	if (state->dropped_through != TIME_MIN)
		sink->methods->drop_sections(sink, state->id, state->dropped_through);
	state->dropped_through = TIME_MIN;
	if (state->unsaved_tables == NIL)
		return;

	initStringInfo(&writer.chunk);
	writer.garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream save", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(writer.garbage);
	foreach(cell, state->unsaved_tables)
	{
		StateTable *table = writer.table = lfirst(cell);

		bytes_begin(&writer.chunk);
		writer.complete = writer.chunk.len;
		if (!table->rewrite.active && is_mostly_superseded(table))
			begin_rewrite(table);
		write_removals(&writer);
		if (table->rewrite.active)
			continue_rewrite(&writer);
		write_changes(&writer);
		insert_chunk(&writer);
		delete_superseded(&writer);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer.garbage);
	pfree(writer.chunk.data);
	mark_saved(state);
}

/* Visit the chunks of a stored state, by section and then by number. */
void
store_read(int64 view, int id, ChunkVisitor visit, void *arg)
{
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
	TableScan scan;

	Assert(ActiveSnapshotSet());
	tables_scan_begin(&scan, TABLE_STATE, GetActiveSnapshot());
	tables_scan_seek(&scan, 2, (int64[]){view, id}, BTEqualStrategyNumber, ForwardScanDirection);
	MemoryContextSwitchTo(garbage);
	while (tables_scan_next(&scan))
	{
		visit(arg, tables_scan_int(&scan, STATE_SECTION), tables_scan_int(&scan, STATE_CHUNK),
			  bytes_open(scan.values[STATE_DATA]));
		MemoryContextReset(garbage);
	}
	MemoryContextSwitchTo(caller);
	tables_scan_end(&scan);
	MemoryContextDelete(garbage);
}

static void
apply_chunk(void *arg, TimestampTz section, int64 number, ByteReader in)
{
	State *state = arg;
	StateTable *table = state_table(state, section, true);
	Datum *values = palloc(state->nkeys * sizeof(Datum));
	bool *nulls = palloc(state->nkeys * sizeof(bool));

	if (table->next_chunk == 0)
		table->oldest_chunk = number;
	table->next_chunk = number + 1;
	table->stored_bytes += in.end - in.next;
	for (; !bytes_done(&in); table->stored_records++)
	{
		char kind = *bytes_take(&in, 1);
		StateEntry *entry;

		if (kind < RECORD_PUT || kind > RECORD_AMEND)
			bytes_corrupt();
		row_decode(state->key_codec, &in, values, nulls);
		entry = state_touch_row(table, values, nulls);
		if (kind == RECORD_REMOVE)
		{
			state_remove(table, entry);
			continue;
		}
		if (kind == RECORD_PUT && state->methods->release != NULL)
			state->methods->release(state->owner, state_payload(state, entry));
		if (kind == RECORD_PUT)
			memset(state_payload(state, entry), 0, state->entry_size - state->payload_offset);
		state->methods->decode(state->owner, state_payload(state, entry), &in, table->context);
	}
}

/*
 * Make an empty state durable, under an id that is unique within its view, and
 * fill it with what is stored.  The entries count as changed.
 */
void
store_load(State *state, int64 view, int id)
{
	MemoryContext caller = MemoryContextSwitchTo(state->context);
	ListCell *cell;

	Assert(id != 0 && state->id == 0 && state->tables == NIL);
	Assert(state->methods != NULL && state->methods->decode != NULL);
	Assert(state->methods->encode != NULL || state->methods->amend != NULL);
	state->key_codec = row_codec_for(state->key_columns);
	MemoryContextSwitchTo(caller);
	store_read(view, id, apply_chunk, state);

	foreach(cell, state->tables)
	{
		StateScan entries = {lfirst(cell)};
		StateEntry *entry;

		while ((entry = state_scan_next(&entries)) != NULL)
			entry->flags |= ENTRY_STORED;
	}
	state->id = id;
}
