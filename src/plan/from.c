/*
 * from.c
 *	  Planning FROM and WHERE: the order of joins, and what is looked up.
 *
 * Inner joins begin with the first item that reads a stream or a continuous
 * view.  Each further one is the first that a condition ties to those before,
 * so there is no cross product where the conditions avoid one.  What can be
 * looked up goes first, and is left for PostgreSQL's planner to order.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "catalog/marker.h"
#include "plan/level.h"
#include "plan/table_window.h"

typedef struct FromItem
{
	Node *node;
	Bitmapset *relids;
	List *lateral; /* the Vars of other items that it reads */
	int reads;
} FromItem;

/* What remains to be joined and applied, of a run of inner joins */
typedef struct Joining
{
	Level *level;
	List *items;
	List *quals;
	List *needed;
} Joining;

static void
collect_relids(Node *node, Bitmapset **relids)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		*relids = bms_add_member(*relids, ((RangeTblRef *) node)->rtindex);
	else if (IsA(node, FromExpr))
		foreach(cell, ((FromExpr *) node)->fromlist)
			collect_relids(lfirst(cell), relids);
	else
	{
		*relids = bms_add_member(*relids, castNode(JoinExpr, node)->rtindex);
		collect_relids(((JoinExpr *) node)->larg, relids);
		collect_relids(((JoinExpr *) node)->rarg, relids);
	}
}

/* The range table entries in a part of the join tree, those of joins included */
Bitmapset *
from_relids(Node *item)
{
	Bitmapset *relids = NULL;

	collect_relids(item, &relids);
	return relids;
}

static bool
collect_expressions(Node *node, List **expressions)
{
	*expressions = lappend(*expressions, node);
	return false;
}

/* The columns of other items that a part of the join tree reads */
List *
from_lateral_vars(const Query *query, Node *item)
{
	const Bitmapset *relids = from_relids(item);
	List *expressions = NIL;

	for (int i = -1; (i = bms_next_member(relids, i)) >= 0;)
		range_table_entry_walker(rt_fetch(i, query->rtable), collect_expressions, &expressions, 0);
	return vars_among(expressions, bms_difference(vars_relids((Node *) expressions), relids));
}

static FromItem *
describe_item(const Level *level, Node *node)
{
	FromItem *item = palloc(sizeof(FromItem));

	*item = (FromItem){node, from_relids(node), from_lateral_vars(level->query, node),
					   sources_of_item(level->query, node)};
	return item;
}

static void
flatten(Joining *joining, Node *node)
{
	const JoinExpr *join = (JoinExpr *) node;
	ListCell *cell;

	if (IsA(node, FromExpr))
	{
		foreach(cell, ((FromExpr *) node)->fromlist)
			flatten(joining, lfirst(cell));
		joining->quals = list_concat(joining->quals, expr_conjuncts(((FromExpr *) node)->quals));
	}
	else if (IsA(node, JoinExpr) && join->jointype == JOIN_INNER &&
			 !marker_is_call(join->quals, MARKER_ASOF) &&
			 !sources_is_window(joining->level->query, node))
	{
		flatten(joining, join->larg);
		flatten(joining, join->rarg);
		joining->quals = list_concat(joining->quals, expr_conjuncts(join->quals));
	}
	else
		joining->items = lappend(joining->items, describe_item(joining->level, node));
}

/*
 * If the non-nullable side of an outer join has a cross product, move into that side an
 * item that a condition ties to it.  Returns whether an item was moved.
 */
