/*
 * arrangement.h
 *	  The rows of one input of a join, by key.
 */
#ifndef STREAM_ARRANGEMENT_H
#define STREAM_ARRANGEMENT_H

#include "state/count.h"
#include "state/rows.h"

/* Columns of a join's two inputs that a strict and hashable operator must find equal */
typedef struct JoinKey
{
	int columns[2]; /* by input: 0 is the left one, 1 the right */
	Oid opno;
	Oid collation;
} JoinKey;

/*
 * The rows that have one key are a group: the payload of an entry, which is a RowList.  Groups
 * last as entries do.
 */
typedef struct Arrangement
{
	State *state; /* the operator attaches it */
	HeldShape *shape;
	int input;
	bool only_grows; /* no row ever leaves */
	const JoinKey *keys;
	int *widths[2];		/* by input and key: that of an integer which is kept as a bigint, or 0 */
	KeyColumn *probing; /* for the other input's keys */
} Arrangement;

extern Arrangement *arrangement_create(TupleDesc *columns, int input, const JoinKey *keys,
									   int nkeys, bool only_grows);
extern Sharding arrangement_sharding(const Arrangement *self);
extern Datum *arrangement_widen(Datum *values, int count, int width);
extern void arrangement_probe(const Arrangement *self, StateTable *table, const Batch *other,
							  RowList **groups);
extern void arrangement_touch(const Arrangement *self, StateTable *table, const Batch *batch,
							  RowList **groups);
extern Held *arrangement_change(const Arrangement *self, StateTable *table, RowList *group,
								const Batch *batch, int row, int64 matches);
extern int64 arrangement_count_match(StateTable *table, RowList *group, int64 index, int32 weight);
extern void arrangement_tidy(StateTable *table, RowList **groups, int count);

/* A row's note has its copies, and above them its matches in the other input. */
static inline int64
arranged_copies(const Held *row)
{
	return (uint32) row->note;
}

static inline int64
arranged_matches(const Held *row)
{
	return row->note >> 32;
}

#endif
