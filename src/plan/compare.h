/*
 * compare.h
 *	  How the plan of a view relates to the one that is to replace it.
 */
#ifndef STREAM_PLAN_COMPARE_H
#define STREAM_PLAN_COMPARE_H

#include "plan/plan.h"

typedef enum QueryChange
{
	QUERY_SAME,
	QUERY_ADDS_AGGREGATES,
	QUERY_DIFFERS
} QueryChange;

extern QueryChange plan_compare_queries(const ViewPlan *before, const ViewPlan *after);
extern bool plan_takes_state(const ViewPlan *before, const ViewPlan *after, int *stale_from);
extern bool plan_has_node(const ViewPlan *plan, NodeKind kind);
extern bool plan_has_sequences(const ViewPlan *plan);
extern bool plan_is_stateless(const ViewPlan *plan);

#endif
