/*
 * rejects.c
 *	  Removing deleted events from stream.rejects.
 *
 * A reject's event is compared with the deleted ones by value.  Where it can be had, that comes
 * from the reject's own bytes or from the log, which follow the columns through renames and drops.
 * Otherwise there is only JSON, which the reader made under its own settings and with the columns
 * of that time.  That is turned into a row of the stream and back, and compared in the columns
 * that it has.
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
#include "log/cursor.h"
#include "storage/inputs.h"
#include "storage/triggers.h"

#define ERASED_MESSAGE "the message was removed, since it may have quoted a deleted event"

struct RejectIndex
{
	const StreamDef *stream;
	TupleDesc columns;
	List *logged; /* RejectIds whose events are yet to be read from the log */
	List *shapes; /* Bitmapsets: each set of columns, from 0, that some reject has */
	HTAB *quotes;
	HTAB *calls; /* the trigger and the number of each call that has lost a reject */
	MemoryContext context;
};

typedef struct RejectId
{
	int64 key[2];
	int64 ordinal; /* of its event, where known */
} RejectId;

/* The rejects that quote the same values */
typedef struct Quote
{
	uint64 digest;
	List *rejects; /* RejectIds */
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
add_quote(RejectIndex *index, RejectId *reject, Jsonb *event, const Bitmapset *columns)
{
	MemoryContext caller;
	int shape = 0;
	uint64 digest;
	Quote *quote;
	bool found;

	while (shape < list_length(index->shapes) &&
		   !bms_equal(list_nth(index->shapes, shape), columns))
		shape++;
	digest = digest_of(event, shape);

	caller = MemoryContextSwitchTo(index->context);
	if (shape == list_length(index->shapes))
		index->shapes = lappend(index->shapes, bms_copy(columns));
	quote = hash_search(index->quotes, &digest, HASH_ENTER, &found);
	quote->rejects = lappend(found ? quote->rejects : NIL, reject);
	MemoryContextSwitchTo(caller);
}

/* The row is in the stream's present layout. */
static void
add_row(RejectIndex *index, RejectId *reject, ByteReader row)
{
	int ncolumns = index->columns->natts;
	Bitmapset *all = bms_add_range(NULL, 0, ncolumns - 1);
	Datum *values = palloc(ncolumns * sizeof(Datum));
	bool *nulls = palloc(ncolumns * sizeof(bool));

	streamdef_decode(index->stream, row, NULL, values, nulls);
	add_quote(index, reject, row_as_json(index->columns, values, nulls, all), all);
}

static void
add_json(RejectIndex *index, RejectId *reject, Jsonb *event)
{
	Reading reading = {index->columns, event, shape_of(index->columns, event)};

	if (reading.shape == NULL)
		return;
	if (JB_ROOT_IS_OBJECT(event))
		attempt_rows(1, normalize, is_no_event, &reading);
	if (!reading.failed)
		add_quote(index, reject, reading.event, reading.shape);
}

static void
add_reject(RejectIndex *index, const TableScan *scan, int64 first_retained)
{
	RejectId *reject = MemoryContextAlloc(index->context, sizeof(RejectId));

	*reject = (RejectId){{tables_scan_int(scan, REJECT_VIEW), tables_scan_int(scan, REJECT_NUMBER)},
						 tables_scan_int(scan, REJECT_ORDINAL)};
	if (!scan->nulls[REJECT_DATA])
		add_row(index, reject,
				log_read_lone_row(index->stream, bytes_open(scan->values[REJECT_DATA])));
	else if (!scan->nulls[REJECT_ORDINAL] && reject->ordinal >= first_retained &&
			 tables_scan_int(scan, REJECT_SOURCE) == index->stream->id)
	{
		MemoryContext caller = MemoryContextSwitchTo(index->context);

		index->logged = lappend(index->logged, reject);
		MemoryContextSwitchTo(caller);
	}
	else
		add_json(index, reject, DatumGetJsonbP(scan->values[REJECT_EVENT]));
}

static int
by_ordinal(const ListCell *left, const ListCell *right)
{
	const RejectId *a = lfirst(left);
	const RejectId *b = lfirst(right);

	return (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

/* Add the rejects in index->logged, in one pass over the stream's cuts. */
static void
add_logged(RejectIndex *index)
{
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream reject", ALLOCSET_DEFAULT_SIZES);
	LogCursor *cursor = log_cursor_begin(index->stream, SnapshotSelf, PLACE_START, TIME_MAX);
	ListCell *cell;

	list_sort(index->logged, by_ordinal);
	foreach(cell, index->logged)
	{
		RejectId *reject = lfirst(cell);
		const Event *event = log_cursor_find(cursor, reject->ordinal);
		MemoryContext caller = MemoryContextSwitchTo(garbage);

		if (event != NULL)
			add_row(index, reject, event_row(event));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
	}
	log_cursor_end(cursor);
	MemoryContextDelete(garbage);
}

static void
add_reader(RejectIndex *index, int64 reader, int64 first_retained)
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
			add_reject(index, &scan, first_retained);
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
	int64 first_retained = cut_trimmed(source, SnapshotSelf).events;
	ListCell *cell;

	*index = (RejectIndex){
		streamdef_get(stream),
		RelationGetDescr(stream),
		NIL,
		NIL,
		hash_create("stream rejects", 64, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		hash_create("stream calls", 64, &call_sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		CurrentMemoryContext};
	foreach(cell, inputs_of_source(source))
		add_reader(index, ((const Input *) lfirst(cell))->view, first_retained);
	foreach(cell, triggers_list(SnapshotSelf))
	{
		const TriggerEntry *trigger = lfirst(cell);

		if (trigger->source != source)
			continue;
		if (hold_trigger(trigger))
			erase_last_error(trigger->id);
		add_reader(index, trigger->id, first_retained);
	}
	add_logged(index);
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
			delete_reject(index, ((const RejectId *) lfirst(cell))->key);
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
