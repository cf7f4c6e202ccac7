/*
 * temporal.c
 *	  Comparisons with now() and stream.now(): passing rows on, and replacing them as time passes.
 *
 * What a row gives at a time follows from the row and the time alone.  So the state has only the
 * rows whose outcome can still change, each with a timer for when it next does, and no outcomes.
 * A key is a row and then its section, and the payload is its count.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/date.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/prepare.h"
#include "plan/temporal.h"
#include "state/count.h"
#include "state/timer.h"

typedef struct Test
{
	const ClockTest *plan;

	/* For ClockTest.condition, in TopTransactionContext */
	ExprState *condition;
	ExprContext *context;

	/* The value of the first function at a time, which is the same for all the rows of a batch */
	TimestampTz time;
	int64 value;
} Test;

/* A row's bound in a test that is not stepped */
typedef struct RowBound
{
	int64 value;
	bool isnull;
} RowBound;

/* What a row gives at some time */
typedef struct Outcome
{
	bool passes;
	Datum *values; /* the output row */
	bool *nulls;
} Outcome;

typedef struct Temporal
{
	Operator base;
	const ClockTestNode *plan;
	const TimestampTz *clock; /* Dataflow.clock or Dataflow.wall */
	int ninputs;			  /* columns */
	int ntests;
	Test *tests;
	uint64 step;		   /* for which the conditions were prepared */
	MemoryContext results; /* of those */
	bool searches;		   /* some test is monotonic, and so may fail for a row */
	StateTable *table;

	const Batch *input;
	RowBound *bounds; /* by row of the input, and then by test */
	bool *failed;	  /* by row of the input */
	Datum *values;	  /* one key */
	bool *nulls;
	Outcome before;
	Outcome after;
	Batch *output;
} Temporal;

static void
prepare_conditions(Temporal *self)
{
	if (self->step == self->base.dataflow->step)
		return;
	for (Test *test = self->tests; test < self->tests + self->ntests; test++)
		if (test->plan->kind != TEST_DIRECT)
		{
			test->context = prepare_context(test->plan->arguments, self->results);
			test->condition = prepare_expression(test->plan->condition);
		}
	self->step = self->base.dataflow->step;
}

static void
set_operands(const Test *test, const Datum *values, const bool *nulls)
{
	TupleTableSlot *slot = test->context->ecxt_scantuple;
	int count = list_length(test->plan->operands);

	memcpy(slot->tts_values, values + test->plan->column, count * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls + test->plan->column, count * sizeof(bool));
}

static void
set_function(const Test *test, int index, int64 value)
{
	const TimeFunction *function = list_nth(test->plan->functions, index);
	TupleTableSlot *slot = test->context->ecxt_scantuple;
	int column = list_length(test->plan->operands) + index;

	slot->tts_isnull[column] = false;
	slot->tts_values[column] =
		function->type == DATEOID
			? DateADTGetDatum((DateADT) (time_floor(value, USECS_PER_DAY) / USECS_PER_DAY))
			: Int64GetDatum(value);
}

static bool
evaluate(const Test *test, bool *isnull)
{
	ResetExprContext(test->context);
	return DatumGetBool(ExecEvalExprSwitchContext(test->condition, test->context, isnull));
}

/* Find by bisection the first value of the function at which a monotonic condition has changed. */
static RowBound
search_bound(const Test *test)
{
	int64 low = test->plan->least - 1;
	int64 high = test->plan->most + 1;
	bool isnull = false;

	while (high - low > 1 && !isnull)
	{
		int64 middle = low + (high - low) / 2;

		set_function(test, 0, middle);
		*(evaluate(test, &isnull) == test->plan->greater ? &high : &low) = middle;
	}
	return (RowBound){low < test->plan->least	? TIME_MIN
					  : high > test->plan->most ? TIME_MAX
												: high,
					  isnull};
}

