/*
 * grouping.c
 *	  Planning GROUP BY, GROUPING SETS, HAVING, aggregates and DISTINCT.
 *
 * One node computes the keys and the arguments, and the next aggregates them.
 * With grouping sets, one between them repeats each row for each set, with NULL
 * for the keys that are not in the set.  The set's number and the values of
 * GROUPING() are further keys.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "rewrite/rewriteManip.h"

#include "plan/level.h"
#include "plan/temporal.h"
#include "state/key.h"

/* What the expressions above an aggregate can refer to, in the query's terms */
typedef struct Grouping
{
	Level *level;
	List *sets; /* lists of sortgrouprefs, shortest first; NIL without GROUPING SETS */
	List *keys;
	List *references; /* for each key its sortgroupref, or 0 if it depends on others */
	List *functions;  /* GroupingFuncs */
	List *aggrefs;
	const Rel *windows; /* the input, if the groups are kept by window */
	int first_key;		/* after the number of the set, or the session */
	Rel *output;
	int depth; /* in subqueries */
} Grouping;

/*
 * A sectioned node's rows must come back identical in a replay.  A group that is rebuilt
 * by replay could show 1.00 for a key that was 1.0, so keys of such types rule it out.
 */
static bool
can_keep_by_window(const PlanNode *input, TupleDesc keys)
{
	const KeyColumn *types = key_columns(keys, MATCH_EQUAL);

	for (int i = 0; i < keys->natts && input->retraction != RETRACT_NEVER; i++)
		if (types[i].equal != NULL)
			return false;
	return node_has_windows(input);
}

static int
key_position(const Grouping *grouping, const Node *node)
{
	ListCell *cell;

	foreach(cell, IsA(node, Var) ? grouping->keys : NIL)
		if (IsA(lfirst(cell), Var) && vars_position(list_make1(lfirst(cell)), (Var *) node) == 0)
			return foreach_current_index(cell);
	return IsA(node, Const) ? -1 : expr_position(grouping->keys, node);
}

static void
add_key(Grouping *grouping, Node *key, Index reference)
{
	grouping->keys = lappend(grouping->keys, key);
	grouping->references = lappend_int(grouping->references, (int) reference);
}

/* Collect the aggregates, and as keys the columns that depend on a primary key. */
static bool
collect(Node *node, Grouping *grouping)
{
	ListCell *cell;

	if (node == NULL || key_position(grouping, node) >= 0)
		return false;
	if (IsA(node, Aggref))
	{
		Node *direct = (Node *) ((Aggref *) node)->aggdirectargs;

		if (contain_var_clause(direct) || checkExprHasSubLink(direct) ||
			temporal_reads_clock(direct))
			level_give_up(grouping->level, "a varying direct argument of an aggregate");
		grouping->aggrefs = list_append_unique(grouping->aggrefs, node);
	}
	else if (IsA(node, GroupingFunc))
		grouping->functions = list_append_unique(grouping->functions, node);
	else if (IsA(node, Var))
		add_key(grouping, node, 0);
	else if (!IsA(node, Query))
		return expression_tree_walker(node, collect, grouping);
	else if (contain_aggs_of_level(node, 1))
		level_give_up(grouping->level, "an aggregate of the outer query within a subquery");
	else
		foreach(cell, vars_in((Node *) list_make1(node)))
			collect(lfirst(cell), grouping);
	return false;
}

/* Rewrite an expression in terms of the aggregate's output. */
static Node *
refer_to_groups(Node *node, Grouping *grouping)
{
	int first = grouping->first_key;
	List *columns = grouping->output->vars;
	int column = -1;
	Var *result;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
	{
		grouping->depth++;
		node = (Node *) query_tree_mutator((Query *) node, refer_to_groups, grouping, 0);
		grouping->depth--;
		return node;
	}

	if (IsA(node, Var) ? (int) ((Var *) node)->varlevelsup != grouping->depth : grouping->depth > 0)
		column = -1;
	else if (IsA(node, Aggref))
		column = first + list_length(grouping->keys) + list_length(grouping->functions) +
				 expr_position(grouping->aggrefs, node);
	else if (IsA(node, GroupingFunc))
		column = first + list_length(grouping->keys) + expr_position(grouping->functions, node);
	else if (grouping->windows != NULL && rel_bound(grouping->windows, node) != BOUND_NONE)
		column = list_length(columns) - (rel_bound(grouping->windows, node) == BOUND_START ? 2 : 1);
	else if ((column = key_position(grouping, node)) >= 0)
		column += first;

	if (column < 0)
		return expression_tree_mutator(node, refer_to_groups, grouping);
	result = copyObject(list_nth_node(Var, columns, column));
	result->varlevelsup = grouping->depth;
	return (Node *) result;
}

