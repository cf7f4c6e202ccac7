/*
 * session.c
 *	  Planning SESSION windows.
 *
 * A session's bounds are not known when its events come.  So in their place the
 * window gives each event its session, and a later node groups by that and adds
 * the bounds.  If the query aggregates each session, that node computes the
 * aggregates, and no row is kept.  Otherwise it directly follows the window, and
 * groups by every column.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "plan/level.h"

static bool
reads_bounds_in_aggregate(Node *node, int *bounds)
{
	if (node != NULL && IsA(node, GroupingFunc))
		return true;
	if (node != NULL && IsA(node, Aggref))
		return bms_is_member(*bounds, vars_relids(node));
	return expression_tree_walker(node, reads_bounds_in_aggregate, bounds);
}

/* Is all of a join tree but the window looked up, by conditions that read no bound? */
static bool
only_looks_up(const Query *query, Node *item, const Node *window, int bounds)
{
	const JoinExpr *join = (JoinExpr *) item;
	bool result = true;
	ListCell *cell;

	if (item == window)
		return true;
	if (!bms_is_member(bounds, from_relids(item)))
		return !(sources_of_item(query, item) & (READS_STREAM | READS_VIEW | READS_CLOCK)) &&
			   !bms_is_member(bounds, vars_relids(item)) &&
			   !bms_is_member(bounds, vars_relids((Node *) from_lateral_vars(query, item)));
	if (IsA(item, JoinExpr))
		return (join->jointype == JOIN_INNER ||
				(join->jointype == JOIN_LEFT && bms_is_member(bounds, from_relids(join->larg)))) &&
			   !bms_is_member(bounds, vars_relids(join->quals)) &&
			   only_looks_up(query, join->larg, window, bounds) &&
			   only_looks_up(query, join->rarg, window, bounds);
	foreach(cell, castNode(FromExpr, item)->fromlist)
		result &= only_looks_up(query, lfirst(cell), window, bounds);
	return result && !bms_is_member(bounds, vars_relids(((FromExpr *) item)->quals));
}

/*
 * Events that are compared with a clock, or with a subquery that reads one, come and go.  So their
 * sessions cannot merge them.
 */
static bool
compares_events_with_clock(const Query *query)
{
	Node *expressions = (Node *) list_make3(
		query->jointree, get_sortgrouplist_exprs(query->groupClause, query->targetList),
		pull_var_clause((Node *) list_make2(query->targetList, query->havingQual),
						PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS));

	return temporal_reads_clock(expressions) || (sources_read_by(expressions) & READS_CLOCK);
}

/* Does the level go on to group the window's events by session, and by nothing coarser? */
static bool
is_aggregated(const Level *level, const Rel *rel, const JoinExpr *window)
{
	Query *query = level->query;
	int bounds = castNode(RangeTblRef, window->rarg)->rtindex;
	List *keys = get_sortgrouplist_exprs(query->groupClause, query->targetList);
	List *columns = NIL;
	bool by_bound = false;
	ListCell *cell;

	if (!level->groups || query->groupingSets != NIL || compares_events_with_clock(query) ||
		!only_looks_up(query, (Node *) query->jointree, (const Node *) window, bounds) ||
		reads_bounds_in_aggregate((Node *) list_make2(query->targetList, query->havingQual),
								  &bounds) ||
		(sources_read_by(
			 (Node *) list_make3(query->jointree, query->targetList, query->havingQual)) &
		 (READS_STREAM | READS_VIEW)))
		return false;
	foreach(cell, vars_in((Node *) query))
		if (lfirst_node(Var, cell)->varattno == 0)
			return false;
	foreach(cell, keys)
	{
		if (IsA(lfirst(cell), Var))
			columns = lappend(columns, lfirst(cell));
		else if (bms_is_member(bounds, vars_relids(lfirst(cell))))
			return false;
		by_bound |= bms_is_member(bounds, vars_relids(lfirst(cell)));
	}
	for (int i = -1; (i = bms_next_member(rel->node->window->partition, i)) >= 0;)
		if (vars_position(columns, list_nth(rel->vars, i)) < 0)
			return false;
	return by_bound;
}

/* Put a NODE_SESSIONS above a SESSION window, unless the level will aggregate each session. */
Rel *
session_plan(Level *level, Rel *rel, const Node *item, List *vars)
{
	List *bounds = list_copy_tail(rel->vars, list_length(rel->vars) - 2);
	List *keys = list_make1(linitial(bounds));
	AggregateNode *sessions;
	ListCell *cell;

	Assert(node_in_sessions(rel->node));
	if (is_aggregated(level, rel, (const JoinExpr *) item))
		return rel;
	foreach(cell, vars)
		if (vars_position(bounds, lfirst(cell)) < 0)
			keys = lappend(keys, lfirst(cell));
	sessions =
		grouping_add_aggregate(level, rel_compute(level, rel, keys), list_length(keys), NIL, true);
	sessions->repeats = true;
	sessions->node.settled = false;
	linitial(keys) = NULL;
	return rel_create(&sessions->node, list_concat(keys, bounds), rel->relids);
}
