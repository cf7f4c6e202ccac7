/*
 * source.c
 *	  Sources that read a Kafka topic: their part in the statements, and their worker's loop.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "connect/launch.h"
#include "connect/source/offsets.h"
#include "connect/source/pace.h"
#include "connect/source/rejects.h"
#include "connect/source/take.h"
#include "connect/worker.h"

#define IDLE_MILLISECONDS 1000
#define HELD_MILLISECONDS 10 /* nothing wakes us when the stream's readers catch up */

/* Rejects are kept for a stream's retention, or for a table so long. */
#define TABLE_RETENTION USECS_PER_DAY
#define TRIM_MILLISECONDS 10000

typedef struct Reader
{
	const Connector *connector;
	SourceOptions options;
	Inbox *inbox;
	Pace pace;
	bool in_order; /* Target.has_event_time, in the last transaction */
	TimestampTz trimmed_at;
} Reader;

static void
check_options(List *options)
{
	source_options_read(options);
}

static void
check_target(const Connector *connector)
{
	SourceOptions options = source_options_read(connector->options);

	target_close(target_open(connector, &options));
}

static void
create(const Connector *connector)
{
	SourceOptions options = source_options_read(connector->options);

	offsets_reset(connector->id, source_options_start(&options));
}

/* SET (start = ...) and another topic make the source begin anew.  RESET (start) does not. */
static void
alter(const Connector *before, const Connector *after, List *given)
{
	if ((connector_option(given, "start") != NULL &&
		 connector_option(after->options, "start") != NULL) ||
		strcmp(connector_option(before->options, "topic"),
			   connector_option(after->options, "topic")) != 0)
		create(after);
}

static void
resume(const Connector *connector)
{
	offsets_accept_gap(connector->id);
}

static void
forget(Oid id)
{
	offsets_forget(id);
	rejects_trim(id, TIME_MAX);
}

static void
follow_survey(Reader *self)
{
	Survey *survey = inbox_take_survey(self->inbox);
	bool has_new = false;

	for (int i = 0; survey != NULL && i < survey->nextents; i++)
	{
		Partition *partition = inbox_find(self->inbox, survey->extents[i].partition);

		if (partition != NULL)
			partition->end = survey->extents[i].end;
		has_new |= partition == NULL;
	}
	if (has_new)
	{
		connector_begin();
		offsets_place(self->connector->id, self->inbox, survey);
		connector_commit(0);
	}
	free(survey);
}

/* Fail if a partition has come to a gap, after recording that for RESUME. */
static void
check_gaps(const Reader *self)
{
	ListCell *cell;

	foreach(cell, self->inbox->partitions)
	{
		const Partition *partition = lfirst(cell);

		if (!inbox_is_at_gap(partition))
			continue;
		connector_begin();
		offsets_note_gap(self->connector->id);
		connector_commit(0);
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("partition %d of topic \"%s\" no longer has offset " INT64_FORMAT,
					   partition->number, self->options.topic, partition->fetched),
				errhint("Kafka has deleted messages that were not read, or the topic has been "
						"created again. ALTER CONTINUOUS SOURCE ... RESUME accepts the loss, and "
						"goes on from the oldest message that is left."));
	}
}

static bool
is_time_to_trim(const Reader *self)
{
	return TimestampDifferenceExceeds(self->trimmed_at, GetCurrentTimestamp(), TRIM_MILLISECONDS);
}

/* One transaction.  Returns how many messages it has taken. */
static int64
commit_messages(Reader *self)
{
	Oid id = self->connector->id;
	int64 taken = 0;
	Target *target;

	connector_begin();
	target = target_open(self->connector, &self->options);
	self->in_order = target->has_event_time;

	/* The column is new, so leave it to the next worker to fetch the messages again. */
	if (target->has_headers && !self->inbox->keeps_headers)
		proc_exit(0);
	if (take_is_ready(self->inbox, self->in_order))
		taken = take_messages(id, self->inbox, target, pace_allow(&self->pace, target->stream));
	self->pace.left -= taken;
	offsets_store(id, self->inbox);
	if (is_time_to_trim(self))
	{
		self->trimmed_at = GetCurrentTimestamp();
		rejects_trim(id,
					 self->trimmed_at - (target->stream != NULL ? target->stream->options.retention
																: TABLE_RETENTION));
	}
	target_close(target);
	connector_commit(taken);
	return taken;
}

static bool
has_read_all(const Inbox *inbox)
{
	ListCell *cell;

	foreach(cell, inbox->partitions)
		if (((const Partition *) lfirst(cell))->first != NULL ||
			inbox_expects_more(inbox, lfirst(cell)))
			return false;
	return inbox->knows_ends;
}

static void
run(const Connector *connector)
{
	Reader *self = palloc0(sizeof(Reader));
	MemoryContext round =
		AllocSetContextCreate(CurrentMemoryContext, "stream source", ALLOCSET_SMALL_SIZES);
	TimestampTz start;
	Target *target;
	bool has_headers;

	/* A commit that a crash takes back takes its offsets along, and is made again. */
	SetConfigOption("synchronous_commit", "off", PGC_USERSET, PGC_S_OVERRIDE);

	self->connector = connector;
	self->options = source_options_read(connector->options);
	connector_begin();
	start = offsets_start(connector, &self->options);
	target = target_open(connector, &self->options);
	has_headers = target->has_headers;
	target_close(target);
	connector_commit(0);
	self->inbox = inbox_open(connector, &self->options, start, has_headers);

	for (MemoryContextSwitchTo(round);; MemoryContextReset(round))
	{
		const char *problem;
		int64 taken = 0;

		/* inbox_fill() drains the pipe, so a survey may have to wait for the next round. */
		follow_survey(self);
		inbox_fill(self->inbox);
		check_gaps(self);
		if (take_is_ready(self->inbox, self->in_order) || offsets_have_moved(self->inbox) ||
			is_time_to_trim(self))
			taken = commit_messages(self);

		/* Until the brokers have answered, the last worker's problem may still be true. */
		if ((problem = inbox_problem(self->inbox)) != NULL || self->inbox->knows_ends)
			connector_report(problem);
		launch_vouch(connector->id, problem == NULL && has_read_all(self->inbox));
		connector_wait(self->inbox->client->wakeup, taken > 0 ? 0
													: take_is_ready(self->inbox, self->in_order)
														? HELD_MILLISECONDS
														: IDLE_MILLISECONDS);
	}
}

const ConnectorKind kafka_source_kind = {.server_type = &kafka_server_type,
										 .check_options = check_options,
										 .check_target = check_target,
										 .create = create,
										 .alter = alter,
										 .resume = resume,
										 .forget = forget,
										 .measure = offsets_measure,
										 .run = run};
