/*
 * interval.c
 *	  Joins of two streams whose event times may differ only by so much.
 *
 * A row is kept for as long as one of the other input could match it, and for the view's
 * grace after that.  A straggler that is older than the grace is late.  Without a grace, a row is
 * kept with the stretch that has the last time at which it could be matched, and the timers go by
 * arrival time.
 *
 * A row's note says whether it has had a match.  What an outer, anti or mark join emits for an
 * unmatched row may have to be retracted, so it is in a section that lasts while a match can still
 * come.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "dataflow/reject.h"
#include "dataflow/stretches.h"
#include "expr/attempt.h"
#include "expr/prepare.h"
#include "operator/join/timejoin.h"

/* A key's old rows are put in the store about once in so many new ones. */
#define WRITE_BEHIND_ROWS 64

typedef struct IntervalJoin
{
	TimeJoin join;
	Stretches *stretches; /* NULL if the view has a grace */
	uint64 step;		  /* for which the condition was prepared */
	ExprContext *context;
	ExprState *condition;

	/*
	 * For the batch in hand.  A row is NULL if it is late or has failed.  Its matches are
	 * numbered from its first candidate.
	 */
	const Batch *batch;
	StateEntry *entries[BATCH_ROWS];
	Held *rows[BATCH_ROWS];
	List *matches[BATCH_ROWS];
} IntervalJoin;

/* How long after its time a row of an input can still be matched */
static int64
reach_of(const JoinNode *plan, int input)
{
	return input == LEFT ? plan->most : -plan->least;
}

static bool
is_preserved(const JoinNode *plan, int input)
{
	return plan->kind == JOINS_FULL || (input == LEFT && plan->kind != JOINS_INNER);
}

/*
 * The instant of a value of an input's event time.  A row's reach is in the other input's values.
 */
static inline TimestampTz
instant_of(const JoinNode *plan, int input, Timestamp time)
{
	return zone_instant(plan->times[input].zone, time);
}

/* How far apart the times can be until which two rows that match can be matched */
static int64
span_of(const JoinNode *plan)
{
	return Max(plan->most - plan->least, 0);
}

/* The section of a row that can be matched until a time */
static TimestampTz
section_of(const TimeJoin *join, TimestampTz until)
{
	return dataflow_section(join->base.dataflow, until, span_of(join->plan));
}

/*
 * Emit the pair, for a row of an input that can be matched until a time.  With a grace it is the
 * clock that ends sections, so they are instants.  Stretches go by the rows' own values.
 */
static void
emit(TimeJoin *join, int input, Timestamp until, int weight)
{
	if (((const IntervalJoin *) join)->stretches == NULL)
		until = instant_of(join->plan, !input, until);
	if (join->plan->node.sectioned)
		operator_set_section(&join->base, join->output, section_of(join, until));
	operator_emit_copies(&join->base, join->output, join->values, join->nulls, weight);
}

/* Emit the output that a preserved row has without a partner, given whether it is matched. */
static void
emit_alone(TimeJoin *join, int input, const Held *row, bool matched, int weight)
{
	JoinKind kind = join->plan->kind;

	if (kind != JOINS_MARK && matched != (kind == JOINS_SEMI))
		return;
	timejoin_load(join, input, row);
	timejoin_load(join, !input, NULL);
	if (kind == JOINS_MARK)
	{
		join->values[join->shapes[LEFT]->ncolumns] = BoolGetDatum(matched);
		join->nulls[join->shapes[LEFT]->ncolumns] = false;
	}
	emit(join, input, row->time + reach_of(join->plan, input), weight);
}

/*
 * Find the other input's rows that are near enough in time to a row.  Their numbers run from
 * *first up to, but not including, the result.
 */
static int64
find_candidates(const IntervalJoin *self, int index, int64 *first)
{
	const JoinNode *plan = self->join.plan;
	int input = self->join.base.sender;
	const Queue *others = &timejoin_rows(&self->join, self->entries[index])->queues[!input];
	TimestampTz time = self->rows[index]->time;

	*first = queue_search(others, time - reach_of(plan, !input));
	if (timejoin_has_null_key(&self->join, self->batch, index))
		return *first;
	return queue_search(others, time + reach_of(plan, input) + 1);
}

