/*
 * subquery.c
 *	  Running a SubqueryNode's query in PostgreSQL's executor.
 *
 * The query is rewritten and planned in each step that needs it, so it follows
 * changes to indexes, views, policies and privileges as an ordinary one would.
 * It runs under the step's snapshot, so a table looks the same throughout.
 *
 * A lookup runs many times in a step.  Once its runs have cost as much as it would to index the
 * tables that lack an index, it is planned again with scan/auto_index.h.  So a step with few
 * events builds nothing, and one with many reads each table only a few times.
 */
#include "postgres.h"

#include <float.h>

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "expr/subquery.h"
#include "plan/policy.h"

/* A plan for few rows can be very bad for many, and the reverse. */
#define REPLAN_FACTOR 16

/* The query with its views and policies in place */
Query *
subquery_rewrite(const SubqueryNode *node, const InputRows *inputs)
{
	Query *query = copyObject(node->query);

	query->querySource = QSRC_ORIGINAL;
	query->canSetTag = true;

	/* Hooks would cut the text that they are given at the place of the CREATE statement. */
	query->stmt_location = -1;
	query->stmt_len = 0;
	if (inputs != NULL)
		input_scan_estimate(query, inputs);
	AcquireRewriteLocks(query, true, false);
	query = linitial_node(Query, QueryRewrite(query));
	policy_check_looked_up(query);
	return query;
}

static void
set_cost(const char *name, double cost)
{
	set_config_option(name, psprintf("%.17g", Min(cost, DBL_MAX)), PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
}

/*
 * The planner prices one run, from a cold cache, and for that would rather scan
 * a table of some thousands of rows than probe its index.  But a lookup's plan runs for
 * batch after batch, and finds its pages in memory in whatever order it reads them.
 * A probe then takes as long as hashing four rows, where the planner reckons ten.
 *
 * After an error, the transaction's abort restores the costs.
 */
static PlannedStmt *
plan_query(const SubqueryNode *node, Query *query, const char *text, ParamListInfo parameters)
{
	int guc_level = NewGUCNestLevel();
	PlannedStmt *plan;

	Assert(ActiveSnapshotSet());
	if (node->node.kind == NODE_LOOKUP)
	{
		set_cost("random_page_cost", Min(random_page_cost, seq_page_cost));
		set_cost("cpu_tuple_cost", cpu_tuple_cost * 4);
	}
	plan = pg_plan_query(query, text, 0, parameters);
	AtEOXact_GUC(false, guc_level);
	return plan;
}

/*
 * Plan the query for the statement that defines a view.  "inputs" gives only the inputs'
 * sizes, and may be NULL.
 */
PlannedStmt *
subquery_plan(const SubqueryNode *node, const InputRows *inputs)
{
	return plan_query(node, subquery_rewrite(node, inputs),
					  debug_query_string != NULL ? debug_query_string : "", NULL);
}

/* The query was never SQL, so an audit log or a logged plan names its view instead. */
static const char *
source_text(Oid table)
{
	return psprintf("part of the continuous query of %s",
					quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
											   get_rel_name(table)));
}

static ParamListInfo
parameters_of(const Subquery *subquery)
{
	return subquery->indexes != NULL ? subquery->indexes->parameters : NULL;
}

static void
begin_step(Subquery *subquery, uint64 step)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	subquery->step = step;
	subquery->plan = NULL;
	subquery->indexes =
		subquery->node->node.kind == NODE_LOOKUP ? auto_indexes_create(subquery->overlays) : NULL;
	subquery->spent = 0;
	MemoryContextSwitchTo(caller);
}

/* For the rest of the step, run a query that has been rewritten in place of the node's own. */
void
subquery_use(Subquery *subquery, const Query *query, List *overlays)
{
	subquery->query = query;
	subquery->overlays = overlays;
	subquery->step = 0;
}

