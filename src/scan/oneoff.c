/*
 * oneoff.c
 *	  A window's contents, for a one-time query.
 *
 * The last cut in the query's snapshot fixes the clock and which events have
 * arrived, so the answer is the same whether it comes from the synopsis or,
 * where shared memory lacks part of it, from the log.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/arrival.h"
#include "log/clock.h"
#include "log/conflict.h"
#include "log/edition.h"
#include "log/read.h"
#include "scan/oneoff.h"
#include "synopsis/pool.h"
#include "synopsis/sort.h"

PG_FUNCTION_INFO_V1(scan_window_function);

struct WindowRead
{
	MemoryContext context;
	const StreamDef *stream;
	Datum *values; /* a row of the stream as it is now, */
	bool *nulls;
	int nknown; /* of whose columns the query knows so many */
	WindowRequest request;
	int64 surplus; /* events to skip, being too old for a row window */

	List *pages; /* from the synopsis */
	int next_page;
	const char *place;
	const char *page_end;

	EventSort *sort; /* from the log */
	Event *events;
	int nevents;
	int next_event;
};

/* The stream whose row type stream.window() was given */
Oid
oneoff_stream_of(Oid rowtype)
{
	Oid relid = get_typ_typrelid(rowtype);

	if (!OidIsValid(relid) || !streamdef_is_stream(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a stream", format_type_be(rowtype)),
				errhint("Name the stream as in stream.window(NULL::trades, interval '5 min')."));
	return relid;
}

/* A time from which the log has enough events for a row window, unless some are deleted */
static TimestampTz
find_enough_rows(const WindowRead *read, Snapshot snapshot)
{
	CutReader *cuts = cut_reader_begin_backward(read->stream->id, snapshot);
	const LogTransaction *transaction;
	TimestampTz from = TIME_MAX;
	int64 rows = 0;

	while (rows < read->request.rows && (transaction = cut_reader_previous(cuts, TIME_MIN)) != NULL)
		if (transaction->events > 0 && transaction->max_time <= read->request.clock)
		{
			rows += transaction->events;
			from = Min(from, transaction->min_time);
		}
	cut_reader_end(cuts);
	return rows < read->request.rows ? TIME_MIN : from;
}

/* Put the events from a time on in read->sort, and return their number. */
static int64
sort_events(WindowRead *read, Snapshot snapshot, TimestampTz from)
{
	const WindowRequest *request = &read->request;
	int64 source = read->stream->id;
	CutReader *cuts = cut_reader_begin(source, snapshot, cut_before_time(source, snapshot, from));
	LogReader *reader = log_reader_begin(read->stream, snapshot);
	const LogTransaction *transaction;
	int64 rows = 0;

	read->sort = event_sort_begin(work_mem);
	while ((transaction = cut_reader_next(cuts)) != NULL)
	{
		Event *events;
		int count;

		log_reader_seek(reader, transaction, from, request->clock);
		while ((count = log_reader_next(reader, &events)) > 0)
		{
			for (int i = 0; i < count; i++)
				event_sort_put(read->sort, &events[i]);
			rows += count;
		}
	}
	log_reader_end(reader);
	cut_reader_end(cuts);
	return rows;
}

static void
read_from_log(WindowRead *read, Snapshot snapshot)
{
	const WindowRequest *request = &read->request;
	TimestampTz from = request->rows < 0 ? request->after.time : find_enough_rows(read, snapshot);
	int64 rows = sort_events(read, snapshot, from);

	if (rows < request->rows && from != TIME_MIN)
	{
		event_sort_end(read->sort);
		rows = sort_events(read, snapshot, TIME_MIN);
	}
	event_sort_perform(read->sort);
	read->surplus = request->rows < 0 ? 0 : Max(rows - request->rows, 0);
}

static WindowRequest
make_request(const StreamDef *stream, Oid size_type, NullableDatum size, Snapshot snapshot)
{
	LogTotals totals = cut_totals(stream->id, snapshot);
	TimestampTz now = arrival_now(snapshot, GetCurrentStatementStartTimestamp());
	ClockRules rules = {.runs_on = size_type == INTERVALOID, .runs_ahead = true};
	WindowRequest request = {
		.next_event = totals.events, .clock = now, .after = POSITION_MIN, .rows = -1};

	if (size.isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("window size must not be null"));
	if (streamdef_has_event_time(stream))
		request.clock = clock_read(rules, stream, &totals, (WallClock){now});

	if (size_type == INTERVALOID)
		request.after = position_after(
			time_add(request.clock,
					 -duration_of_window(DatumGetIntervalP(size.value), "window size", NULL)));
	else if ((request.rows = DatumGetInt64(size.value)) <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("window size must be greater than zero"));
	return request;
}

/* The size is an interval or a bigint. */
WindowRead *
oneoff_begin(Oid relid, TupleDesc known, Oid size_type, NullableDatum size, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream window", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	WindowRead *read = palloc0(sizeof(WindowRead));
	Relation rel;

	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(relid));
	rel = relation_open(relid, AccessShareLock);
	read->context = context;
	read->stream = streamdef_get(rel);
	read->stream = streamdef_in_edition(read->stream, edition_current(read->stream->id, snapshot));
	relation_close(rel, NoLock);
	streamdef_check_row_type(read->stream, known);
	read->values = palloc(read->stream->table_natts * sizeof(Datum));
	read->nulls = palloc(read->stream->table_natts * sizeof(bool));
	read->nknown = known->natts;

	conflict_note_read(read->stream, snapshot);
	read->request = make_request(read->stream, size_type, size, snapshot);
	if (!pool_copy_window(read->stream, &read->request, &read->pages, &read->surplus))
		read_from_log(read, snapshot);
	MemoryContextSwitchTo(caller);
	return read;
}

