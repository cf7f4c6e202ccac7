/*
 * over.c
 *	  Window functions over a stream in time order.
 *
 * Rows join their partitions as they are pushed, and are computed at the tick,
 * when all those of their time are there.  A straggler that would change a row
 * already computed is late.
 *
 * With a lead, a partition's last rows are emitted as they are for now, in no
 * section, and are replaced as further rows come.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "dataflow/spool.h"
#include "expr/attempt.h"
#include "operator/sequence/over.h"
#include "state/timer.h"

/* The note of a row whose functions could not be computed */
#define FAILED 1

typedef struct Over
{
	Operator base;
	const OverNode *plan;
	Frames *frames;
	StateTable *table;
	int ninputs;

	/*
	 * Until the tick: the partition's keys for each row that has come.  The note of each points to
	 * its entry, as long as user.generation is the same.
	 */
	Spool *waiting;
	uint64 generation;
	Sequence *round[BATCH_ROWS]; /* of the rows that are being computed */
	Datum *values;
	bool *nulls;
	Batch *output;
} Over;

static Sequence *
sequence_of(const Over *self, const StateEntry *entry)
{
	return state_payload(self->table->state, entry);
}

static bool
is_late(const Over *self, const Sequence *sequence, const Held *row)
{
	const Frames *frames = self->frames;
	const Dataflow *dataflow = self->base.dataflow;
	TimestampTz instant = zone_instant(self->plan->time.zone, row->time);

	if (instant > dataflow->clock)
		return false;
	if (frames->reach != OVER_UNBOUNDED && instant < dataflow_forgotten(dataflow, dataflow->clock))
		return true;
	return sequence->done > 0 &&
		   row_order_compare_held(frames->order, frames->shape, row,
								  queue_at(&sequence->rows, sequence->done - 1)) <
			   (frames->has_peers ? 1 : 0);
}

static void
over_push(Operator *base, const Batch *batch)
{
	Over *self = (Over *) base;
	const HeldShape *shape = self->frames->shape;
	StateEntry *entries[BATCH_ROWS];

	if (spool_count(self->waiting) == 0)
		self->generation = base->user.generation;
	state_touch_columns(self->table, batch->values, batch->nulls, self->plan->partition,
						batch->nrows, entries);
	memset(shape->nulls, true, shape->ncolumns);
	for (int i = 0; i < batch->nrows; i++)
	{
		Sequence *sequence = sequence_of(self, entries[i]);
		Held *row;

		batch_get_row(batch, i, self->ninputs, shape->values, shape->nulls);
		row = held_create(shape, shape->values, shape->nulls,
						  batch_time(batch, self->plan->time, i), self->table->context);
		if (is_late(self, sequence, row))
		{
			reject_late_row(base, batch, i);
			pfree(row);
			continue;
		}
		queue_insert(&sequence->rows, row, shape, self->table);
		spool_add(self->waiting, state_keys(self->table->state, entries[i]), entries[i]->nulls, 0,
				  (int64) PointerGetDatum(entries[i]));
	}
}

static void
load_row(Over *self, const Held *row)
{
	const HeldShape *shape = self->frames->shape;

	memcpy(self->values, row->values, shape->ncolumns * sizeof(Datum));
	memcpy(self->nulls, held_nulls(shape, row), shape->ncolumns * sizeof(bool));
}

/* This runs under attempt_rows(), and must not emit.  The output has room for a whole round. */
static void
compute_row(void *arg, int index)
{
	Over *self = arg;
	Sequence *sequence = self->round[index];
	int64 number = sequence->done++;
	Held *row = queue_at(&sequence->rows, number);

	load_row(self, row);
	frames_compute(self->frames, sequence, row, number, self->values + self->ninputs,
				   self->nulls + self->ninputs, self->table);
	if (self->plan->lead == 0)
	{
		batch_append(self->output, self->base.node->columns->natts, self->values, self->nulls, 1);
		return;
	}
	rows_replace(&sequence->rows.rows, number - sequence->rows.first,
				 held_create(self->frames->shape, self->values, self->nulls, row->time,
							 self->table->context));
}

static void
row_failed(void *arg, int index, const ErrorData *error)
{
	Over *self = arg;
	Sequence *sequence = self->round[index];

	queue_touch(&sequence->rows, sequence->done - 1)->note = FAILED;
	reject_suspect(&self->base, self->base.node->input->columns, self->values, self->nulls, 1,
				   error);
}

/* Emit some rows, with the leads that they have when those before "known" have come. */
static void
emit_rows(Over *self, const Sequence *sequence, int64 from, int64 to, int64 known, int weight)
{
	for (int64 number = Max(from, 0); number < to; number++)
	{
		if (queue_at(&sequence->rows, number)->note == FAILED)
			continue;
		load_row(self, queue_at(&sequence->rows, number));
		frames_look_ahead(self->frames, sequence, number, known, self->values + self->ninputs,
						  self->nulls + self->ninputs);
		operator_emit_copies(&self->base, self->output, self->values, self->nulls, weight);
	}
}

/*
 * In three passes: retract the provisional rows, emit those whose leads are now final, and
 * emit the new provisional ones.
 */
