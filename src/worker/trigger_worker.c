/*
 * trigger_worker.c
 *	  The background workers that call one database's continuous triggers.
 *
 * They are processes of their own so that a call may wait for a lock, or take its
 * time, and hold up no view.  The workers for views make the cuts, and say how far
 * triggers may go.  Trigger worker 0 calls the triggers without PARTITION BY, runs
 * lanes in between, and answers stream.sync.  The further ones only run lanes.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "timeline.h"
#include "trigger/pace.h"
#include "wakeup/lanes.h"
#include "worker/worker.h"

/* A further worker exits when no lane has had work for this long. */
#define LINGER_MICROSECONDS (2 * USECS_PER_SEC)

#define ACTIVITY "calling continuous triggers"

/* Be worker 0 for as long as the database has triggers.  Returns when one is next needed. */
static TimestampTz
lead(void)
{
	TimestampTz target = TIME_MIN; /* the horizon at the time of the ticket */
	bool reached = false;		   /* by the triggers without PARTITION BY */
	bool served = true;
	uint64 ticket = 0;

	for (;;)
	{
		uint64 seen = pg_atomic_read_u64(&this_worker.slot->requests);
		TimestampTz latest = lanes_horizon();
		PaceResult lanes = PACE_IDLE;
		PaceResult ordered;

		/* Reach one target before taking the next, or a steady backlog would serve no request. */
		if (served)
		{
			ticket = seen;
			target = latest;
			reached = false;
		}
		pgstat_report_activity(STATE_RUNNING, ACTIVITY);

		/* A lane that keeps us from the target must not keep the other triggers from going on. */
		ordered = pace_run(reached ? latest : target);
		reached |= ordered.next == TIME_MAX;
		if (ordered.has_keyed)
			lanes = pace_run_lane(Max(latest, target));
		else
			lanes_release();

		if ((served = reached && lanes.oldest > target))
		{
			worker_mark_served(ticket);
			seen = ticket;
		}
		if (!ordered.has_triggers || !worker_wait(seen, Min(ordered.next, lanes.next)))
			return Min(ordered.next, lanes.next);
	}
}

/* Be a further worker for as long as lanes have work.  Another is then started only on demand. */
static TimestampTz
assist(void)
{
	TimestampTz leaves = GetCurrentTimestamp() + LINGER_MICROSECONDS;

	while (this_worker.slot->number <= setting_max_parallel_workers)
	{
		uint64 seen = pg_atomic_read_u64(&this_worker.slot->requests);
		PaceResult result;

		pgstat_report_activity(STATE_RUNNING, ACTIVITY);
		result = pace_run_lane(lanes_horizon());
		worker_mark_served(seen);
		if (result.next != TIME_MAX)
			leaves = GetCurrentTimestamp() + LINGER_MICROSECONDS;
		if (!result.has_keyed || GetCurrentTimestamp() >= leaves ||
			!worker_wait(seen, Min(result.next, leaves)))
			break;
	}
	worker_mark_served(pg_atomic_read_u64(&this_worker.slot->requests));
	return TIME_MAX;
}

void
stream_trigger_worker_main(Datum argument)
{
	worker_start(DatumGetObjectId(argument), WORKER_TRIGGERS);
	pace_init();
	worker_exit(this_worker.slot->number == 0 ? lead() : assist());
}
