/*
 * operator.c
 *	  Running a view's operators.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "dataflow/meter.h"
#include "dataflow/presort.h"
#include "dataflow/reject.h"
#include "state/cache.h"

volatile uint32 rows_moved;

/* An operator takes so many rows or entries at once, until it has shown what they cost. */
#define FIRST_LIMIT 8

static Operator *
allocate(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods, Size size)
{
	Operator *self = palloc0(size);

	Assert(size >= sizeof(Operator));
	self->methods = methods;
	self->node = node;
	self->dataflow = dataflow;
	self->context = CurrentMemoryContext;
	self->max_rows = self->max_entries = FIRST_LIMIT;
	self->scratch =
		AllocSetContextCreate(dataflow->context, "stream scratch", ALLOCSET_DEFAULT_SIZES);
	self->marks[LEFT] = self->marks[RIGHT] = NO_WATERMARK;
	return self;
}

/* Allocate a zeroed operator of "size" bytes, and connect it to those of its node's inputs. */
Operator *
operator_create(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods, Size size)
{
	Operator *self = allocate(dataflow, node, methods, size);
	ListCell *cell;

	foreach(cell, node->inputs)
	{
		Operator *input = list_nth(dataflow->operators, ((const PlanNode *) lfirst(cell))->number);

		input->next = self;
		input->place = foreach_current_index(cell);
	}
	dataflow->operators = lappend(dataflow->operators, self);
	if (methods->tick != NULL || methods->due != NULL)
		dataflow->ticking = lappend(dataflow->ticking, self);
	if (methods->wall_tick != NULL)
		dataflow->aging = lappend(dataflow->aging, self);
	return self;
}

/* Put a new operator right after another.  It is not listed, and so gets no flush and no tick. */
Operator *
operator_splice(Operator *source, const PlanNode *node, const OperatorMethods *methods, Size size)
{
	Operator *self = allocate(source->dataflow, node, methods, size);

	self->next = source->next;
	self->place = source->place;
	source->next = self;
	source->place = 0;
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

	operator_detach_states(self);
	stand_in->methods = &no_methods;
	stand_in->context = context;
	stand_in->presort = NULL;
	stand_in->suspects = NULL;
	stand_in->states = NIL;
	memset(stand_in->sharding, 0, sizeof(stand_in->sharding));
	lfirst(list_nth_cell(dataflow->operators, self->node->number)) = stand_in;
	((Operator *) list_nth(dataflow->operators, self->node->input->number))->next = stand_in;
	MemoryContextDelete(self->context);
}

/* Let the operator's own entries be evicted, if the cache is full. */
void
operator_make_room(Operator *self)
{
	Assert(self->user.busy > 0 && !IsSubTransaction());
	self->user.busy--;
	cache_make_room();
	self->user.busy++;
}

/*
 * The operator has taken "count" rows or entries.  Set how many it takes next, so that it grows
 * by no more than a few strides before room can be made.  A row may be 100 kB wide, and a key
 * may have a sketch of that size.
 */
static inline void
adapt_limit(Operator *self, int *limit, int count, int most, Size scratch)
{
	uint64 grown = self->user.growth - self->last_growth + scratch;

	self->last_growth = self->user.growth;
	if (grown > 4 * CACHE_STRIDE)
		*limit = Max((int) (count * (uint64) (2 * CACHE_STRIDE) / grown), 1);
	else if (count >= *limit && grown <= 2 * CACHE_STRIDE)
		*limit = Min(2 * *limit, most);
}

/*
 * Make room, and move a cursor to its next entries.  Returns false if there are none.  All but
 * the first call also reset Operator.scratch.
 */
bool
operator_next(Operator *self, StateCursor *cursor)
{
	if (cursor->has_moved)
	{
		Size scratch = self->scratch->mem_allocated;

		MemoryContextReset(self->scratch);
		operator_make_room(self);
		adapt_limit(self, &self->max_entries, Max(cursor->count, 1), CURSOR_ENTRIES, scratch);
	}
	return state_advance(cursor, self->max_entries);
}

