/*
 * append.c
 *	  Writing to the log.
 *
 * Each source's rows gather in a chunk, which is written when it is full, when
 * the next row belongs to another command or subtransaction, or when this
 * backend is about to read a stream.  The last chunk waits for pre-commit, where
 * it takes the number that orders the transaction; so a one-row transaction
 * writes one tuple.
 *
 * A subtransaction may have to write a chunk that one of its parents filled.  If the
 * subtransaction aborted, the tuple would be lost although the parent's events stand.  So such a
 * chunk stays in memory until its written_level equals its owner_level, and is written again if
 * the tuple has been rolled back.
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

#include "log/append.h"
#include "log/chunk.h"
#include "log/conflict.h"
#include "log/event.h"
#include "storage/tables.h"
#include "wakeup/commit_times.h"
#include "wakeup/wakeup.h"

/* Past this many, all the chunks in memory are written. */
#define MAX_CHUNKS 32

/* See log_append_bound_clock().  With a source of 0 there are none. */
typedef struct ClockBounds
{
	int64 source;
	TimestampTz least;
	TimestampTz most;
} ClockBounds;

typedef struct Pending
{
	Chunk chunk;
	Oid stream; /* the stream whose readers the chunk conflicts with, if any */
	CommandId command;
	int owner_level;   /* the nesting level whose abort undoes the events */
	int written_level; /* the level whose abort undoes the tuple; 0 if none */
	bool open;		   /* it takes more rows */
	ClockBounds bounds;
} Pending;

void (*log_append_observer)(const StreamDef *stream, const StringInfoData *row);

static List *chunks; /* those that are not yet safely written */
static ClockBounds bounds;
static int64 next_number; /* nonzero once the transaction has appended */

/*
 * seal_transaction() may need a source to put one more chunk in.  some_source is one that the
 * transaction has written to, and some_source_level the nesting level whose abort undoes that
 * write, or 0 if no write stands.
 */
static int64 some_source;
static int some_source_level;

static ExecutorStart_hook_type next_executor_start;

static void
free_chunk(Pending *pending)
{
	pfree(pending->chunk.data.data);
	pfree(pending);
}

/*
 * Write the unwritten chunks of one source, or of all if that is 0.  Only the transaction's last
 * chunk is stamped with commit_order.
 */
static void
write_chunks(int64 source, int64 commit_order)
{
	ListCell *cell;

	foreach(cell, chunks)
	{
		Pending *pending = lfirst(cell);

		if (source != 0 && pending->chunk.source != source)
			continue;
		pending->open = false;
		if (pending->bounds.source == pending->chunk.source)
			pending->chunk.clock =
				Min(Max(pending->chunk.clock, pending->bounds.least), pending->bounds.most);
		if (pending->written_level == 0)
		{
			chunk_write(&pending->chunk, tables_era(),
						(int64) U64FromFullTransactionId(GetTopFullTransactionId()),
						pending == llast(chunks) ? commit_order : 0, pending->command);
			pending->written_level = GetCurrentTransactionNestLevel();
			if (OidIsValid(pending->stream))
				conflict_note_write(pending->stream);
		}
		if (pending->written_level == pending->owner_level)
		{
			chunks = foreach_delete_current(chunks, cell);
			free_chunk(pending);
		}
	}
}

/* Make this transaction's events readable by its own snapshots. */
void
log_append_flush(void)
{
	write_chunks(0, 0);
}

/* Has this transaction appended anything?  It may not have an id yet. */
bool
log_append_has_begun(void)
{
	return next_number != 0;
}

static Pending *
begin_chunk(int64 source, Oid stream, CommandId command)
{
	MemoryContext caller;
	Pending *pending;

	write_chunks(list_length(chunks) < MAX_CHUNKS ? source : 0, 0);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	pending = palloc0(sizeof(Pending));
	pending->stream = stream;
	pending->command = command;
	pending->owner_level = GetCurrentTransactionNestLevel();
	initStringInfo(&pending->chunk.data);

	/* A transaction that has needed several chunks is likely to fill this one. */
	if (next_number > 1)
		enlargeStringInfo(&pending->chunk.data, TABLE_CHUNK_SIZE);
	chunk_begin(&pending->chunk, source, next_number++);
	chunks = lappend(chunks, pending);
	MemoryContextSwitchTo(caller);

	if (some_source_level == 0)
	{
		some_source = source;
		some_source_level = GetCurrentTransactionNestLevel();
	}
	wakeup_at_commit(WAKEUP_EVENTS);
	return pending;
}

static inline Chunk *
chunk_for(int64 source, Oid stream, CommandId command, const StringInfoData *row)
{
	Pending *pending;

	for (int i = list_length(chunks) - 1; i >= 0; i--)
	{
		pending = list_nth(chunks, i);
		if (pending->chunk.source == source && pending->open && pending->command == command &&
			chunk_takes(&pending->chunk, row))
			return &pending->chunk;
	}
	pending = begin_chunk(source, stream, command);
	pending->open = true;
	pending->bounds = bounds;
	return &pending->chunk;
}

/* Append an encoded row.  On an arrival-time stream its time is TIME_MIN. */
void
log_append(const StreamDef *stream, CommandId command, const StringInfoData *row, TimestampTz time)
{
	Assert(streamdef_has_event_time(stream) || time == TIME_MIN);
	chunk_add(chunk_for(stream->id, stream->relid, command, row), stream, row, time);
	if (unlikely(log_append_observer != NULL))
		log_append_observer(stream, row);
}

