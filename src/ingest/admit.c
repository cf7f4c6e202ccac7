/*
 * admit.c
 *	  What a producer does about a stream's max_lag.
 *
 * A transaction waits, or is refused, when it first comes to the stream.  Once let
 * in it is left to finish.  Shedding is decided as the events go by.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ingest/admit.h"
#include "ingest/backlog.h"
#include "log/append.h"
#include "settings.h"

#define EVENTS_PER_LOOK 64

/*
 * Shedding keeps the share of events that the readers can take, corrected gently to
 * hold the lag near a target: even weights make the best estimates.  Whatever is known
 * of the rates, the share also falls steeply once the lag is over max_lag.  The lags
 * here are multiples of max_lag, and the halvings are for each such multiple.
 */
#define TARGET_LAG 0.9
#define GENTLE_HALVINGS 2
#define STEEP_HALVINGS 10
#define LEAST_LAG 0.5 /* below this nothing is shed */
#define MOST_LAG 3	  /* above it the share falls no further */

/* A stream that this transaction has been let in to; in TopTransactionContext */
typedef struct Ticket
{
	int64 stream;
	int64 max_lag;
	int64 sent; /* sent and kept include what a subtransaction has undone */
	int64 kept;
} Ticket;

struct Admission
{
	const StreamDef *stream;
	Ticket *ticket;
	int64 offered;
	double stride; /* one event in so many is kept; 0 if the readers are well within max_lag */
};

static List *tickets;

/* Our own workers are never held back or shed: producers are waiting for their work to finish. */
static bool
is_our_worker(void)
{
	return MyBgworkerEntry != NULL && strcmp(MyBgworkerEntry->bgw_library_name, "stream") == 0;
}

static void
refuse_producer(const StreamDef *stream, bool waited)
{
	const char *name = get_rel_name(stream->relid);

	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
			waited ? errmsg("timed out waiting for the readers of stream \"%s\"", name)
				   : errmsg("stream \"%s\" is overloaded", name),
			errdetail("Its slowest running reader is further behind than its max_lag of %s.",
					  duration_to_string(stream->options.max_lag)),
			errhint("Try again later. stream.views and stream.triggers show which is behind.%s",
					waited ? " stream.overload_timeout sets how long to wait." : ""));
}

/*
 * Refuse a producer, or make it wait, if the stream is overloaded.  A transaction that has already
 * written never waits, since it may hold a lock that the readers need.
 */
static void
hold_back(const StreamDef *stream)
{
	if (stream->options.overload == OVERLOAD_ERROR &&
		backlog_read(stream).lag > stream->options.max_lag)
		refuse_producer(stream, false);
	if (stream->options.overload == OVERLOAD_WAIT &&
		!TransactionIdIsValid(GetTopTransactionIdIfAny()) && !log_append_has_begun() &&
		!backlog_wait(stream, setting_overload_timeout))
		refuse_producer(stream, true);
}

static Ticket *
get_ticket(const StreamDef *stream)
{
	MemoryContext caller;
	Ticket *ticket;
	ListCell *cell;

	foreach(cell, tickets)
		if (((Ticket *) lfirst(cell))->stream == stream->id)
			return lfirst(cell);
	if (!is_our_worker())
		hold_back(stream);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	ticket = palloc(sizeof(Ticket));
	*ticket = (Ticket){stream->id, stream->options.max_lag};
	tickets = lappend(tickets, ticket);
	MemoryContextSwitchTo(caller);
	return ticket;
}

/* May wait, or raise an error.  Returns NULL if the stream has no max_lag. */
Admission *
admit_begin(const StreamDef *stream)
{
	Admission *admission;

	if (stream->options.max_lag == 0)
		return NULL;
	admission = palloc(sizeof(Admission));
	*admission = (Admission){stream, get_ticket(stream)};
	return admission;
}

/*
 * Choose Admission.stride.  A stride of 1 sheds nothing new but finishes a run that has begun; 0
 * bypasses the runs altogether.
 */
static double
choose_stride(const StreamDef *stream)
{
	BacklogReading reading;
	double lag;
	double gentle;
	double steep;

	if (stream->options.overload != OVERLOAD_SHED || is_our_worker())
		return 0;
	reading = backlog_read(stream);
	lag = Min((double) reading.lag / (double) stream->options.max_lag, MOST_LAG);
	gentle = reading.excess * exp2(GENTLE_HALVINGS * (lag - TARGET_LAG));
	steep = exp2(STEEP_HALVINGS * Max(lag - 1, 0));
	return lag < LEAST_LAG ? 0 : Max(gentle, steep);
}

/* The weight of the statement's next event, or 0 if it is to be shed */
int64
admit_event(Admission *admission)
{
	int64 weight = 1;

	if (admission->offered++ % EVENTS_PER_LOOK == 0)
		admission->stride = choose_stride(admission->stream);
	if (admission->stride > 0)
		weight = backlog_draw_weight(admission->stream, admission->stride);
	admission->ticket->sent++;
	admission->ticket->kept += weight > 0;
	return weight;
}

/*
 * Add a committed transaction's events to the backlogs.  A prepared transaction is not added here,
 * and counts only once a cut has placed it.
 */
static void
on_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	foreach(cell, event == XACT_EVENT_COMMIT ? tickets : NIL)
	{
		const Ticket *ticket = lfirst(cell);

		if (ticket->sent > 0)
			backlog_note_commit(ticket->stream, ticket->max_lag, ticket->sent, ticket->kept);
	}
	tickets = NIL;
}

/*
 * Call this after wakeup_init().  Transaction callbacks run in reverse order of registration, and
 * backlog_note_commit() must run before the worker is woken: a note made after its cut would count
 * the events twice.
 */
void
admit_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
}
