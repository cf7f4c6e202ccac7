/*
 * convert.h
 *	  Converting the state that version 0.1 stored.  README.md has the format and the method.
 */
#ifndef STREAM_CONVERT_H
#define STREAM_CONVERT_H

#include "dataflow/driver.h"

/* Version 0.1 named a state by its node's number, from 1.  Later ids are above all those. */
#define LAST_FORMAT1_STATE MAX_PLAN_NODES

/* plan.c */
extern int *convert_state_ids(int64 view, const ViewPlan *plan);
extern const char *convert_find_misfit(int64 view, const ViewPlan *plan, const int *states,
									   const int64 *counters, int ncounters);
extern int convert_counters(const ViewPlan *plan, int64 *counters, int ncounters);

/* convert.c */
extern const bool *convert_choose_replayed(const ViewPlan *plan);
extern void convert_view(Driver *driver);
extern void convert_delete_state(int64 view);

#endif
