/*
 * periodic.c
 *	  The option "every": holding the result's changes back until the next multiple.
 *
 * The net changes are stored.  In a replay, the operators above get the replayed result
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
	int64 weight;	/* net */
	int64 replayed; /* during a replay: copies of the row in the result */
} Change;

typedef struct Periodic
{
	Operator base;
	State *changes;		/* the payload is a Change */
	Watermark advanced; /* to pass on */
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
		StateEntry *entry;

		batch_get_row(batch, row, ncolumns, values, nulls);
		if ((entry = state_find(table, values, nulls)) == NULL)
			continue;
		state_touch_entry(table, entry);
		count_add_weight(&((Change *) state_payload(self->changes, entry))->replayed,
						 batch->weights[row], "the result");
	}
}

static void
forget_stale_additions(Periodic *self)
{
	StateCursor cursor;

	if (changes_to_verify(self) == NULL)
		return;
	for (state_open_scan(&cursor, self->changes, TIME_MIN, NO_SECTION);
		 operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			Change *change = state_payload(self->changes, cursor.entries[i]);

			state_touch_entry(cursor.table, cursor.entries[i]);
			*change = (Change){Min(change->weight, change->replayed)};
			if (change->weight == 0)
				state_remove(cursor.table, cursor.entries[i]);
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
	StateCursor cursor;

	for (state_open_scan(&cursor, self->changes, TIME_MIN, NO_SECTION);
		 operator_next(&self->base, &cursor);)
	{
		self->output->section = cursor.table->section;
		for (int i = 0; i < cursor.count; i++)
		{
			const StateEntry *entry = cursor.entries[i];
			int64 weight = ((const Change *) state_payload(self->changes, entry))->weight;

			if (weight * sign > 0)
				operator_emit_copies(&self->base, self->output, state_keys(self->changes, entry),
									 entry->nulls, weight * factor);
		}
		operator_emit_rest(&self->base, self->output);
	}
}

static bool
has_changes(const Periodic *self)
{
	return state_first_section(self->changes, TIME_MIN, &(TimestampTz){0});
}

static void
periodic_flush(Operator *base)
{
	Periodic *self = (Periodic *) base;
	Dataflow *dataflow = base->dataflow;

	dataflow->changed = dataflow->releasing;
	if (dataflow->replaying && operator_refills(base, 0))
	{
		forget_stale_additions(self);
		emit_changes(self, -1, -1);
		emit_changes(self, 1, -1);
	}
	dataflow->withholding |= !dataflow->releasing && has_changes(self);
	if (!dataflow->releasing)
		return;
	emit_changes(self, -1, 1);
	emit_changes(self, 1, 1);
	state_drop_tables(self->changes, NO_SECTION);
	if (self->advanced.clock != TIME_MIN)
		operator_advance(base, self->advanced);
}

static void
periodic_advance(Operator *base, Watermark mark)
{
	((Periodic *) base)->advanced = mark;
}

/* RSTREAM shows a result at every multiple, unless it is empty. */
static TimestampTz
periodic_due(Operator *base)
{
	const Operator *next = base->next;
	bool due = (next->methods->repeats_rows != NULL && next->methods->repeats_rows(next)) ||
			   has_changes((Periodic *) base);

	return due && base->dataflow->clock != TIME_MIN ? base->dataflow->clock : TIME_MAX;
}

static void
encode_change(void *owner, void *payload, StringInfo out)
{
	bytes_put_int(out, ((const Change *) payload)->weight);
	bytes_put_int(out, ((const Change *) payload)->replayed);
}

static void
decode_change(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	((Change *) payload)->weight = bytes_get_int(in);
	((Change *) payload)->replayed = bytes_get_int(in);
}

static const PayloadMethods change_methods = {.encode = encode_change, .decode = decode_change};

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

	self->changes =
		state_create(node->columns, MATCH_IDENTICAL, sizeof(Change), &change_methods, NULL, false);
	self->changes->keeps_past_sections = true;
	operator_keep(&self->base, self->changes, 0, NO_INPUT);
	self->advanced = NO_WATERMARK;
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
