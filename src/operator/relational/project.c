/*
 * project.c
 *	  Filtering rows and computing columns.
 *
 * Simple expressions are left to columnar.c, and the others go row by row through the
 * executor.  Columns that are merely passed on are not copied unless a row is dropped.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"

#include "dataflow/pinned.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/columnar.h"
#include "expr/condition.h"
#include "expr/memoize.h"
#include "expr/prepare.h"
#include "plan/expr.h"

/* How an output column is made */
typedef struct Target
{
	Expr *expression;
	const Vector *vector; /* NULL if it is made row by row */
	ExprState *state;	  /* NULL for a column of the input */
	Memoizer *memoizer;	  /* or NULL */
	bool memoizes;		  /* in this batch */
	bool is_varlena;
} Target;

typedef struct Project
{
	Operator base;
	const ProjectNode *plan;
	int ncolumns;
	Target *targets;
	bool evaluates;
	bool samples;
	Columnar *columnar;
	const Vector *passes; /* the condition, if that is simple */
	Condition *condition; /* if it is not; or NULL */
	PinnedResults *pinned;
	List *by_row; /* the output columns that are made row by row */
	List *read;	  /* the input columns that are needed for those and the condition */

	/* In TopTransactionContext, as are the targets' states, for the step that it was made in */
	uint64 step;
	ExprContext *context;

	const Batch *input;
	Batch *storage; /* the rows that have passed so far */
	int *origins;	/* the input row that each of them is */
	Batch output;
	Datum *values; /* one output row */
	bool *nulls;
} Project;

/* Simple expressions are prepared too, which checks the privilege to run them. */
static void
prepare_expressions(Project *self)
{
	self->context = prepare_context(self->base.node->input->columns, self->base.scratch);
	if (self->condition != NULL)
		condition_prepare(self->condition);
	else if (self->passes != NULL)
		prepare_expression(self->plan->condition);
	for (Target *target = self->targets; target < self->targets + self->ncolumns; target++)
		if (!IsA(target->expression, Var))
			target->state = prepare_expression(target->expression);
	self->step = self->base.dataflow->step;
}

static inline int
source_of(const Target *target)
{
	return ((const Var *) target->expression)->varattno - 1;
}

static inline Datum
evaluate_target(const Project *self, const Target *target, int row, bool *isnull)
{
	Datum value;

	if (target->state == NULL)
	{
		*isnull = self->input->nulls[source_of(target)][row];
		return self->input->values[source_of(target)][row];
	}
	value = target->memoizes
				? memoize_evaluate(target->memoizer, target->state, self->context, isnull)
				: ExecEvalExpr(target->state, self->context, isnull);

	/* A function may hand back a value that it read from a table. */
	if (target->is_varlena && !*isnull && key_is_toasted(value))
		return PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
	return value;
}

/* Compute the by_row columns of self->values, unless the row fails the condition. */
static bool
evaluate(Project *self, int row)
{
	const Batch *input = self->input;
	TupleTableSlot *slot = self->context->ecxt_scantuple;
	ListCell *cell;

	foreach(cell, self->read)
	{
		slot->tts_values[lfirst_int(cell)] = input->values[lfirst_int(cell)][row];
		slot->tts_isnull[lfirst_int(cell)] = input->nulls[lfirst_int(cell)][row];
	}
	if (self->condition != NULL && !condition_holds(self->condition, self->context))
		return false;
	foreach(cell, self->by_row)
		self->values[lfirst_int(cell)] = evaluate_target(self, &self->targets[lfirst_int(cell)],
														 row, &self->nulls[lfirst_int(cell)]);
	return true;
}

/* Hash the event's ordinal, so that every view samples the same events, also after a restart. */
static bool
is_sampled(const Project *self, int row)
{
	const WindowNode *window = self->base.node->window;

	return (double) (key_mix(key_mix(window->stream->id, self->input->events[row]->at.ordinal),
							 0) >>
					 11) < ldexp(window->sample, 53);
}

static void
drop_row(Project *self, int row)
{
	if (self->pinned != NULL)
		pinned_note_dropped(self->pinned, row);
}

