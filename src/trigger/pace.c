/*
 * pace.c
 *	  How many calls share a transaction, and what is done when one of them fails.
 *
 * An error undoes the whole run.  The next one stops short of the event that
 * failed, so that event then fails first in its run, with nothing before it to
 * lose.  Only then is the failure recorded.  See README.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "catalog/ready.h"
#include "monitor/lag.h"
#include "storage/tables.h"
#include "storage/transaction.h"
#include "support/error.h"
#include "trigger/pace.h"
#include "trigger/trigger.h"
#include "view/progress.h"
#include "view/quarantine.h"

/*
 * A run holds its row locks to the end, and cannot prune the row versions that
 * it leaves, so it has to be short.  It also has to be worth a flush of the WAL.
 */
#define RUN_MICROSECONDS 20000
#define RUN_EVENTS 2048

/* How often we look whether a run is waiting for a lock while it holds those of earlier calls */
#define LOCK_CHECK_MILLISECONDS 5

/* After a rejection, calls get subtransactions until this many events have had none. */
#define CAREFUL_EVENTS 2048

/* Delays double from a millisecond, up to this power of two. */
#define MAX_BACKOFF 10

static int limit = RUN_EVENTS;
static int careful_events;
static int retries;
static int64 convicted; /* a trigger that has been crashing the worker */

static TimeoutId lock_check;

/* An outside event whose workflow ran away, and is to be rejected */
static struct
{
	int64 trigger;
	int64 event;
	int sqlerrcode;
	char message[PROGRESS_TEXT_SIZE];
} verdict;

/* A cancel, unlike a lock timeout, is not caught by a function's EXCEPTION WHEN OTHERS. */
static void
on_lock_check(void)
{
	/* A worker that is terminated in a call exits with the timer running. */
	if (MyProc != NULL && MyProc->waitLock != NULL)
		InterruptPending = QueryCancelPending = true;
}

static void
stop_lock_check(void)
{
	disable_timeout(lock_check, false);
	QueryCancelPending = false;
}

void
pace_init(void)
{
	convicted = quarantine_start("triggers");
	lock_check = RegisterTimeout(USER_TIMEOUT, on_lock_check);
	chain_init();
}

/* The error with which to reject an event whose workflow ran away, or NULL for any other event */
const ErrorData *
pace_verdict(Origin origin)
{
	static ErrorData error = {.message = verdict.message};

	error.sqlerrcode = verdict.sqlerrcode;
	return verdict.trigger == origin.trigger->entry.id && verdict.event == origin.event ? &error
																						: NULL;
}

static void
make_calls(Run *run)
{
	TimestampTz deadline = GetCurrentTimestamp() + RUN_MICROSECONDS;

	run_open(run);
	while (run_next_event(run) && run->done < limit && GetCurrentTimestamp() < deadline)
		if (run->done == 1)
			enable_timeout_every(
				lock_check,
				TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOCK_CHECK_MILLISECONDS),
				LOCK_CHECK_MILLISECONDS);
	stop_lock_check();
	run_close(run);
}

static void
run_and_commit(Run *run)
{
	MemoryContext context = CurrentMemoryContext;
	ListCell *cell;

	if (!transaction_begin())
	{
		run->exhausted = true;
		return;
	}
	MemoryContextSwitchTo(context);
	if (ready_is_set() && tables_up_to_date())
		make_calls(run);
	else
		run->exhausted = true;
	transaction_commit();

	foreach(cell, run->triggers)
		if (((ContinuousTrigger *) lfirst(cell))->moved)
			quarantine_acquit(((ContinuousTrigger *) lfirst(cell))->entry.id);
	careful_events = run->rejected > 0 ? CAREFUL_EVENTS : Max(careful_events - run->done, 0);
	limit = Min(2 * limit, RUN_EVENTS);
	retries = 0;
}

/*
 * Record what keeps a trigger from its next call: an error, which "stops" it or else is
 * retried, or an "awaited" trigger that is not running.
 */
