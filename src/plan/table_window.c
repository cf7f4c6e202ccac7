/*
 * table_window.c
 *	  Windows on a column of a table or a view.
 *
 * A table's rows can change at any time, so its windows never close, and their bounds are
 * ordinary values.  Each window is rewritten as plain SQL before the query is planned:
 *
 *		t [HOP d EVERY s ON c]		t JOIN LATERAL stream.windows_of(c, d, s, ...) ON true
 *		t [RANGE d ON c]			t WHERE c > now() - d AND c <= now()
 *
 * So it means the same whether the table is followed, looked up or re-evaluated.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/boundary.h"
#include "plan/level.h"
#include "plan/table_window.h"

#define WINDOWS_OF "windows_of"
#define TABLE_HINT \
	"A table or a view takes [TUMBLE d ON column], [HOP d EVERY s ON column] and [RANGE d ON column]."

/* The arguments of stream.windows_of() */
enum
{
	ARG_TIME,
	ARG_SIZE,
	ARG_SLIDE,
	ARG_OFFSET,
	ARG_ZONE,
	NUM_ARGS
};

static const Oid argument_types[NUM_ARGS] = {TIMESTAMPTZOID, INTERVALOID, INTERVALOID, INTERVALOID,
											 TEXTOID};

typedef struct Resolving
{
	const ViewDef *view;
	ParseState *pstate;
	Query *query;
} Resolving;

/* What the markers of a window on a table say */
typedef struct TableWindow
{
	WindowNode extents;
	WindowCall call;
	Var *column;
	Const *offset;
	List *quals;
} TableWindow;

PG_FUNCTION_INFO_V1(table_window_bounds);

static Const *
make_argument(int place, Datum value, bool isnull)
{
	int16 length;
	bool by_value;

	get_typlenbyval(argument_types[place], &length, &by_value);
	return makeConst(argument_types[place], -1, get_typcollation(argument_types[place]), length,
					 value, isnull, by_value);
}

static Var *
read_column(const WindowCall *call, const JoinExpr *join)
{
	Var *column = linitial(call->marker->args);

	if (!IsA(column, Var) || column->varlevelsup > 0 ||
		column->varno != castNode(RangeTblRef, join->larg)->rtindex ||
		!streamdef_is_time_type(column->vartype))
		window_refuse(
			call, "a window must be on a column of type timestamptz, timestamp or date",
			"Name one of the table's own columns. A plain view can compute the time from others.");
	return column;
}

static void
read_modifier(TableWindow *window, const JoinExpr *join, FuncExpr *marker)
{
	WindowCall call = {marker, NIL, window->call.view, window->call.pstate};

	if (marker_is_call((Node *) marker, MARKER_COLUMN))
		window->column = read_column(&call, join);
	else if (marker_is_call((Node *) marker, MARKER_ZONE))
		window_read_zone(&window->extents, &call);
	else if (marker_is_call((Node *) marker, MARKER_OFFSET))
	{
		window_read_offset(&window->extents, &call);
		window->offset = marker_argument(marker, 0);
	}
	else if (marker_is_call((Node *) marker, MARKER_FILTER))
		window->quals = list_concat(window->quals, marker->args);
	else if (marker_is_call((Node *) marker, MARKER_SAMPLE) ||
			 marker_is_call((Node *) marker, MARKER_ARRIVAL))
		window_refuse(&call, "only a stream can have SAMPLE or ON ARRIVAL", TABLE_HINT);
	else
		plan_refuse(call.pstate, "this condition on a window", exprLocation((Node *) marker));
}

static void
refuse_window(const WindowCall *call, const RangeTblEntry *table, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		errmsg("\"%s\" is not a stream, so it cannot have %s", get_rel_name(table->relid), what),
		errhint(TABLE_HINT), parser_errposition(call->pstate, call->marker->location));
}

/* A timestamp or a date is local to the view's TimeZone, as in a cast. */
static pg_tz *
zone_of_column(const ViewDef *view, const Var *column)
{
	const DefElem *setting = options_find(view->settings, "TimeZone");

	if (!streamdef_is_local_type(column->vartype))
		return NULL;
	return setting != NULL ? pg_tzset(strVal(setting->arg)) : session_timezone;
}

