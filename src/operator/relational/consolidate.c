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
	bool barrier; /* no row may pass that is taken back, even on loading */
	Batch *output;
} Consolidate;

static void
emit_sign(Consolidate *self, const StateTable *table, int sign)
{
	const EntryList *changed = &table->changed;
	int32 most = self->barrier ? 1 : PG_INT32_MAX;

	for (int64 i = 0; i < changed->count; i++)
	{
		const StateEntry *entry = changed->items[i];
		int64 weight =
			(entry->flags & ENTRY_LIVE) ? *(int64 *) state_payload(self->rows, entry) : 0;

		for (int64 left = weight * sign; left > 0; left -= most)
		{
			batch_append(self->output, self->rows->nkeys, state_keys(self->rows, entry),
						 entry->nulls, sign * (int32) Min(left, most));
			operator_emit_if_full(&self->base, self->output);
		}
	}
	operator_emit_rest(&self->base, self->output);
}

/* Emit a table's net changes.  Then empty the table, or drop it if that is quicker. */
static void
emit_table(Consolidate *self, StateTable *table)
{
	const EntryList *changed = &table->changed;

	self->output->section = table->section;
	emit_sign(self, table, -1);
	emit_sign(self, table, 1);
	if (table->count > BATCH_ROWS)
	{
		state_drop_table(table);
		return;
	}
	for (int64 i = 0; i < changed->count; i++)
		if (changed->items[i]->flags & ENTRY_LIVE)
			state_remove(table, changed->items[i]);
	state_clear_changes(table);
}

static void
consolidate_flush(Operator *base)
{
	Consolidate *self = (Consolidate *) base;

	while (self->rows->changed_tables != NIL)
		emit_table(self, linitial(self->rows->changed_tables));
}

static void
consolidate_advance(Operator *base, TimestampTz clock)
{
	Consolidate *self = (Consolidate *) base;
	StateTable *table;

	while ((table = state_oldest_table(self->rows, dataflow_expired(base->dataflow, clock))) !=
		   NULL)
	{
		TimestampTz section = table->section;

		emit_table(self, table);
		state_drop_tables(self->rows, section);
	}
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

	if (self->for_table && !self->barrier && table->count > TABLE_PENDING_LIMIT)
		emit_table(self, table);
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
					 sizeof(int64), NULL, NULL, true);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
