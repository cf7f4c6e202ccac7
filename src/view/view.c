/*
 * view.c
 *	  Bringing a view into memory, and running code on its behalf.
 *
 * All that is loaded can be rebuilt from committed tables, so whenever there
 * is doubt about it, it is simply dropped.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/dependencies.h"
#include "catalog/managed.h"
#include "support/role.h"
#include "compat.h"
#include "operator/create.h"
#include "output/output.h"
#include "view/view.h"
#include "view/quarantine.h"
#include "view/signature.h"
#include "output/replace.h"
#include "plan/layout.h"
#include "view/replace.h"

View *view_running;

static RoleSwitch outside;

/* Its sources' partitions are needed only to read their rows. */
static List *
relations_needed(const View *view)
{
	List *relations = view->relations;
	ListCell *cell;

	foreach(cell, view->row_types)
		relations = list_concat_copy(relations,
									 list_make1_oid(((const Dependency *) lfirst(cell))->object));
	foreach(cell, view->driver == NULL || !view->driver->primed ? view->sources : NIL)
	{
		const Registration *source = &((const Source *) lfirst(cell))->entry;

		if (source->kind == KIND_TABLE)
			relations =
				list_concat_copy(relations, capture_members(source->relation, NULL, NoLock));
	}
	return relations;
}

/* Lock what a step touches, or say what is in the way.  We never wait. */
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
become_owner(View *view, const ViewDef *definition)
{
	view_running = view;
	quarantine_watch(view->entry.id);
	outside = role_enter(definition->owner, definition->settings);
}

/* Until view_leave, run as the view's owner and under its settings. */
void
view_enter(View *view)
{
	become_owner(view, view->dataflow->plan->view);
}

void
view_leave(View *view)
{
	role_leave(outside);
	quarantine_watch(0);
	view_running = NULL;
}

void
view_unload(View *view)
{
	routing_remove(view);
	share_leave(view);
	view->searches = 0;
	if (view->dataflow != NULL)
		MemoryContextDelete(view->dataflow->context);
	view->dataflow = NULL;
	view->driver = NULL;
	view->dependencies = view->row_types = NIL;
}

static Synopsis *
synopsis_of(const View *view, const WindowNode *window)
{
	const Source *source = graph_find(view->sources, window->stream->id);

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the query did not read stream \"%s\" when the view was created",
					   get_rel_name(window->stream->relid)),
				errhint("Drop the continuous view and create it again."));
	return source->synopses[window->stream->by_arrival];
}

/* Have the synopses hold what the view's windows will read, of all that arrived by a time. */
void
view_require_events(const View *view, TimestampTz arrival)
{
	ListCell *cell;

	foreach(cell, view->driver->windows)
		synopsis_require(synopsis_of(view, ((Window *) lfirst(cell))->plan),
						 window_horizon(lfirst(cell)), arrival);
}

Window *
view_window(const View *view, int index)
{
	const PlanNode *node = list_nth(view->dataflow->plan->windows, index);

	return list_nth(view->dataflow->operators, node->number);
}

/* The caller is the view's owner. */
static void
create_operators(View *view)
{
	const Progress *progress = &view->progress;
	Dataflow *dataflow = view->dataflow;
	int nwindows = list_length(dataflow->plan->windows);
	ListCell *cell;

	dataflow->synopses = palloc0(list_length(dataflow->plan->nodes) * sizeof(Synopsis *));
	foreach(cell, dataflow->plan->windows)
		dataflow->synopses[((const PlanNode *) lfirst(cell))->number] =
			synopsis_of(view, lfirst(cell));
	operators_create(dataflow, list_length(dataflow->plan->nodes));
	foreach(cell, dataflow->operators)
		((Operator *) lfirst(cell))->rows_out =
			progress_number(&progress->counters, 2 * foreach_current_index(cell), 0);
	view->driver = driver_create(dataflow);
	if (!progress->filled)
		return;

	if (progress->marks.count != nwindows * WINDOW_MARKS)
		bytes_corrupt();
	for (int i = 0; i < nwindows; i++)
		window_restore_marks(view_window(view, i), progress->marks.items + i * WINDOW_MARKS);
	driver_resume(view->driver, progress->clock, progress->position, progress->begun);
}

