/*
 * build.c
 *	  From an analyzed query to a chain of operators.
 *
 *		window -> project [-> aggregate -> project] [-> difference | contents] -> output
 *
 * The same code plans a view at CREATE, to refuse what it cannot run, and in
 * the worker.  Only at CREATE is there a ParseState for errors to point into.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "plan/check.h"
#include "plan/from.h"

/* What the expressions above an aggregate can refer to */
typedef struct Grouping
{
	List *keys; /* in terms of the window's columns, as are the Aggrefs */
	List *aggrefs;
	int first_bound; /* the window's column window_start */
	TupleDesc columns;
} Grouping;

static PlanNode *
add_node(ViewPlan *plan, NodeRole role, Size size)
{
	PlanNode *node = palloc0(size);

	node->role = role;
	node->input = llast(plan->nodes);
	node->columns = node->input->columns;
	node->retraction = node->input->retraction;
	plan->nodes = lappend(plan->nodes, node);
	return node;
}

/* The input columns that an expression reads, numbered from 0 */
static Bitmapset *
columns_read(Node *expression)
{
	Bitmapset *attnums = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos(expression, 1, &attnums);
	for (int member = -1; (member = bms_next_member(attnums, member)) >= 0;)
		columns = bms_add_member(columns, member + FirstLowInvalidHeapAttributeNumber - 1);
	return columns;
}

static ProjectNode *
add_project(ViewPlan *plan, NodeRole role, Node *condition, List *targets)
{
	ProjectNode *project = (ProjectNode *) add_node(plan, role, sizeof(ProjectNode));
	List *evaluated = condition != NULL ? list_make1(condition) : NIL;
	ListCell *cell;

	foreach(cell, targets)
		if (!IsA(lfirst(cell), Var))
			evaluated = lappend(evaluated, lfirst(cell));

	project->node.columns = ExecTypeFromExprList(targets);
	project->condition = (Expr *) condition;
	project->targets = targets;
	project->evaluated = columns_read((Node *) evaluated);
	project->can_fail = check_can_fail((Node *) evaluated);
	project->remembers =
		project->node.retraction != RETRACT_NEVER && !check_is_repeatable((Node *) evaluated);
	if (role == ROLE_ROW_PROJECT)
		plan->window->used = bms_add_members(plan->window->used,
											 columns_read((Node *) list_make2(condition, targets)));
	return project;
}

static bool
collect_aggrefs(Node *node, List **aggrefs)
{
	if (node != NULL && IsA(node, Aggref))
	{
		*aggrefs = list_append_unique(*aggrefs, node);
		return false;
	}
	return node != NULL && expression_tree_walker(node, collect_aggrefs, aggrefs);
}

static int
position_in(List *list, const void *node)
{
	ListCell *cell;

	foreach(cell, list)
		if (equal(lfirst(cell), node))
			return foreach_current_index(cell);
	return -1;
}

static bool
is_bound(const Node *node, const Grouping *grouping)
{
	return IsA(node, Var) && ((const Var *) node)->varattno > grouping->first_bound;
}

