/*
 * presort.c
 *	  Sorting an operator's input when its ordered lists do not fit in memory.
 *
 * Rows that come in any order go all over a large RowList.  Each eviction then rewrites a whole
 * leaf for nearly every row, and none of that space is free until the step has committed.  So
 * once evictions have rewritten many blocks, further rows wait here until the operator is flushed.
 * It then gets them in the order of its lists, and writes each leaf once.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/presort.h"
#include "dataflow/spool.h"

#define MOST_REWRITES 256

typedef struct Presort
{
	const SortKey *keys;
	int nkeys;
	Spool *spool; /* a row's time is its section, and its note its weight; NULL until needed */
	bool has_removals;
	bool releasing;
} Presort;

/*
 * For the constructor of an operator with one input.  Its result must not depend on the order
 * of its rows between flushes, nor on their events.
 */
void
presort_create(Operator *self, const SortKey *keys, int nkeys)
{
	Assert(list_length(self->node->inputs) == 1);
	self->presort = palloc(sizeof(Presort));
	*self->presort = (Presort){keys, nkeys};
}

/* Keep a batch that is being pushed, or else return false. */
bool
presort_take(Operator *self, const Batch *batch)
{
	Presort *presort = self->presort;
	MemoryContext caller;

	if (self->user.rewrites <= MOST_REWRITES || presort->releasing)
		return false;
	caller = MemoryContextSwitchTo(self->context);
	if (presort->spool == NULL)
		presort->spool =
			spool_create(self->node->input->columns, true, presort->keys, presort->nkeys);
	MemoryContextSwitchTo(self->scratch);
	for (int row = 0; row < batch->nrows; row++)
	{
		spool_add_row(presort->spool, batch, row, batch->section, batch->weights[row]);
		presort->has_removals |= batch->weights[row] < 0;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->scratch);
	return true;
}

static void
push_rest(Operator *self, Batch *batch)
{
	if (batch->nrows > 0)
		operator_push(self, 0, batch);
	batch->nrows = 0;
}

static void
push_sign(Operator *self, Batch *batch, int sign)
{
	Spool *spool = self->presort->spool;
	const HeldShape *shape = spool_shape(spool);
	Held **rows;
	int count;

	for (spool_rewind(spool); (count = spool_next(spool, BATCH_ROWS, &rows)) > 0;
		 push_rest(self, batch))
		for (int i = 0; i < count; i++)
		{
			if (rows[i]->note * sign < 0)
				continue;
			if (rows[i]->time != batch->section)
				push_rest(self, batch);
			batch->section = rows[i]->time;
			batch_append(batch, shape->ncolumns, rows[i]->values, held_nulls(shape, rows[i]),
						 (int32) rows[i]->note);
		}
}

/* Push any rows that are waiting.  The additions go first, so that no count falls below 0. */
void
presort_release(Operator *self)
{
	Presort *presort = self->presort;
	MemoryContext caller;
	Batch *batch;

	if (presort == NULL || presort->spool == NULL || spool_count(presort->spool) == 0)
		return;
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "stream presort", ALLOCSET_DEFAULT_SIZES));
	batch = batch_create_full(self->node->input->columns->natts);
	presort->releasing = true;
	push_sign(self, batch, 1);
	if (presort->has_removals)
		push_sign(self, batch, -1);
	spool_clear(presort->spool);
	presort->releasing = presort->has_removals = false;
	self->user.rewrites = 0;
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}
