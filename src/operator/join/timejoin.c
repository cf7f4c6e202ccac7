/*
 * timejoin.c
 *	  What the joins by time share: for each key, a queue of each input's rows.
 */
#include "postgres.h"

#include "operator/join/timejoin.h"

/* Fill one input's part of the pair.  A NULL row makes it all NULL. */
void
timejoin_load(TimeJoin *self, int input, const Held *row)
{
	const HeldShape *shape = self->shapes[input];
	int first = input == LEFT ? 0 : self->shapes[LEFT]->ncolumns;

	for (int i = 0; i < shape->ncolumns; i++)
	{
		self->values[first + i] = row != NULL ? row->values[i] : (Datum) 0;
		self->nulls[first + i] = row == NULL || held_nulls(shape, row)[i];
	}
}

void
timejoin_remove(TimeJoin *self, StateEntry *entry)
{
	timer_cancel(self->timers, &timejoin_rows(self, entry)->timer);
	state_remove(self->table, entry);
}

static void
release_rows(void *owner, void *payload)
{
	queue_release(&((KeyRows *) payload)->queues[LEFT]);
	queue_release(&((KeyRows *) payload)->queues[RIGHT]);
}

static void
amend_rows(void *owner, void *payload, bool whole, StringInfo out)
{
	for (int input = LEFT; input <= RIGHT; input++)
	{
		queue_encode(&((KeyRows *) payload)->queues[input], ((TimeJoin *) owner)->shapes[input],
					 whole, out);
		bytes_put_int(out, ((KeyRows *) payload)->marks[input]);
	}
}

static void
decode_rows(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	for (int input = LEFT; input <= RIGHT; input++)
	{
		queue_decode(&((KeyRows *) payload)->queues[input], ((TimeJoin *) owner)->shapes[input], in,
					 context);
		((KeyRows *) payload)->marks[input] = bytes_get_int(in);
	}
}

/* Each key that is loaded has its timer set for the next tick. */
TimeJoin *
timejoin_create(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods, Size size)
{
	static const PayloadMethods rows_methods = {
		.release = release_rows, .decode = decode_rows, .amend = amend_rows};
	TimeJoin *self = (TimeJoin *) operator_create(dataflow, node, methods, size);
	StateEntry *entry;
	StateScan scan;
	State *state;

	self->plan = (const JoinNode *) node;
	for (int input = LEFT; input <= RIGHT; input++)
		self->shapes[input] = held_shape(plan_input(node, input)->columns);
	self->timers = timers_create();
	self->values = palloc0((self->plan->pair->natts + 1) * sizeof(Datum));
	self->nulls = palloc0((self->plan->pair->natts + 1) * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);

	state = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(KeyRows), &rows_methods,
						 self, false);
	operator_make_durable(&self->base, state, 0);
	self->table = state_table(state, NO_SECTION, true);
	for (scan = (StateScan){self->table}; (entry = state_scan_next(&scan)) != NULL;)
		timer_set(self->timers, &timejoin_rows(self, entry)->timer, entry, dataflow->clock);
	return self;
}
