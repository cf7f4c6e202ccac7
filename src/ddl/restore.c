/*
 * restore.c
 *	  Following a restore as it runs.
 *
 * A dump of the whole database brings the sentinels of catalog/ready.c, which say
 * when it is complete.  A dump of some schemas has none.  So each session that
 * restores holds a lock, and worker/unstarted.c waits until none does.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "catalog/ready.h"
#include "compat.h"
#include "ddl/adopt.h"
#include "ddl/restore.h"
#include "storage/registry.h"
#include "storage/tables.h"
#include "wakeup/wakeup.h"

PG_FUNCTION_INFO_V1(ddl_restored);

static bool holds_lock;
static bool needs_no_warning; /* the dump has the extension, or the user has been told */

/* Is this session running what pg_dump has written?  Every dump begins by making these settings. */
bool
restore_is_running(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

/*
 * The lock that restoring sessions hold.  Its fourth field is 1, to differ from the workers'
 * claims on pipelines, which have 0.
 */
static LOCKTAG
restore_tag(void)
{
	return (LOCKTAG){.locktag_field1 = MyDatabaseId,
					 .locktag_field4 = 1,
					 .locktag_type = LOCKTAG_USERLOCK,
					 .locktag_lockmethodid = USER_LOCKMETHOD};
}

static void
begin_restore(void)
{
	LOCKTAG tag = restore_tag();

	if (!holds_lock)
		LockAcquire(&tag, RowExclusiveLock, true, false);
	holds_lock = true;
}

/* Release the restore's lock, because the session has gone on to other things. */
void
restore_end(void)
{
	LOCKTAG tag = restore_tag();

	/* DISCARD ALL may have released it. */
	if (holds_lock && LockHeldByMe(&tag, RowExclusiveLock SINCE_17(false)))
		LockRelease(&tag, RowExclusiveLock, true);
	holds_lock = needs_no_warning = false;
}

/* Keep restores from beginning until the transaction ends.  Returns false if one has begun. */
bool
restore_lock_out(void)
{
	LOCKTAG tag = restore_tag();

	return LockAcquire(&tag, ShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* stream.restored(), the function of an event trigger that has only to exist */
Datum
ddl_restored(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}

/*
 * Refuse to copy a dump's stream_catalog into a database whose streams are running, which would
 * mix another database's progress and state with ours.
 */
void
restore_check_command(const Node *command)
{
	const CopyStmt *copy = (const CopyStmt *) command;

	if (IsA(command, CopyStmt) && copy->is_from && copy->relation->schemaname != NULL &&
		strcmp(copy->relation->schemaname, "stream_catalog") == 0 && ready_is_set())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot restore streams into a database whose own have started"),
				errhint("Restore into an empty database, or with --clean. To restore in stages, "
						"use --section instead of --schema-only and --data-only."));
}

/*
 * The event trigger of catalog/ready.c has been restored, so the schema is complete.  If the dump
 * had no data, nothing will refresh stream.ready, so do that here.
 */
static void
follow_sentinel(void)
{
	ObjectAddress trigger;
	ObjectAddress extension;

	CommandCounterIncrement();

	/* SQL has no DEPENDS ON EXTENSION for an event trigger. */
	ObjectAddressSet(trigger, EventTriggerRelationId, get_event_trigger_oid(READY_TRIGGER, false));
	ObjectAddressSet(extension, ExtensionRelationId, tables_extension());
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);

	/* Under pg_upgrade the registry only looks empty: its files come later. */
	if (!IsBinaryUpgrade && !ready_is_set() && registry_list(SnapshotSelf) == NIL)
		ready_set();
}

/* Could a command be the one that completes the definition of a stream or of a view? */
static bool
may_define(const Node *command)
{
	return IsA(command, ViewStmt) || IsA(command, CreateForeignTableStmt) ||
		   (IsA(command, AlterTableStmt) &&
			((const AlterTableStmt *) command)->objtype == OBJECT_FOREIGN_TABLE);
}

/*
 * A dump without the extension may have defined a stream or a view.  Tell the worker, and warn the
 * user once.
 */
static void
follow_definition(void)
{
	wakeup_at_commit(WAKEUP_DEFINITIONS_RESTORED);
	CommandCounterIncrement();
	if (needs_no_warning || !ddl_has_unstarted())
		return;
	needs_no_warning = true;
	ereport(
		WARNING,
		errmsg("this dump has streams or continuous views, but not their events and state"),
		errdetail(
			"When the restore has ended, the streams start empty and the views are filled again."),
		errhint("Only a dump of the whole database has the schema stream_catalog."));
}

/* After a command has run */
void
restore_follow_command(const Node *command, bool is_top_level)
{
	if (IsA(command, CreateEventTrigStmt) &&
		strcmp(((const CreateEventTrigStmt *) command)->trigname, READY_TRIGGER) == 0 &&
		ready_exists())
		follow_sentinel();

	/* What an extension's script or one of our functions runs says nothing of the session. */
	if (!is_top_level)
		return;
	if (!restore_is_running())
	{
		restore_end();
		return;
	}
	begin_restore();
	if (IsA(command, CreateExtensionStmt))
		needs_no_warning |= strcmp(((const CreateExtensionStmt *) command)->extname, "stream") == 0;
	else if (may_define(command) && !IsBinaryUpgrade && tables_installed() &&
			 ready_exists() == ready_is_set())
		follow_definition();
}
