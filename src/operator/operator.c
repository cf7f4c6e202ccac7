/*
 * operator.c
 *	  Running a view's chain of operators.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "operator/operator.h"
#include "settings.h"
#include "state/store.h"

/* Measuring memory visits every context, so it is not done for every batch. */
#define ROWS_BETWEEN_CHECKS 16384

/* Part of the stored format: see operator_make_durable. */
#define PARTS_PER_OPERATOR 10000

Operator *
operator_create(Runtime *runtime, const PlanNode *node, const OperatorMethods *methods, Size size)
{
	Operator *self = palloc0(size);

	self->methods = methods;
	self->node = node;
	self->runtime = runtime;
	self->context = CurrentMemoryContext;
	self->scratch =
		AllocSetContextCreate(runtime->context, "stream scratch", ALLOCSET_DEFAULT_SIZES);
	if (runtime->operators != NIL)
		((Operator *) llast(runtime->operators))->next = self;
	runtime->operators = lappend(runtime->operators, self);
	return self;
}

/* Load one of an operator's states, and have it saved with every step. */
void
operator_make_durable(Operator *self, State *state, int part)
{
	store_load(state, self->runtime->view, (self->node->number + 1) * PARTS_PER_OPERATOR + part);
	self->runtime->durable = lappend(self->runtime->durable, state);
}

static void
check_memory(Runtime *runtime)
{
	runtime->rows_unchecked = 0;
	if (MemoryContextMemAllocated(runtime->context, true) / 1024 > (Size) setting_state_memory)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("the view's state exceeds stream.state_memory (%d kB)", setting_state_memory),
			errhint("Raise stream.state_memory, then run ALTER CONTINUOUS VIEW ... RESUME."));
}

static inline void
leave_operator(Operator *operator, MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	MemoryContextReset(operator->scratch);
}

void
operator_emit(Operator *self, const Batch *batch)
{
	Operator *next = self->next;
	MemoryContext caller;

	if (batch->nrows == 0)
		return;
	CHECK_FOR_INTERRUPTS();
	if (!self->runtime->replaying)
		self->rows_out += batch->nrows;

	caller = MemoryContextSwitchTo(next->scratch);
	next->methods->push(next, batch);
	leave_operator(next, caller);

	if ((self->runtime->rows_unchecked += batch->nrows) >= ROWS_BETWEEN_CHECKS)
		check_memory(self->runtime);
}

/* For operators that fill a batch row by row */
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

/* Call one method of every operator that has it, in order. */
#define CALL_EACH(runtime, method, ...) \
	for (Operator *each = linitial((runtime)->operators); each != NULL; each = each->next) \
		if (each->methods->method != NULL) \
		{ \
			MemoryContext caller = MemoryContextSwitchTo(each->scratch); \
			each->methods->method(__VA_ARGS__); \
			leave_operator(each, caller); \
		}

/* End an instant. */
void
runtime_flush(Runtime *runtime)
{
	CALL_EACH(runtime, flush, each);
	runtime->changed = false;
}

void
runtime_advance(Runtime *runtime, TimestampTz clock)
{
	CALL_EACH(runtime, advance, each, clock);
}

/* End a step: write what output is left, and the state. */
void
runtime_finish(Runtime *runtime)
{
	ListCell *cell;

	CALL_EACH(runtime, finish, each);
	check_memory(runtime);
	foreach(cell, runtime->durable)
		store_save(lfirst(cell), runtime->view);
}
