/*
 * asof_revising.c
 *	  ASOF JOIN in a view that corrects: rows may come in any order, and may leave.
 *
 * A key keeps the rows of both inputs in time order.  A left row's output always has the match that
 * the right rows now give, so nothing else need be stored: a right row that comes or goes replaces
 * the output of the left rows from it to the next right row.
 *
 * The newest left rows wait for the flush, so that it costs nothing if their right rows come a
 * little later.  Right rows that would change some output wait too, and are then taken from the
 * latest to the earliest.  In the other order, each would change all the left rows after it.
 *
 * A row's note is the arrival time until which it is kept.  Of the older rows, a key then has only
 * the last right ones, and in marks[LEFT] the time of the last left one.
 */
#include "postgres.h"

#include "dataflow/regroup.h"
#include "dataflow/reject.h"
#include "dataflow/spool.h"
#include "dataflow/stretches.h"
#include "operator/join/timejoin.h"
#include "state/count.h"

/* A walk along a key's rows gives back their memory after so many. */
#define WALK_ROWS 4096

typedef struct AsOf
{
	TimeJoin join;
	int64 keep;
	bool retracts[2];
	Spool *rights;	   /* a row's time is negated, and its note has the sign of its weight */
	Regroup *lefts;	   /* that are not in their queues yet, */
	TimestampTz until; /* and the arrival time until which those are to be kept */

	int64 unflushed;			 /* rows that have been pushed */
	TimestampTz first_unflushed; /* the time of the first of those left rows, */
	TimestampTz newest[2];		 /* and of the last row of each input */
} AsOf;

/* The left rows before this number have been emitted. */
static inline int64
first_waiting(const KeyRows *rows)
{
	return rows->queues[LEFT].next - rows->waiting;
}

/* The number of the right row that a left row of some time would match, if it is not too old */
static inline int64
find_right(const TimeJoin *join, const KeyRows *rows, TimestampTz time)
{
	return queue_search(&rows->queues[RIGHT], time + join->plan->most + 1) - 1;
}

static inline const Held *
right_at(const KeyRows *rows, int64 number)
{
	const Queue *rights = &rows->queues[RIGHT];

	return number >= rights->first && number < rights->next ? queue_at(rights, number) : NULL;
}

static inline const Held *
unless_too_old(const TimeJoin *join, const Held *left, const Held *right)
{
	return right != NULL && right->time - left->time >= join->plan->least ? right : NULL;
}

static inline void
emit_pair(TimeJoin *join, const Held *left, const Held *right, int weight)
{
	if ((right = unless_too_old(join, left, right)) == NULL && join->plan->kind == JOINS_INNER)
		return;
	timejoin_load(join, LEFT, left);
	timejoin_load(join, RIGHT, right);
	batch_append(join->output, join->base.node->columns->natts, join->values, join->nulls, weight);
	operator_emit_if_full(&join->base, join->output);
}

static void
emit_left(TimeJoin *join, const KeyRows *rows, const Held *left, int weight)
{
	emit_pair(join, left, right_at(rows, find_right(join, rows, left->time)), weight);
}

static void
unload_lefts_before(TimeJoin *join, KeyRows *rows, int64 number)
{
	operator_emit_rest(&join->base, join->output);
	queue_unload_before(&rows->queues[LEFT], number);
}

/* The number of the row in a queue that is like the one in the input's shape */
static int64
find_same(const TimeJoin *join, const KeyRows *rows, int input, TimestampTz time)
{
	const Queue *queue = &rows->queues[input];
	const HeldShape *shape = join->shapes[input];

	for (int64 number = queue_search(queue, time + 1) - 1;
		 number >= queue->first && queue_at(queue, number)->time == time; number--)
		if (held_is_same(shape, queue_at(queue, number), shape->values, shape->nulls))
			return number;
	count_underflow("a join");
}

/* Add the row that is in the shape.  Returns its number. */
static inline int64
insert_row(TimeJoin *join, StateEntry *entry, int input, TimestampTz time, TimestampTz until)
{
	const HeldShape *shape = join->shapes[input];
	Held *row = held_create(shape, shape->values, shape->nulls, time, join->table->context);

	row->note = until;
	timer_set(join->table->state, entry, until);
	return queue_insert(&timejoin_rows(join, entry)->queues[input], row, shape, join->table);
}