static void
record_obstacle(int64 id, const char *message, bool stops, int64 awaited)
{
	ContinuousTrigger trigger = {0};
	const TriggerEntry *entry;

	if (!transaction_begin())
		return;
	if ((entry = triggers_find_id(id, GetActiveSnapshot())) != NULL)
		trigger.entry = *entry;
	if (entry != NULL && trigger_lock(&trigger))
	{
		TriggerProgress *progress = &trigger.entry.progress;

		progress->stopped = stops;
		progress->stopped_at_resume = entry->resumes;
		progress->awaited = awaited;
		progress->last_error = message;
		triggers_write_progress(&trigger.entry);
	}
	transaction_commit();
}

typedef enum Remedy
{
	REMEDY_CARE,	/* do it again, with subtransactions */
	REMEDY_SHORTEN, /* commit what came before */
	REMEDY_AWAIT,	/* the workflow needs a trigger that is not running */
	REMEDY_REJECT,	/* the workflow as a whole */
	REMEDY_RETRY,
	REMEDY_STOP
} Remedy;

static Remedy
choose_remedy(const Run *run, const ErrorData *error)
{
	const ContinuousTrigger *culprit = run->running;

	if (culprit == NULL)
		return REMEDY_RETRY;
	if (run->calling && !run->careful && !culprit->definition->options.stop_on_error &&
		!error_may_pass(error))
		return REMEDY_CARE;
	if (run->done > 0)
		return REMEDY_SHORTEN;
	if (error_may_pass(error))
		return REMEDY_RETRY;
	if (!triggers_is_active(&culprit->entry))
		return REMEDY_AWAIT;
	return run->runaway && !culprit->definition->options.stop_on_error ? REMEDY_REJECT
																	   : REMEDY_STOP;
}

/* The run has been rolled back.  Returns when to try the next. */
static TimestampTz
apply_remedy(Remedy remedy, const Run *run, const ErrorData *error)
{
	int64 culprit = run->running != NULL ? run->running->entry.id : 0;

	switch (remedy)
	{
		case REMEDY_CARE:
			careful_events = CAREFUL_EVENTS;
			break;
		case REMEDY_SHORTEN:
			limit = run->done;
			break;
		case REMEDY_AWAIT:
			record_obstacle(run->origin.trigger->entry.id, NULL, false, culprit);
			break;
		case REMEDY_REJECT:
			verdict.trigger = culprit;
			verdict.event = run->origin.event;
			verdict.sqlerrcode = error->sqlerrcode;
			progress_set_text(verdict.message, error->message);
			break;
		case REMEDY_STOP:
			record_obstacle(culprit, error->message, true, 0);
			break;
		case REMEDY_RETRY:
			record_obstacle(culprit, error->message, false, 0);
			limit = 1;
			retries = Min(retries + 1, MAX_BACKOFF);
			return GetCurrentTimestamp() + (INT64CONST(1000) << retries);
	}
	return TIME_MIN;
}

/* Make one transaction of the calls for events that arrived by the horizon. */
PaceResult
pace_run(TimestampTz horizon)
{
	MemoryContext context = CurrentMemoryContext;
	Run *run = palloc(sizeof(Run));
	ErrorData *volatile error = NULL;
	volatile Remedy remedy = REMEDY_RETRY;
	PaceResult result;

	if (convicted != 0)
	{
		record_obstacle(convicted, "the worker process died while calling this trigger", true, 0);
		quarantine_release(convicted);
		convicted = 0;
	}

	*run = (Run){.horizon = horizon, .careful = careful_events > 0};
	PG_TRY();
	{
		run_and_commit(run);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		stop_lock_check();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		remedy = choose_remedy(run, error);
		if (remedy == REMEDY_RETRY || remedy == REMEDY_STOP)
			EmitErrorReport();
		FlushErrorState();
		chain_end();
		AbortOutOfAnyTransaction();
		quarantine_watch(0);
		MemoryContextSwitchTo(context);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	if (error != NULL)
		result = (PaceResult){true, apply_remedy(remedy, run, error)};
	else
		result = (PaceResult){run->triggers != NIL, run->exhausted ? TIME_MAX : TIME_MIN};
	lag_publish(false);
	return result;
}
