/*
 * output.c
 *	  The columns of a view's table, and who may write it.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "utils/rel.h"

#include "catalog/registry.h"
#include "output/output.h"
#include "output/writer.h"

PG_FUNCTION_INFO_V1(output_guard);

/* The query's columns, and after them those that the kind of output adds */
TupleDesc
output_columns(TupleDesc query, OutputKind kind)
{
	int added = kind == OUTPUT_TABLE ? 0 : kind == OUTPUT_CHANGES ? 3 : 2;
	TupleDesc columns = CreateTemplateTupleDesc(query->natts + added);
	AttrNumber count = 0;

	while (count++ < query->natts)
		TupleDescCopyEntry(columns, count, query, count);
	if (kind == OUTPUT_CHANGES)
		TupleDescInitEntry(columns, count++, "stream_diff", INT4OID, -1, 0);
	if (kind != OUTPUT_TABLE)
	{
		TupleDescInitEntry(columns, count, "stream_seq", INT8OID, -1, 0);
		TupleDescInitEntry(columns, count + 1, "stream_time", TIMESTAMPTZOID, -1, 0);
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
output_create(Runtime *runtime, const PlanNode *node)
{
	const ViewDef *view = runtime->plan->view;
	TupleDesc columns = output_columns(node->columns, view->output);
	Relation table = table_open(view->table, NoLock);

	if (!has_columns(table, columns))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" no longer has the columns of its continuous query",
					   RelationGetRelationName(table)),
				errhint("Drop the continuous view and create it again."));
	table_close(table, NoLock);
	return (view->output == OUTPUT_TABLE ? table_output_create
										 : append_output_create)(runtime, node, columns);
}

/* An empty slot, made on first use. */
TupleTableSlot *
output_slot(const Operator *self, TupleDesc columns, TupleTableSlot **slot)
{
	if (*slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->context);

		*slot = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
		MemoryContextSwitchTo(caller);
	}
	return ExecClearTuple(*slot);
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
		registry_find(RelationGetRelid(table), &entry))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot change continuous view \"%s\"", RelationGetRelationName(table)),
				errhint("It holds the result of its query. Insert into its stream instead."));
	return PointerGetDatum(NULL);
}
