/*
 * status.h
 *	  What users are told about streams and views.
 */
#ifndef STREAM_MONITOR_STATUS_H
#define STREAM_MONITOR_STATUS_H

#include "storage/registry.h"

#define STATUS_STARVED "a free background worker slot (max_worker_processes)"

extern Registration *status_find_view(Oid relid);
extern const struct ViewPlan *status_try_plan(const Registration *entry);
extern void status_warn_of_stopped(List *entries);
extern char *status_first_obstacle(List *entries);

#endif
