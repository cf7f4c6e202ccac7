/*
 * arrangement.h
 *	  The rows of one input of a join, by key.
 */
#ifndef STREAM_STATE_ARRANGEMENT_H
#define STREAM_STATE_ARRANGEMENT_H

#include "state/batch.h"
#include "state/count.h"

/* The rows that have the same key form a list, which is their group. */
typedef struct ArrangedRow
{
	struct ArrangedRow *chain; /* in its bucket, or among the free */
	struct ArrangedRow *next;
	struct ArrangedRow *previous;
	uint32 hash;
	uint32 count;	/* its copies */
	uint32 matches; /* in the other input; for the operator to keep */
	uint32 size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} ArrangedRow;

/* How the rows of a join's two inputs are stored, and their keys compared */
typedef struct ArrangementFormat
{
	RowCodec *codecs[2]; /* by input: 0 is the left one, 1 the right */
	int nkeys;
	struct KeyTest *tests;
} ArrangementFormat;

/* The key of a row in a batch */
typedef struct ArrangementProbe
{
	const Batch *batch;
	int input;
	int row;
	uint32 hash;
} ArrangementProbe;

typedef struct Arrangement Arrangement;

extern ArrangementFormat *arrangement_format(TupleDesc left, TupleDesc right, int nkeys);
extern void arrangement_set_key(ArrangementFormat *format, int key, const int *columns, Oid opno,
								Oid collation);
extern bool arrangement_hash(const ArrangementFormat *format, ArrangementProbe *probe);
extern Arrangement *arrangement_create(const ArrangementFormat *format, int input, bool only_grows,
									   MemoryContext context);
extern void arrangement_prefetch(const Arrangement *self, uint32 hash);
extern void arrangement_prefetch_row(const Arrangement *self, uint32 hash);
extern ArrangedRow *arrangement_group(const Arrangement *self, const ArrangementProbe *probe);
extern void arrangement_change(Arrangement *self, const ArrangementProbe *probe,
							   const StringInfoData *row, int64 matches);
extern void arrangement_overflow(void) pg_attribute_cold pg_attribute_noreturn();

/* A row gains or loses a match in the other input.  Returns how many it then has. */
static inline int64
arrangement_count_match(ArrangedRow *row, int32 weight)
{
	int64 matches = row->matches;

	if (unlikely(count_add_weight(&matches, weight, "a join") > PG_INT32_MAX))
		arrangement_overflow();
	return row->matches = (uint32) matches;
}

#endif
