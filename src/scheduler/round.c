/*
 * round.c
 *	  One round of a worker: a cut, a step of each of its pipelines, retention.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/capture.h"
#include "catalog/ready.h"
#include "log/order.h"
#include "monitor/lag.h"
#include "scheduler/scheduler.h"
#include "settings.h"
#include "storage/transaction.h"
#include "view/policies.h"
#include "view/quarantine.h"
#include "wakeup/peers.h"

/* After a round that took this long, a worker looks for another to take a pipeline. */
#define SLOW_ROUND USECS_PER_SEC

/* A round goes on deleting until that has taken this fraction of the time of its cut and steps. */
#define TIDY_SHARE 2

Scheduler *
scheduler_create(void)
{
	Scheduler *self = MemoryContextAllocZero(TopMemoryContext, sizeof(Scheduler));

	self->horizon = self->last_cut.arrival = TIME_MIN;
	self->sweep_at = TIME_MAX;
	quarantine_start(psprintf("views%d", this_worker.number));
	watchdog_init();
	return self;
}

/* When the wall clock will next move a view.  One that is apart may be far from the last cut. */
static TimestampTz
first_due(const Scheduler *self)
{
	TimestampTz due = TIME_MAX;
	ListCell *cell;

	foreach(cell, self->graph.views)
	{
		const View *view = lfirst(cell);

		if (view_is_active(view) &&
			(view_is_apart(view) ? view->progress.due > self->last_cut.arrival
								 : !view->progress.behind))
			due = Min(due, view->progress.due);
	}
	return due;
}

static void
note_totals(Source *source, LogTotals totals)
{
	LogTotals before = source->totals;

	source->totals = totals;
	if (totals.arrival == before.arrival)
		return;
	idle_note_move(source, &before);
	retention_apply_soon(source);
}

/*
 * Update the totals of the sources that a cut has moved.  If another worker has made a cut
 * since our last, we do not know which those are, and "reread" all of ours.
 */
static void
follow_cut(Scheduler *self, const CutResult *cut, bool reread)
{
	ListCell *cell;

	foreach(cell, reread ? self->graph.all_sources : NIL)
	{
		Source *source = lfirst(cell);

		if (source->producer == NULL && (source->schedule->ours || this_worker.number == 0))
			note_totals(source, cut_totals(source->entry.id, SnapshotSelf));
	}
	foreach(cell, cut->moved)
	{
		const MovedSource *moved = lfirst(cell);
		Source *source = find_by_id(self->graph.all_sources, moved->source);

		if (source != NULL)
			note_totals(source, moved->totals);
	}
}

/* Make a cut, and follow it and any that other workers have made.  Returns the NEWS_ flags. */
static int
make_cut(Scheduler *self, RoundResult *result)
{
	int news = peers_take_news();
	CutResult cut = order_make_cut(first_due(self));
	int placed = cut.moved != NIL ? NEWS_CUT : 0;
	ListCell *cell;

	/*
	 * A worker's first round has not seen a cut being made.  If it rested, a worker that must yield
	 * would leave before running its timers, and so would every one after it.
	 */
	if (cut.head != self->last_cut.arrival && self->last_cut.arrival != TIME_MIN)
		self->timers_rest =
			cut.transactions == 0 ? GetCurrentTimestamp() + TIMER_INTERVAL : TIME_MIN;
	self->last_cut = cut.anchor;
	result->head = cut.head;
	result->transactions = cut.transactions;

	/* A change to the registry is logged as a mark in a source that the graph does not have. */
	foreach(cell, cut.moved)
		if (find_by_id(self->graph.all_sources, ((MovedSource *) lfirst(cell))->source) == NULL)
			placed |= NEWS_DEFINITIONS;
	if (placed != 0)
		peers_post(placed);

	news |= placed & NEWS_DEFINITIONS;
	if (tables_extension() != self->extension)
	{
		news |= NEWS_DEFINITIONS;
		self->extension = tables_extension();
		garbage_reset(&self->garbage);
	}
	if (news & NEWS_DEFINITIONS)
	{
		graph_follow_registry(&self->graph);
		if (this_worker.number == 0)
			self->sweep_at = TIME_MIN;

		/* Another worker may be waiting for this before it takes a view: see claim.c. */
		peers_post(NEWS_REREAD);
	}
	follow_cut(self, &cut, news & (NEWS_CUT | NEWS_DEFINITIONS));
	return news;
}

/*
 * Apply retention where it is due, to the sources that have a pipeline or to those that have
 * none.  One without a pipeline may still be claimed by a worker that has yet to read the
 * registry.
 */
static void
trim_sources(Scheduler *self, bool with_pipeline, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, self->graph.sources)
	{
		Source *source = lfirst(cell);

		if (source->schedule->trim_at > now ||
			(source->schedule->pipeline != NULL) != with_pipeline)
			continue;
		if (!with_pipeline && !claim_is_free(source))
		{
			source->schedule->trim_at = now + USECS_PER_SEC;
			continue;
		}
		retention_apply(&self->garbage, source);
		if (!is_side_worker())
			expire_keys(source);
	}
}

