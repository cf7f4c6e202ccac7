/*
 * explain.h
 *	  A view's plan, and what has gone through it.
 */
#ifndef STREAM_MONITOR_EXPLAIN_H
#define STREAM_MONITOR_EXPLAIN_H

#include "fmgr.h"

#include "view/progress.h"

extern int64 explain_events(const ViewPlan *plan, const Progress *progress);
extern void explain_plan(FunctionCallInfo fcinfo, const ViewPlan *plan);

#endif
