/*
 * subquery.c
 *	  Running a SubqueryNode's query in PostgreSQL's executor.
 *
 * The query is rewritten and planned in each step that needs it, so it follows
 * changes to indexes, views, policies and privileges as an ordinary one would.
 * It runs under the step's snapshot, so a table looks the same throughout.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "operator/subquery.h"

/* A plan for few rows can be very bad for many, and the reverse. */
#define REPLAN_FACTOR 16

static bool
set_input_rows(Node *node, double *rows)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, set_input_rows, rows, QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, set_input_rows, rows);
	if (((RangeTblEntry *) node)->rtekind == RTE_NAMEDTUPLESTORE)
		((RangeTblEntry *) node)->enrtuples = *rows;
	return false;
}

PlannedStmt *
subquery_plan(const SubqueryNode *node, double rows)
{
	Query *query = copyObject(node->query);

	query->querySource = QSRC_ORIGINAL;
	query->canSetTag = true;
	set_input_rows((Node *) query, &rows);
	AcquireRewriteLocks(query, true, false);
	return pg_plan_query(linitial_node(Query, QueryRewrite(query)), "", 0, NULL);
}

SubqueryRun
subquery_begin(Subquery *subquery)
{
	int natts = subquery->node->relation->natts;
	SubqueryRun run = {subquery, tuplestore_begin_heap(false, false, work_mem),
					   tuplestore_begin_heap(false, false, work_mem)};

	run.values = palloc0(natts * sizeof(Datum));
	run.nulls = memset(palloc(natts * sizeof(bool)), true, natts);
	return run;
}

/* Add a row of the node's input. */
void
subquery_put(void *arg, const Datum *values, const bool *nulls)
{
	SubqueryRun *run = arg;
	const SubqueryNode *node = run->subquery->node;

	for (int i = 0; i < node->node.input->columns->natts; i++)
	{
		run->values[node->places[i]] = values[i];
		run->nulls[node->places[i]] = nulls[i];
	}
	tuplestore_putvalues(run->input, node->relation, run->values, run->nulls);
}

/* Call this when the input is complete, outside any subtransaction. */
void
subquery_prepare(SubqueryRun *run, const Runtime *runtime)
{
	Subquery *subquery = run->subquery;
	double rows = (double) Max(tuplestore_tuple_count(run->input), 1);

	if (subquery->step != runtime->step || rows > subquery->planned_rows * REPLAN_FACTOR ||
		rows < subquery->planned_rows / REPLAN_FACTOR)
	{
		MemoryContext caller;

		if (subquery->step == runtime->step)
			MemoryContextDelete(GetMemoryChunkContext(subquery->plan));
		caller = MemoryContextSwitchTo(AllocSetContextCreate(
			TopTransactionContext, "stream subquery", ALLOCSET_DEFAULT_SIZES));
		subquery->plan = subquery_plan(subquery->node, rows);
		subquery->planned_rows = rows;
		subquery->step = runtime->step;
		MemoryContextSwitchTo(caller);
	}
	run->result = MakeSingleTupleTableSlot(
		ExecCleanTypeFromTL(subquery->plan->planTree->targetlist), &TTSOpsMinimalTuple);
}

/* A RowAction, so that it can be attempted. */
void
subquery_execute(void *arg, int unused)
{
	SubqueryRun *run = arg;
	QueryEnvironment *environment = create_queryEnv();
	EphemeralNamedRelationData input = {.md = {.name = SUBQUERY_INPUT,
											   .tupdesc = run->subquery->node->relation,
											   .enrtype = ENR_NAMED_TUPLESTORE},
										.reldata = run->input};
	DestReceiver *receiver = CreateTuplestoreDestReceiver();
	QueryDesc *query;

	register_ENR(environment, &input);
	SetTuplestoreDestReceiverParams(receiver, run->output, CurrentMemoryContext, true, NULL, NULL);
	query = CreateQueryDesc(run->subquery->plan, "", GetActiveSnapshot(), InvalidSnapshot, receiver,
							NULL, environment, 0);
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0 UNTIL_17(true));
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/* Put the next result in run->result, with values that last until the next. */
bool
subquery_next(SubqueryRun *run)
{
	if (!tuplestore_gettupleslot(run->output, true, false, run->result))
		return false;
	slot_getallattrs(run->result);
	return true;
}

void
subquery_end(SubqueryRun *run)
{
	ExecDropSingleTupleTableSlot(run->result);
	tuplestore_end(run->input);
	tuplestore_end(run->output);
}
