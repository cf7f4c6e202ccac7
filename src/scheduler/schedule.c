/*
 * schedule.c
 *	  Which of a pipeline's views step together.
 *
 * The running views do, and take what is new.  The others are behind: they are new,
 * or were held up.  Those that stand at the same position form a cohort, which has
 * steps of its own.  It goes no further than the running views, and joins them when
 * it gets there.
 *
 * A view never passes one that it reads, so its results do not depend on when that
 * one was held up.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "scheduler/scheduler.h"

/* Has the view anything to do, up to the arrival time "head"? */
bool
view_has_work(const View *view, TimestampTz head)
{
	ListCell *cell;

	foreach(cell, view->sources)
		if (((const Source *) lfirst(cell))->totals.arrival > view_position(view))
			return true;
	return view->policies_due || progress_needs_step(&view->progress, head);
}

/* A view that this one reads, which is neither running nor among its companions; or NULL */
const View *
view_waits_for(const View *view, List *companions)
{
	ListCell *cell;

	foreach(cell, view->sources)
	{
		const View *producer = ((const Source *) lfirst(cell))->producer;

		if (producer != NULL && (producer->progress.behind || !view_is_active(producer)) &&
			!list_member_ptr(companions, producer))
			return producer;
	}
	return NULL;
}

/* Will the view make progress without a RESUME, of itself or of a view that it waits for? */
bool
view_can_run(const View *view)
{
	ListCell *cell;

	foreach(cell, view->progress.behind ? view->sources : NIL)
	{
		const View *producer = ((const Source *) lfirst(cell))->producer;

		if (producer != NULL && !view_can_run(producer))
			return false;
	}
	return view_is_active(view);
}

static bool
reads_any(const View *view, List *views)
{
	ListCell *cell;

	foreach(cell, view->sources)
		if (((const Source *) lfirst(cell))->producer != NULL &&
			list_member_ptr(views, ((const Source *) lfirst(cell))->producer))
			return true;
	return false;
}

/*
 * Remove the first view's cohort from a list, and return it.  A view that must wait for
 * another is a cohort by itself.
 */
static List *
take_cohort(List **views)
{
	const View *first = linitial(*views);
	bool waits = view_waits_for(first, NIL) != NULL;
	List *cohort = NIL;
	ListCell *cell;

	foreach(cell, *views)
	{
		View *view = lfirst(cell);

		if (view == first ||
			(!waits && view->progress.filled == first->progress.filled &&
			 view_position(view) == view_position(first) && view_waits_for(view, cohort) == NULL))
		{
			cohort = lappend(cohort, view);
			*views = foreach_delete_current(*views, cell);
		}
	}
	return cohort;
}

/* Give each view that can run one step.  "head" is the time of the last cut. */
void
pipeline_run(const Pipeline *pipeline, TimestampTz head)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz limit = head;
	List *running = NIL;
	List *behind = NIL;
	ListCell *cell;

	foreach(cell, pipeline->views)
	{
		View *view = lfirst(cell);

		if (!view_is_active(view))
			continue;
		if (view->progress.behind && view->retry_at <= now)
			behind = lappend(behind, view);
		else if (!view->progress.behind && (view_has_work(view, head) || reads_any(view, running) ||
											view_waits_for(view, NIL) != NULL))
			running = lappend(running, view);
	}
	if (running != NIL && !step_run(running, &limit))
		return;

	while (behind != NIL)
	{
		List *cohort = take_cohort(&behind);
		const View *first = linitial(cohort);
		const View *other = view_waits_for(first, NIL);

		if (other != NULL ? first->awaited != other->entry.id : view_position(first) <= limit)
			step_run(cohort, &(TimestampTz){limit});
	}
}
