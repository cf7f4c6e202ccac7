/*
 * attempt.h
 *	  Running users' expressions so that one row's error costs no other row.
 */
#ifndef STREAM_EXPR_ATTEMPT_H
#define STREAM_EXPR_ATTEMPT_H

typedef void (*RowAction)(void *arg, int row);
typedef void (*RowFailure)(void *arg, int row, const ErrorData *error);

extern ErrorData *attempt_until_error(int nrows, volatile int *next, RowAction action, void *arg);
extern void attempt_rows(int nrows, RowAction action, RowFailure failure, void *arg);
extern void attempt_hidden_rows(int nrows, RowAction action, RowFailure failure, void *arg);

/* As attempt_rows(), but without the cost of a subtransaction if no row can fail. */
static inline void
attempt_rows_if(bool can_fail, int nrows, RowAction action, RowFailure failure, void *arg)
{
	if (can_fail)
		attempt_rows(nrows, action, failure, arg);
	else
		for (int row = 0; row < nrows; row++)
			action(arg, row);
}

#endif
