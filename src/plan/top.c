/*
 * top.c
 *	  Planning LIMIT, DISTINCT ON and the top rows of each group.
 *
 * The top rows of each group are written as a subquery with row_number, rank or
 * dense_rank, on which the query around it puts a constant upper bound.  In all three
 * cases the input's columns are the level's target list, hidden entries included.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/describe.h"
#include "plan/level.h"

/*
 * The value of an integer literal, if it is not negative; else -1.  Nothing is
 * evaluated: whoever reads stream.views also builds the plan.
 */
int64
top_constant(const Node *expression)
{
	const FuncExpr *cast = (const FuncExpr *) expression;
	const Const *value =
		IsA(cast, FuncExpr) && cast->funcid == F_INT8_INT4 ? linitial(cast->args) : expression;

	if (!IsA(value, Const) || value->constisnull)
		return -1;
	if (value->consttype == INT8OID)
		return Max(DatumGetInt64(value->constvalue), -1);
	return value->consttype == INT4OID ? Max(DatumGetInt32(value->constvalue), -1) : -1;
}

/* The constant upper bounds that conditions put on a subquery's columns */
List *
top_find_limits(List *quals, int rtindex)
{
	List *limits = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		const OpExpr *test = lfirst(cell);
		bool reversed;
		const Var *var;
		const char *name;
		RankLimit limit;

		if (!IsA(test, OpExpr) || list_length(test->args) != 2 || test->opno >= FirstGenbkiObjectId)
			continue;
		reversed = !IsA(linitial(test->args), Var);
		var = list_nth(test->args, reversed);
		if (!IsA(var, Var) || var->varno != rtindex ||
			(limit.last = top_constant(list_nth(test->args, !reversed))) < 0)
			continue;

		name = get_opname(test->opno);
		if (strcmp(name, reversed ? ">" : "<") == 0)
			limit.last = Max(limit.last - 1, 0);
		else if (strcmp(name, reversed ? ">=" : "<=") != 0 && strcmp(name, "=") != 0)
			continue;
		limit.column = var->varattno;
		limits = lappend(limits, memcpy(palloc(sizeof(limit)), &limit, sizeof(limit)));
	}
	return limits;
}

/* The bound on the level's ranking, if that is its only window function */
static const RankLimit *
ranking_limit(const Query *query, List *limits)
{
	const RankLimit *found = NULL;
	int count = 0;
	ListCell *cell;

	foreach(cell, query->targetList)
		count += contain_window_function((Node *) lfirst_node(TargetEntry, cell)->expr);
	foreach(cell, count == 1 ? limits : NIL)
	{
		const RankLimit *limit = lfirst(cell);
		const WindowFunc *call =
			limit->column > 0
				? (WindowFunc *) list_nth_node(TargetEntry, query->targetList, limit->column - 1)
					  ->expr
				: NULL;

		if (call != NULL && IsA(call, WindowFunc) && (found == NULL || limit->last < found->last) &&
			(call->winfnoid == F_ROW_NUMBER || call->winfnoid == F_RANK_ ||
			 call->winfnoid == F_DENSE_RANK_))
			found = limit;
	}
	return found;
}

/* Is the level's only window function a ranking, of which only the first are wanted? */
bool
top_is_ranking(const Query *query, List *limits)
{
	return ranking_limit(query, limits) != NULL && query->distinctClause == NIL &&
		   query->limitCount == NULL;
}

/* What has no incremental plan about the level's LIMIT, or NULL */
const char *
top_check(const Query *query)
{
	if (query->limitCount == NULL && query->limitOffset == NULL)
		return NULL;
	if (query->limitCount == NULL)
		return "an OFFSET without a LIMIT";
	if (top_constant(query->limitCount) < 0 ||
		(query->limitOffset != NULL && top_constant(query->limitOffset) < 0))
		return "an OFFSET or LIMIT that is not a plain number";
	if (query->limitOffset != NULL && query->limitOption == LIMIT_OPTION_WITH_TIES)
		return "an OFFSET together with WITH TIES";
	return NULL;
}

static int
column_of(const Query *query, SortGroupClause *clause)
{
	return get_sortgroupclause_tle(clause, query->targetList)->resno - 1;
}

static TopNode *
add_top(const Query *query, const PlanNode *input, List *partition, List *order, int64 last)
{
	Bitmapset *columns = NULL;
	bool aligned = false;
	TopNode *top;
	ListCell *cell;

	foreach(cell, partition)
	{
		columns = bms_add_member(columns, column_of(query, lfirst(cell)));
		aligned |=
			node_has_windows(input) && input->bounds[column_of(query, lfirst(cell))] != BOUND_NONE;
	}

	top = (TopNode *) node_above(input, NODE_TOP, sizeof(TopNode));
	top->node.retraction = RETRACT_ANY;
	if (!aligned)
		node_outlive_windows(&top->node);
	top->node.settled = true;
	top->node.has_events = top->node.positioned = top->node.looks_up = top->node.grows = false;
	top->partition = columns;
	top->last = last;
	top->rank_column = -1;
	top->keys = palloc(list_length(order) * sizeof(SortKey));
	foreach(cell, order)
	{
		SortGroupClause *clause = lfirst(cell);

		top->keys[top->nkeys++] =
			(SortKey){column_of(query, clause), clause->sortop, clause->nulls_first};
	}
	return top;
}

const PlanNode *
top_plan_ranking(const Query *query, const PlanNode *input, List *limits)
{
	const RankLimit *limit = ranking_limit(query, limits);
	const WindowFunc *call =
		(WindowFunc *) list_nth_node(TargetEntry, query->targetList, limit->column - 1)->expr;
	const WindowClause *window = list_nth(query->windowClause, (int) call->winref - 1);
	TopNode *top = add_top(query, input, window->partitionClause, window->orderClause, limit->last);

	top->rank_column = limit->column - 1;
	top->ranking = call->winfnoid == F_ROW_NUMBER ? RANK_ROW_NUMBER
				   : call->winfnoid == F_RANK_	  ? RANK_RANK
												  : RANK_DENSE;
	return &top->node;
}

const PlanNode *
top_plan_distinct_on(const Query *query, const PlanNode *input)
{
	return &add_top(query, input, query->distinctClause, query->sortClause, 1)->node;
}

const PlanNode *
top_plan_limit(const Query *query, const PlanNode *input)
{
	TopNode *top = add_top(query, input, NIL, query->sortClause, top_constant(query->limitCount));

	Assert(top_check(query) == NULL);
	if (query->limitOffset != NULL &&
		pg_add_s64_overflow(top->last, top->skip = top_constant(query->limitOffset), &top->last))
		top->last = PG_INT64_MAX;
	if (query->limitOption == LIMIT_OPTION_WITH_TIES)
		top->ranking = RANK_RANK;
	return &top->node;
}

static void
describe_top(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const TopNode *top = (const TopNode *) node;

	appendStringInfo(out, "Top " INT64_FORMAT, top->last);
	describe_columns(out, " of each ", node->columns, top->partition);
	for (int i = 0; i < top->nkeys; i++)
		appendStringInfo(out, "%s %s%s", i == 0 ? " by" : ",",
						 describe_column(node->columns, top->keys[i].column),
						 strcmp(get_opname(top->keys[i].opno), ">") == 0 ? " DESC" : "");
}

static Bitmapset *
top_partition(const PlanNode *node)
{
	return ((const TopNode *) node)->partition;
}

const NodeType top_node_type = {
	.describe = describe_top,
	.partition_key = top_partition,
	.state_name = "top 2",
	.growth = growth_of_top_rows,
	.holds_result = node_always,
};