static bool
fill_in_product(Joining *joining, FromItem *outer)
{
	const Query *query = joining->level->query;
	JoinExpr *join = (JoinExpr *) outer->node;
	Node *kept;
	ListCell *cell;

	if (!IsA(join, JoinExpr) || (join->jointype != JOIN_LEFT && join->jointype != JOIN_RIGHT) ||
		marker_is_call(join->quals, MARKER_ASOF))
		return false;
	kept = join->jointype == JOIN_LEFT ? join->larg : join->rarg;
	foreach(cell, product_is_within(query, kept, joining->quals) ? joining->items : NIL)
	{
		const FromItem *item = lfirst(cell);

		if (item == outer || item->lateral != NIL ||
			!product_is_tied(joining->quals, from_relids(kept), item->relids))
			continue;
		join = copyObject(join);
		*(join->jointype == JOIN_LEFT ? &join->larg : &join->rarg) =
			(Node *) makeFromExpr(list_make2(kept, item->node), NULL);
		*outer = *describe_item(joining->level, (Node *) join);
		joining->items = list_delete_cell(joining->items, cell);
		return true;
	}
	return false;
}

/* Remove from a list, and return, the conditions that read only the given items. */
static List *
take_quals(List **quals, const Bitmapset *relids, bool with_subqueries)
{
	List *taken = NIL;
	ListCell *cell;

	foreach(cell, *quals)
		if (bms_is_subset(vars_relids(lfirst(cell)), relids) &&
			(with_subqueries || !checkExprHasSubLink(lfirst(cell))))
		{
			taken = lappend(taken, lfirst(cell));
			*quals = foreach_delete_current(*quals, cell);
		}
	return taken;
}

/* Have the executor join an item: as "outer" says, or by an inner join if that is NULL. */
static Rel *
look_up(Level *level, const Rel *rel, Node *item, const JoinExpr *outer)
{
	Rel *result = rel_filter(rel, NIL);
	Node *before = rel->lookups;

	if (before == NULL)
		before = expr_reference(result->place = level_add_entry(level, NULL));
	result->relids = bms_union(rel->relids, from_relids(item));
	if (outer == NULL)
		result->lookups = (Node *) makeFromExpr(list_make2(before, item), NULL);
	else
	{
		JoinExpr *join = copyObject(unconstify(JoinExpr *, outer));

		*(item == outer->rarg ? &join->larg : &join->rarg) = before;
		result->lookups = (Node *) join;
	}
	return result;
}

/* A LATERAL subquery is decorrelated and joined, as sublink.c does for one in a condition. */
static Rel *
join_lateral(Level *level, const Rel *left, const FromItem *item, JoinKind kind, List *quals,
			 List *needed)
{
	int rtindex = IsA(item->node, RangeTblRef) ? ((RangeTblRef *) item->node)->rtindex : 0;
	List *vars = vars_in((Node *) list_make2(needed, quals));
	Decorrelated subquery;
	List *columns;
	Rel *rel;
	ListCell *cell;

	if (rtindex == 0 || kind == JOINS_FULL ||
		rt_fetch(rtindex, level->query->rtable)->rtekind != RTE_SUBQUERY ||
		vars_position(vars, makeVar(rtindex, 0, InvalidOid, -1, InvalidOid, 0)) >= 0 ||
		!bms_is_subset(vars_relids((Node *) item->lateral), left->relids) ||
		!correlate_remove(level, rtindex, USE_ROWS, &subquery) ||
		(subquery.padded && kind != JOINS_INNER && quals != NIL))
	{
		level_give_up(level, "a LATERAL item that is not tied by plain conditions");
		return rel_filter(left, NIL);
	}
	if (!subquery.padded)
		return from_join(level, left, item->node, kind, list_concat(subquery.quals, quals), needed);

	rel = from_join(level, left, item->node, JOINS_LEFT, subquery.quals,
					list_make2(vars, subquery.outputs));
	columns = list_copy(vars = vars_among(vars, rel->relids));
	foreach(cell, columns)
		if (lfirst_node(Var, cell)->varno == rtindex)
			lfirst(cell) = list_nth(subquery.outputs, lfirst_node(Var, cell)->varattno - 1);
	return rel_filter(rel_create(rel_compute(level, rel, columns), vars, rel->relids), quals);
}

