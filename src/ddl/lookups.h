/*
 * lookups.h
 *	  Capturing the tables that views look up.
 */
#ifndef STREAM_DDL_LOOKUPS_H
#define STREAM_DDL_LOOKUPS_H

#include "plan/plan.h"

extern void ddl_check_lookups(const ViewPlan *plan);
extern List *ddl_captured_lookups(int64 view, const ViewPlan *plan);
extern void ddl_adopt_lookups(void);
extern void ddl_follow_lookups(const Node *command);

#endif
