/*
 * pattern.h
 *	  What the halves of the MATCH_RECOGNIZE operator share.
 */
#ifndef STREAM_OPERATOR_SEQUENCE_PATTERN_H
#define STREAM_OPERATOR_SEQUENCE_PATTERN_H

#include "dataflow/row_order.h"
#include "operator/sequence/pattern_eval.h"
#include "state/queue.h"
#include "state/timer.h"

typedef struct Partition
{
	Queue rows; /* empty only until a row has counted */
	Threads threads;
	TimestampTz reached; /* an earlier row is late */
	int64 matches;
	bool pinned; /* a decided match still needs the rows */
} Partition;

typedef struct Match
{
	Partition *partition;
	Mapping mapping;
	int64 number;
	bool stuck; /* AFTER MATCH SKIP has nowhere to go */
} Match;

/* An output row that is to be computed */
typedef struct Due
{
	const Match *match;
	Mapping running;
	bool first; /* of its match */
} Due;

typedef struct Pattern
{
	Operator base;
	const PatternNode *plan;
	HeldShape *shape;
	RowOrder *order;
	State *state;
	StateTable *table;
	Matcher *matcher;
	MemoryContext garbage; /* of one evaluation */
	MemoryContext results; /* of one output batch */

	uint64 step;
	Evaluator *evaluator; /* for that step */

	const Batch *input;
	StateEntry *entries[BATCH_ROWS];
	bool late[BATCH_ROWS];
	Held *newest; /* the row being matched */
	Scene scene;

	List *decided; /* Matches, in the scratch context */
	Due due[BATCH_ROWS];
	int ndue;
	Batch *output;
	Datum *values; /* one output row */
	bool *nulls;
} Pattern;

/* pattern_emit.c */
extern void pattern_emit(Pattern *self, List *matches);

#endif