static RowBound
read_bound(const ClockTest *test, Datum value, bool isnull)
{
	bool is_date = ((const TimeFunction *) linitial(test->functions))->type == DATEOID;
	int64 most = is_date ? MAX_CLOCK / USECS_PER_DAY : MAX_CLOCK;
	int64 bound = isnull ? 0 : is_date ? DatumGetDateADT(value) : DatumGetInt64(value);

	if (bound > most || bound < -most)
		return (RowBound){bound > 0 ? TIME_MAX : TIME_MIN};
	return (RowBound){is_date ? bound * USECS_PER_DAY : bound, isnull};
}

static void
find_bounds(const Temporal *self, const Datum *values, const bool *nulls, RowBound *bounds)
{
	for (int i = 0; i < self->ntests; i++)
	{
		const Test *test = &self->tests[i];

		if (test->plan->kind == TEST_DIRECT)
			bounds[i] =
				read_bound(test->plan, values[test->plan->column], nulls[test->plan->column]);
		else if (test->plan->kind == TEST_MONOTONIC)
		{
			set_operands(test, values, nulls);
			bounds[i] = search_bound(test);
		}
	}
}

/* Set *change, if it is given, to the next time at which the result may be another. */
static bool
run_stepped(const Test *test, TimestampTz time, bool *isnull, TimestampTz *change)
{
	ListCell *cell;

	/* The condition might fail for a time that no clock has, so it waits for the first tick. */
	*isnull = true;
	if (time == TIME_MIN && change != NULL)
		*change = TIME_MIN + 1;
	if (time == TIME_MIN)
		return false;
	foreach(cell, test->plan->functions)
	{
		int64 value = timefunc_value(lfirst(cell), time);
		TimestampTz step =
			change != NULL ? timefunc_leaves(lfirst(cell), time, value, value + 1) : TIME_MAX;

		set_function(test, foreach_current_index(cell), value);
		if (change != NULL)
			*change = Min(*change, step);
	}
	return evaluate(test, isnull);
}

/* As run_stepped(), for a test that has a bound */
static bool
run_bounded(Test *test, int64 bound, TimestampTz time, TimestampTz *change)
{
	const ClockTest *plan = test->plan;
	bool results[] = {plan->less, plan->equal, plan->greater};
	int64 edges[] = {TIME_MIN, bound, time_add(bound, 1), TIME_MAX};
	int place;
	int first;
	int last;

	if (test->time != time)
		test->value = timefunc_value(linitial(plan->functions), test->time = time);
	first = last = place = (test->value >= bound) + (test->value > bound);
	if (first > 0 && results[first - 1] == results[place])
		first--;
	if (last < 2 && results[last + 1] == results[place])
		last++;
	if (change != NULL)
		*change = timefunc_leaves(linitial(plan->functions), time, edges[first], edges[last + 1]);
	return results[place];
}

/*
 * Find what a row gives at a time.  Set *change, if it is given, to the next time at which that
 * may change.  A row that fails some filters stays out until the last of those has changed.
 */
static void
judge(Temporal *self, const Datum *values, const bool *nulls, const RowBound *bounds,
	  TimestampTz time, Outcome *outcome, TimestampTz *change)
{
	TimestampTz first = TIME_MAX;
	TimestampTz last = TIME_MIN;
	int column = self->ninputs;

	outcome->passes = true;
	memcpy(outcome->values, values, self->ninputs * sizeof(Datum));
	memcpy(outcome->nulls, nulls, self->ninputs * sizeof(bool));
	for (int i = 0; i < self->ntests && last != TIME_MAX; i++)
	{
		Test *test = &self->tests[i];
		TimestampTz next = TIME_MAX;
		TimestampTz *wanted = change != NULL ? &next : NULL;
		bool isnull;
		bool holds;

		if (test->plan->kind == TEST_STEPPED)
		{
			set_operands(test, values, nulls);
			holds = run_stepped(test, time, &isnull, wanted) && !isnull;
		}
		else
			holds =
				!(isnull = bounds[i].isnull) && run_bounded(test, bounds[i].value, time, wanted);
		first = Min(first, next);
		if (!test->plan->filters)
		{
			outcome->values[column] = BoolGetDatum(holds);
			outcome->nulls[column++] = isnull;
		}
		else if (!holds)
		{
			outcome->passes = false;
			last = Max(last, next);
		}
	}
	if (change != NULL)
		*change = outcome->passes ? first : last;
}

