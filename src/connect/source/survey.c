/*
 * survey.c
 *	  Asking the brokers, once a second, which partitions a topic has and where they end.
 *
 * librdkafka has only blocking calls for this, and a request waits behind any fetch on the same
 * connection.  So a thread makes them, and the worker stays free to read messages and to exit.
 * The thread has every signal blocked, and calls nothing of PostgreSQL's.
 */
#include "postgres.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "utils/memutils.h"

#include "connect/source/message.h"
#include "connect/source/survey.h"
#include "timeline.h"

#define REQUEST_MILLISECONDS 10000

/* The pauses after a survey that has succeeded, and after one that has failed */
#define USUAL_PAUSE_MILLISECONDS 1000
#define RETRY_PAUSE_MILLISECONDS 250

struct Surveyor
{
	rd_kafka_t *handle;
	rd_kafka_topic_t *topic;
	int wakeup;
	int nchosen; /* 0 for all partitions */
	int32 *chosen;

	pthread_mutex_t mutex; /* guards the rest */
	int64 start;		   /* in Kafka's milliseconds, or RD_KAFKA_OFFSET_BEGINNING */
	Survey *newest;
};

/*
 * Set one field of each extent to the first offset at or after a time.  In the protocol, the
 * logical offsets for the beginning and the end serve as times.
 */
static void
ask_offsets(const Surveyor *self, Survey *survey, int64 time, size_t field)
{
	rd_kafka_topic_partition_list_t *list;

	if (survey->error != RD_KAFKA_RESP_ERR_NO_ERROR || survey->nextents == 0)
		return;
	list = rd_kafka_topic_partition_list_new(survey->nextents);
	for (int i = 0; i < survey->nextents; i++)
		rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(self->topic),
										  survey->extents[i].partition)
			->offset = time;
	survey->error = rd_kafka_offsets_for_times(self->handle, list, REQUEST_MILLISECONDS);
	for (int i = 0; i < survey->nextents && survey->error == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
	{
		int64 offset = list->elems[i].offset;

		/* A partition whose leader was not asked keeps the time in place of an offset. */
		survey->error = list->elems[i].err;
		if (survey->error == RD_KAFKA_RESP_ERR_NO_ERROR && offset == time)
			survey->error = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
		memcpy((char *) &survey->extents[i] + field, &offset, sizeof(offset));
	}
	rd_kafka_topic_partition_list_destroy(list);
}

static rd_kafka_resp_err_t
count_partitions(const Surveyor *self, int *count)
{
	const rd_kafka_metadata_t *metadata;
	rd_kafka_resp_err_t error =
		rd_kafka_metadata(self->handle, false, self->topic, &metadata, REQUEST_MILLISECONDS);

	*count = 0;
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		return error;
	error = metadata->topic_cnt > 0 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR && (*count = metadata->topics[0].partition_cnt) == 0)
		error = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	rd_kafka_metadata_destroy(metadata);
	return error;
}

/* Returns NULL if there is no memory. */
static Survey *
make_survey(const Surveyor *self, int64 start)
{
	int count;
	rd_kafka_resp_err_t error = count_partitions(self, &count);
	Survey *survey = calloc(1, sizeof(Survey) + count * sizeof(Extent));

	if (survey == NULL)
		return NULL;
	survey->error = error;
	survey->npartitions = count;
	for (int i = 0; self->nchosen > 0 ? i < self->nchosen && self->chosen[i] < count : i < count;
		 i++)
		survey->extents[survey->nextents++].partition = self->nchosen > 0 ? self->chosen[i] : i;

	/* The ends come before the starts, so that no message of a later time lies before an end. */
	ask_offsets(self, survey, RD_KAFKA_OFFSET_BEGINNING, offsetof(Extent, first));
	ask_offsets(self, survey, RD_KAFKA_OFFSET_END, offsetof(Extent, end));
	if (start >= 0)
		ask_offsets(self, survey, start, offsetof(Extent, start));
	for (Extent *extent = survey->extents; extent < survey->extents + survey->nextents; extent++)
		extent->start = start < 0 ? extent->first : extent->start < 0 ? extent->end : extent->start;
	survey->finished = time(NULL);
	return survey;
}

static void *
keep_surveying(void *arg)
{
	Surveyor *self = arg;

	for (;;)
	{
		int pause = RETRY_PAUSE_MILLISECONDS;
		Survey *survey;
		int64 start;

		pthread_mutex_lock(&self->mutex);
		start = self->start;
		pthread_mutex_unlock(&self->mutex);

		if ((survey = make_survey(self, start)) != NULL)
		{
			if (survey->error == RD_KAFKA_RESP_ERR_NO_ERROR)
				pause = USUAL_PAUSE_MILLISECONDS;
			pthread_mutex_lock(&self->mutex);
			free(self->newest);
			self->newest = survey;
			pthread_mutex_unlock(&self->mutex);

			/* If the pipe is full, the worker has been woken already. */
			while (write(self->wakeup, "", 1) < 0 && errno == EINTR)
				continue;
		}
		nanosleep(&(struct timespec){pause / 1000, pause % 1000 * 1000000L}, NULL);
	}
	return NULL;
}

Surveyor *
survey_begin(KafkaClient *client, rd_kafka_topic_t *topic, const SourceOptions *options,
			 TimestampTz start)
{
	Surveyor *self = palloc(sizeof(Surveyor));
	pthread_t thread;
	sigset_t all;
	sigset_t before;
	int failure;

	*self = (Surveyor){.handle = client->handle,
					   .topic = topic,
					   .wakeup = client->wakeup_writer,
					   .chosen = palloc(bms_num_members(options->partitions) * sizeof(int32)),
					   .start = start > UNIX_EPOCH ? (start - UNIX_EPOCH) / 1000
												   : RD_KAFKA_OFFSET_BEGINNING};
	for (int number = -1; (number = bms_next_member(options->partitions, number)) >= 0;)
		self->chosen[self->nchosen++] = number;
	pthread_mutex_init(&self->mutex, NULL);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	failure = pthread_create(&thread, NULL, keep_surveying, self);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if ((errno = failure) != 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not start a thread: %m"));
	return self;
}

Survey *
survey_take(Surveyor *self)
{
	Survey *survey;

	pthread_mutex_lock(&self->mutex);
	survey = self->newest;
	self->newest = NULL;
	if (survey != NULL && survey->error == RD_KAFKA_RESP_ERR_NO_ERROR && survey->nextents > 0)
		self->start = RD_KAFKA_OFFSET_BEGINNING;
	pthread_mutex_unlock(&self->mutex);
	return survey;
}
