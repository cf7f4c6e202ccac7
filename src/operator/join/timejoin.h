/*
 * timejoin.h
 *	  What the joins by time share: for each key, a queue of each input's rows.
 */
#ifndef STREAM_OPERATOR_JOIN_TIMEJOIN_H
#define STREAM_OPERATOR_JOIN_TIMEJOIN_H

#include "dataflow/operator.h"
#include "state/queue.h"
#include "state/timer.h"

typedef struct KeyRows
{
	Queue queues[2];
	TimestampTz marks[2]; /* the operator's own; they are stored */
	bool has_marks;
	int64 waiting; /* so many of the last left rows have not been emitted */
} KeyRows;

typedef struct TimeJoin
{
	Operator base;
	const JoinNode *plan;
	HeldShape *shapes[2];
	StateTable *table;
	int64 warm; /* see timejoin_keep_long(); or -1 */

	/* The columns of both inputs, and a boolean.  An output row is a prefix of these. */
	Datum *values;
	bool *nulls;
	Batch *output;
} TimeJoin;

extern TimeJoin *timejoin_create(Dataflow *dataflow, const PlanNode *node,
								 const OperatorMethods *methods, Size size, bool tracks_changes);
extern void timejoin_keep_long(TimeJoin *self, int64 warm);
extern void timejoin_write_behind(TimeJoin *self, StateEntry *entry, int input);
extern void timejoin_load(TimeJoin *self, int input, const Held *row);

static inline KeyRows *
timejoin_rows(const TimeJoin *self, const StateEntry *entry)
{
	return state_payload(self->table->state, entry);
}

static inline bool
timejoin_has_null_key(const TimeJoin *self, const Batch *batch, int row)
{
	for (int i = 0; i < self->plan->nkeys; i++)
		if (batch->nulls[i][row])
			return true;
	return false;
}

#endif