static void
change_left(TimeJoin *join, StateEntry *entry, TimestampTz time, int32 weight, TimestampTz until)
{
	KeyRows *rows = timejoin_rows(join, entry);
	Queue *lefts = &rows->queues[LEFT];
	int64 shown = first_waiting(rows);
	int64 number =
		weight > 0 ? insert_row(join, entry, LEFT, time, until) : find_same(join, rows, LEFT, time);

	if (number >= shown)
		rows->waiting += weight;
	else
		emit_left(join, rows, queue_at(lefts, number), weight);
	if (weight > 0)
		return;
	operator_emit_rest(&join->base, join->output);
	pfree(queue_take(lefts, number));
}

/*
 * A right row has just come, or is about to go.  Replace the output of the left rows that it has.
 */
static void
rematch(TimeJoin *join, KeyRows *rows, int64 right, int32 weight)
{
	const Queue *lefts = &rows->queues[LEFT];
	const Held *row = right_at(rows, right);
	const Held *before = right_at(rows, right - 1);
	const Held *next = right_at(rows, right + 1);
	int64 end = next != NULL ? queue_search(lefts, next->time - join->plan->most) : lefts->next;

	end = Min(end, first_waiting(rows));
	for (int64 number = queue_search(lefts, row->time - join->plan->most); number < end; number++)
	{
		const Held *left = queue_at(lefts, number);

		if (unless_too_old(join, left, row) == NULL)
			break;
		emit_pair(join, left, weight > 0 ? before : row, -1);
		emit_pair(join, left, weight > 0 ? row : before, 1);
		if (number % WALK_ROWS == 0)
			unload_lefts_before(join, rows, number);
	}
}

static inline bool
changes_output(const TimeJoin *join, const KeyRows *rows, TimestampTz time)
{
	const Queue *lefts = &rows->queues[LEFT];

	return first_waiting(rows) > lefts->first &&
		   queue_at(lefts, first_waiting(rows) - 1)->time + join->plan->most >= time;
}

static void
change_right(TimeJoin *join, StateEntry *entry, TimestampTz time, int32 weight, TimestampTz until)
{
	KeyRows *rows = timejoin_rows(join, entry);
	int64 number = weight > 0 ? insert_row(join, entry, RIGHT, time, until)
							  : find_same(join, rows, RIGHT, time);

	if (changes_output(join, rows, time))
		rematch(join, rows, number, weight);
	if (weight > 0)
		return;
	operator_emit_rest(&join->base, join->output);
	pfree(queue_take(&rows->queues[RIGHT], number));
}

/*
 * Does a row need a right row that is gone, or change the output of a left one that is?  Where rows
 * leave, one that is gone must not come back as its own replacement either.
 */
static inline bool
is_late(const AsOf *self, const KeyRows *rows, int input, TimestampTz time)
{
	const Queue *rights = &rows->queues[RIGHT];
	int64 most = self->join.plan->most;
	TimestampTz first_right = rights->first > 0 ? queue_at(rights, rights->first)->time : TIME_MIN;
	TimestampTz last_left = rows->has_marks ? rows->marks[LEFT] : TIME_MIN;

	if (input == LEFT)
		return time + most < first_right || (self->retracts[LEFT] && time <= last_left);
	return time - self->retracts[RIGHT] < first_right || time - most <= last_left;
}

static void
take_regrouped(Operator *base, const Batch *batch)
{
	AsOf *self = (AsOf *) base;
	TimeJoin *join = &self->join;
	const HeldShape *shape = join->shapes[LEFT];
	StateEntry *entries[BATCH_ROWS];

	state_touch(join->table, batch->values, batch->nulls, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		batch_get_row(batch, i, shape->ncolumns, shape->values, shape->nulls);
		change_left(join, entries[i], batch_time(batch, join->plan->times[LEFT], i),
					batch->weights[i], self->until);
	}
	operator_emit_rest(base, join->output);
}