static void
emit_with_leads(Over *self, const StateCursor *cursor, TimestampTz now)
{
	int64 lead = self->plan->lead;

	for (int pass = 0; pass < 3; pass++)
	{
		self->output->section =
			pass == 1 ? dataflow_section(self->base.dataflow, now, 0) : NO_SECTION;
		for (int i = 0; i < cursor->count; i++)
		{
			const Sequence *rows = sequence_of(self, cursor->entries[i]);
			int64 open = Max(rows->done - lead, 0);

			if (rows->shown == rows->done)
				continue;
			if (pass == 0)
				emit_rows(self, rows, rows->shown - lead, rows->shown, rows->shown, -1);
			else if (pass == 1)
				emit_rows(self, rows, rows->shown - lead, open, rows->done, 1);
			else
				emit_rows(self, rows, open, rows->done, rows->done, 1);
		}
		operator_emit_rest(&self->base, self->output);
	}
}

/* When a partition's rows can no longer matter, not even to a straggler */
static TimestampTz
expiry_of(const Over *self, const Sequence *sequence)
{
	if (self->frames->reach == OVER_UNBOUNDED)
		return TIME_MAX;
	return zone_instant(self->plan->time.zone,
						queue_at(&sequence->rows, sequence->rows.next - 1)->time +
							self->frames->reach) +
		   self->base.dataflow->plan->view->options.grace + 1;
}

static void
settle(Over *self, const StateCursor *cursor, TimestampTz now)
{
	for (int i = 0; i < cursor->count; i++)
	{
		Sequence *sequence = sequence_of(self, cursor->entries[i]);

		sequence->shown = sequence->done;
		frames_drop(self->frames, sequence, frames_first_needed(self->frames, sequence),
					self->table);
		if (!queue_is_empty(&sequence->rows) && expiry_of(self, sequence) > now)
			timer_set(self->table->state, cursor->entries[i], expiry_of(self, sequence));
		else
			state_remove(self->table, cursor->entries[i]);
	}
}

static void
compute_waiting(Over *self)
{
	Operator *base = &self->base;
	Held **keys;
	int count;

	while ((count = spool_next(self->waiting, base->max_rows, &keys)) > 0)
	{
		for (int i = 0; i < count; i++)
			self->round[i] = sequence_of(
				self, self->generation == base->user.generation
						  ? (StateEntry *) DatumGetPointer((Datum) keys[i]->note)
						  : state_touch_row(self->table, keys[i]->values,
											held_nulls(spool_shape(self->waiting), keys[i])));
		attempt_rows_if(self->frames->can_fail, count, compute_row, row_failed, self);
		operator_emit_rest(base, self->output);
		MemoryContextReset(base->scratch);
		operator_make_room(base);
	}
	spool_clear(self->waiting);
}

static void
over_tick(Operator *base, TimestampTz now)
{
	Over *self = (Over *) base;
	StateCursor cursor;

	compute_waiting(self);
	for (state_open_changes(&cursor, self->table->state, NO_SECTION); operator_next(base, &cursor);)
	{
		if (self->plan->lead > 0)
			emit_with_leads(self, &cursor, now);
		settle(self, &cursor, now);
	}
	if (self->plan->lead > 0)
		operator_advance(base, (Watermark){now, dataflow_forgotten(base->dataflow, now)});
	for (timers_open(&cursor, self->table->state, now); operator_next(base, &cursor);)
		settle(self, &cursor, now);
}

/* Only the provisional rows can leave. */
static void
over_replay(Operator *base)
{
	Over *self = (Over *) base;
	StateCursor cursor;

	self->output->section = NO_SECTION;
	for (state_open_scan(&cursor, self->table->state, TIME_MIN, NO_SECTION);
		 operator_next(base, &cursor);)
	{
		for (int i = 0; i < cursor.count; i++)
		{
			const Sequence *rows = sequence_of(self, cursor.entries[i]);

			emit_rows(self, rows, rows->done - self->plan->lead, rows->done, rows->done, 1);
		}
		operator_emit_rest(base, self->output);
	}
}

static const OperatorMethods over_methods = {
	.push = over_push, .tick = over_tick, .replay = over_replay};

Operator *
over_create(Dataflow *dataflow, const PlanNode *node)
{
	Over *self = (Over *) operator_create(dataflow, node, &over_methods, sizeof(Over));
	State *state;

	self->plan = (const OverNode *) node;
	self->frames = frames_create(self->plan);
	self->ninputs = node->input->columns->natts;
	self->values = palloc0(node->columns->natts * sizeof(Datum));
	self->nulls = palloc0(node->columns->natts * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);
	state = state_create(node_partition_columns(node), MATCH_EQUAL, self->frames->size,
						 &sequence_methods, self->frames, true);
	self->waiting = spool_create(state->key_columns, false, NULL, 0);
	timers_create(state);
	operator_keep(&self->base, state, 0, NO_INPUT);
	operator_shard_by_partition(&self->base, state);
	self->table = state_table(state, NO_SECTION, true);
	return &self->base;
}
