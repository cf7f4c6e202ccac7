/*
 * hash_join.h
 *	  What all joins share: keeping both inputs, and finding a row's matches.
 */
#ifndef STREAM_HASH_JOIN_H
#define STREAM_HASH_JOIN_H

#include "dataflow/operator.h"
#include "state/arrangement.h"

typedef struct HashJoiner
{
	Operator base;
	const JoinNode *plan;
	Arrangement *arrangements[2];
	struct Candidates *candidates;

	/* For the batch in hand.  hash_join_make_room() may move the groups. */
	const Batch *batch;
	StateTable *tables[2];
	RowList *own[BATCH_ROWS];	 /* each row's group in its own input, */
	RowList *others[BATCH_ROWS]; /* and in the other or NULL */
	List *gone;					 /* rows that have left, to which the output may still point */

	/* The columns of both inputs, and a boolean.  An output row is a prefix of these. */
	Datum *values;
	bool *nulls;
	Batch *output;
} HashJoiner;

/*
 * For each row of the batch: "pair" with the index of each match, and then "done" with their
 * number
 */
typedef struct HashJoinMethods
{
	void (*pair)(HashJoiner *self, int row, int64 index);
	void (*done)(HashJoiner *self, int row, int64 matches);
} HashJoinMethods;

extern HashJoiner *hash_join_create(Dataflow *dataflow, const PlanNode *node,
									const OperatorMethods *methods);
extern void hash_join_begin(HashJoiner *self, const Batch *batch);
extern void hash_join_end(HashJoiner *self);
extern void hash_join_all(HashJoiner *self, const Batch *batch, const HashJoinMethods *methods);
extern void hash_join_advance(Operator *base, Watermark mark);
extern void hash_join_replay(Operator *base);

extern void hash_join_load_row(HashJoiner *self, int row);
extern void hash_join_load(HashJoiner *self, int input, const Held *row);
extern int64 hash_join_count_match(HashJoiner *self, int row, int64 index);
extern void hash_join_store(HashJoiner *self, int row, int64 matches);
extern void hash_join_emit(HashJoiner *self, int64 copies);
extern void hash_join_make_room(HashJoiner *self);

static inline int64
hash_join_count_others(const HashJoiner *self, int row)
{
	return self->others[row] != NULL ? rows_count(self->others[row]) : 0;
}

#endif
