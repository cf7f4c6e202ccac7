/*
 * level.c
 *	  Planning one level of a query, in the order of SQL's evaluation.
 *
 * As many of its stages as can be are planned incrementally, and the rest is
 * handed to PostgreSQL's executor.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "plan/expr.h"
#include "plan/level.h"
#include "plan/temporal.h"

/* A level is planned again after each obstacle, and so are those within it. */
#define MAX_EFFORT 10000

typedef enum Stage
{
	STAGE_FROM,
	STAGE_GROUPS,
	STAGE_SELECT,
	STAGE_END
} Stage;

void
level_give_up(Level *level, const char *obstacle)
{
	if (level->obstacle == NULL)
		level->obstacle = obstacle;
}

/* Add a range table entry and return its index.  Without a subquery it only reserves the index. */
int
level_add_entry(Level *level, Query *subquery)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = subquery != NULL ? RTE_SUBQUERY : RTE_RESULT;
	rte->subquery = subquery;
	rte->eref = makeAlias("subquery", NIL);
	level->query->rtable = lappend(level->query->rtable, rte);
	return list_length(level->query->rtable);
}

static Node *
flatten_aliases(Node *node, Query *query)
{
	return compat_flatten_aliases(query, node);
}

/* Replace references to the columns of joins by what they stand for. */
void
level_normalize(Query *query)
{
	ListCell *cell;

	compat_flatten_group_exprs(query);
	*query = *query_tree_mutator(query, flatten_aliases, query, QTW_IGNORE_JOINALIASES);
	foreach(cell, query->rtable)
		lfirst_node(RangeTblEntry, cell)->joinaliasvars = NIL;
}

bool
level_is_aggregating(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

/* Would PostgreSQL return the rows of a FROM item in an order that the query gives? */
bool
level_is_ordered(const RangeTblEntry *rte)
{
	const Query *query = sources_subquery(rte);
	ListCell *cell;

	check_stack_depth();
	if (query == NULL)
		return false;
	foreach(cell, level_is_aggregating(query) ? NIL : query->rtable)
		if (level_is_ordered(lfirst(cell)))
			return true;
	return query->sortClause != NIL;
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
bool
level_takes_order(const Query *query)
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

static const char *
check_from(const Query *query)
{
	ListCell *cell;

	if (query->hasRecursive)
		return "WITH RECURSIVE";
	foreach(cell, query->rtable)
		if (level_takes_order(query) &&
			(sources_of_item(query, expr_reference(foreach_current_index(cell) + 1)) & READS_ANY) &&
			level_is_ordered(lfirst(cell)))
			return "reliance on the ORDER BY of a subquery";
	return NULL;
}

static const char *
check_select(const Query *query)
{
	if (query->hasTargetSRFs && (query->hasWindowFuncs || query->hasDistinctOn))
		return "a set-returning function beside a window function or DISTINCT ON";
	return top_check(query);
}

/* A table has no order, so ORDER BY alone means nothing. */
static void
drop_useless_order(Query *query)
{
	ListCell *cell;

	if (query->hasWindowFuncs || query->hasDistinctOn || query->limitCount != NULL)
		return;
	foreach(cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);

		if (target->resjunk && !expression_returns_set((Node *) target->expr) &&
			get_sortgroupref_clause_noerr(target->ressortgroupref, query->groupClause) == NULL)
			query->targetList = foreach_delete_current(query->targetList, cell);
	}
}

static const PlanNode *
plan_select(Level *level, const Rel *rel, List *limits)
{
	Query *query = level->query;
	bool sorts = query->hasWindowFuncs || query->hasDistinctOn ||
				 (query->limitCount != NULL && query->distinctClause == NIL);
	Bitmapset *visible = NULL;
	List *targets = NIL;
	const PlanNode *node;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (!target->resjunk)
			visible = bms_add_member(visible, target->resno - 1);
		if (!target->resjunk || sorts || expression_returns_set((Node *) target->expr))
			targets = lappend(targets, IsA(target->expr, WindowFunc)
										   ? (Expr *) makeNullConst(INT8OID, -1, InvalidOid)
										   : target->expr);
	}

	targets = sublink_lift(level, &rel, targets);
	node = rel_compute(level, rel, targets);
	if (query->hasWindowFuncs)
		node = top_plan_ranking(query, node, limits);
	if (query->hasDistinctOn)
		node = top_plan_distinct_on(query, node);
	else if (query->distinctClause != NIL)
		node = grouping_plan_distinct(level, node);
	if (query->limitCount != NULL)
		node = top_plan_limit(query, node);
	return bms_num_members(visible) < list_length(targets) ? node_select(node, visible) : node;
}

/*
 * Plan the stages before *end incrementally.  If one has an obstacle, set *end
 * to it and return NULL.
 */
static const PlanNode *
try_stages(Level *level, List *limits, Stage *end, const char *reason)
{
	Query *query = level->query;
	Stage reached = STAGE_FROM;
	const PlanNode *node;
	const Rel *rel = NULL;

	if (*end == STAGE_END)
		drop_useless_order(query);
	level->groups = *end > STAGE_GROUPS;
	if (*end > STAGE_FROM)
		rel = query->setOperations != NULL
				  ? setop_plan(level)
				  : from_plan(level, (Node *) query->jointree, NIL,
							  vars_in((Node *) list_make2(query->targetList, query->havingQual)));
	if (level->obstacle == NULL && *end > STAGE_GROUPS && level_is_aggregating(query))
	{
		reached = STAGE_GROUPS;
		rel = grouping_plan(level, rel);
	}
	if (level->obstacle != NULL)
	{
		*end = reached;
		return NULL;
	}

	if (*end == STAGE_END && query->hasWindowFuncs && !top_is_ranking(query, limits))
	{
		if (temporal_reads_clock((Node *) query->targetList))
			query->targetList = temporal_lift(level, &rel, query->targetList);
		rel = over_plan(level, rel);
		query->hasWindowFuncs = false;
		drop_useless_order(query);
	}
	if (level->obstacle != NULL)
	{
		*end = STAGE_SELECT;
		return NULL;
	}

	node = *end == STAGE_END ? plan_select(level, rel, limits)
							 : subquery_plan_reevaluation(level, rel, reason);
	if (level->obstacle == NULL)
		return node;
	if (*end == STAGE_FROM)
		plan_refuse(level->pstate, level->obstacle, -1);
	(*end)--;
	return NULL;
}

/* "limits" are the bounds that the level above puts on this one's columns. */
const PlanNode *
level_plan(ViewPlan *plan, ParseState *pstate, Query *query, List *limits)
{
	const char *reason = check_from(query);
	const PlanNode *node = NULL;
	Stage end = STAGE_FROM;

	check_stack_depth();
	if (pattern_is_level(query))
	{
		Level level = {plan, pstate, copyObject(query)};

		level_normalize(level.query);
		return pattern_plan(&level);
	}
	if (reason == NULL)
		end = (reason = check_select(query)) != NULL ? STAGE_SELECT : STAGE_END;
	if (!(sources_read_by((Node *) query) & READS_ANY))
	{
		end = STAGE_FROM;
		reason = NULL;
	}

	while (node == NULL)
	{
		Level level = {plan, pstate, copyObject(query)};

		CHECK_FOR_INTERRUPTS();
		if (++plan->effort > MAX_EFFORT)
			plan_too_complex();
		level_normalize(level.query);
		if (end > STAGE_FROM)
			product_pull_up(&level);
		node = try_stages(&level, limits, &end, reason);
		reason = level.obstacle;
	}
	return node;
}
