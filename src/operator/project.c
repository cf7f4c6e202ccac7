/*
 * project.c
 *	  Filtering rows and computing columns.
 *
 * Columns that are merely passed on are not copied unless a row is dropped.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "utils/memutils.h"

#include "operator/attempt.h"
#include "operator/condition.h"
#include "operator/memo.h"
#include "operator/reject.h"

typedef struct Project
{
	Operator base;
	const ProjectNode *plan;
	int ncolumns;
	int *sources; /* for each output column, the input column it is, or -1 */
	List *by_row; /* the output columns that are made row by row; the others are passed on */
	bool evaluates;
	bool samples;
	Condition *condition;
	Memo *memo;

	/* In TopTransactionContext, for the step that they were prepared in */
	uint64 step;
	ExprContext *context;
	ExprState **targets;

	const Batch *input;
	Batch *storage; /* the rows that have passed so far */
	int *origins;	/* the input row that each of them is */
	Batch output;
	Datum *values; /* one output row */
	bool *nulls;
} Project;

static void
prepare_expressions(Project *self)
{
	self->context = operator_expression_context(&self->base, self->base.node->input->columns);
	condition_prepare(self->condition);
	self->targets =
		MemoryContextAllocZero(TopTransactionContext, self->ncolumns * sizeof(ExprState *));
	for (int i = 0; i < self->ncolumns; i++)
		if (self->sources[i] < 0)
			self->targets[i] = operator_prepare(list_nth(self->plan->targets, i));
	self->step = self->base.runtime->step;
}

/* Compute the by_row columns of self->values, unless the row fails the condition. */
static bool
evaluate(Project *self, int row)
{
	const Batch *input = self->input;
	TupleTableSlot *slot = self->context->ecxt_scantuple;
	ListCell *cell;

	for (int i = -1; (i = bms_next_member(self->plan->evaluated, i)) >= 0;)
	{
		slot->tts_values[i] = input->values[i][row];
		slot->tts_isnull[i] = input->nulls[i][row];
	}
	if (!condition_holds(self->condition, self->context))
		return false;

	foreach(cell, self->by_row)
	{
		int i = lfirst_int(cell);

		if (self->sources[i] >= 0)
		{
			self->values[i] = input->values[self->sources[i]][row];
			self->nulls[i] = input->nulls[self->sources[i]][row];
			continue;
		}
		self->values[i] = ExecEvalExpr(self->targets[i], self->context, &self->nulls[i]);

		/* A function may hand back a value that it read from a table. */
		if (!self->nulls[i] && TupleDescAttr(self->base.node->columns, i)->attlen == -1)
			self->values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(self->values[i]));
	}
	return true;
}

/* The same events after a restart, and in every view */
static bool
is_sampled(const Project *self, int row)
{
	const WindowNode *window = self->base.node->window;

	return (double) (key_mix(key_mix(window->stream->id, self->input->events[row]->at.ordinal),
							 0) >>
					 11) < ldexp(window->sample, 53);
}

static void
project_row(void *arg, int row)
{
	Project *self = arg;
	Batch *storage = self->storage;
	Recall recall;
	ListCell *cell;

	if (self->samples && !is_sampled(self, row))
		return;
	recall = self->memo != NULL ? memo_recall(self->memo, row, self->values, self->nulls)
								: RECALL_NOTHING;
	if (recall == RECALL_DROPPED || (recall == RECALL_NOTHING && !evaluate(self, row)))
		return;
	if (recall == RECALL_NOTHING && self->memo != NULL)
		memo_note(self->memo, row, self->values, self->nulls);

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
		output.values[i] = input->values[self->sources[i]];
		output.nulls[i] = input->nulls[self->sources[i]];
	}
	operator_emit(&self->base, &output);
}

/* Set an output column, which is the input's own if it is passed on and no row was dropped. */
static void
finish_column(Project *self, const Batch *input, int column)
{
	const Batch *storage = self->storage;
	int source = self->memo == NULL ? self->sources[column] : -1;
	bool borrows = source >= 0 && storage->nrows == input->nrows;
	Datum *values = borrows ? input->values[source] : storage->values[column];
	bool *nulls = borrows ? input->nulls[source] : storage->nulls[column];

	for (int row = 0; source >= 0 && !borrows && row < storage->nrows; row++)
	{
		values[row] = input->values[source][self->origins[row]];
		nulls[row] = input->nulls[source][self->origins[row]];
	}
	self->output.values[column] = values;
	self->output.nulls[column] = nulls;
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
	for (int row = 0; row < output.nrows; row++)
	{
		int origin = self->origins[row];

		if (output.events != NULL)
			output.events[row] = input->events[origin];
		if (output.replaces != NULL)
			output.replaces[row] =
				input->replaces[origin] && row > 0 && self->origins[row - 1] == origin - 1;
	}
	operator_emit(&self->base, &output);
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
	if (self->step != base->runtime->step)
		prepare_expressions(self);

	self->input = input;
	self->storage->nrows = 0;
	if (self->memo != NULL)
		memo_begin(self->memo, input);
	attempt_rows_if(self->plan->can_fail, input->nrows, project_row, row_failed, self);
	if (self->memo != NULL)
		memo_end(self->memo, input);
	emit_evaluated(self, input);
}

static void
project_advance(Operator *base, TimestampTz clock)
{
	if (((Project *) base)->memo != NULL)
		memo_expire(((Project *) base)->memo, runtime_expired(base->runtime, clock));
}

static const OperatorMethods project_methods = {.push = project_push, .advance = project_advance};

Operator *
project_create(Runtime *runtime, const PlanNode *node)
{
	Project *self = (Project *) operator_create(runtime, node, &project_methods, sizeof(Project));
	int ncolumns = node->columns->natts;

	self->plan = (const ProjectNode *) node;
	self->ncolumns = ncolumns;
	self->sources = palloc(ncolumns * sizeof(int));
	self->samples = node->input->kind == NODE_WINDOW && node->window->sample < 1;
	self->evaluates = self->plan->condition != NULL || self->samples;
	for (int i = 0; i < ncolumns; i++)
	{
		const Node *target = list_nth(self->plan->targets, i);

		self->sources[i] = IsA(target, Var) ? ((const Var *) target)->varattno - 1 : -1;
		self->evaluates |= self->sources[i] < 0;
	}
	self->output = *batch_create(ncolumns, NULL);
	if (!self->evaluates)
		return &self->base;

	self->condition = condition_create(self->plan->condition);
	self->storage = batch_create_full(ncolumns);
	self->origins = palloc(BATCH_ROWS * sizeof(int));
	self->output.events = palloc(BATCH_ROWS * sizeof(Event *));
	self->output.replaces = palloc(BATCH_ROWS * sizeof(bool));
	self->values = palloc(ncolumns * sizeof(Datum));
	self->nulls = palloc(ncolumns * sizeof(bool));
	if (self->plan->remembers)
		self->memo = memo_create(&self->base);
	for (int i = 0; i < ncolumns; i++)
		if (self->sources[i] < 0 || self->memo != NULL)
			self->by_row = lappend_int(self->by_row, i);
	return &self->base;
}
