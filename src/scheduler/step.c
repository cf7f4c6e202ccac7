/*
 * step.c
 *	  Moving some views forward together, in one transaction.
 *
 * A step takes all that is waiting, so steps grow under load and the cost of
 * writing a changed row is shared among more events.  It does so in slices of
 * the order.  In each, the views take turns, those that others read first.  A
 * view that no slice has anything for is neither loaded nor written.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/async.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/dependencies.h"
#include "log/trim.h"
#include "output/output.h"
#include "monitor/lag.h"
#include "view/view.h"
#include "view/quarantine.h"
#include "output/replace.h"

/* How much of any one source a slice has.  Between slices, synopses are trimmed. */
#define SLICE_EVENTS 32768
#define SLICE_TRANSACTIONS 1024

/* With a backlog, a step takes no new slice after this long. */
#define STEP_MICROSECONDS (2 * USECS_PER_SEC)

#define LOCK_PATIENCE "200ms"

typedef struct Step
{
	List *views;
	List *sources;
	TimestampTz limit; /* the last arrival to take */
	TimestampTz until; /* and the last of the slice in hand */
} Step;

/* Returns false if the view cannot be had, and has to be left out. */
static bool
lock_view(const Step *step, View *view)
{
	const View *other = view_waits_for(view, step->views);
	const char *obstacle = other == NULL ? view_lock(view) : NULL;
	Registration now = view->entry;

	if (other != NULL)
		view_wait_for(view, other);
	else if (obstacle != NULL)
		view_hold_up(view, obstacle);

	/* A PAUSE may have committed since we last read the registry. */
	else if (registry_find_id(view->entry.id, SnapshotSelf, &now) && now.paused)
		view->entry.paused = true;
	else if (now.resumes != view->entry.resumes)
		view_hold_up(view, "its new definition");
	else if (view->misfit)
	{
		view_rebuild(view);
		view_hold_up(view, "its new plan");
	}
	else
	{
		view->awaited = 0;
		view->locked = true;
	}
	if (!view->locked)
		share_withdraw(view);
	return view->locked;
}

/* For a view that may well be passed over, its stream will do until it has a turn. */
static void
lock_views(Step *step)
{
	ListCell *cell;

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		if (dependencies_have_changed(view->dependencies))
			view_unload(view);
		if (skip_is_possible(view) && view_waits_for(view, step->views) == NULL &&
			source_lock(linitial(view->sources)))
			continue;
		if (!lock_view(step, view))
			step->views = foreach_delete_current(step->views, cell);
	}
}

/* Tables are read under a snapshot that is younger than their locks. */
static void
renew_snapshot(void)
{
	PopActiveSnapshot();
	PushCopiedSnapshot(GetTransactionSnapshot());
}

static void
gather_sources(Step *step)
{
	ListCell *view;
	ListCell *cell;

	foreach(view, step->views)
		foreach(cell, ((View *) lfirst(view))->sources)
		{
			Source *source = lfirst(cell);

			if (!list_member_ptr(step->sources, source))
			{
				step->sources = lappend(step->sources, source);
				source->taken = TIME_MAX;
				source->sliced = source->routed = TIME_MIN;
				if (source->context != NULL)
					source_prepare(source);
			}
		}
	foreach(view, step->views)
		foreach(cell, ((View *) lfirst(view))->sources)
			((Source *) lfirst(cell))->taken =
				Min(((Source *) lfirst(cell))->taken, view_position(lfirst(view)));
}

static TimestampTz
choose_slice(const Step *step)
{
	TimestampTz until = step->limit;
	ListCell *cell;

	foreach(cell, step->sources)
	{
		const Source *source = lfirst(cell);
		const LogTransaction *transaction;
		CutReader *cuts;
		int64 events = 0;

		if (source->totals.arrival <= source->taken)
			continue;
		cuts = cut_reader_begin(source->entry.id, GetActiveSnapshot(), source->taken);
		for (int count = 1;
			 (transaction = cut_reader_next(cuts)) != NULL && transaction->arrival < until; count++)
			if ((count == SLICE_TRANSACTIONS || (events += transaction->events) >= SLICE_EVENTS) &&
				transaction->arrival < source->totals.arrival)
				until = transaction->arrival;
		cut_reader_end(cuts);
	}
	return until;
}

/* Before the first turn of a stream's running views.  Only a loaded view has a route. */
static void
route_slice(const Step *step, Source *source)
{
	Slice slice;
	ListCell *cell;

	if (source->routed == step->until || source->entry.kind != KIND_STREAM ||
		(slice = source_slice(source, step->until)).count == 0)
		return;
	source->routed = step->until;
	foreach(cell, source->readers)
	{
		View *view = lfirst(cell);

		if (view->locked && view->dataflow == NULL && list_length(view->sources) == 1)
			view_load(view);
	}
	if (source->context == NULL)
		return;
	routing_take_slice(source, source_slice(source, step->until));
	source->stragglers = source->index != NULL && skip_finds_stragglers(source, slice);
}

static bool
has_turn(const Step *step, View *view)
{
	ListCell *cell;

	if (!view->progress.filled)
		return true;
	if (view_position(view) >= step->until)
		return false;
	foreach(cell, view->sources)
	{
		Slice slice = source_slice(lfirst(cell), step->until);

		if (slice.count > 0 && slice.transactions[slice.count - 1].arrival > view_position(view))
			return !skip_slice(view, slice, step->until);
	}
	return view->stepping || view->progress.behind || view->progress.due <= step->until;
}

