/*
 * streamdef.c
 *	  A stream's definition, as read from its foreign table.
 *
 * Options are the table's FDW options.  Stable column ids and the choice of
 * the event-time column are column options, so they survive renames and the
 * renumbering of a restore.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/ready.h"
#include "catalog/streamdef.h"
#include "storage/registry.h"
#include "support/invalidate.h"
#include "timeline.h"

#define RESTORED_POLL_MILLISECONDS 50
#define RESTORED_TRIES 60

typedef struct CacheEntry
{
	Oid relid;
	bool valid;
	StreamDef *stream; /* in a memory context of its own */
} CacheEntry;

static HTAB *cache;

static void
invalidate(Oid relid)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	if (cache == NULL)
		return;
	if (OidIsValid(relid))
	{
		if ((entry = hash_search(cache, &relid, HASH_FIND, NULL)) != NULL)
			entry->valid = false;
		return;
	}
	hash_seq_init(&scan, cache);
	while ((entry = hash_seq_search(&scan)) != NULL)
		entry->valid = false;
}

void
streamdef_init(void)
{
	invalidate_listen(invalidate);
}

bool
streamdef_is_stream(Oid relid)
{
	Registration entry;

	return get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE && registry_find(relid, &entry);
}

bool
streamdef_is_time_type(Oid type)
{
	return getBaseType(type) == TIMESTAMPTZOID || streamdef_is_local_type(type);
}

/* Does it take a time zone to tell which instant a value of the type is? */
bool
streamdef_is_local_type(Oid type)
{
	type = getBaseType(type);
	return type == TIMESTAMPOID || type == DATEOID;
}

static bool
has_local_time(const StreamDef *stream)
{
	return streamdef_has_event_time(stream) &&
		   streamdef_is_local_type(TupleDescAttr(stream->columns, stream->time_column)->atttypid);
}

/* The stream's time zone, or NULL if it has none.  Version 0.1 stored no option, and used UTC. */
const char *
streamdef_zone_name(const StreamDef *stream)
{
	if (stream->options.timezone != NULL)
		return pg_get_timezone_name(stream->options.timezone);
	return has_local_time(stream) ? "UTC" : NULL;
}

/*
 * Is a value of the event-time column after an instant, however it is read?  streamdef_time()
 * takes a repeated local time for the later one, by which max_future would refuse DEFAULT now()
 * during the hour before the clocks go back.
 */
bool
streamdef_is_after(const StreamDef *stream, Datum value, TimestampTz limit)
{
	TimestampTz time = streamdef_time(stream, value);

	return time > limit &&
		   (stream->zone == NULL || time > MAX_CLOCK ||
			zone_first_instant(stream->zone->tz, streamdef_local_time(stream, value)) > limit);
}

static ByteReader
read_missing(DefElem *option)
{
	const char *digits;
	char *value;

	if (option == NULL)
		return (ByteReader){0};
	digits = defGetString(option);
	value = palloc(strlen(digits) / 2 + 1);
	return (ByteReader){value, value + hex_decode(digits, strlen(digits), value)};
}

static void
read_columns(StreamDef *stream, TupleDesc table)
{
	int count = 0;

	stream->table_natts = table->natts;
	stream->attnums = palloc(table->natts * sizeof(AttrNumber));
	for (int i = 0; i < table->natts; i++)
		if (!TupleDescAttr(table, i)->attisdropped)
			stream->attnums[count++] = (AttrNumber) (i + 1);

	stream->columns = CreateTemplateTupleDesc(count);
	stream->column_ids = palloc(count * sizeof(int));
	stream->missing = palloc(count * sizeof(ByteReader));
	stream->time_column = -1;
	for (int i = 0; i < count; i++)
	{
		List *options = GetForeignColumnOptions(stream->relid, stream->attnums[i]);
		DefElem *id = options_find(options, COLUMN_OPTION_ID);

		if (id == NULL)
			elog(ERROR, "column %d of stream %u has no id", stream->attnums[i], stream->relid);
		TupleDescCopyEntry(stream->columns, (AttrNumber) (i + 1), table, stream->attnums[i]);
		stream->column_ids[i] = pg_strtoint32(defGetString(id));
		stream->missing[i] = read_missing(options_find(options, COLUMN_OPTION_MISSING));
		if (options_find(options, COLUMN_OPTION_EVENT_TIME) != NULL &&
			streamdef_is_time_type(TupleDescAttr(stream->columns, i)->atttypid))
			stream->time_column = i;
	}
}

static void
prepare_layout(StreamDef *stream)
{
	stream->codec = row_codec_for(stream->columns);
	initStringInfo(&stream->layout);
	bytes_put_uint(&stream->layout, stream->columns->natts);
	for (int i = 0; i < stream->columns->natts; i++)
	{
		bytes_put_uint(&stream->layout, stream->column_ids[i]);
		bytes_put(&stream->layout, &stream->codec->columns[i]->tag, 1);
	}
}

/* Enough of a definition to write and read the log of a source that is not a stream */
StreamDef *
streamdef_make(int64 id, Oid relid, TupleDesc columns, int *column_ids)
{
	StreamDef *stream = palloc(sizeof(StreamDef));

	*stream = (StreamDef){
		.id = id, .relid = relid, .columns = columns, .column_ids = column_ids, .time_column = -1};
	stream->missing = palloc0(columns->natts * sizeof(ByteReader));
	prepare_layout(stream);
	return stream;
}

