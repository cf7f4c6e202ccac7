/*
 * nodetype.c
 *	  Asking a node's NodeType, and the answers for the fields that it leaves out.
 */
#include "postgres.h"

#include "plan/nodetype.h"
#include "state/key.h"

const NodeType *
node_type(const PlanNode *node)
{
	static const NodeType *const types[] = {
#define NODE_TYPE(kind, type, create) [kind] = &type,
#include "plan/nodelist.h"
#undef NODE_TYPE
	};

	return types[node->kind];
}

Node *
node_expressions(const PlanNode *node)
{
	return node_type(node)->expressions != NULL ? node_type(node)->expressions(node) : NULL;
}

List *
node_aggregates(const PlanNode *node)
{
	return node_type(node)->aggregates != NULL ? node_type(node)->aggregates(node) : NIL;
}

/* The columns that a node's operator keys its state by */
TupleDesc
node_partition_columns(const PlanNode *node)
{
	Assert(node_type(node)->partition_key != NULL);
	return key_select_columns((node->input != NULL ? node->input : node)->columns,
							  node_type(node)->partition_key(node));
}

bool
node_has_state(const PlanNode *node)
{
	const NodeType *type = node_type(node);

	return type->state_name != NULL && (type->has_state == NULL || type->has_state(node));
}

static List *
input_types(const PlanNode *node)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, node->inputs)
		types = list_concat(types, column_types(((const PlanNode *) lfirst(cell))->columns));
	return types;
}

List *
node_state_types(const PlanNode *node)
{
	Assert(node_has_state(node));
	if (node_type(node)->state_types != NULL)
		return node_type(node)->state_types(node);
	return input_types(node);
}

List *
column_types(TupleDesc columns)
{
	List *types = NIL;

	for (int i = 0; i < columns->natts; i++)
		types = lappend_oid(types, TupleDescAttr(columns, i)->atttypid);
	return types;
}

/* Those of its own columns, and then of its inputs' */
List *
node_all_types(const PlanNode *node)
{
	return list_concat(column_types(node->columns), input_types(node));
}

bool
node_always(const PlanNode *node)
{
	return true;
}
