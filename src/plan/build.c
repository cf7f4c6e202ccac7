/*
 * build.c
 *	  From an analyzed query to a chain of operators.
 *
 * The query reads one stream.  Levels are planned from the one that names it
 * outwards, each in the order of SQL's evaluation.  A level that has no
 * incremental plan is handed whole to PostgreSQL's executor.
 *
 * The same code plans a view at CREATE, to refuse what it cannot run, and in
 * the worker.  Only at CREATE is there a ParseState for errors to point into.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "plan/level.h"

static void plan_level(ViewPlan *plan, ParseState *pstate, Query *query, List *limits);

static bool
has_stream(const Level *level, const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_SUBQUERY && sources_of(rte->subquery, level->pstate).streams != NIL;
}

/*
 * Find the FROM item through which the one occurrence of the stream comes.
 * *padded is set if an outer join may put NULLs in its place.
 */
static bool
find_input(Level *level, const Occurrence *occurrence, Node *item, bool *padded)
{
	const JoinExpr *join = (JoinExpr *) item;
	int rtindex;

	if (IsA(item, JoinExpr) && join != occurrence->window)
	{
		bool left = find_input(level, occurrence, join->larg, padded);

		if (!left && !find_input(level, occurrence, join->rarg, padded))
			return false;
		*padded |= join->jointype == JOIN_FULL || join->jointype == (left ? JOIN_RIGHT : JOIN_LEFT);
		level->joins = true;
		return true;
	}

	rtindex = ((RangeTblRef *) (IsA(item, JoinExpr) ? join->larg : item))->rtindex;
	if (occurrence->query == level->query && occurrence->rtindex == rtindex)
		level->occurrence = occurrence;
	else if (rt_fetch(rtindex, level->query->rtable)->lateral ||
			 !has_stream(level, rt_fetch(rtindex, level->query->rtable)))
		return false;
	level->rtindex = rtindex;
	return true;
}

static bool
is_aggregating(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

/* Is there something above the aggregates that a projection cannot compute? */
static bool
needs_executor_above_groups(Node *node, List *keys)
{
	if (node == NULL || list_member(keys, node))
		return false;
	if (IsA(node, Aggref))
		return contain_var_clause((Node *) ((Aggref *) node)->aggdirectargs) ||
			   checkExprHasSubLink((Node *) ((Aggref *) node)->aggdirectargs);
	return IsA(node, SubLink) || IsA(node, GroupingFunc) ||
		   expression_tree_walker(node, needs_executor_above_groups, keys);
}

/* The construct for which the level has no incremental plan, or NULL */
static const char *
find_obstacle(const Level *level, List *limits)
{
	Query *query = level->query;

	if (query->groupingSets != NIL)
		return "GROUPING SETS, ROLLUP or CUBE";
	if (query->hasTargetSRFs &&
		(is_aggregating(query) || query->hasWindowFuncs || query->hasDistinctOn))
		return "a set-returning function over groups or ranks";
	if (is_aggregating(query) &&
		needs_executor_above_groups((Node *) list_make2(query->targetList, query->havingQual),
									get_sortgrouplist_exprs(query->groupClause, query->targetList)))
		return "a subquery, GROUPING or a varying direct argument over groups";
	return top_check(query, limits);
}

/* What the level reads beside its input: one of the tables, and whether all of it is repeatable */
static Oid
survey_rest(const Level *level, bool *repeatable)
{
	Query *rest = copyObject(level->query);
	RangeTblEntry *input = rt_fetch(level->rtindex, rest->rtable);

	if (level->occurrence == NULL)
	{
		input->rtekind = RTE_RESULT;
		input->subquery = NULL;
	}
	*repeatable = check_is_repeatable((Node *) rest);
	return sources_of(rest, level->pstate).table;
}

/*
 * A lookup sees a table as it is when a row arrives, so the row must never
 * leave, or leave within the same step.  UNBOUNDED is defined to follow tables.
 */
static bool
can_look_up(const Level *level)
{
	WindowKind window = level->plan->window->kind;

	if (window == WINDOW_NOW)
		return level->input->has_events;
	return level->input->retraction == RETRACT_NEVER &&
		   (window == WINDOW_NONE || window == WINDOW_HOP);
}

static void
refuse_following(const Level *level, Oid table, const char *obstacle)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("following the changes of \"%s\" is not supported in a continuous view yet",
			   get_rel_name(table)),
		obstacle != NULL ? errdetail("The query would be re-evaluated because of %s.", obstacle)
						 : 0,
		errhint(
			"Tables can be looked up for each event of a stream that has no window, or NOW, TUMBLE or HOP, before it is aggregated."));
}

