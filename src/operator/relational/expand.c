/*
 * expand.c
 *	  Repeating each row once for each grouping set.
 */
#include "postgres.h"

#include "dataflow/operator.h"

typedef struct Expand
{
	Operator base;
	Batch *constants;
	Batch *output; /* has no columns of its own */
} Expand;

static void
emit_variant(Expand *self, const Batch *input, List *variant)
{
	Batch output = *input;
	ListCell *cell;

	output.values = self->output->values;
	output.nulls = self->output->nulls;
	output.replaces = NULL;
	foreach(cell, variant)
	{
		const Const *constant = lfirst(cell);
		const Batch *source = IsA(constant, Const) ? self->constants : input;
		int i = foreach_current_index(cell);
		int column = IsA(constant, Const) ? i : lfirst_node(Var, cell)->varattno - 1;

		output.values[i] = source->values[column];
		output.nulls[i] = source->nulls[column];
		for (int row = 0; IsA(constant, Const) && row < input->nrows; row++)
		{
			output.values[i][row] = constant->constvalue;
			output.nulls[i][row] = constant->constisnull;
		}
	}
	operator_emit(&self->base, &output);
}

static void
expand_push(Operator *base, const Batch *batch)
{
	ListCell *cell;

	foreach(cell, ((const ExpandNode *) base->node)->variants)
		emit_variant((Expand *) base, batch, lfirst(cell));
}

static const OperatorMethods expand_methods = {.push = expand_push};

Operator *
expand_create(Dataflow *dataflow, const PlanNode *node)
{
	Expand *self = (Expand *) operator_create(dataflow, node, &expand_methods, sizeof(Expand));

	self->constants = batch_create_full(node->columns->natts);
	self->output = batch_create(node->columns->natts, NULL);
	return &self->base;
}
