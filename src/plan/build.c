/*
 * build.c
 *	  From an analyzed query to a tree of operators.
 *
 * The same code plans a view at CREATE, to refuse what it cannot run, and in
 * the worker.  Only at CREATE is there a ParseState for errors to point into.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/level.h"
#include "plan/present.h"
#include "plan/replay.h"
#include "plan/table_window.h"
#include "plan/weight.h"
#include "support/role.h"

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

		closes |= window_type(window->kind)->closes;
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
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("emit = 'final' needs a TUMBLE, HOP or SESSION window"),
			errhint("Other windows never close, nor do those on a table. Leave out the option."));
}

static ViewPlan *
build(const ViewDef *view, ParseState *pstate)
{
	ViewPlan *plan = palloc0(sizeof(ViewPlan));
	Query *query = copyObject(view->query);
	ListCell *cell;

	plan->view = view;
	plan->revises_sequences = timing_revises_sequences(view);
	plan->queries = sources_check(view->query, pstate);
	table_window_resolve(query, view, pstate);
	weight_resolve(query, pstate, NULL);
	present_normalize(query, plan, pstate);
	sources_inline_ctes(query);
	list_nodes(plan, (PlanNode *) output_plan(view, level_plan(plan, pstate, query, NIL)));
	foreach(cell, plan->nodes)
		check_no_markers(node_expressions(lfirst(cell)), pstate);
	timing_settle(plan);
	check_sources(plan);
	plan->replayed = replay_choose_nodes(plan, true);
	plan->replayed_if_kept = replay_choose_nodes(plan, false);
	return plan;
}

/*
 * Build the plan in the current memory context.  That may call the view's functions, so it is done
 * as the owner.  This may be another user's session, whose temporary tables must not stand in for
 * the owner's.
 */
ViewPlan *
plan_build(const ViewDef *view, ParseState *pstate)
{
	DefElem *path = options_find(view->settings, "search_path");
	const char *schemas = path != NULL ? defGetString(path) : "";
	RoleSwitch outside;
	ViewPlan *plan;

	if (GetUserId() == view->owner && (pstate != NULL || InSecurityRestrictedOperation()))
		return build(view, pstate);
	path = makeDefElem(
		"search_path",
		(Node *) makeString(psprintf("%s%spg_temp", schemas, schemas[0] != '\0' ? ", " : "")), -1);
	outside = role_enter(view->owner, lappend(list_copy(view->settings), path));
	plan = build(view, pstate);
	role_leave(outside);
	return plan;
}

/* The names of the columns that a plan follows of a table, as Strings */
List *
plan_followed_columns(const ViewPlan *plan, Oid table)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		const TableNode *node = lfirst(cell);

		for (int i = 0; node->relid == table && i < node->node.columns->natts; i++)
			names = list_append_unique(
				names, makeString(NameStr(TupleDescAttr(node->node.columns, i)->attname)));
	}
	return names;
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

/* The branches of a set operation must agree in their zones, or the column's values are mixed. */
static const StreamDef *
event_time_source(const ViewPlan *plan, const Query *query, AttrNumber column)
{
	const TargetEntry *target = get_tle_by_resno(query->targetList, column);
	const StreamDef *first = NULL;
	ListCell *cell;

	foreach(cell, query->setOperations != NULL ? query->rtable : NIL)
	{
		const Query *branch = lfirst_node(RangeTblEntry, cell)->subquery;
		const StreamDef *stream;

		if (branch == NULL)
			continue;
		stream = event_time_source(plan, branch, column);
		if (stream == NULL || (first != NULL && stream->zone != first->zone))
			return NULL;
		if (first == NULL)
			first = stream;
	}
	if (first != NULL)
		return first;
	if (get_rel_relkind(target->resorigtbl) == RELKIND_VIEW && target->resorigcol > 0)
		return event_time_source(plan, sources_view_query(target->resorigtbl, NIL),
								 target->resorigcol);
	foreach(cell, plan->windows)
	{
		const StreamDef *stream = ((const WindowNode *) lfirst(cell))->stream;

		if (streamdef_has_event_time(stream) && target->resorigtbl == stream->relid &&
			target->resorigcol == stream->attnums[stream->time_column])
			return stream;
	}
	return NULL;
}

/* The stream whose event time a column of the result is, or NULL */
const StreamDef *
plan_event_time_source(const ViewPlan *plan, int column)
{
	return event_time_source(plan, plan->view->query, (AttrNumber) (column + 1));
}

/* The first column of the result that is a stream's event time, or -1 */
int
plan_event_time_column(const ViewPlan *plan)
{
	for (int i = 0; i < plan_result(plan)->columns->natts; i++)
		if (plan_event_time_source(plan, i) != NULL)
			return i;
	return -1;
}
