/*
 * kafka.h
 *	  Making a librdkafka client that is safe inside a server process.
 */
#ifndef STREAM_CONNECT_KAFKA_H
#define STREAM_CONNECT_KAFKA_H

#include <librdkafka/rdkafka.h>

#include "connect/connector.h"

/* It lasts until the worker exits, and is never destroyed. */
typedef struct KafkaClient
{
	rd_kafka_t *handle;
	pgsocket wakeup; /* for connector_wait() */
	int wakeup_writer;
	rd_kafka_resp_err_t error; /* the most telling one since kafka_clear_problem() */
	char reason[512];
} KafkaClient;

/*
 * A configuration with the server's options and the owner's credentials.  "defaults" has names and
 * values in turn and ends with NULL; the server's options override them.
 */
extern rd_kafka_conf_t *kafka_configure(const Connector *connector, const char *const *defaults);
extern void kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value);

/* This takes over the configuration.  The client's main queue is watched. */
extern KafkaClient *kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf);

/* Make client->wakeup readable whenever a queue ceases to be empty. */
extern void kafka_watch(KafkaClient *client, rd_kafka_queue_t *queue);

/*
 * Drain client->wakeup, and serve the main queue: errors, and any delivery reports.  Callbacks run
 * within this call, and must not call PostgreSQL, since an ERROR would jump over librdkafka.
 */
extern void kafka_poll(KafkaClient *client);

/* In plain words, what has gone wrong with the connection, or NULL */
extern char *kafka_problem(const KafkaClient *client);
extern void kafka_clear_problem(KafkaClient *client);

/* In plain words, an error that concerns a topic */
extern char *kafka_topic_problem(const char *topic, rd_kafka_resp_err_t error);

/* Refuse a missing or malformed "topic" option. */
extern void kafka_check_topic(const char *topic);

#endif
