/*
 * adopt.c
 *	  Starting streams and views after a restore.
 *
 * A full dump brings the registry along.  A schema-only dump has just the
 * definitions, which are registered here, as new and empty objects.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "fmgr.h"

#include "catalog/registry.h"
#include "log/append.h"
#include "log/order.h"
#include "timeline.h"

PG_FUNCTION_INFO_V1(ddl_start);

/* Only a table whose columns all have ids */
static const char *const find_streams =
	"SELECT c.oid FROM pg_foreign_table t"
	" JOIN pg_foreign_server s ON s.oid = t.ftserver AND s.srvname = 'stream'"
	" JOIN pg_class c ON c.oid = t.ftrelid AND c.relpersistence = 'p'"
	" WHERE NOT EXISTS (SELECT FROM pg_attribute a"
	"  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"
	"  AND NOT EXISTS (SELECT FROM unnest(a.attfdwoptions) o WHERE o ~ '^id=[0-9]{1,9}$'))";

/* Only a query whose owner also owns a table that has our guard */
static const char *const find_definitions =
	"SELECT v.oid, t.oid FROM pg_depend marker"
	" JOIN pg_rewrite r ON (marker.classid, marker.objid) = (r.tableoid, r.oid)"
	" JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v' AND v.relpersistence = 'p'"
	" JOIN pg_depend output ON (output.classid, output.objid) = (r.tableoid, r.oid)"
	" JOIN pg_class t ON (output.refclassid, output.refobjid) = (t.tableoid, t.oid)"
	" JOIN pg_trigger g ON g.tgrelid = t.oid AND g.tgfoid = 'stream.guard'::regproc"
	" WHERE marker.refclassid = 'pg_proc'::regclass"
	" AND marker.refobjid = 'stream.continuous'::regproc AND t.relowner = v.relowner";

static uint64
run_query(const char *query)
{
	if (SPI_execute(query, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not look for streams and continuous views");
	return SPI_processed;
}

static Oid
result_oid(uint64 row, int column)
{
	bool isnull;

	return DatumGetObjectId(
		SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column, &isnull));
}

/* stream.start(), which the refresh of stream.ready calls */
Datum
ddl_start(PG_FUNCTION_ARGS)
{
	Registration entry;

	order_check_era();
	SPI_connect();
	for (uint64 row = 0, count = run_query(find_streams); row < count; row++)
		if (!registry_find(result_oid(row, 1), &entry))
			registry_add(result_oid(row, 1), InvalidOid);
	for (uint64 row = 0, count = run_query(find_definitions); row < count; row++)
		if (!registry_find(result_oid(row, 1), &entry) &&
			!registry_find(result_oid(row, 2), &entry))
			log_append_mark(registry_add(result_oid(row, 2), result_oid(row, 1)), TIME_MIN);
	SPI_finish();

	log_append_definitions_changed();
	PG_RETURN_BOOL(true);
}