/* Rewrite an expression in terms of the aggregate's output. */
static Node *
refer_to_groups(Node *node, Grouping *grouping)
{
	int nkeys = list_length(grouping->keys);
	int column;

	if (node == NULL)
		return NULL;
	if (IsA(node, Aggref))
		column = nkeys + position_in(grouping->aggrefs, node);
	else if (is_bound(node, grouping))
		column = nkeys + list_length(grouping->aggrefs) + ((Var *) node)->varattno - 1 -
				 grouping->first_bound;
	else if (IsA(node, Const) || (column = position_in(grouping->keys, node)) < 0)
	{
		if (IsA(node, Var))
			elog(ERROR, "ungrouped column above an aggregate");
		return expression_tree_mutator(node, refer_to_groups, grouping);
	}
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

static void
read_group_keys(const ViewPlan *plan, Grouping *grouping, ParseState *pstate)
{
	const Query *query = plan->view->query;
	List *keys = (List *) from_resolve(
		plan, (Node *) get_sortgrouplist_exprs(query->groupClause, query->targetList), pstate);
	ListCell *cell;

	foreach(cell, keys)
		if (!is_bound(lfirst(cell), grouping))
			grouping->keys = lappend(grouping->keys, lfirst(cell));

	if (plan->window->kind == WINDOW_HOP && list_length(grouping->keys) == list_length(keys))
		ereport(
			ERROR, errcode(ERRCODE_GROUPING_ERROR),
			errmsg(
				"an aggregate over a TUMBLE or HOP window must be grouped by window_start or window_end"),
			errhint(
				"Add window_start to GROUP BY. For one result over all events, leave out the window."));
}

/* The names are for people: they show in stream.rejects and stream.explain. */
static TupleDesc
aggregate_columns(const ViewPlan *plan, const Grouping *grouping)
{
	TupleDesc window = plan->window->node.columns;
	List *values = list_concat_copy(grouping->keys, grouping->aggrefs);
	List *names = NIL;
	TupleDesc columns;
	ListCell *cell;

	for (int column = grouping->first_bound; column < window->natts; column++)
		values = lappend(values, from_column(window, column));
	foreach(cell, values)
	{
		const Node *value = lfirst(cell);
		char *name = "key";

		if (IsA(value, Var))
			name = NameStr(TupleDescAttr(window, ((const Var *) value)->varattno - 1)->attname);
		else if (IsA(value, Aggref))
			name = get_func_name(((const Aggref *) value)->aggfnoid);
		names = lappend(names, makeString(plan_unique_name(name, names)));
	}
	columns = ExecTypeFromExprList(values);
	ExecTypeSetColNames(columns, names);
	return columns;
}

static void
add_aggregate(ViewPlan *plan, Node *condition, List *targets, ParseState *pstate)
{
	WindowNode *window = plan->window;
	Node *having = from_resolve(plan, plan->view->query->havingQual, pstate);
	Grouping grouping = {.first_bound = plan->stream->columns->natts};
	AggregateNode *aggregate;
	bool mergeable = true;
	List *items = NIL;
	List *inputs;
	ListCell *cell;

	read_group_keys(plan, &grouping, pstate);
	collect_aggrefs((Node *) list_make2(targets, having), &grouping.aggrefs);
	inputs = list_copy(grouping.keys);
	foreach(cell, grouping.aggrefs)
	{
		AggregateItem *item = plan_item(lfirst(cell), window->node.retraction, &inputs);

		items = lappend(items, item);
		mergeable &= item->plan.mergeable;
	}
	add_project(plan, ROLE_ROW_PROJECT, condition, inputs);
	window->panes = window->kind == WINDOW_HOP && window->size > window->slide && mergeable &&
					bms_next_member(window->used, grouping.first_bound - 1) < 0;

	aggregate = (AggregateNode *) add_node(plan, ROLE_AGGREGATE, sizeof(AggregateNode));
	aggregate->node.columns = grouping.columns = aggregate_columns(plan, &grouping);
	aggregate->node.retraction = plan->view->options.emit_final ? RETRACT_NEVER : RETRACT_ANY;
	aggregate->nkeys = list_length(grouping.keys);
	aggregate->global = plan->view->query->groupClause == NIL;
	aggregate->items = items;

	add_project(plan, ROLE_GROUP_PROJECT, refer_to_groups(having, &grouping),
				(List *) refer_to_groups((Node *) targets, &grouping));
}

static void
add_output(ViewPlan *plan)
{
	const PlanNode *result = llast(plan->nodes);
	OutputKind output = plan->view->output;

	/* An aggregate's changes need no netting to be written to a table. */
	if (output == OUTPUT_RSTREAM)
		add_node(plan, ROLE_CONTENTS, sizeof(PlanNode))->retraction = RETRACT_NEVER;
	else if (result->retraction != RETRACT_NEVER &&
			 (output != OUTPUT_TABLE || result->role == ROLE_ROW_PROJECT))
		add_node(plan, ROLE_DIFFERENCE, sizeof(PlanNode));
	add_node(plan, ROLE_OUTPUT, sizeof(PlanNode));
}

/* A name that is not among the given Strings: it may get a numeric suffix. */
char *
plan_unique_name(const char *name, List *taken)
{
	char *unique = pstrdup(name);

	for (int number = 1; list_member(taken, makeString(unique)); number++)
	{
		char *suffix = psprintf("_%d", number);

		unique =
			psprintf("%.*s%s",
					 pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1 - (int) strlen(suffix)),
					 name, suffix);
	}
	return unique;
}

/* Build the plan in the current memory context. */
ViewPlan *
plan_build(const ViewDef *view, ParseState *pstate)
{
	ViewPlan *plan = palloc0(sizeof(ViewPlan));
	Query *query = view->query;
	List *targets = NIL;
	Node *condition;
	ListCell *cell;

	plan->view = view;
	compat_flatten_group_exprs(query);
	check_query(query, pstate);
	from_plan(plan, pstate);
	plan->nodes = list_make1(plan->window);

	if (view->options.emit_final && plan->window->kind != WINDOW_HOP)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("emit = 'final' needs a TUMBLE or HOP window"),
				errhint("Other windows never close. Leave out the option."));

	/* A table has no order, so ORDER BY and its hidden columns mean nothing. */
	foreach(cell, query->targetList)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			targets = lappend(targets, lfirst_node(TargetEntry, cell)->expr);
	targets = (List *) from_resolve(plan, (Node *) targets, pstate);
	condition = from_resolve(plan, query->jointree->quals, pstate);

	if (query->hasAggs || query->groupClause != NIL || query->havingQual != NULL)
		add_aggregate(plan, condition, targets, pstate);
	else
	{
		plan->window->deferred = view->options.emit_final;
		add_project(plan, ROLE_ROW_PROJECT, condition, targets);
	}
	add_output(plan);
	return plan;
}
