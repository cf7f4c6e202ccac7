/*
 * wakeup.c
 *	  Telling a database's worker, or the launcher, that there is work.
 *
 * Nothing here is durable or needs to be: after a restart the launcher visits
 * every database.  A request is made once the transaction's rows are visible,
 * and a worker reads the request counter before it takes its snapshot, so no
 * commit goes unnoticed.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "timeline.h"
#include "wakeup/apart.h"
#include "wakeup/wakeup.h"

#define LOCK_TRANCHE "stream workers"

/* Whoever has found no process free asks again within this time. */
#define SHORTAGE_MICROSECONDS (15 * USECS_PER_SEC)

WakeupControl *wakeup_control;
ThisWorker this_worker = {.number = -1, .due_after_exit = TIME_MIN};

static int pending_reasons;
static int committed_reasons;
static DatabaseSlot *held_slots[8 * NUM_WORKER_ROLES];
static int nheld;

void
wakeup_request_shmem(void)
{
	RequestAddinShmemSpace(sizeof(WakeupControl));
	RequestNamedLWLockTranche(LOCK_TRANCHE, 1);
	apart_request_shmem();
}

void
wakeup_attach_shmem(void)
{
	bool found;

	apart_attach_shmem();
	wakeup_control = ShmemInitStruct("stream workers", sizeof(WakeupControl), &found);
	if (found)
		return;
	memset(wakeup_control, 0, sizeof(WakeupControl));
	wakeup_control->lock = &GetNamedLWLockTranche(LOCK_TRANCHE)->lock;
	for (int i = 0; i < WAKEUP_SLOTS; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		pg_atomic_init_u64(&slot->requests, 0);
		pg_atomic_init_u64(&slot->served, 0);
		pg_atomic_init_u64(&slot->rounds, 0);
		pg_atomic_init_u64(&slot->echoes, 0);
		pg_atomic_init_u64(&slot->caused, 0);
		pg_atomic_init_u64(&slot->relayed, 0);
		pg_atomic_init_u64(&slot->moves, 0);
		pg_atomic_init_u32(&slot->news, 0);
		pg_atomic_init_u32(&slot->reasons, 0);
		pg_atomic_init_u32(&slot->resting, 0);
		ConditionVariableInit(&slot->progress);
	}
}

/*
 * Return the slot of a worker, or NULL.  If "create" finds no room, the launcher is left to
 * find the database by itself.
 */
static DatabaseSlot *
find_slot(Oid database, WorkerRole role, int number, bool create)
{
	DatabaseSlot *vacant = NULL;

	Assert(create ? LWLockHeldByMeInMode(wakeup_control->lock, LW_EXCLUSIVE)
				  : LWLockHeldByMe(wakeup_control->lock));
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (slot->database == database && slot->role == role && slot->number == number)
			return slot;
		if (vacant == NULL && !OidIsValid(slot->database))
			vacant = slot;
	}
	if (!create)
		return NULL;
	if (vacant == NULL && wakeup_control->nslots == WAKEUP_SLOTS)
	{
		wakeup_control->rescan = true;
		return NULL;
	}
	if (vacant == NULL)
		vacant = &wakeup_control->slots[wakeup_control->nslots++];
	vacant->database = database;
	vacant->role = role;
	vacant->number = number;
	pg_atomic_write_u32(&vacant->news, 0);
	vacant->horizon = vacant->denied_until = vacant->sides_denied_until = TIME_MIN;
	vacant->starved = false;
	vacant->due = TIME_MAX;
	return vacant;
}

/* The slot of a role's worker 0 */
DatabaseSlot *
wakeup_find_slot(Oid database, WorkerRole role, bool create)
{
	return find_slot(database, role, 0, create);
}

DatabaseSlot *
wakeup_find_worker(Oid database, int number, bool create)
{
	return find_slot(database, WORKER_VIEWS, number, create);
}

DatabaseSlot *
wakeup_find_trigger_worker(Oid database, int number, bool create)
{
	return find_slot(database, WORKER_TRIGGERS, number, create);
}

/* Must the slot's worker keep away, for a command that needs the database to itself? */
bool
wakeup_is_held(const DatabaseSlot *slot)
{
	const DatabaseSlot *first = wakeup_find_slot(slot->database, slot->role, false);

	return first != NULL && first->holds > 0;
}

void
wakeup_launcher(void)
{
	Assert(LWLockHeldByMe(wakeup_control->lock));
	if (wakeup_control->launcher != NULL)
		SetLatch(wakeup_control->launcher);
}

/* Ask for a round of work, and return the value that "served" will reach when it is done. */
uint64
wakeup_request(DatabaseSlot *slot, bool urgent)
{
	uint64 ticket = pg_atomic_add_fetch_u64(&slot->requests, 1);

	Assert(LWLockHeldByMe(wakeup_control->lock));
	if (urgent)
		pg_atomic_write_u32(&slot->resting, 0);
	if (slot->latch == NULL)
		wakeup_launcher();
	else if (pg_atomic_read_u32(&slot->resting) == 0)
		SetLatch(slot->latch);
	return ticket;
}

