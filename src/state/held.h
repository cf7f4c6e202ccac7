/*
 * held.h
 *	  A row that an operator holds, decoded and in one piece.
 */
#ifndef STREAM_HELD_H
#define STREAM_HELD_H

#include "codec/row.h"
#include "state/batch.h"
#include "state/key.h"

/* The NULL flags follow the values, and then what those point to. */
typedef struct Held
{
	int64 time; /* or whatever else its list is ordered by first */
	int64 note; /* the operator's own; it is stored */
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} Held;

typedef struct HeldShape
{
	int ncolumns;
	KeyColumn *types;
	RowCodec *codec;
	RowCodec *list_codec; /* for the rows of a stored RowList */
	bool by_value;
	Datum *values; /* one row, for anyone to use */
	bool *nulls;
	Datum *plain; /* for held_create() */

	/* For rows.h; the operator may set these before it makes any list. */
	int leaf_rows;
	int fanout;
	bool keeps_end;	 /* its lists are mostly appended to: see rows_store.c */
	int time_column; /* one that is never NULL, and is not stored if it equals Held.time; or -1 */
	const struct RowListMethods *methods;
	void *owner;
} HeldShape;

extern HeldShape *held_shape(TupleDesc columns);
extern Held *held_create(const HeldShape *shape, const Datum *values, const bool *nulls, int64 time,
						 MemoryContext context);
extern Held *held_from_batch(const HeldShape *shape, const Batch *batch, int row, int64 time,
							 MemoryContext context);
extern Held *held_copy(const HeldShape *shape, const Held *row, MemoryContext context);
extern int64 held_hash(const HeldShape *shape, const Datum *values, const bool *nulls);
extern bool held_is_same(const HeldShape *shape, const Held *row, const Datum *values,
						 const bool *nulls);
extern int held_compare_stored(const HeldShape *shape, int ncolumns, const Held *a, const Held *b);

static inline bool *
held_nulls(const HeldShape *shape, const Held *row)
{
	return (bool *) (row->values + shape->ncolumns);
}

/* Copy a row's values, or for a NULL row make them all NULL. */
static inline void
held_load(const HeldShape *shape, const Held *row, Datum *values, bool *nulls)
{
	for (int i = 0; i < shape->ncolumns; i++)
	{
		values[i] = row != NULL ? row->values[i] : (Datum) 0;
		nulls[i] = row == NULL || held_nulls(shape, row)[i];
	}
}

#endif
