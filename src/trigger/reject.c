/*
 * reject.c
 *	  A trigger's rejects: recording them, and taking them back for RETRY.
 *
 * jsonb does not give every value back, and retention may remove an event before its reject.  So a
 * reject also has the event's bytes, after their layout.  A retry deletes the reject in the
 * transaction of the new call.  If that fails too, the event gets a new reject, whose number is
 * beyond TriggerEntry.retry_through.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "trigger/trigger.h"

/* An event of a call that was rejected */
typedef struct PendingReject
{
	int position; /* among the events of the call */
	int64 ordinal;
	Datum event;
	Datum data;
	Datum sqlstate;
	Datum message;
} PendingReject;

static Datum
encode_event(const ContinuousTrigger *trigger, const CallEvent *event)
{
	const StreamDef *stream = trigger->stream;
	Datum *values = palloc(stream->columns->natts * sizeof(Datum));
	bool *nulls = palloc(stream->columns->natts * sizeof(bool));
	StringInfoData data;

	ExecStoreHeapTupleDatum(event->record, trigger->slot);
	for (int i = 0; i < stream->columns->natts; i++)
		values[i] = slot_getattr(trigger->slot, stream->attnums[i], &nulls[i]);
	initStringInfo(&data);
	bytes_begin(&data);
	bytes_put(&data, stream->layout.data, stream->layout.len);
	row_encode(stream->codec, values, nulls, &data);
	return bytes_finish(&data);
}

/* Keep a call's events for stream.rejects, in the run's own memory context. */
void
trigger_reject(Run *run, ContinuousTrigger *trigger, List *events, const ErrorData *error)
{
	ListCell *cell;

	trigger_enter(run, trigger);
	foreach(cell, events)
	{
		const CallEvent *event = lfirst(cell);
		Datum json = reject_as_json(event->record);
		Datum data = encode_event(trigger, event);
		MemoryContext caller = MemoryContextSwitchTo(run->context);
		PendingReject *reject = palloc(sizeof(PendingReject));

		*reject =
			(PendingReject){.position = foreach_current_index(cell),
							.ordinal = event->ordinal,
							.event = datumCopy(json, false, -1),
							.data = datumCopy(data, false, -1),
							.sqlstate = CStringGetTextDatum(unpack_sql_state(error->sqlerrcode)),
							.message = CStringGetTextDatum(error->message)};
		trigger->rejects = lappend(trigger->rejects, reject);
		MemoryContextSwitchTo(caller);
	}
	trigger->moved = true;
	run->rejected++;
}

/*
 * Number and store the rejects of a run.  Their times are distinct, and so keep their order.
 *
 * RETRY and retention count on the numbers rising in the order of the commits, so a trigger's lanes
 * take turns under a lock.  That is why this waits until no call is left that could hold it up.
 */
void
trigger_store_rejects(ContinuousTrigger *trigger)
{
	static TimestampTz last;
	ListCell *cell;
	int64 number;

	if (trigger->rejects == NIL)
		return;
	LockDatabaseObject(RelationRelationId, trigger->entry.definition, 0, ExclusiveLock);
	number = triggers_find_id(trigger->entry.id, SnapshotSelf)->progress.failed;
	foreach(cell, trigger->rejects)
	{
		const PendingReject *reject = lfirst(cell);
		Datum values[REJECT_COLUMNS] = {0};
		bool nulls[REJECT_COLUMNS] = {
			[REJECT_ORDINAL] = reject->ordinal == NO_ORDINAL, [REJECT_EVENT_TIME] = true};

		last = Max(last + 1, GetCurrentTimestamp());
		values[REJECT_VIEW] = Int64GetDatum(trigger->entry.id);
		values[REJECT_NUMBER] = Int64GetDatum(++number);
		values[REJECT_REJECTED_AT] = TimestampTzGetDatum(last);
		values[REJECT_REASON] = CStringGetTextDatum("error");
		values[REJECT_EVENT] = reject->event;
		values[REJECT_SQLSTATE] = reject->sqlstate;
		values[REJECT_MESSAGE] = reject->message;
		values[REJECT_SOURCE] = Int64GetDatum(trigger->entry.source);
		values[REJECT_ORDINAL] = Int64GetDatum(reject->ordinal);
		values[REJECT_CALL] = Int64GetDatum(number - reject->position);
		values[REJECT_DATA] = reject->data;
		tables_insert(TABLE_REJECT, values, nulls);
	}
	trigger->entry.progress.failed += list_length(trigger->rejects);
}

static void
begin_scan(TableScan *scan, const ContinuousTrigger *trigger)
{
	tables_scan_begin(scan, TABLE_REJECT, SnapshotSelf);
	tables_scan_seek(scan, 2, (int64[]){trigger->entry.id, trigger->next_retry},
					 BTGreaterEqualStrategyNumber, ForwardScanDirection);
}

/* Move on to the next reject that RETRY has asked for.  Those of version 0.1 have no bytes. */
static bool
scan_to_retry(TableScan *scan, ContinuousTrigger *trigger)
{
	trigger->next_retry = 0;
	while (trigger->next_retry == 0 && tables_scan_next(scan) &&
		   tables_scan_int(scan, REJECT_NUMBER) <= trigger->entry.retry_through)
		if (!scan->nulls[REJECT_DATA])
			trigger->next_retry = tables_scan_int(scan, REJECT_NUMBER);
	return trigger->next_retry != 0;
}

/* Set trigger->next_retry. */
void
trigger_find_retry(ContinuousTrigger *trigger)
{
	TableScan scan;

	if (trigger->entry.retry_through == 0)
		return;
	begin_scan(&scan, trigger);
	scan_to_retry(&scan, trigger);
	tables_scan_end(&scan);
}

/* Delete the rejects of the next call that is to be made again, and return their CallEvents. */
List *
trigger_take_retry(Run *run, ContinuousTrigger *trigger)
{
	List *events = NIL;
	TableScan scan;
	int64 call = 0;

	Assert(trigger->next_retry != 0);
	trigger_enter(run, trigger);
	begin_scan(&scan, trigger);
	while (scan_to_retry(&scan, trigger) &&
		   (events == NIL || tables_scan_int(&scan, REJECT_CALL) == call))
	{
		ByteReader stored =
			bytes_open(PointerGetDatum(DatumGetByteaPCopy(scan.values[REJECT_DATA])));

		call = tables_scan_int(&scan, REJECT_CALL);
		events =
			lappend(events, trigger_decode(run, trigger, log_read_lone_row(trigger->stream, stored),
										   scan.nulls[REJECT_ORDINAL]
											   ? NO_ORDINAL
											   : tables_scan_int(&scan, REJECT_ORDINAL)));
		tables_scan_delete(&scan);
	}
	tables_scan_end(&scan);
	return events;
}
