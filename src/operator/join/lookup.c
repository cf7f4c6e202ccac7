/*
 * lookup.c
 *	  Joining each row with tables, functions and subqueries, as they are now.
 *
 * The executor does the join for a whole batch, with the tables' own indexes or with automatic
 * ones: see expr/subquery.c.  Rows that agree in the columns of SubqueryNode.deciding get the
 * same results, so only the first of them is sent.  Each result takes its weight and its event
 * from the row that it came from.  If the batch fails it is halved, until the rows at fault are
 * alone.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "dataflow/pinned.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/subquery.h"
#include "state/queue.h"

typedef struct Lookup
{
	Operator base;
	Subquery subquery;
	HeldShape *shape; /* of the results */
	State *probes;	  /* empty between batches */
	Batch *output;

	PinnedResults *pinned;	 /* NULL unless the plan remembers */
	StringInfoData *encoded; /* for that, by row of the batch in hand: its results */

	uint64 step; /* in which is_volatile was last set */
	bool is_volatile;
} Lookup;

/* The rows of a batch that are alike */
typedef struct Probe
{
	int count;
	List *results; /* Helds, if there are several rows */
} Probe;

/* Part of a batch */
typedef struct Attempt
{
	SubqueryRun run; /* first, so that an Attempt can be run */
	Lookup *lookup;
	const Batch *batch;
	int first;
	int count;
	bool failed;
	bool blameless; /* it failed in building an automatic index */
	Probe **probes; /* for each row of the batch; NULL if each stands for itself */
	int *sent;		/* the rows that the executor gets */
	int nsent;
} Attempt;

static void
attempt_failed(void *arg, int unused, const ErrorData *error)
{
	Attempt *attempt = arg;

	attempt->failed = true;
	attempt->blameless = subquery_forgo_indexes(&attempt->lookup->subquery);
	if (attempt->count == 1 && !attempt->blameless)
		reject_row(&attempt->lookup->base, attempt->batch, attempt->first, error);
}

static void
add_result(Lookup *self, const Batch *batch, int row, const Held *result)
{
	const List *passed = self->subquery.node->passed;
	const bool *nulls = held_nulls(self->shape, result);
	Batch *output = self->output;

	for (int i = 0; i < list_length(passed); i++)
	{
		int source = list_nth_int(passed, i);

		output->values[i][output->nrows] =
			source >= 0 ? batch->values[source][row] : result->values[i];
		output->nulls[i][output->nrows] = source >= 0 ? batch->nulls[source][row] : nulls[i];
	}
	if (self->pinned != NULL)
	{
		batch_get_row(output, output->nrows, self->shape->ncolumns, self->shape->values,
					  self->shape->nulls);
		row_encode(self->shape->codec, self->shape->values, self->shape->nulls,
				   &self->encoded[row]);
	}
	if (output->events != NULL)
		output->events[output->nrows] = batch->events[row];
	output->weights[output->nrows++] = batch->weights[row];
	operator_emit_if_full(&self->base, output);
}

/* The results come in the order of their rows. */
static void
emit_results(Lookup *self, Attempt *attempt)
{
	MemoryContext copies =
		AllocSetContextCreate(CurrentMemoryContext, "stream lookup", ALLOCSET_DEFAULT_SIZES);
	const TupleTableSlot *slot = attempt->run.result;
	const Batch *batch = attempt->batch;
	bool more = subquery_next(&attempt->run);
	ListCell *cell;

	self->output->section = batch->section;
	self->output->is_pane = batch->is_pane;
	for (int row = attempt->first; row < attempt->first + attempt->count; row++)
	{
		Probe *probe = attempt->probes != NULL ? attempt->probes[row] : NULL;
		bool shared = probe != NULL && probe->count > 1;

		foreach(cell, shared ? probe->results : NIL)
			add_result(self, batch, row, lfirst(cell));
		for (; more && DatumGetInt32(slot->tts_values[self->shape->ncolumns]) == row;
			 more = subquery_next(&attempt->run))
		{
			Held *result;

			if (self->output->nrows == 0)
				MemoryContextReset(copies);
			result = held_create(self->shape, slot->tts_values, slot->tts_isnull, 0,
								 shared ? CurrentMemoryContext : copies);
			if (shared)
				probe->results = lappend(probe->results, result);
			add_result(self, batch, row, result);
		}
	}
	operator_emit_rest(&self->base, self->output);
	MemoryContextDelete(copies);
}

static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	const Attempt *attempt = arg;
	int ncolumns = attempt->lookup->base.node->input->columns->natts;
	int row = attempt->sent[index];

	batch_get_row(attempt->batch, row, ncolumns, values, nulls);
	values[ncolumns] = Int32GetDatum(row);
	nulls[ncolumns] = false;
}

static void
choose_rows(Attempt *attempt)
{
	attempt->sent = palloc(attempt->count * sizeof(int));
	for (int row = attempt->first; row < attempt->first + attempt->count; row++)
		if (attempt->probes == NULL || attempt->probes[row]->count++ == 0)
			attempt->sent[attempt->nsent++] = row;
}

/*
 * Look up part of a batch.  Results that rows share are kept in memory, so if the results
 * outgrow work_mem we start again in halves and without sharing.  We do the same after a
 * failure, to find the rows at fault.
 */
