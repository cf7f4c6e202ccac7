/*
 * table_input.c
 *	  The operator that follows a table, or a continuous view.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "dataflow/table_input.h"
#include "plan/departure.h"
#include "storage/inputs.h"
#include "storage/kept.h"

#define MAX_BATCH_BYTES (8 * 1024 * 1024)

/* Nothing is pushed to a TableInput; driver_input.c calls it. */
static const OperatorMethods no_methods;

static void
send_output(TableInput *self)
{
	self->base.dataflow->changed |= self->output->nrows > 0;
	operator_emit_rest(&self->base, self->output);
	MemoryContextReset(self->base.scratch);
}

static void
take_row(void *arg, ByteReader row, int weight)
{
	TableInput *self = arg;
	MemoryContext caller = MemoryContextSwitchTo(self->base.scratch);
	RowCodec without_flags = *self->log_input.layout->codec;
	Batch *output = self->output;
	Size size = row.end - row.next;

	/* Values point into the row, and have to outlast the reader's buffer. */
	row.next = memcpy(palloc(size), row.next, size);
	row.end = row.next + size;
	without_flags.ncolumns--;
	row_decode(&without_flags, &row, self->values, self->nulls);
	MemoryContextSwitchTo(caller);

	for (int i = 0; i < self->base.node->columns->natts; i++)
	{
		output->values[i][output->nrows] = self->values[self->places[i]];
		output->nulls[i][output->nrows] = self->nulls[self->places[i]];
	}
	output->weights[output->nrows++] = weight;
	if (output->nrows == BATCH_ROWS || self->base.scratch->mem_allocated > MAX_BATCH_BYTES)
		send_output(self);
}

static void refuse_input(Oid relid) pg_attribute_noreturn();

static void
refuse_input(Oid table)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("what the query now reads of \"%s\" is not captured", get_rel_name(table)),
			errhint("Drop the continuous view and create it again."));
}

/*
 * The layout of all the table's columns that the view reads, at this node or another.  Their
 * Inputs are appended to *inputs.
 */
static const StreamDef *
read_layout(const Operator *base, List **inputs)
{
	Relation table = table_open(((const TableNode *) base->node)->relid, AccessShareLock);
	const StreamDef *layout;
	Registration source;
	ListCell *cell;

	if (registry_find(RelationGetRelid(table), &source))
		foreach(cell, inputs_of_view(base->dataflow->view, SnapshotSelf))
			if (((const Input *) lfirst(cell))->source == source.id)
				*inputs = lappend(*inputs, lfirst(cell));
	if (*inputs == NIL)
		refuse_input(RelationGetRelid(table));
	layout = capture_layout(&source, table, *inputs);
	table_close(table, NoLock);
	return layout;
}

/* Push all the rows that the table had once a transaction had arrived. */
void
table_input_push_rows(TableInput *self, TimestampTz arrival)
{
	ChangeReader reader = self->reader;

	/* Columns are found by name, and may have been renamed. */
	reader.layout = read_layout(&self->base, &(List *){NIL});
	capture_read_rows(&reader, arrival);
	send_output(self);
}

/* Push the changes of the current transaction. */
void
table_input_push_changes(TableInput *self, LogReader *reader)
{
	Assert(self->log_input.current != NULL);
	if (capture_read_changes(&self->reader, reader, self->log_input.current) && !self->has_kept)
	{
		kept_record(self->base.dataflow->view, self->log_input.layout->id);
		self->has_kept = true;
	}
	send_output(self);
}

Operator *
table_input_create(Dataflow *dataflow, const PlanNode *node)
{
	TableInput *self =
		(TableInput *) operator_create(dataflow, node, &no_methods, sizeof(TableInput));
	const TableNode *plan = (const TableNode *) node;
	List *inputs = NIL;
	const StreamDef *layout = self->log_input.layout = read_layout(&self->base, &inputs);

	self->places = palloc0(node->columns->natts * sizeof(int));
	for (int i = 0; i < node->columns->natts; i++)
	{
		const Input *input =
			inputs_find(inputs, layout->id, NameStr(TupleDescAttr(node->columns, i)->attname));

		if (input == NULL)
			refuse_input(plan->relid);
		while (layout->column_ids[self->places[i]] != input->column_id)
			self->places[i]++;
	}
	self->reader = (ChangeReader){layout, plan->inherited, take_row, self};
	if (departure_keeps_expired(dataflow->plan, plan))
		self->reader.kept |= CHANGE_EXPIRED;
	if (dataflow->plan->view->options.on_detach == DEPARTURE_KEEP)
		self->reader.kept |= CHANGE_DETACHED;
	self->values = palloc(layout->columns->natts * sizeof(Datum));
	self->nulls = palloc(layout->columns->natts * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
