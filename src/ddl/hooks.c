/*
 * hooks.c
 *	  Following ordinary SQL commands: drops, and commands on whole databases.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/options.h"
#include "catalog/ready.h"
#include "catalog/registry.h"
#include "compat.h"
#include "ddl/ddl.h"
#include "log/append.h"
#include "wakeup/wakeup.h"

static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

/* What the running command has dropped */
typedef struct Dropped
{
	List *orphans; /* tables of continuous views whose queries are gone */
	List *columns; /* ColumnLosses */
} Dropped;

static Dropped *dropped;

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	MemoryContext caller;
	Registration entry;
	char kind;

	if (next_object_access != NULL)
		next_object_access(access, class, object, column, arg);
	if (access != OAT_DROP || class != RelationRelationId)
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	kind = get_rel_relkind(object);
	if (column != 0 && dropped != NULL && ready_is_set())
		dropped->columns =
			lappend(dropped->columns, ddl_note_column_loss(object, (AttrNumber) column));
	if (column == 0 && (kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_VIEW) &&
		registry_find(object, &entry))
	{
		registry_remove(entry.id);
		log_append_definitions_changed();
		if (kind == RELKIND_VIEW && dropped != NULL)
			dropped->orphans = lappend_oid(dropped->orphans, entry.relation);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * A continuous view goes with what it reads.  But DROP VIEW on its query alone
 * leaves an ordinary table, which is what pg_restore --clean expects to find.
 */
static void
finish_drops(const Node *command, const Dropped *gone)
{
	bool cascades =
		!IsA(command, DropStmt) || ((const DropStmt *) command)->behavior == DROP_CASCADE;
	ListCell *cell;

	if (gone->orphans != NIL || gone->columns != NIL)
		CommandCounterIncrement();
	foreach(cell, cascades ? gone->orphans : NIL)
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			performDeletion(&(ObjectAddress){RelationRelationId, lfirst_oid(cell), 0}, DROP_CASCADE,
							0);
	foreach(cell, gone->columns)
		ddl_check_column_loss(lfirst(cell));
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

/* Only someone who could run the command gets to stop the worker. */
static void
clear_database(const Node *command)
{
	const char *name = database_needed(command);
	Oid database = name != NULL ? get_database_oid(name, true) : InvalidOid;

	if (OidIsValid(database) && (compat_owns_database(database) ||
								 (IsA(command, CreatedbStmt) && may_copy_template(database))))
		wakeup_hold_database(database);
}

static void
notify_workers(const Node *command)
{
	/* A copy has its template's streams, and ALTER may allow connections. */
	if (IsA(command, CreatedbStmt) || IsA(command, AlterDatabaseStmt))
		wakeup_at_commit(WAKEUP_DATABASES);

	/* We cannot tell what a prepared transaction did. */
	if (IsA(command, TransactionStmt) &&
		((const TransactionStmt *) command)->kind == TRANS_STMT_COMMIT_PREPARED)
	{
		AcceptInvalidationMessages();
		if (ready_exists())
			wakeup_at_commit(WAKEUP_EVENTS);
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
	Dropped *outer = dropped;
	Dropped own = {0};

	/* These may run in a failed transaction, or end one. */
	if (IsA(command, TransactionStmt) || IsA(command, CallStmt) || IsA(command, DoStmt))
	{
		run(statement, text, read_only, context, parameters, environment, destination, completion);
		notify_workers(command);
		return;
	}

	/* All of these but RENAME are refused inside a transaction. */
	if (IsA(command, RenameStmt) || (context == PROCESS_UTILITY_TOPLEVEL && !IsTransactionBlock()))
		clear_database(command);
	ddl_check_command(command);
	dropped = &own;
	PG_TRY();
	{
		run(statement, text, read_only, context, parameters, environment, destination, completion);
	}
	PG_FINALLY();
	{
		dropped = outer;
	}
	PG_END_TRY();

	finish_drops(command, &own);
	ddl_follow_command(command);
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
