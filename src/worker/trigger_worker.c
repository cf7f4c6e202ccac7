/*
 * trigger_worker.c
 *	  The background worker that calls one database's continuous triggers.
 *
 * It is a process of its own so that a call may wait for a lock, or take its
 * time, and hold up no view.  The workers for views make the cuts, and
 * worker 0 tells this one how far to go.  It exits if the database has no triggers.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "timeline.h"
#include "trigger/pace.h"
#include "worker/worker.h"

static TimestampTz
read_horizon(void)
{
	TimestampTz horizon;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	horizon = this_worker.slot->horizon;
	LWLockRelease(wakeup_control->lock);
	return horizon;
}

void
stream_trigger_worker_main(Datum argument)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream run", ALLOCSET_DEFAULT_SIZES);
	PaceResult result = {.next = TIME_MAX};
	TimestampTz horizon = TIME_MIN;
	uint64 ticket = 0;
	uint64 seen;

	worker_start(DatumGetObjectId(argument), WORKER_TRIGGERS);
	pace_init();
	do
	{
		/* Reach one horizon before taking the next, or a steady backlog would serve no request. */
		seen = pg_atomic_read_u64(&this_worker.slot->requests);
		if (result.next == TIME_MAX)
		{
			ticket = seen;
			horizon = read_horizon();
		}
		pgstat_report_activity(STATE_RUNNING, "calling continuous triggers");

		MemoryContextSwitchTo(context);
		result = pace_run(horizon);
		MemoryContextReset(context);
		if (result.next == TIME_MAX)
		{
			worker_mark_served(ticket);
			seen = ticket;
		}
	} while (result.has_triggers && worker_wait(seen, result.next));
	worker_exit(result.next);
}
