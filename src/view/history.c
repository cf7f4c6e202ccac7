/*
 * history.c
 *	  What a rebuild of a view could compute again, and what it would lose.
 *
 * A rebuild has only the tables and the retained events.  The rows of closed windows
 * can stay in the view's table, and then their events are not needed.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "log/edition.h"
#include "output/replace.h"
#include "plan/departure.h"
#include "plan/level.h"
#include "storage/inputs.h"
#include "storage/kept.h"
#include "view/standing.h"

/* The window whose closing makes the result's rows final, or NULL */
static const WindowNode *
closing_window(const ViewPlan *plan)
{
	const PlanNode *result = plan_result(plan);

	return result->sectioned && result->window != NULL && window_type(result->window->kind)->closes
			   ? result->window
			   : NULL;
}

/* The latest time among the events that a window has had and a rebuild would lack, or TIME_MIN */
static TimestampTz
gone_through(const Redefinition *change, const Standing *standing, const WindowNode *window)
{
	int64 source = window->stream->id;
	const OldSource *old = replacement_old_source(&standing->replacement, source);
	LogTotals gone =
		(history_discards_events(change) ? cut_totals : edition_forgotten)(source, SnapshotSelf);

	if (old == NULL || gone.events <= old->first_event)
		return TIME_MIN;
	return window->stream->by_arrival ? gone.arrival : gone.time.high;
}

/* The end of a plan's last window that has had events which a rebuild would lack, or TIME_MIN */
static TimestampTz
incomplete_through(const Redefinition *change, const Standing *standing, const WindowNode *closing)
{
	TimestampTz gone = TIME_MIN;
	ListCell *cell;

	foreach(cell, change->before->windows)
	{
		TimestampTz time = gone_through(change, standing, lfirst(cell));

		gone = Max(gone, time);
	}
	if (gone == TIME_MIN || closing->kind != WINDOW_HOP)
		return time_add(gone, closing->size);
	return Max(hop_last_end(closing, gone), gone);
}

/*
 * The view's retention has deleted the windows that end by this time.  If a rebuild brought them
 * back, a reader that has kept their effects would count them twice.  TIME_MIN without readers.
 */
static TimestampTz
expired_through(const Redefinition *change, const Standing *standing)
{
	const ViewPlan *plan = change->before;
	const ContinuousOptions *options = &plan->view->options;
	const WindowNode *window = closing_window(plan);

	if (options->retention < 0 || window == NULL || viewdef_appends(plan->view) ||
		inputs_of_source(change->entry.id) == NIL)
		return TIME_MIN;
	return time_add(streamdef_has_event_time(window->stream) ? standing->progress.clock
															 : standing->progress.position,
					-Max(options->retention, plan->grace + options->every));
}

/*
 * The windows that end by this time are final in the output, under both definitions, so a
 * rebuild can keep their rows.  TIME_MIN if it can keep none.
 */
TimestampTz
history_closed_through(const Redefinition *change, const Standing *standing)
{
	const ContinuousOptions *old_options = &change->before->view->options;
	const ContinuousOptions *new_options = &change->after->view->options;
	const WindowNode *old_window = closing_window(change->before);
	const WindowNode *new_window = closing_window(change->after);
	TimestampTz clock = standing->progress.clock;
	TimestampTz shown = clock;
	bool rewrites = !viewdef_appends(change->before->view) ||
					(change->refresh && output_refresh_kind(change->after) == REFRESH_CORRECTS);
	int64 grace = old_options->has_grace ? old_options->grace : new_options->grace;

	if (old_window == NULL || new_window == NULL ||
		streamdef_has_event_time(old_window->stream) !=
			streamdef_has_event_time(new_window->stream) ||
		(rewrites &&
		 (output_bound_column(change->before) < 0 || output_bound_column(change->after) < 0)))
		return TIME_MIN;
	if (standing->rebuilding)
		return standing->replacement.kept_through;

	if (old_options->every > 0)
		shown = time_floor(clock, old_options->every);
	if (new_options->every > 0)
		shown = Min(shown, time_floor(clock, new_options->every));

	/*
	 * Without a grace no window is final, so keep only those that cannot be computed again.  A
	 * refresh does so with any grace.
	 */
	if (!new_options->has_grace || change->refresh)
	{
		TimestampTz incomplete = Max(incomplete_through(change, standing, old_window),
									 incomplete_through(change, standing, new_window));
		TimestampTz expired = expired_through(change, standing);

		incomplete = Max(incomplete, expired);
		if (new_options->emit_final)
			shown = time_add(shown, -grace);
		return Max(Min(shown, incomplete),
				   standing->replacement.mixed ? standing->replacement.sealed : TIME_MIN);
	}
	if (new_window->kind == WINDOW_SESSION)
		grace = Max(grace, new_options->grace);
	return Max(time_add(shown, -grace), standing->replacement.sealed);
}

