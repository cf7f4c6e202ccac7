/*
 * operator.h
 *	  The interface of operators, and the Dataflow that those of one view share.
 *
 * A view runs as a tree of operators, one for each node of its plan.  Windows and tables
 * are the leaves, and the output is the root.  An operator is pushed Batches of changes to
 * its inputs, and emits the changes to its own result.  README.md has the algorithm.
 *
 * To write an operator, embed an Operator as the first field of a struct, fill in an
 * OperatorMethods, and call operator_create() from the constructor that plan/nodelist.h
 * names.  operator/relational/union.c is the least that works, and setop.c beside it shows
 * keyed and durable state.  These are the rules:
 *
 * Order.  Within an instant, changes come in any number of batches and in any order, except
 * that no row is removed before it has been added.  Emit in such an order too.  If you count
 * your input's rows, use state/count.h, which fails the view when a count goes negative.
 *
 * Memory.  A pushed batch and its values last only for the call.  Keep what outlasts an
 * instant in a State, and give that to operator_keep().  Rows that wait for the end of an instant
 * go in a Spool, or in a State that operator_spill() has.  Operator.scratch is reset after every
 * method.
 *
 * Room.  An operator's entries may be evicted whenever none of its methods is running, and in
 * operator_make_room() and operator_next().  Before either, emit any batch that points into them.
 * A loop that can fetch without bound must call one of the two.
 *
 * Time.  A view that only keeps a table up to date runs many instants as one, and gets few
 * ticks.  Its result must not depend on how many flushes and ticks there were.
 *
 * Loading.  Memory is lost at every restart and after every failed step, and an operator then
 * goes on from its stored States.  Only now and then is a view replayed: see README.md.  An
 * operator that holds its result needs a "replay" method for that.
 *
 * Errors.  Run users' expressions under attempt_rows(), and report the rows that fail with
 * dataflow/reject.h.  Any other error aborts the step and discards the operators, so there
 * is nothing to undo.  Write to the database only through Dataflow.sink.
 */
#ifndef STREAM_DATAFLOW_OPERATOR_H
#define STREAM_DATAFLOW_OPERATOR_H

#include "utils/hsearch.h"

#include "dataflow/event_time.h"
#include "log/output_log.h"
#include "plan/nodetype.h"
#include "state/batch.h"
#include "state/state.h"
#include "storage/usage.h"

/* An operator may keep several States, its parts. */
#define PARTS_PER_STATE 10000

/* For operator_keep(): no replay fills the State */
#define NO_INPUT (-1)

typedef struct Operator Operator;
struct Dataflow;

/* How far an input has come */
typedef struct Watermark
{
	TimestampTz clock;
	TimestampTz expired; /* its sections up to here are final */
} Watermark;

#define NO_WATERMARK ((Watermark){TIME_MIN, TIME_MIN})

/* The counters in a view's progress that its output and its rejects advance */
typedef struct Tally
{
	int64 sequence; /* the last stream_seq */
	int64 rejects;	/* rows ever put in stream.rejects */
	int64 late;
	int64 failed;
	int64 unmatched; /* events that gave up waiting for a looked-up row */
} Tally;

/* What meter.c has yet to report of a Dataflow */
typedef struct Meter
{
	int64 cpu;		 /* in nanoseconds */
	int64 samples;	 /* those that fell in no operator */
	bool may_report; /* the dataflow is a view's own, and has all its operators */
	List *fills;	 /* see fill_progress.c */
	void (*listener)(struct Dataflow *dataflow, const Usage *usage); /* gets each report too */
} Meter;

