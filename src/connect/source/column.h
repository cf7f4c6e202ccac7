/*
 * column.h
 *	  Making a value for a column of a source's target.
 */
#ifndef STREAM_CONNECT_SOURCE_COLUMN_H
#define STREAM_CONNECT_SOURCE_COLUMN_H

#include "nodes/execnodes.h"
#include "pgtime.h"

#include "connect/source/field.h"
#include "connect/source/message.h"
#include "connect/source/options.h"
#include "ingest/copy/literal.h"

/* Where a column's values come from */
typedef enum Origin
{
	ORIGIN_VALUE, /* the message's, as its format says */
	ORIGIN_KEY,
	ORIGIN_PARTITION,
	ORIGIN_OFFSET,
	ORIGIN_TIME,
	ORIGIN_HEADERS
} Origin;

typedef struct Column
{
	const char *name;
	int name_size;
	int index; /* in the target's TupleDesc */
	Origin origin;
	Oid type;
	int32 typmod;
	Oid base_type; /* these two differ from the last for a domain */
	int32 base_typmod;
	bool is_time;		/* a timestamp or a date */
	bool is_json;		/* json or jsonb */
	bool is_structured; /* an array or a composite */
	pg_tz *zone;		/* in which an instant becomes a local time or a date; NULL for UTC */
	Expr *default_value;
	struct Column *element; /* of an array, or NULL */

	/* These are for column.c. */
	LiteralReader quick;
	FmgrInfo input;
	Oid input_parameter;
	void *domain_cache;
	struct Populator *populator;
} Column;

extern Column *column_make(Relation rel, int index);

/* Each of these returns a value that has passed the constraints of any domain. */
extern NullableDatum column_read(Column *self, Field field, EpochUnit epoch);
extern NullableDatum column_read_bytes(Column *self, const char *bytes, int size, EpochUnit epoch);
extern NullableDatum column_of_elements(Column *self, Datum *values, bool *nulls, int count);
extern NullableDatum column_read_origin(Column *self, const Message *message);

/* Two ways to show any bytes */
extern char *column_text(const char *bytes, int size);
extern char *column_hex(const char *bytes, int size);

#endif
