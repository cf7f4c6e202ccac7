/*
 * retype.h
 *	  Carrying a view over a change to a type that it reads.
 */
#ifndef STREAM_VIEW_RETYPE_H
#define STREAM_VIEW_RETYPE_H

#include "plan/plan.h"

extern void view_follow_widening(const ViewPlan *narrow, const ViewPlan *wide);
extern void view_follow_relabeling(const ViewPlan *plan, Oid type);
extern bool view_follow_renaming(const ViewPlan *plan);

#endif
