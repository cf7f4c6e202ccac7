/*
 * append.c
 *	  Writing to the log.
 *
 * Rows gather in a chunk, which is written when it is full, when the next row
 * belongs to another stream, command or subtransaction, or when this backend
 * is about to read a stream.  The last chunk waits for pre-commit, where it
 * takes the number that orders the transaction; so a one-row transaction
 * writes one tuple.
 *
 * A subtransaction may have to write a chunk that one of its parents filled.
 * Its abort would take the tuple along, so such a chunk is kept in memory
 * until its fate is the same as its owner's, and written again if need be.
 *
 * Chunks live in TopTransactionContext.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "log/append.h"
#include "log/event.h"
#include "wakeup/wakeup.h"

typedef struct Chunk
{
	int64 source;
	int64 number;
	CommandId command;
	int owner_level;   /* the nesting level whose abort undoes the events */
	int written_level; /* the level whose abort undoes the tuple; 0 if none */
	int events;
	bool sorted;
	TimestampTz min_time; /* TIME_MIN where there is none */
	TimestampTz max_time;
	TimestampTz clock;
	StringInfoData data;
} Chunk;

static List *chunks;	  /* those that are not yet safely written */
static Chunk *filling;	  /* the one among them that takes more rows */
static int64 next_number; /* nonzero once the transaction has appended */
static int64 last_source;

static ExecutorStart_hook_type next_executor_start;

static void
write_chunk(Chunk *chunk, int64 commit_order)
{
	Datum values[LOG_COLUMNS] = {
		[LOG_ERA] = Int64GetDatum(tables_era()),
		[LOG_XID] = Int64GetDatum((int64) U64FromFullTransactionId(GetTopFullTransactionId())),
		[LOG_SOURCE] = Int64GetDatum(chunk->source),
		[LOG_CHUNK] = Int64GetDatum(chunk->number),
		[LOG_COMMIT_ORDER] = Int64GetDatum(commit_order),
		[LOG_MIN_TIME] = TimestampTzGetDatum(chunk->min_time),
		[LOG_MAX_TIME] = TimestampTzGetDatum(chunk->max_time),
		[LOG_CLOCK] = TimestampTzGetDatum(chunk->clock),
		[LOG_EVENTS] = Int32GetDatum(chunk->events),
		[LOG_SORTED] = BoolGetDatum(chunk->sorted),
		[LOG_DATA] = bytes_finish(&chunk->data)};
	bool nulls[LOG_COLUMNS] = {[LOG_MIN_TIME] = chunk->min_time == TIME_MIN,
							   [LOG_MAX_TIME] = chunk->max_time == TIME_MIN,
							   [LOG_CLOCK] = chunk->clock == TIME_MIN};

	tables_insert_as(TABLE_LOG, values, nulls, chunk->command);
	chunk->written_level = GetCurrentTransactionNestLevel();
}

static void
free_chunk(Chunk *chunk)
{
	pfree(chunk->data.data);
	pfree(chunk);
}

/* Write what is unwritten, giving the last chunk the commit order. */
static void
write_chunks(int64 commit_order)
{
	ListCell *cell;

	filling = NULL;
	foreach(cell, chunks)
	{
		Chunk *chunk = lfirst(cell);

		if (chunk->written_level == 0)
			write_chunk(chunk, chunk == llast(chunks) ? commit_order : 0);
		if (chunk->written_level == chunk->owner_level)
		{
			chunks = foreach_delete_current(chunks, cell);
			free_chunk(chunk);
		}
	}
}

/* Make this transaction's events readable by its own snapshots. */
void
log_append_flush(void)
{
	write_chunks(0);
}

static Chunk *
begin_chunk(int64 source, CommandId command)
{
	MemoryContext caller;
	Chunk *chunk;

	write_chunks(0);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	chunk = palloc(sizeof(Chunk));
	*chunk = (Chunk){.source = source,
					 .number = next_number++,
					 .command = command,
					 .owner_level = GetCurrentTransactionNestLevel(),
					 .sorted = true,
					 .min_time = TIME_MIN,
					 .max_time = TIME_MIN,
					 .clock = TIME_MIN};
	initStringInfo(&chunk->data);
	bytes_begin(&chunk->data);
	chunks = lappend(chunks, chunk);
	MemoryContextSwitchTo(caller);

	last_source = source;
	wakeup_at_commit(WAKEUP_EVENTS);
	return chunk;
}

