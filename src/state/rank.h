/*
 * rank.h
 *	  A bigint that sorts as a value does, for the types that have one.
 *
 * A RowList that has ranks for times can be searched without fetching rows to compare.
 */
#ifndef STREAM_RANK_H
#define STREAM_RANK_H

#include <math.h>

#include "catalog/pg_type.h"

typedef struct Ranker
{
	Oid type; /* InvalidOid if the order has no ranks, and all are 0 */
	bool descending;
} Ranker;

extern bool rank_exists(Oid type);
extern Ranker rank_prepare(Oid type, Oid sort_operator);

/* A double's bits order as it does, once a negative one's are turned over. */
static inline int64
rank_flip(int64 bits)
{
	return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

static inline int64
rank_of_float(double value)
{
	int64 bits;

	memcpy(&bits, &value, sizeof(bits));
	return isnan(value) ? PG_INT64_MAX : rank_flip(bits);
}

/* Equal values have the same rank, except that -0 is just below 0. */
static inline int64
rank_of(Ranker ranker, Datum value)
{
	int64 rank;

	switch (ranker.type)
	{
		case InvalidOid:
			return 0;
		case INT2OID:
			rank = DatumGetInt16(value);
			break;
		case INT4OID:
		case DATEOID:
			rank = DatumGetInt32(value);
			break;
		case FLOAT4OID:
			rank = rank_of_float(DatumGetFloat4(value));
			break;
		case FLOAT8OID:
			rank = rank_of_float(DatumGetFloat8(value));
			break;
		default:
			rank = DatumGetInt64(value);
			break;
	}
	return ranker.descending ? ~rank : rank;
}

#endif
