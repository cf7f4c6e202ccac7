/*
 * topic.c
 *	  Sinks into Kafka.
 *
 * A receiver drops what is not above the last sequence number that it has had from a partition.
 * So a partition must never get a message while an earlier one is missing, and a repeat must go to
 * the same partition as the first time.  The forced settings and choose_partition() see to that.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "connect/kafka.h"
#include "connect/sink/sink.h"
#include "connect/worker.h"

/* How long a batch may go unacknowledged before we look for the reason, and look again */
#define PROBE_MILLISECONDS 1000

/* rd_kafka_metadata() blocks, and so delays a shutdown by as much. */
#define METADATA_MILLISECONDS 1000

typedef struct Producer
{
	KafkaClient *client;
	rd_kafka_topic_t *topic;
	const char *topic_name;
	int queued;				   /* of the batch's messages, from the first on */
	int unreported;			   /* those without a delivery report */
	rd_kafka_resp_err_t error; /* the first that a report gave */
	TimestampTz probe_at;
	char problem[1024]; /* what the last probe found, or empty */
} Producer;

static void
on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client)
{
	Producer *producer = message->_private;

	producer->unreported--;

	/* A fatal error purges the queues, perhaps before the message that caused it is reported. */
	if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR &&
		(producer->error == RD_KAFKA_RESP_ERR_NO_ERROR ||
		 producer->error == RD_KAFKA_RESP_ERR__PURGE_QUEUE))
		producer->error = message->err;
}

static void *
open_producer(const Connector *connector)
{
	/* murmur2 is what Java's producers use, so that topics with the same keys line up. */
	static const char *const defaults[] = {"partitioner",	   "murmur2", "linger.ms", "2",
										   "retry.backoff.ms", "250",	  NULL};
	rd_kafka_conf_t *conf = kafka_configure(connector, defaults);
	Producer *producer = palloc0(sizeof(Producer));

	/*
	 * A message is retried for as long as it takes, and one that is refused stops the producer
	 * before it sends another.
	 */
	kafka_set(conf, "enable.idempotence", "true");
	kafka_set(conf, "enable.gapless.guarantee", "true");
	kafka_set(conf, "max.in.flight", "1");
	kafka_set(conf, "acks", "all");
	kafka_set(conf, "retries", "2147483647");
	kafka_set(conf, "message.timeout.ms", "0");
	rd_kafka_conf_set_dr_msg_cb(conf, on_report);

	producer->client = kafka_open(RD_KAFKA_PRODUCER, conf);
	producer->topic_name = sink_options(connector).topic;
	producer->topic = rd_kafka_topic_new(producer->client->handle, producer->topic_name, NULL);
	if (producer->topic == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s", kafka_topic_problem(producer->topic_name, rd_kafka_last_error())));
	return producer;
}

/* Ask the brokers about the topic.  Returns what is wrong, or NULL. */
static const char *
find_problem(Producer *producer)
{
	const rd_kafka_metadata_t *metadata;
	rd_kafka_resp_err_t error = rd_kafka_metadata(producer->client->handle, false, producer->topic,
												  &metadata, METADATA_MILLISECONDS);

	kafka_poll(producer->client);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		error = metadata->topic_cnt > 0 ? metadata->topics[0].err : error;
		rd_kafka_metadata_destroy(metadata);
		kafka_clear_problem(producer->client);
	}
	if (kafka_problem(producer->client) != NULL)
		return kafka_problem(producer->client);
	return error != RD_KAFKA_RESP_ERR_NO_ERROR ? kafka_topic_problem(producer->topic_name, error)
											   : NULL;
}

/* librdkafka reports a lost connection, but never that it has one again. */
static const char *
probe_producer(void *state)
{
	Producer *producer = state;

	kafka_poll(producer->client);
	if (GetCurrentTimestamp() >= producer->probe_at)
	{
		const char *problem = find_problem(producer);

		strlcpy(producer->problem, problem != NULL ? problem : "", sizeof(producer->problem));
		producer->probe_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PROBE_MILLISECONDS);
	}
	return producer->problem[0] != '\0' ? producer->problem : NULL;
}

