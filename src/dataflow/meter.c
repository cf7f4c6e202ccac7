/*
 * meter.c
 *	  Measuring the processor time of a view and of its operators.
 *
 * A view's time is read from the process's clock, in meter_start() and meter_stop().  Operators
 * take turns far too often for that, since a batch may be one row.  So they are sampled: a timer
 * that runs on processor time counts up meter_samples, and operator.c tests that wherever control
 * leaves an operator.  stream.explain divides the view's time as its samples are divided.
 *
 * The figures gather in the Dataflow, and go to storage/usage.c at the end of each step, and every
 * REPORT_NANOSECONDS within a long one.
 */
#include "postgres.h"

#include <sys/time.h>
#include <time.h>

#include "common/hashfn.h"
#include "utils/guc.h"

#include "dataflow/fill_progress.h"
#include "dataflow/meter.h"
#include "storage/usage.h"

/* The kernel rounds this up to its own tick. */
#define SAMPLE_MICROSECONDS 1000

/* A sample counts so much, so that a shared operator's can be divided among many views. */
#define SAMPLE_WEIGHT (1 << 16)

#define REPORT_NANOSECONDS (50 * 1000 * 1000)
#define TRUST_NANOSECONDS (500 * 1000)

volatile sig_atomic_t meter_samples;

static bool track_timing = true;
static bool sampling;		/* track_timing, as of the last meter_start() */
static int64 charged_until; /* by cpu_clock() */

void
meter_init(void)
{
	DefineCustomBoolVariable(
		"stream.track_timing", "Measures the processor time of views and their operators.",
		"Turn it off only to find what that costs, since parallel = 'auto' goes by these times.",
		&track_timing, true, PGC_SIGHUP, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}

static int64
read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * INT64CONST(1000000000) + now.tv_nsec;
}

/*
 * Reading the processor's clock is a system call, and a small step of many views would make several
 * for each.  So for TRUST_NANOSECONDS after a reading, the process is taken to have kept running.
 * If it has not, the next reading is up to so much less than the result before it.
 */
static int64
cpu_clock(void)
{
	static int64 last_cpu;
	static int64 last_wall;
	int64 wall = read_clock(CLOCK_MONOTONIC);

	if (wall - last_wall < TRUST_NANOSECONDS)
		return last_cpu + (wall - last_wall);

	/* While ITIMER_PROF is set, the clock of the whole process moves only at the kernel's ticks. */
	last_cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
	last_wall = read_clock(CLOCK_MONOTONIC);
	return last_cpu;
}

static void
take_sample(SIGNAL_ARGS)
{
	meter_samples++;
}

/* This timer stands still while the process sleeps, and so never wakes an idle worker. */
static void
set_sampling(bool wanted)
{
	struct timeval period = {0, wanted ? SAMPLE_MICROSECONDS : 0};

	sampling = wanted;
	pqsignal(SIGPROF, take_sample);
	if (setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL) != 0)
		elog(LOG, "could not set the timer that samples operators: %m");
}

/* Some view's work begins.  The time since the last meter_stop() was no view's. */
void
meter_start(void)
{
	if (sampling != track_timing)
		set_sampling(track_timing);
	if (sampling)
		charged_until = cpu_clock();
	meter_samples = 0;
}

static void
charge_time(Dataflow *dataflow, int64 *samples)
{
	int64 now = sampling ? cpu_clock() : charged_until;

	dataflow->meter.cpu += Max(now - charged_until, 0);
	charged_until = now;
	*samples += (int64) meter_samples * SAMPLE_WEIGHT;
	meter_samples = 0;
}

/* Charge a dataflow with all the time that has not been charged yet. */
void
meter_stop(Dataflow *dataflow)
{
	charge_time(dataflow, &dataflow->meter.samples);
}

/* The slow path of meter_poll() */
void
meter_charge(Dataflow *dataflow, int64 *samples)
{
	charge_time(dataflow, samples);
	if (dataflow->meter.cpu >= REPORT_NANOSECONDS && dataflow->meter.may_report)
		meter_report(dataflow);
}

/* Take an operator's figures out of it. */
NodeUsage
meter_collect(Operator *op)
{
	NodeUsage usage = op->usage;
	ListCell *cell;

	op->usage = (NodeUsage){0};
	foreach(cell, op->states)
	{
		State *state = lfirst(cell);

		usage.searches += state->searches;
		usage.misses += state->misses;
		state->searches = state->misses = 0;
	}
	return usage;
}

/* A shared dataflow has run.  Each member pays an equal part of its time. */
void
meter_divide(Dataflow *share)
{
	int count = list_length(share->members);
	ListCell *member;
	ListCell *cell;

	meter_stop(share);
	foreach(member, share->members)
	{
		((Dataflow *) lfirst(member))->meter.cpu += share->meter.cpu / count;
		((Dataflow *) lfirst(member))->meter.samples += share->meter.samples / count;
	}
	share->meter.cpu = share->meter.samples = 0;

	/* The last operator is the fanout, which no member has. */
	foreach(cell, share->operators)
	{
		NodeUsage usage = meter_collect(lfirst(cell));

		foreach(member, lnext(share->operators, cell) != NULL ? share->members : NIL)
		{
			Operator *copy =
				list_nth(((Dataflow *) lfirst(member))->operators, foreach_current_index(cell));

			copy->usage.samples += usage.samples / count;
			copy->usage.searches += usage.searches;
			copy->usage.misses += usage.misses;
		}
	}
}

/* For Usage.shape */
uint32
meter_shape(const ViewPlan *plan)
{
	uint32 shape = 0;
	ListCell *cell;

	foreach(cell, plan->nodes)
		shape = hash_combine(shape, ((const PlanNode *) lfirst(cell))->kind);
	return shape;
}

/* Add what a view's own dataflow has been charged to the view's figures in shared memory. */
void
meter_report(Dataflow *dataflow)
{
	int nnodes = list_length(dataflow->operators);
	Usage usage = {.shape = meter_shape(dataflow->plan),
				   .nnodes = nnodes,
				   .fill_percent = fill_progress_percent(dataflow),
				   .cpu = dataflow->meter.cpu,
				   .samples = dataflow->meter.samples,
				   .nodes = palloc(nnodes * sizeof(NodeUsage))};

	Assert(dataflow->meter.may_report);
	for (int i = 0; i < nnodes; i++)
		usage.nodes[i] = meter_collect(list_nth(dataflow->operators, i));
	dataflow->meter.cpu = dataflow->meter.samples = 0;
	if (sampling)
		usage_add(dataflow->view, &usage);
	dataflow->meter.listener(dataflow, &usage);
	pfree(usage.nodes);
}
