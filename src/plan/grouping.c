/*
 * grouping.c
 *	  Planning GROUP BY, HAVING, aggregates and DISTINCT.
 *
 * One node computes the keys and the arguments, the next aggregates them, and
 * a third computes what the query makes of the groups.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "plan/level.h"
#include "state/key.h"

/* What the expressions above an aggregate can refer to, in the query's terms */
typedef struct Grouping
{
	const Level *level;
	List *keys;
	List *aggrefs;
	bool by_window; /* are its groups kept by window, if it is grouped by a bound? */
	bool aligned;	/* it is also grouped by a bound of the window */
	TupleDesc columns;
} Grouping;

static int
position_in(List *list, const void *node)
{
	ListCell *cell;

	foreach(cell, list)
		if (equal(lfirst(cell), node))
			return foreach_current_index(cell);
	return -1;
}

/*
 * Groups that are rebuilt on loading may get another of several equal keys,
 * while the rows of a sectioned node must come back just as they were.
 */
static bool
can_keep_by_window(const PlanNode *input, TupleDesc keys)
{
	const KeyColumn *types = key_columns(keys, MATCH_EQUAL);

	for (int i = 0; i < keys->natts && input->retraction != RETRACT_NEVER; i++)
		if (types[i].equal != NULL)
			return false;
	return input->sectioned;
}

static Bound
bound_of(const Node *node, const Grouping *grouping)
{
	int column = IsA(node, Var) && grouping->by_window
					 ? from_input_column(grouping->level, (const Var *) node)
					 : -1;

	return column >= 0 ? grouping->level->input->bounds[column] : BOUND_NONE;
}

/* Collect the aggregates, and as keys the columns that depend on a primary key. */
static bool
collect(Node *node, Grouping *grouping)
{
	if (node == NULL || list_member(grouping->keys, node))
		return false;
	if (IsA(node, Aggref))
		grouping->aggrefs = list_append_unique(grouping->aggrefs, node);
	else if (!IsA(node, Var))
		return expression_tree_walker(node, collect, grouping);
	else if (bound_of(node, grouping) == BOUND_NONE)
		grouping->keys = lappend(grouping->keys, node);
	return false;
}

/* Rewrite an expression in terms of the aggregate's output. */
static Node *
refer_to_groups(Node *node, Grouping *grouping)
{
	int column;

	if (node == NULL)
		return NULL;
	if (IsA(node, Aggref))
		column = list_length(grouping->keys) + position_in(grouping->aggrefs, node);
	else if (bound_of(node, grouping) != BOUND_NONE)
		column = grouping->columns->natts - (bound_of(node, grouping) == BOUND_START ? 2 : 1);
	else if (IsA(node, Const) || (column = position_in(grouping->keys, node)) < 0)
		return expression_tree_mutator(node, refer_to_groups, grouping);
	return (Node *) from_column(grouping->columns, column);
}

/* CASE WHEN filter THEN value END: a row that is filtered out must not fail. */
static Expr *
apply_filter(Expr *value, Expr *filter)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *branch = makeNode(CaseWhen);

	if (filter == NULL)
		return value;
	branch->expr = filter;
	branch->result = value;
	choice->casetype = exprType((Node *) value);
	choice->casecollid = exprCollation((Node *) value);
	choice->args = list_make1(branch);
	choice->defresult = (Expr *) makeNullConst(choice->casetype, -1, choice->casecollid);
	choice->location = branch->location = -1;
	return (Expr *) choice;
}

/* Plan one aggregate, adding what it reads to the inputs. */
static AggregateItem *
plan_item(Aggref *aggref, Retraction retraction, List **inputs)
{
	AggregateItem *item = palloc(sizeof(AggregateItem));
	Expr *filter = aggref->aggfilter;
	ListCell *cell;

	item->plan = accumulator_choose(aggref, retraction);
	item->first_argument = aggref->args != NIL ? list_length(*inputs) : -1;
	item->filter = -1;
	foreach(cell, aggref->args)
		*inputs = lappend(*inputs, apply_filter(lfirst_node(TargetEntry, cell)->expr, filter));

	if (filter != NULL && item->plan.kind->needs_filter)
	{
		BooleanTest *test = makeNode(BooleanTest);

		test->arg = filter;
		test->booltesttype = IS_TRUE;
		test->location = -1;
		item->filter = list_length(*inputs);
		*inputs = lappend(*inputs, test);
	}
	else if (filter != NULL && aggref->args == NIL)
	{
		item->first_argument = list_length(*inputs);
		*inputs = lappend(*inputs, apply_filter((Expr *) makeBoolConst(true, false), filter));
	}
	return item;
}

