/*
 * order.c
 *	  Putting rows in time order, and then in that of further keys.
 *
 * Windows move by turns, so rows wait here until all have reached the same time.
 * Nothing outlasts that tick.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "operator/sequence/order.h"

typedef struct Order
{
	Operator base;
	HeldShape *shape;
	RowOrder *order;
	MemoryContext waiting_context;
	List *waiting;
	Batch *output;
} Order;

RowOrder *
row_order_create(TupleDesc columns, const SortKey *keys, int nkeys)
{
	RowOrder *order = palloc0(offsetof(RowOrder, sorts) + nkeys * sizeof(SortSupportData));

	order->nkeys = nkeys;
	for (int i = 0; i < nkeys; i++)
	{
		SortSupport sort = &order->sorts[i];

		sort->ssup_cxt = CurrentMemoryContext;
		sort->ssup_collation = TupleDescAttr(columns, keys[i].column)->attcollation;
		sort->ssup_nulls_first = keys[i].nulls_first;
		sort->ssup_attno = (AttrNumber) keys[i].column;
		PrepareSortSupportFromOrderingOp(keys[i].opno, sort);
	}
	return order;
}

static int
compare_rows(const void *left, const void *right, void *arg)
{
	Order *self = arg;
	const Held *a = ((const ListCell *) left)->ptr_value;
	const Held *b = ((const ListCell *) right)->ptr_value;
	int order = row_order_compare_held(self->order, self->shape, a, b);

	return order != 0 ? order : (a->note > b->note) - (a->note < b->note);
}

static void
order_push(Operator *base, const Batch *batch)
{
	Order *self = (Order *) base;
	const OrderNode *plan = (const OrderNode *) base->node;

	MemoryContextSwitchTo(self->waiting_context);
	for (int row = 0; row < batch->nrows; row++)
	{
		Held *held = held_from_batch(self->shape, batch, row, batch_time(batch, plan->time, row),
									 self->waiting_context);

		held->note = list_length(self->waiting);
		self->waiting = lappend(self->waiting, held);
	}
}

static void
order_tick(Operator *base, TimestampTz now)
{
	Order *self = (Order *) base;
	ListCell *cell;

	if (self->waiting == NIL)
		return;
	qsort_arg(self->waiting->elements, list_length(self->waiting), sizeof(ListCell), compare_rows,
			  self);
	foreach(cell, self->waiting)
	{
		const Held *row = lfirst(cell);

		operator_emit_copies(base, self->output, row->values, held_nulls(self->shape, row), 1);
	}
	operator_emit_rest(base, self->output);
	self->waiting = NIL;
	MemoryContextReset(self->waiting_context);
}

static const OperatorMethods order_methods = {.push = order_push, .tick = order_tick};

Operator *
order_create(Dataflow *dataflow, const PlanNode *node)
{
	Order *self = (Order *) operator_create(dataflow, node, &order_methods, sizeof(Order));
	const OrderNode *plan = (const OrderNode *) node;

	self->shape = held_shape(node->columns);
	self->order = row_order_create(node->columns, plan->keys, plan->nkeys);
	self->waiting_context =
		AllocSetContextCreate(CurrentMemoryContext, "stream order", ALLOCSET_DEFAULT_SIZES);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
