/*
 * chunks.c
 *	  Reading and writing the rows of stream_catalog.chunk.
 *
 * A chunk is never updated.  It has a checksum of its own, since state is read long after
 * it was written, and damage to it would otherwise give wrong results in silence.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "fmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "settings.h"
#include "store/chunks.h"

#define CHUNK_HEADER_SIZE (VARHDRSZ + BYTES_HEADER_SIZE + (int) sizeof(pg_crc32c))
#define LEAST_CAPACITY 512

static Snapshot chunk_snapshot = SnapshotSelf;

/*
 * From now on this process also sees the chunks of open transactions, as a helper must see its
 * leader's.  That includes those that the leader has deleted.  But only the leader writes the
 * view's chunks, and no run's number is used twice, so the row that is found is the one meant.
 */
void
chunks_read_uncommitted(void)
{
	static SnapshotData dirty;

	InitDirtySnapshot(dirty);
	chunk_snapshot = &dirty;
}

/* How much a chunk should hold.  A merge has several in memory, so a tiny cache gets small ones. */
int
chunks_capacity(void)
{
	return (int) Min(Max(setting_state_memory * INT64CONST(8), LEAST_CAPACITY),
					 TABLE_CHUNK_SIZE - CHUNK_HEADER_SIZE);
}

/* Start a chunk in an initialized buffer. */
void
chunks_begin(StringInfo chunk)
{
	bytes_begin(chunk);
	bytes_extend(chunk, sizeof(pg_crc32c));
}

ItemPointerData
chunks_put(Sink *sink, int64 run, int64 position, StringInfo chunk)
{
	pg_crc32c crc = bytes_checksum(chunk->data + CHUNK_HEADER_SIZE, chunk->len - CHUNK_HEADER_SIZE);

	memcpy(chunk->data + CHUNK_HEADER_SIZE - sizeof(crc), &crc, sizeof(crc));
	return sink->methods->put_chunk(sink, run, position, bytes_finish(chunk));
}

void
chunks_open(ChunkReader *reader, int64 view)
{
	reader->view = view;
	reader->context = CurrentMemoryContext;
	reader->is_open = false;
	reader->detoasted = NULL;
	reader->pinned = InvalidBuffer;
}

/* The scan sees the chunks that were written before the reader's first read. */
static TableScan *
scan_of(ChunkReader *reader)
{
	if (!reader->is_open)
		tables_scan_begin(&reader->scan, TABLE_CHUNK, chunk_snapshot);
	reader->is_open = true;
	if (reader->detoasted != NULL)
		pfree(reader->detoasted);
	reader->detoasted = NULL;
	if (reader->pinned != InvalidBuffer)
		ReleaseBuffer(reader->pinned);
	reader->pinned = InvalidBuffer;
	return &reader->scan;
}

static void report_damage(const ChunkReader *reader, int64 run, int64 position, const char *what)
	pg_attribute_noreturn();

static void
report_damage(const ChunkReader *reader, int64 run, int64 position, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the view's stored state is damaged: chunk (" INT64_FORMAT ", " INT64_FORMAT
				   ", " INT64_FORMAT ") %s",
				   reader->view, run, position, what),
			errhint("Restore that row of stream_catalog.chunk from a backup, and run ALTER "
					"CONTINUOUS VIEW ... RESUME. State that tables and windows can give again "
					"needs only the RESUME."));
}

/*
 * Get a chunk that has been read before, if it is still in the same buffer.  That saves looking
 * the buffer up, and testing the row's visibility: a live run's chunks never change.
 */
static bool
read_again(ChunkReader *reader, int64 run, int64 position, const ChunkHint *hint,
		   ByteReader *contents)
{
	const int64 key[] = {reader->view, run, position};
	OffsetNumber number = ItemPointerGetOffsetNumber(&hint->place);
	Page page = BufferGetPage(hint->buffer);
	const char *row = NULL;

	if (!ReadRecentBuffer(compat_locator(reader->scan.table), MAIN_FORKNUM,
						  ItemPointerGetBlockNumber(&hint->place), hint->buffer))
		return false;
	reader->pinned = hint->buffer;

	/* VACUUM may have moved the row within its page.  The pin keeps it where it now is. */
	LockBuffer(hint->buffer, BUFFER_LOCK_SHARE);
	if (number <= PageGetMaxOffsetNumber(page) && ItemIdIsNormal(PageGetItemId(page, number)))
		row = (const char *) PageGetItem(page, PageGetItemId(page, number)) +
			  MAXALIGN(SizeofHeapTupleHeader);
	LockBuffer(hint->buffer, BUFFER_LOCK_UNLOCK);
	if (row == NULL || memcmp(row, key, sizeof(key)) != 0 ||
		row + sizeof(key) + CHUNK_HEADER_SIZE != (char *) page + hint->offset)
		return false;
	*contents =
		(ByteReader){(char *) page + hint->offset, row + sizeof(key) + VARSIZE(row + sizeof(key))};
	return true;
}

