/*
 * subquery.h
 *	  Running a SubqueryNode's query in PostgreSQL's executor.
 */
#ifndef STREAM_EXPR_SUBQUERY_H
#define STREAM_EXPR_SUBQUERY_H

#include "nodes/plannodes.h"
#include "utils/tuplestore.h"

#include "plan/plan.h"
#include "scan/auto_index.h"
#include "scan/input_scan.h"

typedef struct Subquery
{
	const SubqueryNode *node;
	Oid view_table; /* names the query in logs */

	/* See subquery_use(). */
	const Query *query;
	List *overlays;

	/* In TopTransactionContext, for the step in which it was planned */
	uint64 step;
	PlannedStmt *plan;
	const char *text; /* what hooks are given as its source */
	double planned_rows;
	AutoIndexes *indexes; /* a lookup's, or NULL */
	double spent;		  /* what the planner reckons that the runs so far have cost */
} Subquery;

/* One run: in the memory context that is current when it begins */
typedef struct SubqueryRun
{
	Subquery *subquery;
	InputRows *inputs;
	Tuplestorestate *output;
	TupleTableSlot *result;
	bool is_replanned;
} SubqueryRun;

extern Query *subquery_rewrite(const SubqueryNode *node, const InputRows *inputs);
extern PlannedStmt *subquery_plan(const SubqueryNode *node, const InputRows *inputs);
extern void subquery_use(Subquery *subquery, const Query *query, List *overlays);
extern SubqueryRun subquery_begin(Subquery *subquery, uint64 step, InputRows *inputs);
extern void subquery_execute(void *run, int unused);
extern bool subquery_forgo_indexes(Subquery *subquery);
extern bool subquery_next(SubqueryRun *run);
extern void subquery_end(SubqueryRun *run);

#endif
