/*
 * channel.h
 *	  The shared memory between a leader and one of its helpers.
 */
#ifndef STREAM_PARALLEL_CHANNEL_H
#define STREAM_PARALLEL_CHANNEL_H

#include "port/atomics.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"

/* A packet is sent once it has so many bytes, or when its sender has to wait. */
#define PACKET_BYTES (32 * 1024)

#define ERROR_TEXT_BYTES 2048

/* A helper may leave by itself only while the leader has no use for it. */
typedef enum Duty
{
	DUTY_IDLE,
	DUTY_CLAIMED,
	DUTY_GONE
} Duty;

typedef enum ChannelQueue
{
	QUEUE_CALLS,
	QUEUE_RESULTS,
	QUEUE_REPLIES, /* to the results that the helper waits on, which must not queue behind calls */
	NUM_QUEUES
} ChannelQueue;

#define QUEUE_BYTES (512 * 1024)
#define REPLIES_BYTES (32 * 1024)

typedef struct Channel
{
	Oid database;
	PGPROC *leader;
	pid_t leader_pid;
	pg_atomic_uint32 duty;

	/* If the code is not 0, the error that has ended the helper.  Read it after the detach. */
	int sqlerrcode;
	char message[ERROR_TEXT_BYTES];
	char detail[ERROR_TEXT_BYTES];
	char hint[ERROR_TEXT_BYTES];
} Channel;

#define CHANNEL_BYTES (MAXALIGN(sizeof(Channel)) + QUEUE_REPLIES * QUEUE_BYTES + REPLIES_BYTES)

static inline void *
channel_queue(Channel *channel, ChannelQueue queue)
{
	return (char *) channel + MAXALIGN(sizeof(Channel)) + (Size) queue * QUEUE_BYTES;
}

#endif
