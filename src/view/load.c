/*
 * load.c
 *	  Bringing a view into memory.
 *
 * All that is loaded can be rebuilt from committed tables, so whenever there is
 * doubt about it, the view is simply unloaded.
 */
#include "postgres.h"

#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/dependencies.h"
#include "catalog/managed.h"
#include "compat.h"
#include "operator/create.h"
#include "plan/layout.h"
#include "state/cache.h"
#include "storage/kept.h"
#include "storage/problems.h"
#include "view/editions.h"
#include "view/policies.h"
#include "view/replace.h"
#include "view/signature.h"
#include "view/spread.h"
#include "view/stored.h"
#include "view/turn.h"

/* The views that are loaded, with those that have had a step longest ago first */
static dlist_head loaded_views = DLIST_STATIC_INIT(loaded_views);

/* The operator of one of the plan's windows, counted from 0 */
Window *
view_window(const View *view, int index)
{
	const PlanNode *node = list_nth(view->loaded.dataflow->plan->windows, index);

	return list_nth(view->loaded.dataflow->operators, node->number);
}

/* Create the operators, with their stored state, and put the windows where they were. */
static void
create_operators(View *view)
{
	const Progress *progress = &view->progress;
	Dataflow *dataflow = view->loaded.dataflow;
	int nwindows = list_length(dataflow->plan->windows);
	ListCell *cell;

	Assert(view_is_entered(view));
	dataflow->synopses = palloc0(list_length(dataflow->plan->nodes) * sizeof(Synopsis *));
	foreach(cell, dataflow->plan->windows)
		dataflow->synopses[((const PlanNode *) lfirst(cell))->number] =
			view_synopsis(view, lfirst(cell));
	operators_create(dataflow, list_length(dataflow->plan->nodes));
	foreach(cell, dataflow->operators)
		((Operator *) lfirst(cell))->rows_out =
			progress_number(&progress->counters, 2 * foreach_current_index(cell), 0);
	spread_create(view);
	dataflow->meter.may_report = true;
	view->loaded.driver = driver_create(dataflow);
	if (!progress->filled)
		return;

	if (progress->marks.count != nwindows * WINDOW_MARKS)
		bytes_corrupt();
	for (int i = 0; i < nwindows; i++)
	{
		Window *window = view_window(view, i);

		window_restore_marks(window, progress->marks.items + i * WINDOW_MARKS);
		window->totals =
			cut_totals_at(window->plan->stream->id, GetActiveSnapshot(), progress->position);
	}
	driver_resume(view->loaded.driver, progress->clock, progress->position, progress->begun);
}

/*
 * Return the id of each operator's stored state.  Once a view has been filled, an operator
 * may start empty only if replaying puts it right, so a state that does not fit is an error.
 */
static const int *
find_states(View *view)
{
	const ViewPlan *plan = view->loaded.dataflow->plan;
	List *signature = signature_of_plan(plan);

	/* This SQLSTATE makes the step try again, and call view_rebuild before it does. */
	if ((view->misfit =
			 view_policies_lack_columns(view, plan) ||
			 (view->progress.filled && signature_match(view->entry.id, plan, signature) != NULL)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("continuous view \"%s\" has to be rebuilt for a new plan",
					   get_rel_name(view->entry.relation)));
	signature_record(view->entry.id, signature);
	return signature_states(plan, signature);
}

/*
 * The view's stored state did not fit its plan.  Have the view rebuilt as if its definition
 * had been replaced, or raise an error if that would lose history.
 */
void
view_rebuild(View *view)
{
	const ViewDef *definition;
	const ViewPlan *plan;

	Assert(view->misfit);
	view_running = view;
	view->misfit = false;
	definition = viewdef_read(view->entry.definition);
	view_enter_unloaded(view, definition);
	plan = plan_build(definition, NULL);
	if (!view_policies_follow(view, plan) && view->progress.filled)
		view_replace_misfit(&view->entry, plan);
	view_leave(view);
}

/* Repeat the checks of CREATE, which in version 0.1 let more kinds of table through. */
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

/* If a row type gained a field during a step, equal keys would hash differently. */
static void
lock_row_types(const View *view)
{
	ListCell *cell;

	foreach(cell, view->loaded.row_types)
		LockRelationOid(((const Dependency *) lfirst(cell))->object, AccessShareLock);
}

/* The view is about to be filled, and nothing of its past applies to the new state. */
static void
begin_anew(const View *view)
{
	view_assign_editions(view);
	kept_forget(view->entry.id);
	problem_clear(view->entry.id, PROBLEM_STALE_RESULT);
}

/* Plan the view and create its operators, in a memory context of their own. */
static void
build(View *view, OutputLog *output_log)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream view", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Dataflow *dataflow = view->loaded.dataflow = dataflow_create();
	const ViewDef *definition;
	List *dependencies;

	dlist_push_tail(&loaded_views, &view->in_loaded);
	dataflow->view = view->entry.id;
	dataflow->owner = view;
	dataflow->tally = &view->progress.tally;
	dataflow->output_log = output_log;
	dataflow->clock = view->progress.clock;
	dataflow->wall = view_position(view);
	if (!view->progress.filled)
		view->progress.filled_at = view->start;
	dataflow->filled_at = view->progress.filled_at;
	view->loaded.expiry = TIME_MAX;
	view_running = view;
	dependencies = dependencies_of(view->entry.definition);
	view->loaded.dependencies = dependencies_copied(dependencies);
	definition = viewdef_read(view->entry.definition);
	view_enter_unloaded(view, definition);
	dataflow->plan = plan_build(definition, NULL);
	dataflow->skips_events = definition->options.start_now;
	if (definition->table != view->entry.relation)
		elog(ERROR, "the definition of continuous view %u has been replaced", view->entry.relation);
	check_tables(view);
	if (!view->progress.filled)
		begin_anew(view);
	view_choose_editions(view);
	if (layout_has_row_types(dataflow->plan))
		view->loaded.row_types = dependencies_row_types(dependencies);
	lock_row_types(view);
	dataflow->states = find_states(view);
	view_open_store(view);
	create_operators(view);
	MemoryContextSwitchTo(caller);
	view_leave(view);
}