/* Add the node that applies FROM and WHERE, and computes expressions of the rows. */
void
level_add_rows(const Level *level, List *targets)
{
	if (level->joins)
		subquery_plan_lookup(level, targets);
	else
		chain_project(level->plan, from_resolve(level, level->query->jointree->quals),
					  (List *) from_resolve(level, (Node *) targets));
}

static void
plan_incrementally(const Level *level, List *limits)
{
	Query *query = level->query;
	bool sorts = query->hasWindowFuncs || query->hasDistinctOn ||
				 (query->limitCount != NULL && query->distinctClause == NIL);
	Bitmapset *visible = NULL;
	List *targets = NIL;
	ListCell *cell;

	/* A table has no order, so ORDER BY alone means nothing. */
	compat_flatten_group_exprs(query);
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (!target->resjunk)
			visible = bms_add_member(visible, target->resno - 1);
		if (!target->resjunk || sorts)
			targets = lappend(targets, IsA(target->expr, WindowFunc)
										   ? (Expr *) makeNullConst(INT8OID, -1, InvalidOid)
										   : target->expr);
	}

	if (is_aggregating(query))
		grouping_plan(level, targets);
	else
		level_add_rows(level, targets);
	if (query->hasWindowFuncs)
		top_plan_ranking(level, limits);
	if (query->hasDistinctOn)
		top_plan_distinct_on(level);
	else if (query->distinctClause != NIL)
		grouping_plan_distinct(level->plan);
	if (query->limitCount != NULL)
		top_plan_limit(level);
	if (bms_num_members(visible) < list_length(targets))
		chain_select(level->plan, visible);
}

/* Would PostgreSQL return the rows of a FROM item in an order that the query gives? */
static bool
is_ordered(const RangeTblEntry *rte)
{
	ListCell *cell;

	if (rte->rtekind != RTE_SUBQUERY)
		return false;
	foreach(cell, is_aggregating(rte->subquery) ? NIL : rte->subquery->rtable)
		if (is_ordered(lfirst(cell)))
			return true;
	return rte->subquery->sortClause != NIL;
}

static bool
has_order_sensitive_aggregate(Node *node, void *context)
{
	const Aggref *aggref = (Aggref *) node;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, has_order_sensitive_aggregate, NULL);

	/* The built-in ones that care are array_agg, xmlagg and so on. */
	return aggref->aggorder == NIL && aggref->aggdistinct == NIL &&
		   (aggref->aggfnoid >= FirstGenbkiObjectId ||
			strstr(get_func_name(aggref->aggfnoid), "agg") != NULL);
}

/* Operators pass on no order, but a level may rely on that of its input. */
static bool
takes_order_from_input(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->windowClause)
		if (lfirst_node(WindowClause, cell)->orderClause == NIL)
			return true;
	return (query->limitCount != NULL && query->sortClause == NIL) ||
		   (query->hasDistinctOn &&
			list_length(query->sortClause) <= list_length(query->distinctClause)) ||
		   has_order_sensitive_aggregate((Node *) list_make2(query->targetList, query->havingQual),
										 NULL);
}

/* Locate the level's input, or say why it cannot be planned apart. */
static const char *
locate_input(Level *level, const Sources *sources, bool *padded)
{
	Query *query = level->query;
	ListCell *cell;

	if (query->setOperations != NULL)
		return "UNION, INTERSECT or EXCEPT";
	if (query->hasRecursive)
		return "WITH RECURSIVE";

	foreach(cell, query->jointree->fromlist)
	{
		if (!find_input(level, linitial(sources->streams), lfirst(cell), padded))
			continue;

		if (is_ordered(rt_fetch(level->rtindex, query->rtable)) && takes_order_from_input(query))
			return "reliance on the ORDER BY of a subquery";

		/* All occurrences may yet be within that item. */
		if (list_length(sources->streams) == 1 ||
			(level->occurrence == NULL &&
			 list_length(sources->streams) ==
				 list_length(
					 sources_of(rt_fetch(level->rtindex, query->rtable)->subquery, level->pstate)
						 .streams)))
			return NULL;
	}
	return list_length(sources->streams) > 1 ? "a second use of the stream"
											 : "a stream in a correlated or scalar subquery";
}

