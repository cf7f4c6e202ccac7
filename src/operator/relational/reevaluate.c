/*
 * reevaluate.c
 *	  Any query at all: run it again over the whole of its inputs, and emit what differs.
 *
 * While the query fails on its input, it keeps its last result, and stream.health says so.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/bag.h"
#include "dataflow/problem.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/subquery.h"
#include "plan/temporal.h"
#include "state/cache.h"

typedef struct Reevaluate
{
	Operator base;
	Subquery subquery;
	Bag **inputs;
	bool current;	 /* the result is that of the present input */
	bool forgotten;	 /* a replay has made the operators above forget the last result */
	InputRows *rows; /* by input, during a run */
	State *shown;	 /* the last result, with each row's copies */
	State *fresh;	 /* the new one, during a run */
	State *failing;	 /* has an entry, with no keys, while the query fails */
	Batch *output;
} Reevaluate;

typedef struct Attempt
{
	SubqueryRun run; /* first, so that an Attempt can be run */
	Reevaluate *self;
	bool failed;
} Attempt;

static StateTable *
table_of(State *state)
{
	return state_table(state, NO_SECTION, true);
}

static bool
is_failing(const Reevaluate *self)
{
	return state_find(table_of(self->failing), NULL, NULL) != NULL;
}

static void
attempt_failed(void *arg, int unused, const ErrorData *error)
{
	Attempt *attempt = arg;

	attempt->failed = true;
	if (is_failing(attempt->self))
		return;
	reject_group(attempt->self->base.dataflow, CreateTemplateTupleDesc(0), NULL, NULL, error);
	dataflow_set_problem(attempt->self->base.dataflow, PROBLEM_STALE_RESULT, error->message);
}

/* The query computes again.  The view's problem is over, unless another of its queries fails. */
static void
recover(Reevaluate *self)
{
	ListCell *cell;

	state_drop_tables(self->failing, NO_SECTION);
	foreach(cell, self->base.dataflow->operators)
		if (((const Operator *) lfirst(cell))->methods == self->base.methods &&
			is_failing(lfirst(cell)))
			return;
	dataflow_set_problem(self->base.dataflow, PROBLEM_STALE_RESULT, NULL);
}

/* Emit the whole of the last result again. */
static void
emit_shown(Reevaluate *self)
{
	State *shown = self->shown;
	StateCursor cursor;

	for (state_open_scan(&cursor, shown, TIME_MIN, NO_SECTION);
		 operator_next(&self->base, &cursor);)
	{
		for (int i = 0; i < cursor.count; i++)
			operator_emit_copies(&self->base, self->output, state_keys(shown, cursor.entries[i]),
								 cursor.entries[i]->nulls,
								 *(int64 *) state_payload(shown, cursor.entries[i]));
		operator_emit_rest(&self->base, self->output);
	}
}

/* Emit what each row of "more" has over its copies in "fewer", with a sign. */
static void
emit_surplus(Reevaluate *self, State *more, State *fewer, int sign)
{
	StateTable *shown = table_of(self->shown);
	StateCursor cursor;

	for (state_open_scan(&cursor, more, TIME_MIN, NO_SECTION); operator_next(&self->base, &cursor);)
	{
		List *emptied = NIL;
		ListCell *cell;

		for (int i = 0; i < cursor.count; i++)
		{
			StateEntry *entry = cursor.entries[i];
			const Datum *keys = state_keys(more, entry);
			const StateEntry *other = state_find(table_of(fewer), keys, entry->nulls);
			int64 surplus = *(int64 *) state_payload(more, entry) -
							(other != NULL ? *(int64 *) state_payload(fewer, other) : 0);

			if (surplus <= 0)
				continue;
			operator_emit_copies(&self->base, self->output, keys, entry->nulls, sign * surplus);
			if ((*(int64 *) state_payload(self->shown,
										  state_touch_row(shown, keys, entry->nulls)) +=
				 sign * surplus) == 0)
				emptied = lappend(emptied, entry);
		}
		operator_emit_rest(&self->base, self->output);
		foreach(cell, emptied)
			state_remove(shown, lfirst(cell));
	}
}

