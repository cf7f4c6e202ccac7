/*
 * pattern_eval.h
 *	  Evaluating the conditions and measures of a MATCH_RECOGNIZE.
 */
#ifndef STREAM_OPERATOR_SEQUENCE_PATTERN_EVAL_H
#define STREAM_OPERATOR_SEQUENCE_PATTERN_EVAL_H

#include "dataflow/operator.h"
#include "plan/pattern.h"
#include "state/queue.h"

/* What an expression is evaluated on */
typedef struct Scene
{
	const Queue *rows;
	const Held *newest;		/* for a condition: the row after those, which it is asked about */
	const Mapping *match;	/* for a measure: the whole match, */
	int64 number;			/* and its number */
	const Mapping *running; /* up to the row in hand */
} Scene;

typedef struct Evaluator Evaluator;

/* An Evaluator lasts for the step.  Results and garbage go to the current memory context. */
extern Evaluator *evaluator_create(Operator *owner, const HeldShape *shape);
extern bool evaluator_test(Evaluator *self, const Scene *scene);
extern void evaluator_begin_match(Evaluator *self);
extern void evaluator_measure(Evaluator *self, const Scene *scene, Datum *values, bool *nulls);

#endif
