/*
 * common.h
 *	  How much of two views' plans can be run once for both.
 */
#ifndef STREAM_MULTIQUERY_COMMON_H
#define STREAM_MULTIQUERY_COMMON_H

#include "plan/plan.h"

/* The numbers of nodes that plans can have in common */
#define SHARED_WINDOW 1
#define SHARED_GROUPS 3 /* a window, a projection and an aggregate */

extern bool common_can_share(const ViewPlan *plan);
extern bool common_has_groups(const ViewPlan *plan);
extern int common_nodes(const ViewPlan *a, const ViewPlan *b);
extern uint64 common_hash(const ViewPlan *plan, int nodes);

/* The next lower of those numbers, or 0 */
static inline int
common_fewer_nodes(int nodes)
{
	return nodes == SHARED_GROUPS ? SHARED_WINDOW : 0;
}

#endif