static void
project_row(void *arg, int row)
{
	Project *self = arg;
	Batch *storage = self->storage;
	Recall recall;
	ListCell *cell;

	if ((self->passes != NULL && !vector_is_true(self->passes, row)) ||
		(self->samples && !is_sampled(self, row)))
		return;
	recall = self->pinned != NULL ? pinned_recall(self->pinned, row, self->values, self->nulls)
								  : RECALL_NOTHING;
	if (recall == RECALL_DROPPED)
		return;
	if (recall == RECALL_NOTHING && !evaluate(self, row))
	{
		drop_row(self, row);
		return;
	}
	if (recall == RECALL_NOTHING && self->pinned != NULL)
		pinned_note(self->pinned, row, self->values, self->nulls);

	foreach(cell, self->by_row)
	{
		storage->values[lfirst_int(cell)][storage->nrows] = self->values[lfirst_int(cell)];
		storage->nulls[lfirst_int(cell)][storage->nrows] = self->nulls[lfirst_int(cell)];
	}
	self->origins[storage->nrows] = row;
	storage->weights[storage->nrows++] = self->input->weights[row];
}

static void
row_failed(void *arg, int row, const ErrorData *error)
{
	Project *self = arg;

	drop_row(self, row);
	if (!self->plan->conceals)
		reject_row(&self->base, self->input, row, error);
}

static void
emit_unevaluated(Project *self, const Batch *input)
{
	Batch output = *input;

	output.values = self->output.values;
	output.nulls = self->output.nulls;
	for (int i = 0; i < self->ncolumns; i++)
	{
		output.values[i] = input->values[source_of(&self->targets[i])];
		output.nulls[i] = input->nulls[source_of(&self->targets[i])];
	}
	operator_emit(&self->base, &output);
}

/* Set an output column.  A vector serves as it is if no row was dropped. */
static void
finish_column(Project *self, const Batch *input, int column)
{
	const Vector *vector = self->targets[column].vector;
	const int *origins = self->origins;
	int nrows = self->storage->nrows;
	Vector out = {self->storage->values[column], self->storage->nulls[column]};

	if (vector != NULL && nrows == input->nrows)
		out = *vector;
	else if (vector != NULL)
	{
		Vector in = *vector;

		for (int row = 0; row < nrows; row++)
		{
			out.values[row] = in.values[origins[row]];
			out.nulls[row] = in.nulls[origins[row]];
		}
	}
	self->output.values[column] = out.values;
	self->output.nulls[column] = out.nulls;
}

static void
emit_evaluated(Project *self, const Batch *input)
{
	Batch output = *self->storage;

	for (int i = 0; i < self->ncolumns; i++)
		finish_column(self, input, i);
	output.values = self->output.values;
	output.nulls = self->output.nulls;
	output.section = input->section;
	output.is_pane = input->is_pane;
	output.events = input->events != NULL ? self->output.events : NULL;
	output.replaces = input->replaces != NULL ? self->output.replaces : NULL;
	output.places = input->places != NULL ? palloc(output.nrows * sizeof(ItemPointer)) : NULL;
	for (int row = 0; row < output.nrows; row++)
	{
		int origin = self->origins[row];

		if (output.events != NULL)
			output.events[row] = input->events[origin];
		if (output.places != NULL)
			output.places[row] = input->places[origin];
		if (output.replaces != NULL)
			output.replaces[row] =
				input->replaces[origin] && row > 0 && self->origins[row - 1] == origin - 1;
	}
	operator_emit(&self->base, &output);
}

/* Find the rows that pass, when nothing has to be evaluated row by row. */
static void
select_rows(Project *self, const Batch *input)
{
	int count = 0;

	for (int row = 0; row < input->nrows; row++)
	{
		self->origins[count] = row;
		self->storage->weights[count] = input->weights[row];
		count += self->passes == NULL || vector_is_true(self->passes, row);
	}
	self->storage->nrows = count;
}

