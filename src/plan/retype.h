/*
 * retype.h
 *	  Whether a change to a type alters what a plan computes.
 */
#ifndef STREAM_PLAN_RETYPE_H
#define STREAM_PLAN_RETYPE_H

#include "plan/plan.h"

extern bool plan_computes_alike(const ViewPlan *narrow, const ViewPlan *wide);
extern bool plan_reads_labels(const ViewPlan *plan, Oid type);

#endif