static bool
same_outcome(const Temporal *self, const Outcome *a, const Outcome *b)
{
	for (int i = self->ninputs; a->passes && i < self->base.node->columns->natts; i++)
		if (a->values[i] != b->values[i] || a->nulls[i] != b->nulls[i])
			return false;
	return a->passes == b->passes;
}

static void
emit(Temporal *self, const Outcome *outcome, const Datum *key, int64 copies)
{
	if (!outcome->passes)
		return;
	operator_set_section(&self->base, self->output, DatumGetTimestampTz(key[self->ninputs]));
	operator_emit_copies(&self->base, self->output, outcome->values, outcome->nulls, copies);
}

/* A replay takes the result from the state if ClockTestNode.ends, even a row with no finite end. */
static bool
is_kept(const Temporal *self, bool passes, TimestampTz change)
{
	return change != TIME_MAX || (passes && self->plan->ends);
}

/* A row of a closed window may still be waiting, and would not be replayed. */
static bool
outlives_input(const Operator *base)
{
	return base->node->input->sectioned;
}

static void
bound_row(void *arg, int row)
{
	Temporal *self = arg;

	self->failed[row] = false;
	batch_get_row(self->input, row, self->ninputs, self->values, self->nulls);
	find_bounds(self, self->values, self->nulls, self->bounds + row * self->ntests);
}

static void
row_failed(void *arg, int row, const ErrorData *error)
{
	Temporal *self = arg;

	self->failed[row] = true;
	reject_row(&self->base, self->input, row, error);
}

static void
temporal_push(Operator *base, const Batch *batch)
{
	Temporal *self = (Temporal *) base;

	prepare_conditions(self);
	self->input = batch;
	attempt_rows_if(self->searches, batch->nrows, bound_row, row_failed, self);
	self->values[self->ninputs] =
		TimestampTzGetDatum(base->node->sectioned ? batch->section : NO_SECTION);
	for (int row = 0; row < batch->nrows; row++)
	{
		StateEntry *entry;
		TimestampTz change;

		if (self->failed[row])
			continue;
		batch_get_row(batch, row, self->ninputs, self->values, self->nulls);
		judge(self, self->values, self->nulls, self->bounds + row * self->ntests, *self->clock,
			  &self->after, &change);
		emit(self, &self->after, self->values, batch->weights[row]);
		if (!is_kept(self, self->after.passes, change) ||
			(base->dataflow->replaying && outlives_input(base)))
			continue;

		entry = state_touch_row(self->table, self->values, self->nulls);
		if (count_add_weight(state_payload(self->table->state, entry), batch->weights[row],
							 "a time filter") > 0)
			timer_set(self->table->state, entry, change);
		else
			state_remove(self->table, entry);
	}
	operator_emit_rest(base, self->output);
}

/*
 * Emit what becomes of a cursor's rows at a time, if they were last emitted as of "since" or
 * never.
 */
static void
pass_time(Temporal *self, StateCursor *cursor, const TimestampTz *since, TimestampTz now)
{
	State *state = self->table->state;
	TimestampTz changes[CURSOR_ENTRIES];
	bool kept[CURSOR_ENTRIES];

	while (operator_next(&self->base, cursor))
	{
		prepare_conditions(self);
		for (int i = 0; i < cursor->count; i++)
		{
			const StateEntry *entry = cursor->entries[i];
			const Datum *key = state_keys(state, entry);
			int64 copies = *(int64 *) state_payload(state, entry);

			find_bounds(self, key, entry->nulls, self->bounds);
			self->before.passes = false;
			if (since != NULL)
				judge(self, key, entry->nulls, self->bounds, *since, &self->before, NULL);
			judge(self, key, entry->nulls, self->bounds, now, &self->after, &changes[i]);
			kept[i] = is_kept(self, self->after.passes, changes[i]);
			if (same_outcome(self, &self->before, &self->after))
				continue;
			emit(self, &self->before, key, -copies);
			emit(self, &self->after, key, copies);
			self->base.dataflow->changed |= self->clock == &self->base.dataflow->wall;
		}
		operator_emit_rest(&self->base, self->output);
		for (int i = 0; i < cursor->count; i++)
		{
			state_touch_entry(self->table, cursor->entries[i]);
			if (kept[i])
				timer_set(state, cursor->entries[i], changes[i]);
			else
				state_remove(self->table, cursor->entries[i]);
		}
	}
}

