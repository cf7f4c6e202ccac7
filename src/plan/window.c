/*
 * window.c
 *	  Planning a stream in FROM, with its window.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/level.h"
#include "state/key.h"

/* An interval or bigint argument; 0 if it is NULL, as only a slide may be. */
static int64
get_extent(const FuncExpr *call, int index, ParseState *pstate)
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
					 ? duration_of_window(DatumGetIntervalP(argument->constvalue), what)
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
		Var *key = (Var *) rel_resolve(level, vars, window->node.columns, lfirst(cell));
		ParseCallbackState position;

		if (!IsA(key, Var))
			plan_refuse(level->pstate, "PARTITION BY anything but columns",
						exprLocation(lfirst(cell)));
		window->partition = bms_add_member(window->partition, key->varattno - 1);
		window->used = bms_add_member(window->used, key->varattno - 1);

		/* This raises an error if the type has no equality. */
		setup_parser_errposition_callback(&position, level->pstate, exprLocation(lfirst(cell)));
		key_columns(key_select_columns(window->node.columns, window->partition), MATCH_EQUAL);
		cancel_parser_errposition_callback(&position);
	}
}

static TupleDesc
window_columns(const StreamDef *stream, bool bounds)
{
	AttrNumber natts = (AttrNumber) stream->columns->natts;
	TupleDesc columns = CreateTemplateTupleDesc(natts + (bounds ? 2 : 0));

	for (AttrNumber attnum = 1; attnum <= natts; attnum++)
		TupleDescCopyEntry(columns, attnum, stream->columns, attnum);
	if (bounds)
	{
		TupleDescInitEntry(columns, natts + 1, "window_start", TIMESTAMPTZOID, -1, 0);
		TupleDescInitEntry(columns, natts + 2, "window_end", TIMESTAMPTZOID, -1, 0);
	}
	return columns;
}

static void
read_window(const Level *level, WindowNode *window, List *vars, const FuncExpr *call)
{
	PlanNode *node = &window->node;

	if (window->kind >= WINDOW_RANGE)
		window->size = get_extent(call, 0, level->pstate);
	if (window->kind == WINDOW_PARTITION)
		read_partition(level, window, vars, call);
	else if (window->kind >= WINDOW_RANGE)
		window->slide = get_extent(call, 1, level->pstate);
	if (window->kind != WINDOW_HOP)
		return;

	if (window->slide == 0 || window->size / window->slide > MAX_HOP_WINDOWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("each event would fall in more than %d windows", MAX_HOP_WINDOWS),
				errhint("Lengthen the hop, or use a RANGE window."),
				parser_errposition(level->pstate, call->location));
	node->bounds[node->columns->natts - 2] = BOUND_START;
	node->bounds[node->columns->natts - 1] = BOUND_END;
	window->fails_alike = true;
	window->deferred = level->plan->view->options.emit_final;
}

static WindowNode *
create_window(const StreamDef *stream, WindowKind kind)
{
	PlanNode *node =
		node_create(NODE_WINDOW, sizeof(WindowNode), window_columns(stream, kind == WINDOW_HOP));

	node->window = (WindowNode *) node;
	node->window->stream = stream;
	node->window->kind = kind;
	if (kind <= WINDOW_UNBOUNDED && streamdef_has_event_time(stream))
		node->bounds[stream->time_column] = BOUND_TIME;
	node->has_events = node->positioned = true;
	node->sectioned = kind == WINDOW_HOP;
	node->looks_up = kind == WINDOW_NONE || kind == WINDOW_NOW || kind == WINDOW_HOP;
	if (kind == WINDOW_RANGE || kind == WINDOW_ROWS)
		node->retraction = RETRACT_OLDEST_FIRST;
	else if (kind != WINDOW_NOW && kind != WINDOW_PARTITION)
		node->retraction = RETRACT_NEVER;
	return node->window;
}

/* The item is the stream, or the join that spells its window. */
Rel *
window_plan(const Level *level, Node *item)
{
	const JoinExpr *join = IsA(item, JoinExpr) ? (JoinExpr *) item : NULL;
	Node *marker = join != NULL ? join->quals : NULL;
	int rtindex = castNode(RangeTblRef, join != NULL ? join->larg : item)->rtindex;
	const RangeTblEntry *rte = rt_fetch(rtindex, level->query->rtable);
	Relation table = table_open(rte->relid, AccessShareLock);
	WindowNode *window = create_window(streamdef_read(table), sources_window_kind(marker));
	int natts = window->stream->columns->natts;
	Rel *rel = rel_of_entry(&window->node, rtindex);

	table_close(table, NoLock);
	if (level->pstate != NULL && rte->inh && find_inheritance_children(rte->relid, NoLock) != NIL)
		plan_refuse(level->pstate, "a stream with inheritance children", -1);

	rel->relids = from_relids(item);
	for (int i = 0; i < natts; i++)
		list_nth_node(Var, rel->vars, i)->varattno = window->stream->attnums[i];
	for (int i = natts; join != NULL && i < list_length(rel->vars); i++)
	{
		list_nth_node(Var, rel->vars, i)->varno = castNode(RangeTblRef, join->rarg)->rtindex;
		list_nth_node(Var, rel->vars, i)->varattno = (AttrNumber) (i - natts + 1);
	}
	read_window(level, window, rel->vars, (FuncExpr *) marker);
	return rel;
}

bool
window_same(const WindowNode *a, const WindowNode *b)
{
	return a->stream->id == b->stream->id && a->kind == b->kind && a->size == b->size &&
		   a->slide == b->slide && bms_equal(a->partition, b->partition);
}
