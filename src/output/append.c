/*
 * append.c
 *	  ISTREAM, DSTREAM, RSTREAM and CHANGES: numbering rows and appending them.
 *
 * The input is already the instant's net change, or for RSTREAM its result.
 * Rows wait across instants until there are enough for a multi-insert.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "output/output.h"
#include "output/writer.h"

#define MAX_WAITING_BYTES (1024 * 1024)

typedef struct AppendOutput
{
	Operator base;
	TupleDesc columns;
	KeyColumn *types;
	MemoryContext waiting_context;
	int nwaiting;
	TupleTableSlot *waiting[BATCH_ROWS];
} AppendOutput;

static void
write_waiting(Operator *base)
{
	AppendOutput *self = (AppendOutput *) base;
	MemoryContext caller;
	Writer *writer;

	if (self->nwaiting == 0)
		return;
	caller = MemoryContextSwitchTo(self->waiting_context);
	writer = writer_begin(base->dataflow->plan->view->table, self->columns->natts);
	writer_insert(writer, self->waiting, self->nwaiting);
	writer_end(writer);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->waiting_context);
	base->rows_out += self->nwaiting;
	self->nwaiting = 0;
}

static void
append_row(AppendOutput *self, const Batch *batch, int row)
{
	Dataflow *dataflow = self->base.dataflow;
	TupleTableSlot *slot =
		output_slot(&self->base, self->columns, &self->waiting[self->nwaiting++]);
	int ncolumns = self->base.node->columns->natts;
	int added = viewdef_added_place(dataflow->plan->view, ncolumns);

	for (int column = 0; column < ncolumns; column++)
	{
		int place = column < added ? column : column + self->columns->natts - ncolumns;

		if (!(slot->tts_isnull[place] = batch->nulls[column][row]))
			slot->tts_values[place] =
				key_copy(&self->types[column], batch->values[column][row], self->waiting_context);
	}
	output_add_columns(dataflow, batch->weights[row], slot->tts_values + added,
					   slot->tts_isnull + added);
	ExecStoreVirtualTuple(slot);
	output_log_rows(dataflow, slot->tts_values, slot->tts_isnull, 0);

	if (self->nwaiting == BATCH_ROWS || self->waiting_context->mem_allocated > MAX_WAITING_BYTES)
		write_waiting(&self->base);
}

static void
append_push(Operator *base, const Batch *batch)
{
	for (int row = 0; row < batch->nrows; row++)
		if (output_appends_row(base->dataflow, batch->weights[row]))
			for (int32 left = abs(batch->weights[row]); left > 0; left--)
				append_row((AppendOutput *) base, batch, row);
}

static const OperatorMethods append_methods = {.push = append_push, .finish = write_waiting};

Operator *
append_output_create(Dataflow *dataflow, const PlanNode *node, TupleDesc columns)
{
	AppendOutput *self =
		(AppendOutput *) operator_create(dataflow, node, &append_methods, sizeof(AppendOutput));

	self->columns = columns;
	self->types = key_columns(node->columns, MATCH_IDENTICAL);
	self->waiting_context =
		AllocSetContextCreate(dataflow->context, "stream output", ALLOCSET_DEFAULT_SIZES);
	return &self->base;
}
