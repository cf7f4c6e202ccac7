/*
 * lookup.c
 *	  Joining each row with tables, functions and subqueries.
 *
 * The executor does the join for a whole batch, with the tables' own indexes or with automatic
 * ones: see expr/subquery.c.  Rows that agree in the columns of SubqueryNode.deciding get the
 * same results, so only the first of them is sent.  Each result takes its weight and its event
 * from the row that it came from.  If the batch fails it is halved, until the rows at fault are
 * alone.
 *
 * Captured tables are read as they were at each row's place in the order, and an event whose key
 * has no row may wait for one.  lookup/README.md explains both.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "dataflow/lookup_input.h"
#include "dataflow/pinned.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/subquery.h"
#include "state/held.h"

/* The lookup's query, or the one that finds its misses, with the overlays or without */
typedef struct Variant
{
	Subquery subquery;
	uint64 number; /* of the LookupStep that its query is from, */
	int nbuilt;	   /* and Past.nbuilt at that time */
} Variant;

typedef struct Lookup
{
	LookupInput input;
	const SubqueryNode *plan;
	Variant variants[2][2]; /* by whether it finds misses, and whether it has overlays */
	HeldShape *shape;		/* of the results */
	State *probes;			/* empty between batches */
	Batch *output;

	PinnedResults *pinned;	 /* NULL unless the plan remembers */
	StringInfoData *encoded; /* for that, by row of the batch in hand: its results */

	uint64 step; /* in which is_volatile was last set */
	bool is_volatile;
} Lookup;

/* What became of a row */
typedef struct Outcome
{
	bool is_answered; /* it has had a result, or has been rejected */
	bool has_missed;
	uint32 hashes[MAX_WAKE_KEYS];
} Outcome;

/* Running a Variant over a batch */
typedef struct Task
{
	Lookup *lookup;
	Subquery *subquery;
	bool finds_misses;
	const Batch *batch;
	Outcome *outcomes; /* by row */
} Task;

/* The rows of a batch that are alike */
typedef struct Probe
{
	int count;
	int first;
	List *results; /* Helds, if there are several rows */
} Probe;

/* Part of a batch */
typedef struct Attempt
{
	SubqueryRun run; /* first, so that an Attempt can be run */
	const Task *task;
	int first;
	int count;
	bool failed;
	bool blameless; /* it failed in building an automatic index */
	Probe **probes; /* for each row of the batch; NULL if each stands for itself */
	int *sent;		/* the rows that the executor gets */
	int nsent;
} Attempt;

/* An event on which the search for misses fails just does not wait. */
static void
attempt_failed(void *arg, int unused, const ErrorData *error)
{
	Attempt *attempt = arg;
	const Task *task = attempt->task;

	attempt->failed = true;
	attempt->blameless = subquery_forgo_indexes(task->subquery);
	if (attempt->count > 1 || attempt->blameless || task->finds_misses)
		return;
	reject_row(&task->lookup->input.base, task->batch, attempt->first, error);
	task->outcomes[attempt->first].is_answered = true;
}

static void
add_result(Lookup *self, const Batch *batch, int row, const Held *result)
{
	const List *passed = self->plan->passed;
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

		/* A result without columns encodes as nothing, so pinning_push() could not count it. */
		if (self->shape->ncolumns == 0)
			appendStringInfoChar(&self->encoded[row], 0);
	}
	if (output->events != NULL)
		output->events[output->nrows] = batch->events[row];
	output->weights[output->nrows++] = batch->weights[row];
	operator_emit_if_full(&self->input.base, output);
}

/* The results come in the order of their rows. */
static void
emit_results(Lookup *self, Attempt *attempt)
{
	MemoryContext copies =
		AllocSetContextCreate(CurrentMemoryContext, "stream lookup", ALLOCSET_DEFAULT_SIZES);
	const TupleTableSlot *slot = attempt->run.result;
	const Batch *batch = attempt->task->batch;
	bool more = subquery_next(&attempt->run);
	ListCell *cell;

	self->output->section = batch->section;
	self->output->is_pane = batch->is_pane;
	for (int row = attempt->first; row < attempt->first + attempt->count; row++)
	{
		Probe *probe = attempt->probes != NULL ? attempt->probes[row] : NULL;
		bool shared = probe != NULL && probe->count > 1;
		bool *is_answered = &attempt->task->outcomes[row].is_answered;

		*is_answered = shared && probe->results != NIL;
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
			*is_answered = true;
		}
	}
	operator_emit_rest(&self->input.base, self->output);
	MemoryContextDelete(copies);
}

