/*
 * consolidate.c
 *	  Netting an instant's changes: R(τ) − R(τ − 1) and the reverse, as bags.
 *
 * The rows that were removed are emitted first.  For the stream operators,
 * rows are the same if they are equal, as for EXCEPT ALL; a table has to be
 * told of every difference that could be seen.  Nothing outlasts the instant.
 */
#include "postgres.h"

#include "dataflow/operator.h"

/* A table is right without netting, so emit early rather than hold more rows than this. */
#define TABLE_PENDING_LIMIT (256 * 1024)

typedef struct Consolidate
{
	Operator base;
	State *rows; /* the payload is the net weight */
	bool for_table;
	bool barrier;	   /* no row may pass that is taken back, even in a replay */
	int64 pushed;	   /* rows, since the state was last emptied */
	bool has_removals; /* among them */
	Batch *output;
} Consolidate;

static void
emit_sign(Consolidate *self, TimestampTz through, int sign)
{
	int32 most = self->barrier ? 1 : PG_INT32_MAX;
	StateCursor cursor;

	for (state_open_scan(&cursor, self->rows, TIME_MIN, through);
		 operator_next(&self->base, &cursor);)
	{
		self->output->section = cursor.table->section;
		for (int i = 0; i < cursor.count; i++)
		{
			const StateEntry *entry = cursor.entries[i];

			for (int64 left = *(int64 *) state_payload(self->rows, entry) * sign; left > 0;
				 left -= most)
			{
				batch_append(self->output, self->rows->nkeys, state_keys(self->rows, entry),
							 entry->nulls, sign * (int32) Min(left, most));
				operator_emit_if_full(&self->base, self->output);
			}
		}
		operator_emit_rest(&self->base, self->output);
	}
}

/* Emit the net changes of the sections up to a time, and forget them. */
static void
emit_changes(Consolidate *self, TimestampTz through)
{
	if (self->pushed == 0)
		return;
	if (self->has_removals)
		emit_sign(self, through, -1);
	emit_sign(self, through, 1);
	state_drop_tables(self->rows, through);
	if (through == NO_SECTION)
		self->pushed = self->has_removals = 0;
}

static void
consolidate_flush(Operator *base)
{
	emit_changes((Consolidate *) base, NO_SECTION);
}

static void
consolidate_advance(Operator *base, Watermark mark)
{
	emit_changes((Consolidate *) base, mark.expired);
}

static void
consolidate_push(Operator *base, const Batch *batch)
{
	Consolidate *self = (Consolidate *) base;
	StateTable *table;

	if (base->dataflow->replaying && !self->barrier)
	{
		operator_emit(base, batch);
		return;
	}

	/* Only a table keeps track of its rows by window. */
	table = state_table(self->rows, self->for_table ? batch->section : NO_SECTION, true);
	state_add_weights(table, batch->values, batch->nulls, batch->weights, batch->nrows);

	self->pushed += batch->nrows;
	for (int row = 0; row < batch->nrows; row++)
		self->has_removals |= batch->weights[row] < 0;
	if (self->for_table && !self->barrier &&
		(table->complete ? table->count : self->pushed) > TABLE_PENDING_LIMIT)
		emit_changes(self, NO_SECTION);
}

static const OperatorMethods consolidate_methods = {
	.push = consolidate_push, .flush = consolidate_flush, .advance = consolidate_advance};

Operator *
consolidate_create(Dataflow *dataflow, const PlanNode *node)
{
	Consolidate *self =
		(Consolidate *) operator_create(dataflow, node, &consolidate_methods, sizeof(Consolidate));

	self->barrier = node->kind == NODE_BARRIER;
	self->for_table = self->barrier || !viewdef_appends(dataflow->plan->view);
	self->rows =
		state_create(node->columns, self->for_table ? MATCH_IDENTICAL : MATCH_EQUAL_IF_HASHED,
					 sizeof(int64), &state_count_methods, NULL, false);
	operator_spill(&self->base, self->rows);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
