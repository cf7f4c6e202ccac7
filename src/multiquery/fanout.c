/*
 * fanout.c
 *	  The top of a shared part of a plan, which passes everything on to each member.
 *
 * Each member has its own copy of the last shared operator.  That copy does no work,
 * and the fanout emits rows and clocks in its name.
 */
#include "postgres.h"

#include "multiquery/fanout.h"

typedef struct Fanout
{
	Operator base;
	FanoutWatcher watch;
} Fanout;

static Operator *
enter_member(const Operator *base, Dataflow *member)
{
	((const Fanout *) base)->watch(member);
	member->instant = base->dataflow->instant;
	member->arrival = base->dataflow->arrival;
	member->straggling = base->dataflow->straggling;
	return list_nth(member->operators, base->node->input->number);
}

static void
fanout_push(Operator *base, const Batch *batch)
{
	ListCell *cell;

	foreach(cell, base->dataflow->members)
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

	foreach(cell, base->dataflow->members)
	{
		((Dataflow *) lfirst(cell))->changed |= base->dataflow->changed;
		dataflow_flush(enter_member(base, lfirst(cell))->dataflow);
	}
}

static void
fanout_advance(Operator *base, Watermark mark)
{
	ListCell *cell;

	foreach(cell, base->dataflow->members)
		operator_advance(enter_member(base, lfirst(cell)), mark);
}

static void
fanout_tick(Operator *base, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, base->dataflow->members)
		dataflow_tick(enter_member(base, lfirst(cell))->dataflow, now);
}

static TimestampTz
fanout_due(Operator *base)
{
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	foreach(cell, base->dataflow->members)
	{
		TimestampTz due = dataflow_due(lfirst(cell));

		first = Min(first, due);
	}
	return first;
}

static void
fanout_wall_tick(Operator *base, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, base->dataflow->members)
	{
		if (((Dataflow *) lfirst(cell))->aging != NIL)
			enter_member(base, lfirst(cell));
		dataflow_wall_tick(lfirst(cell), now);
	}
}

static TimestampTz
fanout_wall_due(Operator *base)
{
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	foreach(cell, base->dataflow->members)
	{
		TimestampTz due = dataflow_wall_due(lfirst(cell));

		first = Min(first, due);
	}
	return first;
}

/* Put it above the dataflow's last operator.  "watch" is told whose operators are to run. */
void
fanout_create(Dataflow *dataflow, FanoutWatcher watch)
{
	static const OperatorMethods methods = {.push = fanout_push,
											.flush = fanout_flush,
											.advance = fanout_advance,
											.tick = fanout_tick,
											.due = fanout_due,
											.wall_tick = fanout_wall_tick,
											.wall_due = fanout_wall_due};
	const PlanNode *input = ((const Operator *) llast(dataflow->operators))->node;
	PlanNode *node = palloc(sizeof(PlanNode));
	Fanout *self;

	*node = *input;
	node->kind = NODE_OUTPUT;
	node->number++;
	node->inputs = list_make1(unconstify(PlanNode *, node->input = input));
	self = (Fanout *) operator_create(dataflow, node, &methods, sizeof(Fanout));
	self->watch = watch;
}
