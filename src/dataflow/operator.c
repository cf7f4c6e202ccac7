/*
 * operator.c
 *	  Running a view's operators.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "settings.h"
#include "state/store.h"

/* Measuring memory visits every context, so it is not done for every batch. */
#define ROWS_BETWEEN_CHECKS 16384

/* Allocate a zeroed operator of "size" bytes, and connect it to those of its node's inputs. */
Operator *
operator_create(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods, Size size)
{
	Operator *self = palloc0(size);
	ListCell *cell;

	Assert(size >= sizeof(Operator));
	self->methods = methods;
	self->node = node;
	self->dataflow = dataflow;
	self->context = CurrentMemoryContext;
	self->scratch =
		AllocSetContextCreate(dataflow->context, "stream scratch", ALLOCSET_DEFAULT_SIZES);
	self->clocks[LEFT] = self->clocks[RIGHT] = TIME_MIN;
	foreach(cell, node->inputs)
	{
		Operator *input = list_nth(dataflow->operators, ((const PlanNode *) lfirst(cell))->number);

		input->next = self;
		input->place = foreach_current_index(cell);
	}
	dataflow->operators = lappend(dataflow->operators, self);
	if (methods->tick != NULL || methods->due != NULL)
		dataflow->ticking = lappend(dataflow->ticking, self);
	return self;
}

/*
 * Free an operator whose work a shared dataflow now does.  A stand-in without methods takes
 * its place, from which fanout.c emits the shared rows.
 */
void
operator_retire(Operator *self)
{
	static const OperatorMethods no_methods;
	Dataflow *dataflow = self->dataflow;
	MemoryContext context =
		AllocSetContextCreate(dataflow->context, "stream operator", ALLOCSET_SMALL_SIZES);
	Operator *stand_in =
		memcpy(MemoryContextAlloc(context, sizeof(Operator)), self, sizeof(Operator));

	Assert(!node_has_state(self->node));
	stand_in->methods = &no_methods;
	stand_in->context = context;
	stand_in->suspects = NULL;
	lfirst(list_nth_cell(dataflow->operators, self->node->number)) = stand_in;
	((Operator *) list_nth(dataflow->operators, self->node->input->number))->next = stand_in;
	MemoryContextDelete(self->context);
}

/* The id under which one of an operator's parts is stored, unique within its view */
int
operator_state_id(const Operator *self, int part)
{
	const int *states = self->dataflow->states;

	if (states == NULL || states[self->node->number] == 0)
		elog(ERROR, "node %d of a continuous view has no layout for its state", self->node->number);
	return states[self->node->number] * PARTS_PER_STATE + part;
}

/*
 * Fill a new State from the store, and have its changes saved with every step.  The node's
 * NodeType needs a state_name.  The loaded entries count as changed, so an operator that
 * emits its changed entries at each flush replays its result without further code.
 */
void
operator_make_durable(Operator *self, State *state, int part)
{
	store_load(state, self->dataflow->view, operator_state_id(self, part));
	self->dataflow->durable = lappend(self->dataflow->durable, state);
}

void
dataflow_check_memory(Dataflow *dataflow)
{
	dataflow->rows_unchecked = 0;
	if (MemoryContextMemAllocated(dataflow->context, true) / 1024 > (Size) setting_state_memory)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("the view's state exceeds stream.state_memory (%d kB)", setting_state_memory),
			errhint("Raise stream.state_memory, then run ALTER CONTINUOUS VIEW ... RESUME."));
}

static inline void
leave_operator(Operator *op, MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	MemoryContextReset(op->scratch);
}

/* Push a batch to the next operator.  That may emit in turn, so the call can reach the output. */
void
operator_emit(Operator *self, const Batch *batch)
{
	Operator *next = self->next;
	MemoryContext caller;

	if (batch->nrows == 0)
		return;
	Assert(batch->nrows <= BATCH_ROWS);

	/* Within attempt_rows(), a later row's error would roll back what the output writes. */
	Assert(!IsSubTransaction());
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	if (!self->dataflow->replaying)
		self->rows_out += batch->nrows;

	caller = MemoryContextSwitchTo(next->scratch);
	next->sender = self->place;
	next->methods->push(next, batch);
	leave_operator(next, caller);

	if ((self->dataflow->rows_unchecked += batch->nrows) >= ROWS_BETWEEN_CHECKS)
		dataflow_check_memory(self->dataflow);
}

