/*
 * asof.c
 *	  ASOF JOIN in time order: each left row with the latest right row of its key, as of its time.
 *
 * Left rows wait for the tick, by which all right rows up to their time have come.  After
 * the tick a key keeps only its latest right row, and for a strict comparison the latest
 * of an earlier time too.  A key's marks are the greatest times that it has had from each
 * input; a straggler that would need or change an earlier match is late.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "dataflow/spool.h"
#include "operator/join/timejoin.h"

typedef struct AsOf
{
	TimeJoin join;
	Spool *waiting;	   /* left rows; the note of each points to its entry, */
	uint64 generation; /* as long as user.generation is this */
} AsOf;

static bool
is_late(const AsOf *self, const KeyRows *rows, TimestampTz time)
{
	const Dataflow *dataflow = self->join.base.dataflow;
	TimestampTz instant = zone_instant(self->join.plan->times[LEFT].zone, time);

	if (instant > dataflow->clock || time < rows->marks[RIGHT] || self->join.base.sender == LEFT)
		return time < rows->marks[RIGHT];

	/* A key with no right row is forgotten after the grace. */
	return time - self->join.plan->most <= rows->marks[LEFT] ||
		   (rows->marks[RIGHT] == TIME_MIN &&
			instant < dataflow_forgotten(dataflow, dataflow->clock));
}

static void
asof_push(Operator *base, const Batch *batch)
{
	AsOf *self = (AsOf *) base;
	TimeJoin *join = &self->join;
	int input = base->sender;
	StateEntry *entries[BATCH_ROWS];

	if (spool_count(self->waiting) == 0)
		self->generation = base->user.generation;
	state_touch(join->table, batch->values, batch->nulls, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		TimestampTz time = batch_time(batch, join->plan->times[input], i);
		KeyRows *rows = timejoin_rows(join, entries[i]);

		if (!rows->has_marks)
			rows->marks[LEFT] = rows->marks[RIGHT] = TIME_MIN;
		rows->has_marks = true;
		if (input == RIGHT && timejoin_has_null_key(join, batch, i))
			continue;
		if (is_late(self, rows, time))
			reject_late_row(base, batch, i);
		else if (input == RIGHT)
			queue_insert(&rows->queues[RIGHT],
						 held_from_batch(join->shapes[RIGHT], batch, i, time, join->table->context),
						 join->shapes[RIGHT], join->table);
		else
			spool_add_row(self->waiting, batch, i, time, (int64) PointerGetDatum(entries[i]));
	}
}

static KeyRows *
rows_for(AsOf *self, const Held *left)
{
	TimeJoin *join = &self->join;

	if (self->generation == join->base.user.generation)
		return timejoin_rows(join, (StateEntry *) DatumGetPointer((Datum) left->note));
	return timejoin_rows(
		join, state_touch_row(join->table, left->values, held_nulls(join->shapes[LEFT], left)));
}

static void
emit_row(TimeJoin *join, KeyRows *rows, const Held *left)
{
	const Queue *queue = &rows->queues[RIGHT];
	int64 number = queue_search(queue, left->time + join->plan->most + 1) - 1;
	const Held *right = number >= queue->first ? queue_at(queue, number) : NULL;

	rows->marks[LEFT] = Max(rows->marks[LEFT], left->time);
	if (right != NULL && right->time - left->time < join->plan->least)
		right = NULL;
	if (right == NULL && join->plan->kind == JOINS_INNER)
		return;
	timejoin_load(join, LEFT, left);
	timejoin_load(join, RIGHT, right);
	operator_emit_copies(&join->base, join->output, join->values, join->nulls, 1);
}

static void
settle(TimeJoin *join, StateEntry *entry, TimestampTz now)
{
	KeyRows *rows = timejoin_rows(join, entry);
	Queue *queue = &rows->queues[RIGHT];
	TimestampTz expiry = time_add(zone_instant(join->plan->times[LEFT].zone, rows->marks[LEFT]),
								  join->base.dataflow->plan->view->options.grace + 1);

	if (!queue_is_empty(queue))
	{
		rows->marks[RIGHT] = queue_at(queue, queue->next - 1)->time;
		queue_drop(queue, queue_search(queue, rows->marks[RIGHT] + join->plan->most + 1) - 1);
	}
	else if (expiry > now)
		timer_set(join->table->state, entry, expiry);
	else
		state_remove(join->table, entry);
}

static void
settle_all(TimeJoin *join, StateCursor *cursor, TimestampTz now)
{
	while (operator_next(&join->base, cursor))
		for (int i = 0; i < cursor->count; i++)
			settle(join, cursor->entries[i], now);
}

static void
asof_tick(Operator *base, TimestampTz now)
{
	AsOf *self = (AsOf *) base;
	TimeJoin *join = &self->join;
	StateCursor cursor;
	Held **rows;
	int count;

	while ((count = spool_next(self->waiting, base->max_rows, &rows)) > 0)
	{
		for (int i = 0; i < count; i++)
			emit_row(join, rows_for(self, rows[i]), rows[i]);
		operator_emit_rest(base, join->output);
		MemoryContextReset(base->scratch);
		operator_make_room(base);
	}
	spool_clear(self->waiting);
	state_open_changes(&cursor, join->table->state, NO_SECTION);
	settle_all(join, &cursor, now);
	timers_open(&cursor, join->table->state, now);
	settle_all(join, &cursor, now);
}

static const OperatorMethods asof_methods = {.push = asof_push, .tick = asof_tick};

Operator *
asof_create(Dataflow *dataflow, const PlanNode *node)
{
	AsOf *self = (AsOf *) timejoin_create(dataflow, node, &asof_methods, sizeof(AsOf), true);

	self->waiting = spool_create(plan_input(node, LEFT)->columns, true, NULL, 0);
	return &self->join.base;
}
