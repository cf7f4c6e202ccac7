/*
 * departure.h
 *	  Whether a view keeps what it has computed from rows that expire.
 */
#ifndef STREAM_PLAN_DEPARTURE_H
#define STREAM_PLAN_DEPARTURE_H

#include "plan/plan.h"

extern bool departure_keeps_expired(const ViewPlan *plan, const TableNode *table);

#endif
