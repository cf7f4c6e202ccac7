/*
 * select.c
 *	  Reading the status views from C, with the current user's rights.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "monitor/select.h"
#include "support/role.h"

PG_FUNCTION_INFO_V1(select_connector_rejects);

/* SelectedRows, in the current memory context.  The caller's search_path has no effect. */
List *
select_rows(const char *query)
{
	RoleSwitch outside = role_enter_safely(GetUserId());
	MemoryContext caller = CurrentMemoryContext;
	List *rows = NIL;

	SPI_connect();
	if (SPI_execute(query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	Assert(SPI_tuptable->tupdesc->natts <= SELECT_MAX_COLUMNS);
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		SelectedRow *row = palloc(sizeof(SelectedRow));

		heap_deform_tuple(heap_copytuple(SPI_tuptable->vals[i]), SPI_tuptable->tupdesc, row->values,
						  row->nulls);
		rows = lappend(rows, row);
	}
	SPI_finish();
	role_leave(outside);
	return rows;
}

/* Has the optional extension stream_connect made the view stream.connectors? */
bool
select_has_connectors(void)
{
	return OidIsValid(get_relname_relid("connectors", get_namespace_oid("stream", false)));
}

/* stream.connector_rejects().  The definition of stream.rejects cannot name an optional view. */
Datum
select_connector_rejects(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	SPIExecuteOptions options = {.read_only = true};

	InitMaterializedSRF(fcinfo, 0);
	if (!select_has_connectors())
		return (Datum) 0;
	options.dest = CreateDestReceiver(DestTuplestore);
	SetTuplestoreDestReceiverParams(options.dest, result->setResult,
									result->econtext->ecxt_per_query_memory, false, NULL, NULL);
	SPI_connect();
	if (SPI_execute_extended("TABLE stream.source_rejects", &options) < 0)
		elog(ERROR, "could not read stream.source_rejects");
	SPI_finish();
	return (Datum) 0;
}
