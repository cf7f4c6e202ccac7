/*
 * launcher.c
 *	  Starting a worker for each database that has work.
 *
 * Whether a database has streams can be seen only from inside it, so at start
 * the launcher sends a worker to each, and most leave at once.  After that it
 * goes by the slots in shared memory.  When there are more busy databases than
 * workers allowed, they take turns.  Trigger workers are counted apart, so that
 * one that waits for a lock keeps no view from its turn.  A database's further
 * workers, and its side workers, get only the processes that no other database wants.
 *
 * A turn costs a new process and a load of the views, which is many times a step.  So unless
 * stream.max_workers sets a limit, a database gets its first worker whenever the server has a
 * process free.  Parallel queries and logical replication need those too, so the workers beyond
 * a share are only borrowed, and are given back once some worker falls idle.  Side workers are not
 * counted in that share, since without them one view would hold up the rest.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "timeline.h"
#include "wakeup/apart.h"
#include "wakeup/peers.h"
#include "worker/worker.h"

/* Nothing tells us when someone else's background worker exits. */
#define STARVED_POLL_MICROSECONDS 250000

/* While processes are borrowed, a worker that has had no round for this long makes way. */
#define IDLE_MICROSECONDS (5 * USECS_PER_SEC)

/* A worker that keeps dying young is restarted ever more slowly. */
#define YOUNG_MICROSECONDS (10 * USECS_PER_SEC)
#define FIRST_DELAY_MICROSECONDS 10000
#define MAX_DELAY_MICROSECONDS (5 * USECS_PER_SEC)

/* The launcher's own notes on a slot */
typedef struct Launch
{
	BackgroundWorkerHandle *handle;
	TimestampTz started;
	TimestampTz not_before;
	int64 delay;
	uint64 rounds;			 /* the slot's, when we last looked */
	TimestampTz still_since; /* when we first saw that number */
} Launch;

static Launch launches[WAKEUP_SLOTS];

/* The most workers of one role */
static int
worker_limit(void)
{
	return setting_max_workers > 0 ? setting_max_workers : WAKEUP_SLOTS;
}

/* How many of those may be idle, or be a database's further workers */
static int
worker_share(void)
{
	return setting_max_workers > 0 ? setting_max_workers : Max(max_worker_processes / 2, 1);
}

static BackgroundWorker
describe_worker(const char *type, const char *function)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART};

	strlcpy(worker.bgw_library_name, "stream", sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	strlcpy(worker.bgw_name, type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, type, sizeof(worker.bgw_type));
	return worker;
}

void
launcher_register(void)
{
	BackgroundWorker worker = describe_worker("stream launcher", "stream_launcher_main");

	worker.bgw_restart_time = 1;
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
}

