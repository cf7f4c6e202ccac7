/*
 * sink.h
 *	  What all sinks have in common, and what each way of sending adds.
 */
#ifndef STREAM_CONNECT_SINK_SINK_H
#define STREAM_CONNECT_SINK_SINK_H

#include "connect/connector.h"
#include "connect/sink/batch.h"
#include "connect/sink/place.h"

/* The values of SinkOptions.start that are not a sequence number */
#define START_EARLIEST 0
#define START_NOW (-1)

typedef struct SinkOptions
{
	int64 start;
	int batch_size; /* 0 for the transport's default */
	bool resume_after_failover;
	const char *topic; /* these two may be NULL, and are for Kafka only */
	const char *key;
} SinkOptions;

/* What came of an attempt to send a batch */
typedef struct Delivery
{
	int accepted;		 /* the receiver has this many, from the first on */
	bool too_large;		 /* it may take the messages in smaller batches */
	const char *problem; /* why to wait before another attempt, or NULL */
	int64 retry_after;	 /* the least such wait, in microseconds */
} Delivery;

/* The methods are called outside a transaction, and raise an error for a refusal that will last. */
typedef struct Transport
{
	int batch_size;
	int batch_bytes;

	/* Returns the state for the other methods. */
	void *(*open)(const Connector *connector);

	/* Optional: set a batch on its way without waiting.  send() follows, with the same batch. */
	void (*begin)(void *state, const SinkBatch *batch);

	/* The batch has a message, and is not needed after the return. */
	Delivery (*send)(void *state, const SinkBatch *batch);

	/* Optional: while there is nothing to send, say what would keep it from arriving, or NULL. */
	const char *(*probe)(void *state);
} Transport;

/* sink.c: methods for a ConnectorKind */
extern SinkOptions sink_read_options(List *options, bool for_kafka);
extern void sink_check_target(const Connector *connector);
extern void sink_create(const Connector *connector);
extern void sink_alter(const Connector *before, const Connector *after, List *given);
extern void sink_resume(const Connector *connector);
extern ConnectorBacklog sink_measure(const Connector *connector);

/* The fields of a ConnectorKind that are the same for every sink */
#define SINK_METHODS \
	.is_sink = true, .check_target = sink_check_target, .create = sink_create, \
	.alter = sink_alter, .resume = sink_resume, .forget = sink_place_forget, \
	.measure = sink_measure

/* send.c */
extern void sink_run(const Connector *connector, const Transport *transport);
extern char *sink_describe_messages(int64 first, int64 last);

static inline SinkOptions
sink_options(const Connector *connector)
{
	return sink_read_options(connector->options,
							 connector->kind->server_type == &kafka_server_type);
}

#endif
