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
#include "catalog/objectaddress.h"
#include "catalog/pg_trigger.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "capture/capture.h"
#include "catalog/ready.h"
#include "compat.h"
#include "ddl/follow.h"
#include "ddl/register.h"
#include "ddl/restore.h"
#include "storage/inputs.h"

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
sources_except(List *sources, List *others)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, sources)
		if (!has_source(others, ((const Registration *) lfirst(cell))->id))
			result = lappend(result, lfirst(cell));
	return result;
}

static void
check_sources(List *sources)
{
	ListCell *cell;

	foreach(cell, sources)
		capture_check(((const Registration *) lfirst(cell))->relation);
}

/*
 * A table's parents have changed.  Log its members' rows as leaving the sources that they are no
 * longer in, and as joining the new ones.  With multiple inheritance there may be neither.
 */
static void
follow_parents(Oid child, List *old_parents)
{
	List *sources = capture_sources_of(child);
	ListCell *cell;

	if (sources == NIL && capture_sources_if(child, child, old_parents) == NIL)
		return;
	check_sources(sources);
	foreach(cell, capture_members(child, NULL, ShareRowExclusiveLock))
	{
		Oid member = lfirst_oid(cell);
		List *before = capture_sources_if(member, child, old_parents);
		List *after = capture_sources_of(member);

		capture_log_rows(member, sources_except(before, after), CHANGE_REMOVES);
		capture_log_rows(member, sources_except(after, before), 0);
		capture_update_triggers(member);
	}
}

/* One command may add and remove several parents, so undo them all to find the old ones. */
static void
follow_inheritance(Oid table, List *changes)
{
	List *parents = capture_parents(table);
	bool changed = false;

	for (int i = list_length(changes) - 1; i >= 0; i--)
	{
		const AlterTableCmd *change = list_nth(changes, i);
		Oid parent;

		if (change->subtype != AT_AddInherit && change->subtype != AT_DropInherit)
			continue;
		parent = RangeVarGetRelid((RangeVar *) change->def, NoLock, false);
		parents = change->subtype == AT_AddInherit ? list_delete_oid(parents, parent)
												   : lappend_oid(parents, parent);
		changed = true;
	}
	if (changed)
		follow_parents(table, parents);
}

static Oid
table_of_trigger(Oid trigger)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(triggers, Anum_pg_trigger_oid, trigger);
	Oid table = InvalidOid;

	if (tuple != NULL &&
		namestrcmp(&((Form_pg_trigger) GETSTRUCT(tuple))->tgname, CAPTURE_ROW_TRIGGER) == 0)
		table = ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid;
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
 * A trigger or a relation is about to be dropped.  PostgreSQL drops a table part by part, and a
 * member's rows must be logged as removed while they can still be read.  So do that when our row
 * trigger or the index of the member's TOAST table goes, whichever is first.  *done lists the
 * members that have been logged.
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
	sources = capture_sources_of(member);
	foreach(cell, sources)
		if (((const Registration *) lfirst(cell))->relation == member)
			sources = foreach_delete_current(sources, cell);
	if (sources != NIL)
		capture_log_rows(member, sources, CHANGE_REMOVES);
}

/* A column's name as the current command has left it, which the syscache does not show yet */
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

static void
refuse_change(const char *what, Oid table, Oid view)
{
	ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot %s \"%s\", which continuous view \"%s\" follows", what,
				   get_rel_name(table), get_rel_name(view)),
			errhint("Drop the continuous view first."));
}

static bool
has_whole_row(Node *node, const Oid *type)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno == InvalidAttrNumber && ((Var *) node)->vartype == *type;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_whole_row, (void *) type, 0);
	return expression_tree_walker(node, has_whole_row, (void *) type);
}

/* Does a definition use a table's whole row, in its own query or through a plain view? */
static bool
reads_whole_rows(Oid definition, Oid table)
{
	Oid type = get_rel_type_id(table);
	bool found = false;
	ListCell *cell;

	foreach(cell, lappend_oid(viewdef_relations(definition, true), definition))
	{
		Relation view;

		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_VIEW)
			continue;
		view = table_open(lfirst_oid(cell), AccessShareLock);
		found |= has_whole_row((Node *) get_view_query(view), &type);
		table_close(view, AccessShareLock);
	}
	return found;
}

/*
 * A column has just been altered.  If it was renamed, rename it in the inputs too.  The syscache
 * still has the old name.
 */
void
ddl_follow_rename(Oid relid, AttrNumber attnum)
{
	Registration entry;
	const char *old_name;
	const char *new_name;
	ListCell *cell;

	if (!registry_find(relid, &entry) || entry.kind == KIND_STREAM || entry.relation != relid)
		return;
	old_name = get_attname(relid, attnum, true);
	new_name = newest_name(relid, attnum);
	if (old_name == NULL || new_name == NULL || strcmp(old_name, new_name) == 0)
		return;

	/* to_jsonb() of a whole row shows the names, so the view's existing results would be stale. */
	foreach(cell, inputs_of_source(entry.id))
	{
		const Input *input = lfirst(cell);
		Registration reader;

		if (strcmp(NameStr(input->column_name), old_name) == 0 &&
			registry_find_id(input->view, SnapshotSelf, &reader) &&
			reads_whole_rows(reader.definition, relid))
			refuse_change("rename a column in the whole rows of", relid, reader.relation);
	}
	inputs_rename(entry.id, old_name, new_name);
}

