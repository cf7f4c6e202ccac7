/*
 * graph.c
 *	  Following the registry: which sources and views there are, and their pipelines.
 *
 * Every worker knows them all, but reads the progress only of those that it runs.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "scheduler/scheduler.h"
#include "storage/tables.h"
#include "storage/triggers.h"
#include "wakeup/wakeup.h"

static int
by_id(const ListCell *left, const ListCell *right)
{
	const Registration *a = lfirst(left);
	const Registration *b = lfirst(right);

	return (a->id > b->id) - (a->id < b->id);
}

static void
remember(List **list, void *item)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	*list = lappend(*list, item);
	MemoryContextSwitchTo(caller);
}

static void
forget(List **list)
{
	list_free(*list);
	*list = NIL;
}

/* Take charge of a root, or of another source and its producer. */
void
graph_adopt(Source *source)
{
	View *view = source->producer;

	if (!source->schedule->ours)
	{
		/* Home may be trimming a view's output, and SnapshotSelf could then miss the last cut. */
		PushActiveSnapshot(GetLatestSnapshot());
		source->totals =
			cut_totals(source->entry.id, view != NULL ? GetActiveSnapshot() : SnapshotSelf);
		PopActiveSnapshot();
		source->schedule->trim_at = TIME_MIN;
		source->schedule->silence = (Silence){0};
	}
	if (!source->schedule->ours && view != NULL)
		view_adopt(view);
	source->schedule->ours = true;

	/* What it waited for, often the lock of PAUSE itself, would show again after RESUME. */
	if (view != NULL && view->entry.paused &&
		(!view->progress.behind || view->progress.waiting_for[0] != '\0'))
	{
		view->progress.behind = true;
		view->progress.waiting_for[0] = '\0';
		progress_write(view->entry.id, &view->progress);
	}
}

/* Unload a source and its producer, and let another worker claim the source. */
void
graph_disown(Graph *graph, Source *source)
{
	if (source->producer != NULL)
		view_unload(source->producer);
	source_unload(source);
	claim_release(graph, source);
	source->schedule->ours = false;
}

/* Free the views that have been dropped or resumed, and update the entries of the others. */
static void
follow_views(Graph *graph, List *entries)
{
	ListCell *cell;

	foreach(cell, graph->all_sources)
	{
		View *view = ((Source *) lfirst(cell))->producer;
		const Registration *entry = view != NULL ? find_by_id(entries, view->entry.id) : NULL;

		if (view != NULL && entry == NULL)
			view_free(view);
		if (entry == NULL)
			continue;

		/* A resumed view may have a new definition, so follow_sources creates it afresh. */
		view->output->entry = *entry;
		if (entry->resumes != view->entry.resumes)
		{
			graph_disown(graph, view->output);
			view_free(view);
			continue;
		}
		if (entry->paused)
			view_unload(view);
		view->entry = *entry;
		view->depth = 0;
	}
}

static Source *
create_source(const Registration *entry)
{
	Source *source = MemoryContextAllocZero(TopMemoryContext, sizeof(Source));

	source->entry = *entry;
	source->schedule = MemoryContextAllocZero(TopMemoryContext, sizeof(SourceSchedule));
	source->schedule->placement = NOT_APART;
	return source;
}

/* Free the sources that have been dropped, and create the sources and views that are missing. */
static void
follow_sources(Graph *graph, List *entries)
{
	List *added = NIL;
	ListCell *cell;

	foreach(cell, graph->all_sources)
	{
		Source *source = lfirst(cell);

		if (source->entry.kind != KIND_VIEW || source->totals.arrival != TIME_MIN)
			source->schedule->trim_at = TIME_MIN;
		source->schedule->silence.known = false;
		source_release_unused(source);
		if (source->readers != NIL || source->producer != NULL)
			continue;
		graph_disown(graph, source);
		if (find_by_id(entries, source->entry.id) == NULL)
		{
			graph->all_sources = foreach_delete_current(graph->all_sources, cell);
			pfree(source->schedule);
			pfree(source);
		}
	}

	foreach(cell, entries)
		if (find_by_id(graph->all_sources, ((Registration *) lfirst(cell))->id) == NULL)
			added = lappend(added, create_source(lfirst(cell)));
	foreach(cell, added)
		remember(&graph->all_sources, lfirst(cell));
	list_sort(graph->all_sources, by_id);
	foreach(cell, graph->all_sources)
		if (registration_is_view(lfirst(cell)) && ((Source *) lfirst(cell))->producer == NULL &&
			find_by_id(entries, ((Source *) lfirst(cell))->entry.id) != NULL)
			view_create(lfirst(cell), graph->all_sources);
}

