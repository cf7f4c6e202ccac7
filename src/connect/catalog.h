/*
 * catalog.h
 *	  The extension's own tables, in schema stream_connect.
 */
#ifndef STREAM_CONNECT_CATALOG_H
#define STREAM_CONNECT_CATALOG_H

#include "executor/spi.h"

#define CATALOG_MAX_ARGUMENTS 12

/* A statement on those tables.  Declare it static, since it keeps its plan. */
typedef struct CatalogQuery
{
	const char *sql;
	Oid types[CATALOG_MAX_ARGUMENTS]; /* of its parameters */
	SPIPlanPtr plan;
} CatalogQuery;

typedef struct CatalogRow
{
	Datum *values;
	bool *nulls;
} CatalogRow;

/* A row of stream_connect.connector */
typedef struct ConnectorState
{
	bool paused;
	bool failed;
	int64 changes; /* counts the ALTER statements */
	int64 messages;
	int attempts; /* that have ended in a transient error since the last progress */
	TimestampTz retry_at;
	const char *last_error; /* or NULL */
	TimestampTz since;		/* when it was paused, or its trouble began */
} ConnectorState;

/*
 * Run a statement as the tables' owner, under the latest snapshot, and return its CatalogRows in
 * the current memory context.  "nulls" is as for SPI, and may be NULL.
 */
extern List *catalog_run(CatalogQuery *query, Datum *arguments, const char *nulls);

extern ConnectorState catalog_read_state(Oid id);
extern void catalog_write_state(Oid id, const ConnectorState *state);
extern void catalog_forget_state(Oid id);

#endif
