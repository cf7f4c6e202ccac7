/*
 * message.h
 *	  A Kafka message, copied out of librdkafka's buffers.
 */
#ifndef STREAM_CONNECT_SOURCE_MESSAGE_H
#define STREAM_CONNECT_SOURCE_MESSAGE_H

#include "datatype/timestamp.h"

#define UNIX_EPOCH ((UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)

/* The size of a key or a value that is absent */
#define NO_BYTES (-1)

typedef struct Message
{
	struct Message *next; /* in its partition */
	int64 offset;
	TimestampTz time; /* Kafka's; TIME_MIN if it has none */
	int32 partition;
	int32 full_size; /* of the key, the value and any headers that are kept, before cutting */

	/* If full_size is above max_message_bytes, the key and the value are cut, with no headers. */
	int32 value_size;
	int32 key_size;
	int32 headers_size;
	char bytes[FLEXIBLE_ARRAY_MEMBER]; /* the value, the key, and the headers */
} Message;

/* In Message.bytes, each header is its name, a zero byte, its size as an int32, and its value. */
typedef struct Header
{
	const char *name;
	const char *value;
	int32 size;
} Header;

/* Have the processor begin to load some memory, which need not all be valid. */
static inline void
prefetch_bytes(const void *start, int size)
{
	for (int offset = 0; offset < size; offset += 64)
		__builtin_prefetch((const char *) start + offset);
}

static inline const char *
message_key(const Message *message)
{
	return message->bytes + Max(message->value_size, 0);
}

static inline const char *
message_headers(const Message *message)
{
	return message_key(message) + Max(message->key_size, 0);
}

/* Read the header at *position, which begins as 0.  Returns false if there are no more. */
static inline bool
message_next_header(const Message *message, int *position, Header *header)
{
	if (*position >= message->headers_size)
		return false;
	header->name = message_headers(message) + *position;
	header->value = header->name + strlen(header->name) + 1 + sizeof(int32);
	memcpy(&header->size, header->value - sizeof(int32), sizeof(int32));
	*position += (int) (header->value - header->name) + Max(header->size, 0);
	return true;
}

#endif
