/*
 * frames.c
 *	  Computing window functions for the next row of a partition.
 *
 * Each function has a frame, whose edges only move forward.  An aggregate takes
 * the rows that the head passes and gives up those that the tail does.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "operator/sequence/over.h"

/* The most by which any zone moves its clocks for the summer */
#define LONGEST_CLOCK_CHANGE (2 * USECS_PER_HOUR)

/* Find out what a row that comes or goes does to a function's results. */
static void
prepare_revising(Frames *frames, int index)
{
	const OverFunction *function = frames_function(frames, index);
	const AccumulatorPlan *aggregate = function->item != NULL ? &function->item->plan : NULL;
	bool is_unbounded = function->kind <= OVER_LAST && function->start == OVER_UNBOUNDED;
	int64 back = Max(is_unbounded ? 0 : function->start, function->end);

	if (function->by_range)
		frames->reach_time =
			Max(frames->reach_time,
				back + (function->start_days != 0 || function->end_days != 0 ? USECS_PER_DAY : 0));
	else if (function->kind != OVER_LEAD)
		frames->reach_rows = Max(frames->reach_rows, back);

	/* The last row of a frame that ends some time ago may be any distance back. */
	frames->carries |=
		function->kind == OVER_ROW_NUMBER ||
		(is_unbounded && (function->kind != OVER_LAST || (function->by_range && back > 0)));
	if (is_unbounded &&
		(aggregate != NULL ? accumulator_keeps_inputs(aggregate)
						   : function->kind == OVER_LAST && function->by_range && back > 0))
		frames->may_trim = false;
	frames->reversible[index] = aggregate != NULL && !is_unbounded &&
								aggregate->kind != &sliding_extreme_accumulator &&
								(aggregate->kind != &tree_accumulator || frames->plan->nkeys == 0);
}

/* A row whose output may be replaced is kept with its results. */
static TupleDesc
stored_columns(const Frames *frames)
{
	const PlanNode *node = &frames->plan->node;

	if (frames->carries)
		return key_add_column(node->columns, "checkpoint", BYTEAOID);
	return frames->revises || frames->plan->lead > 0 ? node->columns : node->input->columns;
}

Frames *
frames_create(const OverNode *plan)
{
	Frames *frames = palloc0(sizeof(Frames));

	frames->plan = plan;
	frames->count = list_length(plan->functions);
	frames->size = MAXALIGN(offsetof(Sequence, frames) + frames->count * sizeof(Frame));

	frames->revises = frames->may_trim = plan->node.kind == NODE_OVER_REVISING;
	frames->reversible = palloc0(frames->count * sizeof(bool));
	for (int i = 0; frames->revises && i < frames->count; i++)
		prepare_revising(frames, i);
	frames->shape = held_shape(stored_columns(frames));
	frames->order = row_order_create(plan->node.columns, plan->keys, plan->nkeys);
	frames->accumulators = palloc0(frames->count * sizeof(Accumulator));
	frames->arguments = palloc(plan->node.columns->natts * sizeof(Datum *));
	frames->argument_nulls = palloc(plan->node.columns->natts * sizeof(bool *));
	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);
		Accumulator *acc = &frames->accumulators[i];

		frames->has_peers |= function->by_range && function->end == 0;
		frames->reach = Max(frames->reach,
							function->by_range
								? function->start + (function->start_days != 0 ? USECS_PER_DAY : 0)
								: OVER_UNBOUNDED);
		if (function->kind != OVER_AGGREGATE)
			continue;
		acc->plan = function->item->plan;
		acc->offset = frames->size;
		if (acc->plan.kind->prepare != NULL)
			acc->plan.kind->prepare(acc);
		frames->size += MAXALIGN(acc->plan.kind->size);
		frames->can_fail |= acc->plan.kind->stage != NULL || acc->plan.kind->result_can_fail;
	}
	return frames;
}

static void
accumulate(Frames *frames, Sequence *sequence, int index, Held *row, int64 number, int32 weight,
		   StateTable *table)
{
	const AggregateItem *item = frames_function(frames, index)->item;
	Accumulator *acc = &frames->accumulators[index];
	Event event = {.at = {row->time, frames->reversible[index] ? sequence_serial(row) : number}};
	AccumulatorInput input = {.nrows = 1,
							  .groups = &(char *){(char *) sequence},
							  .weights = &weight,
							  .events = &(Event *){&event},
							  .values = item->first_argument >= 0 ? frames->arguments : NULL,
							  .nulls = item->first_argument >= 0 ? frames->argument_nulls : NULL,
							  .filter = item->filter >= 0 ? &row->values[item->filter] : NULL,
							  .table = table};

	for (int i = 0; item->first_argument >= 0 && i < Max(list_length(acc->plan.aggref->args), 1);
		 i++)
	{
		frames->arguments[i] = &row->values[item->first_argument + i];
		frames->argument_nulls[i] = &held_nulls(frames->shape, row)[item->first_argument + i];
	}
	if (acc->plan.kind->add != NULL)
		acc->plan.kind->add(acc, &input);
	else
	{
		acc->plan.kind->stage(acc, &input, 0);
		acc->plan.kind->commit(acc, &input, 0);
	}
}

