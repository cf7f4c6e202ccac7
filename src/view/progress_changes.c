/*
 * progress_changes.c
 *	  What a view's steps have changed in its Progress, since that was last written whole.
 *
 * The changes are the last column of the view's row, so that a small step's WAL has little else.
 * Each number is stored as its difference from a guess.  Most guesses are right, so a group of
 * numbers begins with a byte that has a bit for each one that is stored.
 *
 * The end of the store's tail comes last, and backwards.  A WAL record leaves out the bytes at the
 * end of a row that have not changed, and so has only the new pieces.
 */
#include "postgres.h"

#include "view/progress_changes.h"

/* Writes numbers to "out", or if that is NULL, reads them from "in" */
typedef struct Coder
{
	StringInfo out;
	ByteReader in;
	int count;
	int group_at; /* in writing, where the group's byte is */
	uint8 group;  /* in reading, its value */
} Coder;

/*
 * Write or read *now, which is guessed to have risen from "base" by "rise".  Returns by how much it
 * has.  Differences may wrap around.  In reading, *now is the field that "base" came from.
 */
static uint64
code_number(Coder *self, int64 base, uint64 rise, int64 *now)
{
	int bit = 1 << self->count++ % BITS_PER_BYTE;
	uint64 guess = (uint64) base + rise;

	if (self->out == NULL)
	{
		if (bit == 1)
			self->group = (uint8) *bytes_take(&self->in, 1);
		*now = (int64) (guess + (self->group & bit ? (uint64) bytes_get_int(&self->in) : 0));
		return (uint64) *now - (uint64) base;
	}
	if (bit == 1)
	{
		self->group_at = self->out->len;
		*bytes_extend(self->out, 1) = 0;
	}
	if ((uint64) *now != guess)
	{
		self->out->data[self->group_at] |= (char) bit;
		bytes_put_int(self->out, (int64) ((uint64) *now - guess));
	}
	return (uint64) *now - (uint64) base;
}

static void
code_numbers(Coder *self, const Numbers *base, Numbers *now)
{
	for (int i = 0; i < base->count; i++)
		code_number(self, base->items[i], 0, &now->items[i]);
}

/* This is the stored format.  If any other field changes, the row is written whole. */
static void
code_progress(Coder *self, const Progress *base, Progress *now)
{
	uint64 steps = code_number(self, base->step, 0, &now->step);
	uint64 time = code_number(self, base->position, 0, &now->position);
	uint64 rows = steps;
	int64 tail = now->store.tail;

	code_number(self, base->clock, time, &now->clock);
	code_number(self, base->due, 0, &now->due);
	code_number(self, base->wanted, 0, &now->wanted);
	code_number(self, base->held, 0, &now->held);
	code_number(self, base->tally.sequence, 0, &now->tally.sequence);
	code_number(self, base->tally.rejects, 0, &now->tally.rejects);
	code_number(self, base->tally.late, 0, &now->tally.late);
	code_number(self, base->tally.failed, 0, &now->tally.failed);
	code_number(self, base->tally.unmatched, 0, &now->tally.unmatched);
	code_number(self, base->state_bytes, 0, &now->state_bytes);
	code_number(self, base->store.tail, 0, &tail);
	now->store.tail = (int32) tail;
	code_numbers(self, &base->marks, &now->marks);
	code_numbers(self, &base->horizons, &now->horizons);

	/* An operator often passes on as many rows as the one before it. */
	for (int i = 0; i < base->counters.count; i++)
		if (i % 2 == 0)
			rows = code_number(self, base->counters.items[i], rows, &now->counters.items[i]);
		else
			code_number(self, base->counters.items[i], 0, &now->counters.items[i]);
}

/* Have the two as many numbers? */
bool
progress_changes_fit(const Progress *base, const Progress *now)
{
	return base->marks.count == now->marks.count && base->horizons.count == now->horizons.count &&
		   base->counters.count == now->counters.count;
}

static void
copy_backwards(char *to, const char *from, int size)
{
	for (int i = 0; i < size; i++)
		to[i] = from[size - 1 - i];
}

/* *now keeps its value. */
Datum
progress_changes_encode(const Progress *base, Progress *now)
{
	const TailEnd *end = &now->store.end;
	StringInfoData out;

	Assert(progress_changes_fit(base, now));
	initStringInfo(&out);
	bytes_begin(&out);
	code_progress(&(Coder){.out = &out}, base, now);
	if (end->size > 0)
	{
		bytes_put(&out, &end->checksum, sizeof(end->checksum));
		copy_backwards(bytes_extend(&out, end->size), end->data, end->size);
	}
	return bytes_finish(&out);
}

/* *progress is what the row's other columns say. */
void
progress_changes_apply(Progress *progress, Datum stored)
{
	Coder coder = {.in = bytes_open(stored)};
	TailEnd *end = &progress->store.end;

	code_progress(&coder, progress, progress);
	if (!bytes_done(&coder.in))
		bytes_get(&coder.in, &end->checksum, sizeof(end->checksum));
	if (coder.in.end - coder.in.next > TAIL_END_SIZE)
		bytes_corrupt();
	end->size = (int) (coder.in.end - coder.in.next);
	copy_backwards(end->data, coder.in.next, end->size);
}
