/*
 * from.c
 *	  The FROM clause of a continuous query: its stream and its window.
 *
 * Windows are spelled as catalog/marker.h describes.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/check.h"
#include "plan/from.h"
#include "state/key.h"

typedef struct Resolver
{
	const ViewPlan *plan;
	ParseState *pstate;
} Resolver;

Var *
from_column(TupleDesc columns, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(columns, column);

	return makeVar(1, (AttrNumber) (column + 1), attribute->atttypid, attribute->atttypmod,
				   attribute->attcollation, 0);
}

static Node *resolve(Node *node, Resolver *resolver);

static Node *
resolve_whole_row(const Var *var, const RangeTblEntry *rte, Resolver *resolver)
{
	RowExpr *row = makeNode(RowExpr);
	int natts = list_length(rte->eref->colnames);

	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = var->location;
	for (AttrNumber attnum = 1; attnum <= natts; attnum++)
	{
		if (!get_rte_attribute_is_dropped(unconstify(RangeTblEntry *, rte), attnum))
		{
			row->args =
				lappend(row->args,
						resolve((Node *) makeVar(var->varno, attnum, InvalidOid, -1, InvalidOid, 0),
								resolver));
			if (row->row_typeid == RECORDOID)
				row->colnames = lappend(row->colnames, list_nth(rte->eref->colnames, attnum - 1));
		}
		else if (row->row_typeid != RECORDOID)
			row->args = lappend(row->args, makeNullConst(INT4OID, -1, InvalidOid));
	}
	return (Node *) row;
}

static Node *
resolve(Node *node, Resolver *resolver)
{
	const ViewPlan *plan = resolver->plan;
	const RangeTblEntry *rte;
	const Var *var = (Var *) node;
	int column = 0;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, resolve, resolver);

	rte = rt_fetch(var->varno, plan->view->query->rtable);
	if (var->varattno < 0)
		plan_refuse(resolver->pstate, "a system column", var->location);
	if (var->varattno == 0)
		return resolve_whole_row(var, rte, resolver);
	if (rte->rtekind == RTE_JOIN)
		return resolve(list_nth(rte->joinaliasvars, var->varattno - 1), resolver);

	if (rte->rtekind == RTE_FUNCTION)
		column = plan->stream->columns->natts + var->varattno - 1;
	else
		while (column < plan->stream->columns->natts &&
			   plan->stream->attnums[column] != var->varattno)
			column++;
	if (column >= plan->window->node.columns->natts)
		elog(ERROR, "column %d of the query is not in its stream", var->varattno);
	return (Node *) from_column(plan->window->node.columns, column);
}

/* Rewrite an expression of the query in terms of the window's columns. */
Node *
from_resolve(const ViewPlan *plan, Node *expression, ParseState *pstate)
{
	return resolve(expression, &(Resolver){plan, pstate});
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
				errmsg("%s must be greater than zero", what));
	cancel_parser_errposition_callback(&position);
	return extent;
}

static WindowKind
window_kind(const Node *marker)
{
	static const char *const markers[] = {
		[WINDOW_UNBOUNDED] = MARKER_UNBOUNDED, [WINDOW_NOW] = MARKER_NOW,
		[WINDOW_RANGE] = MARKER_RANGE,		   [WINDOW_ROWS] = MARKER_ROWS,
		[WINDOW_PARTITION] = MARKER_PARTITION, [WINDOW_HOP] = MARKER_HOP};

	for (WindowKind kind = WINDOW_UNBOUNDED; kind <= WINDOW_HOP; kind++)
		if (marker_is_call(marker, markers[kind]))
			return kind;
	return WINDOW_NONE;
}

static void
read_partition(ViewPlan *plan, const FuncExpr *call, ParseState *pstate)
{
	ListCell *cell;

	for_each_from(cell, call->args, 1)
	{
		Var *key = (Var *) from_resolve(plan, lfirst(cell), pstate);
		ParseCallbackState position;

		if (!IsA(key, Var))
			plan_refuse(pstate, "PARTITION BY anything but columns", exprLocation(lfirst(cell)));
		plan->window->partition = bms_add_member(plan->window->partition, key->varattno - 1);
		plan->window->used = bms_add_member(plan->window->used, key->varattno - 1);

		/* This raises an error if the type has no equality. */
		setup_parser_errposition_callback(&position, pstate, exprLocation(lfirst(cell)));
		key_columns(key_select_columns(plan->window->node.columns, plan->window->partition),
					MATCH_EQUAL);
		cancel_parser_errposition_callback(&position);
	}
}

