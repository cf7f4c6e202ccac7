/*
 * read.c
 *	  Reading a transaction's events from the log.
 *
 * Events come a chunk at a time, in the order of insertion, and last until
 * the next call.  They point into the pinned buffer, unless the chunk was
 * written before the stream's columns last changed and has to be rearranged.
 * A reader that pays much for each batch can have several chunks copied into one.
 *
 * The events that are not in the stream's edition are left out, so ordinals may have gaps.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "log/erasure.h"
#include "log/read.h"
#include "log/tid_hint.h"

/* A gathered batch should still be in the cache when it is decoded. */
#define GATHERED_BYTES (256 * 1024)

struct LogReader
{
	const StreamDef *stream;
	TableScan scan;
	MemoryContext chunk_context;
	LogTransaction transaction;
	int64 next_event;
	int64 end_event; /* where to stop */
	int untaken;	 /* the events of the scan's chunk, if it has yet to be unpacked */
	bool hinted;	 /* a TID hint has put the scan on the transaction's only chunk */
	bool lacked;	 /* see log_reader_lacked_columns() */
	TimestampTz from;
	TimestampTz through;
	Event events[BATCH_ROWS];
	int64 marks[BATCH_ROWS]; /* of the chunk that is being unpacked, if it has any */
};

/* Room for any integer as a bigint or a numeric */
#define MOST_WIDENED_BYTES 32

/* The columns of a chunk whose layout is not the stream's present one */
typedef struct OldLayout
{
	int ncolumns;
	int nplaced; /* how many of them the stream still has */
	uint8 *tags;
	int *widths;
	int *places; /* each one's column in the stream now, or -1 */
} OldLayout;

LogReader *
log_reader_begin(const StreamDef *stream, Snapshot snapshot)
{
	LogReader *reader = palloc(sizeof(LogReader));

	reader->stream = stream;
	reader->untaken = 0;
	reader->chunk_context =
		AllocSetContextCreate(CurrentMemoryContext, "stream chunk", ALLOCSET_DEFAULT_SIZES);
	reader->next_event = reader->end_event = 0;
	reader->lacked = false;
	tables_scan_begin(&reader->scan, TABLE_LOG, snapshot);
	return reader;
}

/* Begin on those events of a transaction whose time lies within two bounds. */
void
log_reader_seek(LogReader *reader, const LogTransaction *transaction, TimestampTz from,
				TimestampTz through)
{
	reader->transaction = *transaction;
	reader->next_event = transaction->first_event;
	reader->end_event = transaction->first_event + transaction->events;
	reader->untaken = 0;
	reader->from = from;
	reader->through = through;
	if (transaction->events == 0 || reader->end_event <= reader->stream->edition.first_event ||
		transaction->max_time < from || transaction->min_time > through)
		reader->end_event = reader->next_event;
	else if (!(reader->hinted = tid_hint_fetch(&reader->scan, transaction, reader->stream->id)))
		tables_scan_seek(&reader->scan, 3,
						 (int64[]){transaction->era, transaction->xid, reader->stream->id},
						 BTEqualStrategyNumber, ForwardScanDirection);
}

/* The same for only some of the transaction's chunks */
void
log_reader_seek_range(LogReader *reader, const LogTransaction *transaction, ChunkRange range,
					  TimestampTz from, TimestampTz through)
{
	reader->transaction = *transaction;
	reader->next_event = range.first_event;
	reader->end_event = range.next_event;
	reader->untaken = 0;
	reader->hinted = false;
	reader->from = from;
	reader->through = through;
	tables_scan_seek(
		&reader->scan, 4,
		(int64[]){transaction->era, transaction->xid, reader->stream->id, range.first_chunk},
		BTGreaterEqualStrategyNumber, ForwardScanDirection);
}

/*
 * Begin on a transaction's events from a chunk on.  first_event is the ordinal of that chunk's
 * first event.
 */
