/*
 * crew.c
 *	  Starting a worker's helpers, and moving packets to and from them.
 *
 * All of a worker's views share one crew.  A transaction claims it before use.  If that aborts, or
 * any helper has gone, the whole crew is dismissed, and the next one has another generation.
 *
 * The leader never blocks on a queue, since the helper at the other end may be waiting for it to
 * take results.  Callers alternate between crew_inbox() and crew_wait().
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "parallel/channel.h"
#include "parallel/crew.h"
#include "parallel/protocol.h"
#include "settings.h"
#include "wakeup/wakeup.h"

/* Helpers that have sent nothing for so long may be stuck, and never see the end of their step. */
#define SILENCE_MILLISECONDS 3000

typedef struct Helper
{
	dsm_segment *memory;
	Channel *channel;
	BackgroundWorkerHandle *process;
	shm_mq_handle *queues[NUM_QUEUES];
	StringInfoData filling;
	StringInfoData sending; /* shm_mq_send() must be given this again until it has taken it all */
	ByteReader inbox;		/* what is left of the last packet of results */
} Helper;

static struct
{
	MemoryContext context; /* NULL until the first use */
	uint64 generation;
	bool is_claimed;
	int size;
	Helper helpers[MAX_PARALLEL_WORKERS];
	TimestampTz waiting_since; /* for a packet; or 0 */
	int64 last_lease;
	int nleases;  /* that are open, in this generation */
	List *closed; /* the leases whose end the helpers have yet to hear of */
} crew = {.generation = 1};

/* A helper exits when it finds its queues detached.  One that may be busy has to be stopped. */
static void
dismiss(bool stop)
{
	for (Helper *helper = crew.helpers; helper < crew.helpers + crew.size; helper++)
	{
		if (stop)
			TerminateBackgroundWorker(helper->process);
		dsm_detach(helper->memory);
	}
	MemoryContextReset(crew.context);
	crew.size = crew.nleases = 0;
	crew.waiting_since = 0;
	crew.closed = NIL;
	crew.generation++;
}

static void report_loss(const Helper *helper) pg_attribute_noreturn();

/* Raise the helper's error as our own.  If it has left none, the step will be tried again. */
static void
report_loss(const Helper *helper)
{
	const Channel *channel = helper->channel;

	pg_read_barrier();
	if (channel->sqlerrcode == 0)
		ereport(ERROR, errcode(ERRCODE_OPERATOR_INTERVENTION),
				errmsg("a helper process has ended unexpectedly"));
	ereport(ERROR, errcode(channel->sqlerrcode), errmsg_internal("%s", channel->message),
			channel->detail[0] != '\0' ? errdetail_internal("%s", channel->detail) : 0,
			channel->hint[0] != '\0' ? errhint("%s", channel->hint) : 0);
}

/* Send what there is room for, if the packet has so many bytes.  Returns whether one has gone. */
static bool
send_some(Helper *helper, int least)
{
	shm_mq_result result;

	if (helper->sending.len == 0 && helper->filling.len >= least)
	{
		StringInfoData empty = helper->sending;

		helper->sending = helper->filling;
		helper->filling = empty;
	}
	if (helper->sending.len == 0)
		return false;
	result = shm_mq_send(helper->queues[QUEUE_CALLS], helper->sending.len, helper->sending.data,
						 true, true);
	if (result == SHM_MQ_DETACHED)
		report_loss(helper);
	if (result == SHM_MQ_SUCCESS)
		helper->sending.len = 0;
	return result == SHM_MQ_SUCCESS;
}

/* Every call has been answered, so the queues have room. */
static void
send_commit(void)
{
	ListCell *cell;

	for (Helper *helper = crew.helpers; helper < crew.helpers + crew.size; helper++)
	{
		appendStringInfoCharMacro(&helper->filling, CALL_COMMIT);
		foreach(cell, crew.closed)
		{
			appendStringInfoCharMacro(&helper->filling, CALL_CLOSE);
			bytes_put_int(&helper->filling, (intptr_t) lfirst(cell));
		}
		while (helper->filling.len + helper->sending.len > 0)
			crew_wait();
	}
	list_free(crew.closed);
	crew.closed = NIL;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (!crew.is_claimed)
		return;
	if (event == XACT_EVENT_PRE_COMMIT)
		send_commit();
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT)
		return;
	crew.is_claimed = false;
	if (event == XACT_EVENT_ABORT || crew.nleases == 0)
		dismiss(event == XACT_EVENT_ABORT);
	for (int i = 0; i < crew.size; i++)
		pg_atomic_compare_exchange_u32(&crew.helpers[i].channel->duty, &(uint32){DUTY_CLAIMED},
									   DUTY_IDLE);
}

/* Keep the helpers until the transaction ends.  Returns the crew's generation. */
uint64
crew_claim(void)
{
	if (crew.context == NULL)
	{
		crew.context =
			AllocSetContextCreate(TopMemoryContext, "stream crew", ALLOCSET_DEFAULT_SIZES);
		RegisterXactCallback(at_transaction_end, NULL);
	}
	for (int i = 0; !crew.is_claimed && i < crew.size; i++)
		if (!pg_atomic_compare_exchange_u32(&crew.helpers[i].channel->duty, &(uint32){DUTY_IDLE},
											DUTY_CLAIMED))
			dismiss(false);
	crew.is_claimed = true;
	return crew.generation;
}

