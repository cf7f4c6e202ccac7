/*
 * rejects.c
 *	  Removing deleted events from stream.rejects.
 *
 * A reject has its event as JSON, which its reader made under its own settings and with the columns
 * of that time.  So each is turned into a row of the stream and back, and is then compared with the
 * deleted events in the columns that it has.
 *
 * An error's message may quote any event of the call that raised it.  So the other rejects of that
 * call lose their message, and so does a trigger that is held up by an error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/triggerdef.h"
#include "dataflow/reject.h"
#include "erase/erase.h"
#include "expr/attempt.h"
#include "storage/inputs.h"
#include "storage/triggers.h"

#define ERASED_MESSAGE "the message was removed, since it may have quoted a deleted event"

struct RejectIndex
{
	TupleDesc columns;
	List *shapes; /* Bitmapsets: each set of columns, from 0, that some reject has */
	HTAB *quotes;
	HTAB *calls; /* the trigger and the number of each call that has lost a reject */
	MemoryContext context;
};

/* The rejects that quote the same values */
typedef struct Quote
{
	uint64 digest;
	List *rejects; /* the primary key of each */
} Quote;

/* A reject that is being indexed */
typedef struct Reading
{
	TupleDesc columns;
	Jsonb *event;
	Bitmapset *shape;
	bool failed;
} Reading;

static uint64
digest_of(Jsonb *json, int shape)
{
	const char *text = JsonbToCString(NULL, &json->root, 0);

	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), shape);
}

/* A row as JSON, with nulls in the columns that a shape lacks */
static Jsonb *
row_as_json(TupleDesc columns, Datum *values, const bool *nulls, const Bitmapset *shape)
{
	bool *hidden = palloc(columns->natts * sizeof(bool));

	for (int i = 0; i < columns->natts; i++)
		hidden[i] = nulls[i] || !bms_is_member(i, shape);
	return DatumGetJsonbP(
		reject_as_json(HeapTupleGetDatum(heap_form_tuple(columns, values, hidden))));
}

/* The columns that an event's JSON has.  One that stands as text has them all. */
static Bitmapset *
shape_of(TupleDesc columns, Jsonb *event)
{
	Bitmapset *shape = NULL;

	for (int i = 0; i < columns->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(columns, i)->attname);

		if (!JB_ROOT_IS_OBJECT(event) ||
			getKeyJsonValueFromContainer(&event->root, name, (int) strlen(name), NULL) != NULL)
			shape = bms_add_member(shape, i);
	}
	return shape;
}

/* Replace reading->event with what this session would make of the same values. */
static void
normalize(void *arg, int row)
{
	Reading *reading = arg;
	TupleDesc columns = reading->columns;
	Datum *values = palloc0(columns->natts * sizeof(Datum));
	bool *nulls = memset(palloc(columns->natts * sizeof(bool)), true, columns->natts);
	HeapTupleData tuple;
	FmgrInfo function;

	fmgr_info(F_JSONB_POPULATE_RECORD, &function);
	fmgr_info_set_expr(
		(Node *) makeFuncExpr(F_JSONB_POPULATE_RECORD, columns->tdtypeid,
							  list_make2(makeNullConst(columns->tdtypeid, -1, InvalidOid),
										 makeNullConst(JSONBOID, -1, InvalidOid)),
							  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
		&function);
	tuple.t_data = DatumGetHeapTupleHeader(
		FunctionCall2(&function, HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)),
					  JsonbPGetDatum(reading->event)));
	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	heap_deform_tuple(&tuple, columns, values, nulls);
	reading->event = row_as_json(columns, values, nulls, reading->shape);
}

/* The reject is of some other row, whose columns only have the names of the stream's. */
static void
is_no_event(void *arg, int row, const ErrorData *error)
{
	((Reading *) arg)->failed = true;
}

static void
add_reject(RejectIndex *index, const TableScan *scan)
{
	Reading reading = {index->columns, DatumGetJsonbP(scan->values[REJECT_EVENT])};
	MemoryContext caller;
	int shape = 0;
	int64 *key;
	uint64 digest;
	Quote *quote;
	bool found;

	if ((reading.shape = shape_of(index->columns, reading.event)) == NULL)
		return;
	if (JB_ROOT_IS_OBJECT(reading.event))
		attempt_rows(1, normalize, is_no_event, &reading);
	if (reading.failed)
		return;
	while (shape < list_length(index->shapes) &&
		   !bms_equal(list_nth(index->shapes, shape), reading.shape))
		shape++;
	digest = digest_of(reading.event, shape);

	caller = MemoryContextSwitchTo(index->context);
	if (shape == list_length(index->shapes))
		index->shapes = lappend(index->shapes, bms_copy(reading.shape));
	key = palloc(2 * sizeof(int64));
	key[0] = tables_scan_int(scan, REJECT_VIEW);
	key[1] = tables_scan_int(scan, REJECT_NUMBER);
	quote = hash_search(index->quotes, &digest, HASH_ENTER, &found);
	quote->rejects = lappend(found ? quote->rejects : NIL, key);
	MemoryContextSwitchTo(caller);
}

static void
add_reader(RejectIndex *index, int64 reader)
{
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream reject", ALLOCSET_DEFAULT_SIZES);
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REJECT, SnapshotSelf);
	tables_scan_seek(&scan, 1, &reader, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);

		if (!scan.nulls[REJECT_EVENT])
			add_reject(index, &scan);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
	}
	tables_scan_end(&scan);
	MemoryContextDelete(garbage);
}

