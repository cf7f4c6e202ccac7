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

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/dependencies.h"
#include "dataflow/lookup_input.h"
#include "monitor/lag.h"
#include "multiquery/indexed.h"
#include "multiquery/share.h"
#include "scheduler/scheduler.h"
#include "state/cache.h"
#include "storage/transaction.h"
#include "view/policies.h"
#include "view/quarantine.h"
#include "view/turn.h"

/* How much of any one source a slice has.  Between slices, synopses are trimmed. */
#define SLICE_EVENTS 32768
#define SLICE_TRANSACTIONS 1024

/* For views that may be slow, slices begin with one transaction, and grow while they are quick. */
#define QUICK_SLICE_MICROSECONDS 100000
#define SLICE_GROWTH 4

/* With a backlog, a step takes no new slice after this long. */
#define STEP_MICROSECONDS (2 * USECS_PER_SEC)

/* Or after so many times what its overlays took to build, lest it do little else. */
#define BUILDS_PER_STEP 5

#define LOCK_PATIENCE "200ms"

typedef struct Step
{
	List *views;
	List *sources;
	TimestampTz limit; /* the last arrival to take */
	TimestampTz until; /* and the last of the slice in hand */
	int transactions;  /* the most that the next slice has of a source */
	bool has_made_way;
} Step;

/* Lock a view for the step.  If it cannot take part, record why and return false. */
static bool
lock_view(const Step *step, View *view)
{
	const View *other = view_waits_for(view, step->views);
	Registration now = view->entry;
	const char *obstacle;

	if (other == NULL)
		other = view_limited_by(view, step->views, step->limit);
	obstacle = other == NULL ? view_lock(view) : NULL;
	if (other != NULL)
		view_wait_for(view, other);
	else if (obstacle != NULL)
		view_hold_up(view, obstacle);

	/* A PAUSE or a new definition may have committed since we last read the registry. */
	else if (registry_find_id(view->entry.id, SnapshotSelf, &now) && now.paused)
		view->entry.paused = true;
	else if (now.resumes != view->entry.resumes)
		view_hold_up(view, "its new definition");
	else if (view->misfit)
	{
		view_rebuild(view);
		view_hold_up(view, "its new plan");
	}

	/* view_rebuild may lock a table's writers out, so leave it for a step without the others. */
	else if ((view->misfit = view_policies_have_changed(view)))
		view_hold_up(view, "its new policies");
	else
	{
		view->awaited = 0;
		view->step.locked = true;
	}
	if (!view->step.locked)
		view_withdraw(view);
	return view->step.locked;
}

/*
 * Lock the step's views, and leave out those that cannot take part.  A stream may have
 * thousands of views that skip, so for those only the stream is locked now.
 */
static void
lock_views(Step *step)
{
	ListCell *cell;

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		if (dependencies_have_changed(view->loaded.dependencies))
			view_unload(view);
		if (view_may_skip(view) && view_waits_for(view, step->views) == NULL &&
			source_lock(linitial(view->sources)))
			continue;
		if (!lock_view(step, view))
			step->views = foreach_delete_current(step->views, cell);
	}
}

/* A snapshot that is older than a table's lock could miss its rows after a rewrite. */
static void
renew_snapshot(void)
{
	PopActiveSnapshot();
	PushCopiedSnapshot(GetTransactionSnapshot());
}

/* Lock a view that lock_views expected to skip its slices. */
static bool
lock_view_late(const Step *step, View *view)
{
	if (!lock_view(step, view))
		return false;
	renew_snapshot();
	return true;
}

/* List the sources of the step's views, each at the position of its slowest reader. */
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
				source->step.taken = TIME_MAX;
				source->step.sliced = source->step.dispatched = TIME_MIN;
				if (source->loaded.context != NULL)
					source_prepare(source);
			}
		}
	foreach(view, step->views)
		foreach(cell, ((View *) lfirst(view))->sources)
			((Source *) lfirst(cell))->step.taken =
				Min(((Source *) lfirst(cell))->step.taken, view_position(lfirst(view)));
}

