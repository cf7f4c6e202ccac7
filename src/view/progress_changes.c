/*
 * progress_changes.c
 *	  What a view's steps have changed in its Progress, since that was last written whole.
 *
 * The changes are the last column of the view's row, so that a small step's WAL has little else.
 *
 * The end of the store's tail comes last, and backwards: see bytes_copy_backwards().
 */
#include "postgres.h"

#include "codec/guess.h"
#include "view/progress_changes.h"

static void
code_numbers(Guesser *self, const Numbers *base, Numbers *now)
{
	for (int i = 0; i < base->count; i++)
		guess_number(self, base->items[i], 0, &now->items[i]);
}

/* This is the stored format.  If any other field changes, the row is written whole. */
static void
code_progress(Guesser *self, const Progress *base, Progress *now)
{
	uint64 steps = guess_number(self, base->step, 0, &now->step);
	uint64 time = guess_number(self, base->position, 0, &now->position);
	uint64 rows = steps;
	int64 tail = now->store.tail;

	guess_number(self, base->clock, time, &now->clock);
	guess_number(self, base->due, 0, &now->due);
	guess_number(self, base->wanted, 0, &now->wanted);
	guess_number(self, base->held, 0, &now->held);
	guess_number(self, base->tally.sequence, 0, &now->tally.sequence);
	guess_number(self, base->tally.rejects, 0, &now->tally.rejects);
	guess_number(self, base->tally.late, 0, &now->tally.late);
	guess_number(self, base->tally.failed, 0, &now->tally.failed);
	guess_number(self, base->tally.unmatched, 0, &now->tally.unmatched);
	guess_number(self, base->state_bytes, 0, &now->state_bytes);
	guess_number(self, base->store.tail, 0, &tail);
	now->store.tail = (int32) tail;
	code_numbers(self, &base->marks, &now->marks);
	code_numbers(self, &base->horizons, &now->horizons);

	/* An operator often passes on as many rows as the one before it. */
	for (int i = 0; i < base->counters.count; i++)
		if (i % 2 == 0)
			rows = guess_number(self, base->counters.items[i], rows, &now->counters.items[i]);
		else
			guess_number(self, base->counters.items[i], 0, &now->counters.items[i]);
}

/* Have the two as many numbers? */
bool
progress_changes_fit(const Progress *base, const Progress *now)
{
	return base->marks.count == now->marks.count && base->horizons.count == now->horizons.count &&
		   base->counters.count == now->counters.count;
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
	code_progress(&(Guesser){.out = &out}, base, now);
	if (end->size > 0)
	{
		bytes_put(&out, &end->checksum, sizeof(end->checksum));
		bytes_copy_backwards(bytes_extend(&out, end->size), end->data, end->size);
	}
	return bytes_finish(&out);
}

/* *progress is what the row's other columns say. */
void
progress_changes_apply(Progress *progress, Datum stored)
{
	Guesser guesser = {.in = bytes_open(stored)};
	TailEnd *end = &progress->store.end;

	code_progress(&guesser, progress, progress);
	if (!bytes_done(&guesser.in))
		bytes_get(&guesser.in, &end->checksum, sizeof(end->checksum));
	if (guesser.in.end - guesser.in.next > TAIL_END_SIZE)
		bytes_corrupt();
	end->size = (int) (guesser.in.end - guesser.in.next);
	bytes_copy_backwards(end->data, guesser.in.next, end->size);
}
