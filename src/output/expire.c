/*
 * expire.c
 *	  A view's retention: deleting appended rows and closed windows.
 *
 * The oldest rows are found through an index: the primary key of an appending
 * view, or the one on a bound of the windows that CREATE makes.
 *
 * While an old snapshot is open, the index keeps the entries of all the rows that we have
 * deleted.  So each scan begins after the last key that has expired.  No row can appear at or
 * before that key: stream_seq only rises, and a window expires only once it is past its grace.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "consumer/consumer.h"
#include "output/output.h"
#include "output/replace.h"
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
	return output_bound_column(plan);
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

/* Begin a scan of the index after the last key that has expired. */
static IndexScanDesc
begin_scan(const Dataflow *dataflow, Relation table, Relation index, bool appends)
{
	int nkeys = dataflow->has_expired ? 1 : 0;
	IndexScanDesc scan =
		index_beginscan(table, index, GetActiveSnapshot() SINCE_18(NULL), nkeys, 0);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, appends ? F_INT8GT : F_TIMESTAMPTZ_GT,
				Int64GetDatum(dataflow->expired_key));
	scan->xs_want_itup = true;
	index_rescan(scan, &key, nkeys, NULL, 0);
	return scan;
}

/* The clock at which the rows of a window expire, given the bound by which they are indexed */
static TimestampTz
window_expiry(const ViewPlan *plan, int column, TimestampTz bound)
{
	const ContinuousOptions *options = &plan->view->options;
	const PlanNode *result = plan_result(plan);

	return (result->bounds[column] == BOUND_START ? hop_end(result->window, bound) : bound) +
		   Max(options->retention, plan->grace + options->every);
}

/*
 * The clock at which an appended row expires, given its stream_time.  That may be an arrival time,
 * from before the view had a clock.  While such a row is ahead of the clock it ages by arrival
 * time, or it would keep all the later ones while history is loaded.  Rows from before a rebuild
 * may be ahead of the clock too, but have event times.
 */
static TimestampTz
row_expiry(const Dataflow *dataflow, TimestampTz time, TimestampTz clock)
{
	TimestampTz expiry = time + dataflow->plan->view->options.retention;

	return time > clock && time >= dataflow->filled_at && expiry <= dataflow->wall ? clock : expiry;
}

/* Delete what is too old at a clock, and return a clock before which nothing more will be. */
TimestampTz
output_expire(Dataflow *dataflow, TimestampTz clock)
{
	const ViewDef *view = dataflow->plan->view;
	int column = output_expiry_column(dataflow->plan);
	bool appends = view->output != OUTPUT_TABLE;
	Relation table = table_open(view->table, NoLock);
	Relation index = open_index(table, (AttrNumber) (appends ? column : column + 1));
	TupleTableSlot *slot = table_slot_create(table, NULL);
	Writer *writer = writer_begin(view->table, RelationGetNumberOfAttributes(table));
	IndexScanDesc scan = begin_scan(dataflow, table, index, appends);
	int64 sent = appends ? consumer_least_sequence(dataflow->view) : PG_INT64_MAX;
	TimestampTz next = TIME_MAX;

	while (index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		bool found;
		bool isnull;
		int64 key = DatumGetInt64(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull));
		TimestampTz expiry = isnull	   ? TIME_MAX
							 : appends ? TIME_MIN
									   : window_expiry(dataflow->plan, column, key);

		/* Do not fetch the rows of a window that stays: each step may have left a dead version. */
		CHECK_FOR_INTERRUPTS();
		found = expiry <= clock && index_fetch_heap(scan, slot);
		if (found && appends)
			expiry = row_expiry(
				dataflow, DatumGetTimestampTz(slot_getattr(slot, column + 1, &isnull)), clock);

		/* Nothing tells us when a sink has sent the row, so it stays due. */
		if (expiry > clock || (found && key > sent))
		{
			/* We may just have passed an aborted step's entry for this same stream_seq. */
			if (appends)
				dataflow->expired_key = Min(dataflow->expired_key, key - 1);
			next = Max(expiry, clock);
			break;
		}
		if (found && writer_fetch(writer, writer_locate(writer, slot)) != NULL)
		{
			slot_getallattrs(slot);
			output_log_rows(dataflow, slot->tts_values, slot->tts_isnull,
							CHANGE_REMOVES | CHANGE_EXPIRED);
			writer_delete(writer);
		}

		/* An aborted step leaves entries with a stream_seq that will be used again. */
		if (!appends || key <= dataflow->tally->sequence)
		{
			dataflow->has_expired = true;
			dataflow->expired_key = key;
		}
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	writer_end(writer);
	index_close(index, NoLock);
	table_close(table, NoLock);
	return next;
}
