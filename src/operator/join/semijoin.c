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
	bool several; /* for JOINS_SINGLE */
	Held *only;	  /* likewise */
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
change_verdict(HashJoiner *self, const Held *left, Verdict before, Verdict after)
{
	hash_join_load(self, LEFT, left);
	emit(self, before, -arranged_copies(left));
	emit(self, after, arranged_copies(left));
}

static void
count_pair(HashJoiner *self, int row, int64 index)
{
	const Held *other = rows_at(self->others[row], index);
	bool found = arranged_matches(other) > 0;

	if (self->base.sender == RIGHT && found != (hash_join_count_match(self, row, index) > 0))
		change_verdict(self, other, (Verdict){found}, (Verdict){!found});
}

static void
count_done(HashJoiner *self, int row, int64 matches)
{
	if (self->base.sender == RIGHT)
		return;
	hash_join_load_row(self, row);
	emit(self, (Verdict){matches > 0}, self->batch->weights[row]);
}

/* The verdict of a group of the right input, which may be NULL */
static Verdict
judge(const HashJoiner *self, const RowList *group)
{
	bool found = group != NULL && rows_count(group) > 0;
	bool several;

	if (!found || self->plan->kind != JOINS_SINGLE)
		return (Verdict){found};
	several = rows_count(group) > 1 || arranged_copies(rows_at(group, 0)) > 1;
	return (Verdict){true, several, several ? NULL : rows_at(group, 0)};
}

/* Making room may evict a verdict's row, so give the verdict a copy. */
static void
copy_row(HashJoiner *self, Verdict *verdict)
{
	if (verdict->only != NULL)
		verdict->only =
			held_copy(self->arrangements[RIGHT]->shape, verdict->only, self->base.context);
}

static void
take_right(HashJoiner *self, int row)
{
	Verdict before = judge(self, self->own[row]);
	int64 count = hash_join_count_others(self, row);
	Verdict after;

	hash_join_store(self, row, 0);
	after = judge(self, self->own[row]);
	if (count == 0 || (before.found == after.found && before.several == after.several))
		return;
	copy_row(self, &before);
	copy_row(self, &after);
	for (int64 index = 0; index < count; index++)
	{
		hash_join_make_room(self);
		change_verdict(self, rows_at(self->others[row], index), before, after);
	}
	if (before.only != NULL || after.only != NULL)
		self->gone = lappend(self->gone, before.only != NULL ? before.only : after.only);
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
			hash_join_load_row(self, row);
			emit(self, judge(self, self->others[row]), batch->weights[row]);
			hash_join_store(self, row, 0);
		}
	}
	hash_join_end(self);
}

static const OperatorMethods semijoin_methods = {
	.push = semijoin_push, .advance = hash_join_advance, .replay = hash_join_replay};

Operator *
semijoin_create(Dataflow *dataflow, const PlanNode *node)
{
	return &hash_join_create(dataflow, node, &semijoin_methods)->base;
}
