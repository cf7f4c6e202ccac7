/*
 * refresh.h
 *	  Having a view computed again, under the definition that it has.
 *
 * A refresh is recorded in the caller's transaction, and a worker carries it out after the commit.
 *
 * A command calls refresh_lock first.  A worker has the view locked by view_lock, and calls these
 * before the view's first turn in a step, where step.c calls view_rebuild.  If the view is to be
 * refreshed, the worker must then keep it out of the step, with view_hold_up.
 */
#ifndef STREAM_VIEW_REFRESH_H
#define STREAM_VIEW_REFRESH_H

#include "plan/plan.h"
#include "storage/problems.h"
#include "storage/registry.h"

extern void refresh_lock(Oid relid);
extern const ViewPlan *refresh_plan(const Registration *entry);
extern void refresh_on_request(Oid relid, bool force);
extern bool refresh_if_lossless(Oid relid);
extern bool refresh_or_record(Oid relid, ProblemKind kind, const char *detail);
extern bool refresh_or_record_from(Oid relid, TimestampTz from, ProblemKind kind,
								   const char *detail);

#endif