/* "limits" are the bounds that the level above puts on this one's columns. */
static void
plan_level(ViewPlan *plan, ParseState *pstate, Query *query, List *limits)
{
	Sources sources = sources_of(query, pstate);
	Level *level = palloc0(sizeof(Level));
	const char *obstacle;
	bool padded = false;
	bool repeatable;
	Oid table;

	*level = (Level){plan, pstate, query, .input = &plan->window->node};
	if ((obstacle = locate_input(level, &sources, &padded)) != NULL)
	{
		if (OidIsValid(sources.table))
			refuse_following(level, sources.table, obstacle);
		subquery_plan_reevaluation(level, sources.streams, obstacle);
		return;
	}

	table = survey_rest(level, &repeatable);
	if (level->occurrence == NULL)
		plan_level(plan, pstate, rt_fetch(level->rtindex, query->rtable)->subquery,
				   top_find_limits(level));
	level->input = chain_last(plan);
	level->joins |=
		list_length(query->jointree->fromlist) > 1 || query->hasSubLinks || query->hasTargetSRFs;

	obstacle =
		padded ? "a stream on the nullable side of an outer join" : find_obstacle(level, limits);
	if (OidIsValid(table) && (obstacle != NULL || !can_look_up(level)))
		refuse_following(level, table, obstacle);
	if (obstacle == NULL && level->joins && !repeatable && !can_look_up(level))
		obstacle = "a join or subquery with a function whose result may change";

	if (obstacle != NULL)
		subquery_plan_reevaluation(level, level->occurrence != NULL ? sources.streams : NIL,
								   obstacle);
	else
		plan_incrementally(level, limits);
	plan->simple = obstacle == NULL && level->occurrence != NULL && !level->joins &&
						   query->distinctClause == NIL && query->limitCount == NULL
					   ? level
					   : NULL;
}

static void
add_output(ViewPlan *plan)
{
	const PlanNode *result = chain_last(plan);
	OutputKind output = plan->view->output;

	/* A table needs netting only of rows that come straight from the window. */
	if (output == OUTPUT_RSTREAM)
		chain_add(plan, NODE_CONTENTS, sizeof(PlanNode))->retraction = RETRACT_NEVER;
	else if (result->retraction != RETRACT_NEVER && (output != OUTPUT_TABLE || result->has_events))
		chain_add(plan, NODE_DIFFERENCE, sizeof(PlanNode));
	chain_add(plan, NODE_OUTPUT, sizeof(PlanNode));
}

/* Build the plan in the current memory context. */
ViewPlan *
plan_build(const ViewDef *view, ParseState *pstate)
{
	ViewPlan *plan = palloc0(sizeof(ViewPlan));
	Query *query = copyObject(view->query);
	Sources sources;
	ListCell *cell;

	plan->view = view;
	plan->queries = sources_of(view->query, pstate).queries;
	sources_inline_ctes(query);
	sources = sources_of(query, pstate);
	if (sources.streams == NIL)
		plan_refuse(pstate,
					OidIsValid(sources.table)
						? psprintf("reading \"%s\" without a stream", get_rel_name(sources.table))
						: "a query without a stream",
					-1);

	from_plan_window(plan, linitial(sources.streams), pstate);
	for_each_from(cell, sources.streams, 1)
		if (!from_same_window(plan, lfirst(cell), pstate))
			plan_refuse(pstate, "reading more than one stream or window", -1);
	if (view->options.emit_final && plan->window->kind != WINDOW_HOP)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("emit = 'final' needs a TUMBLE or HOP window"),
				errhint("Other windows never close. Leave out the option."));

	plan_level(plan, pstate, query, NIL);
	add_output(plan);
	return plan;
}

/* The first node that is re-evaluated, or NULL if the plan is incremental */
const SubqueryNode *
plan_reevaluated(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (((const PlanNode *) lfirst(cell))->kind == NODE_REEVALUATE)
			return lfirst(cell);
	return NULL;
}
