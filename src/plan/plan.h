/*
 * plan.h
 *	  A continuous query as a tree of operators.  Plans never change.
 *
 * In a node's expressions a Var's number is a column of its input.
 */
#ifndef STREAM_PLAN_PLAN_H
#define STREAM_PLAN_PLAN_H

#include "pgtime.h"

#include "aggregate/accumulator.h"
#include "catalog/streamdef.h"
#include "catalog/viewdef.h"
#include "log/clock.h"
#include "state/arrangement.h"

typedef enum NodeKind
{
#define NODE_TYPE(kind, type, create) kind,
#include "plan/nodelist.h"
#undef NODE_TYPE
} NodeKind;

#define MAX_PLAN_NODES 1000

typedef enum Bound
{
	BOUND_NONE,
	BOUND_START,
	BOUND_END,
	BOUND_TIME /* the event time of rows that have no window */
} Bound;

/*
 * The fields from "columns" on describe the rows that the node emits, and the nodes
 * above rely on them: see README.md.
 */
typedef struct PlanNode
{
	NodeKind kind;
	int number; /* its place in ViewPlan.nodes; inputs come first */
	List *inputs;
	const struct PlanNode *input; /* the first of them */

	TupleDesc columns;
	Retraction retraction; /* can rows leave, and how?  See aggregate/accumulator.h. */
	bool grows;			   /* rows are treated as if they could leave, but none does */
	bool settled;		   /* an instant's changes come at its end, and none cancels another */
	bool looks_up;		   /* a table that is joined to these rows is looked up, not followed */
	bool has_events;	   /* each row comes from an event, which Batch.events gives */
	bool positioned;	   /* and no two rows come from the same event */
	bool sectioned;		   /* each row has a section: the time after whose grace it is final */
	Bound *bounds;		   /* by column: is it window_start, window_end or the event time? */

	struct WindowNode *window; /* the one that the rows' events or sections come from, if any */
} PlanNode;

/* A column that has the event time of rows */
typedef struct TimeColumn
{
	int column;
	bool is_date;
	Zone *zone; /* that its values are local to */
} TimeColumn;

typedef enum WindowKind
{
#define WINDOW_TYPE(kind, type, create) kind,
#include "plan/windowlist.h"
#undef WINDOW_TYPE
} WindowKind;

/*
 * The columns are the stream's, then the weight, and in a window that closes window_start
 * and window_end.  For a SESSION those two hold the event's session instead, until a
 * NODE_SESSIONS replaces them.
 */
typedef struct WindowNode
{
	PlanNode node;
	const StreamDef *stream;
	WindowKind kind;
	int64 size;		 /* microseconds or rows; for a SESSION, the gap */
	int64 slide;	 /* likewise; 0 if there is none */
	int size_months; /* if the size is in months, each of which counts 30 days there */
	int slide_months;
	int64 offset;		  /* TUMBLE, HOP: by how much the boundaries are moved, in local time */
	int offset_months;	  /* which are not counted there */
	pg_tz *zone;		  /* NULL for UTC */
	bool calendar;		  /* see boundary.h */
	TimestampTz earliest; /* SINCE and BETWEEN: other events are left out */
	TimestampTz latest;
	Expr *filter; /* the window's own WHERE, or NULL */
	bool filter_can_fail;
	double sample;		  /* the share of its events that the next node keeps */
	Bitmapset *partition; /* columns are numbered from 0 */
	Bitmapset *used;	  /* the columns that anything reads */
	bool panes;			  /* HOP, RANGE: emit each event once, for the aggregate's panes */
	bool fails_alike;	  /* HOP: an event that fails in one window fails in all */
	bool deferred;		  /* HOP: emit a window's events when it closes */
	bool implied;		  /* the query has no window here, but needs the events in order */
	bool repeated;		  /* an earlier node has the same window, and reports its errors */
	bool awaited;		  /* the view's clock does not pass its stream's */

	/*
	 * HOP: if operators keep its events by window, the topmost that has those windows.  All that is
	 * below that is freed together: see dataflow/stretches.c.
	 */
	const PlanNode *freed_with;
} WindowNode;