/* Append an encoded row.  On an arrival-time stream its time is TIME_MIN. */
void
log_append(const StreamDef *stream, CommandId command, const StringInfoData *row, TimestampTz time)
{
	Chunk *chunk = filling;

	if (chunk == NULL || chunk->source != stream->id || chunk->command != command ||
		chunk->events == BATCH_ROWS || chunk->data.len + row->len > TABLE_CHUNK_SIZE)
	{
		chunk = begin_chunk(stream->id, command);
		bytes_put(&chunk->data, stream->layout.data, stream->layout.len);
		chunk->min_time = time;
		filling = chunk;
	}

	bytes_put_uint(&chunk->data, row->len);
	bytes_put(&chunk->data, row->data, row->len);
	chunk->events++;
	if (time >= chunk->max_time)
	{
		chunk->max_time = time;
		chunk->clock = time_add(time, -stream->options.lateness);
	}
	else
	{
		chunk->sorted = false;
		chunk->min_time = Min(chunk->min_time, time);
	}
}

/*
 * Append a chunk without events.  It gives this transaction a place in the
 * source's order, and raises its clock unless that is TIME_MIN.
 */
void
log_append_mark(int64 source, TimestampTz clock)
{
	begin_chunk(source, GetCurrentCommandId(true))->clock = clock;
}

/*
 * Have the worker read the registry once this transaction has committed, by
 * whatever means.  It does so when a cut meets a source that it does not know,
 * and no registered id is even.
 */
void
log_append_definitions_changed(void)
{
	log_append_mark(2, TIME_MIN);
}

/*
 * The WAL insert position serves as the commit order.  It is greater for a
 * transaction that gets here after another has committed, because the other's
 * commit record lies between, and it keeps rising across restarts.
 */
static void
seal_transaction(void)
{
	bool toasts = false;
	ListCell *cell;

	if (!tables_installed())
		return;
	if (chunks == NIL)
		log_append_mark(last_source, TIME_MIN);

	foreach(cell, chunks)
		toasts |= ((Chunk *) lfirst(cell))->data.len > TOAST_TUPLE_THRESHOLD / 2;
	if (toasts)
		PushActiveSnapshot(GetTransactionSnapshot());
	write_chunks((int64) GetXLogInsertRecPtr());
	if (toasts)
		PopActiveSnapshot();
}

static void
on_transaction(XactEvent event, void *arg)
{
	if (next_number == 0)
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		seal_transaction();
	else
	{
		chunks = NIL;
		filling = NULL;
		next_number = 0;
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId self, SubTransactionId parent, void *arg)
{
	int level = GetCurrentTransactionNestLevel();
	bool commits = event == SUBXACT_EVENT_COMMIT_SUB;
	ListCell *cell;

	filling = NULL;
	if (!commits && event != SUBXACT_EVENT_ABORT_SUB)
		return;

	foreach(cell, chunks)
	{
		Chunk *chunk = lfirst(cell);

		if (chunk->written_level == level)
			chunk->written_level = commits ? level - 1 : 0;
		if (chunk->owner_level == level && commits)
			chunk->owner_level--;
		if (chunk->owner_level == level || chunk->owner_level == chunk->written_level)
		{
			chunks = foreach_delete_current(chunks, cell);
			free_chunk(chunk);
		}
	}
}

/* Parallel workers could not see what we hold in memory. */
static void
on_executor_start(QueryDesc *query, int flags)
{
	if (chunks != NIL && query->plannedstmt->parallelModeNeeded)
		log_append_flush();
	(next_executor_start ? next_executor_start : standard_ExecutorStart)(query, flags);
}

void
log_append_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = on_executor_start;
}
