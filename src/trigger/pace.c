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
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/ready.h"
#include "monitor/lag.h"
#include "storage/tables.h"
#include "storage/transaction.h"
#include "support/error.h"
#include "trigger/pace.h"
#include "trigger/trigger.h"
#include "view/progress.h"
#include "view/quarantine.h"
#include "wakeup/lanes.h"

/*
 * A run holds its row locks to the end, and cannot prune the row versions that
 * it leaves, so it has to be short.  It also has to be worth a flush of the WAL.
 */
#define RUN_MICROSECONDS 20000
#define RUN_EVENTS 2048

/* After a rejection, calls get subtransactions until this many events have had none. */
#define CAREFUL_EVENTS 2048

/* Delays double from a millisecond, up to this power of two. */
#define MAX_BACKOFF 10

/* How often we look again while other workers have all the lanes with work: they may die. */
#define POLL_MICROSECONDS 100000

/* What one run passes on to the next of its kind */
typedef struct Pace
{
	bool keyed;
	int limit; /* of events */
	int careful_events;
	int retries;
	TimestampTz not_before;
} Pace;

static Pace ordered_pace = {.keyed = false, .limit = RUN_EVENTS};
static Pace lane_pace = {.keyed = true, .limit = RUN_EVENTS};
static MemoryContext run_context;

/* An outside event whose workflow ran away, and is to be rejected */
static struct
{
	int64 trigger;
	int64 event;
	int sqlerrcode;
	char message[PROGRESS_TEXT_SIZE];
} verdict;

