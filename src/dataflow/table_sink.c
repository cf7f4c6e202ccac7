/*
 * table_sink.c
 *	  The Sink that writes to the extension's tables, in the step's own transaction.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "dataflow/table_sink.h"
#include "storage/tables.h"

typedef struct TableSink
{
	Sink base;
	Dataflow *dataflow;
} TableSink;

static int64
view_of(const Sink *sink)
{
	return ((const TableSink *) sink)->dataflow->view;
}

static ItemPointerData
put_chunk(Sink *sink, int64 run, int64 position, Datum chunk)
{
	Assert(!IsSubTransaction());
	return tables_insert(
		TABLE_CHUNK,
		(Datum[]){Int64GetDatum(view_of(sink)), Int64GetDatum(run), Int64GetDatum(position), chunk},
		(bool[CHUNK_COLUMNS]){0});
}

static bool
drop_chunks(Sink *sink, int64 run, int64 *position, int64 *budget)
{
	TableScan scan;
	bool more;

	Assert(!IsSubTransaction());

	/* A row cannot be deleted by the command that inserted it. */
	CommandCounterIncrement();
	tables_scan_begin(&scan, TABLE_CHUNK, SnapshotSelf);
	tables_scan_seek(&scan, 3, (int64[]){view_of(sink), run, *position},
					 BTGreaterEqualStrategyNumber, ForwardScanDirection);
	while ((more = tables_scan_next(&scan)) && *budget > 0)
	{
		*position = tables_scan_int(&scan, CHUNK_POSITION) + 1;
		*budget -= (int64) toast_raw_datum_size(scan.values[CHUNK_DATA]);
		tables_scan_delete(&scan);
	}
	tables_scan_end(&scan);
	return !more;
}

/* A shared dataflow belongs to no view, so each of its members gets a copy of the reject. */
static void
put_reject(Sink *sink, const Reject *reject)
{
	Dataflow *dataflow = ((TableSink *) sink)->dataflow;
	bool late = reject->sqlstate == NULL;
	Datum values[REJECT_COLUMNS] = {[REJECT_SOURCE] = Int64GetDatum(reject->source),
									[REJECT_ORDINAL] = Int64GetDatum(reject->at.ordinal),
									[REJECT_EVENT_TIME] = TimestampTzGetDatum(reject->at.time)};
	bool nulls[REJECT_COLUMNS] = {
		[REJECT_SQLSTATE] = late, [REJECT_CALL] = true, [REJECT_DATA] = true};
	ListCell *cell;

	Assert(!IsSubTransaction());
	nulls[REJECT_SOURCE] = nulls[REJECT_ORDINAL] = nulls[REJECT_EVENT_TIME] = reject->source == 0;
	values[REJECT_EVENT] = reject->event;
	values[REJECT_REJECTED_AT] = TimestampTzGetDatum(GetCurrentTimestamp());
	values[REJECT_REASON] = CStringGetTextDatum(late ? "late" : "error");
	values[REJECT_SQLSTATE] = late ? (Datum) 0 : CStringGetTextDatum(reject->sqlstate);
	values[REJECT_MESSAGE] = CStringGetTextDatum(reject->message);
	foreach(cell, dataflow->members != NIL ? dataflow->members : list_make1(dataflow))
	{
		const Dataflow *member = lfirst(cell);

		*(late ? &member->tally->late : &member->tally->failed) += reject->counts;
		values[REJECT_VIEW] = Int64GetDatum(member->view);
		values[REJECT_NUMBER] = Int64GetDatum(++member->tally->rejects);
		tables_insert(TABLE_REJECT, values, nulls);
	}
}

Sink *
table_sink_create(Dataflow *dataflow)
{
	static const SinkMethods methods = {
		.put_chunk = put_chunk, .drop_chunks = drop_chunks, .put_reject = put_reject};
	TableSink *self = MemoryContextAlloc(dataflow->context, sizeof(TableSink));

	*self = (TableSink){{&methods}, dataflow};
	return &self->base;
}
