/*
 * join.c
 *	  Inner, left and full joins.
 *
 * Each row of an input that is preserved counts its matches, and is in the
 * result padded with NULLs while it has none.
 */
#include "postgres.h"

#include "operator/match.h"

static bool
is_preserved(const Matcher *self, int input)
{
	return self->plan->kind == JOINS_FULL || (self->plan->kind == JOINS_LEFT && input == LEFT);
}

static void
join_pair(Matcher *self, const Batch *batch, int row, SideRow *other)
{
	int input = self->base.sender;
	int32 weight = batch->weights[row];
	bool pads = is_preserved(self, !input);

	match_load(self, !input, other);
	if (pads && weight > 0 && side_count_match(other, weight) == 1)
	{
		match_load(self, input, NULL);
		match_emit(self, -(int64) other->count);
	}
	match_load_row(self, batch, row);
	match_emit(self, (int64) weight * other->count);
	if (pads && weight < 0 && side_count_match(other, weight) == 0)
	{
		match_load(self, input, NULL);
		match_emit(self, other->count);
	}
}

static void
join_done(Matcher *self, const Batch *batch, int row, int64 matches)
{
	if (matches > 0 || !is_preserved(self, self->base.sender))
		return;
	match_load_row(self, batch, row);
	match_load(self, !self->base.sender, NULL);
	match_emit(self, batch->weights[row]);
}

static void
join_push(Operator *base, const Batch *batch)
{
	match_all((Matcher *) base, batch, &(const MatchMethods){join_pair, join_done});
}

static const OperatorMethods join_methods = {.push = join_push, .advance = match_advance};

Operator *
join_create(Runtime *runtime, const PlanNode *node)
{
	return &match_create(runtime, node, &join_methods)->base;
}
