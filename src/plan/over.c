/*
 * over.c
 *	  Planning window functions (OVER).
 *
 * Those that go through a stream in the order of event time are computed row by
 * row.  For any others, PostgreSQL's executor recomputes each partition that
 * changes.  top.c has the rankings of which only the first few are wanted.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "plan/describe.h"
#include "plan/level.h"

#define MOST_ROWS_TO_REFILL 256

/* The level's window functions, and the Vars that stand for them once they are computed */
typedef struct Calls
{
	List *functions;
	int rtindex;
} Calls;

static bool
collect_calls(Node *node, List **functions)
{
	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_walker(node, collect_calls, functions);
	*functions = list_append_unique(*functions, node);
	return false;
}

static Node *
refer_to_calls(Node *node, Calls *calls)
{
	ListCell *cell;

	foreach(cell, node != NULL && IsA(node, WindowFunc) ? calls->functions : NIL)
		if (equal(lfirst(cell), node))
			return (Node *) makeVar(calls->rtindex, (AttrNumber) (foreach_current_index(cell) + 1),
									exprType(node), -1, exprCollation(node), 0);
	return expression_tree_mutator(node, refer_to_calls, calls);
}

static WindowClause *
clause_of(const Query *query, const WindowFunc *call)
{
	ListCell *cell;

	foreach(cell, query->windowClause)
		if (lfirst_node(WindowClause, cell)->winref == call->winref)
			return lfirst(cell);
	elog(ERROR, "could not find window %u", call->winref);
}

/* How far back a frame's edge is.  Returns false if it is not a plain constant. */
static bool
read_offset(const Node *offset, bool by_range, int64 *result, int *days)
{
	const Const *constant = (const Const *) offset;
	const Interval *interval;

	if (!by_range)
		return (*result = top_constant(offset)) >= 0;
	if (!IsA(offset, Const) || constant->consttype != INTERVALOID || constant->constisnull)
		return false;
	interval = DatumGetIntervalP(constant->constvalue);
	*result = duration_from_interval(interval, "the offset of a frame");
	*days = interval->day;
	return interval->month == 0;
}

static bool
read_frame(const WindowClause *clause, OverFunction *function)
{
	int options = clause->frameOptions;

	function->by_range = (options & FRAMEOPTION_RANGE) != 0;
	function->start = options & FRAMEOPTION_START_UNBOUNDED_PRECEDING ? OVER_UNBOUNDED : 0;
	return !(options &
			 (FRAMEOPTION_GROUPS | FRAMEOPTION_EXCLUSION | FRAMEOPTION_START_OFFSET_FOLLOWING |
			  FRAMEOPTION_END_OFFSET_FOLLOWING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING)) &&
		   (clause->startOffset == NULL || read_offset(clause->startOffset, function->by_range,
													   &function->start, &function->start_days)) &&
		   (clause->endOffset == NULL || read_offset(clause->endOffset, function->by_range,
													 &function->end, &function->end_days));
}

/* How a function is computed row by row, without its arguments; NULL if it cannot be */
static OverFunction *
read_function(const Query *query, const WindowFunc *call)
{
	OverFunction *function = palloc0(sizeof(OverFunction));
	const char *name = call->winfnoid < FirstGenbkiObjectId ? get_func_name(call->winfnoid) : "";

	if (call->winagg)
		function->kind = OVER_AGGREGATE;
	else if (strcmp(name, "first_value") == 0 || strcmp(name, "last_value") == 0)
		function->kind = name[0] == 'f' ? OVER_FIRST : OVER_LAST;
	else if (strcmp(name, "lag") == 0 || strcmp(name, "lead") == 0)
	{
		function->kind = name[1] == 'a' ? OVER_LAG : OVER_LEAD;
		function->start = list_length(call->args) > 1 ? top_constant(lsecond(call->args)) : 1;
		return function->start >= 0 ? function : NULL;
	}
	else
	{
		function->kind = OVER_ROW_NUMBER;
		return call->winfnoid == F_ROW_NUMBER ? function : NULL;
	}
	return read_frame(clause_of(query, call), function) ? function : NULL;
}

static bool
is_in_time_order(const Query *query, const Rel *rel, const WindowClause *clause)
{
	SortGroupClause *first = clause->orderClause != NIL ? linitial(clause->orderClause) : NULL;

	return first != NULL &&
		   ordered_is_time(rel, get_sortgroupclause_expr(first, query->targetList)) &&
		   first->sortop < FirstGenbkiObjectId && strcmp(get_opname(first->sortop), "<") == 0;
}

