/*
 * temporal.c
 *	  Comparisons with stream.now(): passing each row on for a span of time.
 *
 * The state has only the rows whose span has yet to begin or to end.  The state is durable
 * unless the input replays all those rows on loading.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "dataflow/operator.h"
#include "state/count.h"
#include "state/timer.h"

/* The key is the row, and then its section. */
typedef struct Waiting
{
	int64 count;
	Timer timer;
} Waiting;

typedef struct Temporal
{
	Operator base;
	const TemporalNode *plan;
	bool durable;
	StateTable *table;
	Timers *timers;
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
	timer_set(self->timers, &((Waiting *) state_payload(self->table->state, entry))->timer, entry,
			  now < span.begin ? span.begin : span.end);
}

static void
temporal_push(Operator *base, const Batch *batch)
{
	Temporal *self = (Temporal *) base;
	int ncolumns = base->node->columns->natts;
	TimestampTz now = base->dataflow->clock;

	/* If every span ends, the stored rows are all that there are. */
	if (self->durable && base->dataflow->replaying && self->plan->ends)
		return;
	self->values[ncolumns] =
		TimestampTzGetDatum(base->node->sectioned ? batch->section : NO_SECTION);
	for (int row = 0; row < batch->nrows; row++)
	{
		StateEntry *entry;
		Waiting *waiting;
		Span span;

		batch_get_row(batch, row, ncolumns, self->values, self->nulls);
		span = span_of(self, self->values, self->nulls);
		if (covers(span, now))
			emit(self, self->values, self->nulls, batch->weights[row]);
		if (!is_waiting(self, span, now) || (self->durable && base->dataflow->replaying))
			continue;

		entry = state_touch_row(self->table, self->values, self->nulls);
		waiting = state_payload(self->table->state, entry);
		if (count_add_weight(&waiting->count, batch->weights[row], "a time filter") > 0)
			set_timer(self, entry, span, now);
		else
		{
			timer_cancel(self->timers, &waiting->timer);
			state_remove(self->table, entry);
		}
	}
	operator_emit_rest(base, self->output);
}

static void
temporal_tick(Operator *base, TimestampTz now)
{
	Temporal *self = (Temporal *) base;
	List *finished = NIL;
	StateEntry *entry;
	ListCell *cell;

	while ((entry = timers_fire(self->timers, now)) != NULL)
	{
		const Datum *key = state_keys(self->table->state, entry);
		Span span = span_of(self, key, entry->nulls);

		emit(self, key, entry->nulls,
			 ((Waiting *) state_payload(self->table->state, entry))->count *
				 (covers(span, now) - covers(span, base->dataflow->clock)));
		if (is_waiting(self, span, now))
			set_timer(self, entry, span, now);
		else
			finished = lappend(finished, entry);
	}
	operator_emit_rest(base, self->output);
	foreach(cell, finished)
		state_remove(self->table, lfirst(cell));
}

static TimestampTz
temporal_due(Operator *base)
{
	return timers_next(((Temporal *) base)->timers);
}

static void
temporal_flush(Operator *base)
{
	Temporal *self = (Temporal *) base;
	StateScan scan = {self->table};
	StateEntry *entry;

	if (!base->dataflow->replaying || !self->durable)
		return;
	while ((entry = state_scan_next(&scan)) != NULL)
	{
		const Datum *key = state_keys(self->table->state, entry);
		Span span = span_of(self, key, entry->nulls);

		if (covers(span, base->dataflow->clock))
			emit(self, key, entry->nulls,
				 ((Waiting *) state_payload(self->table->state, entry))->count);
		set_timer(self, entry, span, base->dataflow->clock);
	}
	operator_emit_rest(base, self->output);
}

static const OperatorMethods temporal_methods = {
	.push = temporal_push, .flush = temporal_flush, .tick = temporal_tick, .due = temporal_due};

Operator *
temporal_create(Dataflow *dataflow, const PlanNode *node)
{
	Temporal *self =
		(Temporal *) operator_create(dataflow, node, &temporal_methods, sizeof(Temporal));
	AttrNumber ncolumns = (AttrNumber) node->columns->natts;
	TupleDesc keys = CreateTemplateTupleDesc(ncolumns + 1);
	State *state;

	for (AttrNumber attnum = 1; attnum <= ncolumns; attnum++)
		TupleDescCopyEntry(keys, attnum, node->columns, attnum);
	TupleDescInitEntry(keys, ncolumns + 1, "section", TIMESTAMPTZOID, -1, 0);
	state = state_create(keys, MATCH_IDENTICAL, sizeof(Waiting), &state_count_methods, NULL, false);
	self->plan = (const TemporalNode *) node;
	self->durable = node->input->retraction == RETRACT_NEVER || node->input->sectioned;
	if (self->durable)
		operator_make_durable(&self->base, state, 0);
	self->table = state_table(state, NO_SECTION, true);
	self->timers = timers_create();
	self->values = palloc(keys->natts * sizeof(Datum));
	self->nulls = palloc0(keys->natts * sizeof(bool));
	self->output = batch_create_full(ncolumns);
	return &self->base;
}