static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	const Attempt *attempt = arg;
	int ncolumns = attempt->task->lookup->input.base.node->input->columns->natts;
	int row = attempt->sent[index];

	batch_get_row(attempt->task->batch, row, ncolumns, values, nulls);
	values[ncolumns] = Int32GetDatum(row);
	nulls[ncolumns] = false;
}

/* The results are those of MissPlan.query, in any order. */
static void
note_misses(Attempt *attempt)
{
	const TupleTableSlot *slot = attempt->run.result;
	Outcome *outcomes = attempt->task->outcomes;

	while (subquery_next(&attempt->run))
	{
		Outcome *outcome = &outcomes[DatumGetInt32(slot->tts_values[0])];

		outcome->has_missed = true;
		for (int i = 1; i < slot->tts_nvalid; i++)
			outcome->hashes[i - 1] = slot->tts_isnull[i] ? 1 : DatumGetUInt32(slot->tts_values[i]);
	}
	for (int row = attempt->first; attempt->probes != NULL && row < attempt->first + attempt->count;
		 row++)
		if (!outcomes[row].is_answered)
			outcomes[row] = outcomes[attempt->probes[row]->first];
}

static void
choose_rows(Attempt *attempt)
{
	attempt->sent = palloc(attempt->count * sizeof(int));
	for (int row = attempt->first; row < attempt->first + attempt->count; row++)
	{
		Probe *probe = attempt->probes != NULL ? attempt->probes[row] : NULL;

		if (attempt->task->outcomes[row].is_answered || (probe != NULL && probe->count++ > 0))
			continue;
		attempt->sent[attempt->nsent++] = row;
		if (probe != NULL)
			probe->first = row;
	}
}

/*
 * Run a task over part of its batch.  Results that rows share are kept in memory, so if the results
 * outgrow work_mem we start again in halves and without sharing.  We do the same after a
 * failure, to find the rows at fault.
 */
static void
run_part(const Task *task, int first, int count, Probe **probes)
{
	Attempt attempt = {.task = task, .first = first, .count = count, .probes = probes};
	const Past *past = task->lookup->input.now.past;
	InputRows input = {0, fetch_row, &attempt};
	bool too_many;

	choose_rows(&attempt);
	if ((input.count = attempt.nsent) == 0)
		return;
	attempt.run = subquery_begin(task->subquery, task->lookup->input.base.dataflow->step, &input);
	if (past != NULL && attempt.run.is_replanned)
		past_check_members(past);
	if (past != NULL)
		past_enter(past);
	attempt_rows(1, subquery_execute, attempt_failed, &attempt);
	if (past != NULL)
		PopActiveSnapshot();
	too_many =
		!task->finds_misses && attempt.nsent < count && !tuplestore_in_memory(attempt.run.output);
	if (!attempt.failed && task->finds_misses)
		note_misses(&attempt);
	else if (!attempt.failed && !too_many)
		emit_results(task->lookup, &attempt);
	subquery_end(&attempt.run);

	if (attempt.blameless)
		run_part(task, first, count, NULL);
	else if ((attempt.failed || too_many) && count > 1)
	{
		run_part(task, first, count / 2, NULL);
		run_part(task, first + count / 2, count - count / 2, NULL);
	}
}

/*
 * Rows of a volatile query must not share results.  Ask in each step, because a function may
 * be replaced after the view is created, and a table may get a policy.
 */
static bool
is_volatile(Lookup *self)
{
	if (self->step != self->input.now.step)
	{
		self->is_volatile = contain_volatile_functions((Node *) self->input.now.query);
		self->step = self->input.now.step;
	}
	return self->is_volatile;
}

/* Move the overlays to a place from past_settle(), and return the query to run there. */
static Subquery *
choose_variant(Lookup *self, bool finds_misses, TimestampTz place)
{
	const LookupStep *now = &self->input.now;
	bool has_overlays = now->past != NULL && past_move(now->past, place);
	Variant *variant = &self->variants[finds_misses][has_overlays];
	Query *query = finds_misses ? now->miss->query : now->query;

	if (variant->number == now->number && (!has_overlays || variant->nbuilt == now->past->nbuilt))
		return &variant->subquery;
	if (has_overlays)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(now->query));

		past_substitute(now->past, query = copyObject(query));
		variant->nbuilt = now->past->nbuilt;
		MemoryContextSwitchTo(caller);
	}
	variant->number = now->number;
	subquery_use(&variant->subquery, query, has_overlays ? now->past->overlays : NIL);
	return &variant->subquery;
}

