/*
 * adopt.c
 *	  Starting streams, views and triggers after a restore.
 *
 * A full dump brings the registry along.  A schema-only dump has just the
 * definitions, which are registered here, as new and empty objects.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/ready.h"
#include "catalog/registry.h"
#include "catalog/tables.h"
#include "catalog/triggers.h"
#include "ddl/ddl.h"
#include "ddl/trigger.h"
#include "log/append.h"
#include "log/order.h"

PG_FUNCTION_INFO_V1(ddl_start);
PG_FUNCTION_INFO_V1(ddl_restored);

/* Only a table whose columns all have ids */
static const char *const find_streams =
	"SELECT c.oid FROM pg_foreign_table t"
	" JOIN pg_foreign_server s ON s.oid = t.ftserver AND s.srvname = 'stream'"
	" JOIN pg_class c ON c.oid = t.ftrelid AND c.relpersistence = 'p'"
	" WHERE NOT EXISTS (SELECT FROM pg_attribute a"
	"  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"
	"  AND NOT EXISTS (SELECT FROM unnest(a.attfdwoptions) o WHERE o ~ '^id=[0-9]{1,9}$'))";

#define FIND_MARKED(marker) \
	"SELECT v.oid FROM pg_depend marker" \
	" JOIN pg_rewrite r ON (marker.classid, marker.objid) = (r.tableoid, r.oid)" \
	" JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v' AND v.relpersistence = 'p'" \
	" WHERE marker.refclassid = 'pg_proc'::regclass" \
	" AND marker.refobjid = '" marker "'::regproc"

static const char *const find_definitions = FIND_MARKED("stream.continuous");
static const char *const find_triggers = FIND_MARKED("stream.continuous_trigger");

static const char *const find_guarded =
	"SELECT g.tgrelid FROM pg_trigger g WHERE g.tgfoid = 'stream.guard'::regproc";

static List *
find_unregistered(const char *query)
{
	List *found = NIL;
	Registration entry;

	if (SPI_execute(query, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not look for streams and continuous views");
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		Oid relid = DatumGetObjectId(
			SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &(bool){false}));

		if (!registry_find(relid, &entry))
			found = lappend_oid(found, relid);
	}
	return found;
}

static Oid
owner_of(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	Oid owner = rel->rd_rel->relowner;

	relation_close(rel, NoLock);
	return owner;
}

static void
adopt_trigger(Oid definition)
{
	const TriggerDef *trigger;
	Registration stream;

	if (triggers_find_definition(definition) != NULL)
		return;
	trigger = triggerdef_read(definition);
	if (registry_find(trigger->stream, &stream) && stream.relation == trigger->stream &&
		stream.kind == KIND_STREAM && triggers_find_name(stream.id, trigger->name) == NULL)
		ddl_register_trigger(definition, trigger, stream.id);
}

/* stream.start(), which the refresh of stream.ready calls */
Datum
ddl_start(PG_FUNCTION_ARGS)
{
	List *definitions;
	List *streams;
	List *outputs;
	Registration entry;
	ListCell *cell;

	order_check_era();
	SPI_connect();
	streams = find_unregistered(find_streams);
	outputs = list_concat(find_unregistered(find_guarded), streams);
	definitions = find_unregistered(find_definitions);
	foreach(cell, definitions)
	{
		const ViewDef *view = viewdef_read(lfirst_oid(cell));

		if (list_member_oid(outputs, view->table) && !registry_find(view->table, &entry) &&
			owner_of(view->table) == view->owner)
			ddl_register_view(lfirst_oid(cell));
	}
	foreach(cell, streams)
		if (!registry_find(lfirst_oid(cell), &entry))
			registry_add((Registration){.kind = KIND_STREAM, .relation = lfirst_oid(cell)});

	/* Only now can a plan tell what kind each of its sources is. */
	foreach(cell, definitions)
		if (registry_find(lfirst_oid(cell), &entry))
			ddl_register_inputs(entry.id, plan_build(viewdef_read(entry.definition), NULL));
	foreach(cell, find_unregistered(find_triggers))
		adopt_trigger(lfirst_oid(cell));
	SPI_finish();

	log_append_definitions_changed();
	PG_RETURN_BOOL(true);
}

/* stream.restored(), the function of an event trigger that has only to exist */
Datum
ddl_restored(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}

/* Before a command runs.  Another database's places and state would be mixed with ours. */
void
ddl_check_restore(const Node *command)
{
	const CopyStmt *copy = (const CopyStmt *) command;

	if (IsA(command, CopyStmt) && copy->is_from && copy->relation->schemaname != NULL &&
		strcmp(copy->relation->schemaname, "stream_catalog") == 0 && ready_is_set())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot restore streams into a database whose own have started"),
				errhint("Restore into an empty database, or with --clean. To restore in stages, "
						"use --section instead of --schema-only and --data-only."));
}

/* After a command has run.  If it completes a restored schema that came without data, start. */
void
ddl_follow_restore(const Node *command)
{
	ObjectAddress trigger;
	ObjectAddress extension;

	if (!IsA(command, CreateEventTrigStmt) ||
		strcmp(((const CreateEventTrigStmt *) command)->trigname, READY_TRIGGER) != 0 ||
		!ready_exists())
		return;
	CommandCounterIncrement();

	/* SQL has no DEPENDS ON EXTENSION for an event trigger. */
	ObjectAddressSet(trigger, EventTriggerRelationId, get_event_trigger_oid(READY_TRIGGER, false));
	ObjectAddressSet(extension, ExtensionRelationId, tables_extension());
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);

	/* Under pg_upgrade the registry only looks empty: its files come later. */
	if (!IsBinaryUpgrade && !ready_is_set() && registry_list(SnapshotSelf) == NIL)
		ready_set();
}