static bool
is_ranking(const WindowFunc *call)
{
	return call->winfnoid == F_ROW_NUMBER || call->winfnoid == F_RANK_ ||
		   call->winfnoid == F_DENSE_RANK_ || call->winfnoid == F_PERCENT_RANK_ ||
		   call->winfnoid == F_CUME_DIST_ || call->winfnoid == F_NTILE;
}

static bool
same_rows(const WindowClause *a, const WindowClause *b)
{
	return equal(a->partitionClause, b->partitionClause) && equal(a->orderClause, b->orderClause);
}

/*
 * Lists of the calls that have the same partitions and order, or NIL if they
 * cannot all be computed row by row.  A lead takes rows back, so it comes last.
 */
static List *
group_in_time_order(const Query *query, const Rel *rel, List *calls)
{
	const WindowClause *leading = NULL;
	bool only_ranks = true;
	List *groups = NIL;
	ListCell *cell;

	foreach(cell, calls)
	{
		const WindowClause *clause = clause_of(query, lfirst(cell));
		const OverFunction *function = read_function(query, lfirst(cell));

		if (function == NULL || !is_in_time_order(query, rel, clause) ||
			(function->kind == OVER_LEAD && leading != NULL && !same_rows(leading, clause)))
			return NIL;
		if (function->kind == OVER_LEAD)
			leading = clause;
		only_ranks &= is_ranking(lfirst(cell));
	}
	for (calls = list_copy(calls); calls != NIL && !only_ranks;)
	{
		const WindowClause *clause = clause_of(query, linitial(calls));
		List *group = NIL;

		foreach(cell, calls)
			if (same_rows(clause, clause_of(query, lfirst(cell))))
			{
				group = lappend(group, lfirst(cell));
				calls = foreach_delete_current(calls, cell);
			}
		groups = leading != NULL && same_rows(leading, clause) ? lappend(groups, group)
															   : lcons(group, groups);
	}
	return groups;
}

static int
add_column(List **columns, Node *expression)
{
	int position = IsA(expression, Var) ? expr_position(*columns, expression) : -1;

	if (position < 0)
		*columns = lappend(*columns, expression);
	return position >= 0 ? position : list_length(*columns) - 1;
}

static Aggref *
as_aggregate(const WindowFunc *call)
{
	Aggref *aggref = makeNode(Aggref);
	ListCell *cell;

	aggref->aggfnoid = call->winfnoid;
	aggref->aggtype = call->wintype;
	aggref->aggcollid = call->wincollid;
	aggref->inputcollid = call->inputcollid;
	aggref->aggfilter = call->aggfilter;
	aggref->aggstar = call->winstar;
	aggref->aggkind = AGGKIND_NORMAL;
	aggref->location = -1;
	foreach(cell, call->args)
	{
		aggref->aggargtypes = lappend_oid(aggref->aggargtypes, exprType(lfirst(cell)));
		aggref->args =
			lappend(aggref->args,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									NULL, false));
	}
	return aggref;
}

/* A long frame is moved back for a straggler, and so gives up its newest rows too. */
static Retraction
frame_retraction(const OverFunction *function, bool revises)
{
	if (function->start == OVER_UNBOUNDED)
		return RETRACT_NEVER;
	return revises && (function->by_range || function->start > MOST_ROWS_TO_REFILL)
			   ? RETRACT_ANY
			   : RETRACT_OLDEST_FIRST;
}

static OverFunction *
plan_function(const Query *query, const WindowFunc *call, bool revises, List **columns)
{
	OverFunction *function = read_function(query, call);

	if (exprType(get_sortgroupclause_expr(linitial(clause_of(query, call)->orderClause),
										  query->targetList)) != TIMESTAMPTZOID)
		function->start_days = function->end_days = 0;
	if (function->kind == OVER_AGGREGATE)
		function->item = grouping_plan_item(
			accumulator_choose(as_aggregate(call), frame_retraction(function, revises)), columns,
			0);
	else if (call->args != NIL)
		function->argument = add_column(columns, linitial(call->args));
	function->fallback =
		!call->winagg && list_length(call->args) > 2 ? add_column(columns, lthird(call->args)) : -1;
	return function;
}

