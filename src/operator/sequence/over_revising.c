/*
 * over_revising.c
 *	  Window functions in time order, in a view that corrects: rows may come in any order, and
 *	  leave.
 *
 * A partition keeps its rows in order, each with the results that were last emitted for it.  Rows
 * after all the computed ones are simply computed at the flush.  Any other change leaves a mark at
 * its time.  The flush then computes again from each mark until it is out of the change's reach,
 * and replaces the rows whose results differ.
 *
 * Rows that arrived long enough ago are frozen, and only those that later rows depend on stay.  A
 * row that would come before a frozen one is late.
 */
#include "postgres.h"

#include "dataflow/regroup.h"
#include "dataflow/reject.h"
#include "dataflow/stretches.h"
#include "expr/attempt.h"
#include "operator/sequence/over.h"
#include "state/count.h"
#include "state/timer.h"

/* A partition gets so many rows computed before room is made. */
#define VISIT_ROWS 8192

/* Each row may be retracted and emitted again, in one batch. */
#define ROUND_ROWS (BATCH_ROWS / 2)

/* Follows the Sequence in the payload */
typedef struct Revision
{
	RowList marks; /* the time from which to compute again; the note is the time of the change */
	int64 serial;  /* the last that was given to a row */
	bool has_frozen;
	TimestampTz frozen; /* the time of the last frozen row */
} Revision;

/* A row that is to be computed */
typedef struct Task
{
	Sequence *sequence;
	int64 number;
	bool only_leads;
} Task;

typedef struct Over
{
	Operator base;
	const OverNode *plan;
	Frames *frames;
	StateTable *table;
	HeldShape *mark_shape;
	int ninputs;
	int ncolumns;
	int64 keep;
	bool retracts;
	bool results_by_value;

	int64 unflushed;   /* rows that have been pushed */
	Regroup *aside;	   /* those of them that are not in their partitions yet, */
	TimestampTz until; /* and the arrival time until which those are to be kept */

	Task round[ROUND_ROWS];
	int ntasks;
	bool converged; /* the last row that was computed has the checkpoint that it had */
	Datum *values;	/* one row as it is stored */
	bool *nulls;
	Batch *output;
} Over;

static Sequence *
sequence_of(const Over *self, const StateEntry *entry)
{
	return state_payload(self->table->state, entry);
}

static Revision *
revision_of(const Over *self, const Sequence *sequence)
{
	return (Revision *) ((char *) sequence + self->frames->size);
}

static int
compare_rows(void *owner, const Held *a, const Held *b)
{
	const Frames *frames = ((const Over *) owner)->frames;
	int order = row_order_compare_held(frames->order, frames->shape, a, b);

	return order != 0 ? order
					  : (sequence_serial(a) > sequence_serial(b)) -
							(sequence_serial(a) < sequence_serial(b));
}

static void
add_mark(Over *self, Revision *revision, TimestampTz time, TimestampTz changed)
{
	int64 index = rows_search(&revision->marks, time);

	if (index == rows_count(&revision->marks) || rows_at(&revision->marks, index)->time != time)
		rows_insert(&revision->marks, index,
					held_create(self->mark_shape, NULL, NULL, time, self->table->context),
					self->mark_shape, self->table);
	else
		changed = Max(changed, rows_at(&revision->marks, index)->note);
	rows_touch(&revision->marks, index)->note = changed;
}

/* A row has just been inserted, or is about to be taken out. */
static void
note_change(Over *self, Sequence *sequence, int64 number, int32 weight)
{
	const Queue *rows = &sequence->rows;
	TimestampTz time = queue_at(rows, number)->time;

	if (number < sequence->shown)
		sequence->shown += weight;
	else if (!self->frames->has_peers || sequence->shown == rows->first ||
			 queue_at(rows, sequence->shown - 1)->time < time)
		return;
	rewind_note_change(self->frames, sequence, number, weight, self->table);
	add_mark(self, revision_of(self, sequence), time, time);
}

