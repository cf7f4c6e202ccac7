/*
 * node.c
 *	  Making nodes.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "plan/level.h"

/* A node without inputs yet.  It promises nothing about its rows, which may leave in any order. */
PlanNode *
node_create(NodeKind kind, Size size, TupleDesc columns)
{
	PlanNode *node = palloc0(size);

	node->kind = kind;
	node->columns = columns;
	node->retraction = RETRACT_ANY;
	node->bounds = palloc0(columns->natts * sizeof(Bound));
	return node;
}

/* A node with the columns and properties of its input.  Clear each that it does not preserve. */
PlanNode *
node_above(const PlanNode *input, NodeKind kind, Size size)
{
	PlanNode *node = palloc0(size);

	Assert(size >= sizeof(PlanNode));
	*node = *input;
	node->kind = kind;
	node->input = input;
	node->inputs = list_make1(unconstify(PlanNode *, input));
	return node;
}

void
node_set_inputs(PlanNode *node, const PlanNode *left, const PlanNode *right)
{
	node->input = left;
	node->inputs = list_make2(unconstify(PlanNode *, left), unconstify(PlanNode *, right));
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

/* A reference to a column, numbered from 0, for a node's expressions */
Var *
node_column(TupleDesc columns, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(columns, column);

	Assert(column >= 0 && column < columns->natts);
	return makeVar(1, (AttrNumber) (column + 1), attribute->atttypid, attribute->atttypmod,
				   attribute->attcollation, 0);
}

/*
 * Give a node a column for each expression, whose Vars are the input's.  The
 * names are for people: they show in stream.rejects and stream.explain.
 */
void
node_set_columns(PlanNode *node, List *expressions)
{
	List *names = NIL;
	ListCell *cell;

	if (list_length(expressions) > MaxTupleAttributeNumber)
		plan_too_complex();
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
		else if (IsA(value, WindowFunc))
			name = get_func_name(((const WindowFunc *) value)->winfnoid);
		else if (IsA(value, Aggref))
			name = get_func_name(((const Aggref *) value)->aggfnoid);
		names = lappend(
			names, makeString(IsA(value, Var) ? pstrdup(name) : plan_unique_name(name, names)));
	}
	node->columns = ExecTypeFromExprList(expressions);
	ExecTypeSetColNames(node->columns, names);
}

/* Note that some expression reads these columns of a node: see WindowNode.fails_alike. */
void
node_note_evaluation(const PlanNode *node, const Bitmapset *columns)
{
	for (int i = -1; node->has_events && (i = bms_next_member(columns, i)) >= 0;)
		node->window->fails_alike &= node->bounds[i] == BOUND_NONE;
}

/*
 * A node does not keep its state by window, and so outlives its input's windows.  If the rows of
 * those can change, their bounds are then ordinary values.
 */
void
node_outlive_windows(PlanNode *node)
{
	node->sectioned = false;
	if (node->input->sectioned && node->input->retraction != RETRACT_NEVER)
		node->bounds = palloc0(node->columns->natts * sizeof(Bound));
}

/* Are the rows' sections the windows of a TUMBLE or HOP? */
bool
node_has_windows(const PlanNode *node)
{
	return node->sectioned && node->window != NULL && node->window->kind == WINDOW_HOP;
}

/* Are the rows events whose sessions have yet to be grouped? */
bool
node_in_sessions(const PlanNode *node)
{
	return node->has_events && node->window->kind == WINDOW_SESSION;
}

bool
node_same_sections(const PlanNode *a, const PlanNode *b)
{
	return node_has_windows(a) && node_has_windows(b) && window_same_extents(a->window, b->window);
}
