/*
 * prepare.h
 *	  Preparing a view's expressions for one step.
 */
#ifndef STREAM_EXPR_PREPARE_H
#define STREAM_EXPR_PREPARE_H

#include "executor/executor.h"

extern ExprState *prepare_expression(Expr *expression);
extern ExprContext *prepare_context(TupleDesc columns, MemoryContext results);

#endif
