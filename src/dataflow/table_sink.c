/*
 * table_sink.c
 *	  The Sink that writes to the extension's tables, in the step's own transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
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

static void
put_chunk(Sink *sink, int state, TimestampTz section, int64 number, Datum chunk)
{
	Assert(!IsSubTransaction());
	tables_insert(TABLE_STATE,
				  (Datum[]){Int64GetDatum(view_of(sink)), Int64GetDatum(state),
							TimestampTzGetDatum(section), Int64GetDatum(number), chunk},
				  (bool[STATE_COLUMNS]){0});
}

static void
drop_chunks(Sink *sink, int state, TimestampTz section, int64 through)
{
	tables_delete(TABLE_STATE, 4, (int64[]){view_of(sink), state, section, through},
				  BTLessEqualStrategyNumber);
}

static void
drop_sections(Sink *sink, int state, TimestampTz through)
{
	tables_delete(TABLE_STATE, 3, (int64[]){view_of(sink), state, through},
				  BTLessEqualStrategyNumber);
}

/* A shared dataflow belongs to no view, so each of its members gets a copy of the reject. */
static void
put_reject(Sink *sink, const Reject *reject)
{
	Dataflow *dataflow = ((TableSink *) sink)->dataflow;
	bool late = reject->sqlstate == NULL;
	Datum values[REJECT_COLUMNS];
	bool nulls[REJECT_COLUMNS] = {[REJECT_SQLSTATE] = late};
	ListCell *cell;

	Assert(!IsSubTransaction());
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
	static const SinkMethods methods = {.put_chunk = put_chunk,
										.drop_chunks = drop_chunks,
										.drop_sections = drop_sections,
										.put_reject = put_reject};
	TableSink *self = MemoryContextAlloc(dataflow->context, sizeof(TableSink));

	*self = (TableSink){{&methods, TABLE_CHUNK_SIZE}, dataflow};
	return &self->base;
}
