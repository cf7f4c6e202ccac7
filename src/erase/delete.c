/*
 * delete.c
 *	  DELETE on a stream.
 *
 * The scan tells where each event is in its ctid; see ingest/locator.h.  The events of one chunk
 * may come in any order, so they are gathered in a Target, and each chunk is written once.
 *
 * Deleters of one stream take turns, from their first event to their commit.  They would anyway,
 * since each locks the stream's views.  So once we have the lock, a chunk's newest version tells
 * which of its events are left.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "consumer/consumer.h"
#include "erase/erase.h"
#include "ingest/locator.h"
#include "key/keys.h"
#include "log/append.h"
#include "log/conflict.h"
#include "log/edition.h"
#include "log/erasure.h"

/* Past this many, the Targets are written. */
#define MAX_TARGETS 16384

/* A chunk from which the statement deletes */
typedef struct Target
{
	ItemPointerData place; /* of the version that the statement's snapshot sees; the hash key */
	ChunkId id;
	bool own;		   /* this transaction wrote it, so no reader can have had its events */
	bool rewritten;	   /* this transaction wrote its newest version */
	Bitmapset *gone;   /* the positions that were gone when the Target was made */
	Bitmapset *chosen; /* those that are yet to be written */
	TimestampTz time;  /* the latest of the chosen events */
} Target;

typedef struct DeleteState
{
	const StreamDef *stream;
	AttrNumber locator_column; /* among the plan's */
	AttrNumber row_column;
	Keys *keys;			   /* NULL if the stream has no key */
	MemoryContext context; /* of the Targets */
	HTAB *targets;		   /* NULL if there are none */

	/* These are set at the first event that readers may have had. */
	int64 edition; /* or 0 */
	List *views;
	RejectIndex *rejects;
	bool deleted;		  /* has any such event been chosen? */
	TimestampTz earliest; /* of their times */
} DeleteState;

static void
add_identity(PlannerInfo *root, Index relation, RangeTblEntry *rte, Relation rel)
{
	add_row_identity_var(
		root, makeVar((int) relation, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0),
		relation, "ctid");
	add_row_identity_var(root,
						 makeVar((int) relation, InvalidAttrNumber, RECORDOID, -1, InvalidOid, 0),
						 relation, "wholerow");
}

/* Shut out other deleters, retention and the views' steps, and begin the stream's next edition. */
static void
begin_erasure(DeleteState *state, Relation rel)
{
	int64 source = state->stream->id;

	edition_lock(source, ExclusiveLock);
	consumer_lock_start(source);
	state->views = erase_lock_views(source);
	state->rejects = erase_index_rejects(rel);
	state->edition = edition_begin_erasure(source);
}

