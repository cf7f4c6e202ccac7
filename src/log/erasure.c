/*
 * erasure.c
 *	  Marking the events of a chunk as deleted, and later removing their bytes.
 *
 * DELETE writes a new version of the chunk, in which a list of marks precedes the layout.  So
 * snapshots and savepoints apply to a deletion as to any row, and other chunks cost their readers
 * nothing.  A deleted event keeps its place in the chunk, because ordinals go by position.
 *
 * stream_catalog.erased lists the chunks whose marked events still have their bytes.  Those and
 * the list are written only by a transaction that keeps retention out of the stream, and by
 * retention itself.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/cut.h"
#include "log/erasure.h"

#define PLAIN_VERSION 1
#define MARKED_VERSION 2

/* Where a transaction stands in the order */
typedef struct Placing
{
	int64 key[2]; /* its era and its id */
	TimestampTz arrival;
	TimestampTz high;
} Placing;

static void
clear_marks(int64 *marks)
{
	for (int i = 0; i < BATCH_ROWS; i++)
		marks[i] = MARK_NONE;
}

/*
 * Open a chunk's data, and leave *in at its layout.  If the chunk has marks, put BATCH_ROWS of
 * them in "marks", by position, and return true.  "marks" may be NULL.
 */
bool
erasure_open_chunk(Datum stored, ByteReader *in, int64 *marks)
{
	int version = MARKED_VERSION;

	*in = bytes_open_version(stored, &version);
	if (likely(version == PLAIN_VERSION))
		return false;
	if (marks != NULL)
		clear_marks(marks);
	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		uint64 position = bytes_get_uint(in);
		int64 mark = (int64) bytes_get_uint(in);

		if (position >= BATCH_ROWS)
			bytes_corrupt();
		if (marks != NULL)
			marks[position] = mark;
	}
	return true;
}

ChunkId
erasure_chunk_id(const TableScan *log)
{
	return (ChunkId){tables_scan_int(log, LOG_ERA), tables_scan_int(log, LOG_XID),
					 tables_scan_int(log, LOG_SOURCE), tables_scan_int(log, LOG_CHUNK)};
}

/* Begin a scan on the newest version of a chunk.  Returns false if retention has removed it. */
static bool
open_newest(TableScan *log, ChunkId id, ByteReader *in, int64 *marks)
{
	tables_scan_begin(log, TABLE_LOG, SnapshotSelf);
	tables_scan_seek(log, 4, (int64[]){id.era, id.xid, id.source, id.chunk}, BTEqualStrategyNumber,
					 ForwardScanDirection);
	if (!tables_scan_next(log))
		return false;
	if (!erasure_open_chunk(log->values[LOG_DATA], in, marks))
		clear_marks(marks);
	return true;
}

/*
 * Get the BATCH_ROWS marks that a chunk has now, and say if this transaction wrote that version.
 * Returns false if the chunk is gone.
 */
bool
erasure_read_marks(ChunkId id, int64 *marks, bool *ours)
{
	TableScan log;
	bool found = open_newest(&log, id, &(ByteReader){0}, marks);

	*ours = found && TransactionIdIsCurrentTransactionId(DatumGetTransactionId(slot_getsysattr(
						 log.slot, MinTransactionIdAttributeNumber, &(bool){false})));
	tables_scan_end(&log);
	return found;
}

static void
copy_layout(ByteReader *in, StringInfo out)
{
	const char *start = in->next;

	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		bytes_get_uint(in);
		bytes_take(in, 1);
	}
	bytes_put(out, start, (int) (in->next - start));
}

