/*
 * step.c
 *	  Moving a stream's views forward, in one transaction for each cohort.
 *
 * A cohort is the views that stand at the same place in the stream's order.
 * The foremost takes what is new.  Any other, of views that are new or were
 * held up, goes no further than that one, and so becomes part of it.
 *
 * A step takes all that is waiting, so steps grow under load and the cost of
 * writing a changed row is shared among more events.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/trim.h"
#include "pipeline/pipeline.h"
#include "pipeline/quarantine.h"

/* The views take turns over slices, between which the synopsis is trimmed. */
#define SLICE_EVENTS 32768
#define SLICE_TRANSACTIONS 1024

/* With a backlog, a step takes no new slice after this long. */
#define STEP_MICROSECONDS (2 * USECS_PER_SEC)

#define LOCK_PATIENCE "200ms"

typedef struct Step
{
	Pipeline *pipeline;
	List *views;
	TimestampTz limit; /* the last arrival to take */
	TimestampTz head;
	TimestampTz position;
	LogReader *reader;
} Step;

bool
view_has_work(const View *view, TimestampTz head)
{
	const Progress *progress = &view->progress;

	return progress->position < view->pipeline->totals.arrival || progress->due <= head ||
		   progress->behind;
}

/* Leave out the views that cannot be had. */
static void
lock_views(Step *step)
{
	ListCell *cell;

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);
		const char *obstacle = view_lock(view);
		Registration now;

		/* A PAUSE may have committed since we last read the registry. */
		if (obstacle == NULL && registry_find_id(view->entry.id, SnapshotSelf, &now) && now.paused)
			view->entry.paused = true;
		else if (obstacle != NULL)
			view_hold_up(view, obstacle);
		else
			continue;
		step->views = foreach_delete_current(step->views, cell);
	}
}

static void
fill_views(Step *step)
{
	Pipeline *pipeline = step->pipeline;
	TimestampTz start = ((View *) linitial(step->views))->start;
	LogTotals totals = cut_totals_at(pipeline->entry.id, GetActiveSnapshot(), start);
	ListCell *cell;

	step->position = totals.arrival;
	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		if (!view->runtime->plan->view->options.start_now)
			synopsis_require(pipeline->synopsis, window_horizon(view->window), step->position);
		view_enter(view);
		window_fill(view->window, step->reader, start, &totals);
		view_leave(view);
		synopsis_require(pipeline->synopsis, window_horizon(view->window), step->position);

		view->progress.filled = true;
		log_drop(view->entry.id);
	}
}

static void
take_slice(Step *step, const LogTransaction *slice, int count)
{
	Synopsis *synopsis = step->pipeline->synopsis;
	ListCell *cell;

	if (synopsis->floor.time != TIME_MAX)
	{
		synopsis_require(synopsis, synopsis->floor, step->position);
		for (int i = 0; i < count; i++)
			synopsis_add(synopsis, step->reader, &slice[i]);
	}
	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		view_enter(view);
		for (int i = 0; i < count; i++)
			window_take(view->window, step->reader, &slice[i]);
		view_leave(view);
	}
	step->position = slice[count - 1].arrival;
	pipeline_release_unused(step->pipeline);
}

static void
take_transactions(Step *step)
{
	CutReader *cuts =
		cut_reader_begin(step->pipeline->entry.id, GetActiveSnapshot(), step->position);
	LogTransaction *slice = palloc(SLICE_TRANSACTIONS * sizeof(LogTransaction));
	TimestampTz deadline = GetCurrentTimestamp() + STEP_MICROSECONDS;
	bool more = true;

	while (more)
	{
		int64 events = 0;
		int count = 0;

		while (more && count < SLICE_TRANSACTIONS && events < SLICE_EVENTS)
		{
			const LogTransaction *transaction = cut_reader_next(cuts);

			if ((more = transaction != NULL && transaction->arrival <= step->limit))
				events += (slice[count++] = *transaction).events;
		}
		if (count > 0)
			take_slice(step, slice, count);
		more &= GetCurrentTimestamp() < deadline;
	}
	cut_reader_end(cuts);
}

