/*
 * follow.c
 *	  Keeping the capture of a table whole through ordinary commands on it.
 *
 * Most of this runs after the command, when it holds its locks and its effect
 * can be seen.  An error then undoes it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "catalog/inputs.h"
#include "catalog/ready.h"
#include "compat.h"
#include "ddl/ddl.h"

static bool
has_source(List *sources, int64 id)
{
	ListCell *cell;

	foreach(cell, sources)
		if (((const Registration *) lfirst(cell))->id == id)
			return true;
	return false;
}

static List *
sources_of(Oid member)
{
	return capture_sources_of(member, InvalidOid, InvalidOid);
}

static void
check_sources(List *sources)
{
	ListCell *cell;

	foreach(cell, sources)
		capture_check(((const Registration *) lfirst(cell))->relation);
}

/* A child has been linked to a parent, or with CHANGE_REMOVES has left it. */
static void
follow_link(Oid child, Oid parent, int flags)
{
	List *sources = sources_of(parent);
	ListCell *member;
	ListCell *cell;

	if (sources == NIL)
		return;
	check_sources(sources);
	foreach(member, capture_members(child, NULL, ShareRowExclusiveLock))
	{
		/* With multiple inheritance, it may be in a source by another way too. */
		List *otherwise = capture_sources_of(lfirst_oid(member), child, parent);
		List *affected = NIL;

		foreach(cell, sources)
			if (!has_source(otherwise, ((const Registration *) lfirst(cell))->id))
				affected = lappend(affected, lfirst(cell));
		capture_log_rows(lfirst_oid(member), affected, flags);
		capture_update_triggers(lfirst_oid(member));
	}
}

static Oid
table_of_trigger(Oid trigger)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	Oid table = InvalidOid;
	SysScanDesc scan;
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));
	scan = systable_beginscan(triggers, TriggerOidIndexId, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL &&
		namestrcmp(&((Form_pg_trigger) GETSTRUCT(tuple))->tgname, CAPTURE_ROW_TRIGGER) == 0)
		table = ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid;
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	return table;
}

static Oid
table_of_toast_index(Oid index)
{
	Oid toast =
		get_rel_relkind(index) == RELKIND_INDEX ? IndexGetRelation(index, true) : InvalidOid;
	Oid table;

	return OidIsValid(toast) && get_rel_relkind(toast) == RELKIND_TOASTVALUE &&
				   sequenceIsOwned(toast, DEPENDENCY_INTERNAL, &table, &(int32){0})
			   ? table
			   : InvalidOid;
}

/*
 * A table is dropped part by part.  Its rows must be logged as removed while it
 * is still whole: so when our trigger or the index of its TOAST table goes,
 * whichever is first.  *done lists the tables that have been seen to.
 */
void
ddl_before_member_drop(Oid class, Oid object, List **done)
{
	Oid member =
		class == TriggerRelationId ? table_of_trigger(object) : table_of_toast_index(object);
	List *sources;
	ListCell *cell;

	if (!OidIsValid(member) || list_member_oid(*done, member))
		return;
	*done = lappend_oid(*done, member);
	sources = sources_of(member);
	foreach(cell, sources)
		if (((const Registration *) lfirst(cell))->relation == member)
			sources = foreach_delete_current(sources, cell);
	if (sources != NIL)
		capture_log_rows(member, sources, CHANGE_REMOVES);
}

static char *
newest_name(Oid relid, AttrNumber attnum)
{
	Relation attributes = table_open(AttributeRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	char *name = NULL;

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
				Int16GetDatum(attnum));
	scan = systable_beginscan(attributes, AttributeRelidNumIndexId, true, SnapshotSelf, 2, keys);
	if ((tuple = systable_getnext(scan)) != NULL)
		name = pstrdup(NameStr(((Form_pg_attribute) GETSTRUCT(tuple))->attname));
	systable_endscan(scan);
	table_close(attributes, AccessShareLock);
	return name;
}

/* A column has just been altered, and the caches still have it as it was. */
void
ddl_follow_rename(Oid relid, AttrNumber attnum)
{
	Registration entry;
	const char *old_name;
	const char *new_name;

	if (!registry_find(relid, &entry) || entry.kind == KIND_STREAM || entry.relation != relid)
		return;
	old_name = get_attname(relid, attnum, true);
	new_name = newest_name(relid, attnum);
	if (old_name == NULL || new_name == NULL || strcmp(old_name, new_name) == 0)
		return;
	inputs_rename(entry.id, old_name, new_name);
}

static void
refuse_change(const char *what, Oid table, const Input *input)
{
	Registration reader = {0};

	registry_find_id(input->view, SnapshotSelf, &reader);
	ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot %s \"%s\", which continuous view \"%s\" follows", what,
				   get_rel_name(table), get_rel_name(reader.relation)),
			errhint("Drop the continuous view first."));
}

static const Input *
any_input(List *sources)
{
	return linitial(inputs_of_source(((const Registration *) linitial(sources))->id));
}

