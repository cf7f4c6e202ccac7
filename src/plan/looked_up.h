/*
 * looked_up.h
 *	  The relations that a plan looks up, and which of their columns.
 */
#ifndef STREAM_PLAN_LOOKED_UP_H
#define STREAM_PLAN_LOOKED_UP_H

#include "plan/plan.h"

typedef struct LookedUp
{
	Oid relid;
	List *columns;		  /* their names, as Strings */
	const char *obstacle; /* completes a sentence: why no log could show what is read; or NULL */
	bool for_policy;	  /* only a policy of another table reads it */
} LookedUp;

extern LookedUp *looked_up_entry(const Query *query, int index);
extern List *looked_up_relations(const ViewPlan *plan);
extern bool looked_up_by(const PlanNode *node);

#endif