/* A derived stream always logs its output.  A table does only if it has readers. */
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

/*
 * Set up the dataflow for a new step.  A view that is watched must show every transaction,
 * or what its readers append would depend on where steps happen to end.
 */
static void
begin_step(View *view, OutputLog *output_log)
{
	static uint64 steps;
	Dataflow *dataflow = view->loaded.dataflow;

	dlist_move_tail(&loaded_views, &view->in_loaded);
	dataflow->step = ++steps;
	dataflow->exact =
		dataflow->plan->view->options.every == 0 &&
		(viewdef_appends(dataflow->plan->view) ||
		 (view->watched && (view->loaded.driver->on_arrival ||
							(dataflow->plan->reads_wall_clock && !dataflow->plan->timed))));
	dataflow->watched = view->watched;
	if ((dataflow->output_log = output_log) != NULL)
		output_log->own_clock = dataflow->plan->view->options.own_clock;
}

/*
 * Make a locked view ready for its first turn in a step.  Returns true if it had to be
 * built, in which case its turns are plain.
 */
bool
view_load(View *view)
{
	LoadedView *loaded = &view->loaded;
	Oid storage;
	Oid owner = owner_of(view->entry.definition, &storage);
	bool same_owner = owner_of(view->entry.relation, &storage) == owner;
	OutputLog *output_log = begin_output_log(view);
	ListCell *cell;
	bool fresh;

	Assert(view->step.locked);
	view->step.active = true;
	foreach(cell, view->sources)
		source_prepare(lfirst(cell));

	/* VACUUM FULL and CLUSTER move every row, and so make the output's locations wrong. */
	if (loaded->dataflow != NULL &&
		(loaded->storage != storage || loaded->dataflow->plan->view->owner != owner ||
		 dependencies_have_changed(loaded->row_types) || spread_has_lapsed(view)))
		view_unload(view);
	if ((fresh = loaded->dataflow == NULL))
		build(view, output_log);
	loaded->storage = storage;
	begin_step(view, output_log);
	if (fresh && view->progress.filled)
		view_require_events(view, view->progress.position);

	view_enter(view);
	if (!same_owner)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("continuous view \"%s\" and its query \"%s\" have different owners",
					   get_rel_name(view->entry.relation), get_rel_name(view->entry.definition)));
	plan_check_privileges(loaded->dataflow->plan);
	if (fresh)
	{
		view_replace_begin(view);
		view_restore(view);

		/* Otherwise the new definition has yet to reach the old one's place: see view_fill. */
		if (view->progress.filled)
			view_replace_end(view);
	}
	spread_begin_step(view);
	view_leave(view);
	return fresh;
}

/* Free all that the view has in memory, if anything.  This is safe after an error. */
void
view_unload(View *view)
{
	view_set_turn(view, &plain_turn, NULL);
	if (view->loaded.dataflow != NULL)
	{
		dlist_delete(&view->in_loaded);
		MemoryContextDelete(view->loaded.dataflow->context);
	}
	view->loaded = (LoadedView){.turn = &plain_turn, .skipped_to = TIME_MIN};
}

/* While the cache is crowded, unload views that have no part in the step under way. */
void
view_unload_idle(void)
{
	dlist_mutable_iter each;

	dlist_foreach_modify(each, &loaded_views)
	{
		View *view = dlist_container(View, in_loaded, each.cur);

		if (!view->step.listed && cache_is_crowded())
			view_unload(view);
	}
}
