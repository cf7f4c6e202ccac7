/*
 * watchdog.c
 *	  Timing a step, and cancelling one that holds others up.
 *
 * While a step runs, a timer ticks.  Each tick is charged to the view whose code is running, which
 * in turn is credited for the rows that the operators have moved.  So a view with much to do stays
 * in credit, and one that is slow or stuck runs into debt.  Time in which the process only
 * waits for a processor counts for less, so a busy machine does not make a view slow.
 *
 * A view may also be slow because it makes a great many rows of each event.  So its overtime is
 * counted too, with more tolerance: what it has spent beyond an allowance for its input alone.
 *
 * A step is cancelled, as a query would be, in three cases:
 *
 *   - a view has too much debt or overtime, and is to leave;
 *   - it is a step of views that are behind, has taken a part of that time, and they are to leave;
 *   - a command has been waiting for one of its locks: see worker/blockers.c.
 *
 * The verdict is left in the view's Tenure, for placement.c to carry out in the next round.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "scheduler/scheduler.h"
#include "wakeup/peers.h"

/* Times are in microseconds.  A tick is the shorter of this and a part of stream.turn_timeout. */
#define LONGEST_TICK 25000
#define TICKS_PER_TIMEOUT 40

/*
 * Many times what a row should cost.  A view saves up to MOST_CREDIT, to store its state with,
 * which after one huge transaction may take as long again.
 */
#define ROW_CREDIT 20
#define MOST_CREDIT(timeout, elapsed) Max(3 * (timeout), elapsed)

#define EVENT_ALLOWANCE 200
#define OVERTIME_TOLERANCE 3 /* overtime counts as this fraction of a debt */

/*
 * Several views may hang at one event, and are found one step after another.  So that the rest need
 * not wait the whole timeout for each, every such step halves the patience, up to so many times.
 */
#define MOST_SETBACKS 3

/* A view that a worker has to itself holds up only cuts, and views that are yet to be created. */
#define LONE_PATIENCE(timeout) (3 * (timeout))

/*
 * A slow view for which there was no process is cancelled again, so that the others get a step and
 * a process is asked for again.  The time doubles, so that any step that can end will.
 */
#define CROWDED_PATIENCE(timeout, departures) ((5 * (timeout)) << Min(departures, 16))

/* For how long views may catch up at home: beside others, and alone */
#define CATCH_UP_PATIENCE(timeout) ((timeout) / 20)
#define LONE_CATCH_UP_PATIENCE(timeout) ((timeout) / 4)

/* A step that a view ends with so much debt is costly.  So many in a row make it slow as well. */
#define COSTLY_DEBT(timeout) ((timeout) / 10)
#define COSTLY_STEPS 3

/* How often the launcher looks for commands that a long step blocks, and how long they wait */
#define LOOK_INTERVAL 100000
#define COMMAND_PATIENCE 400000

/* After so long a step, nobody counts on a side worker to take a view or to make way. */
#define STALL (3 * USECS_PER_SEC)

/* If a function catches so many cancels, only the end of the process will stop it. */
#define MOST_CANCELS 20

/* What the signal handler knows of the step under way */
static volatile struct
{
	bool running;
	int64 timeout; /* 0 if no view is to leave */
	int64 tick;
	int64 elapsed;			 /* the sum of the ticks */
	int64 catch_up_patience; /* 0 if the step may take any time */
	int64 blocked;			 /* for how long a command has been waiting */
	uint32 rows;			 /* rows_moved at the last tick */
	int64 cpu;				 /* likewise the process's processor time, */
	long sleeps;			 /* and its voluntary context switches */
	View *culprit;			 /* the view that is to leave as slow */
	bool too_long;			 /* catch_up_patience has run out */
	int cancels;
} watch;

static TimeoutId timer;

static void
cancel_step(void)
{
	/* Count only the cancels that have been raised.  Busy C code may take a while to notice one. */
	if (QueryCancelPending && watch.cancels > 0)
		return;
	if (++watch.cancels > MOST_CANCELS)
		this_worker.shutting_down = ProcDiePending = true;
	QueryCancelPending = InterruptPending = true;
}

/*
 * The part of a tick that is of the step's own making: all of it if the process has slept, and
 * otherwise its processor time.  It is never under a third, or a busy machine would let an endless
 * loop run for long.  getrusage() is a bare system call, and so is safe in a handler.
 */