/* Stop those of our views that have been crashing a worker. */
static void
stop_convicts(Scheduler *self)
{
	ListCell *cell;

	foreach(cell, self->graph.views)
	{
		View *view = lfirst(cell);
		MemoryContext caller;

		if (view->loaded.dataflow != NULL || !quarantine_holds(view->entry.id))
			continue;
		view_stop(view, "the worker process died while running this view");
		caller = MemoryContextSwitchTo(TopMemoryContext);
		self->convicts = lappend(self->convicts, view);
		MemoryContextSwitchTo(caller);
	}
}

/* Settle which pipelines and views are ours, and tell the other workers of any change. */
static void
settle(Scheduler *self, int news)
{
	Graph *graph = &self->graph;
	bool changed = (news & ~(NEWS_CUT | NEWS_PROGRESS)) || self->was_slow;

	if (self->was_slow && !(news & NEWS_DEFINITIONS) && !is_side_worker())
		claims_shed(self);
	if (changed)
		self->settled = is_side_worker() || claims_settle(graph);
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	placement_settle(graph, changed);
	if (changed)
		stop_convicts(self);
	if (graph->claims_moved)
		peers_post(NEWS_CLAIMS);
	graph->claims_moved = false;
}

/* The sources whose silence is ours to notice */
static List *
idle_sources(const Scheduler *self)
{
	return is_side_worker() ? NIL : self->graph.sources;
}

/*
 * All that the workers of a database must do one at a time, under LOCK_CUT.  Returns whether
 * the registry was read.
 */
static bool
begin_round(Scheduler *self, RoundResult *result)
{
	bool step_follows = false;
	TimestampTz now;
	ListCell *cell;
	int news;

	LockDatabaseObject(ExtensionRelationId, tables_extension(), LOCK_CUT, ExclusiveLock);
	news = make_cut(self, result);

	/* A change of definitions is followed by deletions: of garbage, and of start marks. */
	if ((news & NEWS_DEFINITIONS) || self->garbage.in_head)
		order_file_recent();
	self->garbage.in_head = false;
	settle(self, news);

	now = GetCurrentTimestamp();
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	if ((news & NEWS_DEFINITIONS) && !is_side_worker())
		garbage_follow_registry(&self->garbage);
	trim_sources(self, false, now);
	foreach(cell, idle_sources(self))
		idle_apply(lfirst(cell), now);
	foreach(cell, self->graph.views)
		((View *) lfirst(cell))->policies_due =
			view_is_active(lfirst(cell)) && view_policies_need_check(lfirst(cell));

	/* A step's commit flushes all the WAL before it, so this commit need not wait as well. */
	foreach(cell, self->graph.views)
		step_follows |= view_can_run(lfirst(cell)) && view_has_work(lfirst(cell), result->head) &&
						!view_is_blocked(lfirst(cell), result->head);
	if (step_follows && self->convicts == NIL)
		transaction_skip_flush();
	return news & NEWS_DEFINITIONS;
}

/*
 * Apply retention to the sources of our pipelines, now that their views have moved, and collect
 * some garbage.  Returns false if neither was due.
 */
static bool
tidy_up(Scheduler *self)
{
	TimestampTz now = GetCurrentTimestamp();
	bool places_moved = wakeup_take_reason(WAKEUP_PLACES);
	bool collects = garbage_is_due(&self->garbage);
	bool due = collects;
	ListCell *cell;

	foreach(cell, self->graph.sources)
	{
		Source *source = lfirst(cell);

		if (places_moved && source->schedule->has_places)
			retention_apply_soon(source);
		due |= source->schedule->trim_at <= now && source->schedule->pipeline != NULL;
	}
	if (!due || !transaction_begin())
		return false;
	trim_sources(self, true, now);
	if (collects)
		garbage_collect(&self->garbage, &self->graph);
	transaction_commit();
	return true;
}

/* Drop capture triggers that nothing needs.  That locks tables, so it must wait for no standby. */
static void
sweep_captures(Scheduler *self)
{
	TimestampTz now = GetCurrentTimestamp();

	if (self->sweep_at > now || !transaction_begin())
		return;
	transaction_skip_flush();
	self->sweep_at = capture_sweep(false) ? TIME_MAX : now + USECS_PER_SEC;
	transaction_commit();
}