static void
test_candidates(void *arg, int index)
{
	IntervalJoin *self = arg;
	TimeJoin *join = &self->join;
	int input = join->base.sender;
	TupleTableSlot *slot = self->context->ecxt_scantuple;
	int64 first;
	int64 end;
	bool isnull;

	self->matches[index] = NIL;
	if (self->rows[index] == NULL)
		return;
	timejoin_load(join, input, self->rows[index]);
	end = find_candidates(self, index, &first);
	for (int64 number = first; number < end; number++)
	{
		timejoin_load(join, !input,
					  queue_at(&timejoin_rows(join, self->entries[index])->queues[!input], number));
		memcpy(slot->tts_values, join->values, join->plan->pair->natts * sizeof(Datum));
		memcpy(slot->tts_isnull, join->nulls, join->plan->pair->natts * sizeof(bool));
		if (DatumGetBool(ExecEvalExpr(self->condition, self->context, &isnull)) && !isnull)
			self->matches[index] = lappend_int(self->matches[index], (int) (number - first));
	}
}

/* If the condition fails for one of a row's candidates, the row is dropped and matches none. */
static void
row_failed(void *arg, int index, const ErrorData *error)
{
	IntervalJoin *self = arg;

	reject_suspect(&self->join.base, self->join.plan->pair, self->join.values, self->join.nulls, 1,
				   error);
	pfree(self->rows[index]);
	self->rows[index] = NULL;
}

static void
take_pair(TimeJoin *join, Held *row, Queue *others, int64 number)
{
	int input = join->base.sender;
	Held *other = queue_at(others, number);

	row->note = true;
	if (!other->note && is_preserved(join->plan, !input))
	{
		queue_touch(others, number)->note = true;
		emit_alone(join, !input, other, false, -1);
		emit_alone(join, !input, other, true, 1);
	}
	if (join->plan->kind > JOINS_FULL)
		return;
	timejoin_load(join, input, row);
	timejoin_load(join, !input, other);
	emit(join, !input, other->time + reach_of(join->plan, !input), 1);
}

static TimestampTz
row_expiry(const TimeJoin *join, int input, const Held *row)
{
	return instant_of(join->plan, !input, row->time + reach_of(join->plan, input)) +
		   join->base.dataflow->plan->view->options.grace + 1;
}

/* When the first of a key's rows has to go */
static TimestampTz
expiry_of(const TimeJoin *join, const KeyRows *rows)
{
	TimestampTz expiry = TIME_MAX;

	for (int input = LEFT; input <= RIGHT; input++)
		if (!queue_is_empty(&rows->queues[input]))
			expiry =
				Min(expiry, row_expiry(join, input,
									   queue_at(&rows->queues[input], rows->queues[input].first)));
	return expiry;
}

static void
take_row(IntervalJoin *self, int index)
{
	TimeJoin *join = &self->join;
	int input = join->base.sender;
	KeyRows *rows = timejoin_rows(join, self->entries[index]);
	Held *row = self->rows[index];
	int64 first;
	int64 end = find_candidates(self, index, &first);
	ListCell *cell;

	if (join->plan->condition != NULL)
		foreach(cell, self->matches[index])
			take_pair(join, row, &rows->queues[!input], first + lfirst_int(cell));
	else
		for (int64 number = first; number < end; number++)
			take_pair(join, row, &rows->queues[!input], number);
	if (is_preserved(join->plan, input))
		emit_alone(join, input, row, row->note, 1);
	queue_insert(&rows->queues[input], row, join->shapes[input], join->table);
}

