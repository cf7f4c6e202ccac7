/*
 * contents.c
 *	  RSTREAM: the whole result, at each instant in which the window changed.
 *
 * The result is kept as a durable bag, and emitted in the order in which its
 * rows first appeared, which no restart disturbs.  If the input replays the
 * whole result, only that order is taken from the store: a row that is replayed
 * may be equal to the stored one without being the same, and it is the replayed
 * one that will be retracted.
 */
#include "postgres.h"

#include "operator/operator.h"

typedef struct Row
{
	int64 count;
	int64 rank; /* in order of appearance, from 1 */
} Row;

typedef struct Contents
{
	Operator base;
	State *rows;
	StateTable *table;
	int64 last_rank;
	bool recounts; /* the input replays the whole result */
	Batch *output;
} Contents;

static void
encode_row(void *owner, const void *payload, StringInfo out)
{
	bytes_put_int(out, ((const Row *) payload)->count);
	bytes_put_int(out, ((const Row *) payload)->rank);
}

static void
decode_row(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	Contents *self = owner;
	Row *row = payload;

	row->count = bytes_get_int(in);
	if (self->recounts)
		row->count = 0;
	row->rank = bytes_get_int(in);
	self->last_rank = Max(self->last_rank, row->rank);
}

static const PayloadMethods row_methods = {.encode = encode_row, .decode = decode_row};

static void
contents_push(Operator *base, const Batch *batch)
{
	Contents *self = (Contents *) base;
	StateEntry *entries[BATCH_ROWS];

	if (base->runtime->replaying && !self->recounts)
		return;
	state_touch(self->table, batch->values, batch->nulls, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		Row *row = state_payload(self->rows, entries[i]);

		row->count += batch->weights[i];
		if (row->rank == 0)
			row->rank = ++self->last_rank;
	}
	base->runtime->changed = true;
}

static int
by_rank(const void *left, const void *right, void *state)
{
	int64 a = ((const Row *) state_payload(state, *(StateEntry *const *) left))->rank;
	int64 b = ((const Row *) state_payload(state, *(StateEntry *const *) right))->rank;

	return (a > b) - (a < b);
}

static void
contents_flush(Operator *base)
{
	Contents *self = (Contents *) base;
	StateScan scan = {self->table};
	StateEntry **entries;
	StateEntry *entry;
	int64 count = 0;

	if (base->runtime->replaying || !base->runtime->changed)
		return;

	entries =
		MemoryContextAllocHuge(CurrentMemoryContext, self->table->count * sizeof(StateEntry *));
	while ((entry = state_scan_next(&scan)) != NULL)
	{
		if (((const Row *) state_payload(self->rows, entry))->count == 0)
			state_remove(self->table, entry);
		else
			entries[count++] = entry;
	}
	qsort_arg(entries, count, sizeof(StateEntry *), by_rank, self->rows);

	for (int64 i = 0; i < count; i++)
		for (int64 left = ((const Row *) state_payload(self->rows, entries[i]))->count; left > 0;
			 left--)
		{
			batch_append(self->output, self->rows->nkeys, state_keys(self->rows, entries[i]),
						 entries[i]->nulls, 1);
			operator_emit_if_full(base, self->output);
		}
	operator_emit_rest(base, self->output);
}

static const OperatorMethods contents_methods = {.push = contents_push, .flush = contents_flush};

Operator *
contents_create(Runtime *runtime, const PlanNode *node)
{
	Contents *self =
		(Contents *) operator_create(runtime, node, &contents_methods, sizeof(Contents));

	self->recounts =
		node->input->retraction != RETRACT_NEVER && runtime->plan->window->kind != WINDOW_HOP;
	self->rows =
		state_create(node->columns, MATCH_IDENTICAL, sizeof(Row), &row_methods, self, false);
	runtime_make_durable(runtime, self->rows, ROLE_CONTENTS);
	self->table = state_table(self->rows, NO_SECTION, true);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
