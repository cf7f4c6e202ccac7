/*
 * place.c
 *	  A sink's place and epoch.
 *
 * The place is that of a named consumer, so that retention waits for it whether or not this
 * library is loaded.  The consumer is open to stream.read and stream.drop_consumer, so "sent"
 * repeats its place here, and a difference shows that messages may have been skipped.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "connect/catalog.h"
#include "connect/sink/place.h"

#define UNIX_EPOCH_TO_OURS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

SinkHome
sink_home(Oid connector)
{
	return (SinkHome){(int64) GetSystemIdentifier(), GetWALInsertionTimeLine(), MyDatabaseId,
					  connector};
}

/*
 * Make this copy of the database the sink's home.  An epoch is a time in microseconds since 1970,
 * because a counter would give the same number in two copies.  It fits a JSON reader's double.
 */
void
sink_place_begin_epoch(SinkPlace *place)
{
	place->epoch = Max(GetCurrentTimestamp() + UNIX_EPOCH_TO_OURS, place->epoch + 1);
	place->home = sink_home(place->connector);
}

/* The place is not stored until sink_place_move(). */
SinkPlace
sink_place_make(const Connector *connector, int64 source)
{
	SinkPlace place = {.connector = connector->id, .source = source};

	sink_place_begin_epoch(&place);
	snprintf(place.consumer, sizeof(place.consumer), CONSUMER_SINK_PREFIX INT64_FORMAT,
			 place.epoch);
	return place;
}

bool
sink_place_read(Oid connector, SinkPlace *place)
{
	static CatalogQuery query = {
		"SELECT source, consumer, sent, seen, seen_at, epoch, system_identifier, timeline, "
		"database, original FROM stream_connect.sink WHERE connector = $1",
		{OIDOID}};
	List *rows = catalog_run(&query, (Datum[]){ObjectIdGetDatum(connector)}, NULL);
	const Datum *values;

	if (rows == NIL)
		return false;
	values = ((const CatalogRow *) linitial(rows))->values;
	*place = (SinkPlace){.connector = connector,
						 .source = DatumGetInt64(values[0]),
						 .sent = DatumGetInt64(values[2]),
						 .seen = DatumGetInt64(values[3]),
						 .seen_at = DatumGetTimestampTz(values[4]),
						 .epoch = DatumGetInt64(values[5]),
						 .home = {DatumGetInt64(values[6]), DatumGetInt64(values[7]),
								  DatumGetObjectId(values[8]), DatumGetObjectId(values[9])}};
	text_to_cstring_buffer(DatumGetTextPP(values[1]), place->consumer, sizeof(place->consumer));
	return true;
}

void
sink_place_write(const SinkPlace *place)
{
	static CatalogQuery query = {
		"INSERT INTO stream_connect.sink VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) "
		"ON CONFLICT (connector) DO UPDATE SET (sent, seen, seen_at, epoch, system_identifier, "
		"timeline, database, original) = ($4, $5, $6, $7, $8, $9, $10, $11)",
		{OIDOID, INT8OID, TEXTOID, INT8OID, INT8OID, TIMESTAMPTZOID, INT8OID, INT8OID, INT8OID,
		 OIDOID, OIDOID}};
	Datum values[] = {ObjectIdGetDatum(place->connector),
					  Int64GetDatum(place->source),
					  CStringGetTextDatum(place->consumer),
					  Int64GetDatum(place->sent),
					  Int64GetDatum(place->seen),
					  TimestampTzGetDatum(place->seen_at),
					  Int64GetDatum(place->epoch),
					  Int64GetDatum(place->home.system_identifier),
					  Int64GetDatum(place->home.timeline),
					  ObjectIdGetDatum(place->home.database),
					  ObjectIdGetDatum(place->home.connector)};

	catalog_run(&query, values, NULL);
}

/* Lock the sink's consumer until the transaction ends.  Returns NULL if it has been dropped. */
Consumer *
sink_place_lock(const SinkPlace *place)
{
	consumer_lock(place->source, place->consumer);
	return consumer_find(place->source, place->consumer, SnapshotSelf);
}

/* Store the place, and let retention come as far as it. */
void
sink_place_move(SinkPlace *place, Oid owner, Place to)
{
	const Consumer *before = sink_place_lock(place);
	Consumer consumer = {.source = place->source,
						 .step = before != NULL ? before->step : 0,
						 .name = place->consumer,
						 .place = to};

	namestrcpy(&consumer.owner, GetUserNameFromId(owner, false));
	consumer_write(&consumer);
	place->sent = to.event;
	sink_place_write(place);
}

void
sink_place_forget(Oid connector)
{
	static CatalogQuery query = {"DELETE FROM stream_connect.sink WHERE connector = $1", {OIDOID}};
	const Consumer *consumer;
	SinkPlace place;

	if (!sink_place_read(connector, &place))
		return;
	if ((consumer = sink_place_lock(&place)) != NULL)
		consumer_remove(consumer);
	catalog_run(&query, (Datum[]){ObjectIdGetDatum(connector)}, NULL);
}
