/*
 * window_scan.c
 *	  The StreamWindow custom scan.
 *
 * It takes the place of a function scan of stream.window(), and hands the
 * window's events straight to the plan above, with no tuplestore between.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "catalog/marker.h"
#include "compat.h"
#include "scan/input_scan.h"
#include "scan/oneoff.h"
#include "scan/replace.h"
#include "scan/window_scan.h"

#define SCAN_NAME "StreamWindow"

/* The plan's one expression is the size; its one private item, the stream. */
typedef struct WindowScanState
{
	CustomScanState base;
	Oid stream;
	ExprState *size;
	WindowRead *read;
	const char *origin; /* where the last read found its events */
} WindowScanState;

static set_rel_pathlist_hook_type next_set_rel_pathlist;

static Node *
size_expression(const CustomScanState *node)
{
	return linitial(castNode(CustomScan, node->ss.ps.plan)->custom_exprs);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	WindowScanState *state = (WindowScanState *) node;

	state->stream = linitial_oid(linitial(castNode(CustomScan, node->ss.ps.plan)->custom_private));
	state->size = ExecInitExpr((Expr *) size_expression(node), &node->ss.ps);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	WindowScanState *state = (WindowScanState *) node;
	ExprContext *context = node->ps.ps_ExprContext;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	MemoryContext caller = MemoryContextSwitchTo(node->ps.state->es_query_cxt);

	if (state->read == NULL)
	{
		NullableDatum size;

		size.value = ExecEvalExprSwitchContext(state->size, context, &size.isnull);
		state->read = oneoff_begin(state->stream, slot->tts_tupleDescriptor,
								   exprType(size_expression(&state->base)), size,
								   node->ps.state->es_snapshot);
		state->origin = oneoff_uses_synopsis(state->read) ? "synopsis" : "log";
	}
	MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	if (oneoff_next(state->read, slot->tts_values, slot->tts_isnull))
		ExecStoreVirtualTuple(slot);
	MemoryContextSwitchTo(caller);
	return slot;
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, replace_recheck);
}

static void
end_read(CustomScanState *node)
{
	WindowScanState *state = (WindowScanState *) node;

	if (state->read != NULL)
		oneoff_end(state->read);
	state->read = NULL;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const WindowScanState *state = (WindowScanState *) node;
	List *context = set_deparse_context_plan(es->deparse_cxt, node->ss.ps.plan, ancestors);

	ExplainPropertyText("Stream", get_rel_name(state->stream), es);
	ExplainPropertyText("Window", deparse_expression(size_expression(node), context, false, false),
						es);
	if (state->origin != NULL)
		ExplainPropertyText("Read From", state->origin, es);
}

static const CustomExecMethods exec_methods = {.CustomName = SCAN_NAME,
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = exec_scan,
											   .EndCustomScan = end_read,
											   .ReScanCustomScan = end_read,
											   .ExplainCustomScan = explain_scan};

static Node *
create_state(CustomScan *plan)
{
	WindowScanState *state =
		(WindowScanState *) newNode(sizeof(WindowScanState), T_CustomScanState);

	state->base.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {.CustomName = SCAN_NAME,
											   .CreateCustomScanState = create_state};

static FuncExpr *
window_call(const RangeTblEntry *rte)
{
	Node *call;

	if (rte->rtekind != RTE_FUNCTION || list_length(rte->functions) != 1 || rte->funcordinality)
		return NULL;
	call = linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	return marker_is_call(call, "window") ? (FuncExpr *) call : NULL;
}

/* The scan tuple is a row of the stream's table, dropped columns and all. */
static List *
make_scan_columns(Index relid, Oid rowtype)
{
	TupleDesc table = lookup_rowtype_tupdesc(rowtype, -1);
	List *columns = NIL;

	for (int i = 0; i < table->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(table, i);
		Expr *value = column->attisdropped
						  ? (Expr *) makeBoolConst(false, true)
						  : (Expr *) makeVar((int) relid, column->attnum, column->atttypid,
											 column->atttypmod, column->attcollation, 0);

		columns = lappend(columns, makeTargetEntry(value, column->attnum, NULL, false));
	}
	ReleaseTupleDesc(table);
	return columns;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	FuncExpr *call = window_call(planner_rt_fetch(rel->relid, root));
	Oid stream = oneoff_stream_of(call->funcresulttype);
	CustomScan *plan = replace_make_plan(&scan_methods, tlist, clauses);

	plan->custom_scan_tlist = make_scan_columns(rel->relid, call->funcresulttype);
	plan->custom_exprs = list_make1(lsecond(call->args));

	/* Citus takes the first private item of any custom scan for a Node, and crashes on an OID. */
	plan->custom_private = list_make1(list_make1_oid(stream));
	root->glob->relationOids = lappend_oid(root->glob->relationOids, stream);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = SCAN_NAME,
											   .PlanCustomPath = make_plan};

/* A whole row is not among the scan's columns, and a rescan would be costly. */
static bool
can_replace(const PlannerInfo *root, RelOptInfo *rel)
{
	Bitmapset *used = NULL;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &used);
	pull_varattnos((Node *) extract_actual_clauses(rel->baserestrictinfo, false), rel->relid,
				   &used);
	return !bms_is_member(-FirstLowInvalidHeapAttributeNumber, used) && root->rowMarks == NIL &&
		   bms_is_empty(rel->lateral_relids);
}

static void
set_rel_pathlist(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	if (next_set_rel_pathlist != NULL)
		next_set_rel_pathlist(root, rel, relid, rte);
	if (window_call(rte) != NULL && can_replace(root, rel))
		replace_paths(rel, &path_methods);
	input_scan_offer(rel, rte);
}

void
window_scan_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
	next_set_rel_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = set_rel_pathlist;
}
