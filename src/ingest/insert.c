/*
 * insert.c
 *	  INSERT and COPY into a stream, and punctuations.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "ingest/admit.h"
#include "ingest/dedup.h"
#include "ingest/insert.h"
#include "log/append.h"
#include "log/event.h"
#include "timeline.h"

PG_FUNCTION_INFO_V1(source_advance);

typedef struct InsertState
{
	const StreamDef *stream;
	Admission *admission; /* NULL without a max_lag */
	Dedup *dedup;		  /* NULL without a key */
	CommandId command;
	bool has_checks;	/* CHECK constraints, other than the key's */
	TimestampTz latest; /* an event time up to this needs no look at the clock */
	Datum *values;		/* of the stream's columns, which leave out dropped ones */
	bool *nulls;
	StringInfoData row;
} InsertState;

static List *
plan_modify(PlannerInfo *root, ModifyTable *plan, Index relation, int subplan)
{
	if (plan->operation == CMD_UPDATE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the events of stream \"%s\"",
					   get_rel_name(planner_rt_fetch(relation, root)->relid)),
				errhint("Delete the event, and insert another."));
	return NIL;
}

static void
check_not_derived(const StreamDef *stream)
{
	if (stream->derived)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot write to derived stream \"%s\"", get_rel_name(stream->relid)),
			errhint("Its events and its clock come from its query. Write to a source of that."));
}

/* An AppendFunction */
static inline bool
append_or_shed(void *arg, StringInfo row, TimestampTz time)
{
	const InsertState *state = arg;

	if (unlikely(state->admission != NULL))
	{
		int64 weight = admit_event(state->admission);

		if (weight == 0)
		{
			log_append_shed(state->stream, state->command, time);
			return false;
		}
		event_put_weight(row, weight);
	}
	log_append(state->stream, state->command, row, time);
	return true;
}

static void
begin_insert(ModifyTableState *node, ResultRelInfo *target)
{
	InsertState *state = palloc(sizeof(InsertState));
	TupleConstr *constraints = RelationGetDescr(target->ri_RelationDesc)->constr;

	state->stream = streamdef_get(target->ri_RelationDesc);
	check_not_derived(state->stream);
	state->admission = admit_begin(state->stream);
	state->dedup = dedup_begin(state->stream, target->ri_RelationDesc, node, append_or_shed, state);
	state->command = GetCurrentCommandId(true);
	state->has_checks = constraints != NULL && constraints->num_check > (state->dedup != NULL);
	state->latest = GetCurrentStatementStartTimestamp() + state->stream->options.max_future;
	state->values = palloc(state->stream->codec->ncolumns * sizeof(Datum));
	state->nulls = palloc(state->stream->codec->ncolumns * sizeof(bool));
	initStringInfo(&state->row);
	target->ri_FdwState = state;
}

static TimestampTz
check_event_time(InsertState *state, Relation rel, const TupleTableSlot *slot)
{
	const StreamDef *stream = state->stream;
	AttrNumber attnum = stream->attnums[stream->time_column];
	TimestampTz time;

	if (slot->tts_isnull[attnum - 1])
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("null event time in column \"%s\" of stream \"%s\"",
					   get_attname(stream->relid, attnum, false), RelationGetRelationName(rel)),
				errtablecol(rel, attnum));

	time = streamdef_time(stream, slot->tts_values[attnum - 1]);
	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("event time in column \"%s\" of stream \"%s\" is infinite or out of range",
					   get_attname(stream->relid, attnum, false), RelationGetRelationName(rel)),
				errtablecol(rel, attnum));

	if (time > state->latest)
		state->latest = GetCurrentTimestamp() + stream->options.max_future;
	if (time > state->latest &&
		streamdef_is_after(stream, slot->tts_values[attnum - 1], state->latest))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("event time %s is too far in the future for stream \"%s\"",
					   timestamptz_to_str(time), RelationGetRelationName(rel)),
				errdetail("Such a time is usually the fault of a producer's clock."),
				errhint("The stream's max_future is %s.",
						duration_to_string(stream->options.max_future)),
				errtablecol(rel, attnum));
	return time;
}

