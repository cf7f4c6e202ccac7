/*
 * reevaluate.c
 *	  Any query at all: run it again over the whole of its inputs, and emit what differs.
 *
 * While the query fails on its input, it has no result.
 */
#include "postgres.h"

#include "dataflow/bag.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/subquery.h"

/* How often a row is in the last result and in the new one */
typedef struct Counts
{
	int64 before;
	int64 after;
} Counts;

typedef struct Reevaluate
{
	Operator base;
	Subquery subquery;
	Bag **inputs;
	bool current; /* the result is that of the present input */
	bool failing;
	State *result;
	StateTable *table;
	Batch *output;
} Reevaluate;

typedef struct Attempt
{
	SubqueryRun run; /* first, so that an Attempt can be run */
	Reevaluate *self;
	bool failed;
} Attempt;

static void
attempt_failed(void *arg, int unused, const ErrorData *error)
{
	Attempt *attempt = arg;

	attempt->failed = true;
	if (!attempt->self->failing)
		reject_group(attempt->self->base.dataflow, CreateTemplateTupleDesc(0), NULL, NULL, error);
}

static void
emit_difference(Reevaluate *self, const StateEntry *entry, int sign)
{
	const Counts *counts = state_payload(self->result, entry);

	if (sign * (counts->after - counts->before) > 0)
		operator_emit_copies(&self->base, self->output, state_keys(self->result, entry),
							 entry->nulls, counts->after - counts->before);
}

/* The rows of the new result are the changed entries, in its order. */
static void
emit_differences(Reevaluate *self)
{
	StateScan scan = {self->table};
	StateEntry *entry;

	while ((entry = state_scan_next(&scan)) != NULL)
		emit_difference(self, entry, -1);
	for (int64 i = 0; i < self->table->changed.count; i++)
		emit_difference(self, self->table->changed.items[i], 1);
	operator_emit_rest(&self->base, self->output);
	state_clear_changes(self->table);

	for (scan = (StateScan){self->table}; (entry = state_scan_next(&scan)) != NULL;)
	{
		Counts *counts = state_payload(self->result, entry);

		*counts = (Counts){counts->after, 0};
		if (counts->before == 0)
			state_remove(self->table, entry);
	}
}

static void
reevaluate_flush(Operator *base)
{
	Reevaluate *self = (Reevaluate *) base;
	Attempt attempt = {.self = self};
	InputRows *inputs;

	if (self->current)
		return;
	inputs = palloc(list_length(base->node->inputs) * sizeof(InputRows));
	for (int i = 0; i < list_length(base->node->inputs); i++)
		inputs[i] = bag_rows(self->inputs[i]);
	attempt.run = subquery_begin(&self->subquery, base->dataflow->step, inputs);
	attempt_rows(1, subquery_execute, attempt_failed, &attempt);
	while (!attempt.failed && subquery_next(&attempt.run))
		((Counts *) state_payload(self->result,
								  state_touch_row(self->table, attempt.run.result->tts_values,
												  attempt.run.result->tts_isnull)))
			->after++;
	subquery_end(&attempt.run);

	self->current = true;
	self->failing = attempt.failed;
	emit_differences(self);
}

static void
reevaluate_push(Operator *base, const Batch *batch)
{
	bag_apply(((Reevaluate *) base)->inputs[base->sender], batch);
	((Reevaluate *) base)->current = false;
}

static const OperatorMethods reevaluate_methods = {.push = reevaluate_push,
												   .flush = reevaluate_flush};

Operator *
reevaluate_create(Dataflow *dataflow, const PlanNode *node)
{
	Reevaluate *self =
		(Reevaluate *) operator_create(dataflow, node, &reevaluate_methods, sizeof(Reevaluate));

	self->subquery = (Subquery){(const SubqueryNode *) node, dataflow->plan->view->table};
	self->inputs = palloc(list_length(node->inputs) * sizeof(Bag *));
	for (int i = 0; i < list_length(node->inputs); i++)
		self->inputs[i] = bag_create(&self->base, i);
	self->result = state_create(node->columns, MATCH_IDENTICAL, sizeof(Counts), NULL, NULL, true);
	self->table = state_table(self->result, NO_SECTION, true);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
