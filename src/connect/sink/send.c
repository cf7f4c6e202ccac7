/*
 * send.c
 *	  A sink's worker: read a batch, send it, and record that it has arrived.
 *
 * A crash between the last two sends the batch again.  The receiver can drop the repeats only if
 * an epoch and a sequence number always stand for the same message.  Two things could break that:
 *
 * - Rows can be visible before they are durable, and after a crash their numbers would go to other
 *   rows.  So take_batch() flushes a commit of its own before a message is sent.
 * - A copy of the database goes on to number its own events.  So it gets another epoch.
 *
 * Each attempt reads its batch afresh, and so leaves out events that have been deleted meanwhile.
 * Under a backlog, a batch is read while the last is on its way, and used if that arrives promptly.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "connect/sink/feed.h"
#include "connect/sink/place.h"
#include "connect/sink/sink.h"
#include "connect/worker.h"
#include "support/error.h"

/* The waits between looks for new rows, and between attempts, double from the first to the last. */
#define FIRST_IDLE_MILLISECONDS 2
#define LAST_IDLE_MILLISECONDS 100
#define FIRST_RETRY_MICROSECONDS (USECS_PER_SEC / 4)
#define LAST_RETRY_MICROSECONDS (30 * USECS_PER_SEC)

/* How long a batch that has been read ahead may wait to be sent */
#define FRESH_MILLISECONDS 100

/* A batch, and the places that it lies between */
typedef struct Parcel
{
	SinkBatch batch;
	Place before;
	Place after;
} Parcel;

typedef struct Sink
{
	const Connector *connector;
	SinkOptions options;
	Registration feed;
	SinkPlace place;
	Parcel current;
	Parcel next;		 /* if it has been read ahead; otherwise its batch is empty */
	TimestampTz next_at; /* when that was */
	long idle_wait;
	int64 retry_wait;
} Sink;

/* Why this is a copy of the database that the sink last ran in, or NULL */
static const char *
describe_copy(const Sink *sink, SinkHome here)
{
	const SinkHome *home = &sink->place.home;

	if (here.system_identifier != home->system_identifier)
		return "the database is in another cluster now";
	if (here.database != home->database)
		return "the database is a copy of another";
	if (here.connector != home->connector)
		return "the sink was restored from a dump";
	if (here.timeline != home->timeline && !sink->options.resume_after_failover)
		return "the server is on a new timeline, after a failover or a recovery";
	return NULL;
}

static void
pause_copy(const char *reason)
{
	connector_pause(
		psprintf("%s; run ALTER CONTINUOUS SINK ... RESUME if it is to send from here", reason));
}

static void
start_sink(Sink *sink)
{
	SinkHome here = sink_home(sink->connector->id);
	const char *copied;

	connector_begin();
	sink->feed = feed_find(sink->connector);
	if (!sink_place_read(sink->connector->id, &sink->place))
		pause_copy("the sink was restored without its place");
	copied = describe_copy(sink, here);
	if (copied != NULL || here.timeline != sink->place.home.timeline)
	{
		sink_place_begin_epoch(&sink->place);
		sink_place_write(&sink->place);
	}
	if (copied != NULL)
		pause_copy(copied);

	/* The commit that stored "seen" or the epoch may itself be visible and not yet durable. */
	sink->place.seen = sink->place.sent;
	sink->current.batch.epoch = sink->next.batch.epoch = sink->place.epoch;
	connector_commit(0);
}

static Place
lock_place(const Sink *sink)
{
	const Consumer *consumer = sink_place_lock(&sink->place);

	if (consumer == NULL || consumer->place.event != sink->place.sent)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the sink's consumer \"%s\" has been read or dropped, so events after "
					   "number " INT64_FORMAT " may be gone",
					   sink->place.consumer, sink->place.sent),
				errhint("RESUME sends those that are retained."));
	return consumer->place;
}

/* Read the next batch.  Returns false if nothing follows the sink's place. */
static bool
take_batch(Sink *sink)
{
	SinkPlace *place = &sink->place;
	Parcel *parcel = &sink->current;
	int64 end;

	connector_begin();
	sink_batch_clear(&parcel->batch);

	/* If the lock had to wait for a rewrite, an earlier snapshot would see the table as empty. */
	PushActiveSnapshot(GetTransactionSnapshot());
	end = feed_end(&sink->feed, GetActiveSnapshot()).event;
	if (end > place->sent)
	{
		parcel->before = lock_place(sink);
		parcel->after = feed_read(&sink->feed, parcel->before, sink->options.key, &parcel->batch);

		/* This write gives the commit something to flush. */
		if (parcel->after.event > place->seen)
		{
			place->seen = end;
			place->seen_at = GetCurrentTimestamp();
			sink_place_write(place);
			ForceSyncCommit();
		}
	}
	PopActiveSnapshot();
	connector_commit(0);
	return end > place->sent && parcel->after.event > place->sent;
}

static void
read_next(void *arg)
{
	Sink *sink = arg;

	sink->next.before = sink->current.after;
	sink->next.after =
		feed_read(&sink->feed, sink->next.before, sink->options.key, &sink->next.batch);
}

