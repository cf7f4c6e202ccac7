/*
 * problems.h
 *	  What is wrong with a view, for stream.health to show.
 *
 * A view has at most one problem of each kind.  Its problems are written only under a lock on
 * its table that keeps out the other writers: a step's, or a command's ShareRowExclusiveLock.
 */
#ifndef STREAM_STORAGE_PROBLEMS_H
#define STREAM_STORAGE_PROBLEMS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* These are stored. */
typedef enum ProblemKind
{
	/* The view's rows are not what its query would give now.  REFRESH or ACCEPT clears these. */
	PROBLEM_ERASED = 1,	  /* it holds the effects of deleted events */
	PROBLEM_FUNCTION = 2, /* it holds results of an earlier definition of a function */

	/* The view's own step clears these. */
	PROBLEM_FIRST_PASSING = 100,
	PROBLEM_STALE_RESULT = PROBLEM_FIRST_PASSING /* a re-evaluated query raises an error */
} ProblemKind;

typedef struct Problem
{
	ProblemKind kind;
	TimestampTz since;
	char *detail; /* that of a passing problem is an error's message, and may quote values */
} Problem;

extern void problem_record(int64 view, ProblemKind kind, const char *detail);
extern void problem_clear(int64 view, ProblemKind kind);
extern void problems_clear_lasting(int64 view);
extern List *problems_of_view(int64 view, Snapshot snapshot);

#endif
