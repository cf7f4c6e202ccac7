/*
 * replace_apply.c
 *	  The worker's part in replacing a view's definition.
 *
 * The new plan begins where the old one had got to in the order, so that each
 * waiting transaction is taken exactly once.  To carry on, the plan is loaded as after
 * a restart.  To be rebuilt, it is filled as a new view would be at that place.
 * Meanwhile output/replace.c keeps it from writing what the old plan has written.
 *
 * The table, the state and the record that the Replacement is done all commit with
 * the view's next step.  If that step fails, everything is simply done again.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "dataflow/instants.h"
#include "dataflow/retry.h"
#include "dataflow/wall_periods.h"
#include "output/replace.h"
#include "storage/inputs.h"
#include "view/standing.h"

typedef struct Replacing
{
	Replacement replacement;
	Operator *filter; /* from output_replace_begin */
} Replacing;

/*
 * The arrival time as of which to fill a rebuilt view.  It is as late as possible, so that
 * the old transactions of a newly added source are not taken one by one, and it is not
 * before the position of any reader.
 */
static TimestampTz
choose_start(const View *view, const Replacement *replacement)
{
	TimestampTz start = standing_first_waiting(replacement, view) - 1;
	Progress reader = {CurrentMemoryContext};
	ListCell *cell;

	foreach(cell, inputs_of_source(view->entry.id))
	{
		progress_read(((const Input *) lfirst(cell))->view, SnapshotSelf, &reader);
		start = Max(start, reader.position);
	}
	return replacement->at_mark ? view->start : Min(start, view->start);
}

/* Does the view await a rebuild under a definition that drops one of its sources? */
bool
view_replace_leaves_sources(const View *view)
{
	Replacement replacement = replacement_read(view->entry.id, GetActiveSnapshot());

	for (int i = 0; replacement.method == REPLACE_REBUILD && i < replacement.nsources; i++)
		if (find_by_id(view->sources, replacement.sources[i].id) == NULL)
			return true;
	return false;
}

/*
 * The worker has just adopted the view, and set view->start from its latest mark.  If a
 * Replacement is waiting, make the view catch up by itself.
 */
void
view_replace_prepare(View *view)
{
	Replacement replacement = replacement_read(view->entry.id, GetActiveSnapshot());
	Progress *progress = &view->progress;

	if (replacement.method == REPLACE_DONE)
		return;
	if (replacement.method == REPLACE_REBUILD)
	{
		view->start = choose_start(view, &replacement);
		progress->filled = progress->begun = false;
		progress->clock = TIME_MIN;
		progress_free(progress);
	}
	progress->behind = true;
	progress_write(view->entry.id, progress);
}

/* With start = 'now', have the rebuilt view ignore the same events as the old definition did. */
static void
keep_start(const View *view, const Replacement *replacement)
{
	const ViewPlan *plan = view->loaded.dataflow->plan;
	ListCell *cell;

	foreach(cell, plan->view->options.start_now ? plan->windows : NIL)
	{
		const WindowNode *node = lfirst(cell);
		const OldSource *old = replacement_old_source(replacement, node->stream->id);
		int64 retained = cut_totals_at(node->stream->id, GetActiveSnapshot(), view->start).events;
		Window *window = list_nth(view->loaded.dataflow->operators, node->node.number);

		window->visible.first = old != NULL && old->first_event >= 0 ? old->first_event : retained;
	}
}

/*
 * A view that is filled, and keeps no rows from before, owes nothing to the events that are already
 * gone.  Mark them as never seen, or history.c would count them as lost.
 */
static void
disown_gone_events(const View *view)
{
	for (int i = 0; i < list_length(view->loaded.dataflow->plan->windows); i++)
	{
		Window *window = view_window(view, i);
		int64 gone = cut_trimmed(window->plan->stream->id, GetActiveSnapshot()).events;

		gone = Max(gone, window->plan->stream->edition.first_event);
		window->visible.first = Max(window->visible.first, gone);
	}
}