static inline void
encode_event(InsertState *state, TupleTableSlot *slot)
{
	const StreamDef *stream = state->stream;
	bool has_dropped = stream->codec->ncolumns < stream->table_natts;

	slot_getallattrs(slot);
	for (int i = 0; has_dropped && i < stream->codec->ncolumns; i++)
	{
		state->values[i] = slot->tts_values[stream->attnums[i] - 1];
		state->nulls[i] = slot->tts_isnull[stream->attnums[i] - 1];
	}
	state->row.len = 0;
	row_encode(stream->codec, has_dropped ? state->values : slot->tts_values,
			   has_dropped ? state->nulls : slot->tts_isnull, &state->row);
}

static TupleTableSlot *
insert_event(EState *estate, ResultRelInfo *target, TupleTableSlot *slot, TupleTableSlot *plan_slot)
{
	InsertState *state = target->ri_FdwState;
	const StreamDef *stream = state->stream;
	Relation rel = target->ri_RelationDesc;
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	TimestampTz time = TIME_MIN;

	encode_event(state, slot);
	MemoryContextSwitchTo(caller);

	/* The executor leaves all constraints of a foreign table to its wrapper. */
	if (state->has_checks ||
		(RelationGetDescr(rel)->constr != NULL && row_has_nulls(stream->codec, state->row.data)))
		ExecConstraints(target, slot, estate);
	if (rel->rd_rel->relispartition && target->ri_RootResultRelInfo == NULL)
		ExecPartitionCheck(target, slot, estate, true);
	if (streamdef_has_event_time(stream))
		time = check_event_time(state, rel, slot);

	if (state->dedup != NULL)
		return dedup_insert(state->dedup, estate, slot, &state->row, time) ? slot : NULL;
	append_or_shed(state, &state->row, time);
	return slot;
}

/* Finish a statement.  Returns how many of the rows that insert_event() returned were skipped. */
int64
ingest_insert_end(ResultRelInfo *target)
{
	const InsertState *state = target->ri_FdwState;

	return state != NULL && state->dedup != NULL ? dedup_end(state->dedup) : 0;
}

static void
end_insert(EState *estate, ResultRelInfo *target)
{
	ingest_insert_end(target);
}

void
ingest_insert_routines(FdwRoutine *routines)
{
	routines->PlanForeignModify = plan_modify;
	routines->BeginForeignInsert = begin_insert;
	routines->ExecForeignInsert = insert_event;
	routines->EndForeignInsert = end_insert;
	routines->EndForeignModify = end_insert;
}

/* stream.advance(stream regclass, to_time timestamptz [, force boolean]) */
Datum
source_advance(PG_FUNCTION_ARGS)
{
	const StreamDef *stream;
	TimestampTz time;
	Relation rel;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("stream and time must not be null"));
	PreventCommandIfReadOnly("stream.advance()");
	if (get_rel_name(PG_GETARG_OID(0)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("stream with OID %u does not exist", PG_GETARG_OID(0)));
	if (pg_class_aclcheck(PG_GETARG_OID(0), GetUserId(), ACL_INSERT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(PG_GETARG_OID(0)));

	rel = relation_open(PG_GETARG_OID(0), RowExclusiveLock);
	stream = streamdef_get(rel);
	check_not_derived(stream);
	time = PG_GETARG_TIMESTAMPTZ(1);
	if (!streamdef_has_event_time(stream))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot advance stream \"%s\", which runs on arrival time",
				   RelationGetRelationName(rel)),
			errhint("Its clock is the wall clock. Only a stream with event_time can be advanced."));
	if (time == TIME_MIN || time > MAX_CLOCK)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("cannot advance stream \"%s\" to %s", RelationGetRelationName(rel),
					   timestamptz_to_str(time)),
				errhint("Use a finite time before the year 100000."));

	if (PG_NARGS() > 2 && !PG_ARGISNULL(2) && PG_GETARG_BOOL(2))
	{
		if (!has_privs_of_role(GetUserId(), rel->rd_rel->relowner))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_TABLE, RelationGetRelationName(rel));
	}
	else if (time > GetCurrentTimestamp() + stream->options.max_future)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("cannot advance stream \"%s\" to %s", RelationGetRelationName(rel),
					   timestamptz_to_str(time)),
				errdetail("That is further ahead than its max_future allows, and the clock never "
						  "goes back."),
				errhint("The stream's owner can go ahead all the same, with force => true."));

	log_append_advance(stream, time);
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}
