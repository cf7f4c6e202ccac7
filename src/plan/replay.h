/*
 * replay.h
 *	  Which of a plan's states its tables and windows can give again.
 */
#ifndef STREAM_PLAN_REPLAY_H
#define STREAM_PLAN_REPLAY_H

#include "plan/plan.h"

extern bool *replay_choose_nodes(const ViewPlan *plan, bool reads_tables);
extern bool replay_restores(const ViewPlan *plan, const PlanNode *node);
extern bool replay_restores_all(const ViewPlan *plan);
extern bool replay_can_stand_for_store(const ViewPlan *plan);

#endif