/* Give one function's aggregate a row, or take that from it. */
void
frames_accumulate(Frames *frames, Sequence *sequence, int index, int64 number, int32 weight,
				  StateTable *table)
{
	accumulate(frames, sequence, index, queue_at(&sequence->rows, number), number, weight, table);
}

/* How far a time's edge lies back, if so many days of "back" go by the time zone */
static int64
span_back(TimestampTz time, int64 back, int days)
{
	Datum then = DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(time),
									 IntervalPGetDatum(&(Interval){.day = days}));

	return time - DatumGetTimestampTz(then) + (back - days * USECS_PER_DAY);
}

/*
 * An edge that lies days back falls when the clocks change.  But in PostgreSQL a frame never moves
 * back, so the edge stays where the last row before that has left it.
 */
int64
frames_edge_in_days(const Queue *rows, int64 number, int64 back, int days)
{
	TimestampTz time = queue_at(rows, number)->time;
	int64 span = span_back(time, back, days);
	TimestampTz edge = time - span;

	if (span_back(time - LONGEST_CLOCK_CHANGE, back, days) >= span)
		return edge;
	for (int64 low = queue_search(rows, time - LONGEST_CLOCK_CHANGE), high = number; low < high;)
	{
		int64 middle = low + (high - low) / 2;
		TimestampTz earlier = queue_at(rows, middle)->time;
		int64 its_span = span_back(earlier, back, days);

		edge = Max(edge, earlier - its_span);
		if (its_span < span)
			low = middle + 1;
		else
			high = middle;
	}
	return edge;
}

/* Is row "other" before, at or after an edge of the frame of row "number"? */
static inline int
compare_with_edge(const Frames *frames, const Queue *rows, bool by_range, int64 other, int64 number,
				  int64 back, int64 edge)
{
	int64 place = by_range ? queue_at(rows, other)->time : other;

	if (by_range && back == 0)
		return row_order_compare_held(frames->order, frames->shape, queue_at(rows, other),
									  queue_at(rows, number));
	return (place > edge) - (place < edge);
}

/*
 * Move a function's frame to a row.  Each edge moves before frames_accumulate() is called, so that
 * a row which raises an error is not tried again.
 */
static void
move_frame(Frames *frames, Sequence *sequence, int index, Held *row, int64 number,
		   StateTable *table)
{
	const OverFunction *function = frames_function(frames, index);
	bool aggregates = function->kind == OVER_AGGREGATE;
	Frame *frame = &sequence->frames[index];
	const Queue *rows = &sequence->rows;
	int64 last = frames_edge(rows, function->by_range, number, function->end, function->end_days);
	int64 first =
		function->start == OVER_UNBOUNDED
			? 0
			: frames_edge(rows, function->by_range, number, function->start, function->start_days);

	while (frame->head < rows->next &&
		   compare_with_edge(frames, rows, function->by_range, frame->head, number, function->end,
							 last) <= 0)
	{
		int64 entering = frame->head++;

		if (aggregates)
			accumulate(frames, sequence, index, entering == number ? row : queue_at(rows, entering),
					   entering, 1, table);
	}
	while (function->start != OVER_UNBOUNDED && frame->tail < frame->head &&
		   compare_with_edge(frames, rows, function->by_range, frame->tail, number, function->start,
							 first) < 0)
	{
		frame->tail++;
		if (aggregates)
			frames_accumulate(frames, sequence, index, frame->tail - 1, -1, table);
	}
}

/* A column of a row; NULL if either is missing */
static void
fetch(const Frames *frames, const Held *row, int column, Datum *value, bool *isnull)
{
	*isnull = row == NULL || column < 0 || held_nulls(frames->shape, row)[column];
	*value = *isnull ? (Datum) 0 : row->values[column];
}

static const Held *
edge_row(const Frames *frames, const Sequence *sequence, int index)
{
	const OverFunction *function = frames_function(frames, index);
	const Frame *frame = &sequence->frames[index];

	if (frame->tail == frame->head)
		return NULL;
	if (function->kind == OVER_LAST)
		return queue_at(&sequence->rows, frame->head - 1);
	return function->start != OVER_UNBOUNDED ? queue_at(&sequence->rows, frame->tail)
											 : frames_first_row(sequence);
}

