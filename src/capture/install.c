/*
 * install.c
 *	  Beginning the capture of a table, and keeping its triggers right.
 *
 * The triggers are ordinary ones, so that they are dumped, and restored after
 * the rows.  They have no arguments, and serve every source that their table is
 * a member of.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "catalog/managed.h"
#include "catalog/marker.h"
#include "compat.h"
#include "storage/inputs.h"
#include "storage/tables.h"

static const struct
{
	const char *name;
	int16 type;
} triggers[] = {{CAPTURE_ROW_TRIGGER, TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
										  TRIGGER_TYPE_DELETE},
				{CAPTURE_TRUNCATE_TRIGGER, TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE}};

/* Is the relation one of the extension's tables, or any other table in their schema? */
bool
capture_is_own_catalog(Oid table)
{
	return get_rel_relkind(table) == RELKIND_RELATION &&
		   get_rel_namespace(table) == get_namespace_oid("stream_catalog", true) &&
		   tables_installed();
}

/* Why a member cannot be captured, as the end of a sentence; or NULL */
static const char *
find_fault(Relation member)
{
	char kind = member->rd_rel->relkind;

	if (kind == RELKIND_MATVIEW)
		return "is a materialized view";
	if (kind == RELKIND_FOREIGN_TABLE)
		return "is a foreign table or a stream";
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		return "is not a table";
	if (IsSystemRelation(member) || capture_is_own_catalog(RelationGetRelid(member)))
		return "is a catalog";
	if (kind == RELKIND_RELATION && member->rd_tableam != GetHeapamTableAmRoutine())
		return psprintf("has access method \"%s\" instead of heap",
						get_am_name(member->rd_rel->relam));
	if (member->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		return "is temporary";
	if (member->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		return "is unlogged, so a crash would empty it unseen";
	return NULL;
}

/* Why a table could change unseen, as a sentence; or NULL */
const char *
capture_obstacle(Oid table)
{
	List *members = capture_members(table, NULL, AccessShareLock);
	const char *kind;
	Oid managed = managed_find(members, NULL, &kind);
	ListCell *cell;

	if (OidIsValid(managed))
		return psprintf("Relation \"%s\" is %s.", get_rel_name(managed), kind);
	foreach(cell, members)
	{
		Relation member = relation_open(lfirst_oid(cell), NoLock);
		const char *fault = find_fault(member);

		relation_close(member, NoLock);
		if (fault != NULL)
			return psprintf("Relation \"%s\" %s.", get_rel_name(lfirst_oid(cell)), fault);
	}
	return NULL;
}

static void
refuse_table(Oid table, const char *obstacle)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a continuous view cannot follow the changes of \"%s\"", get_rel_name(table)),
			errdetail_internal("%s", obstacle),
			errhint("Only permanent tables can be followed. With lookup = 'current', a stream "
					"with no window, or NOW, TUMBLE or HOP, can look any relation up."));
}

/* Refuse a table that could change unseen. */
void
capture_check(Oid table)
{
	const char *obstacle = capture_obstacle(table);

	if (obstacle != NULL)
		refuse_table(table, obstacle);
}

static const Trigger *
find_trigger(Relation member, int index)
{
	for (int i = 0; member->trigdesc != NULL && i < member->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &member->trigdesc->triggers[i];

		if (strcmp(trigger->tgname, triggers[index].name) == 0 &&
			trigger->tgtype == triggers[index].type && trigger->tgnattr == 0 &&
			trigger->tgqual == NULL && !trigger->tgdeferrable &&
			marker_is_function(trigger->tgfoid, "capture"))
			return trigger;
	}
	return NULL;
}

/* Has a member the triggers that it should, and are they enabled? */
bool
capture_has_triggers(Oid relid)
{
	Relation member = relation_open(relid, AccessShareLock);
	bool result = true;

	for (int i = 0; i < (int) lengthof(triggers) && member->rd_rel->relkind == RELKIND_RELATION;
		 i++)
		result &= find_trigger(member, i) != NULL &&
				  find_trigger(member, i)->tgenabled == TRIGGER_FIRES_ALWAYS;
	relation_close(member, NoLock);
	return result;
}

/* Create a trigger as the member's owner, since the view's owner need not have the right to. */
static void
create_trigger(Relation member, int index)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	int16 type = triggers[index].type;
	Oid user;
	int security;

	statement->trigname = pstrdup(triggers[index].name);
	statement->funcname = list_make2(makeString("stream"), makeString("capture"));
	statement->row = (type & TRIGGER_TYPE_ROW) != 0;
	statement->timing = type & TRIGGER_TYPE_TIMING_MASK;
	statement->events = type & TRIGGER_TYPE_EVENT_MASK;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(member->rd_rel->relowner, security | SECURITY_LOCAL_USERID_CHANGE);
	CreateTriggerFiringOn(statement, NULL, RelationGetRelid(member), InvalidOid, InvalidOid,
						  InvalidOid, InvalidOid, InvalidOid, NULL, false, false,
						  TRIGGER_FIRES_ALWAYS);
	SetUserIdAndSecContext(user, security);
}

