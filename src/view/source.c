/*
 * source.c
 *	  What the views of one source share: its transactions, and a stream's synopsis.
 */
#include "postgres.h"

#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "view/view.h"

/* Search Sources, Views or Registrations that are listed in order of id.  May return NULL. */
void *
find_by_id(List *list, int64 id)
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

static void
free_edition(LoadedEdition *edition)
{
	for (int i = 0; i < 2; i++)
		synopsis_destroy(edition->synopses[i]);
	MemoryContextDelete(edition->context);
}

/* Drop a stream's synopses, and unload its readers, whose cursors point into them. */
void
source_unload(Source *source)
{
	ListCell *cell;

	if (source->loaded.context == NULL)
		return;
	foreach(cell, source->readers)
		view_unload(lfirst(cell));
	foreach(cell, source->loaded.editions)
		free_edition(lfirst(cell));
	MemoryContextDelete(source->loaded.context);
	source->loaded = (LoadedStream){0};
}

/* Did an error strike while one of the synopses was changing? */
static bool
is_half_changed(const Source *source)
{
	ListCell *cell;

	foreach(cell, source->loaded.editions)
		for (int i = 0; i < 2; i++)
			if (((const LoadedEdition *) lfirst(cell))->synopses[i]->changing)
				return true;
	return false;
}

/* Trim an edition's synopses to what the loaded readers need.  Returns false if none reads it. */
static bool
trim_edition(const Source *source, const LoadedEdition *edition)
{
	Position least[2] = {POSITION_MAX, POSITION_MAX};
	bool in_use = false;
	ListCell *reader;
	ListCell *cell;

	foreach(reader, source->readers)
	{
		const View *view = lfirst(reader);

		foreach(cell, view->loaded.driver != NULL ? view->loaded.dataflow->plan->windows : NIL)
		{
			const WindowNode *node = lfirst(cell);
			bool by_arrival = node->stream->by_arrival;

			if (view->loaded.dataflow->synopses[node->node.number] != edition->synopses[by_arrival])
				continue;
			in_use = true;
			least[by_arrival] = position_min(
				least[by_arrival], window_horizon(view_window(view, foreach_current_index(cell))));
		}
	}
	for (int i = 0; i < 2; i++)
		synopsis_trim(edition->synopses[i], least[i]);
	return in_use;
}

/*
 * Trim the synopses to what the loaded readers need, or drop them if no reader is loaded.  A
 * view's cursors load events, so an error that is blamed on a view may also mean dropping them.
 */
void
source_release_unused(Source *source)
{
	ListCell *cell;

	if (is_half_changed(source))
		source_unload(source);
	foreach(cell, source->loaded.editions)
		if (!trim_edition(source, lfirst(cell)))
		{
			free_edition(lfirst(cell));
			source->loaded.editions = foreach_delete_current(source->loaded.editions, cell);
		}
	if (source->loaded.editions == NIL)
		source_unload(source);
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

/* A view's plan has a copy of the options that its clock and its keeping of state go by. */
static bool
same_timing(const StreamOptions *a, const StreamOptions *b)
{
	return a->lateness == b->lateness && a->has_lateness == b->has_lateness && a->idle == b->idle &&
		   a->retention == b->retention;
}

/* Lock a source's relation.  Returns false if that would mean waiting, or if it is gone. */
bool
source_lock(const Source *source)
{
	return ConditionalLockRelationOid(source->entry.relation, AccessShareLock) &&
		   SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source->entry.relation));
}

/* Make a locked source ready for a view's first turn in a step. */
void
source_prepare(Source *source)
{
	Relation rel;

	if (source->entry.kind != KIND_STREAM)
		return;
	rel = table_open(source->entry.relation, NoLock);
	if (source->loaded.stream != NULL &&
		(!same_columns(source->loaded.stream, streamdef_get(rel)) ||
		 !same_timing(&source->loaded.stream->options, &streamdef_get(rel)->options)))
		source_unload(source);
	if (source->loaded.context == NULL)
	{
		MemoryContext caller;

		source->loaded.context =
			AllocSetContextCreate(TopMemoryContext, "stream source", ALLOCSET_DEFAULT_SIZES);
		caller = MemoryContextSwitchTo(source->loaded.context);
		source->loaded.stream = streamdef_read(rel);
		MemoryContextSwitchTo(caller);
	}
	table_close(rel, NoLock);
}

/* Find an edition of a stream that source_prepare() has loaded, or else load it. */
LoadedEdition *
source_edition(Source *source, Edition edition)
{
	LoadedEdition *loaded;
	MemoryContext context;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, source->loaded.editions)
		if (edition_equal(((const LoadedEdition *) lfirst(cell))->stream->edition, edition))
			return lfirst(cell);

	context =
		AllocSetContextCreate(source->loaded.context, "stream edition", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	loaded = palloc0(sizeof(LoadedEdition));
	loaded->context = context;
	loaded->stream = streamdef_in_edition(source->loaded.stream, edition);
	loaded->synopses[0] = synopsis_create(loaded->stream);
	loaded->synopses[1] = synopsis_create(streamdef_by_arrival(loaded->stream));
	MemoryContextSwitchTo(source->loaded.context);
	source->loaded.editions = lappend(source->loaded.editions, loaded);
	MemoryContextSwitchTo(caller);
	return loaded;
}

/* The synopsis that one of a view's windows reads */
Synopsis *
view_synopsis(const View *view, const WindowNode *window)
{
	Source *source = find_by_id(view->sources, window->stream->id);

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the query did not read stream \"%s\" when the view was created",
					   get_rel_name(window->stream->relid)),
				errhint("Drop the continuous view and create it again."));
	return source_edition(source, window->stream->edition)->synopses[window->stream->by_arrival];
}

/* Let the synopses find the events that the view's windows will read, up to an arrival. */
void
view_require_events(const View *view, TimestampTz arrival)
{
	ListCell *cell;

	foreach(cell, view->loaded.driver->windows)
		synopsis_require(view_synopsis(view, ((Window *) lfirst(cell))->plan),
						 window_horizon(lfirst(cell)), arrival);
}

static Slice
read_slice(Source *source, TimestampTz until)
{
	const LogTransaction *transaction;
	LogTransaction *transactions;
	int64 capacity = 4;
	int64 count = 0;
	CutReader *cuts;

	transactions = palloc(capacity * sizeof(LogTransaction));
	cuts = cut_reader_begin(source->entry.id, GetActiveSnapshot(), source->step.taken);
	while ((transaction = cut_reader_next(cuts)) != NULL && transaction->arrival <= until)
	{
		if (count == capacity)
			transactions = repalloc_huge(transactions, (capacity *= 2) * sizeof(LogTransaction));
		transactions[count++] = *transaction;
	}
	cut_reader_end(cuts);
	return (Slice){transactions, count};
}

/*
 * Return the transactions that the step has yet to take, up to an arrival time, and add
 * their events to the synopses that are in use.  The first call for a slice allocates it in
 * the current memory context, which must last as long as the slice.
 */
Slice
source_slice(Source *source, TimestampTz until)
{
	ListCell *cell;

	if (source->totals.arrival <= source->step.taken)
		return (Slice){0};
	if (source->step.sliced != until)
		source->step.slice = read_slice(source, until);
	source->step.sliced = until;
	foreach(cell, source->loaded.editions)
		for (int i = 0; i < 2; i++)
			synopsis_add(((LoadedEdition *) lfirst(cell))->synopses[i],
						 source->step.slice.transactions, source->step.slice.count);
	return source->step.slice;
}
