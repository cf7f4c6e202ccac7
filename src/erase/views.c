/*
 * views.c
 *	  Taking the effects of deleted events out of views.
 *
 * A view that reads the stream is refreshed, if that loses no history.  One that reads such a view
 * needs no refresh, since the corrections reach it as any changes do.  Every view that may be left
 * with some effect gets a problem and a notice.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/viewdef.h"
#include "erase/erase.h"
#include "plan/departure.h"
#include "storage/inputs.h"
#include "storage/kept.h"
#include "view/refresh.h"
#include "view/standing.h"

/* Each is worse than those before it. */
typedef enum Outcome
{
	OUTCOME_UNKNOWN,
	OUTCOME_CLEAN,
	OUTCOME_EXPIRED, /* it is clean, but rows that had effects may have expired from it */
	OUTCOME_HOLDS
} Outcome;

/* A view that reads the stream, directly or not */
typedef struct Affected
{
	Registration entry; /* must be first, for find_by_id */
	Outcome outcome;
	Oid derived;		  /* a derived stream through which it holds effects, or InvalidOid */
	const ViewPlan *plan; /* NULL until it is needed, or if it cannot be made */
} Affected;

typedef struct Erasure
{
	const StreamDef *stream;
	List *views; /* Affecteds, in order of id */
	TimestampTz from;
	const char *detail;
} Erasure;

static int
by_id(const ListCell *left, const ListCell *right)
{
	const Registration *a = lfirst(left);
	const Registration *b = lfirst(right);

	return (a->id > b->id) - (a->id < b->id);
}

/* The views that read any of some sources, and are not among the known ones; in order of id */
static List *
find_readers(List *sources, List *known)
{
	List *found = NIL;
	ListCell *source;
	ListCell *cell;

	foreach(source, sources)
		foreach(cell, inputs_of_source(((const Registration *) lfirst(source))->id))
		{
			const Input *input = lfirst(cell);
			Affected view = {0};

			if (input->column_id == 0 && find_by_id(known, input->view) == NULL &&
				registry_find_id(input->view, SnapshotSelf, &view.entry))
				found = lappend(found, memcpy(palloc(sizeof(view)), &view, sizeof(view)));
		}
	list_sort(found, by_id);
	for (int i = list_length(found) - 1; i > 0; i--)
		if (by_id(list_nth_cell(found, i), list_nth_cell(found, i - 1)) == 0)
			found = list_delete_nth_cell(found, i);
	return found;
}

/* Lock all the views above a stream, and return them for erase_from_views(). */
List *
erase_lock_views(int64 stream)
{
	List *level = list_make1(&(Registration){.id = stream});
	List *views = NIL;
	ListCell *cell;

	while ((level = find_readers(level, views)) != NIL)
		list_sort(views = list_concat(views, level), by_id);
	foreach(cell, views)
	{
		Registration *entry = lfirst(cell);

		refresh_lock(entry->relation);
		if (!registry_find_id(entry->id, SnapshotSelf, entry))
			views = foreach_delete_current(views, cell);
	}
	return views;
}

/* Would a view keep what it has computed from rows of a source, which has this outcome? */
static bool
keeps_effects(Affected *view, const Affected *source)
{
	ListCell *cell;

	if (source->outcome == OUTCOME_HOLDS ||
		(view->plan == NULL && (view->plan = refresh_plan(&view->entry)) == NULL) ||
		viewdef_appends(view->plan->view) || !viewdef_corrects(view->plan->view) ||
		history_looks_up_tables(view->plan))
		return true;
	foreach(cell, source->outcome == OUTCOME_EXPIRED ? view->plan->tables : NIL)
		if (((const TableNode *) lfirst(cell))->relid == source->entry.relation &&
			(departure_keeps_expired(view->plan, lfirst(cell)) || kept_source(view->entry.id) != 0))
			return true;
	return false;
}

static bool
has_run(const Affected *view)
{
	Progress progress = {CurrentMemoryContext};

	progress_read(view->entry.id, SnapshotSelf, &progress);
	return progress.filled || replacement_read(view->entry.id, SnapshotSelf).method != REPLACE_DONE;
}

/* May the view's retention have deleted the rows of a window that has events from a time on? */
static bool
may_have_expired(const Affected *view, TimestampTz from)
{
	int64 retention = viewdef_read(view->entry.definition)->options.retention;
	Progress progress = {CurrentMemoryContext};

	progress_read(view->entry.id, SnapshotSelf, &progress);
	return retention >= 0 && (!progress.filled || from <= time_add(progress.clock, -retention));
}

/* Find a view's outcome, after those of the views that it reads. */
static void
settle(const Erasure *erasure, Affected *view)
{
	bool holds = false;
	bool direct = false;
	ListCell *cell;

	if (view->outcome != OUTCOME_UNKNOWN)
		return;
	check_stack_depth();
	view->outcome = OUTCOME_CLEAN;
	foreach(cell, inputs_of_view(view->entry.id, SnapshotSelf))
	{
		const Input *input = lfirst(cell);
		Affected *source = find_by_id(erasure->views, input->source);

		direct |= input->source == erasure->stream->id;
		if (source == NULL || input->column_id != 0)
			continue;
		settle(erasure, source);
		if (!has_run(source) || !keeps_effects(view, source))
			continue;
		holds = true;
		if (source->outcome == OUTCOME_HOLDS && !OidIsValid(view->derived))
			view->derived =
				source->entry.kind == KIND_STREAM ? source->entry.relation : source->derived;
	}
	if (direct)
		holds |= !refresh_or_record_from(view->entry.relation, erasure->from, PROBLEM_ERASED,
										 erasure->detail);
	if (holds)
	{
		view->outcome = OUTCOME_HOLDS;
		problem_record(view->entry.id, PROBLEM_ERASED, erasure->detail);
	}
	else if (may_have_expired(view, direct ? erasure->from : TIME_MIN))
		view->outcome = OUTCOME_EXPIRED;
}

/*
 * Events have been deleted, none of which has an earlier time than "from", by any clock that a
 * window can go by.  "views" is from erase_lock_views().
 */
void
erase_from_views(const StreamDef *stream, List *views, TimestampTz from)
{
	Erasure erasure = {
		stream, views, from,
		psprintf("It may hold the effects of events that were deleted from stream \"%s\".",
				 get_rel_name(stream->relid))};
	ListCell *cell;

	foreach(cell, views)
	{
		Affected *view = lfirst(cell);
		const char *name = get_rel_name(view->entry.relation);

		settle(&erasure, view);
		if (view->outcome == OUTCOME_HOLDS && view->entry.kind == KIND_STREAM)
			ereport(
				NOTICE,
				errmsg("derived stream \"%s\" may still hold effects of the deleted events", name),
				errhint("Delete those from it too, and run ALTER CONTINUOUS VIEW ... ACCEPT."));
		else if (view->outcome == OUTCOME_HOLDS)
			ereport(
				NOTICE,
				errmsg("continuous view \"%s\" may still hold effects of the deleted events", name),
				OidIsValid(view->derived)
					? errhint("Delete those from derived stream \"%s\" too.",
							  get_rel_name(view->derived))
					: errhint("stream.health lists it until you run ALTER CONTINUOUS VIEW with "
							  "REFRESH FORCE or with ACCEPT."));
	}
}
