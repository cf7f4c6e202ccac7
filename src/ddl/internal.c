/*
 * internal.c
 *	  Refusing additions to the extension's own tables that its writes would bypass.
 *
 * storage/tables.c writes the heap and its plain indexes, and knows the columns
 * by position.  It fires no trigger, applies no rule and checks no constraint.
 * A tool that relied on a trigger to copy one of these tables would lose rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "ddl/internal.h"

#define REPACK_TRIGGER "repack_trigger"

static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

/*
 * Refuse to do something to one of our tables, except in our own scripts and in pg_upgrade, which
 * create them.
 */
static void
refuse_if_ours(Oid table, const char *what)
{
	if (capture_is_own_catalog(table) && !IsBinaryUpgrade &&
		!(creating_extension && CurrentExtensionObject == get_extension_oid("stream", true)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot %s \"stream_catalog.%s\"", what, get_rel_name(table)),
				errdetail("Extension \"stream\" writes this table directly, and would bypass "
						  "triggers, rules and constraints."),
				errhint("Leave schema stream_catalog out, as pg_repack does with "
						"--exclude-extension=stream. VACUUM FULL and REINDEX are safe."));
}

static void
refuse_by_name(const RangeVar *name, const char *what)
{
	refuse_if_ours(RangeVarGetRelid(name, NoLock, true), what);
}

/* Does the change leave the table's rows, and what a write has to do, as they are? */
static bool
is_harmless(const AlterTableCmd *change)
{
	switch (change->subtype)
	{
		case AT_ChangeOwner:
		case AT_ClusterOn:
		case AT_DropCluster:
		case AT_ReplicaIdentity:
		case AT_ResetOptions:
		case AT_ResetRelOptions:
		case AT_SetCompression:
		case AT_SetOptions:
		case AT_SetRelOptions:
		case AT_SetStatistics:
		case AT_SetStorage:
		case AT_SetTableSpace:
		case AT_DisableTrigAll: /* pg_restore --disable-triggers sends these two */
		case AT_EnableTrigAll:
		case AT_DisableTrigUser:
		case AT_EnableTrigUser:
			return true;
		default:
			return false;
	}
}

static void
check_alter_table(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (!is_harmless(change))
			refuse_by_name(alter->relation, "change the definition of");
		if (change->subtype == AT_AttachPartition)
			refuse_by_name(castNode(PartitionCmd, change->def)->name, "make a partition of");
	}
}

static void
check_index(const IndexStmt *index)
{
	bool computed = index->whereClause != NULL;
	ListCell *cell;

	foreach(cell, index->indexParams)
		computed |= lfirst_node(IndexElem, cell)->expr != NULL;
	if (computed)
		refuse_by_name(index->relation, "create a partial or expression index on");
}

/* Create a trigger with pg_repack's name.  It is disabled, so on_object_access() allows it. */
static void
create_decoy(Oid table)
{
	CreateTrigStmt *trigger = makeNode(CreateTrigStmt);

	trigger->trigname = pstrdup(REPACK_TRIGGER);
	trigger->funcname = SystemFuncName("suppress_redundant_updates_trigger");
	trigger->row = true;
	trigger->timing = TRIGGER_TYPE_BEFORE;
	trigger->events = TRIGGER_TYPE_UPDATE;
	CreateTriggerFiringOn(trigger, "", table, InvalidOid, InvalidOid, InvalidOid, InvalidOid,
						  InvalidOid, NULL, false, false, TRIGGER_DISABLED);
}

/*
 * pg_repack abandons the rest of the database at any error, such as our refusal
 * of its trigger.  It does skip a table that has a trigger of that name already,
 * for which it looks just after it has locked the table.  So we put one there,
 * which goes again when pg_repack rolls back.
 */
static void
turn_repack_away(const LockStmt *lock)
{
	Oid table;

	if (lock->mode != AccessExclusiveLock || strcmp(application_name, "pg_repack") != 0)
		return;
	table = RangeVarGetRelid(linitial(lock->relations), NoLock, false);
	if (!capture_is_own_catalog(table) || OidIsValid(get_trigger_oid(table, REPACK_TRIGGER, true)))
		return;
	create_decoy(table);
	ereport(WARNING,
			errmsg("pg_repack has to skip \"stream_catalog.%s\", and will warn of a trigger there",
				   get_rel_name(table)),
			errhint("No action is needed. Pass --exclude-extension=stream to avoid the warning."));
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	const Node *command = statement->utilityStmt;

	if (IsA(command, AlterTableStmt))
		check_alter_table((const AlterTableStmt *) command);
	else if (IsA(command, IndexStmt))
		check_index((const IndexStmt *) command);
	else if (IsA(command, RuleStmt))
		refuse_by_name(((const RuleStmt *) command)->relation, "create a rule on");
	(next_process_utility ? next_process_utility : standard_ProcessUtility)(
		statement, text, read_only, context, parameters, environment, destination, completion);
	if (IsA(command, LockStmt))
		turn_repack_away((const LockStmt *) command);
}

/* The table of a trigger that has just been created, or InvalidOid if it is disabled */
static Oid
table_of_new_trigger(Oid trigger)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	Oid table = InvalidOid;
	SysScanDesc scan;
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));
	scan = systable_beginscan(triggers, TriggerOidIndexId, true, SnapshotSelf, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL &&
		((Form_pg_trigger) GETSTRUCT(tuple))->tgenabled != TRIGGER_DISABLED)
		table = ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid;
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	return table;
}

/* A trigger can come without CREATE TRIGGER: from a foreign key, or from an extension's C code. */
static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	if (next_object_access != NULL)
		next_object_access(access, class, object, column, arg);
	if (access == OAT_POST_CREATE && class == TriggerRelationId)
		refuse_if_ours(table_of_new_trigger(object), "create a trigger on");
}

void
ddl_internal_init(void)
{
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	next_object_access = object_access_hook;
	object_access_hook = on_object_access;
}
