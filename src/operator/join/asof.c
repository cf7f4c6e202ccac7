/*
 * asof.c
 *	  ASOF JOIN: each left row with the latest right row of its key, as of its time.
 *
 * Left rows wait for the tick, by which all right rows up to their time have come.  After
 * the tick a key keeps only its latest right row, and for a strict comparison the latest
 * of an earlier time too.  A key's marks are the greatest times that it has had from each
 * input; a straggler that would need or change an earlier match is late.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "operator/join/timejoin.h"

typedef struct AsOf
{
	TimeJoin join;
	MemoryContext waiting_context;
	List *waiting; /* left rows; the note of each points to its KeyRows */
	bool sorted;
	List *listed; /* the keys that have had rows since the last tick */
} AsOf;

static KeyRows *
list_key(AsOf *self, StateEntry *entry)
{
	KeyRows *rows = timejoin_rows(&self->join, entry);

	if (rows->listed)
		return rows;

	/* A key with neither a right row nor a timer is new, and its marks are still zeros. */
	if (queue_is_empty(&rows->queues[RIGHT]) && rows->timer.entry == NULL)
		rows->marks[LEFT] = rows->marks[RIGHT] = TIME_MIN;
	rows->listed = true;
	self->listed = lappend(self->listed, entry);
	return rows;
}

static bool
is_late(const AsOf *self, const KeyRows *rows, TimestampTz time)
{
	const Dataflow *dataflow = self->join.base.dataflow;

	if (time > dataflow->clock || time < rows->marks[RIGHT] || self->join.base.sender == LEFT)
		return time < rows->marks[RIGHT];

	/* A key with no right row is forgotten after the grace. */
	return time - self->join.plan->most <= rows->marks[LEFT] ||
		   (rows->marks[RIGHT] == TIME_MIN && time < dataflow_expired(dataflow, dataflow->clock));
}

static bool
has_null_key(const JoinNode *plan, const Batch *batch, int row)
{
	for (int i = 0; i < plan->nkeys; i++)
		if (batch->nulls[i][row])
			return true;
	return false;
}

static void
asof_push(Operator *base, const Batch *batch)
{
	AsOf *self = (AsOf *) base;
	TimeJoin *join = &self->join;
	int input = base->sender;
	StateEntry *entries[BATCH_ROWS];

	state_touch(join->table, batch->values, batch->nulls, batch->nrows, entries);
	MemoryContextSwitchTo(self->waiting_context);
	for (int i = 0; i < batch->nrows; i++)
	{
		TimestampTz time = batch_time(batch, join->plan->times[input], i);
		KeyRows *rows = list_key(self, entries[i]);
		Held *row;

		if (input == RIGHT && has_null_key(join->plan, batch, i))
			continue;
		if (is_late(self, rows, time))
			reject_late_row(base, batch, i);
		else if (input == RIGHT)
			queue_insert(&rows->queues[RIGHT],
						 held_from_batch(join->shapes[RIGHT], batch, i, time, join->table->context),
						 join->table->context);
		else
		{
			row = held_from_batch(join->shapes[LEFT], batch, i, time, self->waiting_context);
			row->note = (int64) PointerGetDatum(rows);
			self->sorted &=
				self->waiting == NIL || ((const Held *) llast(self->waiting))->time <= time;
			self->waiting = lappend(self->waiting, row);
		}
	}
}

static int
by_time(const ListCell *left, const ListCell *right)
{
	const Held *a = lfirst(left);
	const Held *b = lfirst(right);

	return (a->time > b->time) - (a->time < b->time);
}

static void
emit_row(TimeJoin *join, const Held *left)
{
	KeyRows *rows = (KeyRows *) DatumGetPointer((Datum) left->note);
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
	TimestampTz expiry =
		time_add(rows->marks[LEFT], join->base.dataflow->plan->view->options.grace + 1);

	rows->listed = false;
	if (!queue_is_empty(queue))
	{
		rows->marks[RIGHT] = queue_at(queue, queue->next - 1)->time;
		queue_drop(queue, queue_search(queue, rows->marks[RIGHT] + join->plan->most + 1) - 1);
	}
	else if (expiry > now)
		timer_set(join->timers, &rows->timer, entry, expiry);
	else
		timejoin_remove(join, entry);
}

static void
asof_tick(Operator *base, TimestampTz now)
{
	AsOf *self = (AsOf *) base;
	StateEntry *entry;
	ListCell *cell;

	if (!self->sorted)
		list_sort(self->waiting, by_time);
	foreach(cell, self->waiting)
		emit_row(&self->join, lfirst(cell));
	operator_emit_rest(base, self->join.output);

	foreach(cell, self->listed)
		settle(&self->join, lfirst(cell), now);
	while ((entry = timers_fire(self->join.timers, now)) != NULL)
		settle(&self->join, entry, now);
	self->waiting = self->listed = NIL;
	self->sorted = true;
	MemoryContextReset(self->waiting_context);
}

static const OperatorMethods asof_methods = {.push = asof_push, .tick = asof_tick};

Operator *
asof_create(Dataflow *dataflow, const PlanNode *node)
{
	AsOf *self = (AsOf *) timejoin_create(dataflow, node, &asof_methods, sizeof(AsOf));

	self->sorted = true;
	self->waiting_context =
		AllocSetContextCreate(dataflow->context, "stream as of", ALLOCSET_DEFAULT_SIZES);
	return &self->join.base;
}