static inline MemoryContext
enter_operator(Operator *op)
{
	meter_poll(op->dataflow, &op->dataflow->meter.samples);
	op->user.busy++;
	return MemoryContextSwitchTo(op->scratch);
}

static inline void
leave_operator(Operator *op, MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	MemoryContextReset(op->scratch);
	op->user.busy--;
	if (op->states != NIL)
		cache_make_room();
	meter_poll(op->dataflow, &op->usage.samples);
}

/* Run a function as if it were one of the operator's methods. */
void
operator_run(Operator *self, void (*method)(Operator *self))
{
	MemoryContext caller = enter_operator(self);

	method(self);
	leave_operator(self, caller);
}

static inline void
push_whole(Operator *self, const Batch *batch)
{
	MemoryContext caller = enter_operator(self);
	Size scratch;

	self->methods->push(self, batch);
	scratch = self->scratch->mem_allocated;
	leave_operator(self, caller);
	adapt_limit(self, &self->max_rows, batch->nrows, BATCH_ROWS, scratch);
}

static void
push_in_pieces(Operator *self, const Batch *batch)
{
	int ncolumns = plan_input(self->node, self->sender)->columns->natts;
	Batch piece = {.values = palloc(ncolumns * sizeof(Datum *)),
				   .nulls = palloc(ncolumns * sizeof(bool *))};

	for (int done = 0; done < batch->nrows; done += piece.nrows)
	{
		int count = Min(self->max_rows, batch->nrows - done);

		count += done + count < batch->nrows && batch_replaces(batch, done + count);
		batch_slice(batch, ncolumns, done, count, &piece);
		push_whole(self, &piece);
	}
	pfree(piece.values);
	pfree(piece.nulls);
}

/* Push a batch to one of an operator's inputs.  That may emit in turn, up to the output. */
void
operator_push(Operator *self, int input, const Batch *batch)
{
	Assert(batch->nrows > 0 && batch->nrows <= BATCH_ROWS);

	/* Within attempt_rows(), a later row's error would roll back what the output writes. */
	Assert(!IsSubTransaction());
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	self->sender = input;
	if (self->presort != NULL && presort_take(self, batch))
		return;
	(batch->nrows <= self->max_rows ? push_whole : push_in_pieces)(self, batch);
}

/* Push a batch to the next operator, unless this is a replay and that has kept its rows. */
void
operator_emit(Operator *self, const Batch *batch)
{
	Dataflow *dataflow = self->dataflow;

	meter_poll(dataflow, &self->usage.samples);
	if (batch->nrows == 0 || (dataflow->replaying && !dataflow->replayed[self->node->number]))
		return;
	if (!dataflow->replaying)
		self->rows_out += batch->nrows;
	rows_moved += batch->nrows;
	if (unlikely(dataflow->at_leaf != NULL) && self->node->inputs == NIL)
		dataflow->at_leaf(dataflow);
	operator_push(self->next, self->place, batch);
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
			MemoryContext caller = enter_operator(op); \
			(op)->methods->method(__VA_ARGS__); \
			leave_operator(op, caller); \
		} \
	} while (0)

/*
 * Call "advance" on the operators above a window.  An operator with two inputs gets the
 * lesser of their clocks, since the other input may still send rows for a section.  The walk
 * stops at such an operator if its output has no sections, or has sections of its own.
 */
void
operator_advance(Operator *self, Watermark mark)
{
	for (Operator *next; (next = self->next) != NULL; self = next)
	{
		if (list_length(next->node->inputs) > 1)
		{
			if (!next->node->sectioned || next->methods->makes_sections)
				return;
			next->marks[self->place] = mark;
			mark.clock = Min(next->marks[LEFT].clock, next->marks[RIGHT].clock);
			mark.expired = Min(next->marks[LEFT].expired, next->marks[RIGHT].expired);
			if (mark.clock == TIME_MIN)
				return;
		}
		if (next->node->sectioned && mark.expired != TIME_MIN)
			presort_release(next);
		CALL(next, advance, next, mark);
		if (next->methods->defers_advance)
			return;
	}
}

