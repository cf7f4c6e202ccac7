/*
 * hooks.c
 *	  Following ordinary SQL commands: drops, and commands on whole databases.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "capture/capture.h"
#include "catalog/connectors.h"
#include "catalog/options.h"
#include "catalog/ready.h"
#include "compat.h"
#include "consumer/consumer.h"
#include "ddl/follow.h"
#include "ddl/function.h"
#include "ddl/hooks.h"
#include "ddl/lookups.h"
#include "ddl/policies.h"
#include "ddl/protect.h"
#include "ddl/restore.h"
#include "ddl/rowtype.h"
#include "ddl/trigger.h"
#include "ddl/types.h"
#include "log/append.h"
#include "storage/inputs.h"
#include "storage/labels.h"
#include "storage/registry.h"
#include "storage/replacement.h"
#include "storage/tables.h"
#include "wakeup/wakeup.h"

static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

/* What the running command has dropped or renamed */
typedef struct Effects
{
	const Node *command;
	List *orphans;	 /* tables and streams whose queries are gone */
	List *inputs;	 /* of those queries */
	List *columns;	 /* ColumnLosses */
	List *members;	 /* of captured tables; their rows have been logged as removed */
	List *renamed;	 /* ObjectAddresses of types, collations and schemas */
	List *functions; /* for function_follow_changes */
	List *foreign;	 /* foreign tables, which may have been connectors */
} Effects;

static Effects *running;

static void
forget_relation(Oid relid)
{
	Registration entry;

	ddl_forget_trigger(relid);
	if (running != NULL && get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE)
		running->foreign = lappend_oid(running->foreign, relid);
	if (!registry_find(relid, &entry))
		return;
	registry_remove(entry.id);
	log_append_definitions_changed();
	if (registration_is_view(&entry) && running != NULL)
	{
		running->orphans = lappend_oid(running->orphans, entry.relation);
		running->inputs = list_concat(running->inputs, inputs_of_view(entry.id, SnapshotSelf));
	}
	inputs_remove(entry.id);
	replacement_remove(entry.id);
}

static bool
is_our_drop(const Node *command)
{
	return IsA(command, DropStmt) && ((const DropStmt *) command)->removeType == OBJECT_EXTENSION &&
		   list_member(((const DropStmt *) command)->objects, makeString("stream"));
}

/* Does a command drop whole tables, if it drops any of their parts? */
static bool
drops_tables(const Node *command)
{
	const DropStmt *drop = (const DropStmt *) command;

	if (!IsA(command, DropStmt))
		return IsA(command, DropOwnedStmt);
	return drop->removeType != OBJECT_INDEX && drop->removeType != OBJECT_TRIGGER &&
		   !is_our_drop(command);
}

static void
note_rename(Oid class, Oid object)
{
	MemoryContext caller;
	ObjectAddress *address;

	if (running == NULL ||
		(!IsA(running->command, RenameStmt) && !IsA(running->command, AlterObjectSchemaStmt)))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	running->renamed = lappend(running->renamed, address = palloc(sizeof(ObjectAddress)));
	ObjectAddressSet(*address, class, object);
	MemoryContextSwitchTo(caller);
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	MemoryContext caller;

	if (next_object_access != NULL)
		next_object_access(access, class, object, column, arg);
	if (access == OAT_POST_ALTER && class == RelationRelationId && column > 0)
		ddl_follow_rename(object, (AttrNumber) column);
	if ((access == OAT_POST_CREATE || access == OAT_DROP) && class == RelationRelationId &&
		column > 0)
		rowtype_note_change(object);
	if (access == OAT_POST_ALTER &&
		(class == TypeRelationId || class == CollationRelationId || class == NamespaceRelationId))
		note_rename(class, object);
	if (access == OAT_DROP && class == TypeRelationId && type_is_enum(object) &&
		tables_up_to_date())
		labels_forget(object);
	if ((access == OAT_POST_CREATE || access == OAT_POST_ALTER) && class == ProcedureRelationId &&
		running != NULL)
	{
		caller = MemoryContextSwitchTo(TopTransactionContext);
		function_note_change(object, &running->functions);
		MemoryContextSwitchTo(caller);
	}
	if (access != OAT_DROP || (class != RelationRelationId && class != TriggerRelationId))
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (column == 0 && running != NULL && drops_tables(running->command) && tables_installed())
		ddl_before_member_drop(class, object, &running->members);
	if (column != 0 && running != NULL && ready_is_set())
		running->columns =
			lappend(running->columns, ddl_note_column_loss(object, (AttrNumber) column));
	if (column == 0 && class == RelationRelationId && object >= FirstNormalObjectId)
		forget_relation(object);
	MemoryContextSwitchTo(caller);
}

