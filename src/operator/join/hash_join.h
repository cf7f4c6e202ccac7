/*
 * hash_join.h
 *	  What all joins share: keeping both inputs, and finding a row's matches.
 */
#ifndef STREAM_OPERATOR_JOIN_HASH_JOIN_H
#define STREAM_OPERATOR_JOIN_HASH_JOIN_H

#include "dataflow/operator.h"
#include "state/arrangement.h"

typedef struct HashJoiner
{
	Operator base;
	const JoinNode *plan;
	ArrangementFormat *format;
	State *sections; /* one keyless entry in each, whose payload is its two Arrangements */
	struct Candidates *candidates;

	/* For the batch in hand */
	Arrangement **arrangements;
	ArrangementProbe probes[BATCH_ROWS]; /* "batch" is NULL where the key has a NULL */

	/* The columns of both inputs, and a boolean.  An output row is a prefix of these. */
	Datum *values;
	bool *nulls;
	StringInfoData encoded;
	Batch *output;
} HashJoiner;

/* For each row of a batch: "pair" with each match, and then "done" with their number */
typedef struct HashJoinMethods
{
	void (*pair)(HashJoiner *self, const Batch *batch, int row, ArrangedRow *other);
	void (*done)(HashJoiner *self, const Batch *batch, int row, int64 matches);
} HashJoinMethods;

extern HashJoiner *hash_join_create(Dataflow *dataflow, const PlanNode *node,
									const OperatorMethods *methods);
extern void hash_join_begin(HashJoiner *self, const Batch *batch);
extern void hash_join_all(HashJoiner *self, const Batch *batch, const HashJoinMethods *methods);
extern void hash_join_advance(Operator *base, TimestampTz clock);

extern void hash_join_load_row(HashJoiner *self, const Batch *batch, int row);
extern void hash_join_load(HashJoiner *self, int input, const ArrangedRow *row);
extern void hash_join_store(HashJoiner *self, int row, int64 matches);
extern void hash_join_emit(HashJoiner *self, int64 copies);
extern void hash_join_make_room(HashJoiner *self);

#endif
