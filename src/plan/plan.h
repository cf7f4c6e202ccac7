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

/* These name the nodes in stored state, so they are part of its format. */
typedef enum NodeRole
{
	ROLE_WINDOW = 1,
	ROLE_ROW_PROJECT = 2,
	ROLE_AGGREGATE = 3,
	ROLE_GROUP_PROJECT = 5,
	ROLE_DIFFERENCE = 6,
	ROLE_CONTENTS = 7,
	ROLE_OUTPUT = 8
} NodeRole;

/* The state of an aggregate's further parts is named likewise. */
#define STATE_PANES 4
#define STATE_DISTINCT(item) (1000 + (item))

typedef struct PlanNode
{
	NodeRole role;
	const struct PlanNode *input;
	TupleDesc columns;
	Retraction retraction; /* of the rows that it emits */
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

typedef struct AggregateItem
{
	AccumulatorPlan plan;
	int first_argument; /* input columns; -1 if there is none */
	int filter;
} AggregateItem;

/*
 * The input starts with the keys.  The output is the keys, the aggregates and,
 * over a HOP, the window's bounds.  Bounds are never among the keys.
 */
typedef struct AggregateNode
{
	PlanNode node;
	int nkeys;
	bool global; /* no GROUP BY: there is one row even without input */
	List *items;
} AggregateNode;

typedef struct ViewPlan
{
	const ViewDef *view;
	const StreamDef *stream;
	WindowNode *window;
	List *nodes; /* from the window to the output */
} ViewPlan;

/* The most windows that one event of a HOP may fall in */
#define MAX_HOP_WINDOWS 100000

extern ViewPlan *plan_build(const ViewDef *view, ParseState *pstate);
extern void plan_check_privileges(const ViewPlan *plan);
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
