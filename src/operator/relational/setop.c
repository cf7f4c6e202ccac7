/*
 * setop.c
 *	  INTERSECT and EXCEPT, with and without ALL.
 *
 * The state counts each row in both inputs.  The counts of an input whose rows
 * never leave are durable; the other kind is replayed.
 */
#include "postgres.h"

#include "dataflow/operator.h"
#include "state/count.h"

typedef struct Counts
{
	int64 inputs[2];
	int64 shown;
} Counts;

typedef struct Comparison
{
	Operator base;
	State *rows;
	StateTable *table;
	Batch *output;
} Comparison;

static bool
is_stored(const Operator *base, int input)
{
	return plan_input(base->node, input)->retraction == RETRACT_NEVER;
}

static void
encode_counts(void *owner, const void *payload, StringInfo out)
{
	for (int input = LEFT; input <= RIGHT; input++)
		if (is_stored(owner, input))
			bytes_put_int(out, ((const Counts *) payload)->inputs[input]);
}

static void
decode_counts(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	for (int input = LEFT; input <= RIGHT; input++)
		if (is_stored(owner, input))
			((Counts *) payload)->inputs[input] = bytes_get_int(in);
}

static void
setop_push(Operator *base, const Batch *batch)
{
	Comparison *self = (Comparison *) base;
	StateEntry *entries[BATCH_ROWS];

	state_touch(self->table, batch->values, batch->nulls, batch->nrows, entries);
	for (int row = 0; row < batch->nrows; row++)
	{
		Counts *counts = state_payload(self->rows, entries[row]);

		count_add_weight(&counts->inputs[base->sender], batch->weights[row], "a set operation");
	}
}

static int64
copies_in_result(const SetOpNode *plan, const Counts *counts)
{
	int64 left = plan->all ? counts->inputs[LEFT] : counts->inputs[LEFT] > 0;
	int64 right = counts->inputs[RIGHT];

	return plan->intersect ? Min(left, right) : Max(left - right, 0);
}

static void
emit_sign(Comparison *self, int sign)
{
	for (int64 i = 0; i < self->table->changed.count; i++)
	{
		const StateEntry *entry = self->table->changed.items[i];
		Counts *counts = state_payload(self->rows, entry);
		int64 change;

		if (!(entry->flags & ENTRY_LIVE))
			continue;
		change = copies_in_result((const SetOpNode *) self->base.node, counts) - counts->shown;
		if (change * sign > 0)
		{
			operator_emit_copies(&self->base, self->output, state_keys(self->rows, entry),
								 entry->nulls, change);
			counts->shown += change;
		}
	}
	operator_emit_rest(&self->base, self->output);
}

static void
setop_flush(Operator *base)
{
	Comparison *self = (Comparison *) base;

	emit_sign(self, -1);
	emit_sign(self, 1);
	for (int64 i = 0; i < self->table->changed.count; i++)
	{
		StateEntry *entry = self->table->changed.items[i];
		const Counts *counts = state_payload(self->rows, entry);

		if ((entry->flags & ENTRY_LIVE) && counts->inputs[LEFT] == 0 && counts->inputs[RIGHT] == 0)
			state_remove(self->table, entry);
	}
	state_clear_changes(self->table);
}

static const PayloadMethods counts_methods = {.encode = encode_counts, .decode = decode_counts};
static const OperatorMethods setop_methods = {.push = setop_push, .flush = setop_flush};

Operator *
setop_create(Dataflow *dataflow, const PlanNode *node)
{
	Comparison *self =
		(Comparison *) operator_create(dataflow, node, &setop_methods, sizeof(Comparison));

	self->rows =
		state_create(node->columns, MATCH_EQUAL, sizeof(Counts), &counts_methods, self, true);
	if (is_stored(&self->base, LEFT) || is_stored(&self->base, RIGHT))
		operator_make_durable(&self->base, self->rows, 0);
	self->table = state_table(self->rows, NO_SECTION, true);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
