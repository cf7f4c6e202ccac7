/*
 * present.c
 *	  The ways in which a query reads the current time.
 *
 * present_normalize() spells them all with now(), so the rest of the planner knows only that and
 * stream.now().  Neither is ever called: temporal_lift.c takes the comparisons, and period.c
 * the rest.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/marker.h"
#include "plan/level.h"
#include "plan/present.h"
#include "plan/timefunc.h"

typedef struct Normalizing
{
	ViewPlan *plan;
	ParseState *pstate;
	bool hides; /* the level calls a function that reads the time out of our sight */
} Normalizing;

/* The PRESENT flag of a call of now() or stream.now(), and otherwise 0 */
int
present_clock_of(const Node *node)
{
	if (node != NULL && IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == F_NOW)
		return PRESENT_WALL;
	return marker_is_call(node, MARKER_TAU) ? PRESENT_VIEW : 0;
}

static bool
note_clocks(Node *node, int *clocks)
{
	*clocks |= present_clock_of(node);
	return expression_tree_walker(node, note_clocks, clocks);
}

/* The PRESENT flags of a normalized expression, outside its subqueries */
int
present_clocks_in(Node *expression)
{
	int clocks = 0;

	note_clocks(expression, &clocks);
	return clocks;
}

static bool
is_time_keyword(const Node *node)
{
	return IsA(node, SQLValueFunction) &&
		   ((const SQLValueFunction *) node)->op <= SVFOP_LOCALTIMESTAMP_N;
}

/* The word of a cast such as 'today'::text::date, or NULL */
static const char *
cast_word(const Node *node)
{
	const CoerceViaIO *cast = (const CoerceViaIO *) node;
	const char *word;

	if (!IsA(node, CoerceViaIO) || !IsA(cast->arg, Const) ||
		(cast->resulttype != DATEOID && cast->resulttype != TIMESTAMPOID &&
		 cast->resulttype != TIMESTAMPTZOID))
		return NULL;
	word = timefunc_constant_word((Node *) cast->arg);
	return present_is_time_word(word) ? word : NULL;
}

/* Does one node, of a query that need not be normalized, read the time in plain sight? */
bool
present_is_read_by(Node *node)
{
	return present_clock_of(node) != 0 || is_time_keyword(node) || cast_word(node) != NULL ||
		   (IsA(node, FuncExpr) && present_is_builtin(((FuncExpr *) node)->funcid));
}

static Node *
make_call(Oid function, List *args, int location)
{
	FuncExpr *call = makeFuncExpr(function, get_func_rettype(function), args, InvalidOid,
								  InvalidOid, COERCE_EXPLICIT_CALL);

	call->location = location;
	return (Node *) call;
}

static Node *
cast_to(Node *value, Oid type, int32 typmod)
{
	return coerce_to_target_type(NULL, value, exprType(value), type, typmod, COERCION_EXPLICIT,
								 COERCE_EXPLICIT_CAST, -1);
}

static Node *
spell_word(const char *word, Node *now)
{
	int days = (strcmp(word, "tomorrow") == 0) - (strcmp(word, "yesterday") == 0);

	if (strcmp(word, "now") == 0)
		return now;
	return make_call(
		F_DATE_PLI,
		list_make2(cast_to(now, DATEOID, -1), makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
														Int32GetDatum(days), false, true)),
		-1);
}

/* One of PostgreSQL's own ways to read the time, in terms of now() */
static Node *
spell_with_now(Node *node)
{
	Node *now = make_call(F_NOW, NIL, exprLocation(node));
	const FuncExpr *call = (const FuncExpr *) node;
	Oid type;

	if (IsA(node, CoerceViaIO))
		now = spell_word(cast_word(node), now);
	if (!IsA(node, FuncExpr) || call->args == NIL)
		return cast_to(now, exprType(node), exprTypmod(node));
	type = call->funcid == F_AGE_TIMESTAMP ? TIMESTAMPOID : TIMESTAMPTZOID;
	return make_call(type == TIMESTAMPOID ? F_AGE_TIMESTAMP_TIMESTAMP
										  : F_AGE_TIMESTAMPTZ_TIMESTAMPTZ,
					 list_make2(cast_to(cast_to(now, DATEOID, -1), type, -1), linitial(call->args)),
					 call->location);
}

static Node *
put_arguments(Node *node, List *arguments)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
		return copyObject(list_nth(arguments, ((Param *) node)->paramid - 1));
	return expression_tree_mutator(node, put_arguments, arguments);
}

