/*
 * join.c
 *	  Inner, left and full joins.
 *
 * Each row of an input that is preserved counts its matches, and is in the
 * result padded with NULLs while it has none.
 */
#include "postgres.h"

#include "operator/join/hash_join.h"

static bool
is_preserved(const HashJoiner *self, int input)
{
	return self->plan->kind == JOINS_FULL || (self->plan->kind == JOINS_LEFT && input == LEFT);
}

static void
join_pair(HashJoiner *self, const Batch *batch, int row, ArrangedRow *other)
{
	int input = self->base.sender;
	int32 weight = batch->weights[row];
	bool pads = is_preserved(self, !input);

	hash_join_load(self, !input, other);
	if (pads && weight > 0 && arrangement_count_match(other, weight) == 1)
	{
		hash_join_load(self, input, NULL);
		hash_join_emit(self, -(int64) other->count);
	}
	hash_join_load_row(self, batch, row);
	hash_join_emit(self, (int64) weight * other->count);
	if (pads && weight < 0 && arrangement_count_match(other, weight) == 0)
	{
		hash_join_load(self, input, NULL);
		hash_join_emit(self, other->count);
	}
}

static void
join_done(HashJoiner *self, const Batch *batch, int row, int64 matches)
{
	if (matches > 0 || !is_preserved(self, self->base.sender))
		return;
	hash_join_load_row(self, batch, row);
	hash_join_load(self, !self->base.sender, NULL);
	hash_join_emit(self, batch->weights[row]);
}

static void
join_push(Operator *base, const Batch *batch)
{
	hash_join_all((HashJoiner *) base, batch, &(const HashJoinMethods){join_pair, join_done});
}

static const OperatorMethods join_methods = {.push = join_push, .advance = hash_join_advance};

Operator *
join_create(Dataflow *dataflow, const PlanNode *node)
{
	return &hash_join_create(dataflow, node, &join_methods)->base;
}