/* Have the operators that keep their state by an operator's sections drop one. */
void
operator_drop_section(const Operator *source, TimestampTz section)
{
	ListCell *cell;

	for (Operator *each = source->next; each != NULL && each->node->sectioned; each = each->next)
	{
		if (each->methods->drop_section != NULL)
			each->methods->drop_section(each, section);
		else if (each->methods->makes_sections || each->methods->tick != NULL ||
				 each->methods->defers_advance)
			return;
		foreach(cell, each->states)
			state_drop_section(lfirst(cell), section);
	}
}

static inline void
await_remote(const Dataflow *dataflow)
{
	if (dataflow->remote != NULL)
		dataflow->await_remote(dataflow->remote);
}

/* Have all rows that other processes are working on reach the operators above theirs. */
void
dataflow_await(Dataflow *dataflow)
{
	dataflow->waits++;
	await_remote(dataflow);
}

/* All windows have moved to "now". */
void
dataflow_tick(Dataflow *dataflow, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, dataflow->ticking)
	{
		Operator *each = lfirst(cell);

		await_remote(dataflow);
		CALL(each, tick, each, now);
	}
	if (dataflow->ticking != NIL)
		dataflow_await(dataflow);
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

	if (dataflow->ticking != NIL)
		await_remote(dataflow);
	foreach(cell, dataflow->ticking)
	{
		Operator *each = lfirst(cell);
		TimestampTz due = each->methods->due != NULL ? each->methods->due(each) : TIME_MAX;

		first = Min(first, due);
	}
	return Max(first, dataflow->clock + 1);
}

void
dataflow_wall_tick(Dataflow *dataflow, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, dataflow->aging)
	{
		Operator *each = lfirst(cell);

		dataflow_await(dataflow);
		CALL(each, wall_tick, each, now);
	}
	dataflow->wall = now;
}

/* The earliest arrival time after Dataflow.wall at which some operator has work, or TIME_MAX */
TimestampTz
dataflow_wall_due(const Dataflow *dataflow)
{
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	if (dataflow->aging != NIL)
		await_remote(dataflow);
	foreach(cell, dataflow->aging)
	{
		Operator *each = lfirst(cell);
		TimestampTz due = each->methods->wall_due(each);

		first = Min(first, due);
	}
	return Max(first, dataflow->wall + 1);
}

/* End an instant.  Operators are listed inputs first, so each has had all its changes. */
void
dataflow_flush(Dataflow *dataflow)
{
	ListCell *cell;

	dataflow->waits++;
	dataflow->withholding = false;
	foreach(cell, dataflow->operators)
	{
		Operator *each = lfirst(cell);

		await_remote(dataflow);
		presort_release(each);
		CALL(each, flush, each);
		if (each->suspects != NULL)
			operator_run(each, reject_suspects);
	}
	dataflow->changed = false;
}

/*
 * Have the operators that are replayed, or "all", begin on it.  Each comes before its inputs, so
 * that it has only its stored rows to emit.
 */
void
dataflow_begin_replay(Dataflow *dataflow, bool all)
{
	dataflow->replaying = true;
	for (int i = list_length(dataflow->operators) - 1; i >= 0; i--)
	{
		Operator *each = list_nth(dataflow->operators, i);

		if (all || dataflow->replayed[each->node->number])
			CALL(each, replay, each);
	}
}

/* Have the operators write the output that they have buffered. */
void
dataflow_finish(Dataflow *dataflow)
{
	ListCell *cell;

	foreach(cell, dataflow->operators)
	{
		Operator *each = lfirst(cell);

		await_remote(dataflow);
		presort_release(each);
		CALL(each, finish, each);
	}
}

/*
 * From an operator's wall_tick, while it holds no entry and nothing in its scratch memory: have all
 * pending changes reach the view's table.  An output that shows every instant has none.
 */
void
dataflow_write_out(Operator *caller)
{
	caller->user.busy--;
	if (!caller->dataflow->exact)
		dataflow_flush(caller->dataflow);
	dataflow_finish(caller->dataflow);
	caller->user.busy++;
}