/* Replace the chunk that open_newest() has opened with one that has other marks. */
static void
write_marks(TableScan *log, ByteReader in, const int64 *marks)
{
	int events = DatumGetInt32(log->values[LOG_EVENTS]);
	ChunkId id = erasure_chunk_id(log);
	Datum values[LOG_COLUMNS];
	StringInfoData out;
	int count = 0;

	if (events < 0 || events > BATCH_ROWS)
		bytes_corrupt();
	for (int i = 0; i < events; i++)
		count += marks[i] != MARK_NONE;
	initStringInfo(&out);
	bytes_begin_version(&out, MARKED_VERSION);
	bytes_put_uint(&out, count);
	for (int i = 0; i < events; i++)
		if (marks[i] != MARK_NONE)
		{
			bytes_put_uint(&out, i);
			bytes_put_uint(&out, marks[i]);
		}
	copy_layout(&in, &out);
	for (int i = 0; i < events; i++)
	{
		uint64 size = bytes_get_uint(&in);
		const char *row = bytes_take(&in, size);

		size = marks[i] == MARK_SCRUBBED ? 0 : size;
		bytes_put_uint(&out, size);
		bytes_put(&out, row, (int) size);
	}

	memcpy(values, log->values, sizeof(values));
	values[LOG_DATA] = bytes_finish(&out);
	tables_delete(TABLE_LOG, 4, (int64[]){id.era, id.xid, id.source, id.chunk},
				  BTEqualStrategyNumber);
	tables_insert(TABLE_LOG, values, log->nulls);
}

static ErasedChunk
from_row(const TableScan *scan)
{
	return (ErasedChunk){{tables_scan_int(scan, ERASED_ERA), tables_scan_int(scan, ERASED_XID),
						  tables_scan_int(scan, ERASED_SOURCE),
						  tables_scan_int(scan, ERASED_CHUNK)},
						 tables_scan_int(scan, ERASED_EDITION),
						 tables_scan_int(scan, ERASED_TIME),
						 tables_scan_int(scan, ERASED_ARRIVAL),
						 tables_scan_int(scan, ERASED_HIGH)};
}

static void
unlist_chunk(ChunkId id)
{
	tables_delete(TABLE_ERASED, 4, (int64[]){id.source, id.era, id.xid, id.chunk},
				  BTEqualStrategyNumber);
}

static void
list_chunk(const ErasedChunk *chunk)
{
	unlist_chunk(chunk->id);
	tables_insert(TABLE_ERASED,
				  (Datum[]){Int64GetDatum(chunk->id.source), Int64GetDatum(chunk->id.era),
							Int64GetDatum(chunk->id.xid), Int64GetDatum(chunk->id.chunk),
							Int64GetDatum(chunk->edition), TimestampTzGetDatum(chunk->time),
							TimestampTzGetDatum(chunk->arrival), TimestampTzGetDatum(chunk->high)},
				  (bool[ERASED_COLUMNS]){0});
}

static TimestampTz
listed_time(ChunkId id)
{
	TimestampTz time;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_ERASED, SnapshotSelf);
	tables_scan_seek(&scan, 4, (int64[]){id.source, id.era, id.xid, id.chunk},
					 BTEqualStrategyNumber, ForwardScanDirection);
	time = tables_scan_next(&scan) ? from_row(&scan).time : TIME_MIN;
	tables_scan_end(&scan);
	return time;
}

/*
 * Give a mark to some positions of a chunk.  "time" is the latest of those events.  This leaves
 * copies of the chunk in the current memory context.
 */
void
erasure_mark(ChunkId id, const Bitmapset *events, int64 mark, TimestampTz time)
{
	int64 marks[BATCH_ROWS];
	TableScan log;
	ByteReader in;

	if (open_newest(&log, id, &in, marks))
	{
		for (int i = -1; (i = bms_next_member(events, i)) >= 0;)
			marks[i] = Min(marks[i], mark);
		write_marks(&log, in, marks);
	}
	tables_scan_end(&log);
	if (mark != MARK_SCRUBBED)
	{
		TimestampTz earlier = listed_time(id);

		list_chunk(&(ErasedChunk){id, mark, Max(time, earlier), TIME_MAX, TIME_MAX});
	}
}

static void
begin_list(TableScan *scan, int64 stream)
{
	tables_scan_begin(scan, TABLE_ERASED, SnapshotSelf);
	tables_scan_seek(scan, 1, &stream, BTEqualStrategyNumber, ForwardScanDirection);
}

/* Does the log of a stream have the bytes of any deleted event? */
bool
erasure_is_pending(int64 stream)
{
	TableScan scan;
	bool found;

	if (!tables_up_to_date())
		return false;
	begin_list(&scan, stream);
	found = tables_scan_next(&scan);
	tables_scan_end(&scan);
	return found;
}