/* The rows of a table or of a continuous view, as they change */
typedef struct TableNode
{
	PlanNode node;
	Oid relid;
	bool inherited;				 /* with those of its children */
	const struct Policy *policy; /* what the node above filters them by; or NULL */
} TableNode;

typedef struct ProjectNode
{
	PlanNode node;
	Expr *condition;	  /* may be NULL */
	List *targets;		  /* Exprs */
	Bitmapset *evaluated; /* input columns that are not merely passed on */
	bool can_fail;
	bool conceals;	/* its input has rows that row security hides, which no error may quote */
	bool remembers; /* pin each result, since evaluating again may give another */
} ProjectNode;

/*
 * A query for PostgreSQL's executor, which reads the node's inputs through
 * scan/input_scan.h.  A lookup runs it for each batch, with the row's number as
 * a last column of the input and of the result.  Otherwise it runs over all of
 * its inputs.
 */
typedef struct SubqueryNode
{
	PlanNode node;
	Query *query;
	Bitmapset *partition; /* NODE_PARTITIONS: it runs over each of these apart */
	const char *reason;	  /* why it is re-evaluated; NULL if it is a constant */

	/* NODE_LOOKUP */
	List *passed;		 /* for each output column, the input column that it is, or -1 */
	Bitmapset *deciding; /* the input columns that have any other use */
	bool remembers;		 /* pin the results of each row, which may leave after the tables change */
} SubqueryNode;

#define LEFT 0
#define RIGHT 1

typedef enum JoinKind
{
	/* NODE_JOIN: the columns of both inputs */
	JOINS_INNER,
	JOINS_LEFT,
	JOINS_FULL,

	/* NODE_SEMIJOIN: the left input's columns, and then */
	JOINS_SEMI,	 /* nothing */
	JOINS_ANTI,	 /* nothing */
	JOINS_MARK,	 /* whether the row has a match */
	JOINS_SINGLE /* the columns of its only match, and whether it has several */
} JoinKind;

typedef struct JoinNode
{
	PlanNode node;
	JoinKind kind;
	int nkeys;
	JoinKey *keys;
	TupleDesc pair;	 /* the columns of both inputs */
	Expr *condition; /* on a pair; may be NULL */
	bool can_fail;

	/* The joins by time, whose keys are the first columns of both inputs */
	TimeColumn times[2];
	int64 least; /* of the right time minus the left */
	int64 most;
} JoinNode;

/* INTERSECT or EXCEPT */
typedef struct SetOpNode
{
	PlanNode node;
	bool intersect;
	bool all;
} SetOpNode;

/* Emits each row once for each variant, a list of Vars and Consts. */
typedef struct ExpandNode
{
	PlanNode node;
	List *variants;
} ExpandNode;

typedef enum Ranking
{
	RANK_ROW_NUMBER,
	RANK_RANK,
	RANK_DENSE
} Ranking;

typedef struct SortKey
{
	int column;
	Oid opno;
	bool nulls_first;
} SortKey;

/* The rows of each partition whose rank is above "skip" and at most "last" */
typedef struct TopNode
{
	PlanNode node;
	Bitmapset *partition;
	int nkeys;
	SortKey *keys;
	Ranking ranking;
	int64 skip;
	int64 last;
	int rank_column; /* is overwritten with the rank; -1 if none is */
} TopNode;

/* Passes its input on in time order, and within one time in that of the keys. */
typedef struct OrderNode
{
	PlanNode node;
	TimeColumn time;
	int nkeys;
	SortKey *keys;
} OrderNode;

typedef struct AggregateItem
{
	AccumulatorPlan plan;
	int first_argument; /* input columns; -1 if there is none */
	int filter;
} AggregateItem;

/*
 * The input starts with the keys.  The output is the keys, the aggregates and,
 * if it is sectioned, the window's bounds.  Bounds are never among the keys,
 * but for a NODE_SESSIONS the first key is the session.
 */
typedef struct AggregateNode
{
	PlanNode node;
	int nkeys;
	bool panes;	  /* it keeps partial results for the panes of its window */
	bool repeats; /* a group is emitted once for each of its rows */
	List *items;

	/*
	 * The groups that have a row even without input, each as a list of Consts.
	 * If there are keys, the first is the group's place in this list.
	 */
	List *permanent;
} AggregateNode;