void
log_reader_seek_chunk(LogReader *reader, const LogTransaction *transaction, int64 chunk,
					  int64 first_event)
{
	ChunkRange rest = {chunk, first_event, transaction->first_event + transaction->events};

	log_reader_seek_range(reader, transaction, rest, TIME_MIN, TIME_MAX);
}

/* The number of the chunk that the last events came from */
int64
log_reader_chunk(const LogReader *reader)
{
	return tables_scan_int(&reader->scan, LOG_CHUNK);
}

/* Where one of the events is that log_reader_next() has just returned */
Locator
log_reader_locate(const LogReader *reader, const Event *event)
{
	int64 first = reader->next_event - DatumGetInt32(reader->scan.values[LOG_EVENTS]);

	return (Locator){reader->scan.slot->tts_tid, (int) (event->at.ordinal - first)};
}

/* Step over the chunk's layout, and return it unless it is the present one. */
static OldLayout *
read_layout(const StreamDef *stream, ByteReader *in)
{
	OldLayout *layout;
	uint64 ncolumns;

	if (in->end - in->next >= stream->layout.len &&
		memcmp(in->next, stream->layout.data, stream->layout.len) == 0)
	{
		in->next += stream->layout.len;
		return NULL;
	}

	if ((ncolumns = bytes_get_uint(in)) > MaxHeapAttributeNumber)
		bytes_corrupt();
	layout = palloc(sizeof(OldLayout));
	layout->ncolumns = (int) ncolumns;
	layout->nplaced = 0;
	layout->tags = palloc(ncolumns);
	layout->widths = palloc(ncolumns * sizeof(int));
	layout->places = palloc(ncolumns * sizeof(int));
	for (int i = 0; i < layout->ncolumns; i++)
	{
		int64 id = (int64) bytes_get_uint(in);
		uint8 tag = (uint8) *bytes_take(in, 1);
		int place = stream->columns->natts - 1;

		while (place >= 0 && stream->column_ids[place] != id)
			place--;
		if (place >= 0 && stream->codec->columns[place]->tag != tag &&
			!value_tag_widens(tag, stream->codec->columns[place]))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("stored events of stream \"%s\" have another type in column \"%s\"",
						   get_rel_name(stream->relid),
						   NameStr(TupleDescAttr(stream->columns, place)->attname)));
		layout->tags[i] = tag;
		layout->widths[i] = value_tag_width(tag);
		layout->places[i] = place;
		layout->nplaced += place >= 0;
	}
	return layout;
}

/* A stored value, in the form that it has now that its column may have been widened */
static ByteReader
widen_value(ValueCodec *codec, uint8 tag, ByteReader value)
{
	StringInfoData wide;

	if (tag == codec->tag || bytes_done(&value) || value_tag_width(tag) == 0)
		return value;
	wide = (StringInfoData){palloc(MOST_WIDENED_BYTES), 0, MOST_WIDENED_BYTES};
	value_encode(codec, value_decode_narrower(codec, tag, &value), &wide);
	return (ByteReader){wide.data, wide.data + wide.len};
}

/* Rewrite an event from an old layout into the stream's present one. */
static void
rearrange(const StreamDef *stream, const OldLayout *layout, Event *event)
{
	ByteReader in = event_row(event);
	const char *bitmap = bytes_take(&in, (layout->ncolumns + 7) / 8);
	Size size = stream->columns->natts * sizeof(ByteReader);
	ByteReader *values = memcpy(palloc(size), stream->missing, size);
	StringInfoData row;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		const char *start = in.next;

		if (!row_is_null(bitmap, i))
			value_skip(layout->widths[i], &in);
		if (layout->places[i] >= 0)
			values[layout->places[i]] = widen_value(stream->codec->columns[layout->places[i]],
													layout->tags[i], (ByteReader){start, in.next});
	}

	initStringInfo(&row);
	row_begin(stream->codec, &row);
	for (int i = 0; i < stream->columns->natts; i++)
	{
		if (bytes_done(&values[i]))
			row_set_null(row.data, i);
		else
			bytes_put(&row, values[i].next, (int) (values[i].end - values[i].next));
	}

	/* Any weight follows. */
	bytes_put(&row, in.next, (int) (in.end - in.next));
	event->data = row.data;
	event->size = row.len;
}