static TableWindow
read_window(const Resolving *resolving, const JoinExpr *join, const RangeTblEntry *table)
{
	List *markers = make_ands_implicit((Expr *) join->quals);
	TableWindow window = {.call = {linitial(markers), NIL, resolving->view, resolving->pstate},
						  .offset = make_argument(ARG_OFFSET, 0, true)};
	ListCell *cell;

	window_kind_of_marker(linitial(markers), &window.extents.kind);
	if (window.extents.kind != WINDOW_HOP && window.extents.kind != WINDOW_RANGE)
		refuse_window(&window.call, table,
					  window.extents.kind == WINDOW_NONE ? "SAMPLE" : "this kind of window");
	window_type(window.extents.kind)->read(&window.extents, &window.call);
	if (window.extents.kind == WINDOW_RANGE && window.extents.slide != 0)
		refuse_window(&window.call, table, "a window with SLIDE");
	for_each_from(cell, markers, 1)
		read_modifier(&window, join, lfirst(cell));
	if (window.column == NULL)
		refuse_window(&window.call, table, "a window without ON");
	window_finish(&window.extents, &window.call, zone_of_column(resolving->view, window.column));
	return window;
}

static Node *
instant_of(const TableWindow *window)
{
	return coerce_to_specific_type(NULL, (Node *) copyObject(window->column), TIMESTAMPTZOID,
								   "a window");
}

/* Put a call of stream.windows_of() in the place of stream.bounds(), which has the same columns. */
static Node *
spell_hop(const Resolving *resolving, JoinExpr *join, const TableWindow *window)
{
	RangeTblEntry *bounds =
		rt_fetch(castNode(RangeTblRef, join->rarg)->rtindex, resolving->query->rtable);
	pg_tz *zone = window->extents.zone;
	FuncExpr *call = makeFuncExpr(
		LookupFuncName(list_make2(makeString("stream"), makeString(WINDOWS_OF)), NUM_ARGS,
					   argument_types, false),
		RECORDOID,
		list_make5(instant_of(window), marker_argument(window->call.marker, 0),
				   marker_argument(window->call.marker, 1), window->offset,
				   make_argument(ARG_ZONE,
								 zone != NULL ? CStringGetTextDatum(pg_get_timezone_name(zone)) : 0,
								 zone == NULL)),
		InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);

	call->funcretset = true;
	linitial_node(RangeTblFunction, bounds->functions)->funcexpr = (Node *) call;
	bounds->lateral = true;
	join->quals = window->quals != NIL ? (Node *) make_ands_explicit(window->quals) : NULL;
	return (Node *) join;
}

static Node *
make_operation(Node *left, char *name, Node *right)
{
	return (Node *) make_op(make_parsestate(NULL),
							list_make2(makeString("pg_catalog"), makeString(name)), left, right,
							NULL, -1);
}

