/*
 * lanes.c
 *	  What one database's trigger workers know of each other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "timeline.h"
#include "wakeup/lanes.h"

/* The launcher may have no process to give, so it is asked only this often. */
#define LAUNCH_MICROSECONDS 250000

static bool
is_member(const DatabaseSlot *slot)
{
	return slot->database == MyDatabaseId && slot->role == WORKER_TRIGGERS && slot->pid != 0;
}

/* The last arrival that triggers may take */
TimestampTz
lanes_horizon(void)
{
	const DatabaseSlot *first;
	TimestampTz horizon;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	first = wakeup_find_trigger_worker(MyDatabaseId, 0, false);
	horizon = first != NULL ? first->horizon : TIME_MIN;
	LWLockRelease(wakeup_control->lock);
	return horizon;
}

static bool
overlap(LaneWork a, LaneWork b)
{
	return a.trigger == b.trigger &&
		   (a.lane == b.lane || a.lane == ALL_LANES || b.lane == ALL_LANES);
}

/* Claim a lane in place of any that we have.  Returns false if another worker has it. */
bool
lanes_claim(LaneWork work)
{
	bool vacant = true;

	Assert(this_worker.calls_triggers && work.trigger != 0);
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	for (int i = 0; i < wakeup_control->nslots && vacant; i++)
	{
		const DatabaseSlot *slot = &wakeup_control->slots[i];

		vacant = slot == this_worker.slot || !is_member(slot) || !overlap(slot->claim, work);
	}
	if (vacant)
		this_worker.slot->claim = work;
	LWLockRelease(wakeup_control->lock);
	return vacant;
}

/* Give up our claim, if we have one.  Worker 0 may be waiting for that, to answer stream.sync. */
void
lanes_release(void)
{
	DatabaseSlot *first;

	if (this_worker.slot->claim.trigger == 0)
		return;
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	this_worker.slot->claim.trigger = 0;
	first = wakeup_find_trigger_worker(MyDatabaseId, 0, false);
	if (first != NULL && first != this_worker.slot)
		wakeup_request(first, true);
	LWLockRelease(wakeup_control->lock);
}

/* The least "since" of the other workers' claims, or TIME_MAX */
TimestampTz
lanes_oldest_claim(void)
{
	TimestampTz oldest = TIME_MAX;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		const DatabaseSlot *slot = &wakeup_control->slots[i];

		if (slot != this_worker.slot && is_member(slot) && slot->claim.trigger != 0)
			oldest = Min(oldest, slot->claim.since);
	}
	LWLockRelease(wakeup_control->lock);
	return oldest;
}

/* Have so many further workers look for lanes, counting those that have one already. */
void
lanes_summon(int wanted)
{
	static TimestampTz next_launch;
	TimestampTz now = GetCurrentTimestamp();
	bool may_launch = now >= next_launch;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	for (int number = 1; number <= Min(wanted, setting_max_parallel_workers); number++)
	{
		DatabaseSlot *slot = wakeup_find_trigger_worker(MyDatabaseId, number, may_launch);

		if (slot == NULL || (slot->pid == 0 ? !may_launch : slot->claim.trigger != 0))
			continue;
		if (slot->pid == 0)
			next_launch = now + LAUNCH_MICROSECONDS;
		wakeup_request(slot, true);
	}
	LWLockRelease(wakeup_control->lock);
}

/* A worker that waits for a lock, or 0.  Only worker 0 and those with a trigger's lanes count. */
pid_t
lanes_find_blocked(int64 trigger)
{
	pid_t blocked = 0;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots && blocked == 0; i++)
	{
		const DatabaseSlot *slot = &wakeup_control->slots[i];
		const PGPROC *process;

		if (is_member(slot) && (slot->number == 0 || slot->claim.trigger == trigger) &&
			(process = BackendPidGetProc(slot->pid)) != NULL && process->waitLock != NULL)
			blocked = slot->pid;
	}
	LWLockRelease(wakeup_control->lock);
	return blocked;
}