/* Does the change set start = 'now', so that a rebuild ignores the retained events? */
bool
history_discards_events(const Redefinition *change)
{
	return change->after->view->options.start_now && !change->before->view->options.start_now;
}

/* The time from which the windows that end after "closed" need their events */
static TimestampTz
open_from(const WindowNode *window, TimestampTz closed)
{
	return closed != TIME_MIN && window->kind == WINDOW_HOP
			   ? hop_start(window, hop_first_end(window, closed))
			   : TIME_MIN;
}

/*
 * The time from which a window's events count in the result.  TIME_MAX if retention keeps
 * all that do.
 */
static TimestampTz
needed_from(const Redefinition *change, const Standing *standing, const WindowNode *window,
			TimestampTz closed)
{
	TimestampTz clock = standing->progress.clock;

	if (window->kind == WINDOW_RANGE && (window->panes || (change->misfit && window->slide != 0)))
		return clock != TIME_MIN ? range_start(window, boundary_floor(window, clock)) : TIME_MIN;

	if (window_type(window->kind)->held_by_retention)
		return history_discards_events(change) ? TIME_MIN : TIME_MAX;
	return Min(open_from(window, closed), open_from(closing_window(change->after), closed));
}

/*
 * Has TRUNCATE forgotten events that retention is holding for the view, because a window has them
 * or has yet to take them?
 */
static bool
needs_truncated(const Standing *standing, const WindowNode *window)
{
	int64 source = window->stream->id;
	const OldSource *old = replacement_old_source(&standing->replacement, source);
	LogTotals gone = edition_forgotten(source, SnapshotSelf);

	if (old == NULL ||
		gone.events <= Max(old->first_event, cut_trimmed(source, SnapshotSelf).events))
		return false;
	return gone.arrival > Max(standing->progress.position, standing->replacement.position) ||
		   gone.time.high >= progress_number(&standing->progress.horizons,
											 (int) (old - standing->replacement.sources), TIME_MIN);
}

/* A view or a table whose rows have left it, and still count in the result; or InvalidOid */
Oid
history_kept_source(const Redefinition *change, const Standing *standing)
{
	Registration source;

	return !standing->rebuilding &&
				   registry_find_id(kept_source(change->entry.id), SnapshotSelf, &source)
			   ? source.relation
			   : InvalidOid;
}

/* Would the plan keep the effects of a removal that is waiting in the log? */
bool
history_may_keep_rows(const ViewPlan *plan)
{
	Registration source;
	ListCell *cell;

	foreach(cell, plan->tables)
		if (registry_find(((const TableNode *) lfirst(cell))->relid, &source) &&
			(source.kind == KIND_VIEW ? departure_keeps_expired(plan, lfirst(cell))
									  : plan->view->options.on_detach == DEPARTURE_KEEP))
			return true;
	return false;
}

/*
 * A stream with events that count in the result and that a rebuild would lack, or else what
 * history_kept_source() returns
 */
Oid
history_lost_stream(const Redefinition *change, const Standing *standing, TimestampTz closed)
{
	ListCell *cell;

	if (viewdef_appends(change->before->view) && plan_is_stateless(change->before))
		return InvalidOid;
	foreach(cell, change->before->windows)
	{
		const WindowNode *window = lfirst(cell);
		TimestampTz gone = gone_through(change, standing, window);

		if ((gone != TIME_MIN && gone >= needed_from(change, standing, window, closed)) ||
			(window_type(window->kind)->held_by_retention && needs_truncated(standing, window)))
			return window->stream->relid;
	}
	return history_kept_source(change, standing);
}