/*
 * Find a stream's registry entry.  A stream that was restored without the registry is registered
 * by worker/unstarted.c, a moment after the restore has ended.  So if the table looks like a
 * stream, wait a little rather than fail the first INSERT.
 */
static bool
find_registration(Relation rel, Registration *entry)
{
	Oid relid = RelationGetRelid(rel);

	for (int tries = 0; !registry_find(relid, entry); tries++)
	{
		if (tries == RESTORED_TRIES || ready_exists() != ready_is_set() ||
			MyBackendType == B_BG_WORKER || RelationGetNumberOfAttributes(rel) == 0 ||
			options_find(GetForeignColumnOptions(relid, 1), COLUMN_OPTION_ID) == NULL)
			return false;
		WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, RESTORED_POLL_MILLISECONDS,
				  PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/* Build the definition in the current memory context. */
StreamDef *
streamdef_read(Relation rel)
{
	StreamDef *stream = palloc0(sizeof(StreamDef));
	Registration entry;

	if (!find_registration(rel, &entry) || entry.kind != KIND_STREAM)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a stream", RelationGetRelationName(rel)),
				ready_exists() && !ready_is_set()
					? errhint(READY_HINT)
					: errhint("Streams are made with CREATE STREAM, inside DO LANGUAGE cql."));

	stream->id = entry.id;
	stream->relid = entry.relation;
	stream->options = options_for_stream(NULL, GetForeignTable(stream->relid)->options);
	read_columns(stream, RelationGetDescr(rel));
	stream->zone = has_local_time(stream) ? zone_get(stream->options.timezone) : NULL;
	stream->key = keydef_read(rel);
	stream->derived = registration_is_view(&entry);
	prepare_layout(stream);
	return stream;
}

/* The stream as ON ARRIVAL sees it */
const StreamDef *
streamdef_by_arrival(const StreamDef *stream)
{
	StreamDef *copy = memcpy(palloc(sizeof(StreamDef)), stream, sizeof(StreamDef));

	copy->by_arrival = streamdef_has_event_time(stream);
	copy->time_column = -1;
	return copy;
}

/* The stream as the readers of an edition see it */
const StreamDef *
streamdef_in_edition(const StreamDef *stream, Edition edition)
{
	StreamDef *copy = memcpy(palloc(sizeof(StreamDef)), stream, sizeof(StreamDef));

	copy->edition = edition;
	return copy;
}

/* The cached definition, which stays usable until the transaction ends. */
const StreamDef *
streamdef_get(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	MemoryContext context;
	MemoryContext caller;
	StreamDef *stream;
	CacheEntry *entry;
	bool found;

	if (cache == NULL)
	{
		HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("stream definitions", 16, &sizes, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(cache, &relid, HASH_FIND, NULL);
	if (entry != NULL && entry->valid)
		return entry->stream;

	context =
		AllocSetContextCreate(CurrentMemoryContext, "stream definition", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	stream = streamdef_read(rel);
	MemoryContextSwitchTo(caller);

	entry = hash_search(cache, &relid, HASH_ENTER, &found);
	if (found)
		MemoryContextSetParent(GetMemoryChunkContext(entry->stream), TopTransactionContext);
	MemoryContextSetParent(context, CacheMemoryContext);
	entry->stream = stream;
	entry->valid = true;
	return stream;
}

/* The same, for a stream that the caller has locked */
const StreamDef *
streamdef_of(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	const StreamDef *stream = streamdef_get(rel);

	table_close(rel, NoLock);
	return stream;
}

/*
 * A query that names only a stream's type takes no lock, so ALTER STREAM may commit before it
 * reads. Events still fit the row type that it knows, since a column keeps its number, a new one is
 * last, and a dropped one is NULL; but not if a column has been widened.
 */
void
streamdef_check_row_type(const StreamDef *stream, TupleDesc known)
{
	for (int i = 0; i < stream->columns->natts && stream->attnums[i] <= known->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(stream->columns, i);

		if (TupleDescAttr(known, stream->attnums[i] - 1)->atttypid != column->atttypid)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("the type of column \"%s\" of stream \"%s\" has changed",
						   NameStr(column->attname), get_rel_name(stream->relid)),
					errhint("Run the query again."));
	}
}

/*
 * Decode an event as a row of the foreign table.
 * If "wanted" is given, the columns that it leaves out are NULL.
 */
void
streamdef_decode(const StreamDef *stream, ByteReader row, const bool *wanted, Datum *values,
				 bool *nulls)
{
	const RowCodec *codec = stream->codec;
	const char *bitmap = bytes_take(&row, codec->bitmap_size);

	memset(nulls, true, stream->table_natts);
	for (int i = 0; i < codec->ncolumns; i++)
	{
		if (row_is_null(bitmap, i))
			continue;
		if (wanted != NULL && !wanted[i])
		{
			value_skip(codec->columns[i]->width, &row);
			continue;
		}
		values[stream->attnums[i] - 1] = value_decode(codec->columns[i], &row);
		nulls[stream->attnums[i] - 1] = false;
	}
}
