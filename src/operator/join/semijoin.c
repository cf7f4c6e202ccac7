/*
 * semijoin.c
 *	  The joins that give each left row at most once: those of subqueries.
 *
 * With a condition, each left row counts its matches.  Without one, all that
 * have the same key share their verdict, and are visited only if that changes.
 */
#include "postgres.h"

#include "operator/join/hash_join.h"

/* What the right input has for a left row */
typedef struct Verdict
{
	bool found;
	bool several;			 /* for JOINS_SINGLE */
	const ArrangedRow *only; /* likewise */
} Verdict;

/* Emit what a verdict makes of the left row that is loaded. */
static void
emit(HashJoiner *self, Verdict verdict, int64 copies)
{
	JoinKind kind = self->plan->kind;
	int flag = self->base.node->columns->natts - 1;

	if (kind == (verdict.found ? JOINS_ANTI : JOINS_SEMI))
		return;
	if (kind == JOINS_SINGLE)
		hash_join_load(self, RIGHT, verdict.only);
	if (kind == JOINS_SINGLE || kind == JOINS_MARK)
	{
		self->values[flag] = BoolGetDatum(kind == JOINS_MARK ? verdict.found : verdict.several);
		self->nulls[flag] = false;
	}
	hash_join_emit(self, copies);
}

static void
change_verdict(HashJoiner *self, const ArrangedRow *left, Verdict before, Verdict after)
{
	hash_join_load(self, LEFT, left);
	emit(self, before, -(int64) left->count);
	emit(self, after, left->count);
}

static void
count_pair(HashJoiner *self, const Batch *batch, int row, ArrangedRow *other)
{
	bool found = other->matches > 0;

	if (self->base.sender == LEFT)
		return;
	if (found != (arrangement_count_match(other, batch->weights[row]) > 0))
		change_verdict(self, other, (Verdict){found}, (Verdict){!found});
}

static void
count_done(HashJoiner *self, const Batch *batch, int row, int64 matches)
{
	if (self->base.sender == RIGHT)
		return;
	hash_join_load_row(self, batch, row);
	emit(self, (Verdict){matches > 0}, batch->weights[row]);
}

static Verdict
judge(const HashJoiner *self, const ArrangementProbe *probe)
{
	const ArrangedRow *first =
		probe->batch != NULL ? arrangement_group(self->arrangements[RIGHT], probe) : NULL;
	bool several = first != NULL && (first->next != NULL || first->count > 1);

	if (self->plan->kind != JOINS_SINGLE)
		return (Verdict){first != NULL};
	return (Verdict){first != NULL, several, several ? NULL : first};
}

static void
take_right(HashJoiner *self, int row)
{
	const ArrangementProbe *probe = &self->probes[row];
	Verdict before = judge(self, probe);
	ArrangedRow *removed = NULL;
	Verdict after;

	/* hash_join_store() will free the only match, which the retractions still need. */
	if (before.only != NULL && probe->batch->weights[row] < 0)
	{
		Size size = offsetof(ArrangedRow, data) + before.only->size;

		before.only = removed =
			memcpy(MemoryContextAlloc(self->base.context, size), before.only, size);
	}
	hash_join_store(self, row, 0);
	after = judge(self, probe);

	if (before.found != after.found || before.several != after.several)
		for (const ArrangedRow *left = arrangement_group(self->arrangements[LEFT], probe);
			 left != NULL; left = left->next)
		{
			hash_join_make_room(self);
			change_verdict(self, left, before, after);
		}
	if (removed != NULL)
		pfree(removed);
}

static void
semijoin_push(Operator *base, const Batch *batch)
{
	HashJoiner *self = (HashJoiner *) base;

	if (self->plan->condition != NULL)
	{
		hash_join_all(self, batch, &(const HashJoinMethods){count_pair, count_done});
		return;
	}

	hash_join_begin(self, batch);
	for (int row = 0; row < batch->nrows; row++)
	{
		if (base->sender == RIGHT)
			take_right(self, row);
		else
		{
			hash_join_load_row(self, batch, row);
			emit(self, judge(self, &self->probes[row]), batch->weights[row]);
			hash_join_store(self, row, 0);
		}
	}
	operator_emit_rest(base, self->output);
}

static const OperatorMethods semijoin_methods = {.push = semijoin_push,
												 .advance = hash_join_advance};

Operator *
semijoin_create(Dataflow *dataflow, const PlanNode *node)
{
	return &hash_join_create(dataflow, node, &semijoin_methods)->base;
}