static void
replan(SubqueryRun *run, double rows)
{
	Subquery *subquery = run->subquery;
	MemoryContext caller;
	Query *query;

	if (subquery->plan != NULL)
		MemoryContextDelete(GetMemoryChunkContext(subquery->plan));
	if (subquery->indexes != NULL)
		subquery->indexes->build_cost = 0;
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(TopTransactionContext, "stream subquery", ALLOCSET_DEFAULT_SIZES));
	subquery->text = source_text(subquery->view_table);
	query = subquery->query != NULL ? copyObject(unconstify(Query *, subquery->query))
									: subquery_rewrite(subquery->node, NULL);
	input_scan_estimate(query, run->inputs);
	subquery->plan = plan_query(subquery->node, query, subquery->text, parameters_of(subquery));
	run->is_replanned = true;
	subquery->planned_rows = rows;
	MemoryContextSwitchTo(caller);
}

static bool
has_plan_for(const Subquery *subquery, double rows)
{
	return subquery->plan != NULL && rows <= subquery->planned_rows * REPLAN_FACTOR &&
		   rows >= subquery->planned_rows / REPLAN_FACTOR;
}

/*
 * Begin a run, planning the query if this step has no plan for inputs of about this size.
 * The locks that planning takes must last as long as the plan, and a subtransaction that
 * failed would release them.
 */
SubqueryRun
subquery_begin(Subquery *subquery, uint64 step, InputRows *inputs)
{
	SubqueryRun run = {subquery, inputs, tuplestore_begin_heap(false, false, work_mem)};
	AutoIndexes *indexes;
	double rows = 1;

	Assert(!IsSubTransaction());
	for (int i = 0; i < list_length(subquery->node->node.inputs); i++)
		rows += (double) inputs[i].count;
	if (subquery->step != step)
		begin_step(subquery, step);
	if (!has_plan_for(subquery, rows))
		replan(&run, rows);

	indexes = subquery->indexes;
	subquery->spent += subquery->plan->planTree->total_cost;
	if (indexes != NULL && !indexes->offered && indexes->build_cost > 0 &&
		subquery->spent > indexes->build_cost)
	{
		indexes->offered = true;
		replan(&run, rows);
	}
	run.result = MakeSingleTupleTableSlot(ExecCleanTypeFromTL(subquery->plan->planTree->targetlist),
										  &TTSOpsMinimalTuple);
	return run;
}

/*
 * Run the query, as a RowAction for attempt_rows().  After an error there is no ExecutorEnd,
 * and extensions such as pgaudit learn that the query is over when its memory is freed.  So
 * that memory belongs to the attempt's subtransaction.
 */
void
subquery_execute(void *arg, int unused)
{
	SubqueryRun *run = arg;
	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "stream executor", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	QueryEnvironment *environment =
		input_scan_environment(run->inputs, list_length(run->subquery->node->node.inputs));
	DestReceiver *receiver = CreateTuplestoreDestReceiver();
	QueryDesc *query;

	Assert(IsSubTransaction() && ActiveSnapshotSet());
	SetTuplestoreDestReceiverParams(receiver, run->output, context, true, NULL, NULL);
	query =
		CreateQueryDesc(run->subquery->plan, run->subquery->text, GetActiveSnapshot(),
						InvalidSnapshot, receiver, parameters_of(run->subquery), environment, 0);
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0 UNTIL_17(true));
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * A run has failed.  If it was building an index, the error may be about a row of the table that
 * no input needs.  Then do without indexes for the rest of the step, and return true.
 */
bool
subquery_forgo_indexes(Subquery *subquery)
{
	if (subquery->indexes == NULL || !subquery->indexes->unfinished || subquery->indexes->forgone)
		return false;
	MemoryContextDelete(GetMemoryChunkContext(subquery->plan));
	subquery->plan = NULL;
	subquery->indexes->forgone = true;
	return true;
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
	tuplestore_end(run->output);
}
