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

#include "timeline.h"
#include "wakeup/lane.h"

#define LOCK_TRANCHE "stream workers"

WakeupControl *wakeup_control;
uint64 wakeup_own_requests;
bool wakeup_in_trigger_worker;

static int pending_reasons;
static DatabaseSlot *held_slots[8 * NUM_WORKER_ROLES];
static int nheld;

void
wakeup_request_shmem(void)
{
	RequestAddinShmemSpace(sizeof(WakeupControl));
	RequestNamedLWLockTranche(LOCK_TRANCHE, 1);
}

void
wakeup_attach_shmem(void)
{
	bool found;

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
 * The caller holds the lock, exclusively if it may create.  Should the slots
 * run out, the launcher is left to find the database by itself.
 */
static DatabaseSlot *
find_slot(Oid database, WorkerRole role, int lane, bool create)
{
	DatabaseSlot *vacant = NULL;

	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (slot->database == database && slot->role == role && slot->lane == lane)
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
	vacant->lane = lane;
	pg_atomic_write_u32(&vacant->news, 0);
	vacant->horizon = vacant->denied_until = TIME_MIN;
	vacant->starved = false;
	vacant->due = TIME_MAX;
	return vacant;
}

DatabaseSlot *
wakeup_find_slot(Oid database, WorkerRole role, bool create)
{
	return find_slot(database, role, 0, create);
}

DatabaseSlot *
wakeup_find_lane(Oid database, int lane, bool create)
{
	return find_slot(database, WORKER_VIEWS, lane, create);
}

/* Must its worker keep away, for a command that needs the database?  The caller holds the lock. */
bool
wakeup_is_held(const DatabaseSlot *slot)
{
	const DatabaseSlot *first = wakeup_find_slot(slot->database, slot->role, false);

	return first != NULL && first->holds > 0;
}

/* The caller holds the lock. */
void
wakeup_launcher(void)
{
	if (wakeup_control->launcher != NULL)
		SetLatch(wakeup_control->launcher);
}

/*
 * Ask for a round of work, and return the value that "served" will reach when
 * it is done.  The caller holds the lock.
 */
uint64
wakeup_request(DatabaseSlot *slot, bool urgent)
{
	uint64 ticket = pg_atomic_add_fetch_u64(&slot->requests, 1);

	if (urgent)
		pg_atomic_write_u32(&slot->resting, 0);
	if (slot->latch == NULL)
		wakeup_launcher();
	else if (pg_atomic_read_u32(&slot->resting) == 0)
		SetLatch(slot->latch);
	return ticket;
}

static void
announce(int reasons, bool urgent)
{
	DatabaseSlot *slot;

	wakeup_own_requests++;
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
		DatabaseSlot *lane = &wakeup_control->slots[i];

		if (lane->database != MyDatabaseId || lane->role != WORKER_VIEWS ||
			(lane->lane > 0 && lane->pid == 0))
			continue;
		if (reasons != WAKEUP_EVENTS)
			pg_atomic_fetch_or_u32(&lane->reasons, reasons);
		wakeup_request(lane, urgent);
	}
	if (slot != NULL && lane_own >= 0)
		pg_atomic_add_fetch_u64(&slot->relayed, 1);
	if (slot != NULL && wakeup_in_trigger_worker)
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

/* Let triggers take all that arrived by a time.  Their worker is started only if it is needed. */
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

/* Has a reason other than WAKEUP_EVENTS been announced since the last call for it? */
bool
wakeup_take_reason(int reason)
{
	DatabaseSlot *slot;
	bool announced;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	slot = wakeup_find_lane(MyDatabaseId, lane_own, false);
	announced =
		slot != NULL && (pg_atomic_fetch_and_u32(&slot->reasons, ~(uint32) reason) & reason) != 0;
	LWLockRelease(wakeup_control->lock);
	return announced;
}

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

		/* Past that many, the command's own lock keeps a new worker out. */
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

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;

	if (event == XACT_EVENT_COMMIT && pending_reasons != 0)
		announce(pending_reasons, false);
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

void
wakeup_init(void)
{
	RegisterXactCallback(at_transaction_end, NULL);
}