/* The last arrival of the next slice */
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

		if (source->totals.arrival <= source->step.taken)
			continue;
		cuts = cut_reader_begin(source->entry.id, GetActiveSnapshot(), source->step.taken);
		for (int count = 1;
			 (transaction = cut_reader_next(cuts)) != NULL && transaction->arrival < until; count++)
			if ((count == step->transactions || (events += transaction->events) >= SLICE_EVENTS) &&
				transaction->arrival < source->totals.arrival)
				until = transaction->arrival;
		cut_reader_end(cuts);
	}
	return until;
}

/* Does the view need a turn in the slice?  If its methods can skip the slice, they do so here. */
static bool
needs_turn(const Step *step, View *view)
{
	const TurnMethods *turn = view->loaded.turn;
	ListCell *cell;

	if (!view->progress.filled)
		return true;
	if (view_position(view) >= step->until)
		return false;
	foreach(cell, view->sources)
	{
		Slice slice = source_slice(lfirst(cell), step->until);

		if (slice.count > 0 && slice.transactions[slice.count - 1].arrival > view_position(view))
			return turn->skip == NULL || !turn->skip(view, slice, step->until);
	}
	return view->step.active || view->output->schedule->paced ||
		   progress_needs_step(&view->progress, step->until);
}

/* Move a locked view to the end of the slice. */
static void
take_turn(const Step *step, View *view)
{
	int64 events = 0;
	ListCell *cell;

	/* Have the view's operators in memory, as its last step left them. */
	share_load(view);
	view->step.ran = true;

	/* A new view first takes the rows and events that were there before it. */
	if (!view->progress.filled)
		view_fill(view, step->until);

	/* Read the slice from the log, once for all views, so that no view is blamed if that fails. */
	foreach(cell, view->sources)
	{
		Slice slice = source_slice(lfirst(cell), step->until);

		if (slice.count > 0)
			events += cut_totals_after(&slice.transactions[slice.count - 1]).events -
					  slice.transactions->first_event;
	}
	watchdog_allow(view, events);

	/*
	 * As the view's owner, push the events through its operators: by a plain, an indexed or a
	 * shared turn.  What comes out is part of the same slice for the views that read this one.
	 */
	view_enter(view);
	view->loaded.turn->take(view, step->until);
	view_publish_output(view);
	if (list_length(step->views) > 1)
		view_yield(view);
	view_leave(view);
}

/*
 * More views are loaded than fit in memory, and one has just had its turn.  Unload those that
 * have no part in the step, and then that one: of all the step's, it is needed last.
 */
static void
make_way(Step *step, View *view)
{
	ListCell *cell;

	if (!step->has_made_way)
		view_unload_idle();
	step->has_made_way = true;
	foreach(cell, cache_is_crowded() ? shares_complete(list_make1(view)) : NIL)
	{
		View *each = lfirst(cell);

		/* Otherwise each of its steps would replay it. */
		each->loaded.dataflow->host.stores = true;
		view_finish_step(each);
		each->step.active = false;
	}
	foreach(cell, view->step.active ? NIL : shares_complete(list_make1(view)))
		view_unload(lfirst(cell));
}

/* Give a turn to each view that the slice has anything for. */
static void
take_slice(Step *step)
{
	ListCell *cell;

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		if (!view->progress.behind && list_length(view->sources) == 1)
			indexed_dispatch(linitial(view->sources), step->until);
		if (!needs_turn(step, view))
			continue;
		if (!view->step.locked && !lock_view_late(step, view))
		{
			step->views = foreach_delete_current(step->views, cell);
			continue;
		}
		take_turn(step, view);
		if (cache_is_crowded())
			make_way(step, view);
	}
	foreach(cell, step->sources)
	{
		Source *source = lfirst(cell);

		source->step.taken = Max(source->step.taken, step->until);
		source_release_unused(source);
	}
}