/* Count the query's rows in self->fresh.  Returns false if it fails. */
static bool
run_query(Reevaluate *self)
{
	Operator *base = &self->base;
	MemoryContext garbage;
	Attempt attempt = {.self = self};

	for (int i = 0; i < list_length(base->node->inputs); i++)
		self->rows[i] = bag_begin_rows(self->inputs[i]);
	attempt.run = subquery_begin(&self->subquery, base->dataflow->step, self->rows);
	attempt_rows(1, subquery_execute, attempt_failed, &attempt);
	for (int i = 0; i < list_length(base->node->inputs); i++)
		bag_end_rows(self->inputs[i]);
	garbage = AllocSetContextCreate(base->scratch, "stream result", ALLOCSET_DEFAULT_SIZES);
	while (!attempt.failed && subquery_next(&attempt.run))
	{
		const TupleTableSlot *row = attempt.run.result;

		MemoryContextSwitchTo(garbage);
		(*(int64 *) state_payload(
			self->fresh,
			state_touch_row(table_of(self->fresh), row->tts_values, row->tts_isnull)))++;
		MemoryContextSwitchTo(base->scratch);
		MemoryContextReset(garbage);
		if (cache_is_due(table_of(self->fresh)))
			operator_make_room(base);
	}
	subquery_end(&attempt.run);
	if (attempt.failed && !is_failing(self))
		state_touch_row(table_of(self->failing), NULL, NULL);
	else if (!attempt.failed && is_failing(self))
		recover(self);
	return !attempt.failed;
}

static void
reevaluate_flush(Operator *base)
{
	Reevaluate *self = (Reevaluate *) base;
	Dataflow *dataflow = base->dataflow;

	if (self->current)
		return;

	/* A query that reads the time runs at the next period anyway, and nothing shows until then. */
	if (!dataflow->releasing && !dataflow->replaying && period_is_input(dataflow->plan, base->node))
	{
		dataflow->withholding = true;
		return;
	}
	self->current = true;
	if (run_query(self))
	{
		if (self->forgotten)
			state_drop_tables(self->shown, NO_SECTION);
		emit_surplus(self, self->shown, self->fresh, -1);
		emit_surplus(self, self->fresh, self->shown, 1);
		state_drop_tables(self->fresh, NO_SECTION);
	}
	else if (self->forgotten)
		emit_shown(self);
	self->forgotten = false;

	/* A constant is evaluated once, and need not be remembered. */
	if (base->node->inputs == NIL)
	{
		state_drop_tables(self->shown, NO_SECTION);
		state_drop_tables(self->failing, NO_SECTION);
	}
}

static void
reevaluate_push(Operator *base, const Batch *batch)
{
	bag_apply(((Reevaluate *) base)->inputs[base->sender], batch);
	((Reevaluate *) base)->current = false;
}

static void
reevaluate_replay(Operator *base)
{
	((Reevaluate *) base)->forgotten = true;
	((Reevaluate *) base)->current = false;
}

/* A State of counts, which is stored as a part if there is one and the node has inputs */
static State *
create_counts(Operator *base, TupleDesc keys, int part)
{
	State *state =
		state_create(keys, MATCH_IDENTICAL, sizeof(int64), &state_count_methods, NULL, false);

	if (part >= 0 && base->node->inputs != NIL)
		operator_keep(base, state, part, NO_INPUT);
	else
		operator_spill(base, state);
	return state;
}

Operator *
reevaluate_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {
		.push = reevaluate_push, .flush = reevaluate_flush, .replay = reevaluate_replay};
	Reevaluate *self = (Reevaluate *) operator_create(dataflow, node, &methods, sizeof(Reevaluate));
	int ninputs = list_length(node->inputs);

	self->subquery = (Subquery){(const SubqueryNode *) node, dataflow->plan->view->table};

	/* One that waits for the next period may have been stored with changes to its inputs. */
	self->current = dataflow->resumes && !period_is_input(dataflow->plan, node);
	self->inputs = palloc(ninputs * sizeof(Bag *));
	self->rows = palloc(ninputs * sizeof(InputRows));
	for (int i = 0; i < ninputs; i++)
		self->inputs[i] = bag_create(&self->base, i);
	self->shown = create_counts(&self->base, node->columns, ninputs);
	self->failing = create_counts(&self->base, CreateTemplateTupleDesc(0), ninputs + 1);
	self->fresh = create_counts(&self->base, node->columns, -1);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
