/*
 * ready.c
 *	  Whether the database is whole, or still being restored.
 *
 * A restore loads tables in any order, and a worker that met half of them
 * would draw wrong conclusions.  But every restore refreshes materialized
 * views last.  So the first CREATE STREAM makes one, stream.ready, and workers
 * wait for it to be populated.  It cannot be a member of the extension, since
 * members are not dumped.
 *
 * A restore without data refreshes nothing.  But event triggers, too, come after
 * all tables, rows, triggers and grants.  So a second sentinel, a disabled event
 * trigger, tells by being created that the schema is complete.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/ready.h"
#include "catalog/tables.h"

static Oid
find_sentinel(void)
{
	return tables_installed() ? get_relname_relid("ready", get_namespace_oid("stream", false))
							  : InvalidOid;
}

/* False if the database has never had a stream. */
bool
ready_exists(void)
{
	return OidIsValid(find_sentinel());
}

bool
ready_is_set(void)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(find_sentinel()));
	bool populated;

	if (!HeapTupleIsValid(tuple))
		return false;
	populated = ((Form_pg_class) GETSTRUCT(tuple))->relispopulated;
	ReleaseSysCache(tuple);
	return populated;
}

static void
run_as_owner(const char *commands)
{
	Relation registry = tables_open(TABLE_REGISTRY, AccessShareLock);
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(registry->rd_rel->relowner,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	SPI_connect();
	if (SPI_execute(commands, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run %s", commands);
	SPI_finish();
	SetUserIdAndSecContext(user, security);
	table_close(registry, NoLock);
}

/* Create the sentinels if they are missing. */
void
ready_create(void)
{
	if (ready_exists())
		return;
	LockDatabaseObject(ExtensionRelationId, tables_extension(), 0, ShareUpdateExclusiveLock);
	if (ready_exists())
		return;

	run_as_owner("CREATE MATERIALIZED VIEW stream.ready AS SELECT stream.start();"
				 "ALTER MATERIALIZED VIEW stream.ready DEPENDS ON EXTENSION stream");
	if (!OidIsValid(get_event_trigger_oid(READY_TRIGGER, true)))
		run_as_owner("CREATE EVENT TRIGGER " READY_TRIGGER " ON table_rewrite"
					 " EXECUTE FUNCTION stream.restored();"
					 "ALTER EVENT TRIGGER " READY_TRIGGER " DISABLE");
}

void
ready_set(void)
{
	run_as_owner("REFRESH MATERIALIZED VIEW stream.ready");
}