static void
begin_rebuild(const View *view, const Replacement *replacement)
{
	Dataflow *dataflow = view->loaded.dataflow;
	TimestampTz mark = cut_totals(registration_start_mark(dataflow->view), SnapshotSelf).arrival;

	keep_start(view, replacement);
	dataflow->refilling = true;
	dataflow->skips_events =
		viewdef_appends(dataflow->plan->view) && plan_is_stateless(dataflow->plan);

	/* What the wall clock has let through since the old plan's last step is yet to be appended. */
	if (dataflow->plan->clock.ordered && viewdef_appends(dataflow->plan->view) &&
		!view->loaded.driver->on_arrival)
		view->loaded.driver->fills_through = replacement->clock;

	/* Rejects from a dropped source would be shown to anyone who may read the new sources. */
	if (view_replace_leaves_sources(view))
		tables_delete(TABLE_REJECT, 1, &dataflow->view, BTEqualStrategyNumber);

	if (replacement->refresh && output_refresh_kind(dataflow->plan) == REFRESH_RETRIES)
		retry_hold_back(view->loaded.driver, view->start);

	/* The view's readers may have come as far as its start, and would miss earlier output. */
	if (dataflow->output_log != NULL)
		output_log_begin_at(dataflow->output_log, Min(view->start + 1, mark));
}

/* Version 0.1 freed a window's state after a minute, even if the view had no grace. */
static void
seal_what_was_freed(const View *view, Replacement *replacement)
{
	const ViewPlan *plan = view->loaded.dataflow->plan;

	if (plan->view->options.has_grace || plan_timed_window(plan) == NULL)
		return;
	replacement->sealed =
		Max(replacement->sealed, time_add(view->progress.clock, -plan->view->options.grace));
	replacement_write(replacement);
}

/*
 * Begin to follow the view's Replacement, if it has one.  Its operators have had no rows
 * yet.  view_replace_end must follow in the same turn.
 */
void
view_replace_begin(View *view)
{
	Replacement replacement = replacement_read(view->entry.id, SnapshotSelf);
	Dataflow *dataflow = view->loaded.dataflow;
	Replacing *replacing;

	Assert(view_is_entered(view));
	if (!view->progress.filled && replacement.method == REPLACE_DONE)
		output_keep_restored_rows(dataflow, view->start, &replacement);
	if (view->progress.filled && view->progress.unconverted)
		seal_what_was_freed(view, &replacement);
	dataflow->sealed = replacement.sealed;
	if (replacement.method == REPLACE_REBUILD)
		begin_rebuild(view, &replacement);
	if (!view->progress.filled && replacement.kept_through == TIME_MIN)
		disown_gone_events(view);
	if (replacement.method == REPLACE_DONE)
		return;

	replacing = view->loaded.replacing = palloc(sizeof(Replacing));
	replacing->replacement = replacement;
	replacing->filter = output_replace_begin(dataflow, &replacing->replacement);
}

/*
 * After the fill, "every" may be holding back rows that the old plan has shown: those of the tables
 * and the streams without a window, which are pushed as of the fill's start, and those that the
 * wall clock has released.  A rebuild would lack them meanwhile, or append them again.
 */
static void
release_shown(Driver *driver)
{
	const ViewPlan *plan = driver->dataflow->plan;

	if ((plan->view->options.every > 0 && driver->on_arrival && plan_has_untimed_sources(plan)) ||
		wall_period_next(driver, TIME_MIN) <= driver->arrival)
		instant_release(driver);
}

/* The view has been replayed or filled, and so is where its old definition was. */
void
view_replace_end(View *view)
{
	Replacing *replacing = view->loaded.replacing;
	Dataflow *dataflow = view->loaded.dataflow;

	Assert(view_is_entered(view));
	if (replacing == NULL)
		return;
	if (dataflow->refilling)
	{
		release_shown(view->loaded.driver);
		driver_settle(view->loaded.driver);
	}
	dataflow->refilling = false;
	dataflow->instant = view->loaded.driver->time;
	dataflow->arrival = view->loaded.driver->arrival;
	output_replace_end(replacing->filter);
	retry_push_held(view->loaded.driver);

	replacing->replacement.method = REPLACE_DONE;
	replacement_write(&replacing->replacement);
	view->loaded.replacing = NULL;
}
