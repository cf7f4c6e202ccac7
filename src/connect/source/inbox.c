/*
 * inbox.c
 *	  The messages that have been fetched from each partition, and wait to be taken.
 *
 * All partitions are fetched into one queue of librdkafka's, which we empty into blocks of our own.
 * One of its messages would pin the whole reply that it came in, and a partition that is ahead of
 * the others may keep its messages for long.  A partition that has its share of the memory is
 * stopped, and later started again at Partition.fetched.
 *
 * on_message() runs within librdkafka, so it allocates with malloc() and raises no error.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "connect/source/inbox.h"
#include "timeline.h"

/*
 * The partitions share so many bytes, but each has room for at least the second number.  One is
 * stopped at a third of its room, since more may be on the way, and is started again at a quarter.
 */
#define INBOX_BYTES (192 * 1024 * 1024)
#define LEAST_ROOM (384 * 1024)
#define BLOCK_BYTES (32 * 1024)

/*
 * The size of a reply, unless one batch is larger.  Stopping a partition wastes its part of the
 * fetch that is under way.  Under a backlog one partition fills a reply of this size, so the next
 * fetch is for another.
 */
#define FETCH_BYTES 524288

/* librdkafka stops fetching while its queue has either of these. */
#define QUEUE_MESSAGES 200000
#define QUEUE_KILOBYTES 65536

/* After so long without a successful survey, partitions may have grown unknown to us. */
#define STALE_SECONDS 3

/* The last time that fits in a TimestampTz, in Kafka's milliseconds */
#define LAST_MILLISECOND (END_TIMESTAMP / 1000)

struct InboxBlock
{
	InboxBlock *next;
	Size size;
	Size used;
	Size waiting; /* of its messages */
	char bytes[FLEXIBLE_ARRAY_MEMBER];
};

Inbox *
inbox_open(const Connector *connector, const SourceOptions *options, TimestampTz start,
		   bool keeps_headers)
{
	/* A fetch that waits for messages also holds up a partition that has just been started. */
	static const char *const defaults[] = {"fetch.wait.max.ms", "100", NULL};
	rd_kafka_conf_t *conf = kafka_configure(connector, defaults);
	Inbox *self = palloc(sizeof(Inbox));

	/* librdkafka refuses a limit on fetches below message.max.bytes, which is there for sinks. */
	if (connector_option(connector->server_options, "fetch.max.bytes") == NULL)
	{
		kafka_set(conf, "fetch.max.bytes", CppAsString2(FETCH_BYTES));
		kafka_set(conf, "message.max.bytes", CppAsString2(FETCH_BYTES));
	}
	kafka_set(conf, "enable.auto.commit", "false");
	kafka_set(conf, "enable.auto.offset.store", "false");
	kafka_set(conf, "auto.offset.reset", "error");
	kafka_set(conf, "enable.partition.eof", "true");
	kafka_set(conf, "queued.min.messages", CppAsString2(QUEUE_MESSAGES));
	kafka_set(conf, "queued.max.messages.kbytes", CppAsString2(QUEUE_KILOBYTES));

	*self = (Inbox){.options = options,
					.client = kafka_open(RD_KAFKA_CONSUMER, conf),
					.context = CurrentMemoryContext,
					.by_number = palloc(0),
					.keeps_headers = keeps_headers,
					.merged = TIME_MIN,
					.npartitions = -1,
					.surveyed = time(NULL)};
	if ((self->topic = rd_kafka_topic_new(self->client->handle, options->topic, NULL)) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s", kafka_topic_problem(options->topic, rd_kafka_last_error())));
	self->queue = rd_kafka_queue_new(self->client->handle);
	kafka_watch(self->client, self->queue);
	self->surveyor = survey_begin(self->client, self->topic, options, start);
	return self;
}

/* Returns NULL if the partition is not being read. */
Partition *
inbox_find(const Inbox *self, int32 number)
{
	return number >= 0 && number < self->nnumbers ? self->by_number[number] : NULL;
}

/* Begin to read a partition at an offset. */
Partition *
inbox_add(Inbox *self, int32 number, int64 next)
{
	MemoryContext caller = MemoryContextSwitchTo(self->context);
	Partition *partition = palloc(sizeof(Partition));

	Assert(inbox_find(self, number) == NULL && number < self->npartitions);
	*partition =
		(Partition){.number = number, .fetched = next, .turn_offset = -1, .stored_next = -1};
	if (number >= self->nnumbers)
		self->by_number = repalloc(self->by_number, self->npartitions * sizeof(Partition *));
	while (self->nnumbers < self->npartitions && self->nnumbers <= number)
		self->by_number[self->nnumbers++] = NULL;
	self->by_number[number] = partition;
	self->partitions = lappend(self->partitions, partition);
	MemoryContextSwitchTo(caller);
	return partition;
}

/* Append a message with room for so many bytes.  Returns NULL if there is no memory. */
static Message *
append_message(Partition *partition, Size nbytes)
{
	Size size = MAXALIGN(offsetof(Message, bytes) + nbytes);
	InboxBlock *block = partition->last_block;
	Message *message;

	if (block == NULL || block->used + size > block->size)
	{
		if ((block = malloc(sizeof(InboxBlock) + Max(size, BLOCK_BYTES))) == NULL)
			return NULL;
		*block = (InboxBlock){.size = Max(size, BLOCK_BYTES)};
		*(partition->last_block != NULL ? &partition->last_block->next : &partition->first_block) =
			block;
		partition->last_block = block;
		partition->bytes += block->size;
	}
	message = (Message *) (block->bytes + block->used);
	block->used += size;
	block->waiting++;
	*(partition->first != NULL ? &partition->last->next : &partition->first) = message;
	return partition->last = message;
}

void
inbox_pop(Partition *partition)
{
	InboxBlock *block = partition->first_block;

	Assert(partition->first != NULL);
	partition->first = partition->first->next;
	if (--block->waiting > 0)
		return;
	if ((partition->first_block = block->next) == NULL)
		partition->last_block = NULL;
	partition->bytes -= block->size;
	free(block);
}

/* Write headers as message.h has them, unless "to" is NULL.  Returns the size of that. */
static Size
copy_headers(const rd_kafka_headers_t *headers, char *to)
{
	const char *name;
	const void *value;
	size_t length;
	Size used = 0;

	for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &length) == 0; i++)
	{
		int32 size = value != NULL ? (int32) length : NO_BYTES;
		Size name_size = strlen(name) + 1;

		if (to != NULL)
		{
			memcpy(to + used, name, name_size);
			memcpy(to + used + name_size, &size, sizeof(size));
			if (size > 0)
				memcpy(to + used + name_size + sizeof(size), value, size);
		}
		used += name_size + sizeof(size) + Max(size, 0);
	}
	return used;
}

