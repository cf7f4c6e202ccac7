/*
 * rel.c
 *	  Joined FROM items, and getting from the query's terms to a node's.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "plan/level.h"
#include "plan/temporal.h"

typedef struct Resolving
{
	const Level *level;
	List *vars;
	TupleDesc columns;
} Resolving;

/* Where a column is in a list of Vars and NULLs, or -1 */
int
vars_position(List *vars, const Var *var)
{
	ListCell *cell;

	foreach(cell, vars)
	{
		const Var *other = lfirst(cell);

		if (other != NULL && other->varno == var->varno && other->varattno == var->varattno)
			return foreach_current_index(cell);
	}
	return -1;
}

/* The columns of this level that expressions read, in their subqueries too; each once */
List *
vars_in(Node *node)
{
	List *vars = NIL;
	ListCell *cell;

	foreach(cell, pull_vars_of_level(node, 0))
	{
		Var *var = copyObject(lfirst_node(Var, cell));

		var->varlevelsup = 0;
		if (vars_position(vars, var) < 0)
			vars = lappend(vars, var);
	}
	return vars;
}

/* Those of the columns that expressions read which belong to some FROM items */
List *
vars_among(List *expressions, const Bitmapset *relids)
{
	List *vars = vars_in((Node *) expressions);
	ListCell *cell;

	foreach(cell, vars)
		if (!bms_is_member(lfirst_node(Var, cell)->varno, relids))
			vars = foreach_delete_current(vars, cell);
	return vars;
}

Bitmapset *
vars_relids(Node *node)
{
	Bitmapset *relids = NULL;
	ListCell *cell;

	foreach(cell, pull_vars_of_level(node, 0))
		relids = bms_add_member(relids, lfirst_node(Var, cell)->varno);
	return relids;
}

Rel *
rel_create(const PlanNode *node, List *vars, const Bitmapset *relids)
{
	Rel *rel = palloc(sizeof(Rel));

	*rel = (Rel){.node = node, .vars = vars, .relids = bms_copy(relids)};
	return rel;
}

/* The node's columns are those of a range table entry. */
Rel *
rel_of_entry(const PlanNode *node, int rtindex)
{
	List *vars = NIL;

	for (int i = 0; i < node->columns->natts; i++)
	{
		vars = lappend(vars, node_column(node->columns, i));
		llast_node(Var, vars)->varno = rtindex;
	}
	return rel_create(node, vars, bms_make_singleton(rtindex));
}

Rel *
rel_filter(const Rel *rel, List *quals)
{
	Rel *result = palloc(sizeof(Rel));

	*result = *rel;
	result->quals = list_concat_copy(rel->quals, quals);
	return result;
}

static Node *
resolve(Node *node, Resolving *resolving)
{
	const Var *var = (Var *) node;
	int column;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, resolve, resolving);
	if ((column = vars_position(resolving->vars, var)) >= 0)
		return (Node *) node_column(resolving->columns, column);
	if (resolving->level->obstacle == NULL)
		elog(ERROR, "column %d.%d of the query is not in its input", var->varno, var->varattno);
	return (Node *) expr_null_like(node);
}

/* Rewrite an expression in terms of some columns, given what each of them is. */
Node *
rel_resolve(const Level *level, List *vars, TupleDesc columns, Node *expression)
{
	return resolve(expression, &(Resolving){level, vars, columns});
}

Bound
rel_bound(const Rel *rel, const Node *expression)
{
	int column = (rel->node->sectioned || node_in_sessions(rel->node)) && IsA(expression, Var)
					 ? vars_position(rel->vars, (const Var *) expression)
					 : -1;

	return column >= 0 ? rel->node->bounds[column] : BOUND_NONE;
}

/* Would it take a lookup, rather than a projection, to compute these? */
bool
rel_needs_executor(const Rel *rel, List *expressions)
{
	return rel->lookups != NULL || expression_returns_set((Node *) expressions) ||
		   checkExprHasSubLink((Node *) list_make2(rel->quals, expressions));
}

/* A node that has a column for each expression */
const PlanNode *
rel_compute(Level *level, const Rel *rel, List *expressions)
{
	TupleDesc columns = rel->node->columns;
	Node *condition = rel->quals != NIL ? (Node *) make_ands_explicit(rel->quals) : NULL;

	if (temporal_reads_clock((Node *) list_make2(rel->quals, expressions)))
		return temporal_plan(level, rel, expressions);
	if (rel_needs_executor(rel, expressions))
		return subquery_plan_lookup(level, rel, expressions);
	return node_project(rel->node, rel_resolve(level, rel->vars, columns, condition),
						(List *) rel_resolve(level, rel->vars, columns, (Node *) expressions));
}

/*
 * Apply the waiting conditions and lookups, and keep only the columns that some expressions read.
 */
Rel *
rel_keep(Level *level, const Rel *rel, List *needed)
{
	List *vars = vars_among(needed, rel->relids);

	return rel_create(rel_compute(level, rel, vars), vars, rel->relids);
}