/* The databases that can be connected to, in the caller's memory context */
static List *
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	TableScanDesc scan;
	HeapTuple tuple;
	Relation rel;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	rel = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(rel, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		if (database->datallowconn && database->datconnlimit >= -1)
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(rel, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static bool
is_running(int index)
{
	return launches[index].handle != NULL || wakeup_control->slots[index].pid != 0;
}

/* Note the workers that have exited, and count the others by role. */
static void
reap(TimestampTz now, int *running)
{
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		Launch *launch = &launches[i];
		pid_t pid;

		if (launch->handle != NULL && GetBackgroundWorkerPid(launch->handle, &pid) == BGWH_STOPPED)
		{
			bool died_young = wakeup_control->slots[i].due == TIME_MIN &&
							  now < launch->started + YOUNG_MICROSECONDS;

			pfree(launch->handle);
			launch->handle = NULL;
			launch->delay = died_young ? Min(Max(2 * launch->delay, FIRST_DELAY_MICROSECONDS),
											 MAX_DELAY_MICROSECONDS)
									   : 0;
			launch->not_before = now + launch->delay;
			wakeup_control->slots[i].yield = false;
		}
		running[wakeup_control->slots[i].role] += is_running(i);
	}
}

/* When a slot that has no worker will need one.  If that is never, free the slot. */
static TimestampTz
needs_worker(int index, List *databases)
{
	DatabaseSlot *slot = &wakeup_control->slots[index];

	if (wakeup_is_held(slot))
		return TIME_MAX;
	if (!list_member_oid(databases, slot->database) && slot->waiters == 0)
	{
		pg_atomic_write_u64(&slot->served, pg_atomic_read_u64(&slot->requests));
		slot->due = TIME_MAX;
		apart_forget_database(slot->database);
	}
	if (slot_has_requests(slot))
		return launches[index].not_before;
	if (slot->due == TIME_MAX && slot->waiters == 0)
	{
		slot->database = InvalidOid;
		launches[index] = (Launch){0};
	}
	return Max(slot->due, launches[index].not_before);
}

static bool
launch(int index, TimestampTz now)
{
	DatabaseSlot *slot = &wakeup_control->slots[index];
	BackgroundWorker worker =
		slot->role == WORKER_VIEWS
			? describe_worker("stream worker", "stream_worker_main")
			: describe_worker("stream trigger worker", "stream_trigger_worker_main");
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	bool launched;

	worker.bgw_main_arg = ObjectIdGetDatum(slot->database);
	memcpy(worker.bgw_extra, &slot->number, sizeof(slot->number));
	worker.bgw_notify_pid = MyProcPid;
	if ((launched = RegisterDynamicBackgroundWorker(&worker, &launches[index].handle)))
	{
		launches[index].started = launches[index].still_since = now;
		slot->due = TIME_MIN;
		slot->starved = false;
	}
	else
		wakeup_control->short_at = now;
	MemoryContextSwitchTo(caller);
	return launched;
}

/*
 * Is one worker more easily spared than another?  A higher number goes first, then a worker
 * without requests, then the older.
 */
static bool
yields_before(int a, int b)
{
	DatabaseSlot *first = &wakeup_control->slots[a];
	DatabaseSlot *second = &wakeup_control->slots[b];

	if (first->number != second->number)
		return first->number > second->number;
	if (slot_has_requests(first) != slot_has_requests(second))
		return !slot_has_requests(first);
	return launches[a].started < launches[b].started;
}

static void
tell_to_yield(DatabaseSlot *slot)
{
	slot->yield = true;
	if (slot->latch != NULL)
		SetLatch(slot->latch);
}

/* Ask one worker, of a role or of any, to make way. */
static void
ask_to_yield(WorkerRole role, bool any_role)
{
	int chosen = -1;

	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (!is_running(i) || (slot->role != role && !any_role) ||
			(slot_is_side(slot) && slot->stalled))
			continue;
		if (slot->yield)
			return;
		if (chosen < 0 || yields_before(i, chosen))
			chosen = i;
	}
	if (chosen >= 0)
		tell_to_yield(&wakeup_control->slots[chosen]);
}

/*
 * More workers of a role are running than its share.  Unless one is leaving already, have a
 * further or an idle worker make way.
 */
static void
give_back(WorkerRole role, TimestampTz now)
{
	int chosen = -1;

	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];
		uint64 rounds = pg_atomic_read_u64(&slot->rounds);

		if (!is_running(i) || slot->role != role || slot_is_side(slot))
			continue;
		if (slot->yield)
			return;
		if (rounds != launches[i].rounds || slot_has_requests(slot))
			launches[i].still_since = now;
		launches[i].rounds = rounds;
		if ((slot->number > 0 || now >= launches[i].still_since + IDLE_MICROSECONDS) &&
			(chosen < 0 || yields_before(i, chosen)))
			chosen = i;
	}
	if (chosen >= 0)
		tell_to_yield(&wakeup_control->slots[chosen]);
}

/* The slot that has gone longest without a worker that it needs and may have, or -1 */
static int
find_neediest(const int *running, List *databases, TimestampTz now, TimestampTz *next)
{
	int neediest = -1;

	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		TimestampTz when;

		if (!OidIsValid(wakeup_control->slots[i].database) || is_running(i))
			continue;
		if ((when = needs_worker(i, databases)) > now)
			*next = Min(*next, when);
		else if (wakeup_control->slots[i].number == 0 &&
				 running[wakeup_control->slots[i].role] < worker_limit() &&
				 (neediest < 0 || launches[i].started < launches[neediest].started))
			neediest = i;
	}
	return neediest;
}

/* Is any database waiting for its first worker of a role? */
static bool
is_wanting(WorkerRole role, List *databases, TimestampTz now)
{
	for (int i = 0; i < wakeup_control->nslots; i++)
		if (OidIsValid(wakeup_control->slots[i].database) &&
			wakeup_control->slots[i].role == role && wakeup_control->slots[i].number == 0 &&
			!is_running(i) && needs_worker(i, databases) <= now)
			return true;
	return false;
}

