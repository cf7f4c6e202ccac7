/*
 * commit_times.c
 *	  When the transactions that wrote to the log committed.
 *
 * A transaction gets its arrival time from a cut.  Until a worker has made one, only this tells
 * for how long the transaction has waited.  Commit orders rise with time, so a bounded list of
 * spans maps the one to the other.  The older a span is, the longer it may grow.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "wakeup/commit_times.h"
#include "wakeup/wakeup.h"

/* With so many, a wait of up to a month is known to within a tenth. */
#define MAX_SPANS 512
#define SPAN_MICROSECONDS 50000

/* The commits from one commit order up to that of the next span */
typedef struct Span
{
	int64 commit_order;
	TimestampTz first;
	TimestampTz last; /* no commit was over SPAN_MICROSECONDS later */
} Span;

typedef struct CommitTimes
{
	pg_atomic_uint64 newest; /* when the last span began */
	int count;				 /* this and the spans are guarded by WakeupControl.lock */
	Span spans[MAX_SPANS];
} CommitTimes;

static CommitTimes *times;

void
commit_times_request_shmem(void)
{
	RequestAddinShmemSpace(sizeof(CommitTimes));
}

void
commit_times_attach_shmem(void)
{
	bool found;

	times = ShmemInitStruct("stream commit times", sizeof(CommitTimes), &found);
	if (found)
		return;
	pg_atomic_init_u64(&times->newest, 0);
	times->count = 0;
}

/* Join the two neighbours that together are the shortest for their age. */
static void
join_spans(TimestampTz now)
{
	Span *spans = times->spans;
	double least = 0;
	int chosen = -1;

	for (int i = 0; i + 1 < times->count; i++)
	{
		double error =
			(double) (spans[i + 1].last - spans[i].first) / (double) Max(now - spans[i].first, 1);

		if (chosen < 0 || error < least)
		{
			least = error;
			chosen = i;
		}
	}
	spans[chosen].last = spans[chosen + 1].last;
	times->count--;
	memmove(&spans[chosen + 1], &spans[chosen + 2], (times->count - chosen - 1) * sizeof(Span));
}

/* Our transaction is about to commit or to prepare. */
void
commit_times_note(int64 commit_order)
{
	TimestampTz now = GetCurrentTimestamp();

	/* The difference is unsigned, so that a clock which has gone back begins a span too. */
	if ((uint64) now - pg_atomic_read_u64(&times->newest) < SPAN_MICROSECONDS)
		return;
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if (times->count == MAX_SPANS)
		join_spans(now);
	times->spans[times->count++] = (Span){commit_order, now, now};
	pg_atomic_write_u64(&times->newest, (uint64) now);
	LWLockRelease(wakeup_control->lock);
}

/*
 * About when a transaction committed.  In doubt the answer is too late, so that it raises no false
 * alarm: for a commit that this server has not seen, it is the server's start, or on a standby
 * the last commit that was replayed.
 */
TimestampTz
commit_times_find(int64 commit_order)
{
	TimestampTz time = PgStartTime;

	if (RecoveryInProgress())
	{
		TimestampTz replayed = GetLatestXTime();

		return Max(time, replayed);
	}
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < times->count; i++)
		if (times->spans[i].commit_order <= commit_order)
			time = times->spans[i].last;
	LWLockRelease(wakeup_control->lock);
	return time;
}
