/*
 * group.h
 *	  The state of one group of an aggregate.
 */
#ifndef STREAM_OPERATOR_GROUP_GROUP_H
#define STREAM_OPERATOR_GROUP_GROUP_H

#include "dataflow/operator.h"

/* An aggregate's states */
#define PART_GROUPS 0
#define PART_PANES 1
#define PART_DISTINCT(item) (2 + (item))

/* These are stored. */
typedef enum Emitted
{
	EMITTED_NOTHING,
	EMITTED_ROW,
	EMITTED_UNKNOWN, /* a row whose results were not stored: see group_restore() */
	EMITTED_REJECT	 /* it has rows, but its aggregates cannot be computed */
} Emitted;

/*
 * The payload of a state entry.  If the aggregate retracts, the results last
 * emitted follow; then come the accumulators' states.
 */
typedef struct Group
{
	int64 rows;
	ItemPointerData place; /* of its row in the view's table, or invalid: see Batch.places */
	uint8 emitted;
	bool lost;	/* a merge failed, so its aggregates cannot be known */
	bool stale; /* it has changed since its results were computed */
	bool result_nulls[FLEXIBLE_ARRAY_MEMBER];
} Group;

/* The layout that all of an aggregate's groups share */
typedef struct GroupShape
{
	Operator *aggregate;
	int size;
	int results_offset; /* 0 if results are not kept */
	int count;
	Accumulator *accumulators;
	const AggregateItem **items;
	List *distincts;	/* of the accumulators that need one */
	KeyColumn *results; /* for copying and comparing them */
	bool drops_empty;	/* may a group that was never emitted go before the flush? */
	bool add_can_fail;
	bool result_can_fail;
	bool result_is_costly;
	bool depends_on_others; /* a group's results do not follow from its own accumulators */
	ValueCodec **codecs;	/* of the results */
} GroupShape;

extern const PayloadMethods group_methods; /* their owner is the shape */

extern GroupShape *group_shape(Operator *aggregate);
extern void group_add(GroupShape *shape, StateTable *table, const Batch *batch,
					  StateEntry **entries);
extern void group_expire(GroupShape *shape, TimestampTz through);
extern void group_merge(GroupShape *shape, Group *group, const Group *later, MemoryContext context);
extern Group *group_combine(GroupShape *shape, const Group *earlier, const Group *later);
extern void group_absorb(GroupShape *shape, Group *group, Group *later, StateTable *table);
extern void group_compute(GroupShape *shape, Group *group, Datum *values, bool *nulls);
extern void group_restore(GroupShape *shape, Group *group, MemoryContext context);
extern bool group_has_results(const GroupShape *shape, const Group *group, const Datum *values,
							  const bool *nulls);
extern void group_forget_results(const GroupShape *shape, Group *group);
extern void group_keep_results(const GroupShape *shape, Group *group, const Datum *values,
							   const bool *nulls, MemoryContext context);

static inline Datum *
group_results(const GroupShape *shape, const Group *group)
{
	return (Datum *) ((char *) group + shape->results_offset);
}

#endif
