/*
 * node.c
 *	  Making nodes, and the nodes that only keep rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "plan/expr.h"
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

static const PlanNode *
add_keeper(const PlanNode *input, NodeKind kind, bool aligned)
{
	PlanNode *keeper = node_above(input, kind, sizeof(PlanNode));

	keeper->has_events = keeper->positioned = false;
	keeper->sectioned = aligned;
	if (!aligned)
		keeper->bounds = palloc0(keeper->columns->natts * sizeof(Bound));
	return keeper;
}

/*
 * Return the input to give a node that stores its own state when rows never leave, and
 * otherwise rebuilds it by replay.  "aligned" says that the node keeps its state by
 * window, and drops it with the window.  If not, the node outlives closed windows, whose
 * rows are not replayed, so a NODE_RETAIN has to store those rows for it.
 */
const PlanNode *
node_align(const PlanNode *input, bool aligned)
{
	return !aligned && input->sectioned && input->retraction != RETRACT_NEVER
			   ? add_keeper(input, NODE_RETAIN, false)
			   : input;
}

/* Return the input to give a node that stores nothing, and needs every row replayed. */
const PlanNode *
node_replayed(const PlanNode *input, bool aligned)
{
	return input->retraction == RETRACT_NEVER ? add_keeper(input, NODE_JOURNAL, aligned)
											  : node_align(input, aligned);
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

const NodeType retain_node_type = {
	.name = "Retain closed windows",
	.state_name = "closed windows 1",
};

const NodeType journal_node_type = {
	.name = "Store rows",
	.state_name = "rows 1",
};