static TimestampTz
event_time(const LogReader *reader, const Event *event)
{
	const StreamDef *stream = reader->stream;
	const RowCodec *codec = stream->codec;
	int column = stream->time_column;
	Datum value;
	bool isnull;

	if (column < codec->nscalars && row_is_regular(codec, event_row(event)))
		return streamdef_time(stream, value_fetch_scalar(event->data + codec->offsets[column],
														 codec->columns[column]->width));
	value = row_decode_column(codec, event_row(event), column, &isnull);
	if (isnull)
		bytes_corrupt();
	return streamdef_time(stream, value);
}

/*
 * Append the wanted events of the scan's chunk to the "count" in reader->events, and return the
 * new count.  "marked" says whether reader->marks applies.
 */
static int
unpack_chunk(LogReader *reader, ByteReader in, bool marked, int count, bool by_arrival)
{
	Edition edition = reader->stream->edition;
	int64 last_mark = edition.number != 0 ? edition.number : MARK_NONE - 1;
	TimestampTz arrival = reader->transaction.arrival;
	OldLayout *layout = read_layout(reader->stream, &in);
	int64 end = reader->next_event;
	int64 first = end - reader->untaken;

	reader->lacked |= layout != NULL && layout->nplaced < reader->stream->columns->natts;
	for (int64 ordinal = first; ordinal < end; ordinal++)
	{
		Event *event = &reader->events[count];
		uint64 size = bytes_get_uint(&in);

		event->data = bytes_take(&in, size);
		event->size = (uint32) size;
		if (unlikely(ordinal < edition.first_event ||
					 (marked && reader->marks[ordinal - first] <= last_mark)))
			continue;

		/* A view that still has a deleted event must not put it back in stream.rejects. */
		event->rejected = marked && reader->marks[ordinal - first] != MARK_NONE;
		if (unlikely(layout != NULL))
			rearrange(reader->stream, layout, event);
		event->at = (Position){by_arrival ? arrival : event_time(reader, event), ordinal};
		count += event->at.time >= reader->from && event->at.time <= reader->through;
	}
	reader->untaken = 0;
	return count;
}

static bool
is_last_chunk(const LogReader *reader)
{
	return reader->next_event >= reader->end_event;
}

/*
 * The transaction's chunks have run out before its events.  Version 0.1 could add up a
 * prepared transaction's chunks twice, and then they hold exactly half of the events and
 * half of the bytes that the cut records; see README.  Anything else is a loss.
 */
static void
check_counted_twice(LogReader *reader)
{
	const LogTransaction *transaction = &reader->transaction;
	TableScan *scan = &reader->scan;
	int64 events = 0;
	int64 bytes = 0;
	bool resized = false;

	tables_scan_seek(scan, 3, (int64[]){transaction->era, transaction->xid, reader->stream->id},
					 BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(scan))
	{
		events += DatumGetInt32(scan->values[LOG_EVENTS]);
		bytes += (int64) toast_raw_datum_size(scan->values[LOG_DATA]);
		resized |= erasure_open_chunk(scan->values[LOG_DATA], &(ByteReader){0}, NULL);
	}
	if (2 * events != transaction->events || (!resized && 2 * bytes != transaction->bytes))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("events are missing from the log of \"%s\"",
					   get_rel_name(reader->stream->relid)));
}

