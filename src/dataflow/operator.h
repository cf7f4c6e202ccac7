/*
 * operator.h
 *	  The interface of operators, and what those of one view share.
 *
 * Operators form a tree.  Within an instant each is pushed the changes to its
 * inputs, in any number of batches and in any order in which no row leaves
 * before it has come; then each is flushed, after its inputs.  A view
 * whose output is a plain table makes one instant of a whole step, since only
 * the net result can be seen.
 *
 * Whenever all of a timed view's windows have moved to a time, and so pushed
 * every event up to it, each operator gets a tick, after its inputs.  Stragglers
 * are followed by a tick at the same time again.  Where instants are run together
 * ticks are far apart, and nothing but the size of state may depend on them.
 *
 * Loading a view is an instant too, with "replaying" set.  A window or a table
 * pushes all the rows that it holds.  An operator with durable state ignores what it is
 * pushed and emits what it has loaded.  So every operator ends up knowing what
 * it has emitted, and the output learns what its table should hold.
 *
 * An operator that counts its input's rows must check that none leaves before it
 * has come, with state/count.h.
 */
#ifndef STREAM_DATAFLOW_OPERATOR_H
#define STREAM_DATAFLOW_OPERATOR_H

#include "utils/hsearch.h"

#include "log/output_log.h"
#include "state/batch.h"
#include "state/sink.h"
#include "plan/nodetype.h"

/* An operator's parts are stored under its state's id times this, plus their numbers. */
#define PARTS_PER_STATE 10000

typedef struct Operator Operator;

/* The part of a view's progress that operators move */
typedef struct Tally
{
	int64 sequence; /* the last stream_seq */
	int64 rejects;	/* rows ever put in stream.rejects */
	int64 late;
	int64 failed;
} Tally;

typedef struct Dataflow
{
	int64 view;
	const ViewPlan *plan;
	const int *states; /* by node: the id of its stored state, from the view's signature */
	const struct Synopsis **synopses; /* by node: the one that a window reads */
	MemoryContext context;			  /* lasts while the view is loaded */
	List *operators;				  /* by the number of their node */
	List *durable;					  /* States to save at the end of each step */
	Sink *sink;						  /* takes all the state and rejects that the operators write */
	Tally *tally;
	void *owner;   /* whatever the caller knows the view by */
	List *members; /* the Dataflows that these operators run for, if they are shared */

	uint64 step;		   /* differs in every transaction */
	OutputLog *output_log; /* for the step, if others read the view's output */
	bool exact;			   /* the output shows every instant */
	bool replaying;
	bool refilling;	   /* it is being rebuilt, from events that its old definition has had */
	bool skips_events; /* the fill takes none of the retained events */
	bool has_seal;	   /* windows that end by "sealed" are past their grace, whatever that is now */
	TimestampTz sealed;
	bool releasing; /* this flush is at a multiple of the view's "every" */
	TimestampTz instant;
	TimestampTz clock;	  /* of the last tick; a row that is no later is a straggler */
	List *ticking;		  /* the operators that take ticks */
	HTAB *late;			  /* the events that were reported late since the last tick, or NULL */
	bool changed;		  /* has a source changed, or a window slid, in this instant? */
	int64 rows_unchecked; /* since memory was last measured */
} Dataflow;

/* Each may be NULL.  The current memory context is reset after the call. */
typedef struct OperatorMethods
{
	void (*push)(Operator *self, const Batch *batch);
	void (*flush)(Operator *self);
	void (*advance)(Operator *self, TimestampTz clock); /* windows may close */
	void (*tick)(Operator *self, TimestampTz now);
	TimestampTz (*due)(Operator *self); /* when it next needs a tick, or TIME_MAX */
	void (*finish)(Operator *self);		/* all that is held back must be written */

	/* For periodic.c: would the next flush emit rows even if nothing were pushed? */
	bool (*repeats_rows)(const Operator *self);

	/*
	 * For reject.c: set to NULL the columns of an emitted row that change while the row
	 * stands for the same event.  Otherwise each change would report its failure again.
	 */
	void (*mask_reject)(const Operator *self, bool *nulls);

	bool defers_advance; /* "advance" stops here, and the operator passes it on later */
} OperatorMethods;

struct Operator
{
	const OperatorMethods *methods;
	const PlanNode *node;
	Dataflow *dataflow;
	Operator *next;
	int place;			   /* among the inputs of the next */
	int sender;			   /* the input that is pushing */
	TimestampTz clocks[2]; /* of two inputs in the same windows */
	State *suspects;	   /* see reject.c */
	MemoryContext context; /* holds the operator and its state */
	MemoryContext scratch;
	int64 rows_out;
};

/* Constructors run in the memory context that becomes the operator's. */
extern Operator *operator_create(Dataflow *dataflow, const PlanNode *node,
								 const OperatorMethods *methods, Size size);
#define NODE_TYPE(kind, type, create) \
	extern Operator *create(Dataflow *dataflow, const PlanNode *node);
#include "plan/nodelist.h"
#undef NODE_TYPE

extern void operator_retire(Operator *self);
extern int operator_state_id(const Operator *self, int part);
extern void operator_make_durable(Operator *self, State *state, int part);
extern void operator_emit(Operator *self, const Batch *batch);
extern void operator_emit_if_full(Operator *self, Batch *batch);
extern void operator_emit_rest(Operator *self, Batch *batch);
extern void operator_emit_copies(Operator *self, Batch *batch, const Datum *values,
								 const bool *nulls, int64 copies);
extern void operator_set_section(Operator *self, Batch *batch, TimestampTz section);
extern void operator_advance(Operator *self, TimestampTz clock);

extern void dataflow_tick(Dataflow *dataflow, TimestampTz now);
extern TimestampTz dataflow_due(const Dataflow *dataflow);
extern void dataflow_flush(Dataflow *dataflow);
extern void dataflow_check_memory(Dataflow *dataflow);
extern void dataflow_finish(Dataflow *dataflow);
extern void dataflow_save(Dataflow *dataflow);

static inline TimestampTz
batch_time(const Batch *batch, TimeColumn time, int row)
{
	Datum value = batch->values[time.column][row];

	return time.is_date ? date2timestamp_opt_overflow(DatumGetDateADT(value), &(int){0})
						: DatumGetInt64(value);
}

/* A section for rows that may change until a time.  "reach" is how far ahead that can be. */
static inline TimestampTz
dataflow_section(const Dataflow *dataflow, TimestampTz time, int64 reach)
{
	int64 step = Max((dataflow->plan->view->options.grace + reach) / 8, USECS_PER_SEC);

	return time_floor(time, step) + step;
}

/* Windows that end at or before this are past their grace. */
static inline TimestampTz
dataflow_expired(const Dataflow *dataflow, TimestampTz clock)
{
	TimestampTz expired = time_add(clock, -dataflow->plan->view->options.grace);

	return dataflow->has_seal ? Max(expired, dataflow->sealed) : expired;
}

#endif