static void
asof_push(Operator *base, const Batch *batch)
{
	AsOf *self = (AsOf *) base;
	TimeJoin *join = &self->join;
	int input = base->sender;
	const HeldShape *shape = join->shapes[input];
	TimestampTz until = keep_until(base->dataflow->wall, self->keep);
	bool keeps_order = self->retracts[LEFT] || self->retracts[RIGHT];
	StateEntry *entries[BATCH_ROWS];
	int aside[BATCH_ROWS];
	int naside = 0;

	if (until != self->until)
		regroup_release(self->lefts, NULL);
	self->until = until;
	if (input == LEFT && self->first_unflushed == TIME_MAX)
		self->first_unflushed = batch_time(batch, join->plan->times[LEFT], 0);
	self->newest[input] = batch_time(batch, join->plan->times[input], batch->nrows - 1);
	self->unflushed += batch->nrows;
	state_touch(join->table, batch->values, batch->nulls, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		TimestampTz time = batch_time(batch, join->plan->times[input], i);
		const KeyRows *rows = timejoin_rows(join, entries[i]);
		int32 weight = batch->weights[i];

		if (input == RIGHT && timejoin_has_null_key(join, batch, i))
			continue;
		batch_get_row(batch, i, shape->ncolumns, shape->values, shape->nulls);
		if (unlikely(is_late(self, rows, input, time)))
		{
			if (weight > 0)
				reject_late_row(base, batch, i);
		}
		else if (input == LEFT && regroup_suits(&rows->queues[LEFT]))
			aside[naside++] = i;
		else if (input == LEFT)
			change_left(join, entries[i], time, weight, until);
		else if (changes_output(join, rows, time) || (keeps_order && spool_count(self->rights) > 0))
			spool_add_row(self->rights, batch, i, -time, weight * until);
		else
			change_right(join, entries[i], time, weight, until);
	}
	operator_emit_rest(base, join->output);
	regroup_add(self->lefts, batch, aside, naside, entries);
}

static void
take_spooled_rights(AsOf *self)
{
	TimeJoin *join = &self->join;
	const HeldShape *shape = join->shapes[RIGHT];
	Held **rows;
	int count;

	while ((count = spool_next(self->rights, join->base.max_rows, &rows)) > 0)
	{
		for (int i = 0; i < count; i++)
		{
			held_load(shape, rows[i], shape->values, shape->nulls);
			change_right(join, state_touch_row(join->table, shape->values, shape->nulls),
						 -rows[i]->time, rows[i]->note < 0 ? -1 : 1, llabs(rows[i]->note));
		}
		operator_emit_rest(&join->base, join->output);
		operator_make_room(&join->base);
	}
	spool_clear(self->rights);
}

static void
emit_waiting(TimeJoin *join, KeyRows *rows)
{
	const Queue *lefts = &rows->queues[LEFT];
	TimestampTz next_time = TIME_MIN;
	const Held *right = NULL;

	for (int64 number = first_waiting(rows); number < lefts->next; number++)
	{
		const Held *left = queue_at(lefts, number);

		if (left->time + join->plan->most >= next_time)
		{
			int64 found = find_right(join, rows, left->time);
			const Held *next = right_at(rows, found + 1);

			right = right_at(rows, found);
			next_time = next != NULL ? next->time : TIME_MAX;
		}
		emit_pair(join, left, right, 1);
		if (number % WALK_ROWS == WALK_ROWS - 1)
			unload_lefts_before(join, rows, number);
	}
	rows->waiting = 0;
}

static void
remove_if_empty(TimeJoin *join, StateEntry *entry)
{
	const KeyRows *rows = timejoin_rows(join, entry);

	if (queue_is_empty(&rows->queues[LEFT]) && queue_is_empty(&rows->queues[RIGHT]) &&
		!rows->has_marks)
		state_remove(join->table, entry);
}

static void
emit_changed(Operator *base)
{
	TimeJoin *join = (TimeJoin *) base;
	StateCursor cursor;

	for (state_open_changes(&cursor, join->table->state, NO_SECTION); operator_next(base, &cursor);)
	{
		for (int i = 0; i < cursor.count; i++)
			emit_waiting(join, timejoin_rows(join, cursor.entries[i]));
		operator_emit_rest(base, join->output);
		for (int i = 0; i < cursor.count; i++)
		{
			timejoin_write_behind(join, cursor.entries[i], LEFT);
			timejoin_write_behind(join, cursor.entries[i], RIGHT);
			remove_if_empty(join, cursor.entries[i]);
		}
	}
}