/* Put the scan on a chunk's row.  A restore or a rewrite of the table may have moved that. */
static void
find_row(ChunkReader *reader, int64 run, int64 position, const ChunkHint *hint)
{
	TableScan *scan = &reader->scan;

	if (hint != NULL && tables_scan_fetch(scan, hint->place) &&
		tables_scan_int(scan, CHUNK_POSITION) == position &&
		tables_scan_int(scan, CHUNK_RUN) == run &&
		tables_scan_int(scan, CHUNK_VIEW) == reader->view)
		return;
	tables_scan_seek(scan, 3, (int64[]){reader->view, run, position}, BTEqualStrategyNumber,
					 ForwardScanDirection);
	if (!tables_scan_next(scan))
		report_damage(reader, run, position, "is missing");
}

/* The scan has read a chunk: note where, if read_again() could read it there. */
static void
note_place(const TableScan *scan, const struct varlena *stored, ChunkHint *hint)
{
	Buffer buffer = TTS_IS_BUFFERTUPLE(scan->slot)
						? ((const BufferHeapTupleTableSlot *) scan->slot)->buffer
						: InvalidBuffer;

	*hint = (ChunkHint){scan->slot->tts_tid};
	if (buffer == InvalidBuffer || PointerGetDatum(stored) != scan->values[CHUNK_DATA] ||
		!VARATT_IS_4B_U(stored))
		return;
	hint->buffer = buffer;
	hint->offset =
		(uint16) ((const char *) stored + CHUNK_HEADER_SIZE - (char *) BufferGetPage(buffer));
}

/* A chunk's contents, which last until the reader is used again.  The hint is kept up to date. */
ByteReader
chunks_get(ChunkReader *reader, int64 run, int64 position, ChunkHint *hint)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	TableScan *scan = scan_of(reader);
	struct varlena *stored;
	ByteReader contents;
	pg_crc32c crc;

	if (hint != NULL && hint->buffer != InvalidBuffer &&
		read_again(reader, run, position, hint, &contents))
	{
		MemoryContextSwitchTo(caller);
		return contents;
	}
	find_row(reader, run, position, hint);
	stored = PG_DETOAST_DATUM_PACKED(scan->values[CHUNK_DATA]);
	if (PointerGetDatum(stored) != scan->values[CHUNK_DATA])
		reader->detoasted = stored;
	MemoryContextSwitchTo(caller);

	if (VARSIZE_ANY_EXHDR(stored) < CHUNK_HEADER_SIZE - VARHDRSZ)
		report_damage(reader, run, position, "is cut short");
	contents = bytes_open(PointerGetDatum(stored));
	bytes_get(&contents, &crc, sizeof(crc));
	if (!EQ_CRC32C(crc, bytes_checksum(contents.next, contents.end - contents.next)))
		report_damage(reader, run, position, "fails its checksum");
	if (hint != NULL)
		note_place(scan, stored, hint);
	return contents;
}

void
chunks_close(ChunkReader *reader)
{
	if (reader->is_open)
		tables_scan_end(scan_of(reader));
	reader->is_open = false;
}

/* Delete a view's chunks.  Returns the number of the last run that they had, or 0. */
int64
chunks_delete_all(int64 view)
{
	TableScan scan;
	int64 last;

	tables_scan_begin(&scan, TABLE_CHUNK, SnapshotSelf);
	tables_scan_seek(&scan, 1, &view, BTEqualStrategyNumber, BackwardScanDirection);
	last = tables_scan_next(&scan) ? tables_scan_int(&scan, CHUNK_RUN) : 0;
	tables_scan_end(&scan);
	tables_delete(TABLE_CHUNK, 1, &view, BTEqualStrategyNumber);
	return last;
}
