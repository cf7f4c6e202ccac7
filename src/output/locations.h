/*
 * locations.h
 *	  Where the rows of a view's table are.
 */
#ifndef STREAM_OUTPUT_LOCATIONS_H
#define STREAM_OUTPUT_LOCATIONS_H

#include <math.h>

#include "catalog/pg_type.h"
#include "storage/itemptr.h"

#include "dataflow/operator.h"
#include "state/rows.h"

/* The payload for one hash: the locations of the rows that have it.  Most have just one. */
typedef struct Place
{
	ItemPointerData first; /* invalid if there is none */
	RowList *more;		   /* each as the time of a row without columns; may be NULL */
} Place;

typedef struct Locations
{
	State *state;
	HeldShape *shape;
	uint64 seed;
	RowCodec *codec;
	int nkeys;
	int *keys; /* the columns that are hashed */
	KeyColumn *types;
} Locations;

extern Locations *locations_create(Operator *output, TupleDesc columns);
extern Locations *locations_create_temporary(Operator *output, TupleDesc columns);
extern uint64 locations_stamp(const Dataflow *dataflow);
extern void locations_hash(const Locations *self, Datum *const *values, bool *const *nulls,
						   int nrows, Datum *hashes);
extern void locations_add(Locations *self, StateTable *table, StateEntry *entry,
						  ItemPointerData location);
extern void locations_put(Locations *self, TimestampTz section, const Datum *values,
						  const bool *nulls, ItemPointerData location);
extern ItemPointerData locations_at(const Place *place, int64 index);
extern void locations_take(Locations *self, StateTable *table, StateEntry *entry, int64 index);
extern void locations_tidy(Locations *self, StateTable *table, StateEntry *entry);
extern void locations_encode_row(const Locations *self, const Datum *values, const bool *nulls,
								 StringInfo image);

static inline int64
locations_pack(ItemPointerData location)
{
	return (int64) ItemPointerGetBlockNumber(&location) << 16 |
		   ItemPointerGetOffsetNumber(&location);
}

static inline ItemPointerData
locations_unpack(int64 packed)
{
	ItemPointerData location;

	ItemPointerSet(&location, (BlockNumber) (packed >> 16), (OffsetNumber) packed);
	return location;
}

/* NaNs differ in bits that no dump preserves, so they all count as the same. */
static inline bool
locations_is_nan(const Locations *self, int column, Datum value)
{
	Oid type = self->codec->columns[column]->type;

	return type == FLOAT8OID ? isnan(DatumGetFloat8(value))
							 : type == FLOAT4OID && isnan(DatumGetFloat4(value));
}

static inline int64
locations_count(const Place *place)
{
	return ItemPointerIsValid(&place->first) + (place->more != NULL ? rows_count(place->more) : 0);
}

#endif
