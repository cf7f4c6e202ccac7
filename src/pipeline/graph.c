/*
 * graph.c
 *	  Keeping the worker's sources, views and pipelines like the registry.
 *
 * They live in TopMemoryContext, and follow the registry as of the last cut's
 * snapshot.  So the creation of every view among them has its place in the order.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/inputs.h"
#include "catalog/triggers.h"
#include "pipeline/pipeline.h"

/* Sources and views both begin with their Registration. */
void *
graph_find(List *list, int64 id)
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

static void
add_source(Graph *graph, const Registration *entry)
{
	Source *source = MemoryContextAllocZero(TopMemoryContext, sizeof(Source));

	source->entry = *entry;
	source->totals = cut_totals(entry->id, SnapshotSelf);
	remember(&graph->sources, source);
}

static void
add_view(Graph *graph, const Registration *entry)
{
	View *view = MemoryContextAllocZero(TopMemoryContext, sizeof(View));
	List *relations =
		list_append_unique_oid(viewdef_relations(entry->definition, false), entry->definition);
	MemoryContext caller;
	ListCell *cell;

	view->entry = *entry;
	view->output = graph_find(graph->sources, entry->id);
	view->output->producer = view;
	view->start = cut_totals(registration_start_mark(entry->id), SnapshotSelf).arrival;
	view->retry_at = TIME_MIN;
	view->progress.context = TopMemoryContext;
	progress_read(entry->id, GetActiveSnapshot(), &view->progress);
	remember(&graph->views, view);

	foreach(cell, inputs_of_view(entry->id, GetActiveSnapshot()))
	{
		const Input *input = lfirst(cell);
		Source *source = input->column_id == 0 ? graph_find(graph->sources, input->source) : NULL;

		if (source == NULL)
			continue;
		remember(&view->sources, source);
		remember(&source->readers, view);
		relations = list_append_unique_oid(relations, source->entry.relation);
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	view->relations = list_copy(relations);
	MemoryContextSwitchTo(caller);
}

static void
free_view(View *view)
{
	ListCell *cell;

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
follow_views(Graph *graph, List *entries)
{
	ListCell *cell;

	foreach(cell, graph->views)
	{
		View *view = lfirst(cell);
		const Registration *entry = graph_find(entries, view->entry.id);

		if (entry == NULL || entry->paused || entry->resumes != view->entry.resumes)
			view_unload(view);
		if (entry == NULL)
		{
			graph->views = foreach_delete_current(graph->views, cell);
			free_view(view);
			continue;
		}
		view->entry = *entry;
		if (entry->paused && !view->progress.behind)
		{
			view->progress.behind = true;
			progress_write(entry->id, &view->progress);
		}
	}
}

static void
follow_sources(Graph *graph, List *entries)
{
	ListCell *cell;

	foreach(cell, graph->sources)
	{
		Source *source = lfirst(cell);

		source->trim_at = TIME_MIN;
		source->silence.known = false;
		source_release_unused(source);
		if (source->readers == NIL && graph_find(entries, source->entry.id) == NULL)
		{
			graph->sources = foreach_delete_current(graph->sources, cell);
			pfree(source);
		}
	}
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

	return a->depth != b->depth ? a->depth - b->depth
								: (a->entry.id > b->entry.id) - (a->entry.id < b->entry.id);
}

/* Remove from a list the first view and all that are connected to it, and return them. */
static List *
take_pipeline(List **views)
{
	List *sources = list_make1(((View *) linitial(*views))->output);
	List *pipeline = NIL;
	ListCell *cell;

	for (int i = 0; i < list_length(sources); i++)
	{
		const Source *source = list_nth(sources, i);

		foreach(cell, lcons(source->producer, list_copy(source->readers)))
		{
			View *view = lfirst(cell);

			if (view == NULL || !list_member_ptr(*views, view))
				continue;
			*views = list_delete_ptr(*views, view);
			remember(&pipeline, view);
			sources = list_concat_unique_ptr(list_append_unique_ptr(sources, view->output),
											 view->sources);
		}
	}
	list_sort(pipeline, by_depth);
	return pipeline;
}

static void
note_watched(List *pipeline)
{
	ListCell *cell;

	for (int i = list_length(pipeline) - 1; i >= 0; i--)
	{
		View *view = list_nth(pipeline, i);

		view->watched = false;
		foreach(cell, view->output->readers)
			view->watched |=
				((View *) lfirst(cell))->watched || ((View *) lfirst(cell))->entry.appends;
	}
}

static void
form_pipelines(Graph *graph)
{
	List *views = list_copy(graph->views);
	ListCell *cell;

	foreach(cell, graph->pipelines)
		list_free(lfirst(cell));
	list_free(graph->pipelines);
	graph->pipelines = NIL;

	foreach(cell, views)
		measure_depth(lfirst(cell));
	while (views != NIL)
	{
		remember(&graph->pipelines, take_pipeline(&views));
		note_watched(llast(graph->pipelines));
	}
}

static void
follow_triggers(Graph *graph)
{
	ListCell *cell;

	list_free(graph->triggered);
	graph->triggered = NIL;
	foreach(cell, triggers_list(GetActiveSnapshot()))
	{
		Source *source = graph_find(graph->sources, ((const TriggerEntry *) lfirst(cell))->source);

		if (source != NULL && !list_member_ptr(graph->triggered, source))
			remember(&graph->triggered, source);
	}
}

void
graph_follow_registry(Graph *graph)
{
	List *entries = registry_list(GetActiveSnapshot());
	ListCell *cell;

	follow_views(graph, entries);
	follow_sources(graph, entries);
	foreach(cell, entries)
		if (graph_find(graph->sources, ((Registration *) lfirst(cell))->id) == NULL)
			add_source(graph, lfirst(cell));
	foreach(cell, entries)
		if (registration_is_view(lfirst(cell)) &&
			graph_find(graph->views, ((Registration *) lfirst(cell))->id) == NULL)
			add_view(graph, lfirst(cell));
	form_pipelines(graph);
	follow_triggers(graph);
}
