/*
 * editions.c
 *	  The editions of its streams that a view reads, and when deleted events can leave the log.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "log/edition.h"
#include "log/erasure.h"
#include "plan/compare.h"
#include "storage/inputs.h"
#include "storage/replacement.h"
#include "view/editions.h"

/* How far a view has come in a stream */
typedef struct Reader
{
	int64 edition;
	TimestampTz position;
	TimestampTz horizon;
	bool by_arrival; /* the horizon may be that of a window ON ARRIVAL: see driver_horizon() */
} Reader;

/*
 * The view is about to be filled, from the events that its streams have now.  The rebuild of one
 * that appends and has no state only goes on with the events that are waiting, truncated or not.
 */
void
view_assign_editions(const View *view)
{
	const ViewPlan *plan = view->loaded.dataflow->plan;
	bool goes_on = viewdef_appends(plan->view) && plan_is_stateless(plan) &&
				   replacement_read(view->entry.id, SnapshotSelf).method == REPLACE_REBUILD;
	ListCell *cell;

	foreach(cell, view->sources)
		if (((const Source *) lfirst(cell))->entry.kind == KIND_STREAM)
			edition_assign(view->entry.id, ((const Source *) lfirst(cell))->entry.id, goes_on);
}

void
view_set_edition(WindowNode *window, Edition edition)
{
	window->stream = streamdef_in_edition(window->stream, edition);
}

/*
 * The edition that the view was filled from, or a later one if that makes no difference to the
 * window.  It then shares the synopsis of newer views, and of stream.window().
 */
static Edition
choose_edition(const View *view, const WindowNode *window)
{
	int64 source = window->stream->id;
	Edition latest = edition_current(source, SnapshotSelf);
	Edition edition = edition_of_view(view->entry.id, source);

	if (edition_equal(edition, latest))
		return edition;

	/* Without a window, no event is read twice, so the deleted ones can be left out at once. */
	if (window->kind == WINDOW_NONE || !erasure_is_pending(source))
		edition.number = latest.number;
	if (cut_trimmed(source, GetActiveSnapshot()).events >= latest.first_event)
		edition.first_event = latest.first_event;
	return edition;
}

/* Tell the windows of a view that has just been planned which edition to read. */
void
view_choose_editions(const View *view)
{
	ListCell *cell;

	foreach(cell, view->loaded.dataflow->plan->windows)
		view_set_edition(lfirst(cell), choose_edition(view, lfirst(cell)));
}

static bool
may_go_by_arrival(const View *view)
{
	ListCell *cell;

	if (view->loaded.driver == NULL)
		return true;
	foreach(cell, view->loaded.driver->windows)
		if (((const Window *) lfirst(cell))->plan->stream->by_arrival)
			return true;
	return false;
}

static Reader *
describe_reader(const View *view, const Source *source)
{
	Reader *reader = palloc(sizeof(Reader));

	*reader =
		(Reader){edition_of_view(view->entry.id, source->entry.id).number, view->progress.position,
				 view_horizon(view, source), may_go_by_arrival(view)};
	return reader;
}

/* Has one of the Readers yet to take one of a chunk's deleted events, or to retract it? */
static bool
is_needed(const ErasedChunk *chunk, void *readers)
{
	ListCell *cell;

	foreach(cell, readers)
	{
		const Reader *reader = lfirst(cell);
		TimestampTz time =
			reader->by_arrival || chunk->time == TIME_MIN ? chunk->high : chunk->time;

		if (reader->edition < chunk->edition &&
			(reader->position < chunk->arrival || reader->horizon <= time))
			return true;
	}
	return false;
}

/*
 * Remove from a stream's log the bytes of the deleted events that no view needs, as far as the
 * budget goes.  The caller has shut out deleters.  Returns whether to try again soon, even if no
 * view moves.
 */
bool
source_scrub(const Source *source, int *budget)
{
	int64 id = source->entry.id;
	List *readers = NIL;
	ListCell *cell;

	if (!erasure_is_pending(id))
		return false;

	/* Another worker may be running a view that we have yet to hear of. */
	if (list_length(inputs_of_source(id)) != list_length(source->readers))
		return true;
	foreach(cell, source->readers)
		if (((const View *) lfirst(cell))->progress.filled)
			readers = lappend(readers, describe_reader(lfirst(cell), source));
	erasure_find_arrivals(id);
	return erasure_scrub(id, is_needed, readers, budget);
}
