/*
 * waiters.c
 *	  The backends that wait for certain views, whichever workers run those.
 *
 * A worker calls waiters_wake() after each commit that may have moved or stopped a view.  A
 * backend enters the list before it looks or asks for a round, so no such commit goes unnoticed.
 * WakeupControl.lock guards all that is here.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "timeline.h"
#include "wakeup/waiters.h"
#include "wakeup/wakeup.h"

typedef struct Waiter
{
	dlist_node link;
	Oid database; /* InvalidOid unless the backend is in the list */
	Latch *latch;
	AwaitedCommit commit; /* its xid is 0 if there is none */
} Waiter;

typedef struct Waiters
{
	dlist_head list;
	Waiter backends[FLEXIBLE_ARRAY_MEMBER];
} Waiters;

static Waiters *waiters;
static Waiter *me;			   /* NULL unless we are in the list */
static DatabaseSlot *our_slot; /* worker 0's, which does not rest while it has waiters */

static Size
waiters_size(void)
{
	return add_size(offsetof(Waiters, backends), mul_size(MaxBackends, sizeof(Waiter)));
}

void
waiters_request_shmem(void)
{
	RequestAddinShmemSpace(waiters_size());
}

void
waiters_attach_shmem(void)
{
	bool found;

	waiters = ShmemInitStruct("stream waiters", waiters_size(), &found);
	if (found)
		return;
	memset(waiters, 0, waiters_size());
	dlist_init(&waiters->list);
}

static void
leave_at_exit(int code, Datum argument)
{
	waiters_leave();
}

/*
 * Until waiters_leave(), have the database's workers set our latch when the views have taken a
 * commit.  Without one, we look at the views ourselves, and it is set whenever they may have moved.
 */
void
waiters_enter(const AwaitedCommit *commit)
{
	static bool leaves_at_exit;
	int backend = (int) (MyProc - ProcGlobal->allProcs);

	Assert(me == NULL && backend < MaxBackends);
	if (!leaves_at_exit)
		on_shmem_exit(leave_at_exit, (Datum) 0);
	leaves_at_exit = true;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	me = &waiters->backends[backend];
	*me = (Waiter){.database = MyDatabaseId, .latch = MyLatch};
	if (commit != NULL)
		me->commit = *commit;
	me->commit.backend = backend;
	me->commit.through = TIME_MIN;
	dlist_push_tail(&waiters->list, &me->link);
	if ((our_slot = wakeup_find_slot(MyDatabaseId, WORKER_VIEWS, true)) != NULL)
		our_slot->waiters++;
	LWLockRelease(wakeup_control->lock);
}

/* Has a worker found that the views have taken our transaction? */
bool
waiters_is_released(void)
{
	bool taken;

	Assert(me != NULL);
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	taken = me->commit.taken;
	LWLockRelease(wakeup_control->lock);
	return taken;
}

void
waiters_leave(void)
{
	if (me == NULL)
		return;
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	dlist_delete(&me->link);
	me->database = InvalidOid;
	me = NULL;
	if (our_slot != NULL)
		our_slot->waiters--;
	LWLockRelease(wakeup_control->lock);
}

/*
 * Wake the database's backends that look at the views themselves, and return the AwaitedCommits
 * of the others.  A snapshot that is taken afterwards sees those transactions.
 */
List *
waiters_wake(void)
{
	List *commits = NIL;
	dlist_iter each;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	dlist_foreach(each, &waiters->list)
	{
		const Waiter *waiter = dlist_container(Waiter, link, each.cur);

		if (waiter->database != MyDatabaseId || waiter->commit.taken)
			continue;
		if (waiter->commit.xid == 0)
			SetLatch(waiter->latch);
		else
			commits = lappend(commits, memcpy(palloc(sizeof(AwaitedCommit)), &waiter->commit,
											  sizeof(AwaitedCommit)));
	}
	LWLockRelease(wakeup_control->lock);
	return commits;
}

/* Pass on what we have found out about those commits.  A backend may have given up meanwhile. */
void
waiters_answer(List *commits)
{
	ListCell *cell;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	foreach(cell, commits)
	{
		const AwaitedCommit *commit = lfirst(cell);
		Waiter *waiter = &waiters->backends[commit->backend];

		if (waiter->database != MyDatabaseId || waiter->commit.xid != commit->xid)
			continue;
		if (waiter->commit.through == TIME_MIN || waiter->commit.layers < commit->layers)
		{
			waiter->commit.through = commit->through;
			waiter->commit.layers = commit->layers;
		}
		waiter->commit.taken |= commit->taken;
		if (commit->taken)
			SetLatch(waiter->latch);
	}
	LWLockRelease(wakeup_control->lock);
}