/* The last node's first columns are the keys. */
static AggregateNode *
add_aggregate(ViewPlan *plan, int nkeys, List *aggrefs, bool aligned)
{
	TupleDesc window = plan->window->node.columns;
	AggregateNode *aggregate;
	List *columns = NIL;
	PlanNode *node;

	chain_align(plan, aligned);
	aggregate = (AggregateNode *) (node = chain_add(plan, NODE_AGGREGATE, sizeof(AggregateNode)));
	aggregate->nkeys = nkeys;
	for (int i = 0; i < nkeys; i++)
		columns = lappend(columns, from_column(node->input->columns, i));
	columns = list_concat(columns, aggrefs);
	for (int i = 0; aligned && i < 2; i++)
		columns = lappend(columns, makeNullConst(TIMESTAMPTZOID, -1, InvalidOid));
	chain_set_columns(node, columns);
	for (int i = 1; aligned && i <= 2; i++)
	{
		TupleDescAttr(node->columns, node->columns->natts - i)->attname =
			TupleDescAttr(window, window->natts - i)->attname;
		node->bounds[node->columns->natts - i] = i == 1 ? BOUND_END : BOUND_START;
	}

	node->sectioned = aligned;
	node->has_events = node->positioned = false;
	node->retraction = aligned && plan->view->options.emit_final ? RETRACT_NEVER : RETRACT_ANY;
	return aggregate;
}

static void
read_keys(Grouping *grouping)
{
	const Level *level = grouping->level;
	List *keys = get_sortgrouplist_exprs(level->query->groupClause, level->query->targetList);
	ListCell *cell;

	grouping->by_window = can_keep_by_window(level->input, ExecTypeFromExprList(keys));
	foreach(cell, keys)
	{
		if (bound_of(lfirst(cell), grouping) != BOUND_NONE)
			grouping->aligned = true;
		else
			grouping->keys = lappend(grouping->keys, lfirst(cell));
	}
	if (level->input->sectioned && level->input->has_events && !grouping->aligned)
		ereport(
			ERROR, errcode(ERRCODE_GROUPING_ERROR),
			errmsg(
				"an aggregate over a TUMBLE or HOP window must be grouped by window_start or window_end"),
			errhint(
				"Add window_start to GROUP BY. For one result over all events, leave out the window."));
}

/* Plan an aggregating level, up to the computation of the targets. */
void
grouping_plan(const Level *level, List *targets)
{
	ViewPlan *plan = level->plan;
	WindowNode *window = plan->window;
	Node *having = level->query->havingQual;
	Retraction retraction = level->input->retraction;
	Grouping grouping = {level};
	AggregateNode *aggregate;
	bool mergeable = true;
	List *items = NIL;
	List *inputs;
	ListCell *cell;

	read_keys(&grouping);
	collect((Node *) list_make2(targets, having), &grouping);
	if (level->joins && retraction != RETRACT_NEVER)
		retraction = RETRACT_ANY;
	inputs = list_copy(grouping.keys);
	foreach(cell, grouping.aggrefs)
	{
		items = lappend(items, plan_item(lfirst(cell), retraction, &inputs));
		mergeable &= ((AggregateItem *) llast(items))->plan.mergeable;
	}
	level_add_rows(level, inputs);

	aggregate = add_aggregate(plan, list_length(grouping.keys), grouping.aggrefs, grouping.aligned);
	aggregate->global = level->query->groupClause == NIL;
	aggregate->items = items;
	if (level->input->has_events && grouping.aligned)
	{
		/* The aggregate holds the results back, so the window need not. */
		window->deferred = false;
		aggregate->panes = window->panes =
			level->occurrence != NULL && mergeable && window->size > window->slide &&
			bms_next_member(window->used, plan->stream->columns->natts - 1) < 0;
	}

	grouping.columns = aggregate->node.columns;
	chain_project(plan, refer_to_groups(having, &grouping),
				  (List *) refer_to_groups((Node *) targets, &grouping));
}

/* SELECT DISTINCT groups by every column of the last node. */
void
grouping_plan_distinct(ViewPlan *plan)
{
	const PlanNode *input = chain_last(plan);
	bool by_window = can_keep_by_window(input, input->columns);
	Bitmapset *keys = NULL;
	List *targets = NIL;
	TupleDesc groups;

	for (int i = 0; i < input->columns->natts; i++)
		if (!by_window || input->bounds[i] == BOUND_NONE)
			keys = bms_add_member(keys, i);
	chain_select(plan, keys);
	groups = add_aggregate(plan, bms_num_members(keys), NIL,
						   bms_num_members(keys) < input->columns->natts)
				 ->node.columns;

	for (int i = 0; i < input->columns->natts; i++)
		targets = lappend(
			targets,
			from_column(groups, bms_is_member(i, keys)
									? bms_member_index(keys, i)
									: groups->natts - (input->bounds[i] == BOUND_START ? 2 : 1)));
	chain_project(plan, NULL, targets);
}
