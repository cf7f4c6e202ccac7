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
} KeyRows;

typedef struct TimeJoin
{
	Operator base;
	const JoinNode *plan;
	HeldShape *shapes[2];
	StateTable *table;

	/* The columns of both inputs, and a boolean.  An output row is a prefix of these. */
	Datum *values;
	bool *nulls;
	Batch *output;
} TimeJoin;

extern TimeJoin *timejoin_create(Dataflow *dataflow, const PlanNode *node,
								 const OperatorMethods *methods, Size size, bool tracks_changes);
extern void timejoin_load(TimeJoin *self, int input, const Held *row);

static inline KeyRows *
timejoin_rows(const TimeJoin *self, const StateEntry *entry)
{
	return state_payload(self->table->state, entry);
}

#endif