static void
run_task(Lookup *self, bool finds_misses, const Batch *batch, TimestampTz place, Outcome *outcomes)
{
	Task task = {self, choose_variant(self, finds_misses, place), finds_misses, batch, outcomes};
	StateEntry *entries[BATCH_ROWS];
	Probe *probes[BATCH_ROWS];

	if (batch->nrows == 1 || is_volatile(self))
	{
		run_part(&task, 0, batch->nrows, NULL);
		return;
	}
	state_touch_columns(state_table(self->probes, NO_SECTION, true), batch->values, batch->nulls,
						self->plan->deciding, batch->nrows, entries);
	for (int row = 0; row < batch->nrows; row++)
		probes[row] = state_payload(self->probes, entries[row]);
	run_part(&task, 0, batch->nrows, probes);
	state_drop_tables(self->probes, NO_SECTION);
}

/* Look a batch up at one place, and emit its results.  Returns the Outcomes. */
static Outcome *
look_up(Lookup *self, const Batch *batch, TimestampTz place)
{
	Outcome *outcomes = palloc0(batch->nrows * sizeof(Outcome));
	int answered = 0;

	run_task(self, false, batch, place, outcomes);
	while (answered < batch->nrows && outcomes[answered].is_answered)
		answered++;
	if (answered < batch->nrows && lookup_input_misses(&self->input) != NULL)
		run_task(self, true, batch, place, outcomes);
	return outcomes;
}

/* Look the rows that have missed up once more, at a later place. */
static void
look_up_again(Lookup *self, const Batch *batch, TimestampTz place, Outcome *outcomes)
{
	const Outcome *second;
	int count = 0;

	for (int first = 0; first < batch->nrows; first += Max(count, 1))
	{
		int ncolumns = self->plan->node.input->columns->natts;
		Batch missed;

		for (count = 0; first + count < batch->nrows && outcomes[first + count].has_missed;)
			count++;
		if (count == 0)
			continue;
		missed = (Batch){.values = palloc(ncolumns * sizeof(Datum *)),
						 .nulls = palloc(ncolumns * sizeof(bool *))};
		batch_slice(batch, ncolumns, first, count, &missed);
		second = look_up(self, &missed, place);
		memcpy(outcomes + first, second, count * sizeof(Outcome));
	}
}

/* A HOP may push an event once for each of its windows.  The last stands for them all. */
static bool
stands_for_event(const Window *window, const Batch *batch, int row)
{
	return batch->weights[row] > 0 &&
		   (window->plan->kind != WINDOW_HOP || batch->is_pane ||
			batch->section == hop_last_end(window->plan, batch->events[row]->at.time));
}

/* A row that is no event cannot be read again, and so gives up at once. */
static void
count_misses(const Dataflow *dataflow, const Batch *batch, const Outcome *outcomes)
{
	for (int row = 0; row < batch->nrows && !dataflow->replaying; row++)
		dataflow->tally->unmatched += outcomes[row].has_missed && batch->weights[row] > 0;
}

static void
note_outcomes(Lookup *self, const Batch *batch, const Outcome *outcomes)
{
	bool repeats_events = !self->plan->node.input->positioned;

	for (int row = 0; row < batch->nrows; row++)
	{
		if ((!outcomes[row].has_missed && !(repeats_events && outcomes[row].is_answered)) ||
			!stands_for_event(self->input.window, batch, row))
			continue;
		if (outcomes[row].has_missed)
			unmatched_add(&self->input, batch->events[row], outcomes[row].hashes);
		else
			unmatched_note_result(&self->input, batch->events[row]);
	}
}

/*
 * An event's place, and that of its second try if it misses there.  They differ if the event has
 * waited for the clock, and so could not be woken by the changes that the view took meanwhile.
 */
static void
find_places(Lookup *self, const Event *event, TimestampTz *places)
{
	const Dataflow *dataflow = self->input.base.dataflow;
	int64 wait = viewdef_lookup_wait(dataflow->plan->view);
	Past *past = self->input.now.past;
	TimestampTz place;

	places[0] = places[1] = TIME_MAX;
	if (lookup_input_is_fresh(&self->input, event))
		return;
	place = lookup_input_arrival(&self->input, event);
	place = Max(place, dataflow->filled_at);
	places[0] = places[1] = past_settle(past, place, dataflow->place);
	if (wait > 0 && place < dataflow->place)
		places[1] =
			past_settle(past, Min(time_add(place, wait - 1), dataflow->place), dataflow->place);
}