/* Join an item incrementally.  "needed" are expressions whose columns must be kept. */
Rel *
from_join(Level *level, const Rel *left, Node *node, JoinKind kind, List *quals, List *needed)
{
	const FromItem *item = describe_item(level, node);
	List *own;

	if (item->lateral != NIL)
		return join_lateral(level, left, item, kind, quals, needed);
	quals = list_copy(quals);
	own = kind != JOINS_FULL ? take_quals(&quals, item->relids, true) : NIL;
	return join_plan(level, left, from_plan(level, node, own, list_make2(needed, quals)), kind,
					 quals, needed);
}

static Rel *
plan_asof_join(Level *level, const JoinExpr *join, List *quals, List *needed)
{
	const FuncExpr *marker = (const FuncExpr *) join->quals;
	List *conditions = expr_conjuncts(linitial(marker->args));
	List *own = take_quals(&conditions, from_relids(join->rarg), true);

	if (join->jointype > JOIN_LEFT || from_lateral_vars(level->query, join->rarg) != NIL)
		plan_refuse(level->pstate, "this kind of ASOF JOIN", marker->location);
	needed = list_make3(needed, quals, conditions);
	return rel_filter(timejoin_plan_asof(level, from_plan(level, join->larg, NIL, needed),
										 from_plan(level, join->rarg, own, needed),
										 join->jointype == JOIN_LEFT ? JOINS_LEFT : JOINS_INNER,
										 conditions, needed, marker->location),
					  quals);
}

static Rel *
plan_outer_join(Level *level, const JoinExpr *join, List *quals, List *needed)
{
	Node *kept = join->jointype == JOIN_RIGHT ? join->rarg : join->larg;
	const FromItem *padded = describe_item(level, kept == join->larg ? join->rarg : join->larg);
	bool full = join->jointype == JOIN_FULL;
	List *own = full ? NIL : take_quals(&quals, from_relids(kept), false);
	Rel *rel;

	needed = list_make2(needed, quals);
	rel = from_plan(level, kept, own, list_make3(needed, join->quals, padded->lateral));
	if (!full && !temporal_reads_clock(join->quals) &&
		can_look_up(rel->node, padded->reads | sources_read_by(join->quals)))
		rel = look_up(level, rel, padded->node, join);
	else
		rel = from_join(level, rel, padded->node, full ? JOINS_FULL : JOINS_LEFT,
						expr_conjuncts(join->quals), needed);
	return rel_filter(rel, quals);
}

/* The expressions whose columns have to survive the join that is being planned */
static List *
still_needed(const Joining *joining)
{
	List *needed = list_make2(joining->needed, list_copy(joining->quals));
	ListCell *cell;

	foreach(cell, joining->items)
		needed = lappend(needed, ((const FromItem *) lfirst(cell))->lateral);
	return needed;
}

/* How good a start an item makes: the higher the better, and 0 if it cannot */
static int
rank_as_first(const FromItem *item)
{
	if (item->lateral != NIL)
		return 0;
	return item->reads & READS_STREAM  ? 4
		   : item->reads & READS_VIEW  ? 3
		   : item->reads & READS_TABLE ? 2
									   : 1;
}

/* How good an item is to join next: the higher the better, and 0 if nothing ties it to "rel" */
static int
rank_as_next(const Joining *joining, const Rel *rel, const FromItem *item)
{
	Bitmapset *both = bms_union(rel->relids, item->relids);
	int tie = item->lateral != NIL ? 2 : 0;
	bool all_looked_up = true;
	ListCell *cell;

	if (!bms_is_subset(vars_relids((Node *) item->lateral), rel->relids))
		return 0;
	foreach(cell, joining->quals)
	{
		Bitmapset *relids = vars_relids(lfirst(cell));

		if (bms_is_subset(relids, both) && bms_overlap(relids, rel->relids) &&
			bms_overlap(relids, item->relids) && !checkExprHasSubLink(lfirst(cell)))
			tie = Max(tie, join_as_key(lfirst(cell), rel->relids, item->relids) != NULL ? 2 : 1);
	}
	foreach(cell, joining->items)
		all_looked_up &= can_look_up(rel->node, ((const FromItem *) lfirst(cell))->reads);
	return all_looked_up ? 4 : tie == 2 && can_look_up(rel->node, item->reads) ? 3 : tie;
}

