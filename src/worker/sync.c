/*
 * sync.c
 *	  stream.sync: waiting for the database's workers, or for chosen views.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/options.h"
#include "catalog/ready.h"
#include "ddl/adopt.h"
#include "ddl/restore.h"
#include "monitor/await.h"
#include "monitor/status.h"
#include "storage/tables.h"
#include "storage/triggers.h"
#include "trigger/status.h"
#include "wakeup/wakeup.h"

PG_FUNCTION_INFO_V1(worker_sync);

static void
stop_waiting(int code, Datum slot)
{
	ConditionVariableCancelSleep();
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	((DatabaseSlot *) DatumGetPointer(slot))->waiters--;
	LWLockRelease(wakeup_control->lock);
}

/* Returns false if the deadline comes first. */
static bool
request_and_wait(DatabaseSlot *slot, TimestampTz deadline)
{
	bool warned = false;
	uint64 ticket;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	ticket = wakeup_request(slot, true);
	LWLockRelease(wakeup_control->lock);

	ConditionVariablePrepareToSleep(&slot->progress);
	while (pg_atomic_read_u64(&slot->served) < ticket)
	{
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		if (!warned && (warned = wakeup_is_starved()))
			ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("continuous views are waiting for %s", STATUS_STARVED));
		if (remaining <= 0)
			return false;
		ConditionVariableTimedSleep(&slot->progress, Min(remaining, INT_MAX), PG_WAIT_EXTENSION);
	}
	return true;
}

/* Return a worker's slot, which the launcher does not free until stop_waiting. */
static DatabaseSlot *
begin_waiting(WorkerRole role)
{
	DatabaseSlot *slot;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_slot(MyDatabaseId, role, true)) != NULL)
		slot->waiters++;
	LWLockRelease(wakeup_control->lock);
	if (slot == NULL)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("more than %d workers of streams have work to do", WAKEUP_SLOTS));
	return slot;
}

/* The same for a further worker.  Returns NULL if it does not run. */
static DatabaseSlot *
begin_waiting_for_further(int number)
{
	DatabaseSlot *slot;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_worker(MyDatabaseId, number, false)) != NULL && slot->pid == 0)
		slot = NULL;
	if (slot != NULL)
		slot->waiters++;
	LWLockRelease(wakeup_control->lock);
	return slot;
}

static bool
finish_waiting(DatabaseSlot *slot, TimestampTz deadline)
{
	volatile bool served = false;

	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(slot));
	served = request_and_wait(slot, deadline);
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(slot));
	stop_waiting(0, PointerGetDatum(slot));
	return served;
}

static int
last_worker_number(void)
{
	int last = 0;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots; i++)
		if (wakeup_control->slots[i].database == MyDatabaseId)
			last = Max(last, wakeup_control->slots[i].number);
	LWLockRelease(wakeup_control->lock);
	return last;
}

/*
 * Wait for each worker that runs views.  Do so again if a pipeline has changed hands
 * meanwhile, since it may have gone to a worker that had already answered.  Also do so if
 * the triggers on a view's table have sent events; without a cycle, those pass through each
 * view only once.
 */
static bool
wait_for_views(DatabaseSlot *first, TimestampTz deadline)
{
	for (int relays = 0;;)
	{
		uint64 moves = pg_atomic_read_u64(&first->moves);
		uint64 relayed = pg_atomic_read_u64(&first->relayed);
		int last;

		if (!request_and_wait(first, deadline))
			return false;
		last = last_worker_number();
		for (int number = 1; number <= last; number++)
		{
			DatabaseSlot *slot = begin_waiting_for_further(number);

			if (slot != NULL && !finish_waiting(slot, deadline))
				return false;
		}
		if (pg_atomic_read_u64(&first->moves) == moves &&
			(last == 0 || pg_atomic_read_u64(&first->relayed) == relayed ||
			 relays++ >= first->database_views))
			return true;
	}
}

static uint64
outside_requests(DatabaseSlot *slot)
{
	return pg_atomic_read_u64(&slot->requests) - pg_atomic_read_u64(&slot->echoes);
}

/*
 * Wait for views and triggers in turn, until the triggers send no more events.
 * While other commits keep coming that may be never, so then we settle for as
 * many turns as events need to pass through each trigger once.
 */
static bool
wait_for_all(DatabaseSlot *views, int turns, TimestampTz deadline)
{
	for (;;)
	{
		uint64 caused = pg_atomic_read_u64(&views->caused);
		uint64 requests = outside_requests(views);

		if (!wait_for_views(views, deadline))
			return false;
		if (turns == 0)
			return true;
		if (!finish_waiting(begin_waiting(WORKER_TRIGGERS), deadline))
			return false;
		if (pg_atomic_read_u64(&views->caused) == caused)
			return true;
		turns -= outside_requests(views) != requests + 1;
	}
}

static bool
wait_for_workers(int triggers, TimestampTz deadline)
{
	DatabaseSlot *slot = begin_waiting(WORKER_VIEWS);
	volatile bool served = false;

	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(slot));
	served = wait_for_all(slot, triggers, deadline);
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(slot));
	stop_waiting(0, PointerGetDatum(slot));
	return served;
}

/* What one call waits for */
typedef struct Sync
{
	bool chooses; /* it waits for "views" alone, and not for the workers */
	List *views;  /* their Registrations */
	int triggers;
	TimestampTz deadline;
} Sync;

static bool
wait_as_asked(const Sync *sync)
{
	return sync->chooses ? await_views(sync->views, sync->deadline)
						 : wait_for_workers(sync->triggers, sync->deadline);
}