/*
 * Read the batch after the current one, as far as rows are known to be durable.  An error is left
 * for take_batch() to meet again, so that the sink fails with all that comes before it recorded.
 */
static void
read_ahead(Sink *sink)
{
	if (sink->current.after.event >= sink->place.seen)
		return;
	sink->next_at = GetCurrentTimestamp();
	connector_begin();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (error_catch(read_next, sink) != NULL || sink->next.after.event > sink->place.seen)
		sink_batch_clear(&sink->next.batch);
	PopActiveSnapshot();
	connector_commit(0);
}

/* Make the batch that was read ahead the current one, unless it is stale or out of turn. */
static bool
take_next(Sink *sink)
{
	Parcel last = sink->current;
	bool is_fit =
		sink->next.batch.count > 0 && sink->next.before.event == sink->place.sent &&
		!TimestampDifferenceExceeds(sink->next_at, GetCurrentTimestamp(), FRESH_MILLISECONDS);

	if (is_fit)
	{
		sink->current = sink->next;
		sink->next = last;
	}
	sink_batch_clear(&sink->next.batch);
	return is_fit;
}

/* Move past the batch's first messages, or past all of it. */
static void
record_sent(Sink *sink, int accepted)
{
	const Parcel *parcel = &sink->current;
	Place to = parcel->after;

	if (accepted < parcel->batch.count)
	{
		to = parcel->before;
		to.event = parcel->batch.messages[accepted - 1].sequence;
	}
	connector_begin();
	lock_place(sink);
	sink_place_move(&sink->place, sink->connector->owner, to);
	connector_commit(accepted);
}

/* The random part keeps sinks that failed together from retrying together. */
static void
back_off(Sink *sink, int64 at_least)
{
	TimestampTz until;
	int64 wait;

	sink->retry_wait =
		Min(Max(2 * sink->retry_wait, FIRST_RETRY_MICROSECONDS), LAST_RETRY_MICROSECONDS);
	wait = sink->retry_wait +
		   (int64) pg_prng_uint64_range(&pg_global_prng_state, 0, sink->retry_wait / 4);
	until = GetCurrentTimestamp() + Max(wait, at_least);
	while (GetCurrentTimestamp() < until)
		connector_wait(PGINVALID_SOCKET,
					   TimestampDifferenceMilliseconds(GetCurrentTimestamp(), until));
}

static void
send_batch(Sink *sink, const Transport *transport, void *state)
{
	SinkBatch *batch = &sink->current.batch;
	Delivery delivery = {0};

	if (batch->count > 0 && transport->begin != NULL)
	{
		transport->begin(state, batch);
		read_ahead(sink);
	}
	if (batch->count > 0)
		delivery = transport->send(state, batch);
	if (delivery.accepted > 0 || batch->count == 0)
		record_sent(sink, delivery.accepted);
	if (delivery.too_large)
	{
		Assert(batch->count > 1);
		batch->max_messages = sink->next.batch.max_messages = batch->count / 2;
	}
	connector_report(delivery.problem);
	if (delivery.problem != NULL)
		back_off(sink, delivery.retry_after);
	else
		sink->retry_wait = 0;
}

/* For an error, from which the user may learn where to SET "start" */
char *
sink_describe_messages(int64 first, int64 last)
{
	if (first == last)
		return psprintf("message " INT64_FORMAT, first);
	return psprintf("messages " INT64_FORMAT " to " INT64_FORMAT, first, last);
}

static SinkBatch
make_batch(const Sink *sink, const Transport *transport)
{
	SinkBatch batch = {.max_messages = sink->options.batch_size > 0 ? sink->options.batch_size
																	: transport->batch_size,
					   .max_bytes = transport->batch_bytes};

	batch.messages = palloc(batch.max_messages * sizeof(SinkMessage));
	initStringInfo(&batch.bytes);
	return batch;
}

/* The body of a sink's worker */
void
sink_run(const Connector *connector, const Transport *transport)
{
	void *state;
	Sink sink = {.connector = connector, .options = sink_options(connector)};
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream sink", ALLOCSET_DEFAULT_SIZES);

	sink.current.batch = make_batch(&sink, transport);
	sink.next.batch = make_batch(&sink, transport);

	/* To lose a commit of record_sent() only repeats a batch, and take_batch() forces its own. */
	SetConfigOption("synchronous_commit", "off", PGC_USERSET, PGC_S_OVERRIDE);

	/* A copy is paused before it has connected to anything. */
	start_sink(&sink);
	state = transport->open(connector);

	for (;;)
	{
		MemoryContextSwitchTo(garbage);
		MemoryContextReset(garbage);
		if (take_next(&sink) || take_batch(&sink))
		{
			send_batch(&sink, transport, state);
			sink.idle_wait = 0;
		}
		else
		{
			connector_report(transport->probe != NULL ? transport->probe(state) : NULL);
			sink.idle_wait =
				Min(Max(2 * sink.idle_wait, FIRST_IDLE_MILLISECONDS), LAST_IDLE_MILLISECONDS);
		}
		connector_wait(PGINVALID_SOCKET, sink.idle_wait);
	}
}