/* Take one of our views into account for how far they have come, and when the next round is due. */
static void
survey_view(const View *view, RoundResult *result)
{
	const View *other = view_waits_for(view, NIL);
	TimestampTz rejoins_at = placement_rejoins_at(view);
	bool is_apart = view_is_apart(view);

	/* It takes further rounds to record that the view waits, or to send it home. */
	if ((other != NULL && view_is_active(view) && !view->progress.behind) ||
		(is_apart && !view_can_run(view)) || rejoins_at <= GetCurrentTimestamp())
		result->next = result->complete = TIME_MIN;
	result->next = Min(result->next, rejoins_at);
	if (view_can_run(view))
		result->held = Min(result->held, view->progress.held);
	if (!view_can_run(view) || !view_has_work(view, result->head))
		return;
	if (other == NULL && !view_is_blocked(view, result->head))
		result->next = Min(result->next, view->retry_at);
	if (is_apart ? !view->progress.filled : view->progress.behind)
		result->complete = TIME_MIN;
	result->complete = Min(result->complete, view_position(view));
}

/* Find how far our views have come, and when the next round is due. */
static void
survey(const Scheduler *self, RoundResult *result)
{
	const Graph *graph = &self->graph;
	ListCell *cell;

	if (is_side_worker())
		result->has_work = graph->views != NIL;
	else if (this_worker.number == 0)
		result->has_work = graph->all_sources != NIL;
	else
		result->has_work = (graph->pipelines != NIL || !self->settled) &&
						   this_worker.number < setting_workers_per_database;
	result->has_work |=
		self->garbage.wanted || self->garbage.under_way || self->sweep_at != TIME_MAX;
	result->nviews = graph->nviews;
	if (!self->settled || graph->awaits_side || graph->has_verdicts)
		result->complete = TIME_MIN;
	result->next = arrival_to_system_time(self->last_cut, first_due(self));
	result->next =
		Max(result->next, Min(self->timers_rest, GetCurrentTimestamp() + TIMER_INTERVAL));
	result->next = Min(result->next, self->sweep_at);
	if (garbage_is_due(&self->garbage) || self->garbage.in_head || graph->has_verdicts)
		result->next = Min(result->next, GetCurrentTimestamp());
	foreach(cell, graph->sources)
		result->next = Min(result->next, ((Source *) lfirst(cell))->schedule->trim_at);
	foreach(cell, idle_sources(self))
	{
		TimestampTz punctuation = idle_due(lfirst(cell));

		result->next = Min(result->next, punctuation);
	}
	foreach(cell, graph->views)
		survey_view(lfirst(cell), result);
}

/*
 * Give each pipeline its steps.  Other workers' views may be waiting for ours, or ours for those
 * to reach a new cut, and a pipeline's home follows all its views.
 */
static void
run_pipelines(Graph *graph, TimestampTz head, bool head_moved)
{
	ListCell *cell;

	foreach(cell, graph->pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);
		bool stepped = pipeline_run(graph, pipeline, head);

		if (pipeline->has_paced ? stepped || head_moved : stepped && is_side_worker())
			peers_post(NEWS_PROGRESS);
	}
}

/*
 * stream.sync() asks the trigger worker as soon as the workers for views have answered.  So worker
 * 0 must not answer beyond the horizon that it has handed over, which a side worker may hold back.
 */
static TimestampTz
handed_over(const Graph *graph, TimestampTz head)
{
	ListCell *cell;

	foreach(cell, this_worker.number == 0 && graph->has_apart ? graph->triggered : NIL)
	{
		const Source *source = lfirst(cell);

		if (source->producer != NULL && !source->schedule->ours &&
			source->schedule->pipeline->ours && view_can_run(source->producer))
			head = Min(head, view_position(source->producer));
	}
	return head;
}

RoundResult
round_run(Scheduler *self)
{
	RoundResult result = {.held = TIME_MAX, .next = TIME_MAX};
	TimestampTz started = GetCurrentTimestamp();
	TimestampTz last_head = self->last_cut.arrival;
	bool definitions_changed;
	int64 spent;
	ListCell *cell;

	if (!transaction_begin())
		return result;
	if (!ready_is_set())
	{
		transaction_commit();
		return result;
	}
	definitions_changed = begin_round(self, &result);
	transaction_commit();

	/* Only now is it on record that these views have been stopped. */
	foreach(cell, self->convicts)
		quarantine_release(((const View *) lfirst(cell))->entry.id);
	list_free(self->convicts);
	self->convicts = NIL;
	lag_publish(true);

	handover_to_triggers(self, result.head, definitions_changed);
	run_pipelines(&self->graph, result.head, result.head != last_head);
	handover_to_triggers(self, result.head, false);
	result.complete = handed_over(&self->graph, result.head);

	/* A step takes any amount, so one DELETE_BUDGET for each would let a busy log grow for ever. */
	spent = GetCurrentTimestamp() - started;
	while (tidy_up(self) && GetCurrentTimestamp() - started < spent + spent / TIDY_SHARE)
		CHECK_FOR_INTERRUPTS();
	sweep_captures(self);
	self->was_slow = spent > SLOW_ROUND;
	survey(self, &result);
	return result;
}