static int64
own_time(void)
{
	int64 cpu = watch.cpu;
	long sleeps = watch.sleeps;
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	watch.cpu = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * USECS_PER_SEC +
				usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
	watch.sleeps = usage.ru_nvcsw;
	return watch.sleeps != sleeps ? watch.tick
								  : Max(Min(watch.cpu - cpu, watch.tick), watch.tick / 3);
}

/* A view's debt or its overtime, whichever is worse */
static int64
excess_of(const View *view)
{
	const volatile Account *account = &tenure_of(view)->account;

	return Max(account->debt, (account->spent - account->allowance) / OVERTIME_TOLERANCE);
}

static void
charge(View *view, int64 time, int64 rows)
{
	volatile Account *account = &tenure_of(view)->account;

	account->debt =
		Max(account->debt + time - rows * ROW_CREDIT, -MOST_CREDIT(watch.timeout, watch.elapsed));
	if (account->loaded && !account->fills)
		account->spent += time;
	if (account->patience > 0 && excess_of(view) > account->patience && watch.cancels == 0)
		watch.culprit = view;
}

/* This runs in a signal handler, which also sets our latch. */
static void
on_tick(void)
{
	DatabaseSlot *slot = this_worker.slot;
	Latch *launcher = wakeup_control->launcher;
	uint32 rows = rows_moved;
	int64 time = own_time();

	watch.elapsed += watch.tick;
	if (view_running != NULL)
		charge(view_running, time, rows - watch.rows);
	watch.rows = rows;
	watch.too_long |= watch.catch_up_patience > 0 && watch.elapsed >= watch.catch_up_patience;

	watch.blocked = slot->blocks_command ? watch.blocked + watch.tick : 0;
	slot->stalled = watch.elapsed >= STALL;
	if (watch.elapsed % LOOK_INTERVAL < watch.tick && launcher != NULL)
	{
		slot->in_long_step = true;
		SetLatch(launcher);
	}
	if (watch.culprit != NULL || watch.too_long || watch.blocked >= COMMAND_PATIENCE ||
		watch.cancels > 0)
		cancel_step();
}

/* Stop the timer, and take back a cancel that has not been raised. */
static void
watchdog_stop(void)
{
	DatabaseSlot *slot = this_worker.slot;

	if (!watch.running)
		return;
	disable_timeout(timer, false);
	watch.running = false;
	if (watch.cancels > 0)
		QueryCancelPending = false;
	slot->in_long_step = slot->stalled = slot->blocks_command = false;
}

/* A cancel during the commit would cut short the wait for a synchronous standby. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_ABORT)
		watchdog_stop();
}

/* If we exit to be rid of a view, the next worker must not run it beside the others again. */
static void
pass_verdict_on(int code, Datum argument)
{
	const View *view = watch.culprit;

	if (view != NULL && apart_find(view->entry.id).reason == APART_NOT)
		apart_place(view->entry.id, (Placement){.reason = APART_SLOW,
												.worker = AT_HOME,
												.resumes = view->entry.resumes,
												.departures = 1,
												.costly_at = GetCurrentTimestamp()});
}

void
watchdog_init(void)
{
	timer = RegisterTimeout(USER_TIMEOUT, on_tick);
	RegisterXactCallback(at_transaction_event, NULL);
	on_shmem_exit(pass_verdict_on, (Datum) 0);
}

/* How many of a worker's views would stay if another left, taking its readers along */
static int
count_independent(const Graph *graph)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, graph->views)
		count += view_placement(lfirst(cell))->reason != APART_READER;
	return count;
}

/*
 * The debt at which a view's step is cancelled, or 0 for none.  For a view that is apart already,
 * that is done only if it frees some other view.  "can_leave" says that a further side worker could
 * take it from this one.
 */
static int64
patience_with(const View *view, const Graph *graph, int independent, bool can_leave)
{
	ApartReason reason = view_placement(view)->reason;

	if (tenure_of(view)->commit == COMMIT_TOGETHER)
		return 0;
	if (reason == APART_NOT)
		return list_length(graph->views) > 1 ? watch.timeout >> tenure_of(view)->setbacks
											 : LONE_PATIENCE(watch.timeout);
	if (independent <= (reason != APART_READER))
		return 0;
	return can_leave || reason == APART_CATCHING_UP
			   ? watch.timeout
			   : CROWDED_PATIENCE(watch.timeout, tenure_of(view)->departures);
}

