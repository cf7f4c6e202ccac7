/*
 * chunks.c
 *	  Reading and writing the rows of stream_catalog.chunk.
 *
 * A chunk is never updated.  It has a checksum of its own, since state is read long after
 * it was written, and damage to it would otherwise give wrong results in silence.
 */
#include "postgres.h"

#include "fmgr.h"
#include "port/pg_crc32c.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "settings.h"
#include "store/chunks.h"

#define CHUNK_HEADER_SIZE (VARHDRSZ + BYTES_HEADER_SIZE + (int) sizeof(pg_crc32c))
#define LEAST_CAPACITY 512

/* How much a chunk should hold.  A merge has several in memory, so a tiny cache gets small ones. */
int
chunks_capacity(void)
{
	return (int) Min(Max(setting_state_memory * INT64CONST(8), LEAST_CAPACITY),
					 TABLE_CHUNK_SIZE - CHUNK_HEADER_SIZE);
}

static pg_crc32c
checksum(ByteReader contents)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, contents.next, contents.end - contents.next);
	FIN_CRC32C(crc);
	return crc;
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
	pg_crc32c crc =
		checksum((ByteReader){chunk->data + CHUNK_HEADER_SIZE, chunk->data + chunk->len});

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
}

/* The scan sees the chunks that were written before the reader's first read. */
static TableScan *
scan_of(ChunkReader *reader)
{
	if (!reader->is_open)
		tables_scan_begin(&reader->scan, TABLE_CHUNK, SnapshotSelf);
	reader->is_open = true;
	if (reader->detoasted != NULL)
		pfree(reader->detoasted);
	reader->detoasted = NULL;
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
 * A chunk's contents, which last until the reader is used again.  "hint" says where its row
 * may be, and is corrected if a restore or a rewrite of the table has moved the row.
 */
ByteReader
chunks_get(ChunkReader *reader, int64 run, int64 position, ItemPointer hint, bool verify)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	TableScan *scan = scan_of(reader);
	struct varlena *stored;
	ByteReader contents;
	pg_crc32c crc;

	if (hint == NULL || !tables_scan_fetch(scan, *hint) ||
		tables_scan_int(scan, CHUNK_POSITION) != position ||
		tables_scan_int(scan, CHUNK_RUN) != run ||
		tables_scan_int(scan, CHUNK_VIEW) != reader->view)
	{
		tables_scan_seek(scan, 3, (int64[]){reader->view, run, position}, BTEqualStrategyNumber,
						 ForwardScanDirection);
		if (!tables_scan_next(scan))
			report_damage(reader, run, position, "is missing");
		if (hint != NULL)
			*hint = scan->slot->tts_tid;
	}
	stored = PG_DETOAST_DATUM_PACKED(scan->values[CHUNK_DATA]);
	if (PointerGetDatum(stored) != scan->values[CHUNK_DATA])
		reader->detoasted = stored;
	MemoryContextSwitchTo(caller);

	if (VARSIZE_ANY_EXHDR(stored) < CHUNK_HEADER_SIZE - VARHDRSZ)
		report_damage(reader, run, position, "is cut short");
	contents = bytes_open(PointerGetDatum(stored));
	bytes_get(&contents, &crc, sizeof(crc));
	if (verify && !EQ_CRC32C(crc, checksum(contents)))
		report_damage(reader, run, position, "fails its checksum");
	return contents;
}

void
chunks_close(ChunkReader *reader)
{
	if (reader->is_open)
		tables_scan_end(scan_of(reader));
	reader->is_open = false;
}
