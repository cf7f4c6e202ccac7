/*
 * from.c
 *	  The window of a continuous query, and references to a level's input.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/level.h"
#include "state/key.h"

Var *
from_column(TupleDesc columns, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(columns, column);

	return makeVar(1, (AttrNumber) (column + 1), attribute->atttypid, attribute->atttypmod,
				   attribute->attcollation, 0);
}

/* Which column of the level's input a Var is, or -1 if it is none. */
int
from_input_column(const Level *level, const Var *var)
{
	const Occurrence *occurrence = level->occurrence;
	const StreamDef *stream = level->plan->stream;

	if (var->varattno <= 0 || var->varlevelsup != 0)
		return -1;
	if (occurrence == NULL)
		return var->varno == level->rtindex ? var->varattno - 1 : -1;
	if (occurrence->window != NULL &&
		var->varno == ((RangeTblRef *) occurrence->window->rarg)->rtindex)
		return stream->columns->natts + var->varattno - 1;
	for (int i = 0; var->varno == level->rtindex && i < stream->columns->natts; i++)
		if (stream->attnums[i] == var->varattno)
			return i;
	return -1;
}

static Node *resolve(Node *node, Level *level);

static Node *
resolve_whole_row(const Var *var, RangeTblEntry *rte, Level *level)
{
	RowExpr *row = makeNode(RowExpr);
	int natts = list_length(rte->eref->colnames);

	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = var->location;
	for (AttrNumber attnum = 1; attnum <= natts; attnum++)
	{
		if (!get_rte_attribute_is_dropped(rte, attnum))
		{
			row->args =
				lappend(row->args,
						resolve((Node *) makeVar(var->varno, attnum, InvalidOid, -1, InvalidOid, 0),
								level));
			if (row->row_typeid == RECORDOID)
				row->colnames = lappend(row->colnames, list_nth(rte->eref->colnames, attnum - 1));
		}
		else if (row->row_typeid != RECORDOID)
			row->args = lappend(row->args, makeNullConst(INT4OID, -1, InvalidOid));
	}
	return (Node *) row;
}

static Node *
resolve(Node *node, Level *level)
{
	const Var *var = (Var *) node;
	RangeTblEntry *rte;
	int column;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, resolve, level);

	rte = rt_fetch(var->varno, level->query->rtable);
	if (var->varattno < 0)
		plan_refuse(level->pstate, "a system column of a stream", var->location);
	if (var->varattno == 0)
		return resolve_whole_row(var, rte, level);
	if (rte->rtekind == RTE_JOIN)
		return resolve(list_nth(rte->joinaliasvars, var->varattno - 1), level);
	if ((column = from_input_column(level, var)) < 0 || column >= level->input->columns->natts)
		elog(ERROR, "column %d of the query is not in its input", var->varattno);
	return (Node *) from_column(level->input->columns, column);
}

/* Rewrite an expression that reads only the level's input, in terms of that. */
Node *
from_resolve(const Level *level, Node *expression)
{
	return resolve(expression, unconstify(Level *, level));
}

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
read_partition(const Level *level, WindowNode *window, const FuncExpr *call)
{
	ListCell *cell;

	for_each_from(cell, call->args, 1)
	{
		Var *key = (Var *) from_resolve(level, lfirst(cell));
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

static WindowNode *
read_window(ViewPlan *plan, const Occurrence *occurrence, ParseState *pstate)
{
	const FuncExpr *call =
		occurrence->window != NULL ? (FuncExpr *) occurrence->window->quals : NULL;
	WindowNode *window = palloc0(sizeof(WindowNode));
	PlanNode *node = &window->node;

	window->kind = sources_window_kind((const Node *) call);
	node->kind = NODE_WINDOW;
	node->has_events = node->positioned = true;
	node->sectioned = window->kind == WINDOW_HOP;
	node->columns = window_columns(plan->stream, node->sectioned);
	node->bounds = palloc0(node->columns->natts * sizeof(Bound));
	if (call == NULL)
		return window;

	if (window->kind >= WINDOW_RANGE)
		window->size = get_extent(call, 0, pstate);
	if (window->kind == WINDOW_PARTITION)
		read_partition(
			&(Level){plan, pstate, occurrence->query, occurrence->rtindex, occurrence, node},
			window, call);
	else if (window->kind >= WINDOW_RANGE)
		window->slide = get_extent(call, 1, pstate);

	if (window->kind == WINDOW_RANGE || window->kind == WINDOW_ROWS)
		node->retraction = RETRACT_OLDEST_FIRST;
	else if (window->kind == WINDOW_NOW || window->kind == WINDOW_PARTITION)
		node->retraction = RETRACT_ANY;
	else if (window->kind == WINDOW_HOP)
	{
		if (window->slide == 0 || window->size / window->slide > MAX_HOP_WINDOWS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("each event would fall in more than %d windows", MAX_HOP_WINDOWS),
					errhint("Lengthen the hop, or use a RANGE window."),
					parser_errposition(pstate, call->location));
		node->bounds[node->columns->natts - 2] = BOUND_START;
		node->bounds[node->columns->natts - 1] = BOUND_END;
		window->fails_alike = true;
		window->deferred = plan->view->options.emit_final;
	}
	return window;
}

/* Begin the plan: set its stream and its window. */
void
from_plan_window(ViewPlan *plan, const Occurrence *occurrence, ParseState *pstate)
{
	const RangeTblEntry *rte = rt_fetch(occurrence->rtindex, occurrence->query->rtable);
	Relation rel = table_open(rte->relid, AccessShareLock);

	if (pstate != NULL && rte->inh && find_inheritance_children(rte->relid, NoLock) != NIL)
		plan_refuse(pstate, "a stream with inheritance children", -1);
	plan->stream = streamdef_read(rel);
	table_close(rel, NoLock);
	plan->window = read_window(plan, occurrence, pstate);
	plan->nodes = list_make1(plan->window);
}

/* Does a further occurrence read just what the plan's window holds? */
bool
from_same_window(const ViewPlan *plan, const Occurrence *occurrence, ParseState *pstate)
{
	const WindowNode *other;

	if (rt_fetch(occurrence->rtindex, occurrence->query->rtable)->relid != plan->stream->relid)
		return false;
	other = read_window(unconstify(ViewPlan *, plan), occurrence, pstate);
	return other->kind == plan->window->kind && other->size == plan->window->size &&
		   other->slide == plan->window->slide &&
		   bms_equal(other->partition, plan->window->partition);
}