/* Are all the rows still there that a new one could match?  If so, it is about to be kept. */
static bool
admit(IntervalJoin *self, TimestampTz time)
{
	const TimeJoin *join = &self->join;
	const Dataflow *dataflow = join->base.dataflow;
	int64 span = span_of(join->plan);
	TimestampTz instant = instant_of(join->plan, join->base.sender, time);
	TimestampTz own;

	if (self->stretches == NULL)
		return instant >= dataflow_forgotten(dataflow, dataflow->clock);
	if (instant < dataflow->sealed || (time <= stretches_last_freed(self->stretches) &&
									   stretches_has_freed(self->stretches, section_of(join, time),
														   section_of(join, time + span))))
		return false;
	own = section_of(join, time + reach_of(join->plan, join->base.sender));
	stretches_touch(self->stretches, own - dataflow_section_length(dataflow, span), own);
	return true;
}

static void
interval_push(Operator *base, const Batch *batch)
{
	IntervalJoin *self = (IntervalJoin *) base;
	TimeJoin *join = &self->join;
	TimestampTz visit = self->stretches != NULL ? stretches_first_visit(self->stretches) : TIME_MIN;

	self->batch = batch;
	state_touch(join->table, batch->values, batch->nulls, batch->nrows, self->entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		TimestampTz time = batch_time(batch, join->plan->times[base->sender], i);

		rows_prefetch(&timejoin_rows(join, self->entries[i])->queues[base->sender].rows);
		self->rows[i] = admit(self, time) ? held_from_batch(join->shapes[base->sender], batch, i,
															time, join->table->context)
										  : NULL;
		if (self->rows[i] == NULL)
			reject_late_row(base, batch, i);
	}

	if (join->plan->condition != NULL && self->step != base->dataflow->step)
	{
		self->context = prepare_context(join->plan->pair, base->scratch);
		self->condition = prepare_expression(join->plan->condition);
		self->step = base->dataflow->step;
	}
	if (join->plan->condition != NULL)
		attempt_rows_if(join->plan->can_fail, batch->nrows, test_candidates, row_failed, self);

	for (int i = 0; i < batch->nrows; i++)
	{
		if (self->rows[i] != NULL)
			take_row(self, i);
		if (self->stretches == NULL)
			visit = self->rows[i] != NULL ? row_expiry(join, base->sender, self->rows[i])
										  : base->dataflow->clock;
		timer_set(join->table->state, self->entries[i], visit);
	}
	operator_emit_rest(base, join->output);
	for (int i = 0; self->stretches != NULL && i < batch->nrows; i++)
		if (timejoin_rows(join, self->entries[i])->queues[base->sender].next % WRITE_BEHIND_ROWS ==
			1)
			timejoin_write_behind(join, self->entries[i], base->sender);
}

/* Each loop fetches what the next one reads, for all the keys at once. */
static void
prefetch_oldest(const TimeJoin *join, StateEntry *const *entries, int count)
{
	for (int i = 0; i < count; i++)
		for (int offset = 0; offset < join->table->state->entry_size; offset += 64)
			state_prefetch((char *) entries[i] + offset);
	for (int i = 0; i < count; i++)
		for (int input = LEFT; input <= RIGHT; input++)
			rows_prefetch(&timejoin_rows(join, entries[i])->queues[input].rows);
	for (int i = 0; i < count; i++)
		for (int input = LEFT; input <= RIGHT; input++)
			rows_prefetch_first(&timejoin_rows(join, entries[i])->queues[input].rows);
}

static void
expire_rows(TimeJoin *join, StateEntry *entry, TimestampTz expired)
{
	KeyRows *rows = timejoin_rows(join, entry);

	for (int input = LEFT; input <= RIGHT; input++)
		queue_drop_before(&rows->queues[input],
						  time_add(zone_local(join->plan->times[!input].zone, expired),
								   -reach_of(join->plan, input)));
	if (expiry_of(join, rows) == TIME_MAX)
		state_remove(join->table, entry);
	else
		timer_set(join->table->state, entry, expiry_of(join, rows));
}

