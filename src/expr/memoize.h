/*
 * memoize.h
 *	  Evaluating a costly expression once for inputs that come again and again.
 */
#ifndef STREAM_EXPR_MEMOIZE_H
#define STREAM_EXPR_MEMOIZE_H

#include "nodes/execnodes.h"

typedef struct Memoizer Memoizer;

extern Memoizer *memoize_create(Expr *expression, TupleDesc columns);
extern bool memoize_begin_batch(Memoizer *self, uint64 step, int nrows);
extern Datum memoize_evaluate(Memoizer *self, ExprState *state, ExprContext *context, bool *isnull);

#endif
