/*
 * library.c
 *	  Loading the library of stream_connect, and following commands on foreign tables.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "fmgr.h"

#include "catalog/connectors.h"
#include "connect/catalog.h"
#include "connect/connector.h"
#include "connect/launch.h"
#include "connect/statement.h"
#include "wakeup/wakeup.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT const ConnectorsLibrary *stream_connect_library(void);

/*
 * Only the constraint depends on the target by itself, so DROP ... CASCADE would leave a connector
 * without one.  No dump has the dependency that prevents this, but a restore comes through here.
 */
static void
follow_create(Oid relid)
{
	const Connector *connector = connector_read(relid);
	ObjectAddress self;
	ObjectAddress target;

	if (connector == NULL)
		return;
	ObjectAddressSet(self, RelationRelationId, relid);
	ObjectAddressSet(target, RelationRelationId, connector->target);
	if (OidIsValid(connector->target))
		recordDependencyOn(&self, &target, DEPENDENCY_NORMAL);
	wakeup_at_commit(WAKEUP_CONNECTORS);
}

static void
follow_drop(Oid relid)
{
	kinds_forget(relid);
	catalog_forget_state(relid);
}

const ConnectorsLibrary *
stream_connect_library(void)
{
	static const ConnectorsLibrary library = {.run_statement = statement_run_connector,
											  .follow_create = follow_create,
											  .follow_drop = follow_drop,
											  .start_workers = launch_missing_workers,
											  .may_have_unread = launch_may_have_unread};

	return &library;
}
