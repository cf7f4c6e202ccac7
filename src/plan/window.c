/*
 * window.c
 *	  Planning a stream in FROM, with its window.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/describe.h"
#include "plan/level.h"
#include "plan/weight.h"
#include "state/key.h"

static void
read_filter(const Level *level, WindowNode *window, List *vars, const FuncExpr *call)
{
	Node *condition = linitial(call->args);
	int natts = window->stream->columns->natts;
	ListCell *cell;

	foreach(cell, vars_in(condition))
		if (vars_position(vars, lfirst(cell)) < 0 || vars_position(vars, lfirst(cell)) >= natts)
			plan_refuse(level->pstate, "anything but the stream's columns in a window's WHERE",
						exprLocation(lfirst(cell)));
	if (checkExprHasSubLink(condition))
		plan_refuse(level->pstate, "a subquery in a window's WHERE", call->location);

	/* A sliding window evaluates the condition again as each event leaves. */
	if (window->node.retraction == RETRACT_OLDEST_FIRST && !check_is_repeatable(condition))
		plan_refuse(level->pstate,
					"a function whose result may change in the WHERE of a sliding window",
					call->location);
	window->filter_can_fail = check_can_fail(condition);
	window->filter = (Expr *) rel_resolve(level, vars, window->node.columns, condition);
}

static void
check_column(const WindowNode *window, const WindowCall *call)
{
	const Node *column = linitial(call->marker->args);

	if (!streamdef_has_event_time(window->stream) || !IsA(column, Var) ||
		vars_position(call->vars, (const Var *) column) != window->stream->time_column)
		window_refuse(
			call, "a window on a stream can only be on its event time",
			"Leave out ON, or derive a stream that has the other time, with CREATE STREAM ... WITH (event_time = column) AS SELECT ...");
}

static void
read_modifier(const Level *level, WindowNode *window, List *vars, const FuncExpr *call)
{
	WindowCall modifier = {call, vars, level->plan->view, level->pstate};

	if (marker_is_call((const Node *) call, MARKER_FILTER) && window->kind != WINDOW_NONE)
		read_filter(level, window, vars, call);
	else if (marker_is_call((const Node *) call, MARKER_SAMPLE))
	{
		window->sample = DatumGetFloat8(window_argument(&modifier, 0)) / 100;
		if (!(window->sample >= 0 && window->sample <= 1))
			window_refuse(&modifier, "the sample is out of range",
						  "Give a percentage from 0 to 100.");
	}
	else if (marker_is_call((const Node *) call, MARKER_ZONE))
		window_read_zone(window, &modifier);
	else if (marker_is_call((const Node *) call, MARKER_OFFSET))
		window_read_offset(window, &modifier);
	else if (marker_is_call((const Node *) call, MARKER_COLUMN))
		check_column(window, &modifier);
	else if (!marker_is_call((const Node *) call, MARKER_ARRIVAL))
		plan_refuse(level->pstate, "this condition on a window", exprLocation((const Node *) call));
}

static TupleDesc
window_columns(const StreamDef *stream, bool bounds)
{
	AttrNumber natts = (AttrNumber) stream->columns->natts;
	TupleDesc columns = CreateTemplateTupleDesc(natts + (bounds ? 3 : 1));

	for (AttrNumber attnum = 1; attnum <= natts; attnum++)
		TupleDescCopyEntry(columns, attnum, stream->columns, attnum);
	TupleDescInitEntry(columns, natts + 1, "weight", FLOAT8OID, -1, 0);
	if (bounds)
	{
		TupleDescInitEntry(columns, natts + 2, "window_start", TIMESTAMPTZOID, -1, 0);
		TupleDescInitEntry(columns, natts + 3, "window_end", TIMESTAMPTZOID, -1, 0);
	}
	return columns;
}

static WindowNode *
create_window(const StreamDef *stream, WindowKind kind)
{
	const WindowType *type = window_type(kind);
	PlanNode *node =
		node_create(NODE_WINDOW, sizeof(WindowNode), window_columns(stream, type->closes));
	WindowNode *window = node->window = (WindowNode *) node;

	window->stream = stream;
	window->kind = kind;
	window->earliest = TIME_MIN;
	window->latest = TIME_MAX;
	window->sample = 1;
	if (type->keeps_event_time && streamdef_has_event_time(stream))
		node->bounds[stream->time_column] = BOUND_TIME;
	if (type->closes)
	{
		node->bounds[node->columns->natts - 2] = BOUND_START;
		node->bounds[node->columns->natts - 1] = BOUND_END;
	}
	node->has_events = node->positioned = true;
	node->sectioned = type->sectioned;
	node->looks_up = type->looks_up;
	node->retraction = type->retraction;
	return window;
}

static const StreamDef *
read_stream(const Level *level, const RangeTblEntry *rte, List *markers)
{
	Relation table = table_open(rte->relid, AccessShareLock);
	StreamDef *stream = streamdef_read(table);
	ListCell *cell;

	table_close(table, NoLock);
	if (level->pstate != NULL && rte->inh && find_inheritance_children(rte->relid, NoLock) != NIL)
		plan_refuse(level->pstate, "a stream with inheritance children", -1);
	foreach(cell, markers)
		if (marker_is_call(lfirst(cell), MARKER_ARRIVAL))
			return streamdef_by_arrival(stream);
	return stream;
}

