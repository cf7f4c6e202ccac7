/*
 * process.c
 *	  The life of a database's background worker, of either role.
 *
 * It works whenever it is asked to or something falls due, and otherwise
 * sleeps.  It exits if it is asked to make way for another.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif
#include <signal.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "state/cache.h"
#include "timeline.h"
#include "view/quarantine.h"
#include "wakeup/peers.h"
#include "worker/worker.h"

/* A busy worker stays for this long before it makes way, since loading views has a cost. */
#define STAY_MICROSECONDS (2 * USECS_PER_SEC)

static void
on_terminate(int signal_number, siginfo_t *info, void *context)
{
	this_worker.shutting_down |= info->si_pid == PostmasterPid;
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

		/* stream.state_memory may be less, and no step may come to notice that. */
		cache_leave();
		cache_make_room();
#ifdef __GLIBC__
		/* By itself, malloc gives back only what lies above its last block that is in use. */
		malloc_trim(0);
#endif
	}
}

static void
detach(int code, Datum argument)
{
	DatabaseSlot *slot = this_worker.slot;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);

	/* No view or trigger is to blame for an exit that the server or a command has ordered. */
	if (wakeup_is_held(slot) || this_worker.shutting_down || !PostmasterIsAlive())
		quarantine_watch(0);
	slot->pid = 0;
	slot->latch = NULL;
	slot->yield = false;
	slot->due = this_worker.due_after_exit;
	pg_atomic_write_u32(&slot->resting, 0);
	if (slot->role == WORKER_VIEWS)
		peers_note_absence(slot->database, slot, ABSENCE_EXITED);
	wakeup_launcher();
	LWLockRelease(wakeup_control->lock);
}

static bool
attach(Oid database, WorkerRole role, int number)
{
	DatabaseSlot *slot;
	bool vacant;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	slot = role == WORKER_VIEWS ? wakeup_find_worker(database, number, false)
								: wakeup_find_trigger_worker(database, number, false);
	if ((vacant = slot != NULL && slot->pid == 0 && !wakeup_is_held(slot)))
	{
		this_worker.slot = slot;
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
	pg_atomic_write_u64(&this_worker.slot->served, ticket);
	ConditionVariableBroadcast(&this_worker.slot->progress);
}

static bool
has_new_requests(uint64 ticket)
{
	return pg_atomic_read_u64(&this_worker.slot->requests) != ticket;
}

/* Wait for a later request, or a time.  Returns false if the worker should make way instead. */
bool
worker_wait(uint64 ticket, TimestampTz next)
{
	pg_atomic_add_fetch_u64(&this_worker.slot->rounds, 1);
	worker_sleep(TIME_MIN);
	while (!has_new_requests(ticket) && GetCurrentTimestamp() < next)
	{
		/* Autovacuum goes by these statistics, which are sent only so often. */
		long unsent = pgstat_report_stat(false);

		if (this_worker.slot->yield)
			return false;
		pgstat_report_activity(STATE_IDLE, NULL);
		worker_sleep(unsent > 0 ? Min(next, GetCurrentTimestamp() + unsent * 1000) : next);
	}
	pgstat_report_stat(false);
	return !this_worker.slot->yield || GetCurrentTimestamp() < this_worker.stays_until;
}

/* Take our slot and connect, or else exit. */
void
worker_start(Oid database, WorkerRole role)
{
	List *of_server = settings_of_server();
	int number;

	worker_setup_signals();
	memcpy(&number, MyBgworkerEntry->bgw_extra, sizeof(number));
	if (role == WORKER_VIEWS)
		this_worker.number = number;
	if (!attach(database, role, number))
		proc_exit(0);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	settings_settle(of_server);

	this_worker.calls_triggers = role == WORKER_TRIGGERS;
	this_worker.stays_until = GetCurrentTimestamp() + STAY_MICROSECONDS;
}

/* Leave by choice, saying when a worker is next needed. */
void
worker_exit(TimestampTz due)
{
	this_worker.due_after_exit = due;
	proc_exit(0);
}
