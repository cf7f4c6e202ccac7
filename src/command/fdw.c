/*
 * fdw.c
 *	  The foreign data wrapper that makes a relation a stream.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_foreign_table.h"
#include "erase/erase.h"
#include "executor/executor.h"

#include "catalog/options.h"
#include "ingest/insert.h"
#include "ingest/select.h"

PG_FUNCTION_INFO_V1(source_fdw_handler);
PG_FUNCTION_INFO_V1(source_fdw_validator);

static void
begin_modify(ModifyTableState *node, ResultRelInfo *target, List *private, int subplan, int flags)
{
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	if (node->operation == CMD_DELETE)
		erase_begin_delete(node, target);
	else
		target->ri_FdwRoutine->BeginForeignInsert(node, target);
}

Datum
source_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routines = makeNode(FdwRoutine);

	ingest_insert_routines(routines);
	ingest_select_routines(routines);
	erase_delete_routines(routines);
	erase_truncate_routines(routines);
	routines->BeginForeignModify = begin_modify;
	PG_RETURN_POINTER(routines);
}

/* A restore makes streams with CREATE FOREIGN TABLE, and so could anyone. */
Datum
source_fdw_validator(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_OID(1) == ForeignTableRelationId)
		options_for_stream(NULL, untransformRelOptions(PG_GETARG_DATUM(0)));
	PG_RETURN_VOID();
}