/* How many of a role's running workers count against its share */
static int
count_sharing(WorkerRole role)
{
	int count = 0;

	for (int i = 0; i < wakeup_control->nslots; i++)
		count += is_running(i) && wakeup_control->slots[i].role == role &&
				 !slot_is_side(&wakeup_control->slots[i]);
	return count;
}

/*
 * Start the further and side workers that have been summoned, if there are processes to "spare" and
 * as far as there is room.  Deny the others.
 */
static void
launch_further_workers(int *running, bool spare, List *databases, TimestampTz now)
{
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (!OidIsValid(slot->database) || slot->number == 0 || is_running(i) ||
			needs_worker(i, databases) > now)
			continue;
		if (spare && running[slot->role] < worker_limit() &&
			(slot_is_side(slot) || count_sharing(slot->role) < worker_share()) && launch(i, now))
		{
			running[slot->role]++;
			continue;
		}
		slot->due = TIME_MAX;
		if (slot->role == WORKER_VIEWS)
			peers_note_absence(slot->database, slot, ABSENCE_DENIED);
		else
			pg_atomic_write_u64(&slot->served, pg_atomic_read_u64(&slot->requests));
	}
}

/* No worker can be had at all.  Returns whether some database has only now been marked. */
static bool
mark_starved(void)
{
	bool news = false;

	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		news |= OidIsValid(slot->database) && !slot->starved;
		slot->starved = true;
		ConditionVariableBroadcast(&slot->progress);
	}
	return news;
}

/* Start the workers that are needed, and return when to look again. */
static TimestampTz
reconcile(void)
{
	TimestampTz next = TIME_MAX;
	TimestampTz now;
	List *databases;
	ListCell *cell;
	bool rescan;
	bool warn = false;
	int running[NUM_WORKER_ROLES] = {0};
	int index;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	rescan = wakeup_control->rescan;
	wakeup_control->rescan = false;
	LWLockRelease(wakeup_control->lock);
	databases = list_databases();

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	foreach(cell, rescan ? databases : NIL)
	{
		DatabaseSlot *slot = wakeup_find_slot(lfirst_oid(cell), WORKER_VIEWS, true);

		if (slot != NULL)
			pg_atomic_add_fetch_u64(&slot->requests, slot->pid == 0);
	}

	/* A running worker needs a round as well, to notice what a change of roles does to policies. */
	for (int i = 0; rescan && i < wakeup_control->nslots; i++)
		if (wakeup_control->slots[i].role == WORKER_VIEWS && wakeup_control->slots[i].pid != 0)
			wakeup_request(&wakeup_control->slots[i], false);

	now = GetCurrentTimestamp();
	reap(now, running);
	while ((index = find_neediest(running, databases, now, &next)) >= 0 && launch(index, now))
		running[wakeup_control->slots[index].role]++;
	if (index >= 0 && running[WORKER_VIEWS] + running[WORKER_TRIGGERS] == 0)
		warn = mark_starved();
	else if (index >= 0)
		ask_to_yield(WORKER_VIEWS, true);
	else
		for (WorkerRole role = 0; role < NUM_WORKER_ROLES; role++)
			if (is_wanting(role, databases, now))
				ask_to_yield(role, false);
	for (WorkerRole role = 0; role < NUM_WORKER_ROLES; role++)
		if (count_sharing(role) > worker_share())
		{
			give_back(role, now);
			next = Min(next, now + IDLE_MICROSECONDS / 2);
		}
	launch_further_workers(running, index < 0, databases, now);
	LWLockRelease(wakeup_control->lock);

	if (warn)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("continuous views cannot run, because no background worker slot is free"),
				errhint("Raise max_worker_processes."));
	return index >= 0 ? Min(next, now + STARVED_POLL_MICROSECONDS) : next;
}

static void
set_latch(int code, Datum latch)
{
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	wakeup_control->launcher = (Latch *) DatumGetPointer(latch);
	wakeup_control->rescan = true;
	LWLockRelease(wakeup_control->lock);
}

void
stream_launcher_main(Datum argument)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream launcher", ALLOCSET_DEFAULT_SIZES);

	worker_setup_signals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	on_shmem_exit(set_latch, PointerGetDatum(NULL));
	set_latch(0, PointerGetDatum(MyLatch));

	for (;;)
	{
		MemoryContextSwitchTo(context);
		blockers_notify();
		worker_sleep(reconcile());
		MemoryContextReset(context);
	}
}