/*
 * Take a relation's triggers away.  A restore creates a trigger and then enables it by name, so
 * "spares_new" leaves those that are as CREATE TRIGGER makes them.  A partition's copy of a trigger
 * that a user has made is not ours.
 */
void
capture_drop_triggers(Oid relid, bool spares_new)
{
	Relation member = relation_open(relid, ShareRowExclusiveLock);

	for (int i = 0; i < (int) lengthof(triggers) && member->rd_rel->relkind == RELKIND_RELATION;
		 i++)
	{
		const Trigger *trigger = find_trigger(member, i);

		if (trigger != NULL && !trigger->tgisclone &&
			!(spares_new && trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN))
			performDeletion(&(ObjectAddress){TriggerRelationId, trigger->tgoid, 0}, DROP_RESTRICT,
							PERFORM_DELETION_INTERNAL);
		CommandCounterIncrement();
	}
	relation_close(member, NoLock);
}

/* Give a relation its triggers if it is a member of a source, and else take them away. */
void
capture_update_triggers(Oid relid)
{
	Relation member = relation_open(relid, ShareRowExclusiveLock);

	if (capture_sources_of(relid) == NIL)
		capture_drop_triggers(relid, false);
	else if (member->rd_rel->relkind == RELKIND_RELATION)
		for (int i = 0; i < (int) lengthof(triggers); i++)
		{
			const Trigger *trigger = find_trigger(member, i);

			if (trigger == NULL)
				create_trigger(member, i);
			else if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
				compat_enable_trigger_always(member, triggers[i].name);
			CommandCounterIncrement();
		}
	CacheInvalidateRelcache(member);
	relation_close(member, NoLock);
}

/* Make the members log what the inputs now ask for. */
static void
update_members(List *members)
{
	ListCell *cell;

	foreach(cell, members)
		capture_update_triggers(lfirst_oid(cell));
	CommandCounterIncrement();
}

/* A column's id in a source's log.  All the views of a table must use the same one. */
static int
choose_column_id(const Registration *source, const char *name)
{
	const Input *known = inputs_find(inputs_of_source(source->id), source->id, name);

	if (source->kind == KIND_VIEW)
		return get_attnum(source->relation, name);
	return known != NULL ? known->column_id : inputs_new_column_id(source->id);
}

static void
add_column(int64 view, const Registration *source, const char *name)
{
	if (get_attgenerated(source->relation, get_attnum(source->relation, name)) == 'v')
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous view cannot follow virtual generated column \"%s\"", name),
				errhint("Put its expression in the query, or make the column STORED."));
	inputs_add(view, source->id, choose_column_id(source, name), name);
}

/*
 * Record that a view follows some columns of a table or of a continuous view.  Locking the members
 * waits for the table's writers, so every later writer logs those columns.
 */
void
capture_add_reader(int64 view, Oid table, List *column_names)
{
	List *members = NIL;
	Registration source;
	ListCell *cell;

	if (!registry_find(table, &source) || source.kind != KIND_VIEW)
		members = capture_lock_for_reader(table);
	capture_check(table);
	if (!registry_find(table, &source))
	{
		inputs_begin_table(registry_add((Registration){.kind = KIND_TABLE, .relation = table}));
		registry_find(table, &source);
	}

	inputs_add(view, source.id, 0, NULL);
	foreach(cell, column_names)
		add_column(view, &source, strVal(lfirst(cell)));
	update_members(members);
}

/* If a view follows a table, have it follow just these columns.  This locks only for a change. */
void
capture_set_columns(int64 view, Oid table, List *column_names)
{
	List *inputs = inputs_of_view(view, SnapshotSelf);
	List *missing = list_copy(column_names);
	List *surplus = NIL;
	List *members = NIL;
	Registration source;
	ListCell *cell;

	if (!registry_find(table, &source) || inputs_find(inputs, source.id, NULL) == NULL)
		return;
	foreach(cell, inputs)
	{
		Input *input = lfirst(cell);
		String *name = makeString(NameStr(input->column_name));

		if (input->source != source.id || input->column_id == 0)
			continue;
		if (!list_member(missing, name))
			surplus = lappend_int(surplus, input->column_id);
		missing = list_delete(missing, name);
	}
	if (source.kind == KIND_TABLE && (missing != NIL || surplus != NIL))
		members = capture_members(table, NULL, ShareRowExclusiveLock);
	foreach(cell, missing)
		add_column(view, &source, strVal(lfirst(cell)));
	foreach(cell, surplus)
		tables_delete(TABLE_INPUT, 3, (int64[]){view, source.id, lfirst_int(cell)},
					  BTEqualStrategyNumber);
	update_members(members);
}
