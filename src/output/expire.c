/*
 * expire.c
 *	  A view's retention: deleting appended rows and closed windows.
 *
 * The oldest rows are found through an index: the primary key of an appending
 * view, or the one on a bound of the windows that CREATE makes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "output/output.h"
#include "output/writer.h"
#include "plan/boundary.h"

/* The column, from 0, by which a view's rows grow old; -1 if it has none */
int
output_expiry_column(const ViewPlan *plan)
{
	const PlanNode *result = plan_result(plan);

	if (plan->view->output != OUTPUT_TABLE)
		return viewdef_added_place(plan->view, result->columns->natts) + 1 +
			   (plan->view->output == OUTPUT_CHANGES);
	for (int i = 0; result->sectioned && i < result->columns->natts; i++)
		if (result->bounds[i] == BOUND_END ||
			(result->bounds[i] == BOUND_START && result->window->kind == WINDOW_HOP))
			return i;
	return -1;
}

/* An index that gives a locked table's rows in the order of a column, or InvalidOid */
Oid
output_expiry_index(Oid relid, AttrNumber attnum)
{
	Relation table = table_open(relid, NoLock);
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
			index->rd_index->indkey.values[0] == attnum && index->rd_indoption[0] == 0 &&
			RelationGetIndexPredicate(index) == NIL)
			found = lfirst_oid(cell);
		index_close(index, found == lfirst_oid(cell) ? NoLock : AccessShareLock);
		if (OidIsValid(found))
			break;
	}
	table_close(table, NoLock);
	return found;
}

static Relation
open_index(Relation table, AttrNumber attnum)
{
	Oid index = output_expiry_index(RelationGetRelid(table), attnum);

	if (OidIsValid(index))
		return index_open(index, NoLock);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the retention of continuous view \"%s\" needs an index on column \"%s\"",
				   RelationGetRelationName(table),
				   NameStr(TupleDescAttr(RelationGetDescr(table), attnum - 1)->attname)),
			errhint("Create the index, then run ALTER CONTINUOUS VIEW ... RESUME."));
}

/* Delete what is too old at a clock, and return the clock at which more will be. */
TimestampTz
output_expire(Dataflow *dataflow, TimestampTz clock)
{
	const ViewDef *view = dataflow->plan->view;
	const PlanNode *result = plan_result(dataflow->plan);
	int column = output_expiry_column(dataflow->plan);
	bool appends = view->output != OUTPUT_TABLE;
	int64 life = view->options.retention;
	Relation table = table_open(view->table, NoLock);
	Relation index = open_index(table, (AttrNumber) (appends ? column : column + 1));
	TupleTableSlot *slot = table_slot_create(table, NULL);
	Writer *writer = writer_begin(view->table, RelationGetNumberOfAttributes(table));
	IndexScanDesc scan = index_beginscan(table, index, GetActiveSnapshot() SINCE_18(NULL), 0, 0);
	TimestampTz next = TIME_MAX;

	if (!appends)
		life = Max(life, view->options.grace + view->options.every);
	index_rescan(scan, NULL, 0, NULL, 0);
	while (next == TIME_MAX && index_getnext_slot(scan, ForwardScanDirection, slot))
	{
		TimestampTz time;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		time = DatumGetTimestampTz(slot->tts_values[column]);
		if (!appends && result->bounds[column] == BOUND_START)
			time = hop_end(result->window, time);
		if (time + life > clock)
			next = time + life;
		else if (writer_fetch(writer, writer_locate(writer, slot)) != NULL)
		{
			output_log_rows(dataflow, slot->tts_values, slot->tts_isnull, CHANGE_REMOVES);
			writer_delete(writer);
		}
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	writer_end(writer);
	index_close(index, NoLock);
	table_close(table, NoLock);
	return next;
}