/*
 * For how long a step may take, or 0.  Views that have come back are exempt, since loading them
 * would otherwise send them away again.
 */
static int64
patience_with_step(List *views, const Graph *graph, bool can_leave)
{
	const View *first = linitial(views);
	ApartReason reason = view_placement(first)->reason;
	bool all_returned = true;
	ListCell *cell;

	if (reason == APART_READER && !first->progress.filled && can_leave)
		return CATCH_UP_PATIENCE(watch.timeout);
	if (reason != APART_NOT || !first->progress.behind)
		return 0;
	foreach(cell, views)
		all_returned &= tenure_of(lfirst(cell))->returned;
	if (all_returned)
		return 0;
	return list_length(graph->views) > list_length(views) || graph->triggered != NIL
			   ? CATCH_UP_PATIENCE(watch.timeout)
			   : LONE_CATCH_UP_PATIENCE(watch.timeout);
}

/* Begin to time a step of some views.  Its commit or abort stops the timer. */
void
watchdog_start(const Graph *graph, List *views)
{
	int independent = graph->has_apart ? count_independent(graph) : 0;
	bool can_leave = is_side_worker() && independent > 0 && peers_vacant_side() != AT_HOME;
	ListCell *cell;

	Assert(!watch.running);
	watch.timeout = setting_turn_timeout * INT64CONST(1000);
	watch.tick = watch.timeout == 0
					 ? LONGEST_TICK
					 : Min(Max(setting_turn_timeout / TICKS_PER_TIMEOUT, 1) * INT64CONST(1000),
						   LONGEST_TICK);
	watch.catch_up_patience = patience_with_step(views, graph, can_leave);
	watch.elapsed = watch.blocked = watch.cancels = 0;
	watch.rows = rows_moved;
	watch.too_long = false;
	foreach(cell, views)
	{
		const View *view = lfirst(cell);

		tenure_of(view)->account =
			(Account){.patience = patience_with(view, graph, independent, can_leave),
					  .fills = !view->progress.filled};
	}
	this_worker.slot->blocks_command = false;
	watch.running = true;
	enable_timeout_every(timer, GetCurrentTimestamp() + watch.tick, (int) (watch.tick / 1000));
}

/* A view that is loaded and filled is about to take so many events, or to have helpers do so. */
void
watchdog_allow(const View *view, int64 events)
{
	tenure_of(view)->account.allowance += events * EVENT_ALLOWANCE;
	tenure_of(view)->account.loaded = true;
	rows_moved += (uint32) events;
}

/* Is a command waiting for the step to end? */
bool
watchdog_is_pressing(void)
{
	return this_worker.slot->blocks_command;
}

/* Is this error the watchdog's cancel? */
bool
watchdog_has_caused(int sqlerrcode)
{
	return watch.cancels > 0 && sqlerrcode == ERRCODE_QUERY_CANCELED;
}

/*
 * Note how a view has used a step that committed, and give a verdict if it has been costly too
 * often.  A step that failed, as after waiting for a row's lock, says nothing of the view's query.
 */
static void
judge_cost(Graph *graph, const View *view)
{
	Tenure *tenure = tenure_of(view);
	bool costly = watch.timeout > 0 && excess_of(view) > COSTLY_DEBT(watch.timeout);

	/* To catch up may be costly for any view. */
	if (costly && (tenure->caught_up || view_placement(view)->reason == APART_SLOW))
		tenure->costly_at = GetCurrentTimestamp();
	tenure->costly_steps = costly ? tenure->costly_steps + 1 : 0;
	if (tenure->costly_steps >= COSTLY_STEPS && tenure->account.patience == watch.timeout)
		placement_give_verdict(graph, view, APART_SLOW);
}

/* The step of some views has ended.  Decide which of them are to leave. */
void
watchdog_judge(Graph *graph, List *views, bool committed)
{
	ListCell *cell;

	watchdog_stop();
	foreach(cell, views)
	{
		const View *view = lfirst(cell);
		Tenure *tenure = tenure_of(view);

		tenure->setbacks =
			watch.culprit != NULL && !committed ? Min(tenure->setbacks + 1, MOST_SETBACKS) : 0;
		if (view == watch.culprit)
			placement_give_verdict(graph, view, APART_SLOW);
		else if (watch.too_long && !committed)
			placement_give_verdict(graph, view, APART_CATCHING_UP);
		else if (view->step.ran && committed)
			judge_cost(graph, view);
	}
	watch.culprit = NULL;
}
