/*
 * feed.c
 *	  Reading a stream or an appending view for a sink.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/viewdef.h"
#include "connect/sink/feed.h"
#include "log/cursor.h"
#include "log/edition.h"
#include "view/progress.h"

/* How many of a view's rows are fetched at once.  Those that do not fit the batch are wasted. */
#define FETCH_ROWS 64

static void
refuse_target(Oid relid)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is neither a stream nor a continuous view that appends",
				   get_rel_name(relid)),
			errhint("To send its changes, create a continuous view AS SELECT CHANGES(*) FROM %s, "
					"and a sink from that view.",
					quote_identifier(get_rel_name(relid))));
}

Registration
feed_find(const Connector *connector)
{
	Registration feed = {0};

	/* A foreign table that was written or altered by hand may name no relation. */
	if (get_rel_name(connector->target) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("continuous sink \"%s\" has no stream or view to send", connector->name),
				errhint("Drop the sink, and create it again."));
	if (!registry_find(connector->target, &feed) || feed.kind == KIND_TABLE)
		refuse_target(connector->target);
	return feed;
}

static void
check_name_is_free(Oid relid, const char *field)
{
	if (get_attnum(relid, field) != InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("column \"%s\" of \"%s\" has the name of a field that a sink adds", field,
					   get_rel_name(relid)),
				errhint("Rename the column, or send a derived stream that does."));
}

/* Check the columns and the owner's right to them, which can change while the sink runs. */
static void
check_columns(const Registration *feed, Oid owner, const char *key)
{
	Oid relid = feed->relation;

	if (pg_class_aclcheck(relid, owner, ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
	check_name_is_free(relid, FIELD_EPOCH);
	if (feed->kind == KIND_STREAM)
		check_name_is_free(relid, FIELD_SEQUENCE);
	if (key != NULL && get_attnum(relid, key) <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("key column \"%s\" of \"%s\" does not exist", key, get_rel_name(relid)),
				errhint("The option \"key\" names one column."));
}

/* Refuse what a sink cannot send. */
void
feed_check(const Connector *connector, const char *key)
{
	Registration feed = feed_find(connector);

	if (feed.kind == KIND_VIEW && viewdef_read(feed.definition)->output == OUTPUT_TABLE)
		refuse_target(feed.relation);
	check_columns(&feed, connector->owner, key);
}

/* The place before all that is retained */
Place
feed_beginning(const Registration *feed)
{
	Place place = PLACE_START;

	if (feed->kind == KIND_STREAM)
		place.event = edition_current(feed->id, SnapshotSelf).first_event;
	return place;
}

/* The place after all that has a number */
Place
feed_end(const Registration *feed, Snapshot snapshot)
{
	Progress progress = {.context = CurrentMemoryContext};

	if (feed->kind == KIND_STREAM)
	{
		LogTotals totals = cut_totals(feed->id, snapshot);

		return (Place){.after = totals.arrival, .event = totals.events};
	}
	progress_read(feed->id, snapshot, &progress);
	return (Place){.after = TIME_MIN, .event = progress.tally.sequence};
}

static Place
read_stream(Oid relid, Place place, const char *key, SinkBatch *batch)
{
	Relation rel = relation_open(relid, NoLock);
	const StreamDef *stream = streamdef_get(rel);
	RowEncoder *encoder = sink_batch_make_encoder(RelationGetDescr(rel), key);
	LogCursor *cursor = log_cursor_begin(stream, GetActiveSnapshot(), place, TIME_MAX);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	Datum *values = palloc(stream->table_natts * sizeof(Datum));
	bool *nulls = palloc(stream->table_natts * sizeof(bool));
	const Event *event;

	while (!sink_batch_is_full(batch) && (event = log_cursor_peek(cursor)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);
		bool is_added;

		CHECK_FOR_INTERRUPTS();
		streamdef_decode(stream, event_row(event), NULL, values, nulls);
		is_added = sink_batch_add_row(batch, encoder, event->at.ordinal + 1, values, nulls);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
		if (is_added)
			log_cursor_advance(cursor);
	}
	place = cursor->place;
	log_cursor_end(cursor);
	relation_close(rel, NoLock);
	return place;
}

/* A query applies the table's row security, which a scan of our own would not. */
static Portal
open_rows(Oid relid, int64 after)
{
	const char *table = quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
												   get_rel_name(relid));

	return SPI_cursor_open_with_args(
		NULL,
		psprintf("SELECT * FROM ONLY %s WHERE stream_seq OPERATOR(pg_catalog.>) $1 "
				 "ORDER BY stream_seq",
				 table),
		1, (Oid[]){INT8OID}, (Datum[]){Int64GetDatum(after)}, NULL, true,
		CURSOR_OPT_NO_SCROLL | CURSOR_OPT_FAST_PLAN);
}

static Place
read_view(const Registration *feed, Place place, const char *key, SinkBatch *batch)
{
	Portal rows;
	RowEncoder *encoder;
	Datum *values;
	bool *nulls;
	int sequence;
	uint64 fetched;

	SPI_connect();
	rows = open_rows(feed->relation, place.event);
	encoder = sink_batch_make_encoder(rows->tupDesc, key);
	values = palloc(rows->tupDesc->natts * sizeof(Datum));
	nulls = palloc(rows->tupDesc->natts * sizeof(bool));
	sequence = SPI_fnumber(rows->tupDesc, FIELD_SEQUENCE) - 1;
	do
	{
		SPITupleTable *table;

		SPI_cursor_fetch(rows, true, FETCH_ROWS);
		table = SPI_tuptable;
		fetched = SPI_processed;
		for (uint64 i = 0; i < fetched && !sink_batch_is_full(batch); i++)
		{
			heap_deform_tuple(table->vals[i], table->tupdesc, values, nulls);
			if (sink_batch_add_row(batch, encoder, DatumGetInt64(values[sequence]), values, nulls))
				place.event = DatumGetInt64(values[sequence]);
		}
		SPI_freetuptable(table);
	} while (fetched == FETCH_ROWS && !sink_batch_is_full(batch));
	SPI_cursor_close(rows);
	SPI_finish();

	/* Pass the rows that a policy hides, or they would count as pending for ever. */
	return sink_batch_is_full(batch) ? place : feed_end(feed, GetActiveSnapshot());
}

/*
 * Fill an empty batch with what follows a place, as the current user sees it under the active
 * snapshot.  Returns the place after the batch, which may have moved even if the batch is empty.
 */
Place
feed_read(const Registration *feed, Place place, const char *key, SinkBatch *batch)
{
	Assert(batch->count == 0);
	check_columns(feed, GetUserId(), key);
	return feed->kind == KIND_STREAM ? read_stream(feed->relation, place, key, batch)
									 : read_view(feed, place, key, batch);
}