/* Compute all but the leads, for each row in turn.  May raise an error. */
void
frames_compute(Frames *frames, Sequence *sequence, Held *row, int64 number, Datum *results,
			   bool *nulls, StateTable *table)
{
	const Queue *rows = &sequence->rows;

	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);
		Accumulator *acc = &frames->accumulators[i];

		if (function->kind <= OVER_LAST)
			move_frame(frames, sequence, i, row, number, table);
		nulls[i] = function->kind == OVER_LEAD;
		if (function->kind == OVER_ROW_NUMBER)
			results[i] = Int64GetDatum(number + 1);
		else if (function->kind == OVER_LAG && number >= function->start)
			fetch(frames, queue_at(rows, number - function->start), function->argument, &results[i],
				  &nulls[i]);
		else if (function->kind == OVER_LAG)
			fetch(frames, row, function->fallback, &results[i], &nulls[i]);
		else if (function->kind == OVER_FIRST || function->kind == OVER_LAST)
			fetch(frames, edge_row(frames, sequence, i), function->argument, &results[i],
				  &nulls[i]);
		else if (function->kind == OVER_AGGREGATE)
		{
			Form_pg_attribute column = TupleDescAttr(frames->plan->node.columns,
													 frames->plan->node.input->columns->natts + i);

			/* The next row may change what the result points to. */
			results[i] = acc->plan.kind->result(acc, (char *) sequence + acc->offset, &nulls[i]);
			if (!nulls[i] && !column->attbyval)
				results[i] = datumCopy(results[i], false, column->attlen);
		}
	}
}

/* Set the leads of a row as they are when the rows before "known" have come. */
void
frames_look_ahead(const Frames *frames, const Sequence *sequence, int64 number, int64 known,
				  Datum *results, bool *nulls)
{
	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);
		bool found = function->start < known - number;

		if (function->kind == OVER_LEAD)
			fetch(frames, queue_at(&sequence->rows, found ? number + function->start : number),
				  found ? function->argument : function->fallback, &results[i], &nulls[i]);
	}
}

/*
 * The first row that the rows to come need.  The last is always among those, to tell what is late.
 */
int64
frames_first_needed(const Frames *frames, const Sequence *sequence)
{
	int64 first = sequence->done - Max(frames->plan->lead, 1);

	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);
		const Frame *frame = &sequence->frames[i];

		if (function->kind == OVER_LAG)
			first = Min(first, sequence->done - function->start);
		else if (function->kind <= OVER_LAST)
			first = Min(first, function->start == OVER_UNBOUNDED ? frame->head - 1 : frame->tail);
	}
	return first;
}

/* Drop the rows before a number. */
void
frames_drop(const Frames *frames, Sequence *sequence, int64 first, StateTable *table)
{
	for (int i = 0; i < frames->count && first > 0 && sequence->rows.first == 0; i++)
		if (frames_function(frames, i)->kind == OVER_FIRST &&
			frames_function(frames, i)->start == OVER_UNBOUNDED && queue_is_empty(&sequence->first))
			queue_insert(&sequence->first,
						 held_copy(frames->shape, queue_at(&sequence->rows, 0), table->context),
						 frames->shape, table);
	queue_drop(&sequence->rows, first);
}

static void
release_sequence(void *owner, void *payload)
{
	const Frames *frames = owner;
	Sequence *sequence = payload;

	rows_clear(&sequence->rows.rows);
	rows_clear(&sequence->first.rows);
	for (Accumulator *acc = frames->accumulators; acc < frames->accumulators + frames->count; acc++)
		if (acc->plan.kind != NULL && acc->plan.kind->release != NULL)
			acc->plan.kind->release(acc, (char *) sequence + acc->offset);
}

/* Numbers are stored as distances from the end of the queue. */
static void
encode_sequence(void *owner, void *payload, StringInfo out)
{
	const Frames *frames = owner;
	Sequence *sequence = payload;
	int64 next = sequence->rows.next;

	queue_encode(&sequence->rows, frames->shape, out);
	queue_encode(&sequence->first, frames->shape, out);
	bytes_put_uint(out, next - sequence->done);
	bytes_put_uint(out, next - sequence->shown);
	for (int i = 0; i < frames->count; i++)
	{
		Accumulator *acc = &frames->accumulators[i];

		bytes_put_uint(out, next - sequence->frames[i].tail);
		bytes_put_uint(out, next - sequence->frames[i].head);
		if (acc->plan.kind != NULL)
			acc->plan.kind->encode(acc, (char *) sequence + acc->offset, out);
	}
}

static void
decode_sequence(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Frames *frames = owner;
	Sequence *sequence = payload;
	int64 next;

	queue_decode(&sequence->rows, frames->shape, in, table);
	queue_decode(&sequence->first, frames->shape, in, table);
	next = sequence->rows.next;
	sequence->done = next - (int64) bytes_get_uint(in);
	sequence->shown = next - (int64) bytes_get_uint(in);
	for (int i = 0; i < frames->count; i++)
	{
		Accumulator *acc = &frames->accumulators[i];

		sequence->frames[i].tail = next - (int64) bytes_get_uint(in);
		sequence->frames[i].head = next - (int64) bytes_get_uint(in);
		if (acc->plan.kind != NULL)
			acc->plan.kind->decode(acc, (char *) sequence + acc->offset, in, table);
	}
}

const PayloadMethods sequence_methods = {release_sequence, encode_sequence, decode_sequence};
