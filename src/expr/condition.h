/*
 * condition.h
 *	  Testing a row against the parts of a condition, the most useful first.
 */
#ifndef STREAM_EXPR_CONDITION_H
#define STREAM_EXPR_CONDITION_H

#include "nodes/execnodes.h"

typedef struct Condition Condition;

extern Condition *condition_create(Expr *expression);
extern void condition_prepare(Condition *self);
extern bool condition_holds(Condition *self, ExprContext *context);

#endif
