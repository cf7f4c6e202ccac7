/*
 * layout.h
 *	  What the nodes of a plan store.
 */
#ifndef STREAM_PLAN_LAYOUT_H
#define STREAM_PLAN_LAYOUT_H

#include "plan/plan.h"

extern char *layout_describe(const ViewPlan *plan, const PlanNode *node);
extern const char *layout_function_body(Oid function);
extern List *layout_types(const ViewPlan *plan);
extern uint64 layout_stamp(const ViewPlan *plan);
extern List *layout_with_parts(List *types);
extern bool layout_has_row_types(const ViewPlan *plan);

#endif
