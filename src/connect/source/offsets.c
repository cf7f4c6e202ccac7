/*
 * offsets.c
 *	  Where a source is in each partition, in stream_connect.source and source_offset.
 *
 * The offsets are written in the transaction that inserts the messages before them.  Nothing is
 * ever committed to Kafka.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "connect/catalog.h"
#include "connect/source/offsets.h"
#include "timeline.h"

static List *
run_for(CatalogQuery *query, Oid id)
{
	return catalog_run(query, (Datum[]){ObjectIdGetDatum(id)}, NULL);
}

void
offsets_forget(Oid id)
{
	static CatalogQuery query = {
		"WITH gone AS (DELETE FROM stream_connect.source WHERE connector = $1)"
		" DELETE FROM stream_connect.source_offset WHERE connector = $1",
		{REGCLASSOID}};

	run_for(&query, id);
}

/* Have the source begin anew at a time, or with TIME_MIN at the earliest messages. */
void
offsets_reset(Oid id, TimestampTz start)
{
	static CatalogQuery query = {"INSERT INTO stream_connect.source VALUES ($1, $2, false, false)",
								 {REGCLASSOID, TIMESTAMPTZOID}};

	offsets_forget(id);
	catalog_run(&query, (Datum[]){ObjectIdGetDatum(id), TimestampTzGetDatum(start)}, NULL);
}

/* A source has no row if only its definition was restored.  It then starts as a new one does. */
TimestampTz
offsets_start(const Connector *connector, const SourceOptions *options)
{
	static CatalogQuery query = {"SELECT start FROM stream_connect.source WHERE connector = $1",
								 {REGCLASSOID}};
	const List *rows = run_for(&query, connector->id);
	TimestampTz start;

	if (rows != NIL)
		return DatumGetTimestampTz(((CatalogRow *) linitial(rows))->values[0]);
	start = source_options_start(options);
	offsets_reset(connector->id, start);
	return start;
}

void
offsets_note_gap(Oid id)
{
	static CatalogQuery query = {
		"UPDATE stream_connect.source SET has_gap = true WHERE connector = $1", {REGCLASSOID}};

	run_for(&query, id);
}

/* If the source has failed at a gap, let its next worker skip that. */
void
offsets_accept_gap(Oid id)
{
	static CatalogQuery query = {
		"UPDATE stream_connect.source SET skips_gap = true, has_gap = false"
		" WHERE connector = $1 AND has_gap",
		{REGCLASSOID}};

	run_for(&query, id);
}

/* Leave is for one worker, and for the gap that was last shown. */
static bool
take_leave_to_skip(Oid id)
{
	static CatalogQuery query = {
		"UPDATE stream_connect.source s SET has_gap = false, skips_gap = false"
		" FROM stream_connect.source was WHERE s.connector = $1 AND was.connector = $1"
		" AND (was.has_gap OR was.skips_gap) RETURNING was.skips_gap",
		{REGCLASSOID}};
	const List *rows = run_for(&query, id);

	return rows != NIL && DatumGetBool(((CatalogRow *) linitial(rows))->values[0]);
}

/*
 * Begin to read the surveyed partitions that the inbox lacks.  "start" applies only to a source
 * that has no offsets at all: a partition that it meets later is read from its beginning.
 */
void
offsets_place(Oid id, Inbox *inbox, const Survey *survey)
{
	static CatalogQuery query = {"SELECT partition, next_offset FROM stream_connect.source_offset"
								 " WHERE connector = $1 ORDER BY partition",
								 {REGCLASSOID}};
	const List *rows = run_for(&query, id);
	bool skips = take_leave_to_skip(id);
	int position = 0;

	for (const Extent *extent = survey->extents; extent < survey->extents + survey->nextents;
		 extent++)
	{
		int64 next = rows == NIL ? extent->start : extent->first;

		for (; position < list_length(rows); position++)
		{
			const CatalogRow *row = list_nth(rows, position);

			if (DatumGetInt32(row->values[0]) > extent->partition)
				break;
			if (DatumGetInt32(row->values[0]) == extent->partition)
				next = DatumGetInt64(row->values[1]);
		}
		if (skips && (next < extent->first || next > extent->end))
			next = extent->first;
		if (inbox_find(inbox, extent->partition) == NULL)
			inbox_add(inbox, extent->partition, next)->end = extent->end;
	}
	offsets_store(id, inbox);
}

