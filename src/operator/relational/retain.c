/*
 * retain.c
 *	  Keeping the results of closed windows, for an operator that outlives them.
 *
 * Changes pass through.  When the view is loaded, all the rows are replayed,
 * where the input would replay only those of open windows.
 */
#include "postgres.h"

#include "dataflow/bag.h"

typedef struct Retain
{
	Operator base;
	Bag *rows;
} Retain;

static void
retain_push(Operator *base, const Batch *batch)
{
	Batch output = *batch;

	output.section = NO_SECTION;
	output.events = NULL;
	if (bag_apply(((Retain *) base)->rows, batch))
		operator_emit(base, &output);
}

static void
retain_flush(Operator *base)
{
	if (base->dataflow->replaying)
		bag_emit(((Retain *) base)->rows, batch_create_full(base->node->columns->natts));
}

static const OperatorMethods retain_methods = {.push = retain_push, .flush = retain_flush};

Operator *
retain_create(Dataflow *dataflow, const PlanNode *node)
{
	Retain *self = (Retain *) operator_create(dataflow, node, &retain_methods, sizeof(Retain));

	self->rows = bag_create(&self->base, 0);
	return &self->base;
}