/* A view that reads whole rows would lack a new column, for all the rows that it has. */
static void
check_whole_rows(Oid table)
{
	Registration source;
	Registration reader;
	ListCell *plan;
	ListCell *cell;

	if (!registry_find(table, &source) || source.kind != KIND_TABLE)
		return;
	foreach(plan, ddl_plans_reading(table))
	{
		List *inputs;

		registry_find(((const ViewPlan *) lfirst(plan))->view->table, &reader);
		inputs = inputs_of_view(reader.id, SnapshotSelf);
		foreach(cell, ((const ViewPlan *) lfirst(plan))->tables)
		{
			const TableNode *node = lfirst(cell);

			for (int i = 0; node->relid == table && i < node->node.columns->natts; i++)
				if (inputs_find(inputs, source.id,
								NameStr(TupleDescAttr(node->node.columns, i)->attname)) == NULL)
					refuse_change("add a column to the whole rows of", table, linitial(inputs));
		}
	}
}

/* SET EXPRESSION rewrites a column, and fires no trigger. */
static void
check_not_captured(Oid member, const char *column)
{
	ListCell *cell;

	foreach(cell, sources_of(member))
	{
		int64 id = ((const Registration *) lfirst(cell))->id;
		const Input *input = inputs_find(inputs_of_source(id), id, column);

		if (input != NULL)
			refuse_change("recompute a column of", member, input);
	}
}

/*
 * A command that names one of our triggers is refused.  After one that enables
 * or disables them all, as a bulk load may, ours are simply set as they were.
 * So they are after a restore that is cleaning up, which will drop the view too.
 */
static void
check_triggers(Oid member, bool by_name)
{
	List *sources = OidIsValid(member) ? sources_of(member) : NIL;

	if (sources == NIL || capture_has_triggers(member))
		return;
	if (by_name && check_function_bodies)
		refuse_change("drop, disable or change the capture triggers of", member,
					  any_input(sources));
	capture_update_triggers(member);
}

static void
follow_change(Oid table, const AlterTableCmd *change)
{
	ListCell *cell;

	switch (change->subtype)
	{
		case AT_AttachPartition:
		case AT_DetachPartition:
		case AT_DetachPartitionFinalize:
			follow_link(RangeVarGetRelid(castNode(PartitionCmd, change->def)->name, NoLock, false),
						table, change->subtype == AT_AttachPartition ? 0 : CHANGE_REMOVES);
			break;
		case AT_AddInherit:
		case AT_DropInherit:
			follow_link(table, RangeVarGetRelid((RangeVar *) change->def, NoLock, false),
						change->subtype == AT_AddInherit ? 0 : CHANGE_REMOVES);
			break;
		case AT_SetUnLogged:
		case AT_EnableRowSecurity:
			check_sources(sources_of(table));
			break;
		case AT_AddColumn:
			foreach(cell, capture_members(table, NULL, NoLock))
				check_whole_rows(lfirst_oid(cell));
			break;
		case AT_EnableTrig:
		case AT_EnableReplicaTrig:
		case AT_DisableTrig:
		case AT_EnableTrigAll:
		case AT_DisableTrigAll:
		case AT_EnableTrigUser:
		case AT_DisableTrigUser:
			foreach(cell, capture_members(table, NULL, NoLock))
				check_triggers(lfirst_oid(cell), change->name != NULL);
			break;
		default:
			foreach(cell,
					compat_sets_expression(change) ? capture_members(table, NULL, NoLock) : NIL)
				check_not_captured(lfirst_oid(cell), change->name);
	}
}

static void
follow_create(const CreateStmt *create)
{
	Oid child = get_relname_relid(create->relation->relname,
								  RangeVarGetCreationNamespace(create->relation));
	List *sources = OidIsValid(child) ? sources_of(child) : NIL;

	check_sources(sources);
	if (sources != NIL)
		capture_update_triggers(child);
}

static Oid
find_table(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

/* After a command has run.  A restore that is under way brings the triggers itself. */
void
ddl_follow_tables(const Node *command)
{
	const CreateStmt *create = (const CreateStmt *) command;
	const RenameStmt *rename = (const RenameStmt *) command;
	const DropStmt *drop = (const DropStmt *) command;
	bool creates = IsA(command, CreateStmt) || IsA(command, CreateForeignTableStmt);
	ListCell *cell;

	if (!(creates ? create->inhRelations != NIL
				  : IsA(command, AlterTableStmt) || IsA(command, CreateTrigStmt) ||
						IsA(command, RenameStmt) || IsA(command, DropStmt)) ||
		!ready_is_set())
		return;
	CommandCounterIncrement();

	if (creates)
		follow_create(create);
	else if (IsA(command, AlterTableStmt))
	{
		const AlterTableStmt *alter = (const AlterTableStmt *) command;
		Oid table = find_table(alter->relation);

		foreach(cell, OidIsValid(table) ? alter->cmds : NIL)
			follow_change(table, lfirst(cell));
	}
	else if (IsA(command, CreateTrigStmt))
		check_triggers(find_table(((const CreateTrigStmt *) command)->relation), true);
	else if (IsA(command, RenameStmt) && rename->renameType == OBJECT_TRIGGER)
		check_triggers(find_table(rename->relation), true);
	else if (IsA(command, DropStmt) && drop->removeType == OBJECT_TRIGGER)
		foreach(cell, drop->objects)
			check_triggers(
				find_table(makeRangeVarFromNameList(list_delete_last(list_copy(lfirst(cell))))),
				true);
}
