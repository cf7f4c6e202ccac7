/*
 * worker.c
 *	  A background worker that makes cuts and runs some of a database's views.
 *
 * It runs a round whenever a commit asks for one or something falls due, and
 * otherwise sleeps.  It exits if nothing is left for it, or if it is asked to
 * make way for another database's.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "scheduler/round.h"
#include "timeline.h"
#include "view/view.h"
#include "worker/worker.h"

/*
 * When commits come faster than rounds, let them gather for this long, so that
 * producers have the processors and the WAL.  stream.sync cuts the rest short.
 */
#define REST_MICROSECONDS 10000

/* Nothing tells us when a session that restores has ended. */
#define RESTORE_POLL_MICROSECONDS 100000

#define MAX_HELD_REQUESTS 128
#define HELD_REQUEST_SPACING 100000

/* A request, and what must have happened before it counts as served */
typedef struct Request
{
	bool open;
	uint64 ticket;
	TimestampTz head;
	int generations; /* of events caused by our own triggers that were awaited */
} Request;

/* Requests that the views have taken, and that wait only for results which are held back */
typedef struct HeldRequests
{
	int count;
	Request items[MAX_HELD_REQUESTS];
} HeldRequests;

/* Put a request at the end.  It takes the place of one that is much like it. */
static void
hold(HeldRequests *held, uint64 ticket, TimestampTz head)
{
	if (held->count > 0 && held->items[held->count - 1].ticket == ticket)
		return;
	if (held->count == MAX_HELD_REQUESTS ||
		(held->count > 1 && head - held->items[held->count - 2].head < HELD_REQUEST_SPACING))
		held->count--;
	held->items[held->count++] = (Request){.ticket = ticket, .head = head};
}

/* Mark as served the requests that came before the time of any result that is still held back. */
static void
serve(HeldRequests *held, const RoundResult *round)
{
	int count = 0;

	while (count < held->count && held->items[count].head < round->held)
		count++;
	if (count > 0)
		worker_mark_served(held->items[count - 1].ticket);
	memmove(held->items, held->items + count, (held->count -= count) * sizeof(Request));
}

/*
 * Pass on to "held" the requests that a round has completed.  The oldest open request keeps its
 * own target, so that a backlog that never clears does not keep it waiting.  It also waits
 * for the events that triggers on views' tables have sent.  Without a cycle those pass
 * through each view only once, so that wait ends after as many generations as there are
 * views.
 */
static void
complete(Request *request, HeldRequests *held, uint64 ticket, const RoundResult *round,
		 bool caused_more)
{
	if (!caused_more && round->complete == round->head)
	{
		request->open = false;
		hold(held, ticket, round->head);
	}
	else if (!request->open)
		*request = (Request){.open = true, .ticket = ticket, .head = round->head};
	else if (round->complete >= request->head && request->generations++ < round->nviews)
		request->head = round->head + 1;
	else if (round->complete >= request->head)
	{
		request->open = false;
		hold(held, request->ticket, round->head);
	}
}

static void
rest(void)
{
	DatabaseSlot *slot = this_worker.slot;
	TimestampTz until = GetCurrentTimestamp() + REST_MICROSECONDS;

	pg_atomic_exchange_u32(&slot->resting, slot->waiters == 0);
	while (slot->waiters == 0 && pg_atomic_read_u32(&slot->resting) != 0 &&
		   GetCurrentTimestamp() < until)
		worker_sleep(until);
	pg_atomic_exchange_u32(&slot->resting, 0);
}

void
stream_worker_main(Datum argument)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream round", ALLOCSET_DEFAULT_SIZES);
	Request request = {0};
	HeldRequests held = {0};
	Scheduler *scheduler;
	RoundResult round;
	uint64 ticket;

	worker_start(DatumGetObjectId(argument), WORKER_VIEWS);
	scheduler = scheduler_create();
	do
	{
		uint64 own_requests = this_worker.requests;
		Unstarted unstarted;

		ticket = pg_atomic_read_u64(&this_worker.slot->requests);
		pg_memory_barrier();
		pgstat_report_activity(STATE_RUNNING, VIEWS_ACTIVITY);

		MemoryContextSwitchTo(context);
		unstarted = this_worker.number == 0 ? unstarted_start() : UNSTARTED_NONE;
		round = round_run(scheduler);
		if (this_worker.number == 0 && unstarted == UNSTARTED_NONE)
		{
			TimestampTz due = connectors_start_workers();

			round.next = Min(round.next, due);
		}
		MemoryContextReset(context);
		if (unstarted != UNSTARTED_NONE)
		{
			round.has_work = true;
			round.next = Min(round.next, GetCurrentTimestamp() + RESTORE_POLL_MICROSECONDS);
		}
		if (unstarted != UNSTARTED_DUE)
			complete(&request, &held, ticket, &round, this_worker.requests != own_requests);
		serve(&held, &round);

		if (round.transactions > 1 && round.complete == round.head)
			rest();
	} while (round.has_work && worker_wait(ticket, round.next));
	worker_exit(this_worker.number == 0 ? round.next : TIME_MAX);
}
