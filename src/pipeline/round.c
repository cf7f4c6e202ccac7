/*
 * round.c
 *	  One round of a database's work: a cut, a step of each pipeline, retention.
 *
 * The lists of pipelines and views live in TopMemoryContext.  They follow the
 * registry as of the last cut's snapshot, so the creation of every view in
 * them has its place in the order.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/ready.h"
#include "log/order.h"
#include "pipeline/pipeline.h"
#include "pipeline/quarantine.h"
#include "pipeline/round.h"

static List *pipelines;
static List *views;
static Oid known_extension; /* whose registry the lists follow */
static int64 convicted;		/* a view that has been crashing the worker */

void
round_init(void)
{
	convicted = quarantine_start();
}

/* Pipelines and views both begin with their Registration. */
static void *
find_by_id(List *list, int64 id)
{
	ListCell *cell;

	foreach(cell, list)
		if (((const Registration *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

static void
remember(List **list, void *item)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	*list = lappend(*list, item);
	MemoryContextSwitchTo(caller);
}

static List *
copy_for_good(const List *list)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	List *copy = list_copy(list);

	MemoryContextSwitchTo(caller);
	return copy;
}

static void
add_pipeline(const Registration *entry)
{
	Pipeline *pipeline = MemoryContextAllocZero(TopMemoryContext, sizeof(Pipeline));

	pipeline->entry = *entry;
	pipeline->totals = cut_totals(entry->id, SnapshotSelf);
	remember(&pipelines, pipeline);
}

static void
add_view(const Registration *entry)
{
	List *relations = viewdef_relations(entry->definition);
	ListCell *cell;

	/* If none is found, it has just been dropped. */
	foreach(cell, pipelines)
	{
		Pipeline *pipeline = lfirst(cell);
		View *view;

		if (!list_member_oid(relations, pipeline->entry.relation))
			continue;
		view = MemoryContextAllocZero(TopMemoryContext, sizeof(View));
		view->entry = *entry;
		view->pipeline = pipeline;
		view->relations = copy_for_good(list_append_unique_oid(relations, entry->definition));
		view->start = cut_totals(entry->id, SnapshotSelf).arrival;
		view->retry_at = TIME_MIN;
		progress_read(entry->id, GetActiveSnapshot(), &view->progress);
		remember(&views, view);
		remember(&pipeline->views, view);
		return;
	}
}

static void
follow_changes(List *entries)
{
	ListCell *cell;

	foreach(cell, views)
	{
		View *view = lfirst(cell);
		const Registration *entry = find_by_id(entries, view->entry.id);

		if (entry == NULL || entry->paused || entry->resumes != view->entry.resumes)
			view_unload(view);
		if (entry != NULL)
			view->entry = *entry;
		if (entry != NULL && entry->paused && !view->progress.behind)
		{
			view->progress.behind = true;
			progress_write(entry->id, &view->progress);
		}
		if (entry != NULL)
			continue;
		view->pipeline->views = list_delete_ptr(view->pipeline->views, view);
		views = foreach_delete_current(views, cell);
		list_free(view->relations);
		pfree(view);
	}
	foreach(cell, pipelines)
	{
		Pipeline *pipeline = lfirst(cell);

		pipeline->trim_at = TIME_MIN;
		pipeline_release_unused(pipeline);
		if (find_by_id(entries, pipeline->entry.id) != NULL)
			continue;
		pipelines = foreach_delete_current(pipelines, cell);
		pfree(pipeline);
	}
}

static void
follow_registry(void)
{
	List *entries = registry_list(GetActiveSnapshot());
	ListCell *cell;

	known_extension = tables_extension();
	follow_changes(entries);
	foreach(cell, entries)
		if (!registration_is_view(lfirst(cell)) &&
			find_by_id(pipelines, ((Registration *) lfirst(cell))->id) == NULL)
			add_pipeline(lfirst(cell));
	foreach(cell, entries)
		if (registration_is_view(lfirst(cell)) &&
			find_by_id(views, ((Registration *) lfirst(cell))->id) == NULL)
			add_view(lfirst(cell));

	if (convicted != 0 && find_by_id(views, convicted) != NULL)
		view_stop(find_by_id(views, convicted), "the worker process died while running this view");
}

/* When the wall clock will next move a view */
static TimestampTz
first_due(void)
{
	TimestampTz due = TIME_MAX;
	ListCell *cell;

	foreach(cell, views)
		if (view_is_active(lfirst(cell)) && ((View *) lfirst(cell))->retries == 0)
			due = Min(due, ((View *) lfirst(cell))->progress.due);
	return due;
}

/* Returns whether the registry was read. */
static bool
make_cut(RoundResult *result)
{
	CutResult cut = order_make_cut(GetActiveSnapshot(), first_due());
	bool definitions_changed = tables_extension() != known_extension;
	bool step_follows = false;
	ListCell *cell;

	result->head = cut.head;
	result->transactions = cut.transactions;
	foreach(cell, cut.moved)
		definitions_changed |=
			find_by_id(pipelines, ((MovedSource *) lfirst(cell))->source) == NULL;
	if (definitions_changed)
		follow_registry();

	foreach(cell, cut.moved)
	{
		const MovedSource *moved = lfirst(cell);
		Pipeline *pipeline = find_by_id(pipelines, moved->source);

		if (pipeline == NULL)
			continue;
		pipeline->totals = moved->totals;
		pipeline->trim_at = Min(pipeline->trim_at, cut.head + USECS_PER_SEC);
	}

	/* A step's commit flushes the WAL before it, so one flush does for both. */
	foreach(cell, views)
		step_follows |= view_is_active(lfirst(cell)) && view_has_work(lfirst(cell), cut.head);
	if (step_follows && convicted == 0)
		set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
						  true, 0, false);
	return definitions_changed;
}

static void
tidy_up(bool definitions_changed)
{
	TimestampTz now = GetCurrentTimestamp();
	bool due = definitions_changed;
	ListCell *cell;

	foreach(cell, pipelines)
		due |= ((Pipeline *) lfirst(cell))->trim_at <= now;
	if (!due || !transaction_begin())
		return;
	if (definitions_changed)
		retention_remove_orphans();
	foreach(cell, pipelines)
		if (((Pipeline *) lfirst(cell))->trim_at <= now)
			retention_apply(lfirst(cell));
	transaction_commit();
}

static void
survey(RoundResult *result)
{
	ListCell *cell;

	result->has_streams = pipelines != NIL;
	result->nviews = list_length(views);
	result->complete = result->head;
	result->next = first_due();
	foreach(cell, pipelines)
		result->next = Min(result->next, ((Pipeline *) lfirst(cell))->trim_at);
	foreach(cell, views)
	{
		const View *view = lfirst(cell);

		if (!view_is_active(view) || !view_has_work(view, result->head))
			continue;
		result->next = Min(result->next, view->retry_at);
		result->complete =
			Min(result->complete, view->progress.behind ? TIME_MIN : view->progress.position);
	}
}

RoundResult
round_run(void)
{
	RoundResult result = {.next = TIME_MAX};
	bool definitions_changed;
	ListCell *cell;

	if (!transaction_begin())
		return result;
	if (!ready_is_set())
	{
		transaction_commit();
		return result;
	}
	definitions_changed = make_cut(&result);
	transaction_commit();
	if (convicted != 0)
		quarantine_acquit(convicted);
	convicted = 0;

	foreach(cell, pipelines)
		pipeline_run(lfirst(cell), result.head);
	tidy_up(definitions_changed);
	survey(&result);
	return result;
}
