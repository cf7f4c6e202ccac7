/*
 * queues.c
 *	  The old state of the operators that hold queues: joins by time, OVER and MATCH_RECOGNIZE.
 *
 * Only these had amendments.  A record has all of a payload but its queues, and of each queue
 * what has changed since the record before.
 */
#include "postgres.h"

#include "convert/format1.h"
#include "operator/join/timejoin.h"
#include "operator/sequence/over.h"
#include "operator/sequence/pattern.h"

typedef struct SequenceReader
{
	Frames *frames;
	RowCodec **inputs; /* by function: see format1_input_codec() */
} SequenceReader;

/* The record has the number of the queue's first row, how many rows stay, and the rows after. */
static void
read_queue(Queue *queue, const HeldShape *shape, ByteReader *in, StateTable *table)
{
	int64 first = (int64) bytes_get_uint(in);
	uint64 staying = bytes_get_uint(in);

	queue_drop(queue, first);
	if (queue_is_empty(queue))
		queue->first = queue->next = first;
	if (queue->first != first || staying > (uint64) rows_count(&queue->rows))
		bytes_corrupt();
	while ((uint64) rows_count(&queue->rows) > staying)
		pfree(queue_take(queue, queue->next - 1));

	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		TimestampTz time = bytes_get_int(in);
		int64 note = bytes_get_int(in);
		Held *row;

		row_decode(shape->codec, in, shape->values, shape->nulls);
		row = held_create(shape, shape->values, shape->nulls, time, table->context);
		row->note = note;
		queue_insert(queue, row, shape, table);
	}
}

static void
read_key_rows(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	const TimeJoin *join = arg;
	KeyRows *rows = payload;

	for (int input = LEFT; input <= RIGHT; input++)
	{
		read_queue(&rows->queues[input], join->shapes[input], in, table);
		rows->marks[input] = bytes_get_int(in);
	}
	rows->has_marks = join->base.node->kind == NODE_ASOF;
}

void
import_timejoin(Reader *self)
{
	reader_import(self, 0, read_key_rows, self->target);
}

static void
read_sequence(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	const SequenceReader *reader = arg;
	const Frames *frames = reader->frames;
	Sequence *sequence = payload;

	read_queue(&sequence->rows, frames->shape, in, table);
	read_queue(&sequence->first, frames->shape, in, table);
	sequence->done = sequence->shown = sequence->rows.next;
	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);
		Accumulator *acc = &frames->accumulators[i];

		sequence->frames[i].tail = (int64) bytes_get_uint(in);
		sequence->frames[i].head = (int64) bytes_get_uint(in);
		if (function->kind != OVER_AGGREGATE || function->start != OVER_UNBOUNDED)
			continue;
		if (acc->plan.kind->release != NULL)
			acc->plan.kind->release(acc, (char *) payload + acc->offset);
		memset((char *) payload + acc->offset, 0, acc->plan.kind->size);
		format1_read_accumulator(acc, reader->inputs[i], payload, in, table);
	}
}

/* The aggregate of a frame whose start moves was not stored, since the queue has its rows. */
static void
fill_frames(Frames *frames, StateTable *table, StateEntry *entry)
{
	Sequence *sequence = state_payload(table->state, entry);

	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);
		Frame frame = sequence->frames[i];

		if (function->kind != OVER_AGGREGATE || function->start == OVER_UNBOUNDED ||
			frame.tail >= frame.head)
			continue;
		if (frame.tail < sequence->rows.first || frame.head > sequence->rows.next)
			bytes_corrupt();
		state_amend_entry(table, entry);
		for (int64 number = frame.tail; number < frame.head; number++)
			frames_accumulate(frames, sequence, i, number, 1, table);
	}
}

void
import_over(Reader *self)
{
	State *state = operator_part(self->target, 0);
	Frames *frames = state->owner;
	SequenceReader reader = {frames, palloc(frames->count * sizeof(RowCodec *))};
	StateCursor cursor;

	for (int i = 0; i < frames->count; i++)
		reader.inputs[i] = format1_input_codec(&frames->accumulators[i]);
	reader_import(self, 0, read_sequence, &reader);
	for (reader_open_scan(self, &cursor, state); operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			fill_frames(frames, cursor.table, cursor.entries[i]);
}

static void
read_partition(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	const Pattern *pattern = arg;
	Partition *partition = payload;

	partition->reached = bytes_get_int(in);
	partition->matches = (int64) bytes_get_uint(in);
	read_queue(&partition->rows, pattern->shape, in, table);
	threads_decode(&partition->threads, pattern->plan->rules.automaton, in, table->context);
}

void
import_pattern(Reader *self)
{
	reader_import(self, 0, read_partition, self->target);
}
