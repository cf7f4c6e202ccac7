/*
 * keydef.h
 *	  A stream's PRIMARY KEY or UNIQUE constraint.
 *
 * A foreign table cannot have those, so a key is stored as a CHECK constraint that calls a marker:
 *
 *		CONSTRAINT sales_pkey CHECK (stream.key(shop, id)) NO INHERIT
 *
 * PostgreSQL then names, renames, dumps and drops it as it would a table's key, and finds it for
 * ON CONFLICT ON CONSTRAINT.  The marker returns true; src/key/ enforces the key.  Dumps contain
 * this spelling, so it is a stored format.
 */
#ifndef STREAM_CATALOG_KEYDEF_H
#define STREAM_CATALOG_KEYDEF_H

#include "utils/relcache.h"

#define MARKER_KEY "key"
#define MARKER_KEY_NULLS_NOT_DISTINCT "key_nulls_not_distinct"

typedef struct KeyAttribute
{
	AttrNumber attnum; /* in the foreign table */
	Oid type;		   /* with domains resolved */
	Oid collation;
} KeyAttribute;

typedef struct KeyDef
{
	const char *name;
	bool nulls_distinct; /* an event with a null in the key repeats no other */
	int ncolumns;
	KeyAttribute columns[FLEXIBLE_ARRAY_MEMBER];
} KeyDef;

extern KeyDef *keydef_read(Relation rel);

#endif