static void
read_window(ViewPlan *plan, const FuncExpr *call, ParseState *pstate)
{
	WindowNode *window = plan->window;

	if (window->kind >= WINDOW_RANGE)
		window->size = get_extent(call, 0, pstate);
	if (window->kind == WINDOW_PARTITION)
		read_partition(plan, call, pstate);
	else if (window->kind >= WINDOW_RANGE)
		window->slide = get_extent(call, 1, pstate);

	if (window->kind == WINDOW_HOP &&
		(window->slide == 0 || window->size / window->slide > MAX_HOP_WINDOWS))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("each event would fall in more than %d windows", MAX_HOP_WINDOWS),
				errhint("Lengthen the hop, or use a RANGE window."),
				parser_errposition(pstate, call->location));

	if (window->kind == WINDOW_RANGE || window->kind == WINDOW_ROWS)
		window->node.retraction = RETRACT_OLDEST_FIRST;
	else if (window->kind == WINDOW_NOW || window->kind == WINDOW_PARTITION)
		window->node.retraction = RETRACT_ANY;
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

static const StreamDef *
read_stream(const Query *query, const Node *item, ParseState *pstate)
{
	const RangeTblEntry *rte;
	const StreamDef *stream;
	Relation rel;

	if (!IsA(item, RangeTblRef))
		plan_refuse(pstate, "a join", -1);
	rte = rt_fetch(((const RangeTblRef *) item)->rtindex, query->rtable);
	if (rte->rtekind != RTE_RELATION)
		plan_refuse(pstate,
					rte->rtekind == RTE_SUBQUERY ? "a subquery in FROM"
												 : "a function or VALUES in FROM",
					-1);
	if (!streamdef_is_stream(rte->relid))
		plan_refuse(pstate,
					psprintf("reading \"%s\", which is not a stream,", get_rel_name(rte->relid)),
					-1);
	if (pstate != NULL && rte->inh && find_inheritance_children(rte->relid, NoLock) != NIL)
		plan_refuse(pstate, "a stream with inheritance children", -1);

	rel = table_open(rte->relid, AccessShareLock);
	stream = streamdef_read(rel);
	table_close(rel, NoLock);
	return stream;
}

/* Is this the right side of the join that spells a window? */
static bool
is_window_row(const Query *query, const Node *item, WindowKind kind)
{
	const RangeTblEntry *rte;

	if (!IsA(item, RangeTblRef))
		return false;
	rte = rt_fetch(((const RangeTblRef *) item)->rtindex, query->rtable);
	if (kind != WINDOW_HOP)
		return rte->rtekind == RTE_SUBQUERY && rte->eref->colnames == NIL;
	return rte->rtekind == RTE_FUNCTION && list_length(rte->eref->colnames) == 2 &&
		   marker_is_call(linitial_node(RangeTblFunction, rte->functions)->funcexpr, MARKER_BOUNDS);
}

/* Set plan->stream and plan->window. */
void
from_plan(ViewPlan *plan, ParseState *pstate)
{
	const Query *query = plan->view->query;
	List *from = query->jointree->fromlist;
	WindowNode *window = plan->window = palloc0(sizeof(WindowNode));
	const JoinExpr *join;
	const Node *item;

	if (list_length(from) != 1)
		plan_refuse(pstate, from == NIL ? "a query without FROM" : "a join", -1);
	item = linitial(from);
	join = (const JoinExpr *) item;
	if (IsA(item, JoinExpr) && (window->kind = window_kind(join->quals)) != WINDOW_NONE &&
		is_window_row(query, join->rarg, window->kind))
		item = join->larg;

	plan->stream = read_stream(query, item, pstate);
	window->node.role = ROLE_WINDOW;
	window->node.columns = window_columns(plan->stream, window->kind == WINDOW_HOP);
	if (window->kind != WINDOW_NONE)
		read_window(plan, (const FuncExpr *) join->quals, pstate);
}