/* Emit a batch that the operator fills row by row, and leave it empty. */
void
operator_emit_rest(Operator *self, Batch *batch)
{
	operator_emit(self, batch);
	batch->nrows = 0;
}

void
operator_emit_if_full(Operator *self, Batch *batch)
{
	if (batch->nrows == BATCH_ROWS)
		operator_emit_rest(self, batch);
}

/*
 * Append so many copies of a row to a batch, as removals if "copies" is negative.  Full
 * batches are emitted, and operator_emit_rest() must follow while the values are still
 * valid.
 */
void
operator_emit_copies(Operator *self, Batch *batch, const Datum *values, const bool *nulls,
					 int64 copies)
{
	int32 weight = copies < 0 ? -1 : 1;

	for (int64 left = copies * weight; left > 0; left--)
	{
		batch_append(batch, self->node->columns->natts, values, nulls, weight);
		operator_emit_if_full(self, batch);
	}
}

/* Set the section of the rows to be appended next, first emitting any that are in another. */
void
operator_set_section(Operator *self, Batch *batch, TimestampTz section)
{
	if (batch->section != section)
		operator_emit_rest(self, batch);
	batch->section = section;
}

#define CALL(op, method, ...) \
	do \
	{ \
		if ((op)->methods->method != NULL) \
		{ \
			MemoryContext caller = MemoryContextSwitchTo((op)->scratch); \
			(op)->methods->method(__VA_ARGS__); \
			leave_operator(op, caller); \
		} \
	} while (0)

/*
 * Call "advance" on the operators above a window.  An operator with two inputs gets the
 * lesser of their clocks, since the other input may still send rows for a section.  The walk
 * stops at such an operator if its output has no sections, or if it takes ticks and so
 * advances its output itself.
 */
void
operator_advance(Operator *self, TimestampTz clock)
{
	for (Operator *next; (next = self->next) != NULL; self = next)
	{
		if (list_length(next->node->inputs) > 1)
		{
			if (!next->node->sectioned || next->methods->tick != NULL)
				return;
			next->clocks[self->place] = clock;
			if ((clock = Min(next->clocks[LEFT], next->clocks[RIGHT])) == TIME_MIN)
				return;
		}
		CALL(next, advance, next, clock);
		if (next->methods->defers_advance)
			return;
	}
}

/* All windows have moved to "now". */
void
dataflow_tick(Dataflow *dataflow, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, dataflow->ticking)
	{
		Operator *each = lfirst(cell);

		CALL(each, tick, each, now);
	}
	dataflow->clock = now;
	hash_destroy(dataflow->late);
	dataflow->late = NULL;
}

/* The earliest time after the last tick at which some operator needs one, or TIME_MAX */
TimestampTz
dataflow_due(const Dataflow *dataflow)
{
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	foreach(cell, dataflow->ticking)
	{
		Operator *each = lfirst(cell);
		TimestampTz due = each->methods->due != NULL ? each->methods->due(each) : TIME_MAX;

		first = Min(first, due);
	}
	return Max(first, dataflow->clock + 1);
}

/* End an instant.  Operators are listed inputs first, so each has had all its changes. */
void
dataflow_flush(Dataflow *dataflow)
{
	ListCell *cell;

	foreach(cell, dataflow->operators)
	{
		Operator *each = lfirst(cell);

		CALL(each, flush, each);
		if (each->suspects != NULL)
			reject_suspects(each);
	}
	dataflow->changed = false;
}

/* Have the operators write the output and the journal rows that they have buffered. */
void
dataflow_finish(Dataflow *dataflow)
{
	ListCell *cell;

	foreach(cell, dataflow->operators)
	{
		Operator *each = lfirst(cell);

		CALL(each, finish, each);
	}
}

/* End a step, by saving what has changed in the durable States. */
void
dataflow_save(Dataflow *dataflow)
{
	ListCell *cell;

	dataflow_check_memory(dataflow);
	foreach(cell, dataflow->durable)
		store_save(lfirst(cell), dataflow->sink);
}
