/*
 * sync.c
 *	  stream.sync: waiting for the database's worker.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/options.h"
#include "catalog/ready.h"
#include "pipeline/status.h"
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
wait_until_served(DatabaseSlot *slot, uint64 ticket, TimestampTz deadline)
{
	bool warned = false;

	ConditionVariablePrepareToSleep(&slot->progress);
	while (pg_atomic_read_u64(&slot->served) < ticket)
	{
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		if (!warned && (warned = wakeup_is_starved()))
			ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("continuous views are waiting for %s", STATUS_STARVED));
		if (remaining <= 0)
			return false;
		ConditionVariableTimedSleep(&slot->progress, remaining, PG_WAIT_EXTENSION);
	}
	return true;
}

static bool
request_and_wait(TimestampTz deadline)
{
	DatabaseSlot *slot;
	volatile uint64 ticket = 0;
	volatile bool served = false;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_slot(MyDatabaseId, true)) != NULL)
	{
		slot->waiters++;
		ticket = wakeup_request(slot, true);
	}
	LWLockRelease(wakeup_control->lock);
	if (slot == NULL)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("more than %d databases have streams with work to do", WAKEUP_SLOTS));

	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(slot));
	served = wait_until_served(slot, ticket, deadline);
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(slot));
	stop_waiting(0, PointerGetDatum(slot));
	return served;
}

/* stream.sync(timeout interval) */
Datum
worker_sync(PG_FUNCTION_ARGS)
{
	int64 timeout;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("timeout must not be null"));
	timeout = duration_from_interval(PG_GETARG_INTERVAL_P(0), "timeout");
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot wait for continuous views during recovery"),
				errhint("Views are computed on the primary. Call stream.sync() there."));
	if (!ready_exists())
		PG_RETURN_VOID();
	if (!ready_is_set())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("continuous views do not run until the database has been restored"),
				errhint(READY_HINT));

	if (!request_and_wait(GetCurrentTimestamp() + timeout))
	{
		const char *obstacle = status_first_obstacle();

		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("timed out waiting for continuous views"),
				obstacle != NULL ? errdetail_internal("%s", obstacle) : 0,
				errhint("stream.views shows each view's lag and what it is waiting for."));
	}
	status_warn_of_stopped();
	PG_RETURN_VOID();
}
