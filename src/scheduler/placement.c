/*
 * placement.c
 *	  Sending views away from their pipelines, and taking them back.
 *
 * A view is run by the side worker that wakeup/apart.c names for it, and otherwise at home, by the
 * worker that holds its pipeline.  Only the worker that runs a view moves it, in the transaction
 * that begins a round.  README.md has the races.
 *
 * A worker knows of the views that it does not run from their committed progress.  Home needs that
 * for retention, idle streams and triggers, and a side worker for the views that its own read.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "scheduler/scheduler.h"
#include "view/turn.h"
#include "wakeup/peers.h"

/* A view rejoins after so many rounds in which it has kept up, so that it brings no backlog. */
#define ROUNDS_TO_REJOIN 3

/* And after so many times stream.turn_timeout without a costly step, doubled at each departure */
#define REST_TIMEOUTS 5
#define MOST_DOUBLINGS 7

/* A fill of so many events would only be begun at home, and be cancelled there. */
#define LARGE_FILL 500000

/* What one call of placement_settle has decided so far */
typedef struct Moves
{
	Graph *graph;
	Placement newcomers; /* where those that are catching up go, once the first has gone */
} Moves;

/* The Placement.worker of the views that we may run */
static int
our_place(void)
{
	return is_side_worker() ? this_worker.number : AT_HOME;
}

/* Have one of our views leave, in the next round. */
void
placement_give_verdict(Graph *graph, const View *view, ApartReason reason)
{
	tenure_of(view)->verdict = reason;
	graph->has_verdicts = true;
}

/* Read how far a view that another worker runs has come. */
void
placement_watch(View *view, Snapshot snapshot)
{
	int64 step = view->progress.step;
	ListCell *cell;

	Assert(!view->output->schedule->ours && IsMVCCSnapshot(snapshot));
	progress_read(view->entry.id, snapshot, &view->progress);
	view->output->totals = cut_totals(view->entry.id, snapshot);

	/* Only the worker that is to fill the view knows its start, which is never before this. */
	view->start = view->progress.position;
	if (view->progress.horizons.count != list_length(view->sources))
		progress_resize(&view->progress, &view->progress.horizons, 0);
	foreach(cell,
			view->progress.step != step ? lappend(list_copy(view->sources), view->output) : NIL)
		retention_apply_soon(lfirst(cell));
}

static void
adopt(View *view, Placement placement)
{
	Tenure *tenure = tenure_of(view);
	Placement last = *view_placement(view);
	bool is_same = last.reason != APART_NOT && last.resumes == view->entry.resumes;

	*tenure = (Tenure){.commit = viewdef_commit(view->entry.definition),
					   .departures = Max(placement.departures, is_same ? last.departures : 0),
					   .returned = is_same && placement.reason == APART_NOT,
					   .costly_at = placement.costly_at};
}

/* Adopt the views of a pipeline that have become ours.  Returns whether we run any. */
static bool
follow_placements(Graph *graph, const Pipeline *pipeline)
{
	bool any = false;
	ListCell *cell;

	foreach(cell, pipeline->views)
	{
		View *view = lfirst(cell);
		SourceSchedule *schedule = view->output->schedule;
		Placement placement = apart_find(view->entry.id);
		bool ours = placement.worker == our_place();

		/* A new definition may read other sources, which only home can claim. */
		if (ours && placement.reason != APART_NOT && placement.resumes != view->entry.resumes)
		{
			apart_place(view->entry.id, placement = NOT_APART);
			graph->claims_moved = true;
			ours = !is_side_worker();
		}
		if (ours && !schedule->ours)
		{
			adopt(view, placement);
			graph->claims_moved |= is_side_worker();
		}
		if (ours)
			graph_adopt(view->output);
		else if (schedule->ours)
			graph_disown(graph, view->output);
		schedule->placement = placement;
		schedule->paced = false;
		any |= ours;
	}
	return any;
}

/* Read what we need to know of a pipeline's views and roots that are not ours. */
static void
watch_others(const Pipeline *pipeline)
{
	ListCell *cell;

	foreach(cell, pipeline->sources)
	{
		Source *source = lfirst(cell);

		if (source->schedule->ours || (is_side_worker() && source->readers == NIL))
			continue;
		if (source->producer != NULL)
			placement_watch(source->producer, GetActiveSnapshot());
		else
			source->totals = cut_totals(source->entry.id, GetActiveSnapshot());
	}
}

