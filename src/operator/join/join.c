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
join_pair(HashJoiner *self, int row, int64 index)
{
	int input = self->base.sender;
	int32 weight = self->batch->weights[row];
	const Held *other = rows_at(self->others[row], index);
	bool pads = is_preserved(self, !input);

	hash_join_load(self, !input, other);
	if (pads && weight > 0 && hash_join_count_match(self, row, index) == 1)
	{
		hash_join_load(self, input, NULL);
		hash_join_emit(self, -arranged_copies(other));
	}
	hash_join_load_row(self, row);
	hash_join_emit(self, weight * arranged_copies(other));
	if (pads && weight < 0 && hash_join_count_match(self, row, index) == 0)
	{
		hash_join_load(self, input, NULL);
		hash_join_emit(self, arranged_copies(other));
	}
}

static void
join_done(HashJoiner *self, int row, int64 matches)
{
	if (matches > 0 || !is_preserved(self, self->base.sender))
		return;
	hash_join_load_row(self, row);
	hash_join_load(self, !self->base.sender, NULL);
	hash_join_emit(self, self->batch->weights[row]);
}

static void
join_push(Operator *base, const Batch *batch)
{
	hash_join_all((HashJoiner *) base, batch, &(const HashJoinMethods){join_pair, join_done});
}

static const OperatorMethods join_methods = {
	.push = join_push, .advance = hash_join_advance, .replay = hash_join_replay};

Operator *
join_create(Dataflow *dataflow, const PlanNode *node)
{
	return &hash_join_create(dataflow, node, &join_methods)->base;
}