/*
 * Find each operator's stored state.  The operators of a view that has yet to
 * be filled start empty; no others ever do, unless replaying puts them right.
 */
static const int *
find_states(View *view)
{
	const ViewPlan *plan = view->dataflow->plan;
	List *signature = signature_of_plan(plan);

	/* The worker takes this for a passing error, and view_rebuild comes before the next try. */
	if ((view->misfit =
			 view->progress.filled && signature_match(view->entry.id, plan, signature) != NULL))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("continuous view \"%s\" has to be rebuilt for a new plan",
					   get_rel_name(view->entry.relation)));
	signature_record(view->entry.id, signature);
	signature_remove_other_states(view->entry.id, signature);
	return signature_states(plan, signature);
}

/*
 * A locked view's stored state did not fit its plan.  Have it rebuilt, as if its
 * definition had been replaced, or raise an error if that would lose history.
 */
void
view_rebuild(View *view)
{
	const ViewDef *definition;

	view_running = view;
	view->misfit = false;
	definition = viewdef_read(view->entry.definition);
	become_owner(view, definition);
	view_replace_misfit(&view->entry, plan_build(definition, NULL));
	view_leave(view);
}

/* Version 0.1 refused fewer tables. */
static void
check_tables(const View *view)
{
	const char *kind;
	ListCell *cell;

	if (OidIsValid(managed_find(list_make1_oid(view->entry.relation), NULL, &kind)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("continuous view \"%s\" has become %s", get_rel_name(view->entry.relation),
					   kind),
				errhint("Drop the continuous view and create it again."));

	foreach(cell, view->sources)
		if (((const Source *) lfirst(cell))->entry.kind == KIND_TABLE)
			capture_check(((const Source *) lfirst(cell))->entry.relation);
}

/* No field may be added to one during a step: equal keys would then hash apart. */
static void
lock_row_types(const View *view)
{
	ListCell *cell;

	foreach(cell, view->row_types)
		LockRelationOid(((const Dependency *) lfirst(cell))->object, AccessShareLock);
}

static void
build(View *view, OutputLog *output_log)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream view", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Dataflow *dataflow = view->dataflow = palloc0(sizeof(Dataflow));
	const ViewDef *definition;
	List *dependencies;

	dataflow->context = context;
	dataflow->view = view->entry.id;
	dataflow->owner = view;
	dataflow->tally = &view->progress.tally;
	dataflow->output_log = output_log;
	dataflow->clock = view->progress.clock;
	view->expiry = TIME_MAX;
	view_running = view;
	dependencies = dependencies_of(view->entry.definition);
	view->dependencies = dependencies_copied(dependencies);
	definition = viewdef_read(view->entry.definition);
	become_owner(view, definition);
	dataflow->plan = plan_build(definition, NULL);
	dataflow->skips_events = definition->options.start_now;
	if (definition->table != view->entry.relation)
		elog(ERROR, "the definition of continuous view %u has been replaced", view->entry.relation);
	check_tables(view);
	if (layout_has_row_types(dataflow->plan))
		view->row_types = dependencies_row_types(dependencies);
	lock_row_types(view);
	dataflow->states = find_states(view);
	create_operators(view);
	routing_add(view);
	MemoryContextSwitchTo(caller);
	view_leave(view);
}

/* A derived stream always logs its output, and a table only for its readers. */
static OutputLog *
begin_output_log(const View *view)
{
	MemoryContext caller;
	Relation rel;
	OutputLog *output_log;

	if (view->entry.kind != KIND_STREAM && view->output->readers == NIL)
		return NULL;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	rel = table_open(view->entry.relation, NoLock);
	output_log = output_log_begin(view->entry.kind == KIND_STREAM
									  ? streamdef_get(rel)
									  : capture_layout_of_view(view->entry.id, rel),
								  view->output->totals);
	table_close(rel, NoLock);
	MemoryContextSwitchTo(caller);
	return output_log;
}