/* The placement that a view has from those that it reads: beside the first that is apart */
static Placement
inherited_placement(const View *view)
{
	Placement result = NOT_APART;
	ListCell *cell;

	foreach(cell, view->sources)
	{
		const View *producer = ((const Source *) lfirst(cell))->producer;

		if (producer == NULL || !view_is_apart(producer))
			continue;
		if (result.reason == APART_NOT)
			result = *view_placement(producer);
		result.reason = APART_READER;
		result.by_choice &= view_placement(producer)->by_choice;
	}
	return result;
}

/*
 * The time from which one of our views may rejoin its pipeline, or the views that it reads if those
 * are apart, once it has kept up for ROUNDS_TO_REJOIN; or TIME_MAX
 */
TimestampTz
placement_rejoins_at(const View *view)
{
	const Tenure *tenure = tenure_of(view);
	int doublings = Min(Max(tenure->departures - 1, 0), MOST_DOUBLINGS);

	if (!view_is_apart(view) || !tenure->caught_up || tenure->commit == COMMIT_ALONE ||
		view_placement(view)->reason == inherited_placement(view).reason)
		return TIME_MAX;
	if (tenure->commit == COMMIT_TOGETHER)
		return TIME_MIN;
	return time_add(tenure->costly_at, (REST_TIMEOUTS * INT64CONST(1000) * setting_turn_timeout)
										   << doublings);
}

static bool
has_large_fill(const View *view)
{
	int64 events = 0;
	ListCell *cell;

	foreach(cell, view->progress.filled || setting_turn_timeout == 0 ? NIL : view->sources)
	{
		const Source *source = lfirst(cell);

		events += source->totals.events - cut_trimmed(source->entry.id, GetActiveSnapshot()).events;
	}
	return events >= LARGE_FILL;
}

static ApartReason
choose_reason(const View *view)
{
	Tenure *tenure = tenure_of(view);
	ApartReason reason = view_placement(view)->reason;
	ApartReason inherited = inherited_placement(view).reason;

	if (!view_can_run(view))
		return APART_NOT;
	if (tenure->commit == COMMIT_ALONE)
		return APART_ALONE;
	if (tenure->verdict != APART_NOT)
		return Max(reason, tenure->verdict);
	if (reason == APART_NOT && inherited == APART_NOT && has_large_fill(view))
		return APART_CATCHING_UP;
	if (placement_rejoins_at(view) > GetCurrentTimestamp())
		tenure->rounds_ready = 0;
	return ++tenure->rounds_ready > ROUNDS_TO_REJOIN ? inherited : Max(reason, inherited);
}

/*
 * Find a worker for a view that is to have one of its own.  Failing that it shares a side worker,
 * which holds up fewer views than staying at home would.  Only a slow view is sent to one that
 * may be stuck.
 */
static void
choose_worker(Moves *moves, Placement *placement)
{
	bool is_newcomer = placement->reason == APART_CATCHING_UP;

	if (is_newcomer && moves->newcomers.reason != APART_NOT)
	{
		placement->worker = moves->newcomers.worker;
		placement->crowded = moves->newcomers.crowded;
		return;
	}
	placement->worker = peers_vacant_side();
	if ((placement->crowded = placement->worker == AT_HOME))
		placement->worker = is_side_worker() ? this_worker.number
											 : peers_running_side(placement->reason == APART_SLOW);
	if (is_newcomer)
		moves->newcomers = *placement;
}

static Placement
choose_placement(Moves *moves, const View *view)
{
	const Tenure *tenure = tenure_of(view);
	Placement inherited = inherited_placement(view);
	Placement placement = *view_placement(view);

	if ((placement.reason = choose_reason(view)) == APART_NOT)
		return NOT_APART;
	placement.resumes = view->entry.resumes;
	placement.departures = tenure->departures;
	placement.costly_at = tenure->costly_at;
	placement.by_choice = placement.reason == APART_ALONE ||
						  (placement.reason == APART_READER && inherited.by_choice);
	if (placement.reason == APART_READER && inherited.reason != APART_NOT)
	{
		placement.worker = inherited.worker;
		placement.crowded = inherited.crowded;
	}
	else if (placement.worker == AT_HOME || tenure->verdict != APART_NOT)
		choose_worker(moves, &placement);
	else if (list_length(moves->graph->views) == 1)
		placement.crowded = false;
	return placement;
}