static int
measure_depth(View *view)
{
	ListCell *cell;

	if (view->depth > 0)
		return view->depth;
	view->depth = 1;
	foreach(cell, view->sources)
	{
		View *producer = ((Source *) lfirst(cell))->producer;
		int depth = producer != NULL ? measure_depth(producer) : 0;

		view->depth = Max(view->depth, depth + 1);
	}
	return view->depth;
}

static int
by_depth(const ListCell *left, const ListCell *right)
{
	const View *a = lfirst(left);
	const View *b = lfirst(right);

	return a->depth != b->depth ? a->depth - b->depth : by_id(left, right);
}

static void
include(Pipeline *pipeline, Source *source)
{
	if (source->schedule->pipeline == NULL)
		remember(&pipeline->sources, source);
	source->schedule->pipeline = pipeline;
}

/* Gather all that is connected to a view. */
static Pipeline *
form_pipeline(const Graph *graph, const View *first)
{
	Pipeline *pipeline = MemoryContextAllocZero(TopMemoryContext, sizeof(Pipeline));
	ListCell *cell;

	include(pipeline, first->output);
	for (int i = 0; i < list_length(pipeline->sources); i++)
	{
		const Source *source = list_nth(pipeline->sources, i);

		foreach(cell, source->readers)
			include(pipeline, ((View *) lfirst(cell))->output);
		if (source->producer == NULL)
			continue;
		foreach(cell, source->producer->sources)
			include(pipeline, lfirst(cell));
		measure_depth(source->producer);
		remember(&pipeline->views, source->producer);
		pipeline->has_triggers |= list_member_ptr(graph->triggered, source);
	}
	list_sort(pipeline->sources, by_id);
	list_sort(pipeline->views, by_depth);
	return pipeline;
}

/* Set View.watched.  The views are listed after those that they read. */
static void
note_watched(List *views)
{
	ListCell *cell;

	for (int i = list_length(views) - 1; i >= 0; i--)
	{
		View *view = list_nth(views, i);

		view->watched = false;
		foreach(cell, view->output->readers)
			view->watched |=
				((View *) lfirst(cell))->watched || ((View *) lfirst(cell))->entry.appends;
	}
}

static void
form_pipelines(Graph *graph)
{
	ListCell *cell;

	foreach(cell, graph->all_pipelines)
	{
		list_free(((Pipeline *) lfirst(cell))->views);
		list_free(((Pipeline *) lfirst(cell))->sources);
	}
	list_free_deep(graph->all_pipelines);
	graph->all_pipelines = NIL;
	forget(&graph->pipelines);
	graph->nviews = 0;

	foreach(cell, graph->all_sources)
		((Source *) lfirst(cell))->schedule->pipeline = NULL;
	foreach(cell, graph->all_sources)
	{
		const Source *source = lfirst(cell);

		graph->nviews += source->producer != NULL;
		if (source->producer == NULL || source->schedule->pipeline != NULL)
			continue;
		remember(&graph->all_pipelines, form_pipeline(graph, source->producer));
		note_watched(source->schedule->pipeline->views);
	}
}

static void
follow_triggers(Graph *graph)
{
	ListCell *cell;

	forget(&graph->triggered);
	foreach(cell, triggers_list(GetActiveSnapshot()))
	{
		Source *source =
			find_by_id(graph->all_sources, ((const TriggerEntry *) lfirst(cell))->source);

		if (source != NULL && !list_member_ptr(graph->triggered, source))
			remember(&graph->triggered, source);
	}
}

/* Bring the graph up to date.  No pipeline is then ours until claims_settle has run. */
void
graph_follow_registry(Graph *graph)
{
	List *entries = registry_list(GetActiveSnapshot());
	ListCell *cell;

	/* Until the extension is updated, its views wait just as paused ones do. */
	foreach(cell, tables_up_to_date() ? NIL : entries)
		((Registration *) lfirst(cell))->paused = true;
	list_sort(entries, by_id);
	follow_views(graph, entries);
	follow_sources(graph, entries);
	follow_triggers(graph);
	form_pipelines(graph);
}

static bool
concerns_us(const Pipeline *pipeline)
{
	return pipeline->ours || pipeline->has_apart;
}

/* List what this worker has a part in.  Worker 0 also trims the sources that no view reads. */
void
graph_list_ours(Graph *graph)
{
	ListCell *cell;

	forget(&graph->pipelines);
	forget(&graph->sources);
	forget(&graph->views);
	foreach(cell, graph->all_pipelines)
		if (concerns_us(lfirst(cell)))
			remember(&graph->pipelines, lfirst(cell));
	foreach(cell, graph->all_sources)
	{
		Source *source = lfirst(cell);

		if (source->schedule->pipeline != NULL ? !concerns_us(source->schedule->pipeline)
											   : this_worker.number != 0)
			continue;
		remember(&graph->sources, source);
		if (source->producer != NULL && source->schedule->ours)
			remember(&graph->views, source->producer);
	}
}
