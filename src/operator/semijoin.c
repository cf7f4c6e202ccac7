/*
 * semijoin.c
 *	  The joins that give each left row at most once: those of subqueries.
 *
 * With a condition, each left row counts its matches.  Without one, all that
 * have the same key share their verdict, and are visited only if that changes.
 */
#include "postgres.h"

#include "operator/match.h"

/* What the right input has for a left row */
typedef struct Verdict
{
	bool found;
	bool several;		 /* for JOINS_SINGLE */
	const SideRow *only; /* likewise */
} Verdict;

/* Emit what a verdict makes of the left row that is loaded. */
static void
emit(Matcher *self, Verdict verdict, int64 copies)
{
	JoinKind kind = self->plan->kind;
	int flag = self->base.node->columns->natts - 1;

	if (kind == (verdict.found ? JOINS_ANTI : JOINS_SEMI))
		return;
	if (kind == JOINS_SINGLE)
		match_load(self, RIGHT, verdict.only);
	if (kind == JOINS_SINGLE || kind == JOINS_MARK)
	{
		self->values[flag] = BoolGetDatum(kind == JOINS_MARK ? verdict.found : verdict.several);
		self->nulls[flag] = false;
	}
	match_emit(self, copies);
}

static void
change_verdict(Matcher *self, const SideRow *left, Verdict before, Verdict after)
{
	match_load(self, LEFT, left);
	emit(self, before, -(int64) left->count);
	emit(self, after, left->count);
}

static void
count_pair(Matcher *self, const Batch *batch, int row, SideRow *other)
{
	bool found = other->matches > 0;

	if (self->base.sender == LEFT)
		return;
	if (found != (side_count_match(other, batch->weights[row]) > 0))
		change_verdict(self, other, (Verdict){found}, (Verdict){!found});
}

static void
count_done(Matcher *self, const Batch *batch, int row, int64 matches)
{
	if (self->base.sender == RIGHT)
		return;
	match_load_row(self, batch, row);
	emit(self, (Verdict){matches > 0}, batch->weights[row]);
}

static Verdict
judge(const Matcher *self, const SideProbe *probe)
{
	const SideRow *first = probe->batch != NULL ? side_group(self->sides[RIGHT], probe) : NULL;
	bool several = first != NULL && (first->next != NULL || first->count > 1);

	if (self->plan->kind != JOINS_SINGLE)
		return (Verdict){first != NULL};
	return (Verdict){first != NULL, several, several ? NULL : first};
}

static void
take_right(Matcher *self, int row)
{
	const SideProbe *probe = &self->probes[row];
	Verdict before = judge(self, probe);
	SideRow *removed = NULL;
	Verdict after;

	if (before.only != NULL && probe->batch->weights[row] < 0)
	{
		Size size = offsetof(SideRow, data) + before.only->size;

		before.only = removed =
			memcpy(MemoryContextAlloc(self->base.context, size), before.only, size);
	}
	match_store(self, row, 0);
	after = judge(self, probe);

	if (before.found != after.found || before.several != after.several)
		for (const SideRow *left = side_group(self->sides[LEFT], probe); left != NULL;
			 left = left->next)
		{
			match_make_room(self);
			change_verdict(self, left, before, after);
		}
	if (removed != NULL)
		pfree(removed);
}

static void
semijoin_push(Operator *base, const Batch *batch)
{
	Matcher *self = (Matcher *) base;

	if (self->plan->condition != NULL)
	{
		match_all(self, batch, &(const MatchMethods){count_pair, count_done});
		return;
	}

	match_begin(self, batch);
	for (int row = 0; row < batch->nrows; row++)
	{
		if (base->sender == RIGHT)
			take_right(self, row);
		else
		{
			match_load_row(self, batch, row);
			emit(self, judge(self, &self->probes[row]), batch->weights[row]);
			match_store(self, row, 0);
		}
	}
	operator_emit_rest(base, self->output);
}

static const OperatorMethods semijoin_methods = {.push = semijoin_push, .advance = match_advance};

Operator *
semijoin_create(Runtime *runtime, const PlanNode *node)
{
	return &match_create(runtime, node, &semijoin_methods)->base;
}
