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

/* Begin a scan of the index, at its start or else after a key. */
static IndexScanDesc
begin_scan(Relation table, Relation index, bool appends, bool has_key, int64 after)
{
	int nkeys = has_key ? 1 : 0;
	IndexScanDesc scan =
		index_beginscan(table, index, GetActiveSnapshot() SINCE_18(NULL), nkeys, 0);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, appends ? F_INT8GT : F_TIMESTAMPTZ_GT,
				Int64GetDatum(after));
	scan->xs_want_itup = true;
	index_rescan(scan, &key, nkeys, NULL, 0);
	return scan;
}

static int64
key_of(IndexScanDesc scan, bool *isnull)
{
	return DatumGetInt64(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, isnull));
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

/* An appended row's stream_time */
static TimestampTz
time_of(const Dataflow *dataflow, TupleTableSlot *row)
{
	return DatumGetTimestampTz(
		slot_getattr(row, output_expiry_column(dataflow->plan) + 1, &(bool){false}));
}

/*
 * Rows that were appended before the view had a clock have arrival times, which may be years ahead
 * of it.  They count as no newer than the first row after them, or they would keep all the rest
 * while history is loaded.  Returns the time of that row, or TIME_MAX if there is none yet.
 */
static TimestampTz
first_time_behind(Dataflow *dataflow, Relation table, Relation index, TimestampTz clock)
{
	IndexScanDesc scan =
		begin_scan(table, index, true, true, Max(dataflow->ahead_key, dataflow->expired_key));
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TimestampTz time = TIME_MAX;

	while (time == TIME_MAX && index_getnext_slot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (time_of(dataflow, slot) <= clock)
			time = time_of(dataflow, slot);
		else
			dataflow->ahead_key = key_of(scan, &(bool){false});
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	return time;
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
	IndexScanDesc scan =
		begin_scan(table, index, appends, dataflow->has_expired, dataflow->expired_key);
	int64 sent = appends ? consumer_least_sequence(dataflow->view) : PG_INT64_MAX;
	TimestampTz behind = TIME_MIN;
	TimestampTz next = TIME_MAX;

	while (index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		bool found;
		bool isnull;
		int64 key = key_of(scan, &isnull);
		TimestampTz expiry = isnull	   ? TIME_MAX
							 : appends ? TIME_MIN
									   : window_expiry(dataflow->plan, column, key);

		/* Do not fetch the rows of a window that stays: each step may have left a dead version. */
		CHECK_FOR_INTERRUPTS();
		found = expiry <= clock && index_fetch_heap(scan, slot);
		if (found && appends)
		{
			TimestampTz time = time_of(dataflow, slot);

			if (time > clock && (behind == TIME_MIN || key > dataflow->ahead_key))
				behind = first_time_behind(dataflow, table, index, clock);
			expiry = (time > clock ? Min(time, behind) : time) + view->options.retention;
		}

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