/*
 * Keep the clock that a stream's events give it within bounds, for a producer that knows of events
 * to come.  This applies to the chunks that the transaction begins from now on, so call it before a
 * subtransaction.
 */
void
log_append_bound_clock(const StreamDef *stream, TimestampTz least, TimestampTz most)
{
	bounds = (ClockBounds){stream->id, least, most};
}

/* Count an event that is dropped.  It moves the clock as if it had been kept. */
void
log_append_shed(const StreamDef *stream, CommandId command, TimestampTz time)
{
	Chunk *chunk = chunk_for(stream->id, stream->relid, command, NULL);

	chunk->shed++;
	chunk_raise_clock(chunk, stream, time);
}

/*
 * Append a change to a captured table.  No user's query reads those, so successive commands can
 * share a chunk, unless the captured columns have changed in between.
 */
void
log_append_change(const StreamDef *table, const StringInfoData *row, bool in_order)
{
	Chunk *chunk = chunk_for(table->id, InvalidOid, FirstCommandId, row);

	if (unlikely(!chunk_has_layout(chunk, table)))
	{
		write_chunks(table->id, 0);
		chunk = chunk_for(table->id, InvalidOid, FirstCommandId, row);
	}
	chunk_add(chunk, table, row, TIME_MIN);
	chunk->sorted &= in_order;
}

/*
 * Append a mark: a chunk without events.  It gives this transaction a place in the source's order,
 * and raises the source's clock to "clock" unless that is TIME_MIN.
 */
void
log_append_mark(int64 source, TimestampTz clock)
{
	begin_chunk(source, InvalidOid, GetCurrentCommandId(true))->chunk.clock = clock;
}

/*
 * Append the mark of stream.advance().  That changes what stream.window() returns, so under
 * SERIALIZABLE it counts as a write to the stream.
 */
void
log_append_advance(const StreamDef *stream, TimestampTz clock)
{
	begin_chunk(stream->id, stream->relid, GetCurrentCommandId(true))->chunk.clock = clock;
}

/* Has this transaction written to a source's log? */
bool
log_has_own_events(int64 source)
{
	int64 xid = (int64) U64FromFullTransactionId(GetTopFullTransactionId());
	TableScan scan;
	bool found;

	log_append_flush();
	tables_scan_begin(&scan, TABLE_LOG, SnapshotSelf);
	tables_scan_seek(&scan, 3, (int64[]){tables_era(), xid, source}, BTEqualStrategyNumber,
					 ForwardScanDirection);
	found = tables_scan_next(&scan);
	tables_scan_end(&scan);
	return found;
}

/*
 * Have the worker read the registry again once this transaction has committed, even by COMMIT
 * PREPARED.  The worker does so whenever a cut has a source that it does not know.  Registered ids
 * are odd, so it never knows source 2.
 */
void
log_append_definitions_changed(void)
{
	log_append_mark(2, TIME_MIN);
}

/*
 * At pre-commit, write the remaining chunks and stamp the last with the commit order.  If all are
 * written already, add a mark to carry the stamp.
 *
 * The WAL insert position serves as the commit order.  It is greater for a transaction that gets
 * here after another has committed, because the other's commit record lies between, and it keeps
 * rising across restarts.
 */
static void
seal_transaction(void)
{
	bool toasts = false;
	int64 commit_order;
	ListCell *cell;

	if (some_source_level == 0 || !tables_installed())
		return;
	if (chunks == NIL || ((Pending *) llast(chunks))->written_level != 0)
		log_append_mark(some_source, TIME_MIN);

	/* Toasting needs a snapshot, and at pre-commit none is active. */
	foreach(cell, chunks)
		toasts |= ((Pending *) lfirst(cell))->chunk.data.len > TOAST_TUPLE_THRESHOLD / 2;
	if (toasts)
		PushActiveSnapshot(GetTransactionSnapshot());
	commit_order = (int64) GetXLogInsertRecPtr();
	commit_times_note(commit_order);
	write_chunks(0, commit_order);
	if (toasts)
		PopActiveSnapshot();
}

static void
on_transaction(XactEvent event, void *arg)
{
	bounds.source = 0;
	if (next_number == 0)
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		seal_transaction();
	else
	{
		chunks = NIL;
		next_number = some_source_level = 0;
	}
}

/*
 * Close every chunk, so that none holds the events of two nesting levels.  At a subcommit, pass
 * the level's chunks to its parent.  At an abort, forget the chunks that the level owns, and note
 * that those which it merely wrote must be written again.
 */
static void
on_subtransaction(SubXactEvent event, SubTransactionId self, SubTransactionId parent, void *arg)
{
	int level = GetCurrentTransactionNestLevel();
	bool commits = event == SUBXACT_EVENT_COMMIT_SUB;
	ListCell *cell;

	if (some_source_level == level && (commits || event == SUBXACT_EVENT_ABORT_SUB))
		some_source_level = commits ? level - 1 : 0;
	foreach(cell, chunks)
	{
		Pending *chunk = lfirst(cell);

		chunk->open = false;
		if (!commits && event != SUBXACT_EVENT_ABORT_SUB)
			continue;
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

/*
 * Parallel workers could not see the chunks in our memory, and nothing can be written once
 * parallel mode has begun.
 */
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
