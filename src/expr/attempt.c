/*
 * attempt.c
 *	  Running users' expressions so that one row's error costs no other row.
 *
 * Rows run in one subtransaction until one fails, and a new one carries on
 * from the next.  Nothing has to be done again, because the expressions write
 * nothing to the database and their results are in the caller's memory.
 */
#include "postgres.h"

#include "expr/attempt.h"
#include "support/error.h"

/* Is the error about the row, rather than about the view or the server? */
static bool
is_row_error(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_DATA_EXCEPTION:
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION: /* of a domain */
		case ERRCODE_CARDINALITY_VIOLATION:			 /* of a scalar subquery */
		case ERRCODE_PLPGSQL_ERROR:
			return true;
		default:
			/* RAISE can give any code. */
			return error->funcname != NULL && strcmp(error->funcname, "exec_stmt_raise") == 0;
	}
}

typedef struct Rows
{
	int count;
	volatile int *next;
	RowAction action;
	void *arg;
} Rows;

static void
run_rows(void *arg)
{
	const Rows rows = *(const Rows *) arg;

	for (; *rows.next < rows.count; (*rows.next)++)
		rows.action(rows.arg, *rows.next);
}

/*
 * Run rows from *next on, in one subtransaction.  If one fails, leave *next at it and return
 * its error; otherwise return NULL.
 */
ErrorData *
attempt_until_error(int nrows, volatile int *next, RowAction action, void *arg)
{
	return error_try(run_rows, &(Rows){nrows, next, action, arg});
}

static void
attempt_each(int nrows, RowAction action, RowFailure failure, void *arg, bool hidden)
{
	for (volatile int next = 0; next < nrows; next++)
	{
		ErrorData *error = attempt_until_error(nrows, &next, action, arg);

		if (error == NULL)
			break;
		if (!is_row_error(error) && hidden)
			ereport(ERROR, errcode(error->sqlerrcode),
					errmsg("a row security policy raised an error with SQLSTATE %s",
						   unpack_sql_state(error->sqlerrcode)),
					errhint("Its message is withheld, since it may quote a hidden row. A SELECT on "
							"the table as the view's owner shows it."));
		if (!is_row_error(error))
			ReThrowError(error);
		failure(arg, next, error);
		FreeErrorData(error);
	}
}

/*
 * Call the action for each row.  Where that raises an error about the row, call
 * "failure", which may write to the database.
 */
void
attempt_rows(int nrows, RowAction action, RowFailure failure, void *arg)
{
	attempt_each(nrows, action, failure, arg, false);
}

/* The same for rows that have yet to pass row security.  No error that is raised quotes them. */
void
attempt_hidden_rows(int nrows, RowAction action, RowFailure failure, void *arg)
{
	attempt_each(nrows, action, failure, arg, true);
}
