/*
 * turn.c
 *	  What a view does in a step: its fill, its plain turns, and saving the outcome.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/async.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "dataflow/fill_progress.h"
#include "dataflow/meter.h"
#include "log/trim.h"
#include "output/output.h"
#include "state/cache.h"
#include "view/replace.h"
#include "view/spread.h"
#include "view/stored.h"
#include "view/turn.h"

/* A quiet view gets a step after this long, if its store has runs to merge or to delete. */
#define CHORE_DELAY (100 * 1000)

const TurnMethods plain_turn = {.take = view_take_slice};

/* Change the way that a view takes its turns. */
void
view_set_turn(View *view, const TurnMethods *methods, void *state)
{
	if (view->loaded.turn->release != NULL)
		view->loaded.turn->release(view);
	view->loaded.turn = methods;
	view->loaded.turn_state = state;
}

/* The view is to go on by itself, at its own pace.  This may unload it. */
void
view_withdraw(View *view)
{
	if (view->loaded.turn->withdraw != NULL)
		view->loaded.turn->withdraw(view);
	view->loaded.searches = 0;
}

/*
 * Give a new or rebuilt view the tables' rows and the retained events, as of its start.  Its
 * first turn must follow, and take the slice that ends at "until".
 */
void
view_fill(View *view, TimestampTz until)
{
	Dataflow *dataflow = view->loaded.dataflow;

	Assert(view->step.active && !view->progress.filled);
	if (!dataflow->skips_events)
		view_require_events(view, view->start);
	fill_progress_begin(dataflow, view->start);
	view_enter(view);
	spread_begin_turn(view);
	driver_fill(view->loaded.driver, view->start);
	view_leave(view);
	view_require_events(view, view->start);
	view->progress.filled = true;
	log_drop(registration_start_mark(view->entry.id));

	/*
	 * A rebuilt view logs its output after its start, which must not be beyond this slice.  The
	 * SQLSTATE makes the step try again.
	 */
	if (dataflow->output_log != NULL && dataflow->output_log->earliest > until)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the other views have yet to pass the place of the new definition"));
	view_enter(view);
	view_replace_end(view);
	view_leave(view);
}

/* The plain turn: have the view's own driver take the slice of each source. */
void
view_take_slice(View *view, TimestampTz until)
{
	ListCell *cell;

	Assert(view_is_entered(view));
	spread_begin_turn(view);
	foreach(cell, view->sources)
		driver_offer(view->loaded.driver, ((Source *) lfirst(cell))->entry.id,
					 source_slice(lfirst(cell), until));
	driver_take(view->loaded.driver, until);
	view->progress.position = until;
}

/* Write all that the operators hold back, and delete the rows that are past their retention. */
static void
settle(View *view)
{
	const Driver *driver = view->loaded.driver;
	bool by_wall = driver->on_arrival || driver->windows == NIL;
	const ViewDef *definition = view->loaded.dataflow->plan->view;
	TimestampTz expiry;

	Assert(view_is_entered(view));
	driver_settle(view->loaded.driver);
	if (definition->options.retention < 0)
		return;
	expiry = output_expire(view->loaded.dataflow, by_wall ? driver->arrival : driver->time);
	view->loaded.expiry =
		by_wall ? time_add(time_floor(expiry, USECS_PER_SEC), USECS_PER_SEC) : TIME_MAX;
}

/* If the view logs its output, let its readers see what its turn has produced. */
void
view_publish_output(View *view)
{
	OutputLog *output_log = view->loaded.dataflow->output_log;

	if (output_log == NULL)
		return;
	settle(view);
	view->output->totals = output_log_flush(output_log);
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
}

/* Other views' turns follow this one's, so leave them room in the cache. */
void
view_yield(View *view)
{
	Assert(view_is_entered(view));
	cache_yield(view->loaded.dataflow->attached);
}

/* This compares with the counters of the last step, so it must precede record_progress. */
static void
notify_of_output(const View *view)
{
	const char *channel = view->loaded.dataflow->plan->view->options.notify;
	const Operator *output = llast(view->loaded.dataflow->operators);

	if (channel != NULL &&
		output->rows_out != progress_number(&view->progress.counters, 2 * output->node->number, 0))
		Async_Notify(channel, get_rel_name(view->entry.relation));
}

/* Write where the step has left the view.  driver_waiting may run a window's WHERE. */
static void
record_progress(View *view)
{
	Progress *progress = &view->progress;
	const Dataflow *dataflow = view->loaded.dataflow;
	Waiting waiting = driver_waiting(view->loaded.driver);
	int nwindows = list_length(dataflow->plan->windows);
	int64 *marks = progress_resize(progress, &progress->marks, nwindows * WINDOW_MARKS);
	int64 *horizons = progress_resize(progress, &progress->horizons, list_length(view->sources));
	int64 *counters =
		progress_resize(progress, &progress->counters, 2 * list_length(dataflow->operators));
	ListCell *cell;

	Assert(view_is_entered(view));
	progress->clock = view->loaded.driver->time;
	progress->begun = view->loaded.driver->begun;
	progress->wanted = waiting.wanted;
	progress->held = waiting.held;
	progress->due = Min(waiting.due, view->loaded.expiry);
	if (dataflow->store_by != TIME_MIN)
		progress->due = Min(progress->due, dataflow->store_by);
	if (store_has_chores(dataflow->host.store))
		progress->due =
			Min(progress->due, Max(GetCurrentTimestamp(), progress->position) + CHORE_DELAY);
	for (int i = 0; i < nwindows; i++)
		window_save_marks(view_window(view, i), marks + i * WINDOW_MARKS);
	foreach(cell, view->sources)
		*horizons++ =
			driver_horizon(view->loaded.driver, ((const Source *) lfirst(cell))->entry.id);

	progress->state_bytes = 0;
	foreach(cell, dataflow->operators)
	{
		const Operator *each = lfirst(cell);
		int64 bytes = (int64) MemoryContextMemAllocated(each->context, true) + each->remote_bytes;

		if (view->loaded.turn->shared_bytes != NULL)
			bytes += view->loaded.turn->shared_bytes(view, each->node->number);
		*counters++ = each->rows_out;
		*counters++ = bytes;
		progress->state_bytes += bytes;
	}
	progress_record_success(view->entry.id, progress);
}

/* Write the view's output, state and progress, which then commit together. */
void
view_finish_step(View *view)
{
	Assert(view->step.active && view->loaded.replacing == NULL);
	view_enter(view);
	if (view->loaded.turn->finish != NULL)
		view->loaded.turn->finish(view);

	/* view_publish_output has settled any other view after each turn. */
	if (view->loaded.dataflow->output_log == NULL)
		settle(view);
	spread_finish_step(view);
	view_save(view);
	notify_of_output(view);
	record_progress(view);
	view_leave(view);
	meter_report(view->loaded.dataflow);
	fill_progress_end(view->loaded.dataflow);
}
