/*
 * adopt.c
 *	  Starting streams, views and triggers after a restore.
 *
 * A full dump brings the registry along.  A dump of the schema alone, or of some schemas, has just
 * the definitions, which are registered here as new objects.  Anyone can write such a definition
 * by hand, so an error in one must not keep the others from starting.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/ready.h"
#include "catalog/streamdef.h"
#include "ddl/adopt.h"
#include "ddl/lookups.h"
#include "ddl/register.h"
#include "ddl/trigger.h"
#include "log/append.h"
#include "log/order.h"
#include "storage/registry.h"
#include "storage/triggers.h"
#include "support/error.h"
#include "support/role.h"

PG_FUNCTION_INFO_V1(ddl_start);

/* "outputs" are the tables and streams that have yet to be registered. */
typedef void (*AdoptFunction)(Oid definition, List *outputs);

typedef struct Adoption
{
	AdoptFunction adopt;
	Oid definition;
	List *outputs;
} Adoption;

/* The foreign tables of our server whose columns all have ids */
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
	"SELECT g.tgrelid FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid AND c.relkind = 'r'"
	" WHERE g.tgfoid = 'stream.guard'::regproc";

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

		if (!registry_find(relid, &entry) && triggers_find_definition(relid) == NULL)
			found = lappend_oid(found, relid);
	}
	return found;
}

/* A superuser who restores a dump vouches for the rights of its objects' owners. */
static bool
is_vouched_for(void)
{
	return MyBackendType != B_BG_WORKER && superuser_arg(GetOuterUserId());
}

/* Refuse a newly registered stream that cannot be read, which would make stream.streams fail. */
static void
check_stream(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	const StreamDef *stream;

	CommandCounterIncrement();
	stream = streamdef_read(rel);
	for (int i = 0; i < stream->columns->natts; i++)
		for (int j = 0; j < i; j++)
			if (stream->column_ids[i] == stream->column_ids[j])
				ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("two columns have the id %d", stream->column_ids[i]));
	table_close(rel, AccessShareLock);
}

static void
adopt_stream(Oid relid, List *outputs)
{
	Registration entry;

	if (registry_find(relid, &entry))
		return;
	registry_add((Registration){.kind = KIND_STREAM, .relation = relid});
	check_stream(relid);
}

static void
adopt_trigger(Oid definition, List *outputs)
{
	const TriggerDef *trigger = triggerdef_read(definition);
	Registration stream;

	if (!is_vouched_for())
	{
		RoleSwitch outside = role_enter(trigger->owner, NIL);

		triggerdef_check_privileges(trigger);
		role_leave(outside);
	}
	if (registry_find(trigger->stream, &stream) && stream.relation == trigger->stream &&
		stream.kind == KIND_STREAM && triggers_find_name(stream.id, trigger->name) == NULL)
		ddl_register_trigger(definition, trigger, stream.id);
}

/*
 * Register a view, if its table is among "outputs".  A table is there only once its guard trigger
 * has been restored, and so the worker cannot fill a table whose rows are still to come.
 */
static void
adopt_view(Oid definition, List *outputs)
{
	const ViewDef *view = viewdef_read(definition);
	int ncolumns = ExecCleanTargetListLength(view->query->targetList) + viewdef_added_columns(view);
	Registration entry;

	if (registry_find(view->table, &entry) || role_owner_of(view->table) != view->owner ||
		!list_member_oid(outputs, view->table))
		return;
	if (ncolumns > 0 && get_attname(view->table, (AttrNumber) ncolumns, true) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("\"%s\" has fewer columns than its query", get_rel_name(view->table)));
	ddl_register_view(definition);
	if (view->makes_stream)
		check_stream(view->table);
}

/*
 * Register what a view reads.  That keeps a stream's events even while the view has failed, so the
 * owner's rights cannot be left for the worker to check.
 */
static void
adopt_inputs(Oid definition, List *outputs)
{
	const ViewPlan *plan;
	Registration entry;

	if (!registry_find(definition, &entry))
		return;
	plan = plan_build(viewdef_read(definition), NULL);
	if (!is_vouched_for())
	{
		RoleSwitch outside = role_enter(plan->view->owner, NIL);

		plan_check_privileges(plan);
		ddl_check_may_capture(plan);
		role_leave(outside);
	}
	ddl_check_not_circular(plan);
	ddl_register_inputs(entry.id, plan);
}

static void
adopt_one(void *arg)
{
	const Adoption *adoption = arg;

	adoption->adopt(adoption->definition, adoption->outputs);
}

/*
 * Adopt each definition, turning errors into warnings.  A view whose inputs could not be
 * registered fails when it is loaded, and so shows in stream.views.
 */
static void
try_each(AdoptFunction adopt, List *definitions, List *outputs)
{
	ListCell *cell;

	foreach(cell, definitions)
	{
		const ErrorData *error =
			error_catch(adopt_one, &(Adoption){adopt, lfirst_oid(cell), outputs});

		if (error != NULL)
			ereport(
				WARNING, errcode(error->sqlerrcode),
				errmsg("could not start what %s \"%s\" defines: %s",
					   get_rel_relkind(lfirst_oid(cell)) == RELKIND_VIEW ? "view" : "foreign table",
					   get_rel_name(lfirst_oid(cell)), error->message));
	}
}

/* stream.start(), which the refresh of stream.ready calls */
Datum
ddl_start(PG_FUNCTION_ARGS)
{
	List *definitions;
	List *streams;
	List *outputs;

	order_check_era();
	SPI_connect();
	streams = find_unregistered(find_streams);
	outputs = list_concat(find_unregistered(find_guarded), streams);
	definitions = find_unregistered(find_definitions);

	try_each(adopt_view, definitions, outputs);
	try_each(adopt_stream, streams, NIL);

	/* Only now can a plan tell what kind each of its sources is. */
	try_each(adopt_inputs, definitions, NIL);
	ddl_adopt_lookups();
	try_each(adopt_trigger, find_unregistered(find_triggers), NIL);
	SPI_finish();

	log_append_definitions_changed();
	PG_RETURN_BOOL(true);
}

/* Would stream.start() find anything to do? */
bool
ddl_has_unstarted(void)
{
	RoleSwitch outside = role_enter_safely(GetUserId());
	bool found = !ready_exists() && registry_list(SnapshotSelf) != NIL;

	SPI_connect();
	found = found || find_unregistered(find_streams) != NIL ||
			find_unregistered(find_definitions) != NIL || find_unregistered(find_triggers) != NIL;
	SPI_finish();
	role_leave(outside);
	return found;
}
