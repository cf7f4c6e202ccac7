/*
 * blockers.c
 *	  Telling the workers in long steps that a command is waiting for their locks.
 *
 * Such a worker may be inside a user's function, where only a signal handler of ours runs, and that
 * cannot read the lock table.  So the handler wakes the launcher, which looks for it.  See
 * scheduler/watchdog.c.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"

#include "worker/worker.h"

static bool
has_long_step(void)
{
	bool found = false;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots; i++)
		found |= wakeup_control->slots[i].pid != 0 && wakeup_control->slots[i].in_long_step;
	LWLockRelease(wakeup_control->lock);
	return found;
}

/*
 * Is a process waiting to lock a relation or another object?  One that waits for a row does not
 * stop a step.  We read without a lock, which is safe since a LOCK stays in shared memory; a wrong
 * answer lasts until the next look.
 */
static bool
waits_for_object(const volatile PGPROC *process)
{
	const volatile LOCK *lock = process->waitLock;

	return lock != NULL &&
		   (lock->tag.locktag_type == LOCKTAG_RELATION || lock->tag.locktag_type == LOCKTAG_OBJECT);
}

/* The process ids of all that block such a process */
static List *
find_blockers(void)
{
	List *blockers = NIL;

	for (int i = 0; i < MaxBackends; i++)
	{
		const PGPROC *process = &ProcGlobal->allProcs[i];
		ArrayType *pids;

		if (!waits_for_object(process))
			continue;
		pids =
			DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(process->pid)));
		for (int j = 0; j < ArrayGetNItems(ARR_NDIM(pids), ARR_DIMS(pids)); j++)
			blockers = lappend_int(blockers, ((const int32 *) ARR_DATA_PTR(pids))[j]);
	}
	return blockers;
}

/* Set DatabaseSlot.blocks_command for each worker that is in a long step. */
void
blockers_notify(void)
{
	List *blockers;

	if (!has_long_step())
		return;
	blockers = find_blockers();
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		slot->blocks_command = slot->in_long_step && list_member_int(blockers, slot->pid);
	}
	LWLockRelease(wakeup_control->lock);
}
