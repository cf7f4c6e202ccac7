/*
 * process.c
 *	  The life of a database's background worker, of either role.
 *
 * It works whenever it is asked to or something falls due, and otherwise
 * sleeps.  It exits if it is asked to make way for another.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "timeline.h"
#include "view/quarantine.h"
#include "wakeup/lane.h"
#include "worker/worker.h"

/* A busy worker keeps its turn for this long, since loading views has a cost. */
#define TURN_MICROSECONDS (2 * USECS_PER_SEC)

static DatabaseSlot *slot;
static TimestampTz turn_ends;
static volatile sig_atomic_t shutting_down;	  /* by the postmaster's order */
static TimestampTz due_after_exit = TIME_MIN; /* at once, unless we exit by choice */

static void
on_terminate(int signal_number, siginfo_t *info, void *context)
{
	shutting_down |= info->si_pid == PostmasterPid;
	die(signal_number);
}

void
worker_setup_signals(void)
{
	struct sigaction terminate = {.sa_sigaction = on_terminate,
								  .sa_flags = SA_SIGINFO | SA_RESTART};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	sigaction(SIGTERM, &terminate, NULL);
	BackgroundWorkerUnblockSignals();
}

/* Sleep until a time or until the latch is set, and then see to signals. */
void
worker_sleep(TimestampTz until)
{
	TimestampTz now = GetCurrentTimestamp();

	if (until > now)
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (until != TIME_MAX ? WL_TIMEOUT : 0),
						 until != TIME_MAX ? (long) Min((until - now + 999) / 1000, INT_MAX) : -1,
						 PG_WAIT_EXTENSION);
	else if (!PostmasterIsAlive())
		proc_exit(1);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (catchupInterruptPending)
		ProcessCatchupInterrupt();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

static void
detach(int code, Datum argument)
{
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	/* No view or trigger is to blame for these. */
	if (wakeup_is_held(slot) || shutting_down || !PostmasterIsAlive())
		quarantine_watch(0);
	slot->pid = 0;
	slot->latch = NULL;
	slot->yield = false;
	slot->due = due_after_exit;
	pg_atomic_write_u32(&slot->resting, 0);
	if (slot->role == WORKER_VIEWS)
		lane_close(slot);
	wakeup_launcher();
	LWLockRelease(wakeup_control->lock);
}

static bool
attach(Oid database, WorkerRole role)
{
	bool vacant;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	slot = role == WORKER_VIEWS ? wakeup_find_lane(database, lane_own, false)
								: wakeup_find_slot(database, role, false);
	if ((vacant = slot != NULL && slot->pid == 0 && !wakeup_is_held(slot)))
	{
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		on_shmem_exit(detach, (Datum) 0);
	}
	LWLockRelease(wakeup_control->lock);
	return vacant;
}

void
worker_mark_served(uint64 ticket)
{
	pg_atomic_write_u64(&slot->served, ticket);
	ConditionVariableBroadcast(&slot->progress);
}

static bool
has_new_requests(uint64 ticket)
{
	return pg_atomic_read_u64(&slot->requests) != ticket;
}

/* Wait for a later request, or a time.  Returns false if the worker should make way instead. */
bool
worker_wait(uint64 ticket, TimestampTz next)
{
	worker_sleep(TIME_MIN);
	while (!has_new_requests(ticket) && GetCurrentTimestamp() < next)
	{
		/* Autovacuum goes by these statistics, which are sent only so often. */
		long unsent = pgstat_report_stat(false);

		if (slot->yield)
			return false;
		pgstat_report_activity(STATE_IDLE, NULL);
		worker_sleep(unsent > 0 ? Min(next, GetCurrentTimestamp() + unsent * 1000) : next);
	}
	pgstat_report_stat(false);
	return !slot->yield || GetCurrentTimestamp() < turn_ends;
}

/* Take our slot and connect, or else exit. */
DatabaseSlot *
worker_start(Oid database, WorkerRole role)
{
	List *of_server = settings_of_server();

	worker_setup_signals();
	if (role == WORKER_VIEWS)
		memcpy(&lane_own, MyBgworkerEntry->bgw_extra, sizeof(lane_own));
	if (!attach(database, role))
		proc_exit(0);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	settings_settle(of_server);

	wakeup_in_trigger_worker = role == WORKER_TRIGGERS;
	turn_ends = GetCurrentTimestamp() + TURN_MICROSECONDS;
	return slot;
}

/* Leave by choice, saying when a worker is next needed. */
void
worker_exit(TimestampTz due)
{
	due_after_exit = due;
	proc_exit(0);
}
