/*
 * period.c
 *	  The current time as a relation: one row, which is replaced at each multiple of "every".
 *
 * The row is stored, since the option may have changed by the time that it is taken back.  In a
 * view that shows results before it has a clock, stream.now() is null until then.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "dataflow/operator.h"
#include "plan/temporal.h"

typedef struct Period
{
	Operator base;
	StateTable *table; /* once there is a row, has its time in an entry with no keys */
	Batch *output;
} Period;

static void
emit(Period *self, TimestampTz time, int weight)
{
	operator_emit_copies(&self->base, self->output, (Datum[]){TimestampTzGetDatum(time)},
						 (bool[]){time == TIME_MIN}, weight);
	operator_emit_rest(&self->base, self->output);
}

/* Is there a row yet?  *shown is set to its time, or to TIME_MIN if there is no row or no time. */
static bool
find_row(const Period *self, TimestampTz *shown)
{
	const StateEntry *entry = state_find(self->table, NULL, NULL);

	*shown = entry != NULL ? *(TimestampTz *) state_payload(self->table->state, entry) : TIME_MIN;
	return entry != NULL;
}

static void
period_tick(Operator *base, TimestampTz now)
{
	Period *self = (Period *) base;
	TimestampTz time = time_floor(now, base->dataflow->plan->view->options.every);
	TimestampTz shown;
	bool had_row = find_row(self, &shown);

	if (had_row && time <= shown)
		return;
	*(TimestampTz *) state_payload(self->table->state, state_touch_row(self->table, NULL, NULL)) =
		time;
	if (had_row)
		emit(self, shown, -1);
	emit(self, time, 1);
}

/* A view that is being filled releases its first periods before any wall_tick. */
static void
period_flush(Operator *base)
{
	period_tick(base, base->dataflow->wall);
}

static void
period_flush_without_clock(Operator *base)
{
	if (base->dataflow->plan->has_wall_periods && !base->dataflow->replaying)
		period_tick(base, TIME_MIN);
}

static TimestampTz
period_due(Operator *base)
{
	int64 every = base->dataflow->plan->view->options.every;
	TimestampTz shown;

	find_row((Period *) base, &shown);
	return shown != TIME_MIN ? time_floor(shown, every) + every : TIME_MAX;
}

static void
period_replay(Operator *base)
{
	TimestampTz shown;

	if (find_row((Period *) base, &shown))
		emit((Period *) base, shown, 1);
}

static void
encode_time(void *owner, void *payload, StringInfo out)
{
	bytes_put_int(out, *(TimestampTz *) payload);
}

static void
decode_time(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	*(TimestampTz *) payload = bytes_get_int(in);
}

Operator *
period_create(Dataflow *dataflow, const PlanNode *node)
{
	static const PayloadMethods payload = {.encode = encode_time, .decode = decode_time};
	static const OperatorMethods by_ticks = {.flush = period_flush_without_clock,
											 .tick = period_tick,
											 .due = period_due,
											 .replay = period_replay};
	static const OperatorMethods by_wall = {.flush = period_flush,
											.wall_tick = period_tick,
											.wall_due = period_due,
											.replay = period_replay};
	bool ticks = node->kind == NODE_PERIOD || period_goes_by_ticks(dataflow->plan);
	Period *self =
		(Period *) operator_create(dataflow, node, ticks ? &by_ticks : &by_wall, sizeof(Period));
	State *state = state_create(CreateTemplateTupleDesc(0), MATCH_IDENTICAL, sizeof(TimestampTz),
								&payload, NULL, false);

	operator_keep(&self->base, state, 0, NO_INPUT);
	self->table = state_table(state, NO_SECTION, true);
	self->output = batch_create_full(1);
	return &self->base;
}