static bool
has_time_left(const Step *step, TimestampTz started)
{
	int64 spent = GetCurrentTimestamp() - started;
	int64 building = 0;
	ListCell *cell;

	foreach(cell, spent >= STEP_MICROSECONDS ? step->views : NIL)
		if (((const View *) lfirst(cell))->step.active &&
			((const View *) lfirst(cell))->loaded.dataflow != NULL)
			building += lookup_inputs_build_time(((const View *) lfirst(cell))->loaded.dataflow);
	return !watchdog_is_pressing() && spent < Max(STEP_MICROSECONDS, BUILDS_PER_STEP * building);
}

/* Could a full slice take a view so long that it would show no progress for minutes? */
static bool
may_be_slow(const Step *step)
{
	ListCell *cell;

	foreach(cell, step->views)
	{
		const View *view = lfirst(cell);

		if (view_is_apart(view) && view->progress.filled &&
			(!tenure_of(view)->caught_up || tenure_of(view)->costly_steps > 0))
			return true;
	}
	return false;
}

static void
take_slices(Step *step)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream slice", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TimestampTz started = GetCurrentTimestamp();

	step->transactions = may_be_slow(step) ? 1 : SLICE_TRANSACTIONS;
	do
	{
		TimestampTz quick_until = GetCurrentTimestamp() + QUICK_SLICE_MICROSECONDS;

		step->until = choose_slice(step);
		take_slice(step);
		MemoryContextReset(context);
		if (step->transactions < SLICE_TRANSACTIONS && GetCurrentTimestamp() < quick_until)
			step->transactions *= SLICE_GROWTH;
	} while (step->until < step->limit && has_time_left(step, started));
	MemoryContextSwitchTo(caller);
}

/* A view that was behind and has reached the limit is running again, unless it is apart. */
static void
finish_view(const Step *step, View *view)
{
	bool caught_up = view->progress.behind && step->until >= step->limit;

	if (caught_up && !view_is_apart(view))
		view->progress.behind = tenure_of(view)->returned = false;
	if (view->step.active)
		view_finish_step(view);
	else if (caught_up)
		progress_record_success(view->entry.id, &view->progress);
}

/* The step's transaction, from its start to its commit */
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
		retention_apply_soon(source);
	}
	transaction_commit();

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		view->retries = 0;
		if (view->step.active || view->step.ran)
		{
			quarantine_acquit(view->entry.id);
			retention_apply_soon(view->output);
		}
	}
}

/* run_step, but the watchdog's cancel is no fault, and so is kept out of the server's log */
static void
run_watched_step(void *arg)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		run_step(arg);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (!watchdog_has_caused(geterrcode()))
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		error->output_to_server = false;
		RESUME_INTERRUPTS();
		ReThrowError(error);
	}
	PG_END_TRY();
}

/*
 * Move views, each listed after those that it reads, towards the arrival time *limit, and
 * set *limit to the time that they have reached.  Returns false if the step failed.
 */
bool
step_run(Graph *graph, List *views, TimestampTz *limit)
{
	Step *step = palloc(sizeof(Step));
	const ErrorData *error;
	ListCell *cell;

	views = shares_complete(views);
	*step = (Step){.views = list_copy(views), .limit = *limit, .until = *limit};
	foreach(cell, views)
		((View *) lfirst(cell))->step.listed = true;
	watchdog_start(graph, views);
	error = transaction_try(run_watched_step, step);
	watchdog_judge(graph, views, error == NULL);

	if (error != NULL)
		step_recover(views, watchdog_has_caused(error->sqlerrcode) ? NULL : error);
	foreach(cell, views)
	{
		View *view = lfirst(cell);

		tenure_of(view)->caught_up =
			error == NULL && view->step.locked && step->until >= step->limit;
		view->step = (ViewStep){0};
	}
	lag_publish(false);
	*limit = step->until;
	return error == NULL;
}