static void
finish_views(const Step *step)
{
	const Pipeline *pipeline = step->pipeline;
	bool current = step->position >= pipeline->totals.arrival;
	ListCell *cell;

	foreach(cell, step->views)
	{
		View *view = lfirst(cell);

		view_enter(view);
		if (current && !streamdef_has_event_time(pipeline->stream))
			window_advance(view->window, step->head);
		window_end_step(view->window);
		view_leave(view);

		view->progress.position = step->position;
		view->progress.behind &= !current && step->position < step->limit;
		view_record_step(view);
	}
	pipeline_release_unused(step->pipeline);
}

static void
run_step(Step *step)
{
	ListCell *cell;

	if (!transaction_begin())
		return;

	/* Some locks cannot be tried beforehand, such as those on the table's rows. */
	set_config_option("lock_timeout", LOCK_PATIENCE, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
	lock_views(step);
	if (step->views != NIL)
	{
		pipeline_prepare(step->pipeline);
		foreach(cell, step->views)
			view_load(lfirst(cell));

		step->reader = log_reader_begin(step->pipeline->stream, GetActiveSnapshot());
		step->position = ((View *) linitial(step->views))->progress.position;
		if (!((View *) linitial(step->views))->progress.filled)
			fill_views(step);
		take_transactions(step);
		log_reader_end(step->reader);
		finish_views(step);
	}
	transaction_commit();

	foreach(cell, step->views)
	{
		((View *) lfirst(cell))->retries = 0;
		quarantine_acquit(((View *) lfirst(cell))->entry.id);
	}
}

static void
try_step(Pipeline *pipeline, List *cohort, TimestampTz limit, TimestampTz head)
{
	MemoryContext context = CurrentMemoryContext;
	Step *step = palloc(sizeof(Step));
	ErrorData *volatile error = NULL;
	ListCell *cell;

	*step = (Step){.pipeline = pipeline, .limit = limit, .head = head};
	foreach(cell, cohort)
		if (view_has_work(lfirst(cell), head))
			step->views = lappend(step->views, lfirst(cell));
	if (step->views == NIL)
		return;

	PG_TRY();
	{
		run_step(step);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(context);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	if (error != NULL)
		pipeline_recover(pipeline, step->views, error);
	pipeline->trim_at = Min(pipeline->trim_at, GetCurrentTimestamp() + USECS_PER_SEC);
}

/* Does one view stand further on than another?  New views stand last. */
static bool
is_ahead(const View *a, const View *b)
{
	if (a->progress.filled != b->progress.filled)
		return a->progress.filled;
	return a->progress.filled ? a->progress.position > b->progress.position : a->start < b->start;
}

/* Remove the foremost cohort from a list of views, and return it. */
static List *
take_cohort(List **views)
{
	const View *first = linitial(*views);
	List *cohort = NIL;
	ListCell *cell;

	foreach(cell, *views)
		if (is_ahead(lfirst(cell), first))
			first = lfirst(cell);
	foreach(cell, *views)
		if (!is_ahead(first, lfirst(cell)))
		{
			cohort = lappend(cohort, lfirst(cell));
			*views = foreach_delete_current(*views, cell);
		}
	return cohort;
}

/* Give each view that can run one step.  "head" is the time of the last cut. */
void
pipeline_run(Pipeline *pipeline, TimestampTz head)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz limit = TIME_MAX;
	List *views = NIL;
	ListCell *cell;

	foreach(cell, pipeline->views)
		if (view_is_active(lfirst(cell)) && ((View *) lfirst(cell))->retry_at <= now)
			views = lappend(views, lfirst(cell));

	while (views != NIL)
	{
		List *cohort = take_cohort(&views);
		const View *view = linitial(cohort);
		TimestampTz before = view->progress.position;
		TimestampTz reached = TIME_MIN;

		/* Filling would carry a new view past the others. */
		if (!view->progress.filled && limit < Min(view->start, pipeline->totals.arrival))
			continue;
		try_step(pipeline, cohort, limit, head);

		foreach(cell, cohort)
			reached = Max(reached, ((View *) lfirst(cell))->progress.position);
		if (limit == TIME_MAX && reached > before)
			limit = reached;
	}
}