static bool
keep_message(const Inbox *self, Partition *partition, const rd_kafka_message_t *sent)
{
	Size limit = self->options->max_message_bytes;
	rd_kafka_headers_t *headers = NULL;
	Size headers_size = self->keeps_headers && rd_kafka_message_headers(sent, &headers) == 0
							? copy_headers(headers, NULL)
							: 0;
	Size full_size = sent->len + sent->key_len + headers_size;
	Size value_size = Min(sent->len, limit);
	Size key_size = Min(sent->key_len, limit - value_size);
	int64 time = rd_kafka_message_timestamp(sent, NULL);
	Message *message;

	if (full_size > limit)
		headers_size = 0;
	if ((message = append_message(partition, value_size + key_size + headers_size)) == NULL)
		return false;
	message->next = NULL;
	message->offset = sent->offset;
	message->time = time >= 0 && time < LAST_MILLISECOND ? UNIX_EPOCH + time * 1000 : TIME_MIN;
	message->partition = partition->number;
	message->full_size = (int32) Min(full_size, PG_INT32_MAX);
	message->value_size = sent->payload != NULL ? (int32) value_size : NO_BYTES;
	message->key_size = sent->key != NULL ? (int32) key_size : NO_BYTES;
	message->headers_size = (int32) headers_size;
	if (message->value_size > 0)
		memcpy(message->bytes, sent->payload, value_size);
	if (message->key_size > 0)
		memcpy(message->bytes + value_size, sent->key, key_size);
	if (headers_size > 0)
		copy_headers(headers, message->bytes + value_size + key_size);
	return true;
}

/*
 * After some errors, such as a bad checksum, librdkafka goes on with later messages.  So we ignore
 * all that follows an error, and fetch again from where it struck.  The same goes for what a
 * partition has no room for.  Either way inbox_fill() stops that fetch before it next calls us.
 *
 * Offsets have gaps where a topic is compacted, and for the markers and the aborted messages of
 * transactions.  Only the event for a partition's end takes us over a gap at that end.
 */