/* Plan one aggregate, adding what it reads to the inputs, which follow "offset" others. */
AggregateItem *
grouping_plan_item(AccumulatorPlan plan, List **inputs, int offset)
{
	AggregateItem *item = palloc(sizeof(AggregateItem));
	const Aggref *aggref = plan.aggref;
	Expr *filter = aggref->aggfilter;
	ListCell *cell;

	item->plan = plan;
	item->first_argument = aggref->args != NIL ? offset + list_length(*inputs) : -1;
	item->filter = -1;

	/* Evaluate the arguments only where FILTER holds: they might raise an error elsewhere. */
	foreach(cell, aggref->args)
		*inputs = lappend(*inputs, expr_case(filter, lfirst_node(TargetEntry, cell)->expr, NULL));

	if (filter != NULL && item->plan.kind->needs_filter)
	{
		BooleanTest *test = makeNode(BooleanTest);

		test->arg = filter;
		test->booltesttype = IS_TRUE;
		test->location = -1;
		item->filter = offset + list_length(*inputs);
		*inputs = lappend(*inputs, test);
	}
	else if (filter != NULL && aggref->args == NIL)
	{
		item->first_argument = offset + list_length(*inputs);
		*inputs = lappend(*inputs, expr_case(filter, (Expr *) makeBoolConst(true, false), NULL));
	}
	return item;
}

/* The keys are the first "nkeys" columns of the input.  "aligned" keeps the groups by window. */
AggregateNode *
grouping_add_aggregate(const Level *level, const PlanNode *input, int nkeys, List *aggrefs,
					   bool aligned)
{
	PlanNode *node = node_above(input, node_in_sessions(input) ? NODE_SESSIONS : NODE_AGGREGATE,
								sizeof(AggregateNode));
	bool final = aligned && level->plan->view->options.emit_final;
	List *columns = NIL;

	Assert(nkeys <= input->columns->natts);
	Assert(!aligned || input->window != NULL);
	for (int i = 0; i < nkeys; i++)
		columns = lappend(columns, node_column(input->columns, i));
	columns = list_concat(columns, aggrefs);
	for (int i = 0; aligned && i < 2; i++)
		columns = lappend(columns, makeNullConst(TIMESTAMPTZOID, -1, InvalidOid));
	node_set_columns(node, columns);
	for (int i = 1; aligned && i <= 2; i++)
	{
		TupleDesc window = input->window->node.columns;

		TupleDescAttr(node->columns, node->columns->natts - i)->attname =
			TupleDescAttr(window, window->natts - i)->attname;
		node->bounds[node->columns->natts - i] = i == 1 ? BOUND_END : BOUND_START;
	}

	if (node->kind == NODE_SESSIONS)
		node->bounds[0] = BOUND_NONE;
	node->sectioned = true;
	if (!aligned)
		node_outlive_windows(node);
	node->settled = true;
	node->grows = aggrefs == NIL && node->kind != NODE_SESSIONS &&
				  (input->grows || input->retraction == RETRACT_NEVER);
	node->looks_up = final;
	node->has_events = node->positioned = false;
	node->retraction = final ? RETRACT_NEVER : RETRACT_ANY;
	((AggregateNode *) node)->nkeys = nkeys;
	return (AggregateNode *) node;
}

static bool
is_in_every_set(const Grouping *grouping, int reference)
{
	ListCell *cell;

	foreach(cell, grouping->sets)
		if (!list_member_int(lfirst(cell), reference))
			return false;
	return true;
}

/* If the groups can be kept by window, take the bounds out of the keys and of their copies. */
static void
align(Grouping *grouping, const Rel *rel, List **copies)
{
	int nkeys = list_length(grouping->keys);
	bool by_bound = false;
	bool aligned = node_in_sessions(rel->node) ||
				   can_keep_by_window(rel->node, ExecTypeFromExprList(grouping->keys));

	for (int i = 0; i < nkeys; i++)
		if (rel_bound(rel, list_nth(grouping->keys, i)) != BOUND_NONE)
		{
			by_bound = true;
			aligned &= is_in_every_set(grouping, list_nth_int(grouping->references, i));
		}

	/* After an obstacle the input is a stand-in, which may have lost the bounds. */
	if (rel->node->sectioned && rel->node->window != NULL && !rel->node->settled && !by_bound &&
		grouping->level->obstacle == NULL)
		ereport(
			ERROR, errcode(ERRCODE_GROUPING_ERROR),
			errmsg(
				"an aggregate over a TUMBLE, HOP or SESSION window must be grouped by window_start or window_end"),
			errhint(
				"Add window_start to GROUP BY. For one result over all events, leave out the window."));
	if (!by_bound || !aligned)
		return;

	grouping->windows = rel;
	for (int i = nkeys - 1; i >= 0; i--)
		if (rel_bound(rel, list_nth(grouping->keys, i)) != BOUND_NONE)
		{
			grouping->keys = list_delete_nth_cell(grouping->keys, i);
			grouping->references = list_delete_nth_cell(grouping->references, i);
			*copies = list_delete_nth_cell(*copies, i);
		}
}

