/*
 * inbox.h
 *	  The messages that have been fetched from each partition, and wait to be taken.
 */
#ifndef STREAM_CONNECT_SOURCE_INBOX_H
#define STREAM_CONNECT_SOURCE_INBOX_H

#include "connect/source/message.h"
#include "connect/source/survey.h"

typedef struct InboxBlock InboxBlock;

typedef struct Partition
{
	int32 number;
	Message *first; /* the oldest that waits, or NULL */
	Message *last;
	int64 fetched; /* the offset after all that has been fetched */
	int64 end;	   /* by the last survey */

	/* These are for inbox.c. */
	InboxBlock *first_block;
	InboxBlock *last_block;
	Size bytes;				   /* of the blocks */
	bool is_fetching;		   /* librdkafka has been told to */
	bool has_received;		   /* a message, since inbox_fill() last asked for the watermark */
	int64 watermark;		   /* the end by the last fetch, unless that reached the end */
	rd_kafka_resp_err_t error; /* that ended a fetch, until another has succeeded */
	bool is_broken;			   /* the current fetch has had that error */

	/* For take.c: the turn of a message that an earlier batch decoded, and did not take */
	int64 turn_offset;
	TimestampTz turn;

	/* These are for offsets.c. */
	int64 stored_next;
	int64 stored_end;
} Partition;

typedef struct Inbox
{
	const SourceOptions *options;
	KafkaClient *client;
	bool keeps_headers; /* looking for them is costly, even if there are none */
	List *partitions;	/* those that are being read */

	TimestampTz merged; /* for take.c: the latest turn of a row that has been written */

	/* The rest is for inbox.c. */
	MemoryContext context;
	rd_kafka_topic_t *topic;
	rd_kafka_queue_t *queue;
	Surveyor *surveyor;
	Partition **by_number;
	int nnumbers;
	int npartitions;		   /* of the topic, or -1 until a survey has succeeded */
	rd_kafka_resp_err_t error; /* of the last survey */
	time_t surveyed;		   /* when one last succeeded, or we began */
	bool knows_ends;		   /* that was lately */
	Size room;				   /* in bytes, for each partition */
	int64 drained_bytes;
	bool lacks_memory;
} Inbox;

extern Inbox *inbox_open(const Connector *connector, const SourceOptions *options,
						 TimestampTz start, bool keeps_headers);

/* Returns a successful survey, if there is a new one.  The caller must free() it. */
extern Survey *inbox_take_survey(Inbox *self);

extern Partition *inbox_find(const Inbox *self, int32 number);
extern Partition *inbox_add(Inbox *self, int32 number, int64 next);

/* Take what librdkafka has fetched, and tell it what to fetch next.  This does not wait. */
extern void inbox_fill(Inbox *self);

/* Discard a partition's first message. */
extern void inbox_pop(Partition *partition);

/* In plain words, why messages may not be coming, or NULL */
extern const char *inbox_problem(const Inbox *self);

/* The offset at which a new worker would have to go on */
static inline int64
inbox_next_offset(const Partition *partition)
{
	return partition->first != NULL ? partition->first->offset : partition->fetched;
}

static inline int64
inbox_end_offset(const Partition *partition)
{
	return Max(Max(partition->end, partition->watermark), partition->fetched);
}

/* May the broker have messages of this partition that have not been fetched? */
static inline bool
inbox_expects_more(const Inbox *self, const Partition *partition)
{
	return !self->knows_ends || partition->fetched < inbox_end_offset(partition);
}

/* Has the partition come to offsets that the broker does not have? */
static inline bool
inbox_is_at_gap(const Partition *partition)
{
	return partition->first == NULL && partition->error == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
}

#endif
