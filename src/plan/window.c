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
#include "plan/weight.h"
#include "plan/level.h"
#include "state/key.h"

static void
refuse_window(const Level *level, const FuncExpr *call, const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message),
			errhint("%s", hint), parser_errposition(level->pstate, call->location));
}

static Datum
get_argument(const Level *level, const FuncExpr *call, int index)
{
	if (marker_argument(call, index)->constisnull)
		refuse_window(level, call, "an argument of a window must not be null", "Give it a value.");
	return marker_argument(call, index)->constvalue;
}

/* An interval or bigint argument; 0 if it is NULL, as only a slide may be. */
static int64
get_extent(const FuncExpr *call, int index, int *months, ParseState *pstate)
{
	const Const *argument = marker_argument(call, index);
	const char *what = index == 0 ? "window size" : "window slide";
	ParseCallbackState position;
	int64 extent = 0;

	if (argument->constisnull && index > 0)
		return 0;
	setup_parser_errposition_callback(&position, pstate, argument->location);
	if (!argument->constisnull)
		extent = argument->consttype == INTERVALOID
					 ? duration_of_window(DatumGetIntervalP(argument->constvalue), what, months)
					 : DatumGetInt64(argument->constvalue);
	if (extent <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be greater than zero", what), errhint("The least is 1."));
	cancel_parser_errposition_callback(&position);
	return extent;
}

static void
read_partition(const Level *level, WindowNode *window, List *vars, const FuncExpr *call)
{
	ListCell *cell;

	for_each_from(cell, call->args, 1)
	{
		int column = IsA(lfirst(cell), Var) ? vars_position(vars, lfirst(cell)) : -1;
		ParseCallbackState position;

		if (column < 0 || column >= window->stream->columns->natts)
			plan_refuse(level->pstate, "PARTITION BY anything but the stream's columns",
						exprLocation(lfirst(cell)));
		window->partition = bms_add_member(window->partition, column);
		window->used = bms_add_member(window->used, column);

		/* This raises an error if the type has no equality. */
		setup_parser_errposition_callback(&position, level->pstate, exprLocation(lfirst(cell)));
		key_columns(key_select_columns(window->node.columns, window->partition), MATCH_EQUAL);
		cancel_parser_errposition_callback(&position);
	}
}

static void
read_extents(const Level *level, WindowNode *window, List *vars, const FuncExpr *call)
{
	WindowKind kind = window->kind;

	if (marker_is_call((const Node *) call, MARKER_BETWEEN))
	{
		window->earliest = DatumGetTimestampTz(get_argument(level, call, 0));
		window->latest = DatumGetTimestampTz(get_argument(level, call, 1));
		if (window->earliest > window->latest)
			refuse_window(level, call, "the window ends before it begins",
						  "Put the earlier time first.");
	}
	if (kind >= WINDOW_RANGE)
		window->size = get_extent(call, 0, kind != WINDOW_SESSION ? &window->size_months : NULL,
								  level->pstate);
	if (kind == WINDOW_PARTITION || kind == WINDOW_SESSION)
		read_partition(level, window, vars, call);
	else if (kind >= WINDOW_RANGE)
		window->slide = get_extent(call, 1, &window->slide_months, level->pstate);
}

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

	/* These evaluate it again as an event leaves. */
	if ((window->kind == WINDOW_RANGE || window->kind == WINDOW_ROWS) &&
		!check_is_repeatable(condition))
		plan_refuse(level->pstate,
					"a function whose result may change in the WHERE of a sliding window",
					call->location);
	window->filter_can_fail = check_can_fail(condition);
	window->filter = (Expr *) rel_resolve(level, vars, window->node.columns, condition);
}

static void
read_modifier(const Level *level, WindowNode *window, List *vars, const FuncExpr *call)
{
	if (marker_is_call((const Node *) call, MARKER_FILTER) && window->kind != WINDOW_NONE)
		read_filter(level, window, vars, call);
	else if (marker_is_call((const Node *) call, MARKER_SAMPLE))
	{
		window->sample = DatumGetFloat8(get_argument(level, call, 0)) / 100;
		if (!(window->sample >= 0 && window->sample <= 1))
			refuse_window(level, call, "the sample is out of range",
						  "Give a percentage from 0 to 100.");
	}
	else if (marker_is_call((const Node *) call, MARKER_ZONE))
	{
		if ((window->zone = pg_tzset(TextDatumGetCString(get_argument(level, call, 0)))) == NULL)
			refuse_window(level, call, "time zone not recognized",
						  "pg_timezone_names lists the zones.");
		if (window->kind != WINDOW_HOP)
			refuse_window(level, call, "only a TUMBLE or HOP window can have a time zone",
						  "Leave out AT TIME ZONE.");
	}
	else if (!marker_is_call((const Node *) call, MARKER_ARRIVAL))
		plan_refuse(level->pstate, "this condition on a window", exprLocation((const Node *) call));
}