/* Set the places of a batch's row, and return how many rows from that one on have the same. */
static int
measure_run(Lookup *self, const Batch *batch, int first, TimestampTz *places)
{
	const Dataflow *dataflow = self->input.base.dataflow;
	const Window *window = self->input.window;
	Past *past = self->input.now.past;
	TimestampTz next[2];
	int end = first + 1;

	if (past == NULL || window == NULL || dataflow->retrying)
	{
		places[0] = places[1] =
			past != NULL ? past_settle(past, dataflow->place, dataflow->place) : TIME_MAX;
		return batch->nrows - first;
	}
	find_places(self, batch->events[first], places);
	for (; end < batch->nrows; end++)
	{
		if (lookup_input_came_together(&self->input, batch->events[end - 1], batch->events[end]))
			continue;
		find_places(self, batch->events[end], next);
		if (next[0] != places[0] || next[1] != places[1])
			break;
	}
	return end - first;
}

static void
lookup_push(Operator *base, const Batch *batch)
{
	Lookup *self = (Lookup *) base;
	int ncolumns = base->node->input->columns->natts;
	Batch run = {.values = palloc(ncolumns * sizeof(Datum *)),
				 .nulls = palloc(ncolumns * sizeof(bool *))};

	lookup_input_step(&self->input);
	for (int first = 0; first < batch->nrows; first += run.nrows)
	{
		TimestampTz places[2];
		Outcome *outcomes;

		batch_slice(batch, ncolumns, first, measure_run(self, batch, first, places), &run);
		outcomes = look_up(self, &run, places[0]);
		if (places[1] != places[0])
			look_up_again(self, &run, places[1], outcomes);
		if (self->input.unmatched != NULL)
			note_outcomes(self, &run, outcomes);
		else if (self->input.now.miss != NULL)
			count_misses(base->dataflow, &run, outcomes);
	}
}

/* Look up the rows of a batch that are added, and pin their results. */
static void
pin_additions(Lookup *self, const Batch *batch)
{
	int ncolumns = self->input.base.node->input->columns->natts;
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
		lookup_push(&self->input.base, added);
	for (int row = 0, next = 0; row < batch->nrows; row++)
		if (batch->weights[row] > 0)
		{
			const StringInfoData *results = &self->encoded[next++];

			pinned_note_encoded(self->pinned, row, results->data, results->len);
		}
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
			if (shape->ncolumns == 0)
				bytes_take(&in, 1);
			operator_emit_copies(base, self->output, shape->values, shape->nulls, -1);
		}
	}
	operator_emit_rest(base, self->output);
	pinned_end(self->pinned, batch);
}

static const OperatorMethods lookup_methods = {.push = lookup_push};
static const OperatorMethods pinning_methods = {.push = pinning_push};
static const OperatorMethods waiting_methods = {
	.push = lookup_push, .wall_tick = unmatched_give_up, .wall_due = unmatched_due};

Operator *
lookup_create(Dataflow *dataflow, const PlanNode *node)
{
	bool remembers = ((const SubqueryNode *) node)->remembers;
	bool is_exact = lookup_input_is_exact(dataflow, node);
	Lookup *self = (Lookup *) operator_create(dataflow, node,
											  remembers	 ? &pinning_methods
											  : is_exact ? &waiting_methods
														 : &lookup_methods,
											  sizeof(Lookup));

	self->plan = (const SubqueryNode *) node;
	for (int i = 0; i < 4; i++)
		self->variants[i / 2][i % 2].subquery = (Subquery){self->plan, dataflow->plan->view->table};
	if (is_exact)
		lookup_input_init(&self->input);
	self->shape = held_shape(node->columns);
	self->probes = state_create(key_select_columns(node->input->columns, self->plan->deciding),
								MATCH_IDENTICAL, sizeof(Probe), NULL, NULL, false);
	self->output = batch_create_full(node->columns->natts);
	if (remembers)
		self->pinned = pinned_create(&self->input.base);
	if (node->has_events)
		self->output->events = palloc(BATCH_ROWS * sizeof(Event *));
	return &self->input.base;
}
