/*
 * cores.c
 *	  How many cores the server's other processes leave to a worker.
 *
 * Helpers add to the total work, so they only slow a view down while producers or queries have the
 * cores.  The system's load average is far too slow to tell.  So we look now and then at how many
 * processes are not waiting, and keep a mean of the last few counts.
 */
#include "postgres.h"

#include <math.h>
#include <unistd.h>

#include "storage/proc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "parallel/cores.h"

#define LEAST_INTERVAL (10 * 1000)
#define MEAN_OF_SAMPLES 8

/* After such a gap, the earlier samples say nothing. */
#define LONGEST_GAP USECS_PER_SEC

#define WAIT_CLASS_MASK 0xFF000000U

static TimestampTz sampled_at;
static int nsamples;
static double busy;

int
cores_total(void)
{
	return (int) sysconf(_SC_NPROCESSORS_ONLN);
}

/* This reads without a lock.  A process that writes or reads a file mostly has a core for that. */
static int
count_busy(void)
{
	int count = 0;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		uint32 wait = process->wait_event_info & WAIT_CLASS_MASK;

		/* Some versions leave the pid of a process that has exited, but none its latch. */
		count += process->procLatch.owner_pid != 0 && OidIsValid(process->databaseId) &&
				 process != MyProc && process->lockGroupLeader != MyProc &&
				 (wait == 0 || wait == PG_WAIT_IO || wait == PG_WAIT_LWLOCK);
	}
	return count;
}

/* Call this often while working. */
void
cores_sample(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (now >= sampled_at && now < sampled_at + LEAST_INTERVAL)
		return;
	nsamples = now < sampled_at + LONGEST_GAP ? Min(nsamples + 1, MEAN_OF_SAMPLES) : 1;
	busy += (count_busy() - busy) / nsamples;
	sampled_at = now;
}

/* The caller's own core is one of them. */
int
cores_free(void)
{
	return cores_total() - (int) rint(busy);
}
