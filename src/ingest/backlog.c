/*
 * backlog.c
 *	  How far behind the readers are, of each stream that has a max_lag.
 *
 * A worker that moves a reader publishes a LagMeasure (monitor/lag.c), and producers add what they
 * have committed since the last cut.  The lag is the age of the oldest transaction that waits.
 * But by the time that age exceeds max_lag, producers that are n times too fast have sent n times
 * too much.  So a Backlog also learns what an event costs the readers, and the lag is at least the
 * forecast: the time that the waiting events will take.
 *
 * Backlogs are a cache in shared memory, under one lock.  A stream that has none
 * counts as not behind until its next measure.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "ingest/backlog.h"
#include "timeline.h"
#include "wakeup/wakeup.h"

#define LOCK_TRANCHE "stream gauges"

/* A Backlog is in one of NUM_PROBES slots.  If none has it, the stalest of them is evicted. */
#define NUM_BACKLOGS 2048
#define NUM_PROBES 16

/* As a share of max_lag, the shortest work that shows the cost of an event */
#define SHORTEST_SAMPLE (1.0 / 32)

/*
 * One stall makes events look costly, and must not cause shedding.  So lag_at() uses the forecast
 * only once the oldest transaction has waited a share of max_lag: STALE_PATIENCE, or
 * FRESH_PATIENCE if the cost was measured lately.  If two samples under load agree on the cost,
 * the forecast is used at once.
 */
#define STALE_PATIENCE (1.0 / 4)
#define FRESH_PATIENCE (1.0 / 16)

/* For so many times max_lag, a cost is fresh and an overload is not taken to be over. */
#define MEMORY 2

/* As a share of max_lag, the time constant with which the producers' rate decays */
#define RATE_MEMORY (1.0 / 4)

#define MSECS_PER_RECHECK 1000

/*
 * Events are shed in runs.  An unfinished run makes a total wrong by up to its
 * length, so runs may be long only once many events have gone by.
 */
#define FIRST_LONGEST_RUN 16
#define EVENTS_PER_LONGER_RUN 128

/* Consecutive events, of which one is kept to stand for all */
typedef struct Run
{
	int64 length;
	int64 kept; /* the position of the kept event */
	int64 next;
	int64 spell;		/* events offered since shedding began */
	TimestampTz lapses; /* the spell ends then, unless more events are offered */
} Run;

typedef struct Backlog
{
	Oid database; /* InvalidOid if it is vacant */
	int64 stream;
	LagMeasure measure;
	TimestampTz committed; /* when the measure's oldest transaction did; or TIME_MAX */
	bool asked;			   /* a producer has asked for a newer measure */

	/* Committed since the last cut */
	TimestampTz first_uncut; /* TIME_MAX if nothing is */
	int64 uncut;

	LagMeasure sample; /* the start of the work that is being timed */
	double cost;	   /* microseconds an event; 0 until that is known */
	TimestampTz fresh_until;
	bool confirmed;

	double rate; /* events sent in a microsecond, as of the last commit */
	TimestampTz last_commit;
	TimestampTz last_over; /* when the lag was seen to exceed max_lag */

	Run run;
} Backlog;

typedef struct BacklogControl
{
	LWLock *lock;
	ConditionVariable published;
	Backlog backlogs[NUM_BACKLOGS];
} BacklogControl;

static BacklogControl *control;

void
backlog_request_shmem(void)
{
	RequestAddinShmemSpace(sizeof(BacklogControl));
	RequestNamedLWLockTranche(LOCK_TRANCHE, 1);
}

void
backlog_attach_shmem(void)
{
	bool found;

	control = ShmemInitStruct("stream gauges", sizeof(BacklogControl), &found);
	if (found)
		return;
	memset(control, 0, sizeof(BacklogControl));
	control->lock = &GetNamedLWLockTranche(LOCK_TRANCHE)->lock;
	ConditionVariableInit(&control->published);
}

