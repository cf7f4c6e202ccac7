/*
 * problem.h
 *	  Showing in stream.health, from a view's step, a problem that may pass by itself.
 */
#ifndef STREAM_DATAFLOW_PROBLEM_H
#define STREAM_DATAFLOW_PROBLEM_H

#include "dataflow/operator.h"
#include "storage/problems.h"

extern void dataflow_set_problem(Dataflow *dataflow, ProblemKind kind, const char *message);

#endif