void
pace_init(void)
{
	int number = this_worker.slot->number;

	run_context = AllocSetContextCreate(TopMemoryContext, "stream run", ALLOCSET_DEFAULT_SIZES);
	quarantine_start(psprintf("triggers_%d", number));
	watch_init();
	chain_init();

	/* The last process in our slot may have died with a claim. */
	lanes_release();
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
make_calls(const Pace *pace, Run *run)
{
	TimestampTz deadline;

	run_choose(run);
	deadline = GetCurrentTimestamp() + RUN_MICROSECONDS;
	watch_begin(run);
	run_open(run);
	while (run_next_event(run) && run->done < pace->limit && GetCurrentTimestamp() < deadline)
		;
	watch_end();
	run_close(run);

	/* If a crash loses a lane's passing over of other lanes' events, it only does that again. */
	if (run->keyed && run->done == 0)
		transaction_skip_flush();
}

static void
run_and_commit(Pace *pace, Run *run)
{
	ListCell *cell;

	if (!transaction_begin())
	{
		run->exhausted = true;
		return;
	}
	MemoryContextSwitchTo(run->context);
	if (ready_is_set() && tables_up_to_date())
		make_calls(pace, run);
	else
		run->exhausted = true;
	transaction_commit();

	foreach(cell, run->triggers)
		if (((ContinuousTrigger *) lfirst(cell))->moved)
			quarantine_acquit(((ContinuousTrigger *) lfirst(cell))->entry.id);
	pace->careful_events =
		run->rejected > 0 ? CAREFUL_EVENTS : Max(pace->careful_events - run->done, 0);
	pace->limit = Min(2 * pace->limit, RUN_EVENTS);
	pace->retries = 0;
}

/*
 * Record what keeps a trigger from its next call: an error, which "stops" it or else is
 * retried, or an "awaited" trigger that is not running.
 */
static void
record_obstacle(const ContinuousTrigger *of_run, const char *message, bool stops, int64 awaited)
{
	ContinuousTrigger trigger = {0};
	const TriggerEntry *entry;

	if (of_run == NULL || !transaction_begin())
		return;
	if ((entry = triggers_find_id(of_run->entry.id, GetActiveSnapshot())) != NULL)
		trigger.entry = *entry;
	if (entry != NULL && trigger_lock(&trigger))
	{
		TriggerProgress *progress = &trigger.entry.progress;

		*progress = entry->lanes[of_run->entry.progress.lane];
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
	REMEDY_REPEAT,	/* it gave way to a command, whose lock the next run waits for */
	REMEDY_AWAIT,	/* the workflow needs a trigger that is not running */
	REMEDY_REJECT,	/* the workflow as a whole */
	REMEDY_RETRY,
	REMEDY_STOP
} Remedy;

static Remedy
choose_remedy(const Run *run, const ErrorData *error, bool gave_way)
{
	const ContinuousTrigger *culprit = run->running;

	if (gave_way)
		return REMEDY_REPEAT;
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

/* The run has been rolled back.  We keep its lane, if any, for as long as the remedy takes. */
static void
apply_remedy(Remedy remedy, Pace *pace, const Run *run, const ErrorData *error)
{
	const ContinuousTrigger *culprit = run->running;

	switch (remedy)
	{
		case REMEDY_CARE:
			pace->careful_events = CAREFUL_EVENTS;
			break;
		case REMEDY_SHORTEN:
			pace->limit = run->done;
			break;
		case REMEDY_REPEAT:
			break;
		case REMEDY_AWAIT:
			record_obstacle(run->origin.trigger, NULL, false, culprit->entry.id);
			break;
		case REMEDY_REJECT:
			verdict.trigger = culprit->entry.id;
			verdict.event = run->origin.event;
			verdict.sqlerrcode = error->sqlerrcode;
			progress_set_text(verdict.message, error->message);
			break;
		case REMEDY_STOP:
			record_obstacle(culprit, error->message, true, 0);
			quarantine_release(culprit->entry.id);
			break;
		case REMEDY_RETRY:
			record_obstacle(culprit, error->message, false, 0);
			pace->limit = 1;
			pace->retries = Min(pace->retries + 1, MAX_BACKOFF);
			pace->not_before = GetCurrentTimestamp() + (INT64CONST(1000) << pace->retries);
			break;
	}
}

/* Make a run, and return whether it has committed. */
static bool
try_run(Pace *pace, Run *run)
{
	ErrorData *volatile error = NULL;
	volatile Remedy remedy = REMEDY_RETRY;

	PG_TRY();
	{
		run_and_commit(pace, run);
	}
	PG_CATCH();
	{
		bool gave_way;

		HOLD_INTERRUPTS();
		gave_way = watch_end();
		MemoryContextSwitchTo(run->context);
		error = CopyErrorData();
		remedy = choose_remedy(run, error, gave_way);
		if (remedy == REMEDY_RETRY || remedy == REMEDY_STOP)
			EmitErrorReport();
		FlushErrorState();
		chain_end();
		AbortOutOfAnyTransaction();
		quarantine_watch(0);
		MemoryContextSwitchTo(run->context);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	if (error != NULL)
		apply_remedy(remedy, pace, run, error);
	return error == NULL;
}

/* When to go on after a run that has committed */
static TimestampTz
next_run(const Run *run)
{
	if (run->claimed || !run->exhausted)
		return TIME_MIN;
	return run->oldest != TIME_MAX ? GetCurrentTimestamp() + POLL_MICROSECONDS : TIME_MAX;
}

static PaceResult
keep_pace(Pace *pace, TimestampTz horizon)
{
	PaceResult result = {true, true, pace->not_before, TIME_MIN};
	MemoryContext caller;
	bool committed;
	Run *run;

	if (GetCurrentTimestamp() < pace->not_before)
		return result;
	caller = MemoryContextSwitchTo(run_context);
	run = palloc(sizeof(Run));
	*run = (Run){.horizon = horizon,
				 .keyed = pace->keyed,
				 .context = run_context,
				 .careful = pace->careful_events > 0,
				 .oldest = TIME_MAX};
	pace->not_before = TIME_MIN;
	if ((committed = try_run(pace, run)))
		result = (PaceResult){run->has_triggers, run->has_keyed, next_run(run), run->oldest};
	else
		result.next = pace->not_before;
	lag_publish(false);
	if (run->keyed && committed)
		lanes_release();
	MemoryContextSwitchTo(caller);
	MemoryContextReset(run_context);
	return result;
}

/* Make one transaction of calls of the triggers without PARTITION BY, up to the horizon. */
PaceResult
pace_run(TimestampTz horizon)
{
	return keep_pace(&ordered_pace, horizon);
}

/* Do the same for one lane that no other worker has. */
PaceResult
pace_run_lane(TimestampTz horizon)
{
	return keep_pace(&lane_pace, horizon);
}