/* A stream's Backlog.  If it has none, return NULL, or with "create" evict another's. */
static Backlog *
find_backlog(int64 stream, bool create)
{
	uint32 home = murmurhash32((uint32) (stream >> 1) ^ MyDatabaseId) % NUM_BACKLOGS;
	Backlog *stalest = &control->backlogs[home];

	Assert(LWLockHeldByMeInMode(control->lock, LW_EXCLUSIVE));
	for (uint32 i = 0; i < NUM_PROBES; i++)
	{
		Backlog *backlog = &control->backlogs[(home + i) % NUM_BACKLOGS];

		if (backlog->stream == stream && backlog->database == MyDatabaseId)
			return backlog;
		if (backlog->measure.time < stalest->measure.time)
			stalest = backlog;
	}
	if (!create)
		return NULL;
	*stalest = (Backlog){
		.database = MyDatabaseId, .stream = stream, .committed = TIME_MAX, .first_uncut = TIME_MAX};
	return stalest;
}

/*
 * Since when the oldest transaction has waited.  Its arrival time alone would understate that,
 * because a busy worker makes the cut long after the commit.
 */
static TimestampTz
oldest_waiting(const Backlog *backlog)
{
	return Min(Min(backlog->measure.oldest, backlog->committed), backlog->first_uncut);
}

/*
 * Update backlog->cost from the events that the readers have taken since the last sample, if they
 * had work all that time.  A short sample is mostly the fixed cost of a commit, so it can lower
 * the cost but never raise it.
 */
static void
learn_cost(Backlog *backlog, int64 max_lag, const LagMeasure *now)
{
	int64 events = now->taken - backlog->sample.taken;
	int64 duration = now->time - backlog->sample.time;
	bool is_long = duration >= max_lag * SHORTEST_SAMPLE;

	if (backlog->sample.waiting > 0 && now->waiting > 0 && duration >= 0 &&
		(events == 0 || (events > 0 && !is_long)))
		return;
	if (backlog->sample.waiting > 0 && events > 0 && duration > 0 && now->has_readers)
	{
		double cost = (double) duration / (double) events;
		bool agrees = cost >= backlog->cost / 2 && (cost <= backlog->cost * 2 || !is_long);

		if (is_long && now->time - oldest_waiting(backlog) >= max_lag * FRESH_PATIENCE)
		{
			backlog->confirmed = agrees && now->time < backlog->fresh_until;
			backlog->fresh_until = now->time + MEMORY * max_lag;
		}
		else if (!agrees)
			backlog->fresh_until = TIME_MIN;
		backlog->cost = !is_long ? Min(backlog->cost, cost)
						: agrees ? (backlog->cost + cost) / 2
								 : cost;
	}
	backlog->sample = *now;
}

/*
 * Store a measure, and wake the producers that wait.  Two workers may publish out of order, so a
 * measure older than the stored one is ignored.  The exception is a stored one from the future,
 * which was taken before the system clock was set back.
 */
void
backlog_publish(int64 stream, int64 max_lag, const LagMeasure *measure, bool after_cut)
{
	Backlog *backlog;

	LWLockAcquire(control->lock, LW_EXCLUSIVE);
	backlog = find_backlog(stream, true);
	if (measure->time >= backlog->measure.time || backlog->measure.time > GetCurrentTimestamp())
	{
		learn_cost(backlog, max_lag, measure);
		if (measure->oldest != backlog->measure.oldest)
			backlog->committed =
				after_cut && backlog->measure.oldest == TIME_MAX ? backlog->first_uncut : TIME_MAX;
		backlog->measure = *measure;
	}
	if (after_cut)
	{
		backlog->first_uncut = TIME_MAX;
		backlog->uncut = 0;
	}
	backlog->asked = false;
	LWLockRelease(control->lock);
	ConditionVariableBroadcast(&control->published);
}

/* The stream is gone, or no longer has a max_lag. */
void
backlog_forget(int64 stream)
{
	Backlog *backlog;

	LWLockAcquire(control->lock, LW_EXCLUSIVE);
	if ((backlog = find_backlog(stream, false)) != NULL)
		*backlog = (Backlog){0};
	LWLockRelease(control->lock);
	ConditionVariableBroadcast(&control->published);
}

static double
rate_at(const Backlog *backlog, int64 max_lag, TimestampTz now)
{
	return backlog->rate *
		   exp((double) Min(backlog->last_commit - now, 0) / (max_lag * RATE_MEMORY));
}

/*
 * Count a committed transaction until the next cut, after which backlog_publish() clears the
 * count.
 */