/* The arrival time until which a row is kept.  Its serial number begins as about that. */
static inline TimestampTz
kept_until(const Over *self, int64 serial)
{
	return keep_until(serial - self->keep, self->keep);
}

/* "last" is the partition's last row, if the caller knows it.  Returns the same for afterwards. */
static const Held *
insert_row(Over *self, StateEntry *entry, TimestampTz time, const Held *last)
{
	const HeldShape *shape = self->frames->shape;
	Sequence *sequence = sequence_of(self, entry);
	Revision *revision = revision_of(self, sequence);
	Queue *rows = &sequence->rows;
	Held *row = held_create(shape, shape->values, shape->nulls, time, self->table->context);
	int64 index = rows_count(&rows->rows);

	revision->serial = Max(revision->serial + 1, self->until - self->keep / 16 + 1);
	row->note = revision->serial << SEQUENCE_FLAG_BITS;
	if (index > 0 && last == NULL)
		last = rows_last(&rows->rows);
	if (index > 0 && compare_rows(self, last, row) > 0)
		index = rows_find(&rows->rows, shape, row);
	else
		last = row;
	rows_insert(&rows->rows, index, row, shape, self->table);
	rows->next++;
	if (rows->first + index < sequence->shown || self->frames->has_peers)
		note_change(self, sequence, rows->first + index, 1);
	if (self->frames->may_trim)
		timer_set(self->table->state, entry, self->until);
	return last;
}

static bool
has_same_input(const Over *self, const Held *row)
{
	const HeldShape *shape = self->frames->shape;

	for (int i = 0; i < self->ninputs; i++)
		if (held_nulls(shape, row)[i] != shape->nulls[i] ||
			(!shape->nulls[i] && !key_equal(&shape->types[i], row->values[i], shape->values[i])))
			return false;
	return true;
}

static void
append_output(Over *self, const Held *row, int32 weight)
{
	batch_append(self->output, self->ncolumns, row->values, held_nulls(self->frames->shape, row),
				 weight);
}

/* Append the removal of a stored row, which may then be changed or freed. */
static void
retract(Over *self, const Held *row)
{
	if (row->note & SEQUENCE_SHOWN)
		append_output(self, held_copy(self->frames->shape, row, self->base.scratch), -1);
}

static void
remove_row(Over *self, Sequence *sequence, TimestampTz time)
{
	Queue *rows = &sequence->rows;
	int64 number = queue_search(rows, time + 1) - 1;

	while (number >= rows->first && queue_at(rows, number)->time == time &&
		   !has_same_input(self, queue_at(rows, number)))
		number--;
	if (number < rows->first || queue_at(rows, number)->time != time)
		count_underflow("a window function");
	note_change(self, sequence, number, -1);
	retract(self, queue_at(rows, number));
	pfree(queue_take(rows, number));
}

/* "last" and the result are as for insert_row(). */
static inline const Held *
take_row(Over *self, const Batch *batch, int row, StateEntry *entry, const Held *last)
{
	const HeldShape *shape = self->frames->shape;
	TimestampTz time = batch_time(batch, self->plan->time, row);

	memset(shape->nulls, true, shape->ncolumns);
	batch_get_row(batch, row, self->ninputs, shape->values, shape->nulls);
	if (batch->weights[row] > 0)
		return insert_row(self, entry, time, last);
	remove_row(self, sequence_of(self, entry), time);
	return NULL;
}