static void
look_up(Lookup *self, const Batch *batch, int first, int count, Probe **probes)
{
	Attempt attempt = {
		.lookup = self, .batch = batch, .first = first, .count = count, .probes = probes};
	InputRows input = {0, fetch_row, &attempt};
	bool too_many;

	choose_rows(&attempt);
	input.count = attempt.nsent;
	attempt.run = subquery_begin(&self->subquery, self->base.dataflow->step, &input);
	attempt_rows(1, subquery_execute, attempt_failed, &attempt);
	too_many = attempt.nsent < count && !tuplestore_in_memory(attempt.run.output);
	if (!attempt.failed && !too_many)
		emit_results(self, &attempt);
	subquery_end(&attempt.run);

	if (attempt.blameless)
		look_up(self, batch, first, count, NULL);
	else if ((attempt.failed || too_many) && count > 1)
	{
		look_up(self, batch, first, count / 2, NULL);
		look_up(self, batch, first + count / 2, count - count / 2, NULL);
	}
}

/*
 * Rows of a volatile query must not share results.  Ask in each step, because a function may
 * be replaced after the view is created, and a table may get a policy.
 */
static bool
is_volatile(Lookup *self)
{
	if (self->step != self->base.dataflow->step)
	{
		self->is_volatile =
			contain_volatile_functions((Node *) subquery_rewrite(self->subquery.node, NULL));
		self->step = self->base.dataflow->step;
	}
	return self->is_volatile;
}

static void
lookup_push(Operator *base, const Batch *batch)
{
	Lookup *self = (Lookup *) base;
	const SubqueryNode *plan = self->subquery.node;
	StateEntry *entries[BATCH_ROWS];
	Probe *probes[BATCH_ROWS];

	if (batch->nrows == 1 || is_volatile(self))
	{
		look_up(self, batch, 0, batch->nrows, NULL);
		return;
	}
	state_touch_columns(state_table(self->probes, NO_SECTION, true), batch->values, batch->nulls,
						plan->deciding, batch->nrows, entries);
	for (int row = 0; row < batch->nrows; row++)
		probes[row] = state_payload(self->probes, entries[row]);
	look_up(self, batch, 0, batch->nrows, probes);
	state_drop_tables(self->probes, NO_SECTION);
}

/* Look up the rows of a batch that are added, and pin their results. */
static void
pin_additions(Lookup *self, const Batch *batch)
{
	int ncolumns = self->base.node->input->columns->natts;
	Batch *added = batch_create_full(ncolumns);
	Datum *values = palloc(ncolumns * sizeof(Datum));
	bool *nulls = palloc(ncolumns * sizeof(bool));

	self->encoded = palloc(batch->nrows * sizeof(StringInfoData));
	for (int row = 0; row < batch->nrows; row++)
		if (batch->weights[row] > 0)
		{
			initStringInfo(&self->encoded[added->nrows]);
			batch_get_row(batch, row, ncolumns, values, nulls);
			batch_append(added, ncolumns, values, nulls, 1);
		}
	if (added->nrows > 0)
		lookup_push(&self->base, added);
	for (int row = 0, next = 0; row<batch->nrows; next += batch->weights[row++]> 0)
		if (batch->weights[row] > 0)
			pinned_note_encoded(self->pinned, row, self->encoded[next].data,
								self->encoded[next].len);
}

/* A row that leaves takes back the results that it got, whatever the tables now have. */
static void
pinning_push(Operator *base, const Batch *batch)
{
	Lookup *self = (Lookup *) base;
	const HeldShape *shape = self->shape;
	ByteReader in;

	pinned_begin(self->pinned, batch);
	pin_additions(self, batch);
	for (int row = 0; row < batch->nrows; row++)
	{
		if (batch->weights[row] > 0 || pinned_recall_encoded(self->pinned, row, &in) != RECALL_ROW)
			continue;
		while (!bytes_done(&in))
		{
			row_decode(shape->codec, &in, shape->values, shape->nulls);
			operator_emit_copies(base, self->output, shape->values, shape->nulls, -1);
		}
	}
	operator_emit_rest(base, self->output);
	pinned_end(self->pinned, batch);
}

static const OperatorMethods lookup_methods = {.push = lookup_push};
static const OperatorMethods pinning_methods = {.push = pinning_push};

Operator *
lookup_create(Dataflow *dataflow, const PlanNode *node)
{
	bool remembers = ((const SubqueryNode *) node)->remembers;
	Lookup *self = (Lookup *) operator_create(
		dataflow, node, remembers ? &pinning_methods : &lookup_methods, sizeof(Lookup));

	self->subquery = (Subquery){(const SubqueryNode *) node, dataflow->plan->view->table};
	self->shape = held_shape(node->columns);
	self->probes =
		state_create(key_select_columns(node->input->columns, self->subquery.node->deciding),
					 MATCH_IDENTICAL, sizeof(Probe), NULL, NULL, false);
	self->output = batch_create_full(node->columns->natts);
	if (remembers)
		self->pinned = pinned_create(&self->base);
	if (node->has_events)
		self->output->events = palloc(BATCH_ROWS * sizeof(Event *));
	return &self->base;
}