void
backlog_note_commit(int64 stream, int64 max_lag, int64 sent, int64 kept)
{
	TimestampTz now = GetCurrentTimestamp();
	Backlog *backlog;

	LWLockAcquire(control->lock, LW_EXCLUSIVE);
	if ((backlog = find_backlog(stream, false)) != NULL)
	{
		backlog->first_uncut = Min(backlog->first_uncut, now);
		backlog->uncut += kept;
		backlog->rate = rate_at(backlog, max_lag, now) + (double) sent / (max_lag * RATE_MEMORY);
		backlog->last_commit = now;
	}
	LWLockRelease(control->lock);
}

/* The lag in microseconds: the wait of the oldest transaction, or the forecast if that is longer */
static int64
lag_at(const Backlog *backlog, int64 max_lag, TimestampTz now)
{
	TimestampTz oldest = oldest_waiting(backlog);
	double patience = now >= backlog->fresh_until ? STALE_PATIENCE
					  : backlog->confirmed		  ? 0
												  : FRESH_PATIENCE;
	double forecast = backlog->cost * (double) (backlog->measure.waiting + backlog->uncut);

	if (!backlog->measure.has_readers || oldest > now)
		return 0;
	if (now - oldest < max_lag * patience)
		return now - oldest;

	/* Between steps, new events join the oldest transaction's step, so the two times add up. */
	if (backlog->measure.waiting == 0)
		forecast += (double) (now - oldest);
	return Max(now - oldest, (int64) Min(forecast, (double) MAX_DURATION));
}

BacklogReading
backlog_read(const StreamDef *stream)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 max_lag = stream->options.max_lag;
	bool ask = false;
	BacklogReading reading = {0};
	Backlog *backlog;

	LWLockAcquire(control->lock, LW_EXCLUSIVE);
	if ((backlog = find_backlog(stream->id, false)) != NULL)
	{
		if ((reading.lag = lag_at(backlog, max_lag, now)) > max_lag)
			backlog->last_over = now;
		if (now - backlog->last_over < MEMORY * max_lag)
			reading.excess = rate_at(backlog, max_lag, now) * backlog->cost;

		/* Producers that are held back commit nothing, so nothing else might wake the worker. */
		ask = reading.lag > max_lag && now - backlog->measure.time > max_lag && !backlog->asked;
		backlog->asked |= ask;
	}
	LWLockRelease(control->lock);
	if (ask)
		wakeup_hurry();
	return reading;
}

/*
 * Wait until the lag is within max_lag.  Returns false after "timeout" milliseconds, unless that
 * is 0.
 */
bool
backlog_wait(const StreamDef *stream, int timeout)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout);
	bool behind;

	Assert(stream->options.max_lag > 0);
	while ((behind = backlog_read(stream).lag > stream->options.max_lag))
	{
		long left = timeout > 0 ? TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)
								: MSECS_PER_RECHECK;

		if (left == 0)
			break;
		ConditionVariableTimedSleep(&control->published, Min(left, MSECS_PER_RECHECK),
									PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
	return !behind;
}

static void
begin_run(Run *run, double stride)
{
	double longest = FIRST_LONGEST_RUN + (double) run->spell / EVENTS_PER_LONGER_RUN;

	run->length = (int64) floor(Min(stride, longest) + pg_prng_double(&pg_global_prng_state));
	run->kept = (int64) pg_prng_uint64_range(&pg_global_prng_state, 0, run->length - 1);
	run->next = 0;
}

/*
 * The next event's weight, or 0 to shed it, so that about one in "stride" is kept.
 * An event's chance is the inverse of its weight, so any sum of weights is unbiased.
 * All producers share the runs, so the total is far closer than with a coin for each event.
 */
int64
backlog_draw_weight(const StreamDef *stream, double stride)
{
	int64 weight = 1;
	Backlog *backlog;

	Assert(stride >= 1);
	LWLockAcquire(control->lock, LW_EXCLUSIVE);
	if ((backlog = find_backlog(stream->id, false)) != NULL)
	{
		Run *run = &backlog->run;

		if (backlog->measure.time > run->lapses)
			*run = (Run){0};
		if (run->next == run->length)
			begin_run(run, stride);
		if (run->length > 1)
		{
			run->spell++;
			run->lapses = backlog->measure.time + 4 * stream->options.max_lag;
		}
		weight = run->next++ == run->kept ? run->length : 0;
	}
	LWLockRelease(control->lock);
	return weight;
}
