/*
 * rewind.c
 *	  Putting a partition's frames back to an earlier row, so that it can be computed again.
 *
 * That should cost about as much as the rows that then change.  A frame with two edges is moved
 * back if its aggregate can give up any row, and is otherwise filled anew.  The aggregates of all
 * the rows so far cannot be moved back, so now and then a row has a checkpoint of them.
 */
#include "postgres.h"

#include "operator/sequence/over.h"

/* About one row in so many has a checkpoint. */
#define CHECKPOINT_SPACING 64

static bool
is_checkpointed(const Frames *frames, int index)
{
	const OverFunction *function = frames_function(frames, index);

	return function->kind == OVER_AGGREGATE && function->start == OVER_UNBOUNDED &&
		   !accumulator_keeps_inputs(&function->item->plan);
}

static bool
has_checkpoint(const Frames *frames, const Held *row)
{
	return !held_nulls(frames->shape, row)[frames->shape->ncolumns - 1];
}

bool
rewind_wants_checkpoint(const Frames *frames, const Held *row)
{
	return frames->carries &&
		   (has_checkpoint(frames, row) || sequence_serial(row) % CHECKPOINT_SPACING == 0);
}

/*
 * All that the rows up to one, which has just been computed, hand on beyond their frames' reach. If
 * that is as it was, so are the results of the later rows.
 */
Datum
rewind_make_checkpoint(Frames *frames, Sequence *sequence, int64 number)
{
	StringInfoData out;

	initStringInfo(&out);
	out.len = VARHDRSZ;
	for (int i = 0; i < frames->count; i++)
		if (is_checkpointed(frames, i))
		{
			Accumulator *acc = &frames->accumulators[i];

			bytes_put_int(&out, sequence->frames[i].head - number);
			acc->plan.kind->encode(acc, (char *) sequence + acc->offset, &out);
		}
	for (int i = 0; i < frames->count; i++)
	{
		const OverFunction *function = frames_function(frames, i);

		if (function->kind == OVER_ROW_NUMBER)
			bytes_put_int(&out, number);
		else if (function->kind == OVER_FIRST && function->start == OVER_UNBOUNDED)
			bytes_put_int(&out, sequence_serial(frames_first_row(sequence)));
	}
	return bytes_finish(&out);
}

/* The number of the last row before another that has a checkpoint, or -1 */
int64
rewind_find_checkpoint(const Frames *frames, const Sequence *sequence, int64 number)
{
	while (frames->carries && --number >= sequence->rows.first)
		if (has_checkpoint(frames, queue_at(&sequence->rows, number)))
			return number;
	return -1;
}

static void
empty_accumulator(Accumulator *acc, Sequence *sequence)
{
	if (acc->plan.kind->release != NULL)
		acc->plan.kind->release(acc, (char *) sequence + acc->offset);
	memset((char *) sequence + acc->offset, 0, acc->plan.kind->size);
}

static void
restore_checkpoint(Frames *frames, Sequence *sequence, int64 number, StateTable *table)
{
	ByteReader in = {0};

	if (number >= 0)
	{
		const Held *row = queue_at(&sequence->rows, number);
		const bytea *data =
			(const bytea *) DatumGetPointer(row->values[frames->shape->ncolumns - 1]);

		in = (ByteReader){VARDATA_ANY(data), VARDATA_ANY(data) + VARSIZE_ANY_EXHDR(data)};
	}
	for (int i = 0; i < frames->count; i++)
	{
		Accumulator *acc = &frames->accumulators[i];

		if (!is_checkpointed(frames, i))
			continue;
		empty_accumulator(acc, sequence);
		sequence->frames[i] = (Frame){0, number >= 0 ? number + bytes_get_int(&in) : 0};
		if (number >= 0)
			acc->plan.kind->decode(acc, (char *) sequence + acc->offset, &in, table);
	}
}

/* A frame from which that of a row can be reached by moving both edges forward a little */
static Frame
frame_before(const Frames *frames, const Sequence *sequence, int index, int64 number)
{
	const OverFunction *function = frames_function(frames, index);
	const Queue *rows = &sequence->rows;
	int64 last = frames_edge(rows, function->by_range, number, function->end, function->end_days);
	Frame frame = {0, function->by_range ? queue_search(rows, last + (function->end > 0))
										 : Max(last + 1, rows->first)};

	if (function->start == OVER_UNBOUNDED)
		return frame;
	frame.tail =
		frames_edge(rows, function->by_range, number, function->start, function->start_days);
	frame.tail = function->by_range ? queue_search(rows, frame.tail) : Max(frame.tail, rows->first);
	frame.tail = Min(frame.tail, frame.head);
	return frame;
}

static void
rewind_aggregate(Frames *frames, Sequence *sequence, int index, Frame goal, StateTable *table)
{
	Frame *frame = &sequence->frames[index];

	if (!frames->reversible[index] ||
		llabs(frame->tail - goal.tail) + llabs(frame->head - goal.head) >= goal.head - goal.tail)
	{
		empty_accumulator(&frames->accumulators[index], sequence);
		*frame = (Frame){goal.tail, goal.tail};
		return;
	}
	while (frame->tail > goal.tail)
		frames_accumulate(frames, sequence, index, --frame->tail, 1, table);
	while (frame->head > goal.head)
		frames_accumulate(frames, sequence, index, --frame->head, -1, table);
}

/* Set Sequence.done to a row's number or somewhat less, and the frames for computing that next. */
void
rewind_frames(Frames *frames, Sequence *sequence, int64 number, StateTable *table)
{
	Assert(!queue_is_empty(&sequence->rows));
	if (sequence->done == number)
		return;
	number = Min(number, sequence->rows.next - 1);
	if (frames->carries)
	{
		int64 checkpoint = rewind_find_checkpoint(frames, sequence, number);

		Assert(checkpoint >= 0 || sequence->rows.first == 0);
		restore_checkpoint(frames, sequence, checkpoint, table);
		number = checkpoint + 1;
	}
	for (int i = 0; i < frames->count; i++)
	{
		OverKind kind = frames_function(frames, i)->kind;

		if (kind == OVER_FIRST || kind == OVER_LAST)
			sequence->frames[i] = frame_before(frames, sequence, i, number);
		else if (kind == OVER_AGGREGATE && !is_checkpointed(frames, i))
			rewind_aggregate(frames, sequence, i, frame_before(frames, sequence, i, number), table);
	}
	sequence->done = number;
}

/*
 * A row has just been put among those that were computed, or is about to be taken out.  Keep the
 * frames that can move back on the same rows.  The others wait for rewind_frames().
 */
void
rewind_note_change(Frames *frames, Sequence *sequence, int64 number, int32 weight,
				   StateTable *table)
{
	sequence->done = NOT_POSITIONED;
	for (int i = 0; i < frames->count; i++)
	{
		Frame *frame = &sequence->frames[i];

		if (!frames->reversible[i] || number >= frame->head)
			continue;
		if (number < frame->tail)
			frame->tail += weight;
		else
			frames_accumulate(frames, sequence, i, number, weight, table);
		frame->head += weight;
	}
}
