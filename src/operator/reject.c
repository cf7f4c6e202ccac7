/*
 * reject.c
 *	  Recording what a view could not count, in stream.rejects.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "operator/attempt.h"
#include "operator/reject.h"

typedef struct Conversion
{
	Oid type;
	Datum value;
	Datum json;
} Conversion;

static void
convert(void *arg, int row)
{
	Conversion *conversion = arg;
	FmgrInfo function;

	fmgr_info(F_TO_JSONB, &function);
	fmgr_info_set_expr(
		(Node *) makeFuncExpr(F_TO_JSONB, JSONBOID,
							  list_make1(makeNullConst(conversion->type, -1, InvalidOid)),
							  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
		&function);
	conversion->json = FunctionCall1(&function, conversion->value);
}

/* jsonb cannot hold every value; the row's text form then stands for it. */
static void
convert_as_text(void *arg, int row, const ErrorData *error)
{
	Conversion *conversion = arg;

	conversion->value = CStringGetTextDatum(OidOutputFunctionCall(F_RECORD_OUT, conversion->value));
	conversion->type = TEXTOID;
	convert(conversion, row);
}

static void
write_reject(Runtime *runtime, TupleDesc columns, Datum *row, bool *row_nulls,
			 const ErrorData *error)
{
	Conversion event = {.type = RECORDOID};
	Datum values[REJECT_COLUMNS];
	bool nulls[REJECT_COLUMNS] = {[REJECT_SQLSTATE] = error == NULL};

	event.value = HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), row, row_nulls));
	attempt_rows(NULL, 1, convert, convert_as_text, &event);

	values[REJECT_VIEW] = Int64GetDatum(runtime->view);
	values[REJECT_NUMBER] = Int64GetDatum(++runtime->tally->rejects);
	values[REJECT_SOURCE] = Int64GetDatum(runtime->plan->stream->id);
	values[REJECT_REJECTED_AT] = TimestampTzGetDatum(GetCurrentTimestamp());
	values[REJECT_REASON] = CStringGetTextDatum(error != NULL ? "error" : "late");
	values[REJECT_EVENT] = event.json;
	values[REJECT_SQLSTATE] =
		CStringGetTextDatum(error != NULL ? unpack_sql_state(error->sqlerrcode) : "");
	values[REJECT_MESSAGE] =
		CStringGetTextDatum(error != NULL ? error->message
										  : psprintf("no window takes the event at clock %s",
													 timestamptz_to_str(runtime->instant)));
	tables_insert(TABLE_REJECT, values, nulls);
}

static void
write_event(Runtime *runtime, const Event *event, const ErrorData *error)
{
	const StreamDef *stream = runtime->plan->stream;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream reject", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Datum *values = palloc(stream->columns->natts * sizeof(Datum));
	bool *nulls = palloc(stream->columns->natts * sizeof(bool));
	ByteReader row = event_row(event);

	row_decode(stream->codec, &row, values, nulls);
	write_reject(runtime, stream->columns, values, nulls, error);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
reject_late(Runtime *runtime, const Event *event)
{
	runtime->tally->late++;
	write_event(runtime, event, NULL);
}

/* An event that fails in several windows of a HOP is reported once. */
static void
reject_event(Runtime *runtime, Event *event, const ErrorData *error)
{
	if (runtime->replaying || event->rejected)
		return;
	event->rejected = true;
	runtime->tally->failed++;
	write_event(runtime, event, error);
}

/* A group has no output row.  Its events have counted, so none has failed. */
void
reject_group(Runtime *runtime, TupleDesc columns, Datum *values, bool *nulls,
			 const ErrorData *error)
{
	if (!runtime->replaying)
		write_reject(runtime, columns, values, nulls, error);
}

/* A row that fails as it leaves has failed as it came, and was reported then. */
void
reject_row(Runtime *runtime, TupleDesc columns, const Batch *batch, int row, const ErrorData *error)
{
	Datum *values;
	bool *nulls;

	if (batch->weights[row] < 0)
		return;
	if (batch->events != NULL)
	{
		reject_event(runtime, batch->events[row], error);
		return;
	}
	values = palloc(columns->natts * sizeof(Datum));
	nulls = palloc(columns->natts * sizeof(bool));
	batch_get_row(batch, row, columns->natts, values, nulls);
	reject_group(runtime, columns, values, nulls, error);
}

/* Delete a view's old rejects; return the time of the oldest left, or TIME_MAX. */
TimestampTz
reject_trim(int64 view, TimestampTz through)
{
	TimestampTz oldest = TIME_MAX;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REJECT, GetActiveSnapshot());
	tables_scan_seek(&scan, 1, &view, BTEqualStrategyNumber, ForwardScanDirection);
	while (oldest == TIME_MAX && tables_scan_next(&scan))
	{
		if (tables_scan_int(&scan, REJECT_REJECTED_AT) <= through)
			tables_scan_delete(&scan);
		else
			oldest = tables_scan_int(&scan, REJECT_REJECTED_AT);
	}
	tables_scan_end(&scan);
	return oldest;
}
