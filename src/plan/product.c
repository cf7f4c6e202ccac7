/*
 * product.c
 *	  Finding cross products, and opening up the subqueries that have one.
 *
 * Each level is joined by itself.  So a subquery whose items are tied only by
 * conditions of the level above has to become part of that level.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "catalog/marker.h"
#include "plan/level.h"

/* The items of a part of the join tree that no outer join pads, and the conditions among them */
typedef struct Kept
{
	List *places; /* pointers to the Nodes */
	List *quals;
} Kept;

static void
find_kept(const Query *query, Node **place, Kept *kept)
{
	JoinExpr *join = (JoinExpr *) *place;
	ListCell *cell;

	check_stack_depth();
	if (IsA(join, FromExpr))
	{
		foreach(cell, ((FromExpr *) join)->fromlist)
			find_kept(query, (Node **) &lfirst(cell), kept);
		kept->quals = list_concat(kept->quals, expr_conjuncts(((FromExpr *) join)->quals));
	}
	else if (!IsA(join, JoinExpr) || join->jointype == JOIN_FULL ||
			 marker_is_call(join->quals, MARKER_ASOF) || sources_is_window(query, *place))
		kept->places = lappend(kept->places, place);
	else
	{
		if (join->jointype != JOIN_RIGHT)
			find_kept(query, &join->larg, kept);
		if (join->jointype != JOIN_LEFT)
			find_kept(query, &join->rarg, kept);
		if (join->jointype == JOIN_INNER)
			kept->quals = list_concat(kept->quals, expr_conjuncts(join->quals));
	}
}

/* Does one of the conditions tie two sets of items, and read no other? */
bool
product_is_tied(List *quals, const Bitmapset *left, const Bitmapset *right)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		Bitmapset *relids = vars_relids(lfirst(cell));

		if (bms_overlap(relids, left) && bms_overlap(relids, right) &&
			bms_is_subset(relids, bms_union(left, right)))
			return true;
	}
	return false;
}

/* Would a part of the join tree, under further conditions, have a cross product of sources? */
bool
product_is_within(const Query *query, Node *node, List *quals)
{
	Kept kept = {NIL, list_copy(quals)};
	Bitmapset *joined = NULL;
	bool grown = true;
	ListCell *cell;

	find_kept(query, &node, &kept);
	while (grown)
	{
		grown = false;
		foreach(cell, kept.places)
		{
			Node *item = *(Node **) lfirst(cell);

			if (joined != NULL && (sources_of_item(query, item) & READS_ANY) &&
				from_lateral_vars(query, item) == NIL &&
				!product_is_tied(kept.quals, joined, from_relids(item)))
				continue;
			joined = bms_union(joined, from_relids(item));
			kept.places = foreach_delete_current(kept.places, cell);
			grown = true;
		}
	}
	return kept.places != NIL;
}

/* A copy of an entry's query, if all that it does is to join, filter and project */
static Query *
simple_subquery(const Level *level, const RangeTblEntry *rte)
{
	Query *query;

	if (rte->rtekind == RTE_SUBQUERY && !rte->lateral)
		query = copyObject(rte->subquery);
	else if (rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_VIEW &&
			 !leaf_is_barrier(rte->relid))
		query = leaf_expand_view(level, rte->relid);
	else
		return NULL;
	return level_is_aggregating(query) || query->hasWindowFuncs || query->hasTargetSRFs ||
				   query->setOperations != NULL || query->distinctClause != NIL ||
				   query->sortClause != NIL || query->limitCount != NULL ||
				   query->limitOffset != NULL || query->cteList != NIL || pattern_is_level(query) ||
				   checkExprHasSubLink((Node *) query->targetList)
			   ? NULL
			   : query;
}

/*
 * Grouping sets tell keys apart by their expressions, and a subquery above the
 * groups can read only a key that is a column.  So for either, the keys that
 * come from a merged subquery have to remain columns, and different ones.
 */
static bool
keeps_group_keys(const Query *query, int rtindex, const Query *subquery)
{
	List *columns = NIL;
	ListCell *cell;

	if (query->groupingSets == NIL &&
		!checkExprHasSubLink((Node *) list_make2(query->targetList, query->havingQual)))
		return true;
	foreach(cell, vars_among(get_sortgrouplist_exprs(query->groupClause, query->targetList),
							 bms_make_singleton(rtindex)))
	{
		const TargetEntry *target =
			get_tle_by_resno(subquery->targetList, lfirst_node(Var, cell)->varattno);
		Var *column = target != NULL ? (Var *) target->expr : NULL;

		if (column == NULL || !IsA(column, Var) || column->varlevelsup > 0 ||
			vars_position(columns, column) >= 0)
			return false;
		columns = lappend(columns, column);
	}
	return true;
}

static void
merge_into(Query *query, Node **place, Query *subquery)
{
	int rtindex = castNode(RangeTblRef, *place)->rtindex;
	RangeTblEntry *rte = rt_fetch(rtindex, query->rtable);

	OffsetVarNodes((Node *) subquery, list_length(query->rtable), 0);
	IncrementVarSublevelsUp((Node *) subquery, -1, 1);
	*place = (Node *) subquery->jointree;
	*query = *(Query *) ReplaceVarsFromTargetList((Node *) query, rtindex, 0, rte,
												  subquery->targetList SINCE_18(0),
												  REPLACEVARS_REPORT_ERROR, 0, NULL);
	*rt_fetch(rtindex, query->rtable) =
		(RangeTblEntry){.type = T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = rte->eref};
	compat_add_range_table(query, subquery);
	query->hasSubLinks |= subquery->hasSubLinks;
}

/* Merge each subquery that has a cross product into a normalized level. */
void
product_pull_up(const Level *level)
{
	int count = list_length(level->query->rtable);

	for (int rtindex = 1; rtindex <= count; rtindex++)
	{
		Level inner = {level->plan, level->pstate};
		Kept kept = {0};
		ListCell *cell;

		if ((inner.query = simple_subquery(level, rt_fetch(rtindex, level->query->rtable))) == NULL)
			continue;
		find_kept(level->query, (Node **) &level->query->jointree, &kept);
		foreach(cell, kept.places)
		{
			Node **place = lfirst(cell);

			if (!IsA(*place, RangeTblRef) || ((RangeTblRef *) *place)->rtindex != rtindex)
				continue;
			level_normalize(inner.query);
			product_pull_up(&inner);
			if (product_is_within(inner.query, (Node *) inner.query->jointree, NIL) &&
				keeps_group_keys(level->query, rtindex, inner.query))
			{
				level->plan->merged +=
					rt_fetch(rtindex, level->query->rtable)->rtekind == RTE_RELATION;
				merge_into(level->query, place, inner.query);
			}
			break;
		}
	}
}