static void
project_rows(Project *self, const Batch *input)
{
	for (Target *target = self->targets; target < self->targets + self->ncolumns; target++)
		target->memoizes = target->memoizer != NULL &&
						   memoize_begin_batch(target->memoizer, self->step, input->nrows);
	self->input = input;
	self->storage->nrows = 0;
	if (self->pinned != NULL)
		pinned_begin(self->pinned, input);
	if (self->plan->conceals && self->plan->can_fail)
		attempt_hidden_rows(input->nrows, project_row, row_failed, self);
	else
		attempt_rows_if(self->plan->can_fail, input->nrows, project_row, row_failed, self);
	if (self->pinned != NULL)
		pinned_end(self->pinned, input);
}

static void
project_push(Operator *base, const Batch *input)
{
	Project *self = (Project *) base;

	if (!self->evaluates)
	{
		emit_unevaluated(self, input);
		return;
	}
	if (self->step != base->dataflow->step)
		prepare_expressions(self);

	columnar_evaluate(self->columnar, input);
	if (self->by_row == NIL && self->condition == NULL && !self->samples)
		select_rows(self, input);
	else
		project_rows(self, input);
	emit_evaluated(self, input);
}

static void
project_advance(Operator *base, Watermark mark)
{
	if (((Project *) base)->pinned != NULL)
		pinned_expire(((Project *) base)->pinned, mark.expired);
}

static void
project_replay(Operator *base)
{
	if (((Project *) base)->pinned != NULL)
		pinned_recount(((Project *) base)->pinned);
}

static const OperatorMethods project_methods = {
	.push = project_push, .advance = project_advance, .replay = project_replay};

/* PinnedResults keep whole output rows and must see every input row, so they rule this out. */
static const Vector *
try_columnar(const Project *self, Expr *expression)
{
	return self->pinned == NULL ? columnar_add(self->columnar, expression) : NULL;
}

static void
choose_methods(Project *self)
{
	const PlanNode *node = self->base.node;
	Expr *condition = self->plan->condition;
	List *evaluated = NIL;
	Bitmapset *read;

	self->columnar = columnar_create();
	if (condition != NULL && (self->passes = try_columnar(self, condition)) == NULL)
	{
		self->condition = condition_create(condition);
		evaluated = list_make1(condition);
	}
	for (int i = 0; i < self->ncolumns; i++)
	{
		Target *target = &self->targets[i];

		if ((target->vector = try_columnar(self, target->expression)) != NULL)
			continue;
		self->by_row = lappend_int(self->by_row, i);
		evaluated = lappend(evaluated, target->expression);
		target->memoizer = memoize_create(target->expression, node->input->columns);
		target->is_varlena = TupleDescAttr(node->columns, i)->attlen == -1;
	}
	read = expr_columns((Node *) evaluated);
	for (int i = -1; (i = bms_next_member(read, i)) >= 0;)
		self->read = lappend_int(self->read, i);
}

Operator *
project_create(Dataflow *dataflow, const PlanNode *node)
{
	Project *self = (Project *) operator_create(dataflow, node, &project_methods, sizeof(Project));
	int ncolumns = node->columns->natts;

	self->plan = (const ProjectNode *) node;
	self->ncolumns = ncolumns;
	self->targets = palloc0(ncolumns * sizeof(Target));
	self->samples = node->input->kind == NODE_WINDOW && node->window->sample < 1;
	self->evaluates = self->plan->condition != NULL || self->samples;
	for (int i = 0; i < ncolumns; i++)
	{
		self->targets[i].expression = list_nth(self->plan->targets, i);
		self->evaluates |= !IsA(self->targets[i].expression, Var);
	}
	self->output = *batch_create(ncolumns, NULL);
	if (!self->evaluates)
		return &self->base;

	self->storage = batch_create_full(ncolumns);
	self->origins = palloc(BATCH_ROWS * sizeof(int));
	self->output.events = palloc(BATCH_ROWS * sizeof(Event *));
	self->output.replaces = palloc(BATCH_ROWS * sizeof(bool));
	self->values = palloc(ncolumns * sizeof(Datum));
	self->nulls = palloc(ncolumns * sizeof(bool));
	if (self->plan->remembers)
		self->pinned = pinned_create(&self->base);
	choose_methods(self);
	return &self->base;
}