static Oid
owner_of(Oid relid, Oid *storage)
{
	Relation rel = table_open(relid, NoLock);
	Oid owner = rel->rd_rel->relowner;

	*storage = compat_storage(rel);
	table_close(rel, NoLock);
	return owner;
}

/* What a view that reads this one appends must not depend on how steps fall. */
static void
begin_step(View *view, OutputLog *output_log)
{
	static uint64 steps;
	Dataflow *dataflow = view->dataflow;

	dataflow->step = ++steps;
	dataflow->exact =
		dataflow->plan->view->options.every == 0 &&
		(viewdef_appends(dataflow->plan->view) || (view->watched && view->driver->on_arrival));
	view->driver->by_transaction = view->watched;
	if ((dataflow->output_log = output_log) != NULL)
		output_log->own_clock = dataflow->plan->view->options.own_clock;
}

/* Make a locked view ready for its first turn in a step, loading it if need be. */
void
view_load(View *view)
{
	Oid storage;
	Oid owner = owner_of(view->entry.definition, &storage);
	bool same_owner = owner_of(view->entry.relation, &storage) == owner;
	OutputLog *output_log = begin_output_log(view);
	Routing routing = view->routing;
	ListCell *cell;
	bool fresh;

	view->stepping = true;
	foreach(cell, view->sources)
		source_prepare(lfirst(cell));

	/* VACUUM FULL and CLUSTER move every row. */
	if (view->dataflow != NULL &&
		(view->storage != storage || view->dataflow->plan->view->owner != owner ||
		 dependencies_have_changed(view->row_types)))
		view_unload(view);
	if ((fresh = view->dataflow == NULL))
		build(view, output_log);
	view->storage = storage;

	/* The step counts on it not needing what it was passed over for. */
	view->routing.passed = routing.passed;
	view->routing.skipped = routing.skipped;
	begin_step(view, output_log);
	if (fresh && view->progress.filled)
		view_require_events(view, view->progress.position);

	view_enter(view);
	if (!same_owner)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("continuous view \"%s\" and its query \"%s\" have different owners",
					   get_rel_name(view->entry.relation), get_rel_name(view->entry.definition)));
	plan_check_privileges(view->dataflow->plan);
	if (fresh)
	{
		takeover_begin(view);
		driver_replay(view->driver);
	}
	view_leave(view);
}

/* Write where a step has left the view.  The caller has entered it: a window's WHERE may run. */
void
view_record_step(View *view)
{
	Progress *progress = &view->progress;
	const Dataflow *dataflow = view->dataflow;
	int nwindows = list_length(dataflow->plan->windows);
	int64 *marks = progress_resize(progress, &progress->marks, nwindows * WINDOW_MARKS);
	int64 *horizons = progress_resize(progress, &progress->horizons, list_length(view->sources));
	int64 *counters =
		progress_resize(progress, &progress->counters, 2 * list_length(dataflow->operators));
	ListCell *cell;

	progress->clock = view->driver->time;
	progress->begun = view->driver->begun;
	progress->wanted = driver_wanted(view->driver);
	progress->due = driver_due(view->driver);
	progress->due = Min(progress->due, view->expiry);
	for (int i = 0; i < nwindows; i++)
		window_save_marks(view_window(view, i), marks + i * WINDOW_MARKS);
	foreach(cell, view->sources)
		*horizons++ = driver_horizon(view->driver, ((const Source *) lfirst(cell))->entry.id);

	progress->state_bytes = 0;
	foreach(cell, dataflow->operators)
	{
		const Operator *each = lfirst(cell);

		*counters++ = each->rows_out;
		progress->state_bytes += *counters++ =
			(int64) MemoryContextMemAllocated(each->context, true) +
			share_bytes(view, each->node->number);
	}
	progress_record_success(view->entry.id, progress);
}
