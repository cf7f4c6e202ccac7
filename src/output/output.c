/*
 * output.c
 *	  The columns of a view's table, and who may write it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "output/output.h"
#include "output/writer.h"
#include "state/cache.h"
#include "storage/registry.h"

PG_FUNCTION_INFO_V1(output_guard);

TupleDesc
output_columns(TupleDesc query, const ViewDef *view)
{
	TupleDesc columns = CreateTemplateTupleDesc(query->natts + viewdef_added_columns(view));
	AttrNumber added = (AttrNumber) (viewdef_added_place(view, query->natts) + 1);

	for (int i = 0; i < query->natts; i++)
		TupleDescCopyEntry(columns, (AttrNumber) (viewdef_place(view, i) + 1), query,
						   (AttrNumber) (i + 1));
	if (view->output == OUTPUT_CHANGES)
		TupleDescInitEntry(columns, added++, "stream_diff", INT4OID, -1, 0);
	if (view->output != OUTPUT_TABLE)
	{
		TupleDescInitEntry(columns, added, "stream_seq", INT8OID, -1, 0);
		TupleDescInitEntry(columns, added + 1, "stream_time", TIMESTAMPTZOID, -1, 0);
	}
	return columns;
}

static bool
has_columns(Relation table, TupleDesc expected)
{
	TupleDesc actual = RelationGetDescr(table);

	if (table->rd_rel->relkind != RELKIND_RELATION || actual->natts != expected->natts)
		return false;
	for (int i = 0; i < actual->natts; i++)
		if (TupleDescAttr(actual, i)->atttypid != TupleDescAttr(expected, i)->atttypid)
			return false;
	return true;
}

Operator *
output_create(Dataflow *dataflow, const PlanNode *node)
{
	const ViewDef *view = dataflow->plan->view;
	TupleDesc columns = output_columns(node->columns, view);
	Relation table;

	if (view->makes_stream)
		return stream_output_create(dataflow, node);
	table = table_open(view->table, NoLock);
	if (!has_columns(table, columns))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" no longer has the columns of its continuous query",
					   RelationGetRelationName(table)),
				errhint("Drop the continuous view and create it again."));
	table_close(table, NoLock);
	return (view->output == OUTPUT_TABLE ? table_output_create
										 : append_output_create)(dataflow, node, columns);
}

/* Log a row that the table has gained or lost, if any view reads the table. */
void
output_log_rows(const Dataflow *dataflow, const Datum *values, const bool *nulls, int flags)
{
	StringInfoData row;

	if (dataflow->output_log == NULL)
		return;
	initStringInfo(&row);
	capture_encode_row(dataflow->output_log->stream, values, nulls, flags, &row);
	output_log_put(dataflow->output_log, &row, TIME_MIN);
	pfree(row.data);
}

/* Does an appending output take a row of this weight? */
bool
output_appends_row(const Dataflow *dataflow, int32 weight)
{
	OutputKind kind = dataflow->plan->view->output;

	return !dataflow->replaying &&
		   (kind == OUTPUT_CHANGES || (weight < 0) == (kind == OUTPUT_DSTREAM));
}

/* Fill in the columns that output_columns adds, for the next row, and return their number. */
int
output_add_columns(Dataflow *dataflow, int32 weight, Datum *values, bool *nulls)
{
	OutputKind kind = dataflow->plan->view->output;
	int count = 0;

	if (kind == OUTPUT_CHANGES)
		values[count++] = Int32GetDatum(weight < 0 ? -1 : 1);
	if (kind != OUTPUT_TABLE)
	{
		values[count++] = Int64GetDatum(++dataflow->tally->sequence);
		values[count++] = TimestampTzGetDatum(dataflow->instant != TIME_MIN ? dataflow->instant
																			: dataflow->arrival);
	}
	memset(nulls, false, count);
	return count;
}

/*
 * An empty slot, made on first use.  table_multi_insert() would copy a virtual slot's values before
 * it formed their tuple.  Writing this one invalidates its tts_values.
 */
TupleTableSlot *
output_slot(const Operator *self, TupleDesc columns, TupleTableSlot **slot)
{
	if (*slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->context);

		*slot = MakeSingleTupleTableSlot(columns, &TTSOpsHeapTuple);
		MemoryContextSwitchTo(caller);
	}
	return ExecClearTuple(*slot);
}

/* Visit about a batch of a scan's rows, in one command.  Returns false if the scan has ended. */
static bool
visit_some(const Operator *self, TableScanDesc scan, TupleTableSlot *slot, TableVisitor visit,
		   void *arg)
{
	Writer *writer =
		writer_begin(RelationGetRelid(scan->rs_rd), RelationGetNumberOfAttributes(scan->rs_rd));
	bool more = true;

	for (int count = 0; count < BATCH_ROWS && CurrentMemoryContext->mem_allocated < CACHE_STRIDE &&
						(more = table_scan_getnextslot(scan, ForwardScanDirection, slot));
		 count++)
	{
		ItemPointerData location = writer_locate(writer, slot);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if (!visit(arg, slot, location))
			continue;
		output_log_rows(self->dataflow, slot->tts_values, slot->tts_isnull, CHANGE_REMOVES);
		if (writer_fetch(writer, location) != NULL)
			writer_delete(writer);
	}
	writer_end(writer);
	return more;
}

/* From one of an operator's methods: visit the rows that the table has now.  This makes room. */
void
output_visit_table(Operator *self, TableVisitor visit, void *arg)
{
	Relation table = table_open(self->dataflow->plan->view->table, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	TableScanDesc scan;

	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	caller = MemoryContextSwitchTo(garbage);
	while (visit_some(self, scan, slot, visit, arg))
	{
		MemoryContextReset(garbage);
		operator_make_room(self);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
	table_endscan(scan);
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
}

/*
 * The statement trigger on a view's table.  Being an ordinary trigger, it is
 * dumped, and is restored only after the table's rows.
 */
Datum
output_guard(PG_FUNCTION_ARGS)
{
	Registration entry;
	Relation table;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("stream.guard() must be called as a trigger"));
	table = ((TriggerData *) fcinfo->context)->tg_relation;
	if (!writer_is_writing(RelationGetRelid(table)) &&
		registry_find(RelationGetRelid(table), &entry) && entry.kind == KIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot change continuous view \"%s\"", RelationGetRelationName(table)),
				errhint("It holds the result of its query. Change its sources instead."));
	return PointerGetDatum(NULL);
}