static void
check_hop(const Level *level, WindowNode *window, const FuncExpr *call)
{
	if (window->slide == 0 || window->size / window->slide > MAX_HOP_WINDOWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("each event would fall in more than %d windows", MAX_HOP_WINDOWS),
				errhint("Lengthen the hop, or use a RANGE window."),
				parser_errposition(level->pstate, call->location));
	if ((window->calendar || window->size_months != 0) &&
		(window->size % window->slide != 0 ||
		 (window->size_months != 0) != (window->slide_months != 0)))
		refuse_window(level, call, "the size of a calendar window must be a multiple of its hop",
					  "Give both in months, or both in fixed units.");
	if (window->zone != NULL && window->slide > USECS_PER_DAY && window->slide % USECS_PER_DAY != 0)
		refuse_window(level, call,
					  "a window in a time zone that is longer than a day must have whole days",
					  "Leave out AT TIME ZONE.");
	window->fails_alike = true;
	window->deferred = level->plan->view->options.emit_final;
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
	PlanNode *node =
		node_create(NODE_WINDOW, sizeof(WindowNode), window_columns(stream, kind >= WINDOW_HOP));
	WindowNode *window = node->window = (WindowNode *) node;

	window->stream = stream;
	window->kind = kind;
	window->earliest = TIME_MIN;
	window->latest = TIME_MAX;
	window->sample = 1;
	if (kind <= WINDOW_UNBOUNDED && streamdef_has_event_time(stream))
		node->bounds[stream->time_column] = BOUND_TIME;
	if (kind >= WINDOW_HOP)
	{
		node->bounds[node->columns->natts - 2] = BOUND_START;
		node->bounds[node->columns->natts - 1] = BOUND_END;
	}
	node->has_events = node->positioned = true;
	node->sectioned = kind == WINDOW_HOP;
	node->looks_up = kind == WINDOW_NONE || kind == WINDOW_NOW || kind >= WINDOW_HOP;
	if (kind == WINDOW_RANGE || kind == WINDOW_ROWS)
		node->retraction = RETRACT_OLDEST_FIRST;
	else if (kind != WINDOW_NOW && kind != WINDOW_PARTITION)
		node->retraction = RETRACT_NEVER;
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

/* The item is the stream, or the join that spells its window. */
Rel *
window_plan(const Level *level, Node *item)
{
	const JoinExpr *join = IsA(item, JoinExpr) ? (JoinExpr *) item : NULL;
	List *markers = join != NULL ? make_ands_implicit((Expr *) join->quals) : NIL;
	FuncExpr *call = join != NULL ? linitial(markers) : NULL;
	int rtindex = castNode(RangeTblRef, join != NULL ? join->larg : item)->rtindex;
	WindowNode *window =
		create_window(read_stream(level, rt_fetch(rtindex, level->query->rtable), markers),
					  sources_window_kind((Node *) call));
	int natts = window->stream->columns->natts;
	Rel *rel = rel_of_entry(&window->node, rtindex);
	ListCell *cell;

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

	read_extents(level, window, rel->vars, call);
	for_each_from(cell, markers, 1)
		read_modifier(level, window, rel->vars, lfirst(cell));
	window->calendar = window->zone != NULL || window->slide_months != 0;
	if (window->kind == WINDOW_HOP)
		check_hop(level, window, call);
	return rel;
}

/* Do their windows begin and end at the same times? */
bool
window_same_extents(const WindowNode *a, const WindowNode *b)
{
	return a->kind == b->kind && a->size == b->size && a->slide == b->slide &&
		   a->size_months == b->size_months && a->slide_months == b->slide_months &&
		   a->zone == b->zone;
}

bool
window_same(const WindowNode *a, const WindowNode *b)
{
	return a->stream->id == b->stream->id && window_same_extents(a, b) &&
		   bms_equal(a->partition, b->partition) && equal(a->filter, b->filter) &&
		   a->earliest == b->earliest && a->latest == b->latest;
}