/* Move the scan to a chunk that may have events within the time bounds.  False at the end. */
static bool
find_chunk(LogReader *reader)
{
	TableScan *scan = &reader->scan;

	while (reader->untaken == 0 && !is_last_chunk(reader))
	{
		int nevents;

		if (reader->hinted ? reader->next_event > reader->transaction.first_event
						   : !tables_scan_next(scan))
		{
			check_counted_twice(reader);
			reader->next_event = reader->end_event;
			break;
		}
		nevents = DatumGetInt32(scan->values[LOG_EVENTS]);
		if (nevents < 0 || nevents > BATCH_ROWS)
			bytes_corrupt();
		reader->next_event += nevents;

		if (scan->nulls[LOG_MIN_TIME] || (tables_scan_int(scan, LOG_MAX_TIME) >= reader->from &&
										  tables_scan_int(scan, LOG_MIN_TIME) <= reader->through))
			reader->untaken = nevents;
	}
	return reader->untaken > 0;
}

/* Pass over the next chunk that has events, and describe it.  False at the end. */
bool
log_reader_skip(LogReader *reader, ChunkSummary *summary)
{
	const TableScan *scan = &reader->scan;

	if (!find_chunk(reader))
		return false;
	*summary = (ChunkSummary){.range = {log_reader_chunk(reader),
										reader->next_event - reader->untaken, reader->next_event},
							  .min_time = tables_scan_int(scan, LOG_MIN_TIME),
							  .max_time = tables_scan_int(scan, LOG_MAX_TIME),
							  .bytes = (int64) toast_raw_datum_size(scan->values[LOG_DATA])};
	reader->untaken = 0;
	return true;
}

/*
 * Return the number of events in the next chunk, and point *events at them; 0 at the end of the
 * transaction.
 */
int
log_reader_next(LogReader *reader, Event **events)
{
	int count = 0;

	*events = reader->events;
	while (count == 0 && find_chunk(reader))
	{
		MemoryContext caller;
		ByteReader in;
		bool marked;

		MemoryContextReset(reader->chunk_context);
		caller = MemoryContextSwitchTo(reader->chunk_context);
		marked = erasure_open_chunk(reader->scan.values[LOG_DATA], &in, reader->marks);
		bytes_prefetch(in);
		count = unpack_chunk(reader, in, marked, 0, !streamdef_has_event_time(reader->stream));
		MemoryContextSwitchTo(caller);
	}
	return count;
}

/*
 * Like log_reader_next(), but return as many chunks as fit in a batch.  Each event's time is its
 * arrival, even if the stream has event time.
 */
int
log_reader_gather(LogReader *reader, Event **events)
{
	Size gathered = 0;
	int count = 0;

	*events = reader->events;
	MemoryContextReset(reader->chunk_context);
	while ((count == 0 || gathered < GATHERED_BYTES) && find_chunk(reader) &&
		   count + reader->untaken <= BATCH_ROWS)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->chunk_context);
		ByteReader in;
		bool marked = erasure_open_chunk(reader->scan.values[LOG_DATA], &in, reader->marks);
		Size size = in.end - in.next;

		/* Copy the chunk if another may follow, since the scan then unpins this buffer. */
		if ((gathered += size) < GATHERED_BYTES && !is_last_chunk(reader))
		{
			in.next = memcpy(palloc(size), in.next, size);
			in.end = in.next + size;
		}
		count = unpack_chunk(reader, in, marked, count, true);
		MemoryContextSwitchTo(caller);
	}
	return count;
}

/* Was any chunk that has been read since the last call written without one of the columns? */
bool
log_reader_lacked_columns(LogReader *reader)
{
	bool lacked = reader->lacked;

	reader->lacked = false;
	return lacked;
}

void
log_reader_end(LogReader *reader)
{
	tables_scan_end(&reader->scan);
	MemoryContextDelete(reader->chunk_context);
	pfree(reader);
}

/* Given a layout and then one row in it, return the row in the stream's present layout. */
ByteReader
log_read_lone_row(const StreamDef *stream, ByteReader in)
{
	OldLayout *layout = read_layout(stream, &in);
	Event event = {.data = in.next, .size = (uint32) (in.end - in.next)};

	if (layout != NULL)
		rearrange(stream, layout, &event);
	return event_row(&event);
}