static Node *
make_now(void)
{
	return (Node *) makeFuncExpr(F_NOW, TIMESTAMPTZOID, NIL, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Node *
spell_range(const JoinExpr *join, const TableWindow *window)
{
	Node *start = make_operation(make_now(), "-", (Node *) marker_argument(window->call.marker, 0));
	List *quals = list_make2(make_operation(instant_of(window), ">", start),
							 make_operation(instant_of(window), "<=", make_now()));

	return (Node *) makeFromExpr(list_make1(join->larg),
								 (Node *) make_ands_explicit(list_concat(quals, window->quals)));
}

static Node *
resolve_item(const Resolving *resolving, Node *item)
{
	JoinExpr *join = (JoinExpr *) item;
	ListCell *cell;

	check_stack_depth();
	if (IsA(item, FromExpr))
	{
		foreach(cell, ((FromExpr *) item)->fromlist)
			lfirst(cell) = resolve_item(resolving, lfirst(cell));
	}
	else if (sources_is_window(resolving->query, item))
	{
		const RangeTblEntry *table =
			rt_fetch(castNode(RangeTblRef, join->larg)->rtindex, resolving->query->rtable);
		TableWindow window;

		if (streamdef_is_stream(table->relid))
			return item;
		window = read_window(resolving, join, table);
		return window.extents.kind == WINDOW_HOP ? spell_hop(resolving, join, &window)
												 : spell_range(join, &window);
	}
	else if (IsA(item, JoinExpr))
	{
		join->larg = resolve_item(resolving, join->larg);
		join->rarg = resolve_item(resolving, join->rarg);
	}
	return item;
}

static bool
resolve_levels(Node *node, Resolving *outer)
{
	Resolving level = {outer->view, outer->pstate, (Query *) node};

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, resolve_levels, outer);
	resolve_item(&level, (Node *) level.query->jointree);
	return query_tree_walker(level.query, resolve_levels, outer, QTW_IGNORE_JOINALIASES);
}

/*
 * Rewrite the windows on tables, in place and at every level.  The query has passed
 * sources_check().
 */
void
table_window_resolve(Query *query, const ViewDef *view, ParseState *pstate)
{
	resolve_levels((Node *) query, &(Resolving){view, pstate});
}

/*
 * Anyone can call stream.windows_of(), so its arguments get the checks that a window's markers do.
 */
static WindowNode
window_of_arguments(List *arguments)
{
	WindowNode window = {.kind = WINDOW_HOP};
	FuncExpr marker = {.xpr.type = T_FuncExpr, .location = -1};
	WindowCall call = {&marker, NIL, &(ViewDef){0}};

	marker.args = list_copy_tail(arguments, ARG_SIZE);
	hop_window_type.read(&window, &call);
	marker.args = list_copy_tail(arguments, ARG_OFFSET);
	if (!marker_argument(&marker, 0)->constisnull)
		window_read_offset(&window, &call);
	marker.args = list_copy_tail(arguments, ARG_ZONE);
	if (!marker_argument(&marker, 0)->constisnull)
		window_read_zone(&window, &call);
	window_finish(&window, &call, NULL);
	return window;
}

/* Is the window of a call of stream.windows_of() fixed, as it is from spell_hop()? */
static bool
has_constant_window(const Node *call)
{
	if (call == NULL || !IsA(call, FuncExpr))
		return false;
	for (int i = ARG_SIZE; i < NUM_ARGS; i++)
		if (!IsA(list_nth(((const FuncExpr *) call)->args, i), Const))
			return false;
	return true;
}

/* The call of stream.windows_of() for a fixed window that a range table entry is, or NULL */
static const FuncExpr *
call_of_entry(const RangeTblEntry *rte)
{
	const Node *call = rte->rtekind == RTE_FUNCTION
						   ? linitial_node(RangeTblFunction, rte->functions)->funcexpr
						   : NULL;

	return marker_is_call(call, WINDOWS_OF) && has_constant_window(call) ? (const FuncExpr *) call
																		 : NULL;
}

/* Is a FROM item the one that gives the bounds of a table's window? */
bool
table_window_is_item(const Query *query, const Node *item)
{
	return IsA(item, RangeTblRef) &&
		   call_of_entry(rt_fetch(((const RangeTblRef *) item)->rtindex, query->rtable)) != NULL;
}

/* Append the windows that a lookup's query adds to its rows. */
void
table_window_describe(StringInfo out, const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		const FuncExpr *call = call_of_entry(lfirst(cell));
		WindowNode window;

		if (call == NULL)
			continue;
		window = window_of_arguments(call->args);
		appendStringInfoString(out, ", in windows [");
		window_describe_extents(out, &window);
		appendStringInfoChar(out, ']');
	}
}

static const WindowNode *
window_of_call(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;
	List *arguments = NIL;
	WindowNode window;

	if (function->fn_extra != NULL && has_constant_window(function->fn_expr))
		return function->fn_extra;

	for (int i = 0; i < NUM_ARGS; i++)
		arguments = lappend(arguments, make_argument(i, PG_GETARG_DATUM(i), PG_ARGISNULL(i)));
	window = window_of_arguments(arguments);
	if (function->fn_extra == NULL)
		function->fn_extra = MemoryContextAlloc(function->fn_mcxt, sizeof(WindowNode));
	return memcpy(function->fn_extra, &window, sizeof(WindowNode));
}

/* stream.windows_of(): a row for each window that a time falls in */
Datum
table_window_bounds(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const WindowNode *hop = window_of_call(fcinfo);
	TimestampTz time = PG_ARGISNULL(ARG_TIME) ? TIME_MAX : PG_GETARG_TIMESTAMPTZ(ARG_TIME);
	TimestampTz last;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (TIMESTAMP_NOT_FINITE(time))
		return (Datum) 0;
	if (time > MAX_CLOCK || time - hop->size < MIN_TIMESTAMP)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("the windows of time %s are out of range", timestamptz_to_str(time)),
				errhint("Leave such rows out, with a WHERE in the window."));

	last = hop_last_end(hop, time);
	for (TimestampTz end = hop_first_end(hop, time); end <= last; end = hop_first_end(hop, end))
	{
		Datum bounds[] = {TimestampTzGetDatum(hop_start(hop, end)), TimestampTzGetDatum(end)};

		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, bounds, (bool[]){false, false});
	}
	return (Datum) 0;
}
