/*
 * period.c
 *	  Giving the time to a query that is re-evaluated.
 *
 * The query gets a further input for each clock that it reads.  That has one row, the last multiple
 * of the view's "every", so the query runs again whenever the row is replaced.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "plan/level.h"
#include "plan/present.h"
#include "plan/temporal.h"
#include "scan/input_scan.h"

typedef struct Supplying
{
	const Level *level;
	List *inputs;
	Node *readings[PRESENT_VIEW + 1]; /* by PRESENT flag: the subquery that reads its input */
} Supplying;

/* The clocks in the keys of grouping sets, which are becoming the columns of a FROM item */
typedef struct Sharing
{
	List *keys;
	List *calls;
	int rtindex;
} Sharing;

/*
 * Is the wall clock the view's own?  A period is then released before wall_tick reaches it, so
 * what is to be shown as of that period has to go by ticks.
 */
bool
period_goes_by_ticks(const ViewPlan *plan)
{
	const WindowNode *window = plan_timed_window(plan);

	return plan->view->options.every > 0 &&
		   (window == NULL || !streamdef_has_event_time(window->stream));
}

/* Has a node an input that changes just before each release of the view's changes? */
bool
period_is_input(const ViewPlan *plan, const PlanNode *node)
{
	const PlanNode *last = node->inputs != NIL ? llast(node->inputs) : NULL;

	return last != NULL && (last->kind == NODE_PERIOD ||
							(last->kind == NODE_WALL_PERIOD && period_goes_by_ticks(plan)));
}

static Node *
add_input(Supplying *supplying, int clock)
{
	TupleDesc columns = CreateTemplateTupleDesc(1);
	Query *query = makeNode(Query);
	SubLink *sublink = makeNode(SubLink);

	TupleDescInitEntry(columns, 1, "now", TIMESTAMPTZOID, -1, 0);
	query->commandType = CMD_SELECT;
	query->rtable = list_make1(input_scan_entry(list_length(supplying->inputs), columns, false));
	query->jointree = makeFromExpr(list_make1(expr_reference(1)), NULL);
	query->targetList =
		list_make1(makeTargetEntry((Expr *) node_column(columns, 0), 1, "now", false));
	sublink->subLinkType = EXPR_SUBLINK;
	sublink->subselect = (Node *) query;
	sublink->location = -1;
	supplying->inputs = lappend(supplying->inputs,
								node_create(clock == PRESENT_WALL ? NODE_WALL_PERIOD : NODE_PERIOD,
											sizeof(PlanNode), columns));
	return (Node *) sublink;
}

static void
refuse_without_period(const Node *call, ParseState *pstate)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("this use of %s needs the option \"every\"",
			   present_clock_of(call) == PRESENT_VIEW ? "stream.now()" : "the current time"),
		errdetail("Without it, a continuous view can only compare the time with a row's values."),
		errhint("Add WITH (every = '1 min') to evaluate the query at that period, or write a "
				"comparison such as ts > now() - interval '1 hour'."),
		parser_errposition(pstate, exprLocation(call)));
}

static Node *
refer_to_item(Node *node, Sharing *sharing)
{
	if (present_clock_of(node) == 0)
		return expression_tree_mutator(node, refer_to_item, sharing);
	sharing->calls = list_append_unique(sharing->calls, node);
	return (Node *) makeVar(sharing->rtindex,
							(AttrNumber) (expr_position(sharing->calls, node) + 1), TIMESTAMPTZOID,
							-1, InvalidOid, 0);
}

static Node *
rewrite_keys(Node *node, Sharing *sharing)
{
	return list_member(sharing->keys, node) ? refer_to_item(node, sharing)
											: expression_tree_mutator(node, rewrite_keys, sharing);
}

/*
 * PostgreSQL plans each copy of a subquery apart.  It would then not recognize a key within another
 * expression, and not make it NULL in the sets that lack it.  So keys read the time from FROM.
 */
static Query *
share_clocks_of_keys(Query *original)
{
	Sharing sharing = {get_sortgrouplist_exprs(original->groupClause, original->targetList)};
	Level level = {0};
	Query *times;
	Query *query;
	Alias *names;
	ListCell *cell;

	if (original->groupingSets == NIL || !temporal_reads_clock((Node *) sharing.keys))
		return original;
	level.query = query = copyObject(original);
	sharing.rtindex = level_add_entry(&level, times = makeNode(Query));
	query->targetList = (List *) rewrite_keys((Node *) query->targetList, &sharing);
	query->havingQual = rewrite_keys(query->havingQual, &sharing);
	query->jointree->fromlist = lappend(query->jointree->fromlist, expr_reference(sharing.rtindex));

	/* The OFFSET keeps the item from being pulled up, which would make the copies again. */
	times->commandType = CMD_SELECT;
	times->jointree = makeFromExpr(NIL, NULL);
	times->limitOffset = (Node *) makeNullConst(INT8OID, -1, InvalidOid);
	names = llast_node(RangeTblEntry, query->rtable)->eref;
	foreach(cell, sharing.calls)
	{
		names->colnames = lappend(names->colnames, makeString("now"));
		times->targetList = lappend(
			times->targetList,
			makeTargetEntry(lfirst(cell), (AttrNumber) list_length(names->colnames), "now", false));
	}
	return query;
}

static Node *
supply(Node *node, Supplying *supplying)
{
	int clock = present_clock_of(node);

	if (node != NULL && IsA(node, Query))
	{
		Query *query =
			query_tree_mutator(share_clocks_of_keys((Query *) node), supply, supplying, 0);

		query->hasSubLinks = true;
		return (Node *) query;
	}
	if (clock == 0)
		return expression_tree_mutator(node, supply, supplying);
	if (supplying->level->plan->view->options.every == 0)
		refuse_without_period(node, supplying->level->pstate);
	if (supplying->readings[clock] == NULL)
		supplying->readings[clock] = add_input(supplying, clock);
	return copyObject(supplying->readings[clock]);
}

/* Have a level's query read the time from inputs, and return those after the given ones. */
List *
period_add_inputs(const Level *level, List *inputs)
{
	Supplying supplying = {level, inputs};

	*level->query = *(Query *) supply((Node *) level->query, &supplying);
	return supplying.inputs;
}

static List *
period_types(const PlanNode *node)
{
	return column_types(node->columns);
}

const NodeType period_node_type = {
	.name = "stream.now() at each period",
	.state_name = "period 1",
	.growth = growth_of_one_time,
	.state_types = period_types,
	.holds_result = node_always,
	.reads_clock = true,
};

const NodeType wall_period_node_type = {
	.name = "now() at each period",
	.state_name = "wall period 1",
	.growth = growth_of_one_time,
	.state_types = period_types,
	.holds_result = node_always,
	.reads_wall_clock = true,
};
