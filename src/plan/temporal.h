/*
 * temporal.h
 *	  Comparisons of a row's values with a clock, and the node that follows them.
 */
#ifndef STREAM_PLAN_TEMPORAL_H
#define STREAM_PLAN_TEMPORAL_H

#include "plan/level.h"
#include "plan/timefunc.h"

typedef enum TestKind
{
	TEST_DIRECT,	/* the one operand is a time that the one function is compared with */
	TEST_MONOTONIC, /* it changes once as its one function rises from "least" to "most" */
	TEST_STEPPED	/* it may change whenever one of its functions does */
} TestKind;

typedef struct ClockTest
{
	TestKind kind;
	Node *source;	 /* the comparison, in the query's terms */
	int clock;		 /* a PRESENT flag */
	List *operands;	 /* the row's expressions, in the query's terms */
	int column;		 /* of the node's input, where the operands begin */
	List *functions; /* TimeFunctions */
	bool filters;	 /* rows that fail it are dropped; otherwise its result is a further column */

	/*
	 * Unless it is stepped: does it hold with the function below the row's bound, at it, above it?
	 */
	bool less;
	bool equal;
	bool greater;

	/* Unless it is direct */
	Expr *condition;
	TupleDesc arguments; /* of the condition: the operands, then the functions' values */
	int64 least;
	int64 most;
} ClockTest;

/* A NODE_TEMPORAL, which goes by stream.now(), or a NODE_AGING, which goes by now() */
typedef struct ClockTestNode
{
	PlanNode node;
	List *tests;
	bool ends; /* every row that passes is bound to leave */
} ClockTestNode;

/* temporal.c */
extern ClockTest *temporal_read_test(const Rel *rel, Node *comparison);
extern const PlanNode *temporal_plan_tests(Level *level, const Rel *rel, List *expressions,
										   List *tests);

/* temporal_lift.c */
extern const PlanNode *temporal_plan(Level *level, const Rel *rel, List *expressions);
extern List *temporal_lift(Level *level, const Rel **rel, List *expressions);
extern List *temporal_lift_some(Level *level, const Rel **rel, List *expressions, List *needed);
extern const Rel *temporal_lift_where(Level *level, const Rel *input);

/* clocktest.c */
extern Node *clocktest_split(Node *node);
extern ClockTest *clocktest_read(Node *comparison, const StreamDef *local_to);

/* period.c */
extern List *period_add_inputs(const Level *level, List *inputs);
extern bool period_is_input(const ViewPlan *plan, const PlanNode *node);
extern bool period_goes_by_ticks(const ViewPlan *plan);

#endif
