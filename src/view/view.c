/*
 * view.c
 *	  A view's life in a worker: meeting it, locking it, and running code as its owner.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/dependencies.h"
#include "dataflow/meter.h"
#include "state/cache.h"
#include "storage/inputs.h"
#include "support/role.h"
#include "view/quarantine.h"
#include "view/replace.h"
#include "view/turn.h"

View *view_running;

static RoleSwitch outside; /* what view_leave restores */

/* Make the View that produces a source, and list it among the readers of its own sources. */
View *
view_create(Source *output, List *all_sources)
{
	List *inputs = inputs_of_view(output->entry.id, GetActiveSnapshot());
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	View *view = palloc0(sizeof(View));
	ListCell *cell;

	view->entry = output->entry;
	view->output = output;
	view->progress.context = TopMemoryContext;
	view->loaded = (LoadedView){.turn = &plain_turn, .skipped_to = TIME_MIN};
	output->producer = view;
	foreach(cell, inputs)
	{
		const Input *input = lfirst(cell);
		Source *source = input->column_id == 0 ? find_by_id(all_sources, input->source) : NULL;

		if (source == NULL)
			continue;
		view->sources = lappend(view->sources, source);
		source->readers = lappend(source->readers, view);
	}
	MemoryContextSwitchTo(caller);
	view->rerooted = view_replace_leaves_sources(view);
	return view;
}

/* This worker is to run the view from now on, so read how far the view has come. */
void
view_adopt(View *view)
{
	List *relations = list_append_unique_oid(viewdef_relations(view->entry.definition, false),
											 view->entry.definition);
	MemoryContext caller;
	ListCell *cell;

	view->start = cut_totals(registration_start_mark(view->entry.id), SnapshotSelf).arrival;
	view->retry_at = TIME_MIN;
	view->awaited = view->retries = 0;
	progress_read(view->entry.id, SnapshotSelf, &view->progress);
	view_replace_prepare(view);

	/* Horizons go by position, and the view may have begun or ceased to look a table up. */
	if (view->progress.horizons.count != list_length(view->sources))
		progress_resize(&view->progress, &view->progress.horizons, 0);

	foreach(cell, view->sources)
		relations = list_append_unique_oid(relations, ((Source *) lfirst(cell))->entry.relation);
	list_free(view->relations);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	view->relations = list_copy(relations);
	MemoryContextSwitchTo(caller);
}

void
view_free(View *view)
{
	ListCell *cell;

	view_unload(view);
	foreach(cell, view->sources)
		((Source *) lfirst(cell))->readers =
			list_delete_ptr(((Source *) lfirst(cell))->readers, view);
	view->output->producer = NULL;
	progress_free(&view->progress);
	list_free(view->sources);
	list_free(view->relations);
	pfree(view);
}

/* The time from which the view still needs the events of one of its sources, by its progress */
TimestampTz
view_horizon(const View *view, const Source *source)
{
	int place = 0;

	while (list_nth(view->sources, place) != source)
		place++;
	return progress_number(&view->progress.horizons, place, TIME_MIN);
}

/* A followed table's partitions are needed until the view has read them, and a lookup's always. */
static List *
relations_needed(const View *view)
{
	const Driver *driver = view->loaded.driver;
	List *relations = view->relations;
	ListCell *cell;

	foreach(cell, view->loaded.row_types)
		relations = list_concat_copy(relations,
									 list_make1_oid(((const Dependency *) lfirst(cell))->object));
	foreach(cell,
			driver == NULL || !driver->primed || driver->looked_up != NIL ? view->sources : NIL)
	{
		const Registration *source = &((const Source *) lfirst(cell))->entry;

		if (source->kind == KIND_TABLE)
			relations =
				list_concat_copy(relations, capture_members(source->relation, NULL, NoLock));
	}
	return relations;
}

/*
 * Lock all that a step of the view touches, without waiting.  Returns NULL, or else what the
 * view has to wait for.
 */
const char *
view_lock(const View *view)
{
	ListCell *cell;

	foreach(cell, relations_needed(view))
	{
		Oid relid = lfirst_oid(cell);
		bool locked = ConditionalLockRelationOid(
			relid, relid == view->entry.relation ? RowExclusiveLock : AccessShareLock);
		const char *name = get_rel_name(relid);

		if (name == NULL)
			return "its removal";
		if (!locked)
			return psprintf("a lock on \"%s\"", name);
	}
	return NULL;
}

static void
look_up_name(View *view)
{
	char *schema;
	char *name;

	view->named_at = SharedInvalidMessageCounter + 1;
	schema = get_namespace_name(get_rel_namespace(view->entry.relation));
	name = get_rel_name(view->entry.relation);
	strlcpy(view->name, name != NULL ? quote_qualified_identifier(schema, name) : "",
			sizeof(view->name));
}

/* Name the view in pg_stat_activity.  In a small step, the lookups would be a cost that shows. */
static void
report_activity(View *view)
{
	bool fills = !view->progress.filled ||
				 (view->loaded.dataflow != NULL && view->loaded.dataflow->meter.fills != NIL);
	char activity[NAMEDATALEN + sizeof(view->name)];

	if (view->named_at != SharedInvalidMessageCounter + 1)
		look_up_name(view);
	strcpy(stpcpy(activity, fills ? "filling continuous view " : "running continuous view "),
		   view->name);
	pgstat_report_activity(STATE_RUNNING, activity);
}

/*
 * Until view_leave, run as the view's owner and under its settings.  An error or a crash
 * meanwhile is blamed on the view.
 */
void
view_enter(View *view)
{
	view_enter_unloaded(view, view->loaded.dataflow->plan->view);
}

/* The same for a view that has no plan yet */
void
view_enter_unloaded(View *view, const ViewDef *definition)
{
	Assert(!InSecurityRestrictedOperation());
	view_running = view;
	meter_start();
	if (pgstat_track_activities)
		report_activity(view);
	quarantine_watch(view->entry.id);
	outside = role_enter(definition->owner, definition->settings);
	cache_leave();
	if (view->loaded.dataflow != NULL)
		cache_enter(&view->loaded.dataflow->host);
}

void
view_leave(View *view)
{
	Assert(view_is_entered(view));
	if (view->loaded.dataflow != NULL)
		dataflow_await(view->loaded.dataflow);
	cache_leave();
	role_leave(outside);
	quarantine_watch(0);
	if (view->loaded.dataflow != NULL)
		meter_stop(view->loaded.dataflow);
	pgstat_report_activity(STATE_RUNNING, VIEWS_ACTIVITY);
	view_running = NULL;
}
