/*
 * setop.c
 *	  INTERSECT and EXCEPT, with and without ALL.
 *
 * The state counts each row in both inputs.
 */
#include "postgres.h"

#include "dataflow/operator.h"
#include "state/count.h"

typedef struct Counts
{
	int64 inputs[2]; /* must be first: convert/rows.c sets these */
	int64 shown;
} Counts;

typedef struct Comparison
{
	Operator base;
	State *rows;
	StateTable *table;
	Batch *output;
} Comparison;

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
emit_sign(Comparison *self, const StateCursor *cursor, int sign)
{
	for (int i = 0; i < cursor->count; i++)
	{
		const StateEntry *entry = cursor->entries[i];
		Counts *counts = state_payload(self->rows, entry);
		int64 change =
			copies_in_result((const SetOpNode *) self->base.node, counts) - counts->shown;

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
	StateCursor cursor;

	for (state_open_changes(&cursor, self->rows, NO_SECTION); operator_next(base, &cursor);)
	{
		emit_sign(self, &cursor, -1);
		emit_sign(self, &cursor, 1);
		for (int i = 0; i < cursor.count; i++)
		{
			const Counts *counts = state_payload(self->rows, cursor.entries[i]);

			if (counts->inputs[LEFT] == 0 && counts->inputs[RIGHT] == 0)
				state_remove(self->table, cursor.entries[i]);
		}
	}
}

/* Count no row as shown, and forget the counts that the replay will give again. */
static void
setop_replay(Operator *base)
{
	Comparison *self = (Comparison *) base;
	StateCursor cursor;

	for (state_open_scan(&cursor, self->rows, TIME_MIN, NO_SECTION); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			Counts *counts = state_payload(self->rows, cursor.entries[i]);

			state_touch_entry(self->table, cursor.entries[i]);
			counts->shown = 0;
			for (int input = LEFT; input <= RIGHT; input++)
				if (operator_refills(base, input))
					counts->inputs[input] = 0;
		}
}

static void
encode_counts(void *owner, void *payload, StringInfo out)
{
	const Counts *counts = payload;

	bytes_put_int(out, counts->inputs[LEFT]);
	bytes_put_int(out, counts->inputs[RIGHT]);
	bytes_put_int(out, counts->shown);
}

static void
decode_counts(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Counts *counts = payload;

	counts->inputs[LEFT] = bytes_get_int(in);
	counts->inputs[RIGHT] = bytes_get_int(in);
	counts->shown = bytes_get_int(in);
}

static const PayloadMethods counts_methods = {.encode = encode_counts, .decode = decode_counts};
static const OperatorMethods setop_methods = {
	.push = setop_push, .flush = setop_flush, .replay = setop_replay};

Operator *
setop_create(Dataflow *dataflow, const PlanNode *node)
{
	Comparison *self =
		(Comparison *) operator_create(dataflow, node, &setop_methods, sizeof(Comparison));

	self->rows =
		state_create(node->columns, MATCH_EQUAL, sizeof(Counts), &counts_methods, self, true);
	operator_keep(&self->base, self->rows, 0,
				  operator_refills(&self->base, RIGHT) ? LEFT : NO_INPUT);
	operator_shard_by_columns(&self->base, self->rows,
							  bms_add_range(NULL, 0, node->columns->natts - 1));
	self->table = state_table(self->rows, NO_SECTION, true);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