/*
 * After a command, drop the tables of the views whose queries went by CASCADE, stop capturing what
 * only they read, and check the dropped columns.  A DROP without CASCADE leaves such a table as an
 * ordinary one, which pg_restore --clean expects to find.
 */
static void
finish_drops(Effects *gone)
{
	const Node *command = gone->command;
	Effects *outer = running;
	bool cascades =
		!IsA(command, DropStmt) || ((const DropStmt *) command)->behavior == DROP_CASCADE;
	ListCell *cell;

	if (gone->orphans != NIL || gone->columns != NIL)
		CommandCounterIncrement();
	/* Dropping an orphan may drop the views on it, which adds to gone->orphans. */
	running = gone;
	PG_TRY();
	{
		foreach(cell, cascades ? gone->orphans : NIL)
			if (get_rel_name(lfirst_oid(cell)) != NULL)
				performDeletion(&(ObjectAddress){RelationRelationId, lfirst_oid(cell), 0},
								DROP_CASCADE, 0);
	}
	PG_FINALLY();
	{
		running = outer;
	}
	PG_END_TRY();

	foreach(cell, tables_installed() ? gone->inputs : NIL)
		if (((const Input *) lfirst(cell))->column_id == 0)
			capture_release(((const Input *) lfirst(cell))->source);
	foreach(cell, gone->columns)
		ddl_check_column_loss(lfirst(cell));
}

static void
finish_renames(const Effects *effects)
{
	ListCell *cell;

	if (effects->renamed == NIL || !ready_is_set())
		return;
	CommandCounterIncrement();
	foreach(cell, effects->renamed)
		ddl_check_renamed(lfirst(cell));
}

/* Tell stream_connect of the foreign tables that a command has created or dropped. */
static void
follow_foreign_tables(const Effects *effects)
{
	bool creates = IsA(effects->command, CreateForeignTableStmt);
	const ConnectorsLibrary *library;
	ListCell *cell;

	if (!creates && effects->foreign == NIL)
		return;
	CommandCounterIncrement();
	if ((library = connectors_library()) == NULL)
	{
		if (effects->foreign != NIL && tables_up_to_date())
			consumer_remove_sinks();
		return;
	}
	foreach(cell, effects->foreign)
		library->follow_drop(lfirst_oid(cell));
	if (creates)
	{
		const RangeVar *name = ((const CreateStmt *) effects->command)->relation;

		library->follow_create(
			get_relname_relid(name->relname, RangeVarGetCreationNamespace(name)));
	}
}

static bool
may_copy_template(Oid database)
{
	HeapTuple template = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	HeapTuple role = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
	bool result = HeapTupleIsValid(template) &&
				  ((Form_pg_database) GETSTRUCT(template))->datistemplate &&
				  HeapTupleIsValid(role) && ((Form_pg_authid) GETSTRUCT(role))->rolcreatedb;

	if (HeapTupleIsValid(template))
		ReleaseSysCache(template);
	if (HeapTupleIsValid(role))
		ReleaseSysCache(role);
	return result;
}

/* The database that a command needs to itself, if any */
static const char *
database_needed(const Node *command)
{
	DefElem *option;

	switch (nodeTag(command))
	{
		case T_DropdbStmt:
			return ((const DropdbStmt *) command)->dbname;
		case T_RenameStmt:
			return ((const RenameStmt *) command)->renameType == OBJECT_DATABASE
					   ? ((const RenameStmt *) command)->subname
					   : NULL;
		case T_AlterDatabaseStmt:
			option = options_find(((const AlterDatabaseStmt *) command)->options, "tablespace");
			return option != NULL ? ((const AlterDatabaseStmt *) command)->dbname : NULL;
		case T_CreatedbStmt:
			option = options_find(((const CreatedbStmt *) command)->options, "template");
			return option != NULL && option->arg != NULL ? defGetString(option) : "template1";
		default:
			return NULL;
	}
}