static void
fill(View *view)
{
	if (!view->dataflow->skips_events)
		view_require_events(view, view->start);
	view_enter(view);
	driver_fill(view->driver, view->start);
	view_leave(view);
	view_require_events(view, view->start);
	view->progress.filled = true;
	log_drop(registration_start_mark(view->entry.id));
}

/* The caller has entered the view. */
static void
settle(View *view)
{
	const Driver *driver = view->driver;
	bool by_wall = driver->on_arrival || driver->windows == NIL;
	const ViewDef *definition = view->dataflow->plan->view;
	TimestampTz expiry;

	driver_settle(view->driver);
	if (definition->options.retention < 0)
		return;
	expiry = output_expire(view->dataflow, by_wall ? driver->arrival : driver->time);
	view->expiry = by_wall ? time_add(time_floor(expiry, USECS_PER_SEC), USECS_PER_SEC) : TIME_MAX;
}

static void
take_turn(const Step *step, View *view)
{
	OutputLog *output_log;
	ListCell *cell;

	share_load(view);
	if (view->progress.behind)
		routing_close(view);
	if (!view->progress.filled)
		fill(view);
	takeover_end(view, step->until);
	foreach(cell, view->sources)
		source_slice(lfirst(cell), step->until);

	view_enter(view);
	if (view->share != NULL)
	{
		share_take_turn(view, source_slice(linitial(view->sources), step->until), step->until);
		view_leave(view);
		return;
	}
	skip_catch_up(view);
	foreach(cell, view->sources)
		driver_offer(view->driver, ((Source *) lfirst(cell))->entry.id,
					 source_slice(lfirst(cell), step->until));
	driver_take(view->driver, step->until);
	skip_note_turn(view);
	if ((output_log = view->dataflow->output_log) != NULL)
	{
		settle(view);
		view->output->totals = output_log_flush(output_log);
		CommandCounterIncrement();
		UpdateActiveSnapshotCommandId();
	}
	view_leave(view);
	view->progress.position = step->until;
}

static void
take_slices(Step *step)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream slice", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TimestampTz deadline = GetCurrentTimestamp() + STEP_MICROSECONDS;
	ListCell *cell;

	do
	{
		step->until = choose_slice(step);
		foreach(cell, step->views)
		{
			View *view = lfirst(cell);
			bool was_locked = view->locked;

			if (!view->progress.behind && list_length(view->sources) == 1)
				route_slice(step, linitial(view->sources));
			if (!has_turn(step, view))
				continue;
			if (!was_locked && !lock_view(step, view))
			{
				step->views = foreach_delete_current(step->views, cell);
				continue;
			}
			if (!was_locked)
				renew_snapshot();
			take_turn(step, view);
		}
		foreach(cell, step->sources)
		{
			Source *source = lfirst(cell);

			source->taken = Max(source->taken, step->until);
			source_release_unused(source);
		}
		MemoryContextReset(context);
	} while (step->until < step->limit && GetCurrentTimestamp() < deadline);
	MemoryContextSwitchTo(caller);
}

/* The view's progress is still that of its last step. */
static void
notify_of_output(const View *view)
{
	const char *channel = view->dataflow->plan->view->options.notify;
	const Operator *output = llast(view->dataflow->operators);

	if (channel != NULL &&
		output->rows_out != progress_number(&view->progress.counters, 2 * output->node->number, 0))
		Async_Notify(channel, get_rel_name(view->entry.relation));
}

static void
finish_view(const Step *step, View *view)
{
	bool caught_up = view->progress.behind && step->until >= step->limit;

	view->progress.behind &= !caught_up;
	if (!view->stepping)
	{
		if (caught_up)
			progress_record_success(view->entry.id, &view->progress);
		return;
	}
	view_enter(view);
	skip_catch_up(view);
	share_settle(view);
	if (view->dataflow->output_log == NULL)
		settle(view);
	dataflow_save(view->dataflow);
	notify_of_output(view);
	view_record_step(view);
	view_leave(view);
}

static void
run_step(void *arg)
{
	Step *step = arg;
	ListCell *cell;

	if (!transaction_begin())
		return;

	/* Some locks cannot be tried beforehand, such as those on the table's rows. */
	set_config_option("lock_timeout", LOCK_PATIENCE, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
	lock_views(step);
	gather_sources(step);
	renew_snapshot();
	shares_arrange(step->views);
	take_slices(step);
	foreach(cell, step->views)
		finish_view(step, lfirst(cell));
	foreach(cell, step->sources)
	{
		Source *source = lfirst(cell);

		skip_record(source, step->until);
		source->trim_at = Min(source->trim_at, GetCurrentTimestamp() + USECS_PER_SEC);
	}
	transaction_commit();

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		view->retries = 0;
		if (view->stepping)
		{
			quarantine_acquit(view->entry.id);
			view->output->trim_at =
				Min(view->output->trim_at, GetCurrentTimestamp() + USECS_PER_SEC);
		}
		view->stepping = view->locked = false;
	}
}

/*
 * Take views, each listed after those that it reads, towards an arrival time.
 * Set *limit to the one that they have reached, or return false on an error.
 */
bool
step_run(List *views, TimestampTz *limit)
{
	Step *step = palloc(sizeof(Step));
	const ErrorData *error;

	views = shares_complete(views);
	*step = (Step){.views = list_copy(views), .limit = *limit, .until = *limit};
	error = transaction_try(run_step, step);

	if (error != NULL)
		step_recover(views, error);
	lag_publish(false);
	*limit = step->until;
	return error == NULL;
}
