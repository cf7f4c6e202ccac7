/*
 * catalog.c
 *	  The extension's own tables, in schema stream_connect.
 *
 * A connector's rows are written only under ShareUpdateExclusiveLock on its foreign table, or a
 * stronger lock.  So a writer reads them under the latest snapshot, and never meets another.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "connect/catalog.h"
#include "support/role.h"
#include "timeline.h"

static void
prepare(CatalogQuery *query)
{
	SPIPlanPtr plan;
	int count = 0;

	while (count < CATALOG_MAX_ARGUMENTS && OidIsValid(query->types[count]))
		count++;
	if ((plan = SPI_prepare(query->sql, count, query->types)) == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query->sql);
	query->plan = plan;
}

static List *
copy_rows(const SPITupleTable *table)
{
	List *rows = NIL;

	for (uint64 i = 0; table != NULL && i < table->numvals; i++)
	{
		CatalogRow *row = palloc(sizeof(CatalogRow));

		row->values = palloc(table->tupdesc->natts * sizeof(Datum));
		row->nulls = palloc(table->tupdesc->natts * sizeof(bool));
		heap_deform_tuple(heap_copytuple(table->vals[i]), table->tupdesc, row->values, row->nulls);
		rows = lappend(rows, row);
	}
	return rows;
}

List *
catalog_run(CatalogQuery *query, Datum *arguments, const char *nulls)
{
	MemoryContext caller = CurrentMemoryContext;
	Oid table = get_relname_relid("connector", get_namespace_oid("stream_connect", false));
	RoleSwitch outside = role_enter_safely(role_owner_of(table));
	List *rows;

	SPI_connect();
	if (query->plan == NULL)
		prepare(query);
	if (SPI_execute_snapshot(query->plan, arguments, nulls, GetLatestSnapshot(), InvalidSnapshot,
							 false, true, 0) < 0)
		elog(ERROR, "could not run \"%s\"", query->sql);
	MemoryContextSwitchTo(caller);
	rows = copy_rows(SPI_tuptable);
	SPI_finish();
	role_leave(outside);
	return rows;
}

ConnectorState
catalog_read_state(Oid id)
{
	static CatalogQuery query = {
		"SELECT paused, failed, changes, messages, attempts, retry_at, last_error, since"
		" FROM stream_connect.connector WHERE connector = $1",
		{REGCLASSOID}};
	const List *rows = catalog_run(&query, (Datum[]){ObjectIdGetDatum(id)}, NULL);
	const CatalogRow *row;

	if (rows == NIL)
		return (ConnectorState){.retry_at = TIME_MIN, .since = TIME_MIN};
	row = linitial(rows);
	return (ConnectorState){.paused = DatumGetBool(row->values[0]),
							.failed = DatumGetBool(row->values[1]),
							.changes = DatumGetInt64(row->values[2]),
							.messages = DatumGetInt64(row->values[3]),
							.attempts = DatumGetInt32(row->values[4]),
							.retry_at = DatumGetTimestampTz(row->values[5]),
							.last_error =
								row->nulls[6] ? NULL : TextDatumGetCString(row->values[6]),
							.since = DatumGetTimestampTz(row->values[7])};
}

void
catalog_write_state(Oid id, const ConnectorState *state)
{
	static CatalogQuery query = {
		"INSERT INTO stream_connect.connector VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
		" ON CONFLICT (connector) DO UPDATE"
		" SET (paused, failed, changes, messages, attempts, retry_at, last_error, since)"
		" = ($2, $3, $4, $5, $6, $7, $8, $9)",
		{REGCLASSOID, BOOLOID, BOOLOID, INT8OID, INT8OID, INT4OID, TIMESTAMPTZOID, TEXTOID,
		 TIMESTAMPTZOID}};
	bool is_well = state->last_error == NULL;

	catalog_run(&query,
				(Datum[]){ObjectIdGetDatum(id), BoolGetDatum(state->paused),
						  BoolGetDatum(state->failed), Int64GetDatum(state->changes),
						  Int64GetDatum(state->messages), Int32GetDatum(state->attempts),
						  TimestampTzGetDatum(state->retry_at),
						  is_well ? (Datum) 0 : CStringGetTextDatum(state->last_error),
						  TimestampTzGetDatum(state->since)},
				is_well ? "       n " : NULL);
}

void
catalog_forget_state(Oid id)
{
	static CatalogQuery query = {"DELETE FROM stream_connect.connector WHERE connector = $1",
								 {REGCLASSOID}};

	catalog_run(&query, (Datum[]){ObjectIdGetDatum(id)}, NULL);
}