/* An error of class 08 makes the worker start again, with a new producer. */
static void
raise_failure(const Producer *producer, rd_kafka_resp_err_t error, int64 first, int64 last)
{
	const char *messages = sink_describe_messages(first, last);

	switch (error)
	{
		case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
		case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("%s cannot go to topic \"%s\": a message is too large", messages,
						   producer->topic_name),
					errhint("Make the server's option message.max.bytes and the topic's "
							"max.message.bytes agree, and fit the message."));
			break;
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
		case RD_KAFKA_RESP_ERR_INVALID_RECORD:
		case RD_KAFKA_RESP_ERR_INVALID_MSG:
		case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
		case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
			ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
					errmsg("topic \"%s\" refused %s: %s", producer->topic_name, messages,
						   rd_kafka_err2str(error)),
					errhint("Remove the cause, and run ALTER CONTINUOUS SINK ... RESUME."));
			break;
		default:
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("%s", kafka_topic_problem(producer->topic_name, error)));
	}
}

/* Whatever the partitioner, librdkafka would spread the messages that have no key. */
static int32
choose_partition(const SinkMessage *message)
{
	return message->key >= 0 ? RD_KAFKA_PARTITION_UA : 0;
}

/* Queue messages until one is refused, and return their number.  They are not copied. */
static int
queue_messages(Producer *producer, const SinkBatch *batch)
{
	for (int i = 0; i < batch->count; i++)
	{
		const SinkMessage *message = &batch->messages[i];

		if (rd_kafka_produce(producer->topic, choose_partition(message), 0,
							 batch->bytes.data + message->value, message->value_size,
							 message->key >= 0 ? batch->bytes.data + message->key : NULL,
							 message->key_size, producer) != 0)
			return i;
	}
	return batch->count;
}

static void
await_reports(Producer *producer)
{
	TimestampTz overdue = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PROBE_MILLISECONDS);

	for (kafka_poll(producer->client); producer->unreported > 0; kafka_poll(producer->client))
	{
		if (GetCurrentTimestamp() >= overdue)
		{
			const char *problem = probe_producer(producer);

			if (producer->unreported == 0)
				break;
			connector_report(problem != NULL ? problem
											 : "the brokers have yet to acknowledge messages");
		}
		connector_wait(producer->client->wakeup, PROBE_MILLISECONDS);
	}
}

static void
begin_sending(void *state, const SinkBatch *batch)
{
	Producer *producer = state;

	producer->unreported = producer->queued = queue_messages(producer, batch);

	/* A message that could not be queued comes first in the next batch, and is dealt with here. */
	if (producer->queued == 0)
	{
		int64 first = batch->messages[0].sequence;
		rd_kafka_resp_err_t error = rd_kafka_last_error();

		if (error == RD_KAFKA_RESP_ERR__FATAL)
			error = rd_kafka_fatal_error(producer->client->handle, NULL, 0);
		raise_failure(producer, error, first, first);
	}
}

static Delivery
finish_sending(void *state, const SinkBatch *batch)
{
	Producer *producer = state;

	await_reports(producer);
	if (producer->error == RD_KAFKA_RESP_ERR__PURGE_QUEUE)
		producer->error = rd_kafka_fatal_error(producer->client->handle, NULL, 0);
	if (producer->error != RD_KAFKA_RESP_ERR_NO_ERROR)
		raise_failure(producer, producer->error, batch->messages[0].sequence,
					  batch->messages[producer->queued - 1].sequence);

	kafka_clear_problem(producer->client);
	producer->problem[0] = '\0';
	producer->probe_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PROBE_MILLISECONDS);
	return (Delivery){.accepted = producer->queued};
}

static void
check_options(List *options)
{
	kafka_check_topic(sink_read_options(options, true).topic);
}

static void
run_producer(const Connector *connector)
{
	static const Transport transport = {.batch_size = 20000,
										.batch_bytes = 4 * 1024 * 1024,
										.open = open_producer,
										.begin = begin_sending,
										.send = finish_sending,
										.probe = probe_producer};

	sink_run(connector, &transport);
}

const ConnectorKind kafka_sink_kind = {SINK_METHODS, .server_type = &kafka_server_type,
									   .check_options = check_options, .run = run_producer};