/*
 * The body of an SQL function, if PostgreSQL would inline it; otherwise NULL.  The arguments are
 * kept from eval_const_expressions(), or they might no longer match the keys of a GROUP BY.
 */
static Node *
inline_call(Node *node)
{
	Node *call = copyObject(node);
	List *arguments = NIL;
	List *args;
	Oid function = expr_called_function(call, &args);
	Node *body;
	ListCell *cell;

	if (!OidIsValid(function) || expression_returns_set(node))
		return NULL;
	foreach(cell, args)
	{
		Node **argument = IsA(lfirst(cell), NamedArgExpr)
							  ? (Node **) &lfirst_node(NamedArgExpr, cell)->arg
							  : (Node **) &lfirst(cell);

		arguments = lappend(arguments, *argument);
		*argument = (Node *) expr_parameter(*argument, list_length(arguments));
	}
	body = eval_const_expressions(NULL, call);
	return expr_called_function(body, &args) != function ? put_arguments(body, arguments) : NULL;
}

/* The value of (SELECT value), if that reads the time and no column; otherwise NULL */
static Node *
unwrap_subquery(const SubLink *sublink)
{
	const Query *query = (const Query *) sublink->subselect;
	Node *value;

	if (sublink->subLinkType != EXPR_SUBLINK || query->rtable != NIL ||
		query->jointree->quals != NULL || level_is_aggregating(query) || query->hasWindowFuncs ||
		query->hasTargetSRFs || query->hasSubLinks || query->limitCount != NULL ||
		query->limitOffset != NULL)
		return NULL;
	value = (Node *) linitial_node(TargetEntry, query->targetList)->expr;
	return present_clocks_in(value) != 0 && !check_is_correlated(unconstify(Query *, query)) ? value
																							 : NULL;
}

/* A view that is already running goes on, since the guess may be wrong, but says so in the log. */
static void
note_hidden(Normalizing *normalizing, Oid function, const Node *call)
{
	ParseState *pstate = normalizing->pstate;

	if (normalizing->plan->view->options.every > 0)
		normalizing->hides = true;
	else
		ereport(
			pstate != NULL ? ERROR : WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("function %s() reads the current time, which a continuous view cannot follow",
				   get_func_name(function)),
			errdetail("A row would keep the result that it got first."),
			errhint("Write the comparison in the query, or in an SQL function that can be inlined. "
					"Or set the option every, to evaluate the query at that period."),
			parser_errposition(pstate, exprLocation(call)));
}

static Node *normalize(Node *node, Normalizing *normalizing);

/*
 * A use of now() that is no comparison has the level evaluated at each period.  A set operation has
 * no WHERE to put that in.
 */
static Query *
normalize_query(Query *query, const Normalizing *outer)
{
	Normalizing normalizing = {outer->plan, outer->pstate};
	Expr *always;

	query = query_tree_mutator(query, normalize, &normalizing, 0);
	if (!normalizing.hides)
		return query;
	if (pattern_is_level(query))
		plan_refuse(outer->pstate, "the current time within MATCH_RECOGNIZE", -1);

	always = make_notclause(expr_null_test((Expr *) make_call(F_NOW, NIL, -1)));
	if (query->setOperations == NULL)
		query->jointree->quals = make_and_qual(query->jointree->quals, (Node *) always);
	else
	{
		Node **bound = query->limitCount != NULL ? &query->limitCount : &query->limitOffset;

		*bound = (Node *) expr_case(always, (Expr *) *bound, NULL);
	}
	return query;
}

static Node *
normalize(Node *node, Normalizing *normalizing)
{
	Node *other;
	Oid function;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) normalize_query((Query *) node, normalizing);
	if (OidIsValid(function = present_hidden_by(node)))
	{
		if ((other = inline_call(node)) != NULL)
		{
			normalizing->plan->inlined =
				list_append_unique_oid(normalizing->plan->inlined, function);
			return normalize(other, normalizing);
		}
		note_hidden(normalizing, function, node);
	}
	node = expression_tree_mutator(node, normalize, normalizing);
	if (IsA(node, SubLink) && (other = unwrap_subquery((SubLink *) node)) != NULL)
		return other;
	return present_clock_of(node) == 0 && present_is_read_by(node) ? spell_with_now(node) : node;
}

/* Spell every reading of the time with now(), and inline the SQL functions that have one. */
void
present_normalize(Query *query, ViewPlan *plan, ParseState *pstate)
{
	*query = *normalize_query(query, &(Normalizing){plan, pstate});
}
