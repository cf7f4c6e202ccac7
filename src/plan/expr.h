/*
 * expr.h
 *	  Making and taking apart the expressions that the planner needs.
 */
#ifndef STREAM_PLAN_EXPR_H
#define STREAM_PLAN_EXPR_H

#include "nodes/primnodes.h"

extern List *expr_conjuncts(Node *condition);
extern Bitmapset *expr_columns(Node *expression);
extern int expr_position(List *expressions, const Node *expression);
extern Expr *expr_case(Expr *condition, Expr *value, Expr *otherwise);
extern Expr *expr_null_test(Expr *value);
extern Expr *expr_null_like(const Node *value);
extern Param *expr_parameter(const Node *like, int number);
extern Oid expr_called_function(Node *node, List **args);
extern Node *expr_reference(int rtindex);

#endif