static WindowKind
kind_of(List *markers)
{
	WindowKind kind;

	return markers != NIL && window_kind_of_marker(linitial(markers), &kind) ? kind : WINDOW_NONE;
}

/* The first marker is the window's own, and any others modify it. */
static void
read_markers(const Level *level, WindowNode *window, List *vars, List *markers)
{
	const WindowType *type = window_type(window->kind);
	WindowCall call = {linitial(markers), vars, level->plan->view, level->pstate};
	ListCell *cell;

	if (type->read != NULL)
		type->read(window, &call);
	for_each_from(cell, markers, 1)
		read_modifier(level, window, vars, lfirst(cell));
	window_finish(window, &call, window->stream->options.timezone);
}

/* The item is the stream, or the join that spells its window. */
Rel *
window_plan(const Level *level, Node *item)
{
	const JoinExpr *join = IsA(item, JoinExpr) ? (JoinExpr *) item : NULL;
	List *markers = join != NULL ? make_ands_implicit((Expr *) join->quals) : NIL;
	int rtindex = castNode(RangeTblRef, join != NULL ? join->larg : item)->rtindex;
	WindowNode *window = create_window(
		read_stream(level, rt_fetch(rtindex, level->query->rtable), markers), kind_of(markers));
	int natts = window->stream->columns->natts;
	Rel *rel = rel_of_entry(&window->node, rtindex);

	rel->relids = from_relids(item);
	for (int i = 0; i < natts; i++)
		list_nth_node(Var, rel->vars, i)->varattno = window->stream->attnums[i];
	list_nth_node(Var, rel->vars, natts)->varattno = WEIGHT_ATTNO;
	if (join == NULL)
		return rel;
	for (int i = natts + 1; i < list_length(rel->vars); i++)
	{
		list_nth_node(Var, rel->vars, i)->varno = castNode(RangeTblRef, join->rarg)->rtindex;
		list_nth_node(Var, rel->vars, i)->varattno = (AttrNumber) (i - natts);
	}

	read_markers(level, window, rel->vars, markers);
	return rel;
}

/* Do their windows begin and end at the same times? */
bool
window_same_extents(const WindowNode *a, const WindowNode *b)
{
	return a->kind == b->kind && a->size == b->size && a->slide == b->slide &&
		   a->size_months == b->size_months && a->slide_months == b->slide_months &&
		   a->offset == b->offset && a->offset_months == b->offset_months && a->zone == b->zone;
}

bool
window_same(const WindowNode *a, const WindowNode *b)
{
	return a->stream->id == b->stream->id && window_same_extents(a, b) &&
		   bms_equal(a->partition, b->partition) && equal(a->filter, b->filter) &&
		   a->earliest == b->earliest && a->latest == b->latest;
}

/* What window_same_extents() compares, as it is written */
void
window_describe_extents(StringInfo out, const WindowNode *window)
{
	window_type(window->kind)->describe(out, window);
	if (window->zone != NULL && window_type(window->kind)->takes_zone)
		appendStringInfo(out, " AT TIME ZONE %s",
						 quote_literal_cstr(pg_get_timezone_name(window->zone)));
}

/* What follows the stream's name in a query */
static void
window_describe(StringInfo out, const WindowNode *window)
{
	if (window->kind != WINDOW_NONE && !window->implied)
	{
		appendStringInfoString(out, " [");
		window_describe_extents(out, window);
		if (window->stream->by_arrival)
			appendStringInfoString(out, " ON ARRIVAL");
		if (window->filter != NULL)
			appendStringInfo(out, " WHERE %s",
							 describe_expression(window->node.columns, (Node *) window->filter));
		appendStringInfoChar(out, ']');
	}
	if (window->sample < 1)
		appendStringInfo(out, " SAMPLE %g PERCENT", window->sample * 100);
}

static void
describe_window_node(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	appendStringInfo(out, "%s %s",
					 node->window->implied				 ? "Events in time order of"
					 : node->window->kind != WINDOW_NONE ? "Window on"
														 : "Events of",
					 describe_relation(node->window->stream->relid));
	window_describe(out, node->window);
}

static Node *
window_condition(const PlanNode *node)
{
	return (Node *) node->window->filter;
}

static Bitmapset *
window_partition(const PlanNode *node)
{
	return node->window->partition;
}

static bool
window_stores_rows(const PlanNode *node)
{
	return window_type(node->window->kind)->stores_rows;
}

static List *
used_types(const PlanNode *node)
{
	return column_types(key_select_columns(node->columns, node->window->used));
}

const NodeType window_node_type = {
	.describe = describe_window_node,
	.expressions = window_condition,
	.partition_key = window_partition,
	.state_name = "window 2",
	.growth = growth_of_window,
	.has_state = window_stores_rows,
	.state_types = used_types,
	.passes_at_once = true,
};