/* Would the old columns come out the same again, given all the events? */
bool
history_is_repeatable(const Redefinition *change, const Standing *standing)
{
	return !plan_has_node(change->before, NODE_LOOKUP) &&
		   (standing->progress.tally.late == 0 || !plan_has_sequences(change->before));
}

/* Does the plan look up tables, which a rebuild would see as they are now and not as they were? */
bool
history_looks_up_tables(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const SubqueryNode *lookup = lfirst(cell);

		if (lookup->node.kind == NODE_LOOKUP &&
			(sources_read_by((Node *) lookup->query) & READS_TABLE))
			return true;
	}
	return false;
}

/*
 * Do events wait for a looked-up row in a view whose rebuild reads no earlier events?  Such a view
 * has no other reason for a horizon in its stream.
 */
bool
history_would_drop_waiters(const Redefinition *change, const Standing *standing)
{
	ListCell *cell;

	if (standing->rebuilding || !history_looks_up_tables(change->before) ||
		!viewdef_appends(change->after->view) || !plan_is_stateless(change->before) ||
		!plan_is_stateless(change->after))
		return false;
	foreach(cell, change->before->windows)
	{
		const OldSource *old = replacement_old_source(
			&standing->replacement, ((const WindowNode *) lfirst(cell))->stream->id);

		if (old != NULL &&
			progress_number(&standing->progress.horizons,
							(int) (old - standing->replacement.sources), TIME_MAX) != TIME_MAX)
			return true;
	}
	return false;
}

/* Has the view changes waiting for its next period that a fill could not tell from older ones? */
bool
history_would_miss_a_period(const ViewPlan *plan)
{
	return (plan_has_untimed_sources(plan) || plan->has_wall_periods) &&
		   plan->view->options.every > 0 && plan->view->output != OUTPUT_RSTREAM &&
		   output_refresh_kind(plan) == REFRESH_RETRIES;
}

/* Why a refresh that keeps the windows through "closed" would lose history, or NULL */
const char *
history_refresh_loss(const Redefinition *change, const Standing *standing, TimestampTz closed)
{
	Oid lost = history_lost_stream(change, standing, closed);

	if (OidIsValid(lost))
		return psprintf(streamdef_is_stream(lost)
							? "Events of stream \"%s\" that it has counted are no longer retained."
							: "It keeps the effects of rows that \"%s\" no longer has.",
						get_rel_name(lost));
	if (kept_source(change->entry.id) != 0)
		return "It keeps what it computed from rows that a source no longer has.";
	if (history_would_drop_waiters(change, standing))
		return WAITERS_DETAIL;
	if (history_looks_up_tables(change->before))
		return "Its events would look their tables up as those are now.";
	if (history_would_miss_a_period(change->before))
		return "The changes since the last multiple of \"every\" would not be appended.";
	return NULL;
}

/*
 * A rebuild keeps the rows of the windows that end by this time.  That is "closed", unless
 * the change only adds aggregates: those are computed for closed windows too, as far back as
 * the old columns would come out the same.
 */
TimestampTz
history_kept_through(const Redefinition *change, const Standing *standing, TimestampTz closed)
{
	TimestampTz expired = expired_through(change, standing);
	TimestampTz kept = Max(standing->replacement.sealed, expired);
	ListCell *cell;

	if (change->change != QUERY_ADDS_AGGREGATES || viewdef_appends(change->before->view) ||
		standing->replacement.mixed || standing->progress.tally.late > 0 ||
		!history_is_repeatable(change, standing))
		return closed;
	foreach(cell, change->before->windows)
	{
		const WindowNode *window = lfirst(cell);
		TimestampTz gone = gone_through(change, standing, window);

		if (gone != TIME_MIN)
			kept = Max(kept, window->kind == WINDOW_HOP ? hop_last_end(window, gone) : closed);
	}
	return Min(kept, closed);
}