bool
oneoff_uses_synopsis(const WindowRead *read)
{
	return read->sort == NULL;
}

static bool
next_candidate(WindowRead *read, Event *event)
{
	if (read->sort != NULL)
	{
		if (read->next_event == read->nevents)
		{
			read->next_event = 0;
			if ((read->nevents = event_sort_next(read->sort, &read->events)) == 0)
				return false;
		}
		*event = read->events[read->next_event++];
		return true;
	}

	if (read->place == read->page_end)
	{
		const StringInfoData *page;

		if (read->next_page == list_length(read->pages))
			return false;
		page = list_nth(read->pages, read->next_page++);
		read->place = page->data;
		read->page_end = page->data + page->len;
	}
	read->place = page_get_event(read->place, event);
	return true;
}

/* Fetch the next event, in time order, as a row of the stream's table. */
bool
oneoff_next(WindowRead *read, Datum *values, bool *nulls)
{
	Event event;

	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!next_candidate(read, &event))
			return false;
	} while (!window_request_covers(&read->request, &event) || read->surplus-- > 0);

	streamdef_decode(read->stream, event_row(&event), NULL, read->values, read->nulls);
	memcpy(values, read->values, read->nknown * sizeof(Datum));
	memcpy(nulls, read->nulls, read->nknown * sizeof(bool));
	return true;
}

void
oneoff_end(WindowRead *read)
{
	if (read->sort != NULL)
		event_sort_end(read->sort);
	MemoryContextDelete(read->context);
}

/* stream.window(), in the places where window_scan.c does not replace it */
Datum
scan_window_function(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid relid = oneoff_stream_of(get_fn_expr_argtype(fcinfo->flinfo, 0));
	MemoryContext row_context;
	MemoryContext caller;
	WindowRead *read;
	Datum *values;
	bool *nulls;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	read = oneoff_begin(relid, result->setDesc, get_fn_expr_argtype(fcinfo->flinfo, 1),
						fcinfo->args[1], GetActiveSnapshot());
	values = palloc(result->setDesc->natts * sizeof(Datum));
	nulls = palloc(result->setDesc->natts * sizeof(bool));
	row_context = AllocSetContextCreate(read->context, "stream window row", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(row_context);
	while (oneoff_next(read, values, nulls))
	{
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(caller);
	oneoff_end(read);
	return (Datum) 0;
}