static bool
start_process(Helper *helper)
{
	BackgroundWorker worker = {.bgw_name = "stream helper",
							   .bgw_type = "stream helper",
							   .bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "stream",
							   .bgw_function_name = "stream_helper_main",
							   .bgw_main_arg = UInt32GetDatum(dsm_segment_handle(helper->memory)),
							   .bgw_notify_pid = MyProcPid};

	return RegisterDynamicBackgroundWorker(&worker, &helper->process);
}

/* Returns false if the server has no process or no segment to spare. */
static bool
add_helper(Helper *helper)
{
	*helper = (Helper){dsm_create(CHANNEL_BYTES, DSM_CREATE_NULL_IF_MAXSEGMENTS)};
	if (helper->memory == NULL)
		return false;
	helper->channel = dsm_segment_address(helper->memory);
	*helper->channel = (Channel){MyDatabaseId, MyProc, MyProcPid};
	pg_atomic_init_u32(&helper->channel->duty, DUTY_CLAIMED);
	for (ChannelQueue kind = 0; kind < NUM_QUEUES; kind++)
	{
		shm_mq *queue = shm_mq_create(channel_queue(helper->channel, kind),
									  kind == QUEUE_REPLIES ? REPLIES_BYTES : QUEUE_BYTES);

		(kind == QUEUE_RESULTS ? shm_mq_set_receiver : shm_mq_set_sender)(queue, MyProc);
		helper->queues[kind] = shm_mq_attach(queue, helper->memory, NULL);
	}
	initStringInfo(&helper->filling);
	initStringInfo(&helper->sending);
	if (!start_process(helper))
	{
		dsm_detach(helper->memory);
		return false;
	}
	for (ChannelQueue kind = 0; kind < NUM_QUEUES; kind++)
		shm_mq_set_handle(helper->queues[kind], helper->process);
	dsm_pin_mapping(helper->memory);
	return true;
}

/* Claim the crew and enlarge it, as far as that is possible.  Returns how many may be used. */
int
crew_hire(int wanted)
{
	MemoryContext caller;

	Assert(wanted <= MAX_PARALLEL_WORKERS);
	crew_claim();

	/* Otherwise a helper could wait for a lock behind a command that waits for us, unnoticed. */
	BecomeLockGroupLeader();
	caller = MemoryContextSwitchTo(crew.context);
	while (crew.size < wanted && add_helper(&crew.helpers[crew.size]))
		crew.size++;
	MemoryContextSwitchTo(caller);
	return Min(crew.size, wanted);
}

/* A crew without leases is dismissed at the end of the transaction that has claimed it. */
int64
crew_open_lease(void)
{
	Assert(crew.is_claimed);
	crew.nleases++;
	return ++crew.last_lease;
}

void
crew_close_lease(int64 lease, uint64 generation)
{
	MemoryContext caller;

	if (generation != crew.generation)
		return;
	caller = MemoryContextSwitchTo(crew.context);
	crew.closed = lappend(crew.closed, (void *) (intptr_t) lease);
	crew.nleases--;
	MemoryContextSwitchTo(caller);
}

/* Append whole calls here. */
StringInfo
crew_outbox(int helper)
{
	Assert(crew.is_claimed && helper < crew.size);
	return &crew.helpers[helper].filling;
}

/* Send the helper its outbox if that is full.  Returns true if it is still full. */
bool
crew_is_backed_up(int helper)
{
	while (send_some(&crew.helpers[helper], PACKET_BYTES))
		;
	return crew.helpers[helper].filling.len >= PACKET_BYTES;
}

/* The helper's unread results, or NULL if it has sent none.  They last until the next call. */
ByteReader *
crew_inbox(int number)
{
	Helper *helper = &crew.helpers[number];
	shm_mq_result result;
	Size size;
	void *data;

	if (!bytes_done(&helper->inbox))
		return &helper->inbox;
	result = shm_mq_receive(helper->queues[QUEUE_RESULTS], &size, &data, true);
	if (result == SHM_MQ_DETACHED)
		report_loss(helper);
	if (result != SHM_MQ_SUCCESS)
		return NULL;
	helper->inbox = (ByteReader){data, (char *) data + size};
	crew.waiting_since = 0;
	return &helper->inbox;
}

/* The helper is waiting for this, so its queue of replies is empty. */
void
crew_reply(int helper, const void *data, Size size)
{
	if (shm_mq_send(crew.helpers[helper].queues[QUEUE_REPLIES], size, data, false, true) !=
		SHM_MQ_SUCCESS)
		report_loss(&crew.helpers[helper]);
}

/* Send all the outboxes, full or not.  If none can go, sleep until some helper has moved. */
void
crew_wait(void)
{
	bool has_sent = false;

	for (int i = 0; i < crew.size; i++)
		has_sent |= send_some(&crew.helpers[i], 1);
	if (has_sent || crew.waiting_since == 0)
		crew.waiting_since = has_sent ? 0 : GetCurrentTimestamp();
	else if (TimestampDifferenceExceeds(crew.waiting_since, GetCurrentTimestamp(),
										SILENCE_MILLISECONDS) &&
			 wakeup_is_short_of_processes())
		ereport(ERROR, errcode(ERRCODE_OPERATOR_INTERVENTION),
				errmsg("the helper processes are needed for other work"));
	if (has_sent)
		return;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, SILENCE_MILLISECONDS,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
