/*
 * operator.h
 *	  The interface of operators, and what those of one view share.
 *
 * Operators form a chain.  Within an instant each is pushed the changes to its
 * input, in any number of batches; then each is flushed, in order.  A view
 * whose output is a plain table makes one instant of a whole step, since only
 * the net result can be seen.
 *
 * Loading a view is an instant too, with "replaying" set.  A window that holds
 * rows pushes them all.  An operator with durable state ignores what it is
 * pushed and emits what it has loaded.  So every operator ends up knowing what
 * it has emitted, and the output learns what its table should hold.
 */
#ifndef STREAM_OPERATOR_H
#define STREAM_OPERATOR_H

#include "operator/batch.h"
#include "plan/plan.h"

typedef struct Operator Operator;

/* The part of a view's progress that operators move */
typedef struct Tally
{
	int64 sequence; /* the last stream_seq */
	int64 rejects;	/* rows ever put in stream.rejects */
	int64 late;
	int64 failed;
} Tally;

typedef struct Runtime
{
	int64 view;
	const ViewPlan *plan;
	MemoryContext context; /* lasts while the view is loaded */
	List *operators;
	List *durable; /* States to save at the end of each step */
	Tally *tally;

	uint64 step; /* differs in every transaction */
	bool replaying;
	TimestampTz instant;
	bool changed;		  /* has the window changed or slid in this instant? */
	int64 rows_unchecked; /* since memory was last measured */
} Runtime;

/* Each may be NULL.  The current memory context is reset after the call. */
typedef struct OperatorMethods
{
	void (*push)(Operator *self, const Batch *batch);
	void (*flush)(Operator *self);
	void (*advance)(Operator *self, TimestampTz clock); /* windows may close */
	void (*finish)(Operator *self);						/* the step is ending */
} OperatorMethods;

struct Operator
{
	const OperatorMethods *methods;
	const PlanNode *node;
	Runtime *runtime;
	Operator *next;
	MemoryContext context; /* holds the operator and its state */
	MemoryContext scratch;
	int64 rows_out;
};

/* Constructors run in the memory context that becomes the operator's. */
extern Operator *operator_create(Runtime *runtime, const PlanNode *node,
								 const OperatorMethods *methods, Size size);
extern Operator *project_create(Runtime *runtime, const PlanNode *node);
extern Operator *aggregate_create(Runtime *runtime, const PlanNode *node);
extern Operator *lookup_create(Runtime *runtime, const PlanNode *node);
extern Operator *top_create(Runtime *runtime, const PlanNode *node);
extern Operator *reevaluate_create(Runtime *runtime, const PlanNode *node);
extern Operator *retain_create(Runtime *runtime, const PlanNode *node);
extern Operator *difference_create(Runtime *runtime, const PlanNode *node);
extern Operator *contents_create(Runtime *runtime, const PlanNode *node);

extern void operator_make_durable(Operator *self, State *state, int part);
extern void operator_emit(Operator *self, const Batch *batch);
extern void operator_emit_if_full(Operator *self, Batch *batch);
extern void operator_emit_rest(Operator *self, Batch *batch);

extern void runtime_flush(Runtime *runtime);
extern void runtime_advance(Runtime *runtime, TimestampTz clock);
extern void runtime_finish(Runtime *runtime);

/* Windows that end at or before this are past their grace. */
static inline TimestampTz
runtime_expired(const Runtime *runtime, TimestampTz clock)
{
	return time_add(clock, -runtime->plan->view->options.grace);
}

#endif
