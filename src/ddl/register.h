/*
 * register.h
 *	  Telling the worker of a new view, and of what it reads.
 */
#ifndef STREAM_DDL_REGISTER_H
#define STREAM_DDL_REGISTER_H

#include "plan/plan.h"

extern int64 ddl_register_view(Oid definition);
extern bool ddl_may_capture(int64 view, Oid owner, Oid table);
extern void ddl_check_may_capture(const ViewPlan *plan);
extern void ddl_check_not_circular(const ViewPlan *plan);
extern void ddl_register_inputs(int64 view, const ViewPlan *plan);
extern void ddl_replace_inputs(int64 view, const ViewPlan *plan, bool lookups_only);
extern bool ddl_inputs_are_current(int64 view, const ViewPlan *plan);
extern List *ddl_plans_using(Oid class, Oid object);

#endif