static void
on_message(rd_kafka_message_t *sent, void *arg)
{
	Inbox *self = arg;
	Partition *partition = inbox_find(self, sent->partition);

	self->drained_bytes += (int64) sent->len;
	if (partition == NULL || partition->is_broken || partition->bytes > self->room ||
		self->lacks_memory)
		return;
	partition->error = RD_KAFKA_RESP_ERR_NO_ERROR;
	if (sent->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
	{
		partition->fetched = Max(partition->fetched, sent->offset);
		partition->watermark = 0;
		partition->has_received = false;
	}
	else if (sent->err != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		partition->error = sent->err;
		partition->is_broken = true;
	}
	else if (sent->offset >= partition->fetched)
	{
		self->lacks_memory = !keep_message(self, partition, sent);
		partition->fetched = sent->offset + 1;
		partition->has_received = true;
	}
}

/* Stopping or starting a fetch makes librdkafka discard what the last has yet to deliver. */
static void
set_fetching(Inbox *self, Partition *partition, bool fetches)
{
	if (fetches == partition->is_fetching)
		return;
	if ((fetches ? rd_kafka_consume_start_queue(self->topic, partition->number, partition->fetched,
												self->queue)
				 : rd_kafka_consume_stop(self->topic, partition->number)) != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("%s", kafka_topic_problem(self->options->topic, rd_kafka_last_error())));
	partition->is_fetching = fetches;
}

void
inbox_fill(Inbox *self)
{
	bool was_full;
	ListCell *cell;

	kafka_poll(self->client);
	self->room = Max(INBOX_BYTES / Max(list_length(self->partitions), 1), LEAST_ROOM);
	self->drained_bytes = 0;
	was_full =
		rd_kafka_consume_callback_queue(self->queue, 0, on_message, self) >= QUEUE_MESSAGES ||
		self->drained_bytes >= QUEUE_KILOBYTES * 1000;
	if (self->lacks_memory)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	self->knows_ends &= time(NULL) - self->surveyed <= STALE_SECONDS;

	foreach(cell, self->partitions)
	{
		Partition *partition = lfirst(cell);
		int64_t low;
		int64_t high;

		if (partition->has_received &&
			rd_kafka_get_watermark_offsets(self->client->handle, self->options->topic,
										   partition->number, &low, &high) == 0)
			partition->watermark = high;
		partition->has_received = false;

		/* librdkafka would take up to a second to notice that its queue has room again. */
		if (was_full || partition->is_broken || partition->bytes > self->room / 3)
			set_fetching(self, partition, false);
		if (!partition->is_broken && partition->bytes <= self->room / 4)
			set_fetching(self, partition, true);
	}
}

/* Each survey gives the partitions whose fetch has failed another try. */
Survey *
inbox_take_survey(Inbox *self)
{
	Survey *survey = survey_take(self->surveyor);
	ListCell *cell;

	if (survey == NULL)
		return NULL;
	self->error = survey->error;
	self->knows_ends = survey->error == RD_KAFKA_RESP_ERR_NO_ERROR;
	if (!self->knows_ends)
	{
		free(survey);
		return NULL;
	}
	kafka_clear_problem(self->client);
	self->surveyed = survey->finished;
	self->npartitions = survey->npartitions;
	foreach(cell, self->partitions)
		((Partition *) lfirst(cell))->is_broken = false;
	return survey;
}

/* Is this librdkafka's own error, as for a timeout, rather than a broker's answer? */
static bool
is_local(rd_kafka_resp_err_t error)
{
	return error < RD_KAFKA_RESP_ERR__END && error != RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
}

/*
 * Brokers close idle connections, and one that is away may lead none of our partitions.  So an
 * error about a connection counts only while surveys fail.
 */
const char *
inbox_problem(const Inbox *self)
{
	const char *topic = self->options->topic;
	bool is_overdue = time(NULL) - self->surveyed > STALE_SECONDS;
	int missing = bms_next_member(self->options->partitions, Max(self->npartitions, 0) - 1);
	ListCell *cell;

	if ((is_local(self->error) || is_overdue) && kafka_problem(self->client) != NULL)
		return kafka_problem(self->client);
	if (is_local(self->error))
		return psprintf("the Kafka brokers do not answer: %s", rd_kafka_err2str(self->error));
	if (self->error != RD_KAFKA_RESP_ERR_NO_ERROR)
		return kafka_topic_problem(topic, self->error);
	foreach(cell, self->partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->error != RD_KAFKA_RESP_ERR_NO_ERROR &&
			partition->error != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
			return psprintf("%s, at offset " INT64_FORMAT " of partition %d",
							kafka_topic_problem(topic, partition->error), partition->fetched,
							partition->number);
	}
	if (self->npartitions >= 0 && missing >= 0)
		return psprintf("topic \"%s\" has no partition %d", topic, missing);
	return NULL;
}
