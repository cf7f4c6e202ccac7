/*
 * attempt.h
 *	  Running users' expressions so that one row's error costs no other row.
 */
#ifndef STREAM_ATTEMPT_H
#define STREAM_ATTEMPT_H

#include "operator/operator.h"

typedef void (*RowAction)(void *arg, int row);
typedef void (*RowFailure)(void *arg, int row, const ErrorData *error);

extern void attempt_rows(const Runtime *runtime, int nrows, RowAction action, RowFailure failure,
						 void *arg);

/* The same, but without the cost of a subtransaction if no row can fail. */
static inline void
attempt_rows_if(bool can_fail, const Runtime *runtime, int nrows, RowAction action,
				RowFailure failure, void *arg)
{
	if (can_fail)
		attempt_rows(runtime, nrows, action, failure, arg);
	else
		for (int row = 0; row < nrows; row++)
			action(arg, row);
}

#endif
