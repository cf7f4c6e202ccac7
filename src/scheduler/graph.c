/*
 * graph.c
 *	  Following the registry: which sources and views there are, and their pipelines.
 *
 * Every worker knows them all, but reads the progress only of those that it runs.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "storage/inputs.h"
#include "storage/tables.h"
#include "storage/triggers.h"
#include "view/view.h"
#include "output/replace.h"
#include "wakeup/lane.h"

/* Sources and views both begin with their Registration, and are listed in order of id. */
void *
graph_find(List *list, int64 id)
{
	int low = 0;
	int high = list_length(list);

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		Registration *entry = list_nth(list, middle);

		if (entry->id == id)
			return entry;
		if (entry->id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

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

static void
add_view(Graph *graph, Source *output)
{
	View *view = MemoryContextAllocZero(TopMemoryContext, sizeof(View));
	ListCell *cell;

	view->entry = output->entry;
	view->output = output;
	view->progress.context = TopMemoryContext;
	output->producer = view;
	foreach(cell, inputs_of_view(view->entry.id, GetActiveSnapshot()))
	{
		const Input *input = lfirst(cell);
		Source *source =
			input->column_id == 0 ? graph_find(graph->all_sources, input->source) : NULL;

		if (source == NULL)
			continue;
		remember(&view->sources, source);
		remember(&source->readers, view);
	}
	view->rerooted = takeover_leaves_sources(view);
}

static void
free_view(View *view)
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

static void
adopt_view(View *view)
{
	List *relations = list_append_unique_oid(viewdef_relations(view->entry.definition, false),
											 view->entry.definition);
	MemoryContext caller;
	ListCell *cell;

	view->start = cut_totals(registration_start_mark(view->entry.id), SnapshotSelf).arrival;
	view->retry_at = TIME_MIN;
	view->awaited = view->retries = 0;
	progress_read(view->entry.id, SnapshotSelf, &view->progress);
	takeover_prepare(view);

	foreach(cell, view->sources)
		relations = list_append_unique_oid(relations, ((Source *) lfirst(cell))->entry.relation);
	list_free(view->relations);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	view->relations = list_copy(relations);
	MemoryContextSwitchTo(caller);
}

/* A source is of a pipeline that we run, and so is the view that produces it. */
void
graph_adopt(Source *source)
{
	View *view = source->producer;

	if (!source->ours)
	{
		source->totals = cut_totals(source->entry.id, SnapshotSelf);
		source->trim_at = TIME_MIN;
		source->silence = (Silence){0};
	}
	if (!source->ours && view != NULL)
		adopt_view(view);
	source->ours = true;
	if (view != NULL && view->entry.paused && !view->progress.behind)
	{
		view->progress.behind = true;
		progress_write(view->entry.id, &view->progress);
	}
}

void
graph_disown(Source *source)
{
	if (source->producer != NULL)
		view_unload(source->producer);
	source_unload(source);
	claim_release(source);
	source->ours = false;
}

static void
follow_views(Graph *graph, List *entries)
{
	ListCell *cell;

	foreach(cell, graph->all_sources)
	{
		View *view = ((Source *) lfirst(cell))->producer;
		const Registration *entry = view != NULL ? graph_find(entries, view->entry.id) : NULL;

		if (view != NULL && entry == NULL)
			free_view(view);
		if (entry == NULL)
			continue;

		/* One that was resumed may have a new definition, and is met anew. */
		view->output->entry = *entry;
		if (entry->resumes != view->entry.resumes)
		{
			graph_disown(view->output);
			free_view(view);
			continue;
		}
		if (entry->paused)
			view_unload(view);
		view->entry = *entry;
		view->depth = 0;
	}
}

static void
follow_sources(Graph *graph, List *entries)
{
	List *added = NIL;
	ListCell *cell;

	foreach(cell, graph->all_sources)
	{
		Source *source = lfirst(cell);

		if (source->entry.kind != KIND_VIEW || source->totals.arrival != TIME_MIN)
			source->trim_at = TIME_MIN;
		source->silence.known = false;
		source_release_unused(source);
		if (source->readers != NIL || source->producer != NULL)
			continue;
		graph_disown(source);
		if (graph_find(entries, source->entry.id) == NULL)
		{
			graph->all_sources = foreach_delete_current(graph->all_sources, cell);
			pfree(source);
		}
	}

	foreach(cell, entries)
		if (graph_find(graph->all_sources, ((Registration *) lfirst(cell))->id) == NULL)
		{
			added = lappend(added, MemoryContextAllocZero(TopMemoryContext, sizeof(Source)));
			((Source *) llast(added))->entry = *(Registration *) lfirst(cell);
		}
	foreach(cell, added)
		remember(&graph->all_sources, lfirst(cell));
	list_sort(graph->all_sources, by_id);
	foreach(cell, graph->all_sources)
		if (registration_is_view(lfirst(cell)) && ((Source *) lfirst(cell))->producer == NULL &&
			graph_find(entries, ((Source *) lfirst(cell))->entry.id) != NULL)
			add_view(graph, lfirst(cell));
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
	if (source->pipeline == NULL)
		remember(&pipeline->sources, source);
	source->pipeline = pipeline;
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
		pipeline->feeds_triggers |= list_member_ptr(graph->triggered, source);
	}
	list_sort(pipeline->sources, by_id);
	list_sort(pipeline->views, by_depth);
	return pipeline;
}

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
		((Source *) lfirst(cell))->pipeline = NULL;
	foreach(cell, graph->all_sources)
	{
		const Source *source = lfirst(cell);

		graph->nviews += source->producer != NULL;
		if (source->producer == NULL || source->pipeline != NULL)
			continue;
		remember(&graph->all_pipelines, form_pipeline(graph, source->producer));
		note_watched(source->pipeline->views);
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
			graph_find(graph->all_sources, ((const TriggerEntry *) lfirst(cell))->source);

		if (source != NULL && !list_member_ptr(graph->triggered, source))
			remember(&graph->triggered, source);
	}
}

/* claims_settle must follow. */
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

/* List what is ours to run.  The sources that no view reads are lane 0's to trim. */
void
graph_list_ours(Graph *graph)
{
	ListCell *cell;

	forget(&graph->pipelines);
	forget(&graph->sources);
	forget(&graph->views);
	foreach(cell, graph->all_pipelines)
		if (((Pipeline *) lfirst(cell))->ours)
			remember(&graph->pipelines, lfirst(cell));
	foreach(cell, graph->all_sources)
	{
		Source *source = lfirst(cell);

		if (source->pipeline != NULL ? !source->pipeline->ours : lane_own != 0)
			continue;
		remember(&graph->sources, source);
		if (source->producer != NULL)
			remember(&graph->views, source->producer);
	}
}
