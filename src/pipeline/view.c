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

#include "compat.h"
#include "output/output.h"
#include "pipeline/pipeline.h"
#include "pipeline/quarantine.h"

View *view_running;

/* What view_leave restores; an abort does so by itself. */
static struct
{
	Oid user;
	int security;
	int guc_level;
} outside;

/* Lock what a step touches, or say what is in the way.  We never wait. */
const char *
view_lock(const View *view)
{
	ListCell *cell;

	foreach(cell, view->relations)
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
	GetUserIdAndSecContext(&outside.user, &outside.security);
	SetUserIdAndSecContext(definition->owner, outside.security | SECURITY_LOCAL_USERID_CHANGE |
												  SECURITY_RESTRICTED_OPERATION);
	outside.guc_level = NewGUCNestLevel();
	viewdef_apply_settings(definition);
}

/* Until view_leave, run as the view's owner and under its settings. */
void
view_enter(View *view)
{
	become_owner(view, view->runtime->plan->view);
}

void
view_leave(View *view)
{
	AtEOXact_GUC(false, outside.guc_level);
	SetUserIdAndSecContext(outside.user, outside.security);
	quarantine_watch(0);
	view_running = NULL;
}

void
view_unload(View *view)
{
	if (view->runtime != NULL)
		MemoryContextDelete(view->runtime->context);
	view->runtime = NULL;
	view->window = NULL;
}

void
pipeline_unload(Pipeline *pipeline)
{
	ListCell *cell;

	foreach(cell, pipeline->views)
		view_unload(lfirst(cell));
	if (pipeline->synopsis != NULL)
		synopsis_destroy(pipeline->synopsis);
	if (pipeline->context != NULL)
		MemoryContextDelete(pipeline->context);
	pipeline->context = NULL;
	pipeline->stream = NULL;
	pipeline->synopsis = NULL;
}

/* Give up the memory that no loaded view needs. */
void
pipeline_release_unused(Pipeline *pipeline)
{
	Position least = POSITION_MAX;
	bool in_use = false;
	ListCell *cell;

	foreach(cell, pipeline->views)
	{
		const Window *window = ((View *) lfirst(cell))->window;

		in_use |= window != NULL;
		if (window != NULL && position_before(window_horizon(window), least))
			least = window_horizon(window);
	}
	if (in_use)
		synopsis_trim(pipeline->synopsis, least);
	else
		pipeline_unload(pipeline);
}

static bool
same_columns(const StreamDef *a, const StreamDef *b)
{
	if (a->layout.len != b->layout.len ||
		memcmp(a->layout.data, b->layout.data, a->layout.len) != 0)
		return false;
	for (int i = 0; i < a->columns->natts; i++)
		if (strcmp(NameStr(TupleDescAttr(a->columns, i)->attname),
				   NameStr(TupleDescAttr(b->columns, i)->attname)) != 0)
			return false;
	return true;
}

/* Make the pipeline's own memory ready for a step.  The stream is locked. */
void
pipeline_prepare(Pipeline *pipeline)
{
	Relation rel = table_open(pipeline->entry.relation, NoLock);

	if (pipeline->stream != NULL && !same_columns(pipeline->stream, streamdef_get(rel)))
		pipeline_unload(pipeline);
	if (pipeline->context == NULL)
	{
		MemoryContext caller;

		pipeline->context =
			AllocSetContextCreate(TopMemoryContext, "stream pipeline", ALLOCSET_DEFAULT_SIZES);
		caller = MemoryContextSwitchTo(pipeline->context);
		pipeline->stream = streamdef_read(rel);
		pipeline->synopsis = synopsis_create(pipeline->stream);
		MemoryContextSwitchTo(caller);
	}
	table_close(rel, NoLock);
}