static void
interval_tick(Operator *base, TimestampTz now)
{
	TimeJoin *join = (TimeJoin *) base;
	TimestampTz expired = dataflow_forgotten(base->dataflow, now);
	StateCursor cursor;

	for (timers_open(&cursor, join->table->state, now); operator_next(base, &cursor);)
	{
		prefetch_oldest(join, cursor.entries, cursor.count);
		for (int i = 0; i < cursor.count; i++)
			expire_rows(join, cursor.entries[i], expired);
	}
	if (base->node->sectioned)
		operator_advance(base, (Watermark){now, expired});
}

static void
drop_freed_rows(IntervalJoin *self, Queue *queue, int64 reach)
{
	for (int64 number = queue->first; number < queue->next;)
	{
		TimestampTz section = section_of(&self->join, queue_at(queue, number)->time + reach);
		int64 end;

		if (section > stretches_last_freed(self->stretches))
			return;
		end = queue_search(queue, section - reach);
		if (!stretches_has_freed(self->stretches, section, section))
			queue_unload_before(queue, number = end);
		else if (number == queue->first)
			queue_drop(queue, number = end);
		else
			while (end-- > number)
				pfree(queue_take(queue, number));
	}
}

static TimestampTz
interval_wall_due(Operator *base)
{
	return stretches_due(((IntervalJoin *) base)->stretches, ((TimeJoin *) base)->table->state);
}

static void
interval_wall_tick(Operator *base, TimestampTz now)
{
	IntervalJoin *self = (IntervalJoin *) base;
	TimeJoin *join = &self->join;
	StateCursor cursor;

	stretches_sweep(self->stretches, now);
	for (timers_open(&cursor, join->table->state, now); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			KeyRows *rows = timejoin_rows(join, cursor.entries[i]);

			for (int input = LEFT; input <= RIGHT; input++)
				drop_freed_rows(self, &rows->queues[input], reach_of(join->plan, input));
			if (queue_is_empty(&rows->queues[LEFT]) && queue_is_empty(&rows->queues[RIGHT]))
				state_remove(join->table, cursor.entries[i]);
			else
				timer_set(join->table->state, cursor.entries[i],
						  stretches_next_visit(self->stretches, now));
		}
}

static void
emit_unmatched(TimeJoin *join, const KeyRows *rows)
{
	for (int input = LEFT; input <= RIGHT && is_preserved(join->plan, input); input++)
	{
		const Queue *queue = &rows->queues[input];

		for (int64 number = queue->first; number < queue->next; number++)
			if (!queue_at(queue, number)->note)
				emit_alone(join, input, queue_at(queue, number), false, 1);
	}
}

/* Only the rows that a match would take back can leave. */
static void
interval_replay(Operator *base)
{
	TimeJoin *join = (TimeJoin *) base;
	StateCursor cursor;

	for (state_open_scan(&cursor, join->table->state, TIME_MIN, NO_SECTION);
		 operator_next(base, &cursor);)
	{
		for (int i = 0; i < cursor.count; i++)
			emit_unmatched(join, timejoin_rows(join, cursor.entries[i]));
		operator_emit_rest(base, join->output);
	}
}

Operator *
interval_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods with_grace = {.push = interval_push,
											   .tick = interval_tick,
											   .replay = interval_replay,
											   .makes_sections = true};
	static const OperatorMethods with_stretches = {.push = interval_push,
												   .wall_tick = interval_wall_tick,
												   .wall_due = interval_wall_due,
												   .replay = interval_replay,
												   .makes_sections = true};
	bool keeps_closed = dataflow->plan->keeps_closed;
	IntervalJoin *self = (IntervalJoin *) timejoin_create(
		dataflow, node, keeps_closed ? &with_stretches : &with_grace, sizeof(IntervalJoin), false);

	if (keeps_closed)
	{
		self->stretches = stretches_create(&self->join.base, plan_keep_time(node));
		timejoin_keep_long(&self->join, span_of(self->join.plan) + USECS_PER_MINUTE);
		self->join.table->state->cools_in = self->join.warm;
	}
	return &self->join.base;
}
