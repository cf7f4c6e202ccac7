/*
 * streamdef.h
 *	  A stream's definition, as read from its foreign table.
 */
#ifndef STREAM_CATALOG_STREAMDEF_H
#define STREAM_CATALOG_STREAMDEF_H

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/relcache.h"

#include "catalog/keydef.h"
#include "catalog/options.h"
#include "codec/row.h"
#include "support/zone.h"

/* Column options of the foreign table */
#define COLUMN_OPTION_ID "id"
#define COLUMN_OPTION_EVENT_TIME "event_time"
#define COLUMN_OPTION_MISSING "missing" /* an encoded value, in hexadecimal */

/* Which events a stream has between one DELETE or TRUNCATE and the next; see log/edition.c */
typedef struct Edition
{
	int64 number;	   /* from 1; or 0 to leave out every event that the snapshot sees as deleted */
	int64 first_event; /* those with a lower ordinal are truncated */
} Edition;

/* Columns are numbered from 0 here, leaving out the dropped ones. */
typedef struct StreamDef
{
	int64 id;
	Oid relid;
	StreamOptions options;
	TupleDesc columns;
	int table_natts;	 /* the foreign table's, with the dropped ones */
	AttrNumber *attnums; /* each column's number in the foreign table */
	int *column_ids;	 /* each column's name in stored data */
	int time_column;	 /* -1 if the stream runs on arrival time */
	Zone *zone;			 /* that the column's values are local to; NULL for timestamptz */
	bool by_arrival;	 /* it has event time, but is being read as if it had none */
	Edition edition;	 /* that it is being read in; zeros unless streamdef_in_edition() made it */
	bool derived;		 /* a query makes its events */
	const KeyDef *key;	 /* or NULL */
	ByteReader *missing; /* each column's value in the events that are older than it */
	RowCodec *codec;
	StringInfoData layout; /* the ids and type tags, as a chunk states them */
} StreamDef;

extern void streamdef_init(void);
extern bool streamdef_is_stream(Oid relid);
extern bool streamdef_is_time_type(Oid type);
extern bool streamdef_is_local_type(Oid type);
extern const char *streamdef_zone_name(const StreamDef *stream);
extern bool streamdef_is_after(const StreamDef *stream, Datum value, TimestampTz limit);
extern StreamDef *streamdef_read(Relation rel);
extern StreamDef *streamdef_make(int64 id, Oid relid, TupleDesc columns, int *column_ids);
extern const StreamDef *streamdef_by_arrival(const StreamDef *stream);
extern const StreamDef *streamdef_in_edition(const StreamDef *stream, Edition edition);
extern const StreamDef *streamdef_get(Relation rel);
extern const StreamDef *streamdef_of(Oid relid);
extern void streamdef_check_row_type(const StreamDef *stream, TupleDesc known);
extern void streamdef_decode(const StreamDef *stream, ByteReader row, const bool *wanted,
							 Datum *values, bool *nulls);

static inline bool
edition_equal(Edition a, Edition b)
{
	return a.number == b.number && a.first_event == b.first_event;
}

static inline bool
streamdef_has_event_time(const StreamDef *stream)
{
	return stream->time_column >= 0;
}

/* A value of the event-time column as a timestamp, which is local to stream->zone */
static inline Timestamp
streamdef_local_time(const StreamDef *stream, Datum value)
{
	int overflow;

	if (unlikely(stream->codec->columns[stream->time_column]->type == DATEOID))
		return date2timestamp_opt_overflow(DatumGetDateADT(value), &overflow);
	return DatumGetInt64(value);
}

/* A value of the event-time column as an instant */
static inline TimestampTz
streamdef_time(const StreamDef *stream, Datum value)
{
	return zone_instant(stream->zone, streamdef_local_time(stream, value));
}

#endif