/* The running query, if it is no more than this call, and so will not use its snapshot again */
static QueryDesc *
find_bare_call(FunctionCallInfo fcinfo)
{
	QueryDesc *query = ActivePortal != NULL ? ActivePortal->queryDesc : NULL;
	const Plan *plan = query != NULL ? query->plannedstmt->planTree : NULL;

	if (plan == NULL || !IsA(plan, Result) || outerPlan(plan) != NULL ||
		list_length(plan->targetlist) != 1 ||
		(Node *) linitial_node(TargetEntry, plan->targetlist)->expr != fcinfo->flinfo->fn_expr)
		return NULL;
	return !IsInParallelMode() && CurrentResourceOwner == ActivePortal->resowner &&
				   ActiveSnapshotSet() && GetActiveSnapshot() == query->snapshot
			   ? query
			   : NULL;
}

/*
 * While we hold a snapshot, no row version that the workers leave can be pruned,
 * and each update of a hot row takes longer than the last.  So wait without one
 * where that is safe.  Any other snapshot of this backend keeps its protection.
 *
 * PostgreSQL has no call by which a function gives up its query's snapshot.  We release
 * the three references that CreateQueryDesc, ExecutorStart and the portal took, and
 * take them again under the same resource owner, so that each of those finds what it
 * expects to release.  find_bare_call has made sure that no scan holds a fourth, that
 * nothing is evaluated after us, and that no subtransaction has begun within the portal.
 * So an error during the wait fails the portal, and ExecutorEnd is never run on it.
 * At REPEATABLE READ and above we get the transaction's own snapshot back.
 */
static bool
wait_without_snapshot(FunctionCallInfo fcinfo, const Sync *sync)
{
	QueryDesc *query = find_bare_call(fcinfo);
	bool served;

	if (query == NULL)
		return wait_as_asked(sync);

	UnregisterSnapshot(query->estate->es_snapshot);
	UnregisterSnapshot(query->snapshot);
	query->estate->es_snapshot = query->snapshot = InvalidSnapshot;
	PopActiveSnapshot();
	InvalidateCatalogSnapshot();

	served = wait_as_asked(sync);

	query->snapshot = RegisterSnapshot(GetTransactionSnapshot());
	query->estate->es_snapshot = RegisterSnapshot(query->snapshot);
	PushActiveSnapshot(query->snapshot);
	return served;
}

static void
refuse_where_no_wait_would_end(void)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot wait for continuous views during recovery"),
				errhint("Views are computed on the primary. Call stream.sync() there."));
	if (this_worker.calls_triggers)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot call stream.sync() from a continuous trigger"),
			errhint(
				"It would wait for itself. Read the view as it is, or put a trigger on its output."));
	if (this_worker.number >= 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot call stream.sync() from a continuous view or a trigger on its table"),
			errhint("It would wait for itself."));
}

static bool
names_unregistered(ArrayType *names)
{
	ArrayIterator each = array_create_iterator(names, 0, NULL);
	Datum name;
	bool isnull;

	while (array_iterate(each, &name, &isnull))
		if (!isnull && !registry_find(DatumGetObjectId(name), &(Registration){0}))
			return true;
	return false;
}

static List *
find_views(ArrayType *names)
{
	ArrayIterator each = array_create_iterator(names, 0, NULL);
	List *views = NIL;
	Datum name;
	bool isnull;

	while (array_iterate(each, &name, &isnull))
	{
		if (isnull)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("views must not contain nulls"),
					errhint("Leave the argument out to wait for all views."));
		views = lappend(views, status_find_view(DatumGetObjectId(name)));
	}
	return views;
}

static void
wait_or_raise(FunctionCallInfo fcinfo, const Sync *sync)
{
	const char *obstacle;

	if (wait_without_snapshot(fcinfo, sync))
		return;
	obstacle = status_first_obstacle(sync->chooses ? await_with_upstream(sync->views)
												   : registry_list(SnapshotSelf));
	if (obstacle == NULL && !sync->chooses)
		obstacle = trigger_first_obstacle();
	ereport(
		ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("timed out waiting for continuous views"),
		obstacle != NULL ? errdetail_internal("%s", obstacle) : 0,
		errhint(
			"stream.views and stream.triggers show the lag of each, and what it is waiting for."));
}

/* stream.sync(timeout interval, views regclass[]) */
Datum
worker_sync(PG_FUNCTION_ARGS)
{
	Sync sync = {0};
	int64 timeout;
	bool chooses;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("timeout must not be null"));
	timeout = duration_from_interval(PG_GETARG_INTERVAL_P(0), "timeout");
	refuse_where_no_wait_would_end();
	tables_require_up_to_date();
	restore_end();
	if (ready_exists() && !ready_is_set())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("continuous views do not run until the database has been restored"),
				errhint(READY_HINT));
	sync.deadline = GetCurrentTimestamp() + timeout;
	chooses = PG_NARGS() > 1 && !PG_ARGISNULL(1);

	/* A view that a restore has left unstarted is not in the registry until a worker has run. */
	if (chooses ? names_unregistered(PG_GETARG_ARRAYTYPE_P(1)) && ddl_has_unstarted()
				: ready_exists() || ddl_has_unstarted())
	{
		sync.triggers = list_length(triggers_list(SnapshotSelf));
		wait_or_raise(fcinfo, &sync);
	}
	if (chooses)
	{
		sync.chooses = true;
		sync.views = find_views(PG_GETARG_ARRAYTYPE_P(1));
		wait_or_raise(fcinfo, &sync);
	}
	status_warn_of_stopped(chooses ? await_with_upstream(sync.views) : registry_list(SnapshotSelf));
	if (!chooses)
		trigger_warn_of_stopped();
	PG_RETURN_VOID();
}
