/*
 * union.c
 *	  UNION ALL.
 */
#include "postgres.h"

#include "dataflow/operator.h"

static void
union_push(Operator *base, const Batch *batch)
{
	Batch output = *batch;

	output.events = NULL;
	if (!base->node->sectioned)
		output.section = NO_SECTION;
	operator_emit(base, &output);
}

static const OperatorMethods union_methods = {.push = union_push};

Operator *
union_create(Dataflow *dataflow, const PlanNode *node)
{
	return operator_create(dataflow, node, &union_methods, sizeof(Operator));
}
