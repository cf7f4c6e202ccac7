/*
 * worker.c
 *	  The background worker of one database.
 *
 * It runs a round whenever a commit asks for one or something falls due, and
 * otherwise sleeps.  It exits if the database has no streams, or if it is
 * asked to make way for another's.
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

#include "pipeline/quarantine.h"
#include "pipeline/round.h"
#include "timeline.h"
#include "wakeup/wakeup.h"
#include "worker/worker.h"

/*
 * When commits come faster than rounds, let them gather for this long, so that
 * producers have the processors and the WAL.  stream.sync cuts the rest short.
 */
#define REST_MICROSECONDS 10000

/* A busy worker keeps its turn for this long, since loading views has a cost. */
#define TURN_MICROSECONDS (2 * USECS_PER_SEC)

/* A request, and what must have happened before it counts as served */
typedef struct Request
{
	bool open;
	uint64 ticket;
	TimestampTz head;
	int generations; /* of events caused by our own triggers that were awaited */
} Request;

static DatabaseSlot *slot;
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
	/* No view is to blame for these. */
	if (slot->holds > 0 || shutting_down || !PostmasterIsAlive())
		quarantine_watch(0);
	slot->pid = 0;
	slot->latch = NULL;
	slot->yield = false;
	slot->due = due_after_exit;
	pg_atomic_write_u32(&slot->resting, 0);
	wakeup_launcher();
	LWLockRelease(wakeup_control->lock);
}

static bool
attach(Oid database)
{
	bool vacant;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	slot = wakeup_find_slot(database, false);
	if ((vacant = slot != NULL && slot->pid == 0 && slot->holds == 0))
	{
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		on_shmem_exit(detach, (Datum) 0);
	}
	LWLockRelease(wakeup_control->lock);
	return vacant;
}

static void
mark_served(uint64 ticket)
{
	pg_atomic_write_u64(&slot->served, ticket);
	ConditionVariableBroadcast(&slot->progress);
}

/*
 * Requests are served oldest first, so that a backlog that never clears does
 * not keep them all waiting.  Events that a view's triggers sent are waited for
 * as well; without a cycle they can pass through each view only once.
 */
static void
serve(Request *request, uint64 ticket, const RoundResult *round, bool caused_more)
{
	if (!caused_more && round->complete == round->head)
	{
		request->open = false;
		mark_served(ticket);
	}
	else if (!request->open)
		*request = (Request){.open = true, .ticket = ticket, .head = round->head};
	else if (round->complete >= request->head && request->generations++ < round->nviews)
		request->head = round->head + 1;
	else if (round->complete >= request->head)
	{
		request->open = false;
		mark_served(request->ticket);
	}
}

static bool
has_new_requests(uint64 ticket)
{
	return pg_atomic_read_u64(&slot->requests) != ticket;
}

static void
rest(void)
{
	TimestampTz until = GetCurrentTimestamp() + REST_MICROSECONDS;

	pg_atomic_exchange_u32(&slot->resting, slot->waiters == 0);
	while (slot->waiters == 0 && pg_atomic_read_u32(&slot->resting) != 0 &&
		   GetCurrentTimestamp() < until)
		worker_sleep(until);
	pg_atomic_exchange_u32(&slot->resting, 0);
}

/* Returns false if the worker should make way instead. */
static bool
wait_for_work(uint64 ticket, TimestampTz next, TimestampTz turn_ends)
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

static void
work(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream round", ALLOCSET_DEFAULT_SIZES);
	TimestampTz turn_ends = GetCurrentTimestamp() + TURN_MICROSECONDS;
	Request request = {0};
	RoundResult round;
	uint64 ticket;

	do
	{
		uint64 own_requests = wakeup_own_requests;

		ticket = pg_atomic_read_u64(&slot->requests);
		pg_memory_barrier();
		pgstat_report_activity(STATE_RUNNING, "running continuous views");

		MemoryContextSwitchTo(context);
		round = round_run();
		MemoryContextReset(context);
		serve(&request, ticket, &round, wakeup_own_requests != own_requests);

		if (round.transactions > 1 && round.complete == round.head)
			rest();
	} while (round.has_streams && wait_for_work(ticket, round.next, turn_ends));
	due_after_exit = round.next;
}

void
stream_worker_main(Datum argument)
{
	Oid database = DatumGetObjectId(argument);

	worker_setup_signals();
	if (!attach(database))
		proc_exit(0);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);

	/* The database's owner can set defaults, which we must not run under. */
	SetConfigOption("search_path", "pg_catalog", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
	if (GetConfigOption("transaction_timeout", true, false) != NULL)
		SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);

	round_init();
	work();
	proc_exit(0);
}
