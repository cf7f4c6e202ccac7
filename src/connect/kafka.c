/*
 * kafka.c
 *	  Making a librdkafka client that is safe inside a server process.
 *
 * The client's threads must never run PostgreSQL's code.  They are started with every signal
 * blocked, so that no handler runs in them, and they reach the worker only by writing to a pipe.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "storage/fd.h"
#include "utils/memutils.h"

#include "connect/kafka.h"

#define OAUTH_OPTION "sasl.oauthbearer.config"

/* How much an error says about why there is no connection */
static int
rank(rd_kafka_resp_err_t error)
{
	switch (error)
	{
		case RD_KAFKA_RESP_ERR_NO_ERROR:
			return 0;
		case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
			return 1;
		case RD_KAFKA_RESP_ERR__AUTHENTICATION:
		case RD_KAFKA_RESP_ERR__SSL:
			return 3;
		default:
			return 2;
	}
}

/* After this option's name, librdkafka quotes a part of its value, which is a secret. */
static void
cut_quotation(char *reason)
{
	char *name = strstr(reason, OAUTH_OPTION);

	if (name != NULL)
		name[strlen(OAUTH_OPTION)] = '\0';
}

/* The first of equally telling errors is kept, or last_error would change at every attempt. */
static void
on_error(rd_kafka_t *handle, int error, const char *reason, void *opaque)
{
	KafkaClient *client = opaque;
	char *timing;

	/* Some brokers refuse a password by hanging up. */
	if (error == RD_KAFKA_RESP_ERR__TRANSPORT && strstr(reason, " in state AUTH") != NULL)
		error = RD_KAFKA_RESP_ERR__AUTHENTICATION;
	if (rank(error) <= rank(client->error))
		return;
	client->error = error;
	strlcpy(client->reason, reason, sizeof(client->reason));
	cut_quotation(client->reason);
	if ((timing = strstr(client->reason, " (after ")) != NULL)
		*timing = '\0';
}

static void
open_pipe(KafkaClient *client)
{
	int ends[2];

	if (pipe(ends) != 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not create a pipe: %m"));
	for (size_t i = 0; i < lengthof(ends); i++)
	{
		ReserveExternalFD();
		if (!pg_set_noblock(ends[i]) || fcntl(ends[i], F_SETFD, FD_CLOEXEC) != 0)
			elog(ERROR, "could not set the mode of a pipe: %m");
	}
	client->wakeup = ends[0];
	client->wakeup_writer = ends[1];
}

KafkaClient *
kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
	KafkaClient *client = MemoryContextAllocZero(TopMemoryContext, sizeof(KafkaClient));
	sigset_t all;
	sigset_t before;

	open_pipe(client);
	rd_kafka_conf_set_opaque(conf, client);
	rd_kafka_conf_set_error_cb(conf, on_error);

	/* Its log would go to stderr from any thread, and errors come to on_error() as well. */
	rd_kafka_conf_set_log_cb(conf, NULL);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	client->handle = rd_kafka_new(type, conf, client->reason, sizeof(client->reason));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	cut_quotation(client->reason);

	/* The cause may be a missing password or file, which can be put right without RESUME. */
	if (client->handle == NULL)
		ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				errmsg("could not set up a connection to Kafka: %s", client->reason),
				errhint("Check the options of the server, and the owner's user mapping."));
	kafka_watch(client, rd_kafka_queue_get_main(client->handle));
	return client;
}

void
kafka_watch(KafkaClient *client, rd_kafka_queue_t *queue)
{
	rd_kafka_queue_io_event_enable(queue, client->wakeup_writer, "", 1);
}

void
kafka_poll(KafkaClient *client)
{
	char bytes[256];

	while (read(client->wakeup, bytes, sizeof(bytes)) == sizeof(bytes))
		continue;
	rd_kafka_poll(client->handle, 0);
}

char *
kafka_problem(const KafkaClient *client)
{
	switch (client->error)
	{
		case RD_KAFKA_RESP_ERR_NO_ERROR:
			return NULL;
		case RD_KAFKA_RESP_ERR__AUTHENTICATION:
			return psprintf("authentication with Kafka failed; check the user mapping: %s",
							client->reason);
		case RD_KAFKA_RESP_ERR__SSL:
			return psprintf("could not set up TLS with a Kafka broker: %s", client->reason);
		default:
			return psprintf("could not reach a Kafka broker: %s", client->reason);
	}
}

void
kafka_clear_problem(KafkaClient *client)
{
	client->error = RD_KAFKA_RESP_ERR_NO_ERROR;
}

char *
kafka_topic_problem(const char *topic, rd_kafka_resp_err_t error)
{
	switch (error)
	{
		case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
		case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
			return psprintf("topic \"%s\" does not exist", topic);
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
			return psprintf("Kafka does not let this user use topic \"%s\"", topic);
		default:
			return psprintf("topic \"%s\" is not available: %s", topic, rd_kafka_err2str(error));
	}
}
