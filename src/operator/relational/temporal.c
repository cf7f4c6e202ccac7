/*
 * temporal.c
 *	  Comparisons with stream.now(): passing each row on for a span of time.
 *
 * The state has only the rows whose span has yet to begin or to end.  A key is a row and
 * then its section, and the payload is its count.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "dataflow/operator.h"
#include "state/count.h"
#include "state/timer.h"

typedef struct Temporal
{
	Operator base;
	const TemporalNode *plan;
	StateTable *table;
	Datum *values; /* one key */
	bool *nulls;
	Batch *output;
} Temporal;

/* From "begin" and before "end" */
typedef struct Span
{
	TimestampTz begin;
	TimestampTz end;
} Span;

static Span
span_of(const Temporal *self, const Datum *values, const bool *nulls)
{
	Span span = {TIME_MIN, TIME_MAX};
	ListCell *cell;

	foreach(cell, self->plan->limits)
	{
		const TemporalLimit *limit = lfirst(cell);
		TimestampTz time = DatumGetTimestampTz(values[limit->column]);

		if (nulls[limit->column])
			return (Span){TIME_MAX, TIME_MIN};
		if (time > MAX_CLOCK)
			time = TIME_MAX;
		if (limit->begins)
			span.begin = Max(span.begin, time_add(time, limit->first));
		if (limit->ends)
			span.end = Min(span.end, time_add(time, limit->last + 1));
	}
	return span;
}

static bool
covers(Span span, TimestampTz time)
{
	return span.begin <= time && time < span.end;
}

static void
emit(Temporal *self, const Datum *key, const bool *nulls, int64 copies)
{
	operator_set_section(&self->base, self->output,
						 DatumGetTimestampTz(key[self->base.node->columns->natts]));
	operator_emit_copies(&self->base, self->output, key, nulls, copies);
}

static bool
is_waiting(const Temporal *self, Span span, TimestampTz now)
{
	return span.begin < span.end && now < span.end && (now < span.begin || self->plan->ends);
}

static void
set_timer(Temporal *self, StateEntry *entry, Span span, TimestampTz now)
{
	timer_set(self->table->state, entry, now < span.begin ? span.begin : span.end);
}

/* A row of a closed window may still be waiting, and would not be replayed. */
static bool
outlives_input(const Operator *base)
{
	return base->node->input->sectioned;
}

static void
temporal_push(Operator *base, const Batch *batch)
{
	Temporal *self = (Temporal *) base;
	int ncolumns = base->node->columns->natts;
	TimestampTz now = base->dataflow->clock;

	self->values[ncolumns] =
		TimestampTzGetDatum(base->node->sectioned ? batch->section : NO_SECTION);
	for (int row = 0; row < batch->nrows; row++)
	{
		StateEntry *entry;
		Span span;

		batch_get_row(batch, row, ncolumns, self->values, self->nulls);
		span = span_of(self, self->values, self->nulls);
		if (covers(span, now))
			emit(self, self->values, self->nulls, batch->weights[row]);
		if (!is_waiting(self, span, now) || (base->dataflow->replaying && outlives_input(base)))
			continue;

		entry = state_touch_row(self->table, self->values, self->nulls);
		if (count_add_weight(state_payload(self->table->state, entry), batch->weights[row],
							 "a time filter") > 0)
			set_timer(self, entry, span, now);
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
	const State *state = self->table->state;
	Span spans[CURSOR_ENTRIES];

	while (operator_next(&self->base, cursor))
	{
		for (int i = 0; i < cursor->count; i++)
		{
			const StateEntry *entry = cursor->entries[i];

			spans[i] = span_of(self, state_keys(state, entry), entry->nulls);
			emit(self, state_keys(state, entry), entry->nulls,
				 *(int64 *) state_payload(state, entry) *
					 (covers(spans[i], now) - (since != NULL && covers(spans[i], *since))));
		}
		operator_emit_rest(&self->base, self->output);
		for (int i = 0; i < cursor->count; i++)
		{
			state_touch_entry(self->table, cursor->entries[i]);
			if (is_waiting(self, spans[i], now))
				set_timer(self, cursor->entries[i], spans[i], now);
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
	pass_time(self, &cursor, &base->dataflow->clock, now);
}

static TimestampTz
temporal_due(Operator *base)
{
	return timers_next(((Temporal *) base)->table->state);
}

/* If every span ends, the stored rows are all that there are.  Otherwise the input has the rest. */
static void
temporal_replay(Operator *base)
{
	Temporal *self = (Temporal *) base;
	StateCursor cursor;

	state_open_scan(&cursor, self->table->state, TIME_MIN, NO_SECTION);
	pass_time(self, &cursor, NULL, base->dataflow->clock);
}

Operator *
temporal_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {.push = temporal_push,
											.tick = temporal_tick,
											.due = temporal_due,
											.replay = temporal_replay};
	Temporal *self = (Temporal *) operator_create(dataflow, node, &methods, sizeof(Temporal));
	TupleDesc keys = key_add_column(node->columns, "section", TIMESTAMPTZOID);
	State *state =
		state_create(keys, MATCH_IDENTICAL, sizeof(int64), &state_count_methods, NULL, false);

	self->plan = (const TemporalNode *) node;
	timers_create(state);
	operator_keep(&self->base, state, 0, outlives_input(&self->base) ? NO_INPUT : 0);
	self->table = state_table(state, NO_SECTION, true);
	self->values = palloc(keys->natts * sizeof(Datum));
	self->nulls = palloc0(keys->natts * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