static Operator *
create_operator(View *view, const PlanNode *node)
{
	static Operator *(*const constructors[])(Runtime *, const PlanNode *) = {
		[NODE_PROJECT] = project_create,	   [NODE_LOOKUP] = lookup_create,
		[NODE_AGGREGATE] = aggregate_create,   [NODE_TOP] = top_create,
		[NODE_REEVALUATE] = reevaluate_create, [NODE_RETAIN] = retain_create,
		[NODE_DIFFERENCE] = difference_create, [NODE_CONTENTS] = contents_create,
		[NODE_OUTPUT] = output_create};

	if (node->kind != NODE_WINDOW)
		return constructors[node->kind](view->runtime, node);
	view->window = window_create(view->runtime, &view->progress.window, view->pipeline->synopsis);
	return &view->window->base;
}

/* The caller is the view's owner, and in its memory context. */
static void
create_operators(View *view)
{
	Runtime *runtime = view->runtime;
	ListCell *cell;

	foreach(cell, runtime->plan->nodes)
	{
		const PlanNode *node = lfirst(cell);
		Operator *operator;

		MemoryContextSwitchTo(
			AllocSetContextCreate(runtime->context, "stream operator", ALLOCSET_START_SMALL_SIZES));
		operator= create_operator(view, node);
		operator->rows_out = view->progress.counters[node->number].rows_out;
	}
}

static void
build(View *view)
{
	MemoryContext context =
		AllocSetContextCreate(view->pipeline->context, "stream view", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Runtime *runtime = view->runtime = palloc0(sizeof(Runtime));
	const ViewDef *definition;

	runtime->context = context;
	runtime->view = view->entry.id;
	runtime->tally = &view->progress.tally;
	view_running = view;
	definition = viewdef_read(view->entry.definition);

	become_owner(view, definition);
	runtime->plan = plan_build(definition, NULL);
	if (definition->table != view->entry.relation ||
		runtime->plan->stream->id != view->pipeline->entry.id)
		elog(ERROR, "the definition of continuous view %u has been replaced", view->entry.relation);
	create_operators(view);
	MemoryContextSwitchTo(caller);
	view_leave(view);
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

/* Make a locked view ready for a step, loading it if need be. */
void
view_load(View *view)
{
	static uint64 steps;
	Oid storage;
	Oid owner = owner_of(view->entry.definition, &storage);
	bool same_owner = owner_of(view->entry.relation, &storage) == owner;
	bool fresh;

	/* VACUUM FULL and CLUSTER move every row. */
	if (view->runtime != NULL &&
		(view->storage != storage || view->runtime->plan->view->owner != owner))
		view_unload(view);
	if ((fresh = view->runtime == NULL))
		build(view);
	view->storage = storage;
	view->runtime->step = ++steps;
	if (view->progress.filled)
		synopsis_require(view->pipeline->synopsis, window_horizon(view->window),
						 view->progress.position);

	view_enter(view);
	if (!same_owner)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("continuous view \"%s\" and its query \"%s\" have different owners",
					   get_rel_name(view->entry.relation), get_rel_name(view->entry.definition)));
	plan_check_privileges(view->runtime->plan);
	if (fresh)
		window_replay(view->window);
	view_leave(view);
}

/* Write where a step has left the view. */
void
view_record_step(View *view)
{
	Progress *progress = &view->progress;
	Position horizon = window_horizon(view->window);
	ListCell *cell;

	progress->horizon = time_add(horizon.time, horizon.ordinal == PG_INT64_MAX ? 1 : 0);
	progress->due =
		streamdef_has_event_time(view->pipeline->stream) ? TIME_MAX : window_due(view->window);
	progress->state_bytes = 0;
	foreach(cell, view->runtime->operators)
	{
		const Operator *operator= lfirst(cell);
		OperatorCounters *counters = &progress->counters[operator->node->number];

		counters->rows_out = operator->rows_out;
		counters->bytes = (int64) MemoryContextMemAllocated(operator->context, true);
		progress->state_bytes += counters->bytes;
	}
	progress->stopped = false;
	progress->waiting_for[0] = progress->last_error[0] = '\0';
	progress_write(view->entry.id, progress);
}
