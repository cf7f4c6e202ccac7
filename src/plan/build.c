/*
 * build.c
 *	  From an analyzed query to a tree of operators.
 *
 * The same code plans a view at CREATE, to refuse what it cannot run, and in
 * the worker.  Only at CREATE is there a ParseState for errors to point into.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/weight.h"
#include "plan/level.h"

static const PlanNode *
add_output(const ViewDef *view, const PlanNode *result)
{
	if (view->makes_stream && view->output == OUTPUT_TABLE && result->retraction != RETRACT_NEVER &&
		!result->grows && !(result->sectioned && view->options.emit_final))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("the query of a stream must only ever add rows"),
			errhint(
				"Use ISTREAM, DSTREAM, RSTREAM or CHANGES, or for a TUMBLE, HOP or SESSION window "
				"the option emit = 'final'."));

	if (view->options.every > 0)
		result = node_above(result, NODE_PERIODIC, sizeof(PlanNode));
	if (view->output == OUTPUT_RSTREAM)
	{
		PlanNode *contents = node_above(result, NODE_CONTENTS, sizeof(PlanNode));

		contents->retraction = RETRACT_NEVER;
		result = contents;
	}
	else if (result->retraction != RETRACT_NEVER &&
			 (viewdef_appends(view) || (!result->settled && result->kind != NODE_PERIODIC)))
		result = node_above(result, NODE_CONSOLIDATE, sizeof(PlanNode));
	return node_above(result, NODE_OUTPUT, sizeof(PlanNode));
}

static void
list_nodes(ViewPlan *plan, PlanNode *node)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node->inputs)
		list_nodes(plan, lfirst(cell));
	if (list_length(plan->nodes) == MAX_PLAN_NODES)
		plan_too_complex();
	node->number = list_length(plan->nodes);
	plan->nodes = lappend(plan->nodes, node);

	if (node->kind == NODE_TABLE)
		plan->tables = lappend(plan->tables, node);
	if (node->kind != NODE_WINDOW)
		return;
	foreach(cell, plan->windows)
		((WindowNode *) node)->repeated |= window_same(lfirst(cell), (WindowNode *) node);
	plan->windows = lappend(plan->windows, node);
}

/* What a node hands to the executor or the expression evaluator */
Node *
plan_expressions(const PlanNode *node)
{
	switch (node->kind)
	{
		case NODE_WINDOW:
			return (Node *) node->window->filter;
		case NODE_PROJECT:
			return (Node *) list_make2(((const ProjectNode *) node)->condition,
									   ((const ProjectNode *) node)->targets);
		case NODE_JOIN:
		case NODE_SEMIJOIN:
		case NODE_INTERVAL:
			return (Node *) ((const JoinNode *) node)->condition;
		case NODE_LOOKUP:
		case NODE_PARTITIONS:
		case NODE_REEVALUATE:
			return (Node *) ((const SubqueryNode *) node)->query;
		default:
			return NULL;
	}
}

/* With stream.now() and no window, the clock is that of all the streams, or else the wall clock. */
static void
settle_time(ViewPlan *plan, ParseState *pstate)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		check_no_markers(plan_expressions(lfirst(cell)), pstate);
		plan->timed |= ((const PlanNode *) lfirst(cell))->kind == NODE_TEMPORAL;
	}
	if (plan->timed && plan_timed_window(plan) == NULL)
		ordered_wait_for_clock(llast(plan->nodes));
	plan->timed |= plan_timed_window(plan) != NULL || plan->view->options.every > 0;
}

static void
check_sources(const ViewPlan *plan)
{
	const WindowNode *timed = plan_timed_window(plan);
	bool closes = false;
	ListCell *cell;

	if (plan->windows == NIL && plan->tables == NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous query must read a stream, a table or a view"),
				errhint("Use an ordinary view for a result that never changes."));
	foreach(cell, plan->windows)
	{
		const WindowNode *window = lfirst(cell);

		closes |= window->kind >= WINDOW_HOP;
		if (window->kind != WINDOW_NONE &&
			streamdef_has_event_time(window->stream) != streamdef_has_event_time(timed->stream))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("a continuous query cannot window both event time and arrival time"),
				errdetail(
					"One of the windows on \"%s\" and \"%s\" is on event time, and the other is not.",
					get_rel_name(timed->stream->relid), get_rel_name(window->stream->relid)),
				errhint("Window one of them in a continuous view of its own, and read that."));
	}
	if (plan->view->options.emit_final && !closes)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("emit = 'final' needs a TUMBLE, HOP or SESSION window"),
				errhint("Other windows never close. Leave out the option."));
}

/* Build the plan in the current memory context. */
ViewPlan *
plan_build(const ViewDef *view, ParseState *pstate)
{
	ViewPlan *plan = palloc0(sizeof(ViewPlan));
	Query *query = copyObject(view->query);

	plan->view = view;
	plan->queries = sources_check(view->query, pstate);
	weight_resolve(query, pstate, NULL);
	sources_inline_ctes(query);
	list_nodes(plan, (PlanNode *) add_output(view, level_plan(plan, pstate, query, NIL)));
	settle_time(plan, pstate);
	check_sources(plan);
	return plan;
}

/* The AggregateItems that a node computes by itself, without the executor */
List *
plan_aggregates(const PlanNode *node)
{
	List *items = NIL;
	ListCell *cell;

	if (node->kind == NODE_AGGREGATE || node->kind == NODE_SESSIONS)
		return ((const AggregateNode *) node)->items;
	foreach(cell, node->kind == NODE_OVER ? ((const OverNode *) node)->functions : NIL)
		if (((const OverFunction *) lfirst(cell))->item != NULL)
			items = lappend(
				items, unconstify(AggregateItem *, ((const OverFunction *) lfirst(cell))->item));
	return items;
}

/* The first node that is re-evaluated, or NULL if the plan is incremental */
const SubqueryNode *
plan_reevaluated(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const SubqueryNode *node = lfirst(cell);

		if (node->node.kind == NODE_REEVALUATE && node->reason != NULL)
			return node;
	}
	return NULL;
}

/* One of the windows that make the view timed, or NULL */
const WindowNode *
plan_timed_window(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->windows)
		if (((const WindowNode *) lfirst(cell))->kind != WINDOW_NONE)
			return lfirst(cell);
	return NULL;
}

static bool
is_event_time(const ViewPlan *plan, const Query *query, AttrNumber column)
{
	const TargetEntry *target = get_tle_by_resno(query->targetList, column);
	bool found = query->setOperations != NULL;
	ListCell *cell;

	foreach(cell, found ? query->rtable : NIL)
	{
		const Query *branch = lfirst_node(RangeTblEntry, cell)->subquery;

		found &= branch == NULL || is_event_time(plan, branch, column);
	}
	if (get_rel_relkind(target->resorigtbl) == RELKIND_VIEW && target->resorigcol > 0)
		return is_event_time(plan, sources_view_query(target->resorigtbl, NIL), target->resorigcol);
	foreach(cell, plan->windows)
	{
		const StreamDef *stream = ((const WindowNode *) lfirst(cell))->stream;

		found |= streamdef_has_event_time(stream) && target->resorigtbl == stream->relid &&
				 target->resorigcol == stream->attnums[stream->time_column];
	}
	return found;
}

/* The first column of the result that is a stream's event time, or -1 */
int
plan_event_time_column(const ViewPlan *plan)
{
	for (int i = 0; i < plan_result(plan)->columns->natts; i++)
		if (is_event_time(plan, plan->view->query, (AttrNumber) (i + 1)))
			return i;
	return -1;
}