/*
 * Stop the workers of a database that a command needs to itself.  Check privileges first, or
 * anyone could stop them with a command that is bound to fail.
 */
static void
clear_database(const Node *command)
{
	const char *name = database_needed(command);
	Oid database = name != NULL ? get_database_oid(name, true) : InvalidOid;

	if (OidIsValid(database) && (compat_owns_database(database) ||
								 (IsA(command, CreatedbStmt) && may_copy_template(database))))
	{
		wakeup_hold_database(database);
		connectors_stop_workers(database);
	}
}

static bool
is_our_update(const Node *command)
{
	return IsA(command, AlterExtensionStmt) &&
		   strcmp(((const AlterExtensionStmt *) command)->extname, "stream") == 0;
}

/* Before the extension is updated or dropped */
static void
prepare_extension(const Node *command)
{
	if (!(is_our_update(command) || is_our_drop(command)) || !tables_installed() || !superuser())
		return;

	/* The command takes its locks in another order than workers do, but those take this first. */
	if (is_our_drop(command) || !tables_up_to_date())
		LockDatabaseObject(ExtensionRelationId, tables_extension(), 0, AccessExclusiveLock);
	if (is_our_drop(command))
		capture_sweep(true);
}

static void
notify_workers(const Node *command)
{
	/* A new database has its template's streams, and ALTER DATABASE may allow connections. */
	if (IsA(command, CreatedbStmt) || IsA(command, AlterDatabaseStmt))
		wakeup_at_commit(WAKEUP_DATABASES);

	ddl_announce_policies(command);

	/* Views and triggers may have been waiting for this. */
	if (is_our_update(command) && ready_exists())
		log_append_definitions_changed();

	/* We cannot tell what a prepared transaction did, so assume that it wrote events. */
	if (IsA(command, TransactionStmt) &&
		((const TransactionStmt *) command)->kind == TRANS_STMT_COMMIT_PREPARED)
	{
		AcceptInvalidationMessages();
		if (ready_exists())
			wakeup_at_commit(WAKEUP_EVENTS | WAKEUP_PLACES | WAKEUP_CONNECTORS);
	}
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	ProcessUtility_hook_type run =
		next_process_utility ? next_process_utility : standard_ProcessUtility;
	const Node *command = statement->utilityStmt;
	Effects *outer = running;
	Effects own = {command};

	/* These may run in a failed transaction, or end one. */
	if (IsA(command, TransactionStmt) || IsA(command, CallStmt) || IsA(command, DoStmt))
	{
		run(statement, text, read_only, context, parameters, environment, destination, completion);
		notify_workers(command);
		return;
	}

	/* Apart from RENAME, the commands of database_needed() fail inside a transaction block. */
	if (IsA(command, RenameStmt) || (context == PROCESS_UTILITY_TOPLEVEL && !IsTransactionBlock()))
		clear_database(command);

	/* A hook before ours, such as TimescaleDB's, may pass on a copy of ddl_own_command. */
	if (ddl_own_command != NULL && equal(command, ddl_own_command))
		ddl_own_command = command;
	if (context != PROCESS_UTILITY_SUBCOMMAND || outer == NULL || outer->command != ddl_own_command)
		ddl_check_command(command);
	ddl_protect_triggers(command);
	restore_check_command(command);
	prepare_extension(command);
	running = &own;
	PG_TRY();
	{
		run(statement, text, read_only, context, parameters, environment, destination, completion);
	}
	PG_FINALLY();
	{
		running = outer;
	}
	PG_END_TRY();

	finish_drops(&own);
	finish_renames(&own);
	follow_foreign_tables(&own);
	function_follow_changes(own.functions);
	ddl_follow_command(command);
	ddl_follow_tables(command);
	if (is_our_update(command) && ready_is_set())
		ddl_adopt_lookups();
	ddl_follow_lookups(command);
	restore_follow_command(command, context == PROCESS_UTILITY_TOPLEVEL);
	notify_workers(command);
}

void
ddl_init(void)
{
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	next_object_access = object_access_hook;
	object_access_hook = on_object_access;
}
