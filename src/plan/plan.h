/*
 * plan.h
 *	  A continuous query as a chain of operators.  Plans never change.
 *
 * In a node's expressions a Var's number is a column of the node before it.
 */
#ifndef STREAM_PLAN_H
#define STREAM_PLAN_H

#include "aggregate/accumulator.h"
#include "catalog/streamdef.h"
#include "catalog/viewdef.h"

typedef enum NodeKind
{
	NODE_WINDOW,
	NODE_PROJECT,
	NODE_LOOKUP,
	NODE_AGGREGATE,
	NODE_TOP,
	NODE_REEVALUATE,
	NODE_RETAIN,
	NODE_DIFFERENCE,
	NODE_CONTENTS,
	NODE_OUTPUT
} NodeKind;

#define MAX_PLAN_NODES 64

typedef enum Bound
{
	BOUND_NONE,
	BOUND_START,
	BOUND_END
} Bound;

/*
 * What is said of rows here is said of those that the node emits.  A node whose
 * rows can leave emits those that still can when its view is loaded.
 */
typedef struct PlanNode
{
	NodeKind kind;
	int number; /* from 0; it names the node in stored state */
	const struct PlanNode *input;
	TupleDesc columns;
	Retraction retraction;
	bool has_events; /* each row comes from an event */
	bool positioned; /* and no two from the same one */
	bool sectioned;	 /* each belongs to a window of a HOP, and is final once that is */
	Bound *bounds;	 /* by column: is it a bound of that window? */
} PlanNode;

typedef enum WindowKind
{
	WINDOW_NONE,
	WINDOW_UNBOUNDED,
	WINDOW_NOW,
	WINDOW_RANGE,
	WINDOW_ROWS,
	WINDOW_PARTITION,
	WINDOW_HOP /* and TUMBLE, whose slide is its size */
} WindowKind;

/* Its columns are the stream's, then window_start and window_end. */
typedef struct WindowNode
{
	PlanNode node;
	WindowKind kind;
	int64 size;			  /* microseconds or rows */
	int64 slide;		  /* likewise; 0 if there is none */
	Bitmapset *partition; /* columns are numbered from 0 */
	Bitmapset *used;	  /* the columns that anything reads */
	bool panes;			  /* HOP: emit each event once, for the aggregate to spread */
	bool fails_alike;	  /* HOP: no expression on its events reads the bounds */
	bool deferred;		  /* HOP: emit a window's events when it closes */
} WindowNode;

typedef struct ProjectNode
{
	PlanNode node;
	Expr *condition;	  /* may be NULL */
	List *targets;		  /* Exprs */
	Bitmapset *evaluated; /* input columns that are not merely passed on */
	bool can_fail;
	bool remembers; /* keep each result, since evaluating again may give another */
} ProjectNode;

/*
 * A query for PostgreSQL's executor, which reads the node's input as the named
 * tuplestore SUBQUERY_INPUT.  A lookup runs it for each batch, with the row's
 * number as the last column of both; otherwise it runs over the whole input.
 */
typedef struct SubqueryNode
{
	PlanNode node;
	Query *query;
	TupleDesc relation; /* the tuplestore's columns */
	int *places;		/* where among them each input column goes */
	const char *reason; /* why it is re-evaluated */
} SubqueryNode;

#define SUBQUERY_INPUT "input"

typedef enum Ranking
{
	RANK_ROW_NUMBER,
	RANK_RANK,
	RANK_DENSE
} Ranking;

typedef struct SortKey
{
	int column;
	Oid operator;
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

typedef struct AggregateItem
{
	AccumulatorPlan plan;
	int first_argument; /* input columns; -1 if there is none */
	int filter;
} AggregateItem;

/*
 * The input starts with the keys.  The output is the keys, the aggregates and,
 * if it is sectioned, the window's bounds.  Bounds are never among the keys.
 */
typedef struct AggregateNode
{
	PlanNode node;
	int nkeys;
	bool global; /* no GROUP BY: there is one row even without input */
	bool panes;	 /* the window emits panes, for this node to spread */
	List *items;
} AggregateNode;

typedef struct ViewPlan
{
	const ViewDef *view;
	const StreamDef *stream;
	WindowNode *window;
	List *nodes;				/* from the window to the output */
	List *queries;				/* each level of the query, for its privileges */
	const struct Level *simple; /* set if the query has no more than one, and one FROM item */
} ViewPlan;

/* The most windows that one event of a HOP may fall in */
#define MAX_HOP_WINDOWS 100000

extern ViewPlan *plan_build(const ViewDef *view, ParseState *pstate);
extern void plan_check_privileges(const ViewPlan *plan);
extern const SubqueryNode *plan_reevaluated(const ViewPlan *plan);
extern char *plan_unique_name(const char *name, List *taken);
extern char *plan_describe_node(const ViewPlan *plan, const PlanNode *node);
extern char *plan_describe_query(const ViewPlan *plan);

static inline bool
plan_is_timed(const ViewPlan *plan)
{
	return plan->window->kind != WINDOW_NONE;
}

/* The ends of the first and last windows of a HOP that a time falls in */
static inline TimestampTz
hop_first_end(const WindowNode *hop, TimestampTz time)
{
	return time_floor(time - hop->size, hop->slide) + hop->slide + hop->size;
}

static inline TimestampTz
hop_last_end(const WindowNode *hop, TimestampTz time)
{
	return time_floor(time, hop->slide) + hop->size;
}

#endif
