/*
 * sink.c
 *	  A sink's options, and its part in CREATE, ALTER and stream.connectors.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "connect/catalog.h"
#include "connect/sink/feed.h"
#include "connect/sink/place.h"
#include "connect/sink/sink.h"
#include "log/cursor.h"

#define MAX_BATCH_SIZE 100000

static void
refuse_value(const DefElem *option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option->defname, strVal(option->arg)),
			errhint("%s", hint));
}

static int64
read_count(const DefElem *option, int64 most, const char *hint)
{
	char *end;
	int64 count = strtoi64(strVal(option->arg), &end, 10);

	if (*end != '\0' || count < 1 || count > most)
		refuse_value(option, hint);
	return count;
}

static int64
read_start(const DefElem *option)
{
	if (strcmp(strVal(option->arg), "earliest") == 0)
		return START_EARLIEST;
	if (strcmp(strVal(option->arg), "now") == 0)
		return START_NOW;
	return read_count(option, PG_INT64_MAX - 1, "Give 'earliest', 'now' or a sequence number.");
}

SinkOptions
sink_read_options(List *options, bool for_kafka)
{
	SinkOptions result = {.start = START_EARLIEST};
	ListCell *cell;

	foreach(cell, options)
	{
		const DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "start") == 0)
			result.start = read_start(option);
		else if (strcmp(option->defname, "batch_size") == 0)
			result.batch_size = (int) read_count(
				option, MAX_BATCH_SIZE, psprintf("Give a number from 1 to %d.", MAX_BATCH_SIZE));
		else if (strcmp(option->defname, "resume_after_failover") == 0)
		{
			if (!parse_bool(strVal(option->arg), &result.resume_after_failover))
				refuse_value(option, "Give true or false.");
		}
		else if (for_kafka && strcmp(option->defname, "topic") == 0)
			result.topic = strVal(option->arg);
		else if (for_kafka && strcmp(option->defname, "key") == 0)
			result.key = strVal(option->arg);
		else
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized option \"%s\" for a sink", option->defname),
					errhint("The options of this sink are %sstart, batch_size and "
							"resume_after_failover.",
							for_kafka ? "topic, key, " : ""));
	}
	return result;
}

void
sink_check_target(const Connector *connector)
{
	feed_check(connector, sink_options(connector).key);
}

/* The place that a value of "start" stands for.  Retention keeps off until the transaction ends. */
static Place
find_start(const Registration *feed, int64 start)
{
	Place place;
	Snapshot snapshot;
	Place end;

	if (feed->kind == KIND_STREAM && start != START_EARLIEST)
		consumer_await_order(feed->id);
	consumer_lock_start(feed->id);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	end = feed_end(feed, snapshot);
	UnregisterSnapshot(snapshot);
	if (start > end.event + 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" has not reached sequence number " INT64_FORMAT,
					   get_rel_name(feed->relation), start),
				errhint("Its next message will have the number " INT64_FORMAT ".", end.event + 1));
	if (start == START_NOW || start == end.event + 1)
		return end;
	place = feed_beginning(feed);
	place.event = Max(place.event, start - 1);
	return place;
}

void
sink_create(const Connector *connector)
{
	Registration feed = feed_find(connector);
	SinkPlace place = sink_place_make(connector, feed.id);

	sink_place_move(&place, connector->owner, find_start(&feed, sink_options(connector).start));
}

static bool
is_at_home(const SinkPlace *place)
{
	SinkHome here = sink_home(place->connector);

	return memcmp(&here, &place->home, sizeof(SinkHome)) == 0;
}

/* SET (start = ...) moves the sink, and RESET does not. */
void
sink_alter(const Connector *before, const Connector *after, List *given)
{
	Registration feed = feed_find(after);
	SinkPlace place;
	Place to;

	if (connector_option(given, "start") == NULL ||
		connector_option(after->options, "start") == NULL || !sink_place_read(after->id, &place))
		return;
	to = find_start(&feed, sink_options(after).start);

	/*
	 * Under the old epoch a receiver would drop what is sent again.  In a copy, the worker has yet
	 * to begin an epoch, and must still find that it is away from home.
	 */
	if (to.event < place.sent && is_at_home(&place))
		sink_place_begin_epoch(&place);
	sink_place_move(&place, after->owner, to);
}

/* RESUME accepts what made send.c stop: a copy of the database, or a place that is lost. */
void
sink_resume(const Connector *connector)
{
	Registration feed = feed_find(connector);
	const Consumer *consumer;
	SinkPlace place;
	Place to;

	if (!sink_place_read(connector->id, &place))
	{
		/* The sink may be hand-made, and a place would hold back its target's retention. */
		sink_check_target(connector);

		/* A sequence number in "start" belongs to events that were not restored. */
		place = sink_place_make(connector, feed.id);
		sink_place_move(&place, connector->owner,
						find_start(&feed, Min(sink_options(connector).start, START_EARLIEST)));
		return;
	}
	if (!is_at_home(&place))
		sink_place_begin_epoch(&place);
	consumer = sink_place_lock(&place);
	if (consumer != NULL && consumer->place.event == place.sent)
		to = consumer->place;
	else
		to = find_start(&feed, place.sent + 1);
	sink_place_move(&place, connector->owner, to);
}

/*
 * A view's rows do not say when they were written.  The first that is unsent has waited at least
 * since the worker saw it, or else, in a sink that is not running, at most since it stopped.
 */
static int64
view_lag(const SinkPlace *place)
{
	ConnectorState state = catalog_read_state(place->connector);

	if (place->seen > place->sent)
		return Max(GetCurrentTimestamp() - place->seen_at, 0);
	if (state.paused || state.failed)
		return Max(GetCurrentTimestamp() - state.since, 0);
	return 0;
}

ConnectorBacklog
sink_measure(const Connector *connector)
{
	Snapshot snapshot = GetActiveSnapshot();
	const Consumer *consumer;
	Registration feed;
	SinkPlace place;
	int64 pending;

	if (!sink_place_read(connector->id, &place) ||
		!registry_find_id(place.source, snapshot, &feed) ||
		(consumer = consumer_find(place.source, place.consumer, snapshot)) == NULL)
		return (ConnectorBacklog){-1, -1};
	if (feed.kind == KIND_STREAM)
	{
		Backlog backlog = log_backlog(feed.id, snapshot, consumer->place, NULL, NULL);

		return (ConnectorBacklog){backlog.events, backlog.lag};
	}
	pending = feed_end(&feed, snapshot).event - consumer->place.event;
	return (ConnectorBacklog){pending, pending > 0 ? view_lag(&place) : 0};
}