/* A node's columns, and one for each call */
static TupleDesc
with_results(const PlanNode *input, int ncolumns, List *calls)
{
	PlanNode shape = {.input = input};
	List *columns = NIL;

	for (int i = 0; i < ncolumns; i++)
		columns = lappend(columns, node_column(input->columns, i));
	node_set_columns(&shape, list_concat(columns, calls));
	return shape.columns;
}

static Rel *
name_results(const PlanNode *node, const Rel *rel, List *vars, Calls *all, List *calls)
{
	vars = list_copy(vars);
	while (list_length(vars) + list_length(calls) < node->columns->natts)
		vars = lappend(vars, NULL);
	return rel_create(node, list_concat(vars, (List *) refer_to_calls((Node *) calls, all)),
					  bms_add_member(bms_copy(rel->relids), all->rtindex));
}

/* The needed columns that an input has, which leaves out the results of calls still to come */
static List *
vars_so_far(List *needed, const Rel *rel, const Calls *all)
{
	List *vars = vars_among(needed, rel->relids);
	ListCell *cell;

	foreach(cell, vars)
		if (lfirst_node(Var, cell)->varno == all->rtindex &&
			vars_position(rel->vars, lfirst(cell)) < 0)
			vars = foreach_delete_current(vars, cell);
	return vars;
}

static Rel *
plan_in_time_order(Level *level, const Rel *rel, List *needed, Calls *all, List *calls)
{
	Query *query = level->query;
	const WindowClause *clause = clause_of(query, linitial(calls));
	List *vars = vars_so_far(needed, rel, all);
	List *columns = list_copy(vars);
	OverNode over = {.keys = palloc(list_length(clause->orderClause) * sizeof(SortKey))};
	bool revises = level->plan->revises_sequences;
	const PlanNode *input;
	OverNode *node;
	ListCell *cell;

	foreach(cell, get_sortgrouplist_exprs(clause->partitionClause, query->targetList))
		over.partition = bms_add_member(over.partition, add_column(&columns, lfirst(cell)));
	foreach(cell, clause->orderClause)
	{
		SortGroupClause *key = lfirst(cell);

		over.keys[foreach_current_index(cell)] =
			(SortKey){add_column(&columns, get_sortgroupclause_expr(key, query->targetList)),
					  key->sortop, key->nulls_first};
	}
	foreach(cell, calls)
	{
		over.functions =
			lappend(over.functions, plan_function(query, lfirst(cell), revises, &columns));
		if (((OverFunction *) llast(over.functions))->kind == OVER_LEAD)
			over.lead = Max(over.lead, Max(((OverFunction *) llast(over.functions))->start, 1));
	}
	over.nkeys = list_length(clause->orderClause) - 1;
	input = rel_compute(level, rel, columns);
	if (revises)
		ordered_wait_for_clock(input);
	else
		input = ordered_input(input, over.keys->column, over.keys + 1, over.nkeys);
	over.time = ordered_time_column(input, (over.keys++)->column);

	node = (OverNode *) node_create(revises ? NODE_OVER_REVISING : NODE_OVER, sizeof(OverNode),
									with_results(input, list_length(columns), calls));
	over.node = node->node;
	*node = over;
	node->node.inputs = list_make1(unconstify(PlanNode *, node->node.input = input));
	node->node.sectioned = over.lead > 0 && !revises;
	if (over.lead == 0)
	{
		node->node.retraction = revises ? RETRACT_ANY : RETRACT_NEVER;
		node->node.looks_up = input->looks_up;
		memcpy(node->node.bounds, input->bounds, input->columns->natts * sizeof(Bound));
	}
	return name_results(&node->node, rel, vars, all, calls);
}

/* The expressions by which every call is partitioned */
static List *
common_partition(const Query *query, List *calls)
{
	List *common = clause_of(query, linitial(calls))->partitionClause;
	ListCell *cell;

	foreach(cell, calls)
		common = list_intersection(common, clause_of(query, lfirst(cell))->partitionClause);
	return get_sortgrouplist_exprs(common, query->targetList);
}