typedef enum OverKind
{
	OVER_AGGREGATE,
	OVER_FIRST,
	OVER_LAST,
	OVER_LAG,
	OVER_LEAD,
	OVER_ROW_NUMBER
} OverKind;

#define OVER_UNBOUNDED PG_INT64_MAX

typedef struct OverFunction
{
	OverKind kind;
	const AggregateItem *item;
	int argument; /* input columns, for the other kinds */
	int fallback; /* -1 for NULL */
	bool by_range;
	int64 start; /* how far back the frame's edges are; or the offset of a lag or a lead */
	int64 end;
	int start_days; /* of those, the days whose length goes by the time zone */
	int end_days;
} OverFunction;

/* Window functions in time order.  The output is the input and a column for each. */
typedef struct OverNode
{
	PlanNode node;
	Bitmapset *partition;
	TimeColumn time;
	int nkeys; /* further sort keys */
	SortKey *keys;
	List *functions;
	int64 lead; /* how many of a partition's last rows may yet change */
} OverNode;

typedef struct ViewPlan
{
	const ViewDef *view;
	List *nodes;			/* by number; the last is the output */
	List *windows;			/* the nodes that read a stream */
	List *tables;			/* the nodes that follow a table */
	List *queries;			/* each level of the query, for its privileges */
	List *views;			/* the plain views whose queries have become part of the plan */
	bool *replayed;			/* by node: does a replay push its rows?  See replay.c. */
	bool *replayed_if_kept; /* the same, once the view has kept rows: see storage/kept.c */
	int merged;				/* how many plain views product.c has merged into their readers */
	List *inlined; /* the SQL functions whose bodies present.c has put in place of their calls */
	bool timed;	   /* it has a window, stream.now() or "every", and so a clock */
	bool reads_wall_clock; /* rows come and go with the time of arrival too */
	ClockRules clock;
	bool has_wall_periods;	/* see dataflow/wall_periods.c */
	bool keeps_closed;		/* it has no grace, and keeps state for as long as stragglers come */
	bool revises_sequences; /* its ASOF and OVER take rows in any order */
	int64 grace;			/* how long after its end a window takes stragglers, or ENDLESS_GRACE */
	int effort;				/* levels that have been planned, some of them twice */
} ViewPlan;

#define ENDLESS_GRACE PG_INT64_MAX

/* The most windows that one event of a HOP may fall in */
#define MAX_HOP_WINDOWS 100000

extern ViewPlan *plan_build(const ViewDef *view, ParseState *pstate);
extern void plan_check_privileges(const ViewPlan *plan);
extern List *plan_followed_columns(const ViewPlan *plan, Oid table);
extern const SubqueryNode *plan_reevaluated(const ViewPlan *plan);
extern const WindowNode *plan_timed_window(const ViewPlan *plan);
extern bool plan_has_own_rows(const ViewPlan *plan);
extern bool plan_has_untimed_sources(const ViewPlan *plan);
extern bool plan_takes_early_events(const ViewPlan *plan, const WindowNode *window);
extern int64 plan_keep_time(const PlanNode *node);
extern bool plan_frees_windows(const ViewPlan *plan);
extern bool plan_writes_directly(const ViewPlan *plan, const PlanNode *node);
extern Bitmapset *plan_result_key(const ViewPlan *plan);
extern const StreamDef *plan_event_time_source(const ViewPlan *plan, int column);
extern int plan_event_time_column(const ViewPlan *plan);
extern char *plan_unique_name(const char *name, List *taken);
extern char *plan_describe_node(const ViewPlan *plan, const PlanNode *node);

static inline const PlanNode *
plan_input(const PlanNode *node, int index)
{
	return list_nth(node->inputs, index);
}

/* The windows that end by this time are past their grace at a clock. */
static inline TimestampTz
plan_expired(const ViewPlan *plan, TimestampTz clock)
{
	return plan->grace == ENDLESS_GRACE ? TIME_MIN : time_add(clock, -plan->grace);
}

/* The node whose rows are the query's result */
static inline const PlanNode *
plan_result(const ViewPlan *plan)
{
	const PlanNode *node = ((const PlanNode *) llast(plan->nodes))->input;

	return node->kind == NODE_CONSOLIDATE || node->kind == NODE_CONTENTS ? node->input : node;
}

#endif