static void
log_departure(const View *view)
{
	const char *name = get_rel_name(view->entry.relation);

	if (name != NULL)
		ereport(LOG,
				errmsg("continuous view \"%s\" is slow, and runs apart from the others", name));
}

/* Carry out what is due for one of our views. */
static void
move(Moves *moves, View *view)
{
	Tenure *tenure = tenure_of(view);
	Placement before = *view_placement(view);
	Placement after;

	if (tenure->verdict == APART_SLOW)
	{
		log_departure(view);
		tenure->departures++;
		tenure->costly_at = GetCurrentTimestamp();
		tenure->costly_steps = 0;
	}
	after = choose_placement(moves, view);
	tenure->verdict = APART_NOT;
	if ((before.reason == APART_NOT && after.reason == APART_NOT) ||
		!apart_place(view->entry.id, after))
		return;
	view->output->schedule->placement = after;
	tenure->returned = after.reason == APART_NOT;

	/* Otherwise the positions that skip_record writes would be taken for this view's. */
	if (!view->progress.behind)
	{
		view_withdraw(view);
		view->progress.behind = true;
		tenure->caught_up = false;
		progress_write(view->entry.id, &view->progress);
	}
	if (after.worker == our_place())
		return;
	graph_disown(moves->graph, view->output);
	moves->graph->claims_moved = true;
	if (after.worker != AT_HOME)
		peers_summon(after.worker);
}

/*
 * A view that is apart goes only as far as those that it reads have committed, and triggers only as
 * far as it has.  So such views must record every cut, even one that brings them nothing.
 */
static void
note_apart(Graph *graph, Pipeline *pipeline, const View *view)
{
	int worker = view_placement(view)->worker;
	ListCell *cell;

	pipeline->has_apart = graph->has_apart = true;
	if (worker != AT_HOME && !is_side_worker() && !peers_is_running(worker))
		graph->awaits_side = true;
	view->output->schedule->paced |= list_member_ptr(graph->triggered, view->output);
	foreach(cell, view->sources)
		if (((Source *) lfirst(cell))->producer != NULL)
			view->output->schedule->paced = ((Source *) lfirst(cell))->schedule->paced = true;
	pipeline->has_paced |= view->output->schedule->paced;
}

/* Remove the entries of dropped views, which keep the garbage collector from their rows. */
static void
forget_dropped(const Graph *graph)
{
	bool any = false;
	ListCell *cell;

	foreach(cell, apart_list(our_place()))
	{
		const Source *source = find_by_id(graph->all_sources, *(int64 *) lfirst(cell));

		if (source == NULL || source->producer == NULL)
			any |= apart_place(*(int64 *) lfirst(cell), NOT_APART);
	}
	if (any && is_side_worker())
		peers_post(NEWS_DEFINITIONS);
}

/*
 * Take the views that are ours, and move those that are to leave or to rejoin.  Call this under
 * LOCK_CUT, with a snapshot that sees the cut.  "news" says that views or claims may have changed.
 */
void
placement_settle(Graph *graph, bool news)
{
	Moves moves = {graph, NOT_APART};
	ListCell *cell;
	ListCell *each;

	if (!news && !graph->has_apart && !graph->has_verdicts)
		return;
	graph->has_apart = graph->has_verdicts = graph->awaits_side = false;
	if (news)
		forget_dropped(graph);
	foreach(cell, graph->all_pipelines)
	{
		Pipeline *pipeline = lfirst(cell);

		pipeline->has_apart = pipeline->has_paced = false;
		if (!(pipeline->ours || is_side_worker()) ||
			!(follow_placements(graph, pipeline) || pipeline->ours))
			continue;
		watch_others(pipeline);
		foreach(each, pipeline->views)
		{
			View *view = lfirst(each);

			if (view->output->schedule->ours)
				move(&moves, view);
			if (view_is_apart(view))
				note_apart(graph, pipeline, view);
		}
	}
	graph_list_ours(graph);
}
