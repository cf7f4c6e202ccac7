/*
 * link.c
 *	  A helper's end of the Channel to its leader.
 *
 * A helper has nothing to lose, so it simply exits when the leader has gone or has dismissed it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/sinval.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "parallel/channel.h"
#include "parallel/link.h"

/* A helper that has had no call for so long gives its process back. */
#define IDLE_MILLISECONDS 5000

static Channel *channel;
static shm_mq_handle *queues[NUM_QUEUES];
static StringInfoData results;

static void
note_exit(dsm_segment *memory, Datum argument)
{
	pg_atomic_write_u32(&channel->duty, DUTY_GONE);
}

/* Join the leader, before connecting.  Returns its database. */
Oid
link_attach(Datum handle)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	dsm_segment *memory = dsm_attach(DatumGetUInt32(handle));

	if (memory == NULL)
		proc_exit(0);
	channel = dsm_segment_address(memory);
	on_dsm_detach(memory, note_exit, (Datum) 0);
	for (ChannelQueue kind = 0; kind < NUM_QUEUES; kind++)
	{
		shm_mq *queue = channel_queue(channel, kind);

		(kind == QUEUE_RESULTS ? shm_mq_set_sender : shm_mq_set_receiver)(queue, MyProc);
		queues[kind] = shm_mq_attach(queue, memory, NULL);
	}
	if (!BecomeLockGroupMember(channel->leader, channel->leader_pid))
		proc_exit(0);
	initStringInfo(&results);
	MemoryContextSwitchTo(caller);
	return channel->database;
}

static void
sleep_or_leave(void)
{
	int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						   IDLE_MILLISECONDS, PG_WAIT_EXTENSION);

	if ((events & WL_TIMEOUT) &&
		pg_atomic_compare_exchange_u32(&channel->duty, &(uint32){DUTY_IDLE}, DUTY_GONE))
		proc_exit(0);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (IsTransactionState())
		return;
	if (catchupInterruptPending)
		ProcessCatchupInterrupt();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

static void
send_results(void)
{
	if (results.len > 0 && shm_mq_send(queues[QUEUE_RESULTS], results.len, results.data, false,
									   true) != SHM_MQ_SUCCESS)
		proc_exit(0);
	results.len = 0;
}

static ByteReader
receive(ChannelQueue queue)
{
	shm_mq_result result;
	Size size;
	void *data;

	send_results();
	while ((result = shm_mq_receive(queues[queue], &size, &data, true)) == SHM_MQ_WOULD_BLOCK)
		sleep_or_leave();
	if (result != SHM_MQ_SUCCESS)
		proc_exit(0);
	return (ByteReader){data, (char *) data + size};
}

/* Wait for the next packet of calls, which lasts until this is called again. */
ByteReader
link_receive(void)
{
	return receive(QUEUE_CALLS);
}

ByteReader
link_await_reply(void)
{
	return receive(QUEUE_REPLIES);
}

/* Begin a result, and return where its fields go. */
StringInfo
link_begin(ResultKind kind)
{
	if (results.len >= PACKET_BYTES)
		send_results();
	appendStringInfoCharMacro(&results, kind);
	return &results;
}

static void
copy_text(char *to, const char *from)
{
	if (from != NULL)
		strlcpy(to, from, pg_mbcliplen(from, (int) strlen(from), ERROR_TEXT_BYTES - 1) + 1);
}

/* The helper is about to exit.  The error cannot go by the queue, which may be in mid-packet. */
void
link_leave_error(const ErrorData *error)
{
	copy_text(channel->message, error->message);
	copy_text(channel->detail, error->detail);
	copy_text(channel->hint, error->hint);
	pg_write_barrier();
	channel->sqlerrcode = error->sqlerrcode;
}
