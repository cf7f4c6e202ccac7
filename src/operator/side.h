/*
 * side.h
 *	  The rows of one input of a join, by key.
 */
#ifndef STREAM_SIDE_H
#define STREAM_SIDE_H

#include "operator/operator.h"
#include "state/count.h"

/* The rows that have the same key form a list, which is their group. */
typedef struct SideRow
{
	struct SideRow *chain; /* in its bucket, or among the free */
	struct SideRow *next;
	struct SideRow *previous;
	uint32 hash;
	uint32 count;	/* its copies */
	uint32 matches; /* in the other input; for the operator to keep */
	uint32 size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} SideRow;

/* How the rows of a join's two inputs are stored, and their keys compared */
typedef struct SideFormat
{
	const JoinNode *plan;
	RowCodec *codecs[2];
	struct KeyTest *tests;
} SideFormat;

/* The key of a row in a batch */
typedef struct SideProbe
{
	const Batch *batch;
	int input;
	int row;
	uint32 hash;
} SideProbe;

typedef struct Side Side;

extern SideFormat *side_format(const JoinNode *plan);
extern bool side_hash(const SideFormat *format, SideProbe *probe);
extern Side *side_create(const SideFormat *format, int input, MemoryContext context);
extern void side_prefetch(const Side *side, uint32 hash);
extern void side_prefetch_row(const Side *side, uint32 hash);
extern SideRow *side_group(const Side *side, const SideProbe *probe);
extern void side_change(Side *side, const SideProbe *probe, const StringInfoData *row,
						int64 matches);
extern void side_overflow(void) pg_attribute_cold pg_attribute_noreturn();

/* A row gains or loses a match in the other input.  Returns how many it then has. */
static inline int64
side_count_match(SideRow *row, int32 weight)
{
	int64 matches = row->matches;

	if (unlikely(count_add_weight(&matches, weight, "a join") > PG_INT32_MAX))
		side_overflow();
	return row->matches = (uint32) matches;
}

#endif
