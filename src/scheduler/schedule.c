/*
 * schedule.c
 *	  Which of a pipeline's views step together.
 *
 * The running views do, and take what is new.  The others are behind: they are new,
 * or were held up.  Those that stand at the same position form a cohort, which has
 * steps of its own.  It goes no further than the running views, and joins them when
 * it gets there.  A view that is apart counts as behind until placement.c lets it rejoin.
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
	const Progress *progress = &view->progress;
	ListCell *cell;

	if (view->policies_due || (view->output->schedule->paced && view_position(view) < head))
		return true;
	foreach(cell, view->sources)
		if (((const Source *) lfirst(cell))->totals.arrival > view_position(view))
			return true;
	if (view_is_apart(view) && view->output->schedule->ours && tenure_of(view)->caught_up)
		return progress->due <= head;
	return progress_needs_step(progress, head);
}

/*
 * A view that this one reads, which is neither running nor among its companions; or NULL.  A view
 * that is apart does not wait for those to run, but goes as far as they have come.
 */
const View *
view_waits_for(const View *view, List *companions)
{
	ListCell *cell;

	foreach(cell, view_is_apart(view) ? NIL : view->sources)
	{
		const View *producer = ((const Source *) lfirst(cell))->producer;

		if (producer != NULL && (producer->progress.behind || !view_is_active(producer)) &&
			!list_member_ptr(companions, producer))
			return producer;
	}
	return NULL;
}

/* The arrival time through which a view that is apart may read another's output */
static TimestampTz
committed_through(const View *producer)
{
	if (producer->output->schedule->ours && !producer->progress.behind && view_is_active(producer))
		return TIME_MAX;
	return producer->progress.filled ? producer->progress.position : TIME_MIN;
}

/*
 * If the view is apart, the view that keeps it furthest from an arrival time, among those that it
 * reads and that are not its companions; or NULL
 */
const View *
view_limited_by(const View *view, List *companions, TimestampTz limit)
{
	const View *last = NULL;
	ListCell *cell;

	foreach(cell, view_is_apart(view) ? view->sources : NIL)
	{
		const View *producer = ((const Source *) lfirst(cell))->producer;

		if (producer != NULL && committed_through(producer) < limit &&
			!list_member_ptr(companions, producer))
			limit = committed_through(last = producer);
	}
	return last;
}

/* Can the view go no further until a view that it reads has? */
bool
view_is_blocked(const View *view, TimestampTz head)
{
	const View *other = view_limited_by(view, NIL, head);

	return other != NULL && committed_through(other) <= view_position(view);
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

/* A slow view's step may be cancelled, and no other's work is to be lost with it. */
static bool
steps_alone(const View *view)
{
	ApartReason reason = view_placement(view)->reason;

	return reason == APART_ALONE || reason == APART_SLOW;
}

/* May a view that is behind share the step of another, up to an arrival time? */
static bool
fits_cohort(const View *view, List *cohort, TimestampTz limit)
{
	const View *first = linitial(cohort);

	if (view->progress.filled != first->progress.filled ||
		view_position(view) != view_position(first) || view_is_apart(view) != view_is_apart(first))
		return false;
	if (steps_alone(view) || (steps_alone(first) && !reads_any(view, cohort)))
		return false;
	return view_waits_for(view, cohort) == NULL && view_limited_by(view, cohort, limit) == NULL;
}

/* Remove from a list the views that can go with another up to a time, and return them all. */
static List *
take_cohort(View *first, List **views, TimestampTz limit)
{
	List *cohort = list_make1(first);
	ListCell *cell;

	foreach(cell, *views)
		if (fits_cohort(lfirst(cell), cohort, limit))
		{
			cohort = lappend(cohort, lfirst(cell));
			*views = foreach_delete_current(*views, cell);
		}
	return cohort;
}

/*
 * Give the first of some views that are behind a step, with its cohort, and remove them from the
 * list.  A view that must wait for another has a step only to record that.  Returns whether there
 * was a step.
 */
static bool
run_cohort(Graph *graph, List **behind, TimestampTz limit)
{
	View *first = linitial(*behind);
	const View *awaited = view_waits_for(first, NIL);
	const View *ahead = view_limited_by(first, NIL, limit);

	*behind = list_delete_first(*behind);
	if (awaited != NULL ? first->awaited == awaited->entry.id
						: view_position(first) > limit || view_is_blocked(first, limit))
		return false;
	if (ahead != NULL)
		limit = committed_through(ahead);
	step_run(graph, awaited != NULL ? list_make1(first) : take_cohort(first, behind, limit),
			 &limit);
	return true;
}

/*
 * Give each of our views that can run one step.  "head" is the time of the last cut.  Returns
 * whether there was any step.
 */
bool
pipeline_run(Graph *graph, const Pipeline *pipeline, TimestampTz head)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz limit = head;
	List *running = NIL;
	List *behind = NIL;
	bool stepped;
	ListCell *cell;

	foreach(cell, pipeline->views)
	{
		View *view = lfirst(cell);

		if (!view->output->schedule->ours || !view_is_active(view))
			continue;
		if (view->progress.behind && view->retry_at <= now && view_has_work(view, head))
			behind = lappend(behind, view);
		else if (!view->progress.behind && (view_has_work(view, head) || reads_any(view, running) ||
											view_waits_for(view, NIL) != NULL))
			running = lappend(running, view);
	}
	if ((stepped = running != NIL) && !step_run(graph, running, &limit))
		return true;
	while (behind != NIL)
		stepped |= run_cohort(graph, &behind, limit);
	return stepped;
}
