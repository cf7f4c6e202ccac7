/*
 * growth.h
 *	  What a plan's nodes store, and for how long, for stream.explain_query.
 */
#ifndef STREAM_PLAN_GROWTH_H
#define STREAM_PLAN_GROWTH_H

#include "plan/plan.h"

/* From the slowest to the fastest */
typedef enum GrowthRate
{
	GROWTH_NONE,
	GROWTH_FIXED,
	GROWTH_BOUNDED, /* by the size of a window or a table, or by a time */
	GROWTH_WITH_KEYS,
	GROWTH_WITH_WINDOWS,
	GROWTH_WITH_EVENTS
} GrowthRate;

typedef struct Growth
{
	GrowthRate rate;
	const char *text; /* completes "It keeps" */
} Growth;

extern Growth node_growth(const ViewPlan *plan, const PlanNode *node);

/* For NodeTypes to use */
extern Growth growth_of_groups(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_sessions(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_distinct_rows(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_top_rows(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_last_rows(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_window(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_frames(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_history(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_time_bound(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_matches(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_comparisons(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_held_changes(const ViewPlan *plan, const PlanNode *node);
extern Growth growth_of_one_time(const ViewPlan *plan, const PlanNode *node);

#endif