static void
write_targets(DeleteState *state)
{
	MemoryContext garbage =
		AllocSetContextCreate(state->context, "stream chunk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(garbage);
	HASH_SEQ_STATUS scan;
	const Target *target;

	hash_seq_init(&scan, state->targets);
	while ((target = hash_seq_search(&scan)) != NULL)
	{
		if (target->chosen != NULL)
			erasure_mark(target->id, target->chosen,
						 target->own || state->views == NIL ? MARK_SCRUBBED : state->edition,
						 target->time);
		MemoryContextReset(garbage);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(state->context);
	state->targets = NULL;
}

/* Note which of a Target's events are gone by now. */
static void
read_newest(const DeleteState *state, Target *target, int events)
{
	int64 marks[BATCH_ROWS];
	bool exists = erasure_read_marks(target->id, marks, &target->rewritten);
	MemoryContext caller = MemoryContextSwitchTo(state->context);

	for (int i = 0; i < events; i++)
		if (!exists || marks[i] != MARK_NONE)
			target->gone = bms_add_member(target->gone, i);
	MemoryContextSwitchTo(caller);
}

static Target *
find_target(DeleteState *state, EState *estate, Relation rel, ItemPointerData place)
{
	HASHCTL sizes = {
		.keysize = sizeof(ItemPointerData), .entrysize = sizeof(Target), .hcxt = state->context};
	Target *target;
	TableScan log;
	bool found;

	if (state->targets != NULL && hash_get_num_entries(state->targets) > MAX_TARGETS)
		write_targets(state);
	if (state->targets == NULL)
		state->targets =
			hash_create("stream delete", 64, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	target = hash_search(state->targets, &place, HASH_ENTER, &found);
	if (found)
		return target;

	tables_scan_begin(&log, TABLE_LOG, estate->es_snapshot);
	if (!tables_scan_fetch(&log, place))
		elog(ERROR, "could not find the chunk of an event of \"%s\"", RelationGetRelationName(rel));
	*target = (Target){place, erasure_chunk_id(&log), .time = TIME_MIN};
	target->own = target->id.era == tables_era() &&
				  (uint64) target->id.xid == U64FromFullTransactionId(GetTopFullTransactionId());
	if (!target->own && state->edition == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

		begin_erasure(state, rel);
		MemoryContextSwitchTo(caller);
	}
	read_newest(state, target, DatumGetInt32(log.values[LOG_EVENTS]));
	tables_scan_end(&log);
	return target;
}

/* Choose an event for deletion.  Returns false if it is gone already. */
static bool
choose_event(const DeleteState *state, Target *target, int position)
{
	MemoryContext caller;

	if (bms_is_member(position, target->gone) && !target->rewritten && IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent delete"));
	if (bms_is_member(position, target->gone) || bms_is_member(position, target->chosen))
		return false;
	caller = MemoryContextSwitchTo(state->context);
	target->chosen = bms_add_member(target->chosen, position);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
note_event(DeleteState *state, Target *target, const TupleTableSlot *event)
{
	const StreamDef *stream = state->stream;

	/* This cannot wait for the end of the statement, which may insert the key again. */
	if (state->keys != NULL)
		keys_free_event(state->keys, target->id.era, target->id.xid, event);
	if (target->own)
		return;
	if (streamdef_has_event_time(stream))
	{
		TimestampTz time =
			streamdef_time(stream, event->tts_values[stream->attnums[stream->time_column] - 1]);

		target->time = Max(target->time, time);
		state->earliest = Min(state->earliest, time);
	}
	state->deleted = true;
	if (state->rejects != NULL)
		erase_rejects_of(state->rejects, event);
}

static TupleTableSlot *
delete_event(EState *estate, ResultRelInfo *result, TupleTableSlot *slot, TupleTableSlot *plan_slot)
{
	DeleteState *state = result->ri_FdwState;
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	bool isnull;
	Locator locator = locator_from_tid((ItemPointer) DatumGetPointer(
		ExecGetJunkAttribute(plan_slot, state->locator_column, &isnull)));
	Target *target = find_target(state, estate, result->ri_RelationDesc, locator.chunk);
	bool chosen = choose_event(state, target, locator.position);

	if (chosen)
	{
		ExecStoreHeapTupleDatum(ExecGetJunkAttribute(plan_slot, state->row_column, &isnull), slot);
		note_event(state, target, slot);
	}
	MemoryContextSwitchTo(caller);
	return chosen ? slot : NULL;
}

static void
end_delete(EState *estate, ResultRelInfo *result)
{
	DeleteState *state = result->ri_FdwState;
	const StreamDef *stream = state->stream;
	TimestampTz arrival;

	keys_close(state->keys);
	if (state->targets == NULL)
		return;
	write_targets(state);
	if (state->rejects != NULL)
		erase_messages_of_calls(state->rejects);
	CommandCounterIncrement();
	if (!state->deleted)
		return;

	/*
	 * Under SERIALIZABLE, readers find a writer by its chunks, so we log one.  Only its query may
	 * write a derived stream's log, so there we just note the write.
	 */
	if (stream->derived)
		conflict_note_write(stream->relid);
	else
		log_append_advance(stream, TIME_MIN);
	if (state->views == NIL)
		return;
	arrival = erasure_find_arrivals(stream->id);
	erase_from_views(stream, state->views, Min(state->earliest, arrival));

	/* This has the worker apply retention, which scrubs the chunks. */
	log_append_definitions_changed();
}

/* BeginForeignModify, for a DELETE */
void
erase_begin_delete(ModifyTableState *node, ResultRelInfo *result)
{
	DeleteState *state = palloc0(sizeof(DeleteState));
	List *columns = outerPlanState(node)->plan->targetlist;

	tables_require_up_to_date();
	state->stream = streamdef_get(result->ri_RelationDesc);
	state->keys = keys_open(state->stream, false);
	state->locator_column = ExecFindJunkAttributeInTlist(columns, "ctid");
	state->row_column = ExecFindJunkAttributeInTlist(columns, "wholerow");
	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "stream delete", ALLOCSET_DEFAULT_SIZES);
	state->earliest = TIME_MAX;
	result->ri_FdwState = state;

	/* Each ResultRelInfo has its own copy of the routines. */
	result->ri_FdwRoutine->EndForeignModify = end_delete;
}

void
erase_delete_routines(FdwRoutine *routines)
{
	routines->AddForeignUpdateTargets = add_identity;
	routines->ExecForeignDelete = delete_event;
}
