/*
 * fanout.c
 *	  The top of a shared part of a plan: passing all that happens on to each view.
 *
 * In each of the runtime's members, the operator with the number of this one's
 * input stands idle, and lends its place.
 */
#include "postgres.h"

#include "operator/operator.h"

typedef struct Fanout
{
	Operator base;
	FanoutWatcher watch;
} Fanout;

static Operator *
enter_member(const Operator *base, Runtime *member)
{
	((const Fanout *) base)->watch(member);
	member->instant = base->runtime->instant;
	return list_nth(member->operators, base->node->input->number);
}

static void
fanout_push(Operator *base, const Batch *batch)
{
	ListCell *cell;

	foreach(cell, base->runtime->members)
	{
		for (int row = 0; batch->events != NULL && row < batch->nrows; row++)
			batch->events[row]->rejected = false;
		operator_emit(enter_member(base, lfirst(cell)), batch);
	}
}

static void
fanout_flush(Operator *base)
{
	ListCell *cell;

	foreach(cell, base->runtime->members)
	{
		((Runtime *) lfirst(cell))->changed |= base->runtime->changed;
		runtime_flush(enter_member(base, lfirst(cell))->runtime);
	}
}

static void
fanout_advance(Operator *base, TimestampTz clock)
{
	ListCell *cell;

	foreach(cell, base->runtime->members)
		operator_advance(enter_member(base, lfirst(cell)), clock);
}

static void
fanout_tick(Operator *base, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, base->runtime->members)
		runtime_tick(enter_member(base, lfirst(cell))->runtime, now);
}

static TimestampTz
fanout_due(Operator *base)
{
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	foreach(cell, base->runtime->members)
	{
		TimestampTz due = runtime_due(lfirst(cell));

		first = Min(first, due);
	}
	return first;
}

/* Put it above the runtime's last operator.  "watch" is told whose operators are to run. */
Operator *
fanout_create(Runtime *runtime, FanoutWatcher watch)
{
	static const OperatorMethods methods = {.push = fanout_push,
											.flush = fanout_flush,
											.advance = fanout_advance,
											.tick = fanout_tick,
											.due = fanout_due};
	const PlanNode *input = ((const Operator *) llast(runtime->operators))->node;
	PlanNode *node = palloc(sizeof(PlanNode));
	Fanout *self;

	*node = *input;
	node->kind = NODE_OUTPUT;
	node->number++;
	node->inputs = list_make1(unconstify(PlanNode *, node->input = input));
	self = (Fanout *) operator_create(runtime, node, &methods, sizeof(Fanout));
	self->watch = watch;
	return &self->base;
}
