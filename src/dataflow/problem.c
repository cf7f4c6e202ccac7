/*
 * problem.c
 *	  Showing in stream.health, from a view's step, a problem that may pass by itself.
 */
#include "postgres.h"

#include "access/xact.h"

#include "dataflow/problem.h"

/*
 * Record a problem, or clear it if "message" is NULL.  That commits with the step.  A shared
 * dataflow belongs to no view, so each of its members has the problem.
 */
void
dataflow_set_problem(Dataflow *dataflow, ProblemKind kind, const char *message)
{
	ListCell *cell;

	Assert(kind >= PROBLEM_FIRST_PASSING && !IsSubTransaction());
	foreach(cell, dataflow->members != NIL ? dataflow->members : list_make1(dataflow))
	{
		int64 view = ((const Dataflow *) lfirst(cell))->view;

		if (message != NULL)
			problem_record(view, kind, message);
		else
			problem_clear(view, kind);
	}
}