static Const *
make_integer(int value)
{
	return makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false, true);
}

/* The keys that the input's rows have in one grouping set */
static List *
keys_in_set(const Grouping *grouping, TupleDesc input, int number)
{
	List *set = list_nth(grouping->sets, number);
	List *keys = list_make1(make_integer(number));
	ListCell *cell;
	ListCell *argument;

	foreach(cell, grouping->references)
	{
		Var *key = node_column(input, foreach_current_index(cell));

		keys = lappend(keys, lfirst_int(cell) == 0 || list_member_int(set, lfirst_int(cell))
								 ? (Expr *) key
								 : expr_null_like((Node *) key));
	}
	foreach(cell, grouping->functions)
	{
		uint32 bits = 0;

		foreach(argument, lfirst_node(GroupingFunc, cell)->refs)
			bits = bits << 1 | !list_member_int(set, lfirst_int(argument));
		keys = lappend(keys, make_integer((int) bits));
	}
	return keys;
}

static const PlanNode *
expand(const Grouping *grouping, const PlanNode *input, List **permanent)
{
	ExpandNode *node = (ExpandNode *) node_above(input, NODE_EXPAND, sizeof(ExpandNode));

	for (int number = 0; number < list_length(grouping->sets); number++)
	{
		List *variant = keys_in_set(grouping, input->columns, number);

		if (list_nth(grouping->sets, number) == NIL)
			*permanent = lappend(*permanent, list_copy(variant));
		for (int i = list_length(grouping->keys); i < input->columns->natts; i++)
			variant = lappend(variant, node_column(input->columns, i));
		node->variants = lappend(node->variants, variant);
	}
	node_set_columns(&node->node, llast(node->variants));
	memset(node->node.bounds, 0, node->node.columns->natts * sizeof(Bound));
	node->node.positioned = false;
	if (input->retraction != RETRACT_NEVER)
		node->node.retraction = RETRACT_ANY;
	return &node->node;
}

static void
read_clauses(Grouping *grouping)
{
	Query *query = grouping->level->query;
	List *references = NIL;
	ListCell *cell;

	foreach(cell, query->groupClause)
	{
		Node *key = get_sortgroupclause_expr(lfirst(cell), query->targetList);

		if (query->groupingSets != NIL && (IsA(key, Const) || key_position(grouping, key) >= 0))
			level_give_up(grouping->level, "a constant or repeated key in grouping sets");
		add_key(grouping, key, lfirst_node(SortGroupClause, cell)->tleSortGroupRef);
		references = lappend_int(references, llast_int(grouping->references));
	}

	/* In this order, adding a column to a view leaves its stored aggregates in their places. */
	collect(query->havingQual, grouping);
	for (int junk = 1; junk >= 0; junk--)
		foreach(cell, query->targetList)
			if (lfirst_node(TargetEntry, cell)->resjunk == junk)
				collect(lfirst(cell), grouping);
	if (query->groupingSets != NIL)
		grouping->sets = expand_grouping_sets(query->groupingSets, query->groupDistinct, -1);
	else if (grouping->functions != NIL)
		grouping->sets = list_make1(references);
}

/* Do the events come straight from their window, with no expression on its bounds? */
static bool
can_use_panes(const PlanNode *input)
{
	const WindowNode *window = input->window;

	return window->size > window->slide &&
		   bms_next_member(window->used, window->node.columns->natts - 3) < 0;
}

/* Is a node a [RANGE d SLIDE s], or does it only map the events of one, each by itself? */
static bool
is_sliding(const PlanNode *node)
{
	while (node->kind == NODE_PROJECT || node->kind == NODE_LOOKUP)
		node = node->input;
	return node->kind == NODE_WINDOW && node->window->kind == WINDOW_RANGE &&
		   node->window->slide != 0;
}

/* If all the aggregates can be merged, have the events of a sliding window come only once. */
static bool
slide_in_panes(const PlanNode *input, List *aggrefs)
{
	ListCell *cell;

	if (!is_sliding(input))
		return false;
	foreach(cell, aggrefs)
		if (!accumulator_choose(lfirst(cell), RETRACT_NEVER).mergeable)
			return false;

	input->window->panes = true;
	for (; input != NULL; input = input->input)
	{
		unconstify(PlanNode *, input)->retraction = RETRACT_NEVER;
		if (input->kind == NODE_PROJECT)
			((ProjectNode *) input)->remembers = false;
	}
	return true;
}

