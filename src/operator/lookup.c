/*
 * lookup.c
 *	  Joining each row with tables, functions and subqueries, as they are now.
 *
 * The executor does the join for a whole batch, with the tables' own indexes.
 * Each result takes its weight and its event from the row that it came from.
 * If the batch fails it is halved, until the rows at fault are alone.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "operator/attempt.h"
#include "operator/reject.h"
#include "operator/subquery.h"

typedef struct Lookup
{
	Operator base;
	Subquery subquery;
	KeyColumn *types; /* of the results */
	Batch *output;
} Lookup;

/* Part of a batch */
typedef struct Attempt
{
	SubqueryRun run; /* first, so that an Attempt can be run */
	Lookup *lookup;
	const Batch *batch;
	int first;
	int count;
	bool failed;
} Attempt;

static void
attempt_failed(void *arg, int unused, const ErrorData *error)
{
	Attempt *attempt = arg;

	attempt->failed = true;
	if (attempt->count == 1)
		reject_row(&attempt->lookup->base, attempt->batch, attempt->first, error);
}

static void
emit_results(Lookup *self, const Batch *batch, SubqueryRun *run)
{
	MemoryContext copies =
		AllocSetContextCreate(CurrentMemoryContext, "stream lookup", ALLOCSET_DEFAULT_SIZES);
	int ncolumns = self->base.node->columns->natts;
	TupleTableSlot *result = run->result;
	Batch *output = self->output;

	output->section = batch->section;
	output->is_pane = batch->is_pane;
	while (subquery_next(run))
	{
		int origin = DatumGetInt32(result->tts_values[ncolumns]);

		for (int i = 0; i < ncolumns; i++)
			if (!result->tts_isnull[i])
				result->tts_values[i] = key_copy(&self->types[i], result->tts_values[i], copies);
		if (output->events != NULL)
			output->events[output->nrows] = batch->events[origin];
		batch_append(output, ncolumns, result->tts_values, result->tts_isnull,
					 batch->weights[origin]);
		if (output->nrows == BATCH_ROWS)
		{
			operator_emit_rest(&self->base, output);
			MemoryContextReset(copies);
		}
	}
	operator_emit_rest(&self->base, output);
	MemoryContextDelete(copies);
}

static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	const Attempt *attempt = arg;
	int ncolumns = attempt->lookup->base.node->input->columns->natts;
	int row = attempt->first + (int) index;

	batch_get_row(attempt->batch, row, ncolumns, values, nulls);
	values[ncolumns] = Int32GetDatum(row);
	nulls[ncolumns] = false;
}

/*
 * The planner prices one run, from a cold cache, and for that would rather scan
 * a table of some thousands of rows than probe its index.  But the plan runs for
 * batch after batch, and finds its pages in memory in whatever order it reads them.
 * A probe then takes as long as hashing four rows, where the planner reckons ten.
 */
static SubqueryRun
begin_run(Lookup *self, InputRows *input)
{
	double page_cost = random_page_cost;
	double tuple_cost = cpu_tuple_cost;
	SubqueryRun run;

	random_page_cost = Min(random_page_cost, seq_page_cost);
	cpu_tuple_cost *= 4;
	PG_TRY();
	{
		run = subquery_begin(&self->subquery, self->base.runtime, input);
	}
	PG_FINALLY();
	{
		random_page_cost = page_cost;
		cpu_tuple_cost = tuple_cost;
	}
	PG_END_TRY();
	return run;
}

static void
look_up(Lookup *self, const Batch *batch, int first, int count)
{
	Attempt attempt = {.lookup = self, .batch = batch, .first = first, .count = count};
	InputRows input = {count, fetch_row, &attempt};

	attempt.run = begin_run(self, &input);
	attempt_rows(1, subquery_execute, attempt_failed, &attempt);
	if (!attempt.failed)
		emit_results(self, batch, &attempt.run);
	subquery_end(&attempt.run);

	if (attempt.failed && count > 1)
	{
		look_up(self, batch, first, count / 2);
		look_up(self, batch, first + count / 2, count - count / 2);
	}
}

static void
lookup_push(Operator *base, const Batch *batch)
{
	look_up((Lookup *) base, batch, 0, batch->nrows);
}

static const OperatorMethods lookup_methods = {.push = lookup_push};

Operator *
lookup_create(Runtime *runtime, const PlanNode *node)
{
	Lookup *self = (Lookup *) operator_create(runtime, node, &lookup_methods, sizeof(Lookup));

	self->subquery.node = (const SubqueryNode *) node;
	self->types = key_columns(node->columns, MATCH_IDENTICAL);
	self->output = batch_create_full(node->columns->natts);
	if (node->has_events)
		self->output->events = palloc(BATCH_ROWS * sizeof(Event *));
	return &self->base;
}