/*
 * Refuse a new column if a view reads the table's whole rows: the rows that the view has would
 * lack it.
 */
static void
check_whole_rows(Oid table)
{
	Registration source;
	Registration reader;
	ListCell *plan;
	ListCell *cell;

	if (!registry_find(table, &source) || source.kind == KIND_STREAM)
		return;
	foreach(plan, ddl_plans_using(RelationRelationId, table))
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
					refuse_change("add a column to the whole rows of", table, reader.relation);
		}
	}
}

/*
 * Refuse to rewrite a captured column, since a rewrite fires no trigger.  PostgreSQL protects the
 * columns that a query names, but not those read through a whole row.
 */
static void
check_not_captured(const char *what, Oid member, const char *column)
{
	ListCell *cell;

	foreach(cell, capture_sources_of(member))
	{
		int64 id = ((const Registration *) lfirst(cell))->id;
		const Input *input = inputs_find(inputs_of_source(id), id, column);
		Registration reader;

		if (input != NULL && registry_find_id(input->view, SnapshotSelf, &reader))
			refuse_change(what, member, reader.relation);
	}
}

/*
 * See that a member still has its capture triggers.  If the command named one of them, refuse it.
 * If it enabled or disabled all triggers, as a bulk load may, set ours as they were.  Do that too
 * for pg_restore --clean, which will go on to drop the view.
 */
static void
check_triggers(Oid member, bool by_name)
{
	List *sources = OidIsValid(member) ? capture_sources_of(member) : NIL;

	if (sources == NIL || capture_has_triggers(member))
		return;
	if (by_name && !restore_is_running())
		refuse_change("drop, disable or change the capture triggers of", member,
					  capture_oldest_reader(((const Registration *) linitial(sources))->id));
	capture_update_triggers(member);
}

/* A table's members, or the followed tables that are OF a composite type */
static List *
tables_sharing_columns(Oid relid)
{
	List *tables = NIL;
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_COMPOSITE_TYPE)
		return capture_members(relid, NULL, NoLock);
	foreach(cell, registry_list(SnapshotSelf))
	{
		Oid table = ((const Registration *) lfirst(cell))->relation;
		HeapTuple class = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

		if (!HeapTupleIsValid(class))
			continue;
		if (((Form_pg_class) GETSTRUCT(class))->reloftype == get_rel_type_id(relid))
			tables = lappend_oid(tables, table);
		ReleaseSysCache(class);
	}
	return tables;
}

/* A trigger on a partitioned table replaces those of that name on its partitions. */
static void
follow_create_trigger(Oid table, bool replaces)
{
	ListCell *cell;

	foreach(cell, replaces ? capture_members(table, NULL, NoLock) : list_make1_oid(table))
		check_triggers(lfirst_oid(cell), true);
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
			follow_parents(
				RangeVarGetRelid(castNode(PartitionCmd, change->def)->name, NoLock, false),
				change->subtype == AT_AttachPartition ? NIL : list_make1_oid(table));
			break;
		case AT_SetAccessMethod:
		case AT_SetUnLogged:
			check_sources(capture_sources_of(table));
			break;
		case AT_AddColumn:
			foreach(cell, tables_sharing_columns(table))
				check_whole_rows(lfirst_oid(cell));
			break;
		case AT_AlterColumnType:
			/* command/retype.c has checked a command on the table itself. */
			foreach(cell, get_rel_relkind(table) == RELKIND_COMPOSITE_TYPE
							  ? tables_sharing_columns(table)
							  : NIL)
				check_not_captured("change the type of a column of", lfirst_oid(cell),
								   change->name);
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
				check_not_captured("recompute a column of", lfirst_oid(cell), change->name);
	}
}

static void
follow_create(const CreateStmt *create)
{
	Oid child = get_relname_relid(create->relation->relname,
								  RangeVarGetCreationNamespace(create->relation));
	List *sources = OidIsValid(child) ? capture_sources_of(child) : NIL;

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

		if (!OidIsValid(table))
			return;
		follow_inheritance(table, alter->cmds);
		foreach(cell, alter->cmds)
			follow_change(table, lfirst(cell));
	}
	else if (IsA(command, CreateTrigStmt))
		follow_create_trigger(find_table(((const CreateTrigStmt *) command)->relation),
							  ((const CreateTrigStmt *) command)->replace);
	else if (IsA(command, RenameStmt) && rename->renameType == OBJECT_TRIGGER)
		check_triggers(find_table(rename->relation), true);
	else if (IsA(command, DropStmt) && drop->removeType == OBJECT_TRIGGER)
		foreach(cell, drop->objects)
			check_triggers(
				find_table(makeRangeVarFromNameList(list_delete_last(list_copy(lfirst(cell))))),
				true);
}
