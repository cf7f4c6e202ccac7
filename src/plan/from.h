/*
 * from.h
 *	  The FROM clause of a continuous query: its stream and its window.
 */
#ifndef STREAM_FROM_H
#define STREAM_FROM_H

#include "plan/plan.h"

extern void from_plan(ViewPlan *plan, ParseState *pstate);
extern Node *from_resolve(const ViewPlan *plan, Node *expression, ParseState *pstate);
extern Var *from_column(TupleDesc columns, int column);

#endif