/* Replace the error's message in a scan's current row.  The scan may come to the new row too. */
static void
erase_message(TableScan *scan, TableId table, int column)
{
	int ncolumns = RelationGetNumberOfAttributes(scan->table);
	Datum *values;

	if (scan->nulls[column] ||
		strcmp(TextDatumGetCString(scan->values[column]), ERASED_MESSAGE) == 0)
		return;
	values = memcpy(palloc(ncolumns * sizeof(Datum)), scan->values, ncolumns * sizeof(Datum));
	values[column] = CStringGetTextDatum(ERASED_MESSAGE);
	tables_scan_delete(scan);
	tables_insert(table, values, scan->nulls);
	pfree(values);
}

/* Each lane's row keeps its step, by which a run that is waiting for our lock will replace it. */
static void
erase_last_error(int64 trigger)
{
	TableScan scan;

	tables_scan_begin(&scan, TABLE_FIRING, SnapshotSelf);
	tables_scan_seek(&scan, 1, &trigger, BTEqualStrategyNumber, BackwardScanDirection);
	while (tables_scan_next(&scan))
		erase_message(&scan, TABLE_FIRING, FIRING_LAST_ERROR);
	tables_scan_end(&scan);
}

/*
 * Keep a trigger that rejects events, or has an error, from running until we commit, as the views
 * are kept.  Returns whether it is held.
 */
static bool
hold_trigger(const TriggerEntry *trigger)
{
	LockRelationOid(trigger->definition, AccessShareLock);
	if ((trigger = triggers_find_id(trigger->id, SnapshotSelf)) == NULL ||
		(trigger->progress.last_error == NULL &&
		 triggerdef_read(trigger->definition)->options.stop_on_error))
		return false;
	LockRelationOid(trigger->definition, ShareLock);
	return true;
}

/*
 * Index the rejects of a stream's readers, and erase its triggers' last errors.  Its views are
 * locked.  Returns NULL if there are no rejects.
 */
RejectIndex *
erase_index_rejects(Relation stream)
{
	HASHCTL sizes = {
		.keysize = sizeof(uint64), .entrysize = sizeof(Quote), .hcxt = CurrentMemoryContext};
	HASHCTL call_sizes = {
		.keysize = 2 * sizeof(int64), .entrysize = 2 * sizeof(int64), .hcxt = CurrentMemoryContext};
	RejectIndex *index = palloc(sizeof(RejectIndex));
	int64 source = streamdef_get(stream)->id;
	ListCell *cell;

	*index = (RejectIndex){
		RelationGetDescr(stream), NIL,
		hash_create("stream rejects", 64, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		hash_create("stream calls", 64, &call_sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		CurrentMemoryContext};
	foreach(cell, inputs_of_source(source))
		add_reader(index, ((const Input *) lfirst(cell))->view);
	foreach(cell, triggers_list(SnapshotSelf))
	{
		const TriggerEntry *trigger = lfirst(cell);

		if (trigger->source != source)
			continue;
		if (hold_trigger(trigger))
			erase_last_error(trigger->id);
		add_reader(index, trigger->id);
	}
	return index->shapes != NIL ? index : NULL;
}

/* Retention may be deleting the same reject, on behalf of another of its view's streams. */
static void
delete_reject(const RejectIndex *index, const int64 *key)
{
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REJECT, SnapshotSelf);
	LockRelationOid(RelationGetRelid(scan.table), RowExclusiveLock);
	tables_scan_seek(&scan, 2, key, BTEqualStrategyNumber, ForwardScanDirection);
	if (tables_scan_next(&scan))
	{
		if (!scan.nulls[REJECT_CALL])
			hash_search(index->calls, (int64[]){key[0], tables_scan_int(&scan, REJECT_CALL)},
						HASH_ENTER, NULL);
		(void) table_tuple_delete(scan.table, &scan.slot->tts_tid, GetCurrentCommandId(true),
								  scan.snapshot, InvalidSnapshot, true, &(TM_FailureData){0},
								  false);
	}
	tables_scan_end(&scan);
}

/* Delete the rejects that quote an event, all of whose attributes are valid. */
void
erase_rejects_of(const RejectIndex *index, const TupleTableSlot *event)
{
	ListCell *shape;
	ListCell *cell;

	foreach(shape, index->shapes)
	{
		uint64 digest = digest_of(
			row_as_json(index->columns, event->tts_values, event->tts_isnull, lfirst(shape)),
			foreach_current_index(shape));
		const Quote *quote = hash_search(index->quotes, &digest, HASH_REMOVE, NULL);

		foreach(cell, quote != NULL ? quote->rejects : NIL)
			delete_reject(index, lfirst(cell));
	}
}

/* After the last erase_rejects_of().  A call's rejects are numbered on from the call's number. */
void
erase_messages_of_calls(const RejectIndex *index)
{
	HASH_SEQ_STATUS calls;
	const int64 *call;

	hash_seq_init(&calls, index->calls);
	while ((call = hash_seq_search(&calls)) != NULL)
	{
		TableScan scan;

		tables_scan_begin(&scan, TABLE_REJECT, SnapshotSelf);
		tables_scan_seek(&scan, 2, call, BTGreaterEqualStrategyNumber, ForwardScanDirection);
		while (tables_scan_next(&scan) && tables_scan_int(&scan, REJECT_CALL) == call[1])
			erase_message(&scan, TABLE_REJECT, REJECT_MESSAGE);
		tables_scan_end(&scan);
	}
}