static void
temporal_tick(Operator *base, TimestampTz now)
{
	Temporal *self = (Temporal *) base;
	StateCursor cursor;

	timers_open(&cursor, self->table->state, now);
	pass_time(self, &cursor, self->clock, now);
}

/* The timers that are past when the clock starts make no instants of their own. */
static TimestampTz
temporal_due(Operator *base)
{
	Temporal *self = (Temporal *) base;

	return *self->clock != TIME_MIN ? timers_next(self->table->state) : TIME_MAX;
}

/* If every row ends, the stored rows are all that there are.  Otherwise the input has the rest. */
static void
temporal_replay(Operator *base)
{
	Temporal *self = (Temporal *) base;
	StateCursor cursor;

	state_open_scan(&cursor, self->table->state, TIME_MIN, NO_SECTION);
	pass_time(self, &cursor, NULL, *self->clock);
}

static Outcome
create_outcome(int ncolumns)
{
	return (Outcome){false, palloc0(ncolumns * sizeof(Datum)), palloc0(ncolumns * sizeof(bool))};
}

static void
create_tests(Temporal *self)
{
	self->ntests = list_length(self->plan->tests);
	self->tests = palloc(self->ntests * sizeof(Test));
	for (int i = 0; i < self->ntests; i++)
	{
		const ClockTest *test = list_nth(self->plan->tests, i);

		self->tests[i] = (Test){test, .time = TIME_MIN};
		self->tests[i].value = timefunc_value(linitial(test->functions), TIME_MIN);
		self->searches |= test->kind == TEST_MONOTONIC;
	}
	self->results =
		AllocSetContextCreate(CurrentMemoryContext, "stream conditions", ALLOCSET_SMALL_SIZES);
	self->bounds = palloc(BATCH_ROWS * sizeof(RowBound) * self->ntests);
	self->failed = palloc(BATCH_ROWS * sizeof(bool));
}

Operator *
temporal_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods by_ticks = {.push = temporal_push,
											 .tick = temporal_tick,
											 .due = temporal_due,
											 .replay = temporal_replay};
	static const OperatorMethods by_wall = {.push = temporal_push,
											.wall_tick = temporal_tick,
											.wall_due = temporal_due,
											.replay = temporal_replay};
	bool ticks = node->kind == NODE_TEMPORAL || period_goes_by_ticks(dataflow->plan);
	Temporal *self = (Temporal *) operator_create(dataflow, node, ticks ? &by_ticks : &by_wall,
												  sizeof(Temporal));
	TupleDesc keys = key_add_column(node->input->columns, "section", TIMESTAMPTZOID);
	State *state =
		state_create(keys, MATCH_IDENTICAL, sizeof(int64), &state_count_methods, NULL, false);

	self->plan = (const ClockTestNode *) node;
	self->clock = ticks ? &dataflow->clock : &dataflow->wall;
	self->ninputs = node->input->columns->natts;
	create_tests(self);
	timers_create(state);
	operator_keep(&self->base, state, 0, outlives_input(&self->base) ? NO_INPUT : 0);
	self->table = state_table(state, NO_SECTION, true);
	self->values = palloc(keys->natts * sizeof(Datum));
	self->nulls = palloc0(keys->natts * sizeof(bool));
	self->before = create_outcome(node->columns->natts);
	self->after = create_outcome(node->columns->natts);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
