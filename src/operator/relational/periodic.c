/*
 * periodic.c
 *	  The option "every": holding the result's changes back until the next multiple.
 *
 * The net changes are stored.  On loading, the operators above get the replayed result
 * with those changes undone, which is what they had before.  "advance" is held back with
 * the changes, or those operators would drop a window before its last rows came.
 *
 * The replayed result may lack a row whose addition is stored: a function may give
 * another value now, or an equal value may stand for a group.  Such an addition is
 * forgotten, since nothing would ever retract it.
 */
#include "postgres.h"

#include "dataflow/operator.h"
#include "state/count.h"

typedef struct Change
{
	int64 weight;	/* net; only this is stored */
	int64 replayed; /* copies of the row in the result, when the view was loaded */
} Change;

typedef struct Periodic
{
	Operator base;
	State *changes;		  /* the payload is a Change */
	TimestampTz advanced; /* the clock to pass on */
	Batch *output;
} Periodic;

/*
 * The changes to compare with the replayed result, or NULL.  The rows of closed windows are
 * not replayed, and a view that appends its changes keeps no result, unless it is an RSTREAM.
 */
static StateTable *
changes_to_verify(const Periodic *self)
{
	const PlanNode *node = self->base.node;
	const ViewDef *view = self->base.dataflow->plan->view;

	if (node->retraction == RETRACT_NEVER || node->sectioned ||
		(viewdef_appends(view) && view->output != OUTPUT_RSTREAM))
		return NULL;
	return state_table(self->changes, NO_SECTION, false);
}

static void
count_replayed(Periodic *self, const Batch *batch)
{
	StateTable *table = changes_to_verify(self);
	int ncolumns = self->changes->nkeys;
	Datum *values = palloc(ncolumns * sizeof(Datum));
	bool *nulls = palloc(ncolumns * sizeof(bool));

	for (int row = 0; table != NULL && row < batch->nrows; row++)
	{
		const StateEntry *entry;

		batch_get_row(batch, row, ncolumns, values, nulls);
		if ((entry = state_find(table, values, nulls)) != NULL)
			count_add_weight(&((Change *) state_payload(self->changes, entry))->replayed,
							 batch->weights[row], "the result");
	}
}

static void
forget_stale_additions(Periodic *self)
{
	StateTable *table = changes_to_verify(self);
	StateScan scan = {table};
	StateEntry *entry;

	while (table != NULL && (entry = state_scan_next(&scan)) != NULL)
	{
		Change *change = state_payload(self->changes, entry);

		if (change->weight <= change->replayed)
			continue;
		state_touch_entry(table, entry);
		if ((change->weight = change->replayed) == 0)
			state_remove(table, entry);
	}
}

static void
periodic_push(Operator *base, const Batch *batch)
{
	Periodic *self = (Periodic *) base;

	if (base->dataflow->replaying)
	{
		count_replayed(self, batch);
		operator_emit(base, batch);
	}
	else
		state_add_weights(
			state_table(self->changes, base->node->sectioned ? batch->section : NO_SECTION, true),
			batch->values, batch->nulls, batch->weights, batch->nrows);
}

/* Emit the changes that have a sign, with their weights multiplied by a factor. */
static void
emit_changes(Periodic *self, int sign, int factor)
{
	StateEntry *entry;
	ListCell *cell;

	foreach(cell, self->changes->tables)
	{
		StateScan scan = {lfirst(cell)};

		self->output->section = scan.table->section;
		while ((entry = state_scan_next(&scan)) != NULL)
		{
			int64 weight = ((const Change *) state_payload(self->changes, entry))->weight;

			if (weight * sign > 0)
				operator_emit_copies(&self->base, self->output, state_keys(self->changes, entry),
									 entry->nulls, weight * factor);
		}
		operator_emit_rest(&self->base, self->output);
	}
}

static void
periodic_flush(Operator *base)
{
	Periodic *self = (Periodic *) base;
	Dataflow *dataflow = base->dataflow;

	dataflow->changed = dataflow->releasing;
	if (dataflow->replaying && base->node->retraction != RETRACT_NEVER)
	{
		forget_stale_additions(self);
		emit_changes(self, -1, -1);
		emit_changes(self, 1, -1);
	}
	if (!dataflow->releasing)
		return;
	emit_changes(self, -1, 1);
	emit_changes(self, 1, 1);
	state_drop_tables(self->changes, NO_SECTION);
	if (self->advanced != TIME_MIN)
		operator_advance(base, self->advanced);
}

static void
periodic_advance(Operator *base, TimestampTz clock)
{
	((Periodic *) base)->advanced = clock;
}

/* RSTREAM shows a result at every multiple, unless it is empty. */
static TimestampTz
periodic_due(Operator *base)
{
	const Periodic *self = (Periodic *) base;
	const Operator *next = base->next;
	bool due = next->methods->repeats_rows != NULL && next->methods->repeats_rows(next);
	ListCell *cell;

	foreach(cell, self->changes->tables)
		due |= ((const StateTable *) lfirst(cell))->count > 0;
	return due && base->dataflow->clock != TIME_MIN ? base->dataflow->clock : TIME_MAX;
}

static const OperatorMethods periodic_methods = {.push = periodic_push,
												 .flush = periodic_flush,
												 .advance = periodic_advance,
												 .due = periodic_due,
												 .defers_advance = true};

Operator *
periodic_create(Dataflow *dataflow, const PlanNode *node)
{
	Periodic *self =
		(Periodic *) operator_create(dataflow, node, &periodic_methods, sizeof(Periodic));

	self->changes = state_create(node->columns, MATCH_IDENTICAL, sizeof(Change),
								 &state_count_methods, NULL, false);
	operator_make_durable(&self->base, self->changes, 0);
	self->advanced = TIME_MIN;
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
