/*
 * match.h
 *	  What all joins share: keeping both inputs, and finding a row's matches.
 */
#ifndef STREAM_MATCH_H
#define STREAM_MATCH_H

#include "operator/side.h"

typedef struct Matcher
{
	Operator base;
	const JoinNode *plan;
	SideFormat *format;
	State *sections; /* one keyless entry in each, whose payload is its two Sides */
	struct Candidates *candidates;

	/* For the batch in hand */
	Side **sides;
	SideProbe probes[BATCH_ROWS]; /* "batch" is NULL where the key has a NULL */

	/* The columns of both inputs and a boolean, from the first of which rows are emitted */
	Datum *values;
	bool *nulls;
	StringInfoData encoded;
	Batch *output;
} Matcher;

/* For each row of a batch: "pair" with each match, and then "done" with their number */
typedef struct MatchMethods
{
	void (*pair)(Matcher *self, const Batch *batch, int row, SideRow *other);
	void (*done)(Matcher *self, const Batch *batch, int row, int64 matches);
} MatchMethods;

extern Matcher *match_create(Runtime *runtime, const PlanNode *node,
							 const OperatorMethods *methods);
extern void match_begin(Matcher *self, const Batch *batch);
extern void match_all(Matcher *self, const Batch *batch, const MatchMethods *methods);
extern void match_advance(Operator *base, TimestampTz clock);

extern void match_load_row(Matcher *self, const Batch *batch, int row);
extern void match_load(Matcher *self, int input, const SideRow *row);
extern void match_store(Matcher *self, int row, int64 matches);
extern void match_emit(Matcher *self, int64 copies);
extern void match_make_room(Matcher *self);

#endif
