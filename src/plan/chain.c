/*
 * chain.c
 *	  Adding nodes to a plan, and the nodes that only shape rows.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "plan/level.h"

/* The node starts out as one that passes its input through. */
PlanNode *
chain_add(ViewPlan *plan, NodeKind kind, Size size)
{
	PlanNode *node = palloc0(size);

	if (list_length(plan->nodes) == MAX_PLAN_NODES)
		plan_too_complex();
	*node = *chain_last(plan);
	node->kind = kind;
	node->number = list_length(plan->nodes);
	node->input = chain_last(plan);
	plan->nodes = lappend(plan->nodes, node);
	return node;
}

/* A name that is not among the given Strings: it may get a numeric suffix. */
char *
plan_unique_name(const char *name, List *taken)
{
	char *unique = pstrdup(name);

	for (int number = 1; list_member(taken, makeString(unique)); number++)
	{
		char *suffix = psprintf("_%d", number);
		int room = NAMEDATALEN - 1 - (int) strlen(suffix);

		unique = psprintf("%.*s%s", pg_mbcliplen(name, (int) strlen(name), room), name, suffix);
	}
	return unique;
}

/*
 * Give a node a column for each expression, whose Vars are the input's.  The
 * names are for people: they show in stream.rejects and stream.explain.
 */
void
chain_set_columns(PlanNode *node, List *expressions)
{
	List *names = NIL;
	ListCell *cell;

	node->bounds = palloc0(list_length(expressions) * sizeof(Bound));
	foreach(cell, expressions)
	{
		const Node *value = lfirst(cell);
		const char *name = "expr";

		if (IsA(value, Var))
		{
			int column = ((const Var *) value)->varattno - 1;

			name = NameStr(TupleDescAttr(node->input->columns, column)->attname);
			node->bounds[foreach_current_index(cell)] = node->input->bounds[column];
		}
		else if (IsA(value, Aggref))
			name = get_func_name(((const Aggref *) value)->aggfnoid);
		names = lappend(
			names, makeString(IsA(value, Var) ? pstrdup(name) : plan_unique_name(name, names)));
	}
	node->columns = ExecTypeFromExprList(expressions);
	ExecTypeSetColNames(node->columns, names);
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

/* Expressions are evaluated on these columns of a node. */
void
chain_note_evaluation(ViewPlan *plan, const PlanNode *node, const Bitmapset *columns)
{
	for (int i = -1; node->has_events && (i = bms_next_member(columns, i)) >= 0;)
		plan->window->fails_alike &= node->bounds[i] == BOUND_NONE;
}

void
chain_project(ViewPlan *plan, Node *condition, List *targets)
{
	ProjectNode *project = (ProjectNode *) chain_add(plan, NODE_PROJECT, sizeof(ProjectNode));
	List *evaluated = condition != NULL ? list_make1(condition) : NIL;
	ListCell *cell;

	foreach(cell, targets)
		if (!IsA(lfirst(cell), Var))
			evaluated = lappend(evaluated, lfirst(cell));

	chain_set_columns(&project->node, targets);
	project->condition = (Expr *) condition;
	project->targets = targets;
	project->evaluated = columns_read((Node *) evaluated);
	project->can_fail = check_can_fail((Node *) evaluated);
	project->remembers =
		project->node.retraction != RETRACT_NEVER && !check_is_repeatable((Node *) evaluated);
	chain_note_evaluation(plan, project->node.input, project->evaluated);
	if (project->node.input->kind == NODE_WINDOW)
		plan->window->used = bms_add_members(plan->window->used,
											 columns_read((Node *) list_make2(condition, targets)));
}

/* Keep only some columns. */
void
chain_select(ViewPlan *plan, const Bitmapset *columns)
{
	List *targets = NIL;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		targets = lappend(targets, from_column(chain_last(plan)->columns, i));
	chain_project(plan, NULL, targets);
}

/*
 * Prepare for a node that keeps state.  If that is kept by window, it can go
 * with the window.  If not, the node outlives the windows, which will not be
 * replayed to it: so rows that can leave have to be retained on its behalf.
 */
void
chain_align(ViewPlan *plan, bool aligned)
{
	const PlanNode *input = chain_last(plan);

	if (!aligned && input->sectioned && input->retraction != RETRACT_NEVER)
	{
		PlanNode *retain = chain_add(plan, NODE_RETAIN, sizeof(PlanNode));

		retain->sectioned = retain->has_events = retain->positioned = false;
		retain->bounds = palloc0(retain->columns->natts * sizeof(Bound));
	}
}
