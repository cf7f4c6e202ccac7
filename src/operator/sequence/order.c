/*
 * order.c
 *	  Putting rows in time order, and then in that of further keys.
 *
 * Windows move by turns, so rows wait here until all have reached the same time.
 * Nothing outlasts that tick.
 */
#include "postgres.h"

#include "dataflow/operator.h"
#include "dataflow/spool.h"

typedef struct Order
{
	Operator base;
	Spool *waiting;
	Batch *output;
} Order;

static void
order_push(Operator *base, const Batch *batch)
{
	for (int row = 0; row < batch->nrows; row++)
		spool_add_row(((Order *) base)->waiting, batch, row,
					  batch_time(batch, ((const OrderNode *) base->node)->time, row), 0);
}

static void
order_tick(Operator *base, TimestampTz now)
{
	Order *self = (Order *) base;
	const HeldShape *shape = spool_shape(self->waiting);
	Held **rows;
	int count;

	while ((count = spool_next(self->waiting, BATCH_ROWS, &rows)) > 0)
	{
		for (int i = 0; i < count; i++)
			batch_append(self->output, shape->ncolumns, rows[i]->values, held_nulls(shape, rows[i]),
						 1);
		operator_emit_rest(base, self->output);
	}
	spool_clear(self->waiting);
}

static const OperatorMethods order_methods = {.push = order_push, .tick = order_tick};

Operator *
order_create(Dataflow *dataflow, const PlanNode *node)
{
	Order *self = (Order *) operator_create(dataflow, node, &order_methods, sizeof(Order));
	const OrderNode *plan = (const OrderNode *) node;

	self->waiting = spool_create(node->columns, true, plan->keys, plan->nkeys);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
