/*
 * holdup.c
 *	  What keeps a database's workers from running, or from committing.
 *
 * A worker records what holds up a view, but cannot record these causes, so they are read from
 * shared memory.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "monitor/holdup.h"
#include "monitor/status.h"
#include "wakeup/wakeup.h"

/* Words that complete "waiting for", which are true of a view that has work; or NULL */
const char *
holdup_of_workers(void)
{
	List *pids = NIL;
	bool others_run = false;
	bool is_held = false;
	ListCell *cell;

	if (RecoveryInProgress())
		return NULL;
	if (wakeup_is_starved())
		return STATUS_STARVED;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		const DatabaseSlot *slot = &wakeup_control->slots[i];

		if (slot->role != WORKER_VIEWS)
			continue;
		if (slot->database != MyDatabaseId)
			others_run |= slot->pid != 0;
		else if (slot->pid != 0)
			pids = lappend_int(pids, slot->pid);
		else
			is_held |= slot->holds > 0;
	}
	LWLockRelease(wakeup_control->lock);

	if (pids == NIL && is_held)
		return "a command that needs the database to itself";
	if (pids == NIL)
		return others_run ? "its database's turn at a worker (stream.max_workers, "
							"max_worker_processes)"
						  : "a worker to start";
	foreach(cell, pids)
	{
		const PGPROC *process = BackendPidGetProc(lfirst_int(cell));

		if (process != NULL && process->syncRepState == SYNC_REP_WAITING)
			return "a synchronous standby (synchronous_standby_names)";
	}
	return NULL;
}