static void
asof_flush(Operator *base)
{
	AsOf *self = (AsOf *) base;

	if (!state_has_changes(self->join.table->state))
		return;
	self->unflushed = 0;
	self->first_unflushed = TIME_MAX;
	take_spooled_rights(self);
	regroup_release(self->lefts, emit_changed);
	emit_changed(base);
}

/* Matching early is a loss unless the right rows have come for most of the waiting ones. */
static void
asof_tick(Operator *base, TimestampTz now)
{
	AsOf *self = (AsOf *) base;

	if (self->unflushed < REGROUP_ROWS ||
		(self->first_unflushed != TIME_MAX &&
		 self->newest[RIGHT] <
			 self->newest[LEFT] - (self->newest[LEFT] - self->first_unflushed) / 8))
		return;
	asof_flush(base);
}

/*
 * The number of a queue's first row that is still to be kept.  Its key is to be visited when it is
 * not.
 */
static int64
find_kept(TimeJoin *join, StateEntry *entry, Queue *queue, TimestampTz now)
{
	int64 number = queue->first;

	for (; number < queue->next && queue_at(queue, number)->note <= now; number++)
		if (number % WALK_ROWS == 0)
			queue_unload_before(queue, number);
	if (number < queue->next)
		timer_set(join->table->state, entry, queue_at(queue, number)->note);
	return number;
}

static void
drop_old_rows(TimeJoin *join, StateEntry *entry, TimestampTz now)
{
	KeyRows *rows = timejoin_rows(join, entry);
	Queue *lefts = &rows->queues[LEFT];
	Queue *rights = &rows->queues[RIGHT];
	int64 left = find_kept(join, entry, lefts, now);
	int64 right = find_kept(join, entry, rights, now);
	TimestampTz needed;

	if (left > lefts->first)
	{
		rows->marks[LEFT] = rows->has_marks ? rows->marks[LEFT] : TIME_MIN;
		rows->marks[LEFT] = Max(rows->marks[LEFT], queue_at(lefts, left - 1)->time);
		rows->has_marks = true;
		queue_drop(lefts, left);
	}
	if (right == rights->first)
		return;
	needed = queue_at(rights, right - 1)->time;
	if (!queue_is_empty(lefts))
		needed = Min(needed, queue_at(lefts, left)->time);
	queue_drop(rights, find_right(join, rows, needed));
}

static TimestampTz
asof_wall_due(Operator *base)
{
	const AsOf *self = (const AsOf *) base;
	TimestampTz due = timers_next(self->join.table->state);

	/* The rows that are set aside have set no timers yet. */
	return self->lefts->count > 0 ? Min(due, self->until) : due;
}

static void
asof_wall_tick(Operator *base, TimestampTz now)
{
	TimeJoin *join = (TimeJoin *) base;
	StateCursor cursor;

	if (asof_wall_due(base) > now)
		return;
	asof_flush(base);
	for (timers_open(&cursor, join->table->state, now); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			drop_old_rows(join, cursor.entries[i], now);
	asof_flush(base);
}

Operator *
asof_revising_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {.push = asof_push,
											.flush = asof_flush,
											.tick = asof_tick,
											.wall_tick = asof_wall_tick,
											.wall_due = asof_wall_due};
	AsOf *self = (AsOf *) timejoin_create(dataflow, node, &methods, sizeof(AsOf), true);

	self->keep = plan_keep_time(node);
	self->first_unflushed = TIME_MAX;
	for (int input = LEFT; input <= RIGHT; input++)
	{
		self->retracts[input] = plan_input(node, input)->retraction != RETRACT_NEVER;
		self->join.shapes[input]->time_column = self->join.plan->times[input].column;
	}
	self->rights = spool_create(plan_input(node, RIGHT)->columns, true, NULL, 0);
	self->lefts = regroup_create(&self->join.base, plan_input(node, LEFT)->columns, take_regrouped);
	timejoin_keep_long(&self->join, 0);
	return &self->join.base;
}
