/*
 * columnar.h
 *	  Evaluating simple expressions for a whole batch at once.
 */
#ifndef STREAM_EXPR_COLUMNAR_H
#define STREAM_EXPR_COLUMNAR_H

#include "nodes/primnodes.h"

#include "state/batch.h"

/* An expression's value for each row of the batch that was last evaluated */
typedef struct Vector
{
	Datum *values;
	bool *nulls;
} Vector;

typedef struct Columnar Columnar;

extern Columnar *columnar_create(void);
extern const Vector *columnar_add(Columnar *self, Expr *expression);
extern void columnar_evaluate(Columnar *self, const Batch *batch);

static inline bool
vector_is_true(const Vector *vector, int row)
{
	return !vector->nulls[row] & DatumGetBool(vector->values[row]);
}

#endif