static bool
has_moved(const Partition *partition)
{
	return partition->stored_next != inbox_next_offset(partition) ||
		   partition->stored_end != inbox_end_offset(partition);
}

bool
offsets_have_moved(const Inbox *inbox)
{
	ListCell *cell;

	foreach(cell, inbox->partitions)
		if (has_moved(lfirst(cell)))
			return true;
	return false;
}

static ArrayBuildState *
append(ArrayBuildState *array, Datum value, Oid type)
{
	return accumArrayResult(array, value, false, type, CurrentMemoryContext);
}

/* A next message that has not been fetched has waited since we first knew of it, at least. */
void
offsets_store(Oid id, const Inbox *inbox)
{
	static CatalogQuery query = {
		"INSERT INTO stream_connect.source_offset AS stored"
		" SELECT $1, p, n, e, CASE WHEN n < e THEN coalesce(nullif(t, '-infinity'), now()) END"
		" FROM ROWS FROM (unnest($2), unnest($3), unnest($4), unnest($5)) AS given (p, n, e, t)"
		" ON CONFLICT (connector, partition) DO UPDATE"
		" SET next_offset = excluded.next_offset, end_offset = excluded.end_offset,"
		" waiting_since = CASE WHEN stored.next_offset = excluded.next_offset"
		" AND stored.waiting_since < excluded.waiting_since"
		" THEN stored.waiting_since ELSE excluded.waiting_since END",
		{REGCLASSOID, INT4ARRAYOID, INT8ARRAYOID, INT8ARRAYOID, TIMESTAMPTZARRAYOID}};
	ArrayBuildState *arrays[4] = {0};
	Datum arguments[1 + lengthof(arrays)] = {ObjectIdGetDatum(id)};
	ListCell *cell;

	foreach(cell, inbox->partitions)
	{
		Partition *partition = lfirst(cell);
		TimestampTz time = partition->first != NULL ? partition->first->time : TIME_MIN;

		if (!has_moved(partition))
			continue;
		partition->stored_next = inbox_next_offset(partition);
		partition->stored_end = inbox_end_offset(partition);
		arrays[0] = append(arrays[0], Int32GetDatum(partition->number), INT4OID);
		arrays[1] = append(arrays[1], Int64GetDatum(partition->stored_next), INT8OID);
		arrays[2] = append(arrays[2], Int64GetDatum(partition->stored_end), INT8OID);
		arrays[3] = append(arrays[3], TimestampTzGetDatum(time), TIMESTAMPTZOID);
	}
	if (arrays[0] == NULL)
		return;
	for (size_t i = 0; i < lengthof(arrays); i++)
		arguments[i + 1] = makeArrayResult(arrays[i], CurrentMemoryContext);
	catalog_run(&query, arguments, NULL);
}

/* The offsets of a partition that is no longer chosen are kept, in case it is chosen again. */
ConnectorBacklog
offsets_measure(const Connector *connector)
{
	static CatalogQuery query = {"SELECT partition, end_offset - next_offset, waiting_since"
								 " FROM stream_connect.source_offset WHERE connector = $1",
								 {REGCLASSOID}};
	const Bitmapset *chosen = source_options_read(connector->options).partitions;
	const List *rows = run_for(&query, connector->id);
	ConnectorBacklog backlog = {0};
	ListCell *cell;

	foreach(cell, rows)
	{
		const CatalogRow *row = lfirst(cell);

		if (chosen != NULL && !bms_is_member(DatumGetInt32(row->values[0]), chosen))
			continue;
		backlog.pending += DatumGetInt64(row->values[1]);
		if (!row->nulls[2])
			backlog.lag =
				Max(backlog.lag, GetCurrentTimestamp() - DatumGetTimestampTz(row->values[2]));
	}
	return rows != NIL ? backlog : (ConnectorBacklog){-1, -1};
}