static const PlanNode *
plan_groups(Grouping *grouping, const Rel *rel)
{
	Level *level = grouping->level;
	List *copies = temporal_lift(level, &rel, list_concat_copy(grouping->keys, grouping->aggrefs));
	int added = grouping->sets != NIL ? 1 + list_length(grouping->functions) : 0;
	Retraction retraction;
	List *permanent = NIL;
	bool mergeable = true;
	bool slides;
	List *items = NIL;
	AggregateNode *aggregate;
	const PlanNode *input;
	List *inputs;
	ListCell *cell;
	int nkeys;

	if (temporal_reads_clock((Node *) rel->quals))
		rel = rel_keep(level, rel, copies);
	align(grouping, rel, &copies);
	grouping->first_key = added > 0 || node_in_sessions(rel->node);
	nkeys = list_length(grouping->keys);
	if (node_in_sessions(rel->node))
	{
		copies = lcons(list_nth(rel->vars, list_length(rel->vars) - 2), copies);
		nkeys++;
	}
	inputs = list_truncate(list_copy(copies), nkeys);
	slides = slide_in_panes(rel->node, list_copy_tail(copies, nkeys));
	retraction = rel->node->retraction;
	if (retraction != RETRACT_NEVER && (added > 0 || rel_needs_executor(rel, copies)))
		retraction = RETRACT_ANY;
	for_each_from(cell, copies, nkeys)
	{
		AccumulatorPlan plan = node_in_sessions(rel->node)
								   ? accumulator_choose_merging(lfirst(cell))
								   : accumulator_choose(lfirst(cell), retraction);

		/* A sliding sum of floats is exact, with panes or without. */
		if (slides && plan.kind == &float_accumulator)
			plan.kind = &exact_float_accumulator;
		items = lappend(items, grouping_plan_item(plan, &inputs, added));
		mergeable &= plan.mergeable;
	}

	input = rel_compute(level, rel, inputs);
	if (added > 0)
		input = expand(grouping, input, &permanent);
	else if (level->query->groupClause == NIL)
		permanent = list_make1(NIL);
	aggregate = grouping_add_aggregate(level, input, added + nkeys, grouping->aggrefs,
									   grouping->windows != NULL);
	aggregate->items = items;
	aggregate->permanent = permanent;
	aggregate->panes = slides;
	aggregate->node.grows &= !slides;
	if (input->has_events && node_has_windows(input) && grouping->windows != NULL)
	{
		/* The aggregate holds the results back, so the window need not. */
		input->window->deferred = false;
		aggregate->panes = input->window->panes =
			rel->node->kind == NODE_WINDOW && mergeable && can_use_panes(input);
	}
	return &aggregate->node;
}

/* Plan the groups and HAVING, and rewrite the level as a plain SELECT over their result. */
Rel *
grouping_plan(Level *level, const Rel *rel)
{
	Query *query = level->query;
	Grouping grouping = {level};
	Node *having;

	read_clauses(&grouping);
	if (level->obstacle != NULL)
		return NULL;
	grouping.output = rel_of_entry(plan_groups(&grouping, rel), level_add_entry(level, NULL));

	having = refer_to_groups(query->havingQual, &grouping);
	query->targetList = (List *) refer_to_groups((Node *) query->targetList, &grouping);
	query->groupClause = query->groupingSets = NIL;
	query->havingQual = NULL;
	query->hasAggs = query->groupDistinct = false;
	return sublink_filter(level, grouping.output, expr_conjuncts(having), query->targetList);
}

/* DISTINCT groups by every column. */
const PlanNode *
grouping_plan_distinct(const Level *level, const PlanNode *input)
{
	bool by_window = can_keep_by_window(input, input->columns);
	Bitmapset *keys = NULL;
	List *targets = NIL;
	const PlanNode *groups;

	for (int i = 0; i < input->columns->natts; i++)
		if (!by_window || input->bounds[i] == BOUND_NONE)
			keys = bms_add_member(keys, i);
	groups = &grouping_add_aggregate(level, node_select(input, keys), bms_num_members(keys), NIL,
									 bms_num_members(keys) < input->columns->natts)
				  ->node;

	for (int i = 0; i < input->columns->natts; i++)
		targets =
			lappend(targets, node_column(groups->columns,
										 bms_is_member(i, keys)
											 ? bms_member_index(keys, i)
											 : groups->columns->natts -
												   (input->bounds[i] == BOUND_START ? 2 : 1)));
	return node_project(groups, NULL, targets);
}