/* Remove and return the best item to join next, or to start with if there is no "rel". */
static const FromItem *
take_item(Joining *joining, const Rel *rel)
{
	FromItem *best = NULL;
	int best_rank = 0;
	ListCell *cell;

	foreach(cell, joining->items)
	{
		int rank =
			rel != NULL ? rank_as_next(joining, rel, lfirst(cell)) : rank_as_first(lfirst(cell));

		if (rank > best_rank)
		{
			best = lfirst(cell);
			best_rank = rank;
		}
	}
	joining->items = list_delete_ptr(joining->items, best);
	return best;
}

/*
 * Add the bounds of a table's window, in a lookup that does nothing else.  A lookup cannot pin
 * results, so with a user's function in it the level would be re-evaluated.
 */
static Rel *
add_bounds(Level *level, const Rel *rel, const FromItem *bounds, List *needed)
{
	rel = rel_keep(level, rel, list_make2(needed, bounds->lateral));
	return rel_keep(level, look_up(level, rel, bounds->node, NULL), needed);
}

static Rel *
join_tied_items(Joining *joining, Rel *rel)
{
	const FromItem *item;

	while ((item = take_item(joining, rel)) != NULL)
	{
		List *quals = take_quals(&joining->quals, bms_union(rel->relids, item->relids), false);

		if (table_window_is_item(joining->level->query, item->node) && !rel->node->looks_up)
			rel = rel_filter(
				add_bounds(joining->level, rel, item, list_make2(still_needed(joining), quals)),
				quals);
		else if (can_look_up(rel->node, item->reads))
			rel = rel_filter(look_up(joining->level, rel, item->node, NULL), quals);
		else
			rel = from_join(joining->level, rel, item->node, JOINS_INNER, quals,
							still_needed(joining));
	}
	return rel;
}

/* Join the best first item with all that is tied to it.  Returns NULL if none can be first. */
static Rel *
plan_component(Joining *joining)
{
	Level *level = joining->level;
	const FromItem *first = take_item(joining, NULL);
	const JoinExpr *join;
	List *needed;
	List *quals;

	if (first == NULL)
		return NULL;
	quals = take_quals(&joining->quals, first->relids, false);
	needed = still_needed(joining);
	join = (JoinExpr *) first->node;
	if (!IsA(join, JoinExpr) || sources_is_window(level->query, first->node))
		return join_tied_items(joining, leaf_plan(level, first->node, quals, needed));
	if (marker_is_call(join->quals, MARKER_ASOF))
		return join_tied_items(joining, plan_asof_join(level, join, quals, needed));
	return join_tied_items(joining, plan_outer_join(level, join, quals, needed));
}

/* Plan a part of the join tree, and apply further conditions to it. */
Rel *
from_plan(Level *level, Node *item, List *quals, List *needed)
{
	Joining joining = {level, NIL, list_copy(quals), needed};
	Rel *rel;
	Rel *other;

	check_stack_depth();
	flatten(&joining, item);
	for (int i = 0; i < list_length(joining.items); i++)
		if (fill_in_product(&joining, list_nth(joining.items, i)))
			i = -1;
	if ((rel = plan_component(&joining)) == NULL)
		rel = rel_create(subquery_plan_constant(level, NULL, NIL), NIL, NULL);
	while (joining.items != NIL && (other = plan_component(&joining)) != NULL)
	{
		quals = take_quals(&joining.quals, bms_union(rel->relids, other->relids), false);
		rel = join_tied_items(
			&joining, join_plan(level, rel, other, JOINS_INNER, quals, still_needed(&joining)));
	}
	if (joining.items != NIL)
		level_give_up(level, "a LATERAL reference from within an outer join");
	return sublink_filter(level, rel, joining.quals, needed);
}