static Rel *
plan_by_partition(Level *level, const Rel *rel, Calls *calls)
{
	Query *query = level->query;
	List *vars = vars_among(query->targetList, rel->relids);
	List *columns = list_copy(vars);
	Bitmapset *partition = NULL;
	bool aligned = false;
	const PlanNode *input;
	SubqueryNode *node;
	ListCell *cell;

	foreach(cell, common_partition(query, calls->functions))
		partition = bms_add_member(partition, add_column(&columns, lfirst(cell)));
	if (partition == NULL)
		level_give_up(level, "a window function (OVER) without a common PARTITION BY");
	input = rel_compute(level, rel, columns);
	foreach(cell, calls->functions)
		if (!is_ranking(lfirst(cell)) &&
			is_in_time_order(query, rel, clause_of(query, lfirst(cell))))
			ordered_wait_for_clock(input);
	for (int i = -1; (i = bms_next_member(partition, i)) >= 0;)
		aligned |= node_has_windows(input) && input->bounds[i] != BOUND_NONE;

	node = (SubqueryNode *) node_create(NODE_PARTITIONS, sizeof(SubqueryNode),
										with_results(input, list_length(vars), calls->functions));
	node->node.input = input;
	node->node.inputs = list_make1(unconstify(PlanNode *, node->node.input));
	node->node.settled = true;
	node->node.sectioned = aligned;
	if (aligned)
	{
		node->node.window = input->window;
		memcpy(node->node.bounds, input->bounds, list_length(vars) * sizeof(Bound));
	}
	node->partition = partition;
	node->query = subquery_of_windows(level, rel_create(input, vars, NULL),
									  list_concat_copy(vars, calls->functions));
	if (temporal_reads_clock((Node *) list_make2(node->query->targetList, query->windowClause)))
		level_give_up(level, "a use of the current time that is no comparison");
	return name_results(&node->node, rel, vars, calls, calls->functions);
}

/* Plan the window functions, and rewrite the level to read their results as columns. */
const Rel *
over_plan(Level *level, const Rel *rel)
{
	Query *query = level->query;
	Calls calls = {NIL, level_add_entry(level, NULL)};
	List *targets;
	List *groups;
	ListCell *cell;

	query->targetList = sublink_lift(level, &rel, query->targetList);
	collect_calls((Node *) query->targetList, &calls.functions);
	targets = (List *) refer_to_calls((Node *) query->targetList, &calls);
	foreach(cell, query->targetList)
		if (lfirst_node(TargetEntry, cell)->ressortgroupref != 0 &&
			checkExprHasSubLink(lfirst(cell)))
			level_give_up(level, "a subquery in a window function (OVER)");
	if (checkExprHasSubLink((Node *) list_make2(calls.functions, query->windowClause)))
		level_give_up(level, "a subquery in a window function (OVER)");
	if (calls.functions == NIL || level->obstacle != NULL)
		return rel;

	groups = group_in_time_order(query, rel, calls.functions);
	foreach(cell, groups)
		rel = plan_in_time_order(
			level, rel,
			list_make2(targets, list_copy_tail(groups, foreach_current_index(cell) + 1)), &calls,
			lfirst(cell));
	if (groups == NIL)
		rel = plan_by_partition(level, rel, &calls);
	query->targetList = targets;
	return rel;
}

static Bitmapset *
over_partition(const PlanNode *node)
{
	return ((const OverNode *) node)->partition;
}

static void
describe_over(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	describe_columns(out, ", for each ", node->columns, over_partition(node));
}

static List *
over_aggregates(const PlanNode *node)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, ((const OverNode *) node)->functions)
	{
		const OverFunction *function = lfirst(cell);

		if (function->item != NULL)
			items = lappend(items, unconstify(AggregateItem *, function->item));
	}
	return items;
}

const NodeType over_node_type = {
	.name = "Window functions in time order",
	.describe = describe_over,
	.aggregates = over_aggregates,
	.partition_key = over_partition,
	.state_name = "over 2",
	.growth = growth_of_frames,
	.holds_result = node_always,
	.is_sequence = true,
	.needs_order = true,
};

const NodeType over_revising_node_type = {
	.name = "Window functions in time order, revised by stragglers",
	.describe = describe_over,
	.aggregates = over_aggregates,
	.partition_key = over_partition,
	.state_name = "revising over 2",
	.growth = growth_of_history,
	.is_sequence = true,
};

static Bitmapset *
recomputed_partition(const PlanNode *node)
{
	return ((const SubqueryNode *) node)->partition;
}

static void
describe_partitions(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	describe_columns(out, " for each changed ", node->input->columns, recomputed_partition(node));
}

const NodeType partitions_node_type = {
	.name = "Window functions, recomputed",
	.describe = describe_partitions,
	.expressions = subquery_expressions,
	.partition_key = recomputed_partition,
	.state_name = "partitions 2",
	.state_types = node_all_types,
	.holds_result = node_always,
};
