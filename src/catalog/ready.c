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
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/ready.h"
#include "storage/tables.h"
#include "support/role.h"

/* The materialized view, or InvalidOid */
Oid
ready_sentinel(void)
{
	return tables_installed() ? get_relname_relid("ready", get_namespace_oid("stream", false))
							  : InvalidOid;
}

/* False if the database has never had a stream. */
bool
ready_exists(void)
{
	return OidIsValid(ready_sentinel());
}

bool
ready_is_set(void)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(ready_sentinel()));
	bool populated;

	if (!HeapTupleIsValid(tuple))
		return false;
	populated = ((Form_pg_class) GETSTRUCT(tuple))->relispopulated;
	ReleaseSysCache(tuple);
	return populated;
}

/*
 * Run utility commands as the extension's owner, a superuser, whoever the current user is.  They
 * run as subcommands, and so fire no event trigger.
 */
static void
run_as_owner(const char *commands)
{
	Relation registry = tables_open(TABLE_REGISTRY, AccessShareLock);
	RoleSwitch outside = role_enter_safely(registry->rd_rel->relowner);
	ListCell *cell;

	foreach(cell, pg_parse_query(commands))
	{
		PlannedStmt *planned;

		PushCopiedSnapshot(GetTransactionSnapshot());
		UpdateActiveSnapshotCommandId();
		planned = linitial(pg_plan_queries(
			pg_analyze_and_rewrite_fixedparams(lfirst(cell), commands, NULL, 0, NULL), commands, 0,
			NULL));
		ProcessUtility(planned, commands, false, PROCESS_UTILITY_SUBCOMMAND, NULL, NULL,
					   None_Receiver, NULL);
		PopActiveSnapshot();
		CommandCounterIncrement();
	}
	role_leave(outside);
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