/* Fill in the Placings that the cuts have.  Returns an arrival that none of them comes before. */
static TimestampTz
search_cuts(int64 stream, HTAB *placings)
{
	CutReader *cuts = cut_reader_begin(stream, SnapshotSelf, TIME_MIN);
	int64 left = hash_get_num_entries(placings);
	TimestampTz earliest = TIME_MAX;
	TimestampTz last = TIME_MIN;
	const LogTransaction *next;

	while (left > 0 && (next = cut_reader_next(cuts)) != NULL)
	{
		Placing *placing = hash_search(placings, (int64[]){next->era, next->xid}, HASH_FIND, NULL);

		last = next->arrival;
		if (placing == NULL)
			continue;
		placing->arrival = next->arrival;
		placing->high = next->time.high;
		earliest = Min(earliest, next->arrival);
		left--;
	}
	cut_reader_end(cuts);
	return left > 0 ? Min(earliest, last + 1) : earliest;
}

/*
 * Record the arrival of the listed chunks that lack it and now have a cut.  Returns a time that
 * none of those which lacked it arrives before.
 */
TimestampTz
erasure_find_arrivals(int64 stream)
{
	HASHCTL sizes = {
		.keysize = 2 * sizeof(int64), .entrysize = sizeof(Placing), .hcxt = CurrentMemoryContext};
	HTAB *placings = hash_create("stream erased transactions", 64, &sizes,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	TimestampTz earliest;
	TableScan scan;

	for (begin_list(&scan, stream); tables_scan_next(&scan);)
	{
		ErasedChunk chunk = from_row(&scan);
		int64 key[2] = {chunk.id.era, chunk.id.xid};

		if (chunk.arrival == TIME_MAX)
			((Placing *) hash_search(placings, key, HASH_ENTER, NULL))->arrival = TIME_MAX;
	}
	tables_scan_end(&scan);
	earliest = search_cuts(stream, placings);

	for (begin_list(&scan, stream); earliest != TIME_MAX && tables_scan_next(&scan);)
	{
		ErasedChunk chunk = from_row(&scan);
		const Placing *placing =
			hash_search(placings, (int64[]){chunk.id.era, chunk.id.xid}, HASH_FIND, NULL);

		if (chunk.arrival != TIME_MAX || placing->arrival == TIME_MAX)
			continue;
		chunk.arrival = placing->arrival;
		chunk.high = placing->high;
		list_chunk(&chunk);
	}
	tables_scan_end(&scan);
	hash_destroy(placings);
	return earliest;
}

static void
scrub_chunk(ChunkId id)
{
	int64 marks[BATCH_ROWS];
	TableScan log;
	ByteReader in;

	if (open_newest(&log, id, &in, marks))
	{
		for (int i = 0; i < BATCH_ROWS; i++)
			marks[i] = marks[i] != MARK_NONE ? MARK_SCRUBBED : MARK_NONE;
		write_marks(&log, in, marks);
	}
	tables_scan_end(&log);
	unlist_chunk(id);
}

/*
 * Remove the bytes of the marked events from those listed chunks that no reader needs, and subtract
 * the chunks from *budget.  Returns whether a chunk that is left still waits for its cut.
 */
bool
erasure_scrub(int64 stream, ErasedChunkTest is_needed, void *arg, int *budget)
{
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream scrub", ALLOCSET_DEFAULT_SIZES);
	bool awaits_cut = false;
	int64 marks[BATCH_ROWS];
	TableScan scan;

	for (begin_list(&scan, stream); *budget > 0 && tables_scan_next(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);
		ErasedChunk chunk = from_row(&scan);

		/* A chunk that retention has removed would never get its arrival. */
		if (!is_needed(&chunk, arg) ||
			(chunk.arrival == TIME_MAX && !erasure_read_marks(chunk.id, marks, &(bool){false})))
		{
			scrub_chunk(chunk.id);
			--*budget;
		}
		else
			awaits_cut |= chunk.arrival == TIME_MAX;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
	}
	tables_scan_end(&scan);
	MemoryContextDelete(garbage);
	return awaits_cut;
}