static void
take_regrouped(Operator *base, const Batch *batch)
{
	Over *self = (Over *) base;
	StateEntry *entries[BATCH_ROWS];
	const Held *last = NULL;

	state_touch_columns(self->table, batch->values, batch->nulls, self->plan->partition,
						batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
		last = take_row(self, batch, i, entries[i],
						i > 0 && entries[i] == entries[i - 1] ? last : NULL);
	operator_emit_rest(base, self->output);
}

static void
over_push(Operator *base, const Batch *batch)
{
	Over *self = (Over *) base;
	TimestampTz until = keep_until(base->dataflow->wall, self->keep);
	StateEntry *entries[BATCH_ROWS];
	int aside[BATCH_ROWS];
	int naside = 0;

	if (until != self->until)
		regroup_release(self->aside, NULL);
	self->until = until;
	self->unflushed += batch->nrows;
	state_touch_columns(self->table, batch->values, batch->nulls, self->plan->partition,
						batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		TimestampTz time = batch_time(batch, self->plan->time, i);
		const Sequence *sequence = sequence_of(self, entries[i]);
		const Revision *revision = revision_of(self, sequence);

		/* Where rows leave, one that is gone must not come back as its own replacement. */
		if (unlikely(revision->has_frozen && time - self->retracts < revision->frozen))
		{
			if (batch->weights[i] > 0)
				reject_late_row(base, batch, i);
		}
		else if (regroup_suits(&sequence->rows))
			aside[naside++] = i;
		else
			take_row(self, batch, i, entries[i], NULL);
	}
	operator_emit_rest(base, self->output);
	regroup_add(self->aside, batch, aside, naside, entries);
}

/* Has a row the values that self->values has, in the columns from one to before another? */
static bool
has_values(const Over *self, const Held *row, int first, int end)
{
	const HeldShape *shape = self->frames->shape;

	for (int i = first; i < end; i++)
		if (held_nulls(shape, row)[i] != self->nulls[i] ||
			(!self->nulls[i] && !key_equal(&shape->types[i], row->values[i], self->values[i])))
			return false;
	return true;
}

/* Give a stored row the results in self->values, and some flags.  The row may move. */
static Held *
store_row(Over *self, const Task *task, bool in_place, int64 flags)
{
	const HeldShape *shape = self->frames->shape;
	Queue *rows = &task->sequence->rows;
	Held *row = queue_touch(rows, task->number);
	int64 note = sequence_serial(row) << SEQUENCE_FLAG_BITS | flags;

	for (int i = self->ninputs; in_place && i < self->ncolumns; i++)
	{
		row->values[i] = self->values[i];
		held_nulls(shape, row)[i] = self->nulls[i];
	}
	if (!in_place)
		rows_replace(
			&rows->rows, task->number - rows->first,
			row = held_create(shape, self->values, self->nulls, row->time, self->table->context));
	row->note = note;
	return row;
}

/* This runs under attempt_rows(), and must not emit.  The output has room for a whole round. */
static void
compute_row(void *arg, int index)
{
	Over *self = arg;
	const Task *task = &self->round[index];
	Frames *frames = self->frames;
	Sequence *sequence = task->sequence;
	Held *row = queue_at(&sequence->rows, task->number);
	bool checkpoints = !task->only_leads && rewind_wants_checkpoint(frames, row);
	bool is_same;

	if (task->only_leads && (row->note & SEQUENCE_FAILED))
		return;
	held_load(frames->shape, row, self->values, self->nulls);
	if (!task->only_leads)
		frames_compute(frames, sequence, row, task->number, self->values + self->ninputs,
					   self->nulls + self->ninputs, self->table);
	if (self->plan->lead > 0)
		frames_look_ahead(frames, sequence, task->number, sequence->rows.next,
						  self->values + self->ninputs, self->nulls + self->ninputs);
	if (checkpoints)
	{
		self->values[self->ncolumns] = rewind_make_checkpoint(frames, sequence, task->number);
		self->nulls[self->ncolumns] = false;
	}
	self->converged = checkpoints && has_values(self, row, self->ncolumns, self->ncolumns + 1);
	is_same = (row->note & SEQUENCE_SHOWN) && has_values(self, row, self->ninputs, self->ncolumns);
	if (is_same && (self->converged || !checkpoints))
		return;
	if (!is_same)
		retract(self, row);
	row = store_row(self, task, self->results_by_value && !checkpoints, SEQUENCE_SHOWN);
	if (!is_same)
		append_output(self, row, 1);
}

static void
row_failed(void *arg, int index, const ErrorData *error)
{
	Over *self = arg;
	const Task *task = &self->round[index];
	const HeldShape *shape = self->frames->shape;
	const Held *row = queue_at(&task->sequence->rows, task->number);

	held_load(shape, row, self->values, self->nulls);
	memset(self->nulls + self->ninputs, true, shape->ncolumns - self->ninputs);
	if (!(row->note & SEQUENCE_FAILED))
		reject_suspect(&self->base, self->base.node->input->columns, self->values, self->nulls, 1,
					   error);
	retract(self, row);
	store_row(self, task, false, SEQUENCE_FAILED);
	self->converged = false;
}

/*
 * Compute the round's rows.  The output points into them, so emit it before any is computed again.
 */
static void
run_round(Over *self)
{
	attempt_rows_if(self->frames->can_fail, self->ntasks, compute_row, row_failed, self);
	self->ntasks = 0;
	operator_emit_rest(&self->base, self->output);
}

static inline void
add_task(Over *self, Sequence *sequence, int64 number, bool only_leads)
{
	int64 leaving = number - self->frames->reach_rows - 1;

	/* The row itself is new, but the one that leaves its frame may have been idle. */
	if (self->frames->reach_rows > 0 && leaving >= sequence->rows.first &&
		leaving < sequence->shown)
	{
		const Held *row = queue_at(&sequence->rows, leaving);

		state_prefetch(row);
		state_prefetch(held_nulls(self->frames->shape, row));
	}
	self->round[self->ntasks++] = (Task){sequence, number, only_leads};
	if (self->ntasks == ROUND_ROWS)
		run_round(self);
}

/* Make ready to compute from a row on, and see to the earlier rows whose leads are from there. */
static void
restart(Over *self, Sequence *sequence, int64 number)
{
	rewind_frames(self->frames, sequence, number, self->table);
	for (int64 earlier = Max(number - self->plan->lead, sequence->rows.first);
		 earlier < sequence->done; earlier++)
		add_task(self, sequence, earlier, true);
}

/* A change, and how far it may have altered results */
typedef struct Reach
{
	TimestampTz changed;
	int64 after;  /* the number of the first row that is later */
	bool carries; /* beyond the frames, until a checkpoint is as it was */
} Reach;

static void
take_marks(const Over *self, Sequence *sequence, TimestampTz through, Reach *reach)
{
	RowList *marks = &revision_of(self, sequence)->marks;

	while (rows_count(marks) > 0 && rows_at(marks, 0)->time <= through)
	{
		reach->changed = Max(reach->changed, rows_at(marks, 0)->note);
		reach->after = queue_search(&sequence->rows, reach->changed + 1);
		reach->carries = self->frames->carries;
		rows_drop(marks, 1);
	}
}

static bool
is_beyond_frames(const Frames *frames, const Reach *reach, int64 number, TimestampTz time)
{
	return number >= reach->after + frames->reach_rows &&
		   time > reach->changed + frames->reach_time;
}

/*
 * Compute again from the first mark, for about as many rows as *budget has left.  Each checkpoint
 * ends a round, so that we see at once if it is as it was.
 */
static void
revise(Over *self, Sequence *sequence, int64 *budget)
{
	const Frames *frames = self->frames;
	const Queue *rows = &sequence->rows;
	TimestampTz previous = rows_at(&revision_of(self, sequence)->marks, 0)->time;
	Reach reach = {TIME_MIN};

	take_marks(self, sequence, previous, &reach);
	restart(self, sequence, Min(queue_search(rows, previous), sequence->shown));
	while (sequence->done < sequence->shown)
	{
		const Held *row = queue_at(rows, sequence->done);
		TimestampTz time = row->time;
		bool checkpoints = rewind_wants_checkpoint(frames, row);
		bool is_beyond;

		take_marks(self, sequence, time, &reach);
		is_beyond = is_beyond_frames(frames, &reach, sequence->done, time);
		if (is_beyond && !reach.carries)
			break;
		if (--*budget < 0 && time > previous)
		{
			add_mark(self, revision_of(self, sequence), time, reach.changed);
			break;
		}
		previous = Max(previous, time);
		add_task(self, sequence, sequence->done++, false);
		if (!checkpoints || !is_beyond || !frames->may_trim)
			continue;
		run_round(self);
		reach.carries = !self->converged;
	}
	run_round(self);
}

/* Bring some of a partition's output up to date.  Returns whether that was all. */
static bool
visit(Over *self, Sequence *sequence)
{
	const RowList *marks = &revision_of(self, sequence)->marks;
	int64 budget = VISIT_ROWS;

	while (rows_count(marks) > 0 && budget > 0)
		revise(self, sequence, &budget);
	if (rows_count(marks) > 0)
		return false;
	if (sequence->done == sequence->rows.next)
		return true;
	restart(self, sequence, sequence->shown);
	for (int64 end = Min(sequence->rows.next, sequence->shown + VISIT_ROWS); sequence->done < end;)
		add_task(self, sequence, sequence->done++, false);
	sequence->shown = sequence->done;
	return sequence->done == sequence->rows.next;
}

/* Put the rows that only a straggler would need in the store. */
static void
write_behind(const Over *self, const StateEntry *entry)
{
	Sequence *sequence = sequence_of(self, entry);

	rows_write_behind(&sequence->rows.rows,
					  frames_first_needed(self->frames, sequence) - sequence->rows.first, entry);
}

static void
visit_changed(Operator *base)
{
	Over *self = (Over *) base;
	State *state = self->table->state;
	StateCursor cursor;

	while (state_has_changes(state))
		for (state_open_changes(&cursor, state, NO_SECTION); operator_next(base, &cursor);)
		{
			for (int i = 0; i < cursor.count; i++)
			{
				Sequence *sequence = sequence_of(self, cursor.entries[i]);

				if (queue_is_empty(&sequence->rows))
					state_remove(self->table, cursor.entries[i]);
				else if (!visit(self, sequence))
					state_touch_entry(self->table, cursor.entries[i]);
			}
			run_round(self);
			for (int i = 0; i < cursor.count; i++)
				if (cursor.entries[i]->flags & ENTRY_LIVE)
					write_behind(self, cursor.entries[i]);
		}
}

static void
over_flush(Operator *base)
{
	Over *self = (Over *) base;

	regroup_release(self->aside, visit_changed);
	visit_changed(base);
	self->unflushed = 0;
}

static void
over_tick(Operator *base, TimestampTz now)
{
	if (((const Over *) base)->unflushed >= REGROUP_ROWS)
		over_flush(base);
}

/* Drop the rows that nothing depends on if a row comes at the time of the last frozen one. */
static void
drop_frozen(Over *self, Sequence *sequence)
{
	const Frames *frames = self->frames;
	Queue *rows = &sequence->rows;
	int64 first = queue_search(rows, revision_of(self, sequence)->frozen);
	int64 needed;

	if (frames->carries && (first = rewind_find_checkpoint(frames, sequence, first)) < 0)
		return;
	needed = queue_search(rows, queue_at(rows, first)->time - frames->reach_time);
	needed = Min(needed, first - Max(frames->reach_rows, self->plan->lead));
	frames_drop(frames, sequence, needed - 1, self->table);
}

static void
freeze_old_rows(Over *self, StateEntry *entry, TimestampTz now)
{
	Sequence *sequence = sequence_of(self, entry);
	Revision *revision = revision_of(self, sequence);
	Queue *rows = &sequence->rows;

	for (int64 number = revision->has_frozen ? queue_search(rows, revision->frozen) : rows->first;
		 number < rows->next; number++)
	{
		const Held *row = queue_at(rows, number);

		if (kept_until(self, sequence_serial(row)) > now)
		{
			timer_set(self->table->state, entry, kept_until(self, sequence_serial(row)));
			break;
		}
		revision->has_frozen = true;
		revision->frozen = row->time;
		if (number % VISIT_ROWS == 0)
			queue_unload_before(rows, number);
	}
	if (revision->has_frozen)
		drop_frozen(self, sequence);
}

static TimestampTz
over_wall_due(Operator *base)
{
	const Over *self = (const Over *) base;
	TimestampTz due = timers_next(self->table->state);

	/* The rows that are set aside have set no timers yet. */
	return self->aside->count > 0 ? Min(due, self->until) : due;
}

static void
over_wall_tick(Operator *base, TimestampTz now)
{
	Over *self = (Over *) base;
	StateCursor cursor;

	if (over_wall_due(base) > now)
		return;
	over_flush(base);
	for (timers_open(&cursor, self->table->state, now); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			freeze_old_rows(self, cursor.entries[i], now);
	over_flush(base);
}

static void
release_partition(void *owner, void *payload)
{
	rows_clear(&revision_of(owner, payload)->marks);
	sequence_methods.release(((Over *) owner)->frames, payload);
}

/* The rows that only a straggler would need then leave memory. */
static void
encode_partition(void *owner, void *payload, StringInfo out)
{
	const Over *self = owner;
	Sequence *sequence = payload;
	Revision *revision = revision_of(self, sequence);

	sequence_methods.encode(self->frames, sequence, out);
	rows_encode(&revision->marks, self->mark_shape, out);
	bytes_put_int(out, revision->serial);
	if (revision->has_frozen)
		bytes_put_int(out, revision->frozen);
	if (sequence->done != NOT_POSITIONED)
		queue_unload_before(&sequence->rows, frames_first_needed(self->frames, sequence));
}

static void
decode_partition(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Over *self = owner;
	Revision *revision = revision_of(self, payload);

	sequence_methods.decode(self->frames, payload, in, table);
	rows_decode(&revision->marks, self->mark_shape, in, table);
	revision->serial = bytes_get_int(in);
	if ((revision->has_frozen = !bytes_done(in)))
		revision->frozen = bytes_get_int(in);
}

Operator *
over_revising_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {.push = over_push,
											.flush = over_flush,
											.tick = over_tick,
											.wall_tick = over_wall_tick,
											.wall_due = over_wall_due};
	static const PayloadMethods partition_methods = {release_partition, encode_partition,
													 decode_partition};
	static const RowListMethods in_order = {.compare = compare_rows};
	Over *self = (Over *) operator_create(dataflow, node, &methods, sizeof(Over));
	HeldShape *shape;
	State *state;

	self->plan = (const OverNode *) node;
	self->frames = frames_create(self->plan);
	shape = self->frames->shape;
	shape->methods = &in_order;
	shape->owner = self;
	shape->keeps_end = true;
	shape->time_column = self->plan->time.column;
	self->mark_shape = held_shape(CreateTemplateTupleDesc(0));
	self->ninputs = node->input->columns->natts;
	self->ncolumns = node->columns->natts;
	self->keep = plan_keep_time(node);
	self->retracts = node->input->retraction != RETRACT_NEVER;
	self->results_by_value = true;
	for (int i = self->ninputs; i < self->ncolumns; i++)
		self->results_by_value &= shape->types[i].typbyval;
	self->values = palloc0(shape->ncolumns * sizeof(Datum));
	self->nulls = palloc0(shape->ncolumns * sizeof(bool));
	self->output = batch_create_full(self->ncolumns);
	self->aside = regroup_create(&self->base, node->input->columns, take_regrouped);
	state =
		state_create(node_partition_columns(node), MATCH_EQUAL,
					 self->frames->size + (int) sizeof(Revision), &partition_methods, self, true);
	timers_create(state);
	operator_keep(&self->base, state, 0, NO_INPUT);
	self->table = state_table(state, NO_SECTION, true);
	return &self->base;
}