typedef struct Dataflow
{
	int64 view;
	const ViewPlan *plan;
	const int *states;			/* by node: the id of its stored state, from the view's signature */
	struct Synopsis **synopses; /* by node: the one that a window reads */
	MemoryContext context;		/* lasts while the view is loaded */
	List *operators;			/* by the number of their node */
	List *attached;				/* all the operators' States */
	StateHost host;
	TimestampTz store_by; /* see dataflow_stays_unstored(); or TIME_MIN */
	uint64 stamp;		  /* for state_refresh() */
	const bool *replayed; /* by node, if the load replays the view; otherwise NULL */
	bool resumes;		  /* the view has been filled */
	bool needs_repair;	  /* the step is failing for a fault that a replay would mend */
	Sink *sink;			  /* takes all the state and rejects that the operators write */
	Tally *tally;
	bool has_expired;  /* is "expired_key" set? */
	int64 expired_key; /* see output/expire.c */
	int64 ahead_key;   /* the appended rows from there to this one are ahead of the clock */
	void *owner;	   /* whatever the caller knows the view by */
	List *members;	   /* the Dataflows that these operators run for, if they are shared */
	Meter meter;

	uint64 step;		   /* differs in every transaction; see expr/prepare.c */
	OutputLog *output_log; /* for the step, if others read the view's output */
	bool exact;			   /* the output shows every instant, so each is flushed */
	bool watched;		   /* an appending view reads it, so each transaction is flushed */
	bool replaying;		   /* the view is being replayed */
	bool refilling;		   /* the view is being rebuilt from events that it has had before */
	bool reports_anew;	   /* the rebuild has deleted the view's failures from stream.rejects */
	bool skips_events;	   /* the fill takes none of the retained events */
	TimestampTz sealed;	   /* windows that end by then stay closed, even if the grace has grown */
	bool releasing;		   /* this flush is at a multiple of the view's "every" */
	bool withholding;	   /* the last flush has left changes for the next such multiple */
	bool straggling;	   /* the transaction has further stragglers to push after this tick */
	TimestampTz instant; /* the time of the current instant, or TIME_MIN while there is no clock */
	TimestampTz arrival; /* of the instant; its rows have this time if it has none */
	TimestampTz clock;	 /* of the last tick; a row at or before it is a straggler */
	TimestampTz wall;	 /* of the last wall_tick; rows are pushed as of this arrival time */
	List *aging;		 /* the operators that take those */
	List *ticking;		 /* the operators that take ticks */
	HTAB *late;			 /* the events that were reported late since the last tick, or NULL */
	bool changed;		 /* has a source changed, or a window slid, in this instant? */

	/* See lookup_input.h. */
	List *lookups;		   /* the LookupInputs */
	TimestampTz filled_at; /* the arrival time as of which the view was filled */
	TimestampTz place;	   /* the arrival of the last transaction that has been taken */
	bool retrying;		   /* the events of this instant all have that place */

	/* See parallel/README.md. */
	void *remote; /* stands for the operators that other processes run; or NULL */
	void (*await_remote)(void *remote);
	int64 waits; /* how often their rows were needed, or would have been */
	void (*at_leaf)(struct Dataflow *dataflow); /* if set, called before a leaf emits */
} Dataflow;

/*
 * An operator with inputs needs "push", and the rest are optional.  Those that return
 * nothing run in Operator.scratch.
 */
typedef struct OperatorMethods
{
	/* Take changes to the input that Operator.sender names.  The batch is never empty. */
	void (*push)(Operator *self, const Batch *batch);

	/* The instant ends, and the inputs have been flushed.  Emit the changes still pending. */
	void (*flush)(Operator *self);

	/*
	 * The input's clock has moved.  No more rows will come for the sections up to
	 * Watermark.expired: emit what is pending for those, and drop their state.
	 */
	void (*advance)(Operator *self, Watermark mark);

	/*
	 * All the windows have pushed their events up to "now", and the inputs have had their
	 * tick.  Dataflow.clock is still the time of the previous tick.  Stragglers are followed
	 * by another tick at the same time.
	 */
	void (*tick)(Operator *self, TimestampTz now);

	/* The time at which the operator needs a tick even if no event comes, or TIME_MAX */
	TimestampTz (*due)(Operator *self);

	/*
	 * The wall clock, which is the time of arrival, has reached "now".  This comes between
	 * transactions, and before the rows of one that arrives then.  Dataflow.wall is still the time
	 * of the previous call.  Set Dataflow.changed if rows are emitted.
	 */
	void (*wall_tick)(Operator *self, TimestampTz now);

	/*
	 * The arrival time at which the operator needs a wall_tick, or TIME_MAX.  This must be quick.
	 */
	TimestampTz (*wall_due)(Operator *self);

	/* The step is about to commit, or another view to read the output.  Write what is buffered. */
	void (*finish)(Operator *self);

	/*
	 * A replay begins, and the operators above have forgotten this one's rows.  By the end of
	 * the next flush, emit all those that can still leave.  Inputs that are replayed are pushed
	 * after this call.
	 */
	void (*replay)(Operator *self);

	/* For periodic.c: would the next flush emit rows even if nothing were pushed? */
	bool (*repeats_rows)(const Operator *self);

	/*
	 * For reject.c: set to NULL the columns of an emitted row that change while the row
	 * stands for the same event.  Otherwise each change would report its failure again.
	 */
	void (*mask_reject)(const Operator *self, bool *nulls);

	/* For operator_drop_section(): drop a section from States that are kept elsewhere. */
	void (*drop_section)(Operator *self, TimestampTz section);

	bool makes_sections; /* its rows' sections have nothing to do with its inputs' */
	bool defers_advance; /* "advance" stops here, and the operator passes it on later */
} OperatorMethods;

struct Operator
{
	const OperatorMethods *methods;
	const PlanNode *node;
	Dataflow *dataflow;
	Operator *next;		/* takes what this one emits; NULL for the output */
	int place;			/* which input of "next" this is, from 0 */
	int sender;			/* the input that is pushing */
	Watermark marks[2]; /* of each of two inputs */
	List *states;		/* that it has attached */
	StateUser user;
	int max_rows;			 /* in one push, and */
	int max_entries;		 /* from one operator_next(): see adapt_limit() */
	uint64 last_growth;		 /* user.growth when the limits were last adapted */
	struct Presort *presort; /* see presort.c; or NULL */
	State *suspects;		 /* see reject.c */
	MemoryContext context;	 /* holds the operator and its state */
	MemoryContext scratch;	 /* reset after each method */
	int64 rows_out;			 /* for stream.explain */
	NodeUsage usage;		 /* what meter.c has yet to report */
	Sharding sharding[2];	 /* by input, if helpers can divide its keys among them */
	int64 remote_bytes;		 /* the memory of its copies in helpers */
};

