/*
 * watch.c
 *	  Interrupting a run that is in someone's way.
 *
 * A trigger's function may do anything, for any time, so this is done from a timer.  The handler
 * cannot take a lock.  It reads what other processes may be changing, which stays in shared memory,
 * and the worst that a wrong reading does is to have a run done again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"

#include "trigger/trigger.h"
#include "view/quarantine.h"

#define TICK_MILLISECONDS 5

/* Waiting commands are looked for less often, since that means looking at every process. */
#define COMMAND_TICKS 20

/* A function can catch a cancel.  After so many of them, the process exits instead. */
#define MAX_CANCELS 8

static TimeoutId timer;
static const Run *volatile watched;
static uint32 ticks;
static uint32 blocked_ticks;		  /* in a row, at which we were waiting for a lock */
static volatile sig_atomic_t cancels; /* for the sake of a command */

/* A cancel, unlike a lock timeout, is not caught by a function's EXCEPTION WHEN OTHERS. */
static void
cancel(void)
{
	InterruptPending = QueryCancelPending = true;
}

static const volatile LOCKTAG *
awaited_by(const volatile PGPROC *process)
{
	const LOCK *lock = process->waitLock;

	return lock != NULL ? &lock->tag : NULL;
}

/* Lanes that insert into one table often wait for its extension, but never for long. */
static bool
is_blocked(void)
{
	const volatile LOCKTAG *tag = awaited_by(MyProc);

	return tag != NULL && tag->locktag_type != LOCKTAG_RELATION_EXTEND &&
		   tag->locktag_type != LOCKTAG_PAGE;
}

/*
 * A run must not wait while it holds the locks of earlier calls.  Its first call may, but those of
 * two lanes can deadlock as a matter of course, and deadlock_timeout is too long to stall each
 * time.
 */
static void
check_own_wait(const Run *run)
{
	blocked_ticks = is_blocked() ? blocked_ticks + 1 : 0;
	if (blocked_ticks > 0 && run->done > 0)
		cancel();
	else if (run->keyed && blocked_ticks > 1 && (blocked_ticks & (blocked_ticks - 1)) == 0)
		CheckDeadLockAlert();
}

/* Is a process waiting to alter or drop one of the run's triggers, or its stream? */
static bool
holds_up(const Run *run, const volatile PGPROC *process)
{
	const volatile LOCKTAG *tag = awaited_by(process);
	LOCKMODE mode = process->waitLockMode;
	ListCell *cell;

	if (tag == NULL || tag->locktag_type != LOCKTAG_RELATION || tag->locktag_field1 != MyDatabaseId)
		return false;
	foreach(cell, run->triggers)
	{
		const ContinuousTrigger *trigger = lfirst(cell);

		if (OidIsValid(trigger->locked_stream) &&
			((tag->locktag_field2 == trigger->entry.definition && mode >= ShareRowExclusiveLock) ||
			 (tag->locktag_field2 == trigger->locked_stream && mode == AccessExclusiveLock)))
			return true;
	}
	return false;
}

static void
check_commands(const Run *run)
{
	bool wanted = false;

	for (int i = 0; i < MaxBackends && !wanted; i++)
		wanted = &ProcGlobal->allProcs[i] != MyProc && holds_up(run, &ProcGlobal->allProcs[i]);
	if (wanted && ++cancels <= MAX_CANCELS)
		cancel();
	else if (wanted)
	{
		/* This exit is no crash to be counted against the trigger. */
		quarantine_watch(0);
		InterruptPending = ProcDiePending = true;
	}
}

static void
on_tick(void)
{
	/* A worker that is terminated in a call exits with the timer running. */
	if (MyProc == NULL || watched == NULL)
		return;
	check_own_wait(watched);
	if (++ticks % COMMAND_TICKS == 0)
		check_commands(watched);
}

void
watch_init(void)
{
	timer = RegisterTimeout(USER_TIMEOUT, on_tick);
}

/* run->triggers must stay as it is until watch_end. */
void
watch_begin(const Run *run)
{
	Assert(watched == NULL && cancels == 0);
	ticks = blocked_ticks = 0;
	watched = run;
	enable_timeout_every(timer,
						 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MILLISECONDS),
						 TICK_MILLISECONDS);
}

/* Stop watching, if we are.  Returns whether the run was cancelled to let a command through. */
bool
watch_end(void)
{
	bool gave_way;

	disable_timeout(timer, false);
	gave_way = cancels > 0;
	watched = NULL;
	cancels = 0;
	QueryCancelPending = false;
	return gave_way;
}
