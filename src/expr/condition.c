/*
 * condition.c
 *	  Testing a row against the parts of a condition, the most useful first.
 *
 * The parts that AND joins are tested in turn, until one is not true.  Consecutive parts
 * that cannot fail form a run, and are reordered only within it.  So a part that can fail
 * sees just the rows that it would see in the order written.  A sample of the rows is
 * tested against every part of a run, and timed.  The parts are then sorted by their cost
 * for each row that they drop.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "portability/instr_time.h"

#include "expr/condition.h"
#include "expr/prepare.h"
#include "plan/check.h"
#include "plan/expr.h"

/* A prime, so as not to fall in step with the input */
#define ROWS_PER_SAMPLE 251
#define SAMPLES_PER_SORT 32

typedef struct Part
{
	Expr *expression;
	ExprState *state;
	int run; /* the same for those that may change places */

	/* Of the samples; each sort halves these, so that old ones fade */
	double seconds;
	double dropped;
} Part;

struct Condition
{
	int count;
	bool adapts;
	int rows; /* since the last sample */
	int samples;
	Part parts[FLEXIBLE_ARRAY_MEMBER];
};

Condition *
condition_create(Expr *expression)
{
	List *parts = expr_conjuncts((Node *) expression);
	Condition *self = palloc0(offsetof(Condition, parts) + list_length(parts) * sizeof(Part));
	bool last_moves = false;
	int run = 0;
	ListCell *cell;

	foreach(cell, parts)
	{
		bool moves = !check_can_fail(lfirst(cell));

		self->adapts |= moves && last_moves;
		run += !moves || !last_moves;
		self->parts[self->count++] = (Part){.expression = lfirst(cell), .run = run};
		last_moves = moves;
	}
	return self;
}

/* Call this in each step, before condition_holds(). */
void
condition_prepare(Condition *self)
{
	for (int i = 0; i < self->count; i++)
		self->parts[i].state = prepare_expression(self->parts[i].expression);
}

static inline bool
part_holds(const Part *part, ExprContext *context)
{
	bool isnull;

	return DatumGetBool(ExecEvalExpr(part->state, context, &isnull)) && !isnull;
}

static bool
goes_before(const Part *a, const Part *b)
{
	return a->run == b->run && a->seconds * b->dropped < b->seconds * a->dropped;
}

static void
sort_parts(Condition *self)
{
	for (int i = 0; i < self->count; i++)
	{
		Part part = self->parts[i];
		int place = i;

		part.seconds /= 2;
		part.dropped /= 2;
		for (; place > 0 && goes_before(&part, &self->parts[place - 1]); place--)
			self->parts[place] = self->parts[place - 1];
		self->parts[place] = part;
	}
	self->samples = 0;
}

static bool
sample_row(Condition *self, ExprContext *context)
{
	bool holds = true;
	int run = 0;

	self->rows = 0;
	if (++self->samples > SAMPLES_PER_SORT)
		sort_parts(self);
	for (int i = 0; i < self->count && (holds || self->parts[i].run == run); i++)
	{
		Part *part = &self->parts[i];
		instr_time start;
		instr_time end;
		bool passed;

		INSTR_TIME_SET_CURRENT(start);
		passed = part_holds(part, context);
		INSTR_TIME_SET_CURRENT(end);
		INSTR_TIME_SUBTRACT(end, start);
		part->seconds += INSTR_TIME_GET_DOUBLE(end);
		part->dropped += !passed;
		holds &= passed;
		run = part->run;
	}
	return holds;
}

bool
condition_holds(Condition *self, ExprContext *context)
{
	if (self->adapts && ++self->rows == ROWS_PER_SAMPLE)
		return sample_row(self, context);
	for (int i = 0; i < self->count; i++)
		if (!part_holds(&self->parts[i], context))
			return false;
	return true;
}