/* Counts the rows that this process moves.  A signal handler reads it, to tell work from a hang. */
extern volatile uint32 rows_moved;

/* Constructors run in the memory context that becomes the operator's. */
extern Operator *operator_create(Dataflow *dataflow, const PlanNode *node,
								 const OperatorMethods *methods, Size size);
#define NODE_TYPE(kind, type, create) \
	extern Operator *create(Dataflow *dataflow, const PlanNode *node);
#include "plan/nodelist.h"
#undef NODE_TYPE

extern void operator_retire(Operator *self);
extern Operator *operator_splice(Operator *source, const PlanNode *node,
								 const OperatorMethods *methods, Size size);
extern void operator_run(Operator *self, void (*method)(Operator *self));
extern void operator_make_room(Operator *self);
extern bool operator_next(Operator *self, StateCursor *cursor);
extern void operator_push(Operator *self, int input, const Batch *batch);
extern void operator_emit(Operator *self, const Batch *batch);
extern void operator_emit_if_full(Operator *self, Batch *batch);
extern void operator_emit_rest(Operator *self, Batch *batch);
extern void operator_emit_copies(Operator *self, Batch *batch, const Datum *values,
								 const bool *nulls, int64 copies);
extern void operator_set_section(Operator *self, Batch *batch, TimestampTz section);
extern void operator_advance(Operator *self, Watermark mark);
extern void operator_drop_section(const Operator *source, TimestampTz section);

/* For the driver and the scheduler */
extern void dataflow_await(Dataflow *dataflow);
extern void dataflow_tick(Dataflow *dataflow, TimestampTz now);
extern TimestampTz dataflow_due(const Dataflow *dataflow);
extern void dataflow_wall_tick(Dataflow *dataflow, TimestampTz now);
extern TimestampTz dataflow_wall_due(const Dataflow *dataflow);
extern void dataflow_flush(Dataflow *dataflow);
extern void dataflow_write_out(Operator *caller);
extern void dataflow_begin_replay(Dataflow *dataflow, bool all);
extern void dataflow_finish(Dataflow *dataflow);

/* keep.c */
extern void operator_keep(Operator *self, State *state, int part, int input);
extern void operator_keep_aside(Operator *self, State *state);
extern void operator_spill(Operator *self, State *state);
extern void operator_shard_by_columns(Operator *self, const State *state, const Bitmapset *columns);
extern void operator_shard_by_partition(Operator *self, const State *state);
extern void operator_detach_states(Operator *self);
extern State *operator_part(const Operator *self, int part);
extern Dataflow *dataflow_create(void);
extern void dataflow_open_store(Dataflow *dataflow, StoreMark mark);
extern bool dataflow_has_other_states(const Dataflow *dataflow);
extern uint64 dataflow_output_stamp(const Dataflow *dataflow);
extern void dataflow_refresh(Dataflow *dataflow);
extern bool dataflow_stays_unstored(Dataflow *dataflow, int64 events, int64 recent);
extern void dataflow_count_memory(Dataflow *dataflow);
extern void dataflow_save_states(Dataflow *dataflow);
extern StoreMark dataflow_save(Dataflow *dataflow);

/* Is one of the operator's inputs being replayed in this load? */
static inline bool
operator_refills(const Operator *self, int input)
{
	return self->dataflow->replayed != NULL && input != NO_INPUT &&
		   self->dataflow->replayed[plan_input(self->node, input)->number];
}

/*
 * Sections that are no windows are coarse, so that only about eight are open at once.  "reach" is
 * how far ahead of the clock a row's time can be.
 */
static inline int64
dataflow_section_length(const Dataflow *dataflow, int64 reach)
{
	return Max((dataflow->plan->view->options.grace + reach) / 8, USECS_PER_SEC);
}

/* The section for a row that may change until a time */
static inline TimestampTz
dataflow_section(const Dataflow *dataflow, TimestampTz time, int64 reach)
{
	int64 step = dataflow_section_length(dataflow, reach);

	return time_floor(time, step) + step;
}

/* Windows that end at or before this are past their grace. */
static inline TimestampTz
dataflow_expired(const Dataflow *dataflow, TimestampTz clock)
{
	TimestampTz expired = plan_expired(dataflow->plan, clock);

	return Max(expired, dataflow->sealed);
}

/* An operator that does not revise its results forgets what it has had before this time. */
static inline TimestampTz
dataflow_forgotten(const Dataflow *dataflow, TimestampTz clock)
{
	return Max(time_add(clock, -dataflow->plan->view->options.grace), dataflow->sealed);
}

#endif