/* Request a round of worker 0, and of each further worker that runs. */
static void
announce(int reasons, bool urgent)
{
	DatabaseSlot *slot;

	this_worker.requests++;
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	slot = wakeup_find_slot(MyDatabaseId, WORKER_VIEWS, false);
	if (slot == NULL || (reasons & WAKEUP_DATABASES))
	{
		LWLockRelease(wakeup_control->lock);
		LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
		slot = wakeup_find_slot(MyDatabaseId, WORKER_VIEWS, true);
		wakeup_control->rescan |= (reasons & WAKEUP_DATABASES) != 0;
		wakeup_launcher();
	}
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *worker = &wakeup_control->slots[i];

		if (worker->database != MyDatabaseId || worker->role != WORKER_VIEWS ||
			(worker->number > 0 && worker->pid == 0))
			continue;
		if (reasons != WAKEUP_EVENTS)
			pg_atomic_fetch_or_u32(&worker->reasons, reasons);
		wakeup_request(worker, urgent);
	}
	if (slot != NULL && this_worker.number >= 0)
		pg_atomic_add_fetch_u64(&slot->relayed, 1);
	if (slot != NULL && this_worker.calls_triggers)
	{
		pg_atomic_add_fetch_u64(&slot->echoes, 1);
		pg_atomic_add_fetch_u64(&slot->caused, (reasons & WAKEUP_EVENTS) != 0);
	}
	LWLockRelease(wakeup_control->lock);
}

/* Ask for a cut without delay. */
void
wakeup_hurry(void)
{
	announce(WAKEUP_EVENTS, true);
}

/* Let triggers take all that arrived by a time.  Their worker is started only if "needed". */
void
wakeup_triggers(TimestampTz horizon, bool needed)
{
	DatabaseSlot *slot;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_slot(MyDatabaseId, WORKER_TRIGGERS, needed)) != NULL)
	{
		slot->horizon = horizon;
		wakeup_request(slot, true);
	}
	LWLockRelease(wakeup_control->lock);
}

/* Has a reason other than WAKEUP_EVENTS been announced to this worker since it last asked? */
bool
wakeup_take_reason(int reason)
{
	Assert(this_worker.number >= 0 && reason != WAKEUP_EVENTS);
	return (pg_atomic_fetch_and_u32(&this_worker.slot->reasons, ~(uint32) reason) & reason) != 0;
}

/* Announce WAKEUP_ reasons to the database's workers, if and when our transaction commits. */
void
wakeup_at_commit(int reasons)
{
	pending_reasons |= reasons;
}

/*
 * Stop a database's workers, and keep them stopped until our transaction ends.
 * The commands that need this wait for other processes to leave by themselves.
 */
void
wakeup_hold_database(Oid database)
{
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	for (WorkerRole role = 0; role < NUM_WORKER_ROLES; role++)
	{
		DatabaseSlot *slot = wakeup_find_slot(database, role, true);

		if (slot == NULL)
			continue;

		/* If held_slots is full, only the command's lock on the database keeps workers out. */
		if (nheld < (int) lengthof(held_slots))
		{
			held_slots[nheld++] = slot;
			slot->holds++;
		}
	}
	for (int i = 0; i < wakeup_control->nslots; i++)
		if (wakeup_control->slots[i].database == database && wakeup_control->slots[i].pid != 0)
			kill(wakeup_control->slots[i].pid, SIGTERM);
	LWLockRelease(wakeup_control->lock);
}

/* Is this database waiting for a background worker slot? */
bool
wakeup_is_starved(void)
{
	DatabaseSlot *slot;
	bool starved;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	slot = wakeup_find_slot(MyDatabaseId, WORKER_VIEWS, false);
	starved = slot != NULL && slot->starved;
	LWLockRelease(wakeup_control->lock);
	return starved;
}

void
wakeup_note_shortage(void)
{
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	wakeup_control->short_at = GetCurrentTimestamp();
	LWLockRelease(wakeup_control->lock);
}

/* Has any database lately wanted a process in vain?  It has a better right to one than helpers. */
bool
wakeup_is_short_of_processes(void)
{
	TimestampTz since;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	since = wakeup_control->short_at;
	LWLockRelease(wakeup_control->lock);
	return GetCurrentTimestamp() < since + SHORTAGE_MICROSECONDS;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;

	if (event == XACT_EVENT_COMMIT)
		committed_reasons = pending_reasons;
	pending_reasons = 0;

	if (nheld > 0)
	{
		LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
		while (nheld > 0)
			held_slots[--nheld]->holds--;
		wakeup_launcher();
		LWLockRelease(wakeup_control->lock);
	}
}

/*
 * A transaction sends its invalidation messages after XACT_EVENT_COMMIT.  A worker that was woken
 * before them could find nothing changed in its caches, and go back to sleep.
 */
static void
after_invalidations(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	int reasons = committed_reasons;

	if (phase != RESOURCE_RELEASE_LOCKS || reasons == 0)
		return;
	committed_reasons = 0;
	announce(reasons, false);
}

void
wakeup_init(void)
{
	RegisterXactCallback(at_transaction_end, NULL);
	apart_init();
	RegisterResourceReleaseCallback(after_invalidations, NULL);
}
