/*
 * survey.h
 *	  Asking the brokers, once a second, which partitions a topic has and where they end.
 */
#ifndef STREAM_CONNECT_SOURCE_SURVEY_H
#define STREAM_CONNECT_SOURCE_SURVEY_H

#include <time.h>

#include "connect/kafka.h"
#include "connect/source/options.h"

typedef struct Extent
{
	int32 partition;
	int64 first; /* the offset of the oldest message */
	int64 end;	 /* after the newest one that is not behind an open Kafka transaction */
	int64 start; /* of the first at or after the start time, until a survey has succeeded */
} Extent;

typedef struct Survey
{
	time_t finished;
	rd_kafka_resp_err_t error;
	int npartitions; /* of the whole topic */
	int nextents;	 /* one for each chosen partition that exists */
	Extent extents[FLEXIBLE_ARRAY_MEMBER];
} Survey;

typedef struct Surveyor Surveyor;

/* Each survey makes client->wakeup readable.  The options must last until the worker exits. */
extern Surveyor *survey_begin(KafkaClient *client, rd_kafka_topic_t *topic,
							  const SourceOptions *options, TimestampTz start);

/* The newest survey that has not been taken, which the caller must free(); or NULL */
extern Survey *survey_take(Surveyor *self);

#endif
