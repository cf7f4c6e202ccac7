/*
 * read.c
 *	  stream.read, stream.drop_consumer and stream.consumers.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "catalog/ready.h"
#include "consumer/consumer.h"
#include "log/conflict.h"
#include "log/cursor.h"
#include "log/edition.h"
#include "log/order.h"
#include "storage/registry.h"
#include "support/role.h"
#include "wakeup/wakeup.h"

PG_FUNCTION_INFO_V1(consumer_read);
PG_FUNCTION_INFO_V1(consumer_drop);
PG_FUNCTION_INFO_V1(consumer_status);

#define MAX_NAME_BYTES 255

/* How long a read waits for committed events to be given their order */
#define ORDER_PATIENCE_MICROSECONDS USECS_PER_SEC

typedef struct Request
{
	const StreamDef *stream;
	Oid stream_owner;
	const char *name;
} Request;

/* Check the stream and the consumer's name, which is the second argument, and lock the name. */
static Request
begin_request(FunctionCallInfo fcinfo, Oid relid, const char *function)
{
	Request request;
	Relation rel;

	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	if (ready_exists() && !ready_is_set())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot use consumers until the database has been restored"),
				errhint(READY_HINT));
	if (!streamdef_is_stream(relid))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("the first argument of %s must name a stream", function),
			errhint(
				"Write stream.read(NULL::orders, ...) or stream.drop_consumer('orders', ...)."));
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(relid));

	request.name = PG_ARGISNULL(1) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(1));
	if (request.name[0] == '\0' || strlen(request.name) > MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid consumer name"),
				errhint("The name of a consumer has from 1 to %d bytes.", MAX_NAME_BYTES));

	rel = relation_open(relid, AccessShareLock);
	request.stream = streamdef_get(rel);
	request.stream_owner = rel->rd_rel->relowner;
	relation_close(rel, NoLock);
	consumer_lock(request.stream->id, request.name);
	return request;
}

/* The consumer as it is now, or NULL */
static Consumer *
find_own(const Request *request)
{
	Consumer *consumer = consumer_find(request->stream->id, request->name, SnapshotSelf);

	if (consumer != NULL && !has_privs_of_role(GetUserId(), request->stream_owner) &&
		!has_privs_of_role(GetUserId(), get_role_oid(NameStr(consumer->owner), true)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("consumer \"%s\" belongs to role \"%s\"", consumer->name,
					   NameStr(consumer->owner)),
				errhint("Choose another name, or use that role."));
	return consumer;
}

static Consumer *
begin_consumer(const Request *request)
{
	Consumer *consumer = palloc(sizeof(Consumer));

	*consumer =
		(Consumer){.source = request->stream->id, .name = request->name, .place = PLACE_START};
	namestrcpy(&consumer->owner, GetUserNameFromId(GetUserId(), false));
	consumer->place.event = edition_current(consumer->source, SnapshotSelf).first_event;
	consumer_lock_start(consumer->source);
	return consumer;
}

/* A transaction that keeps one snapshot cannot go on from a place that it does not see. */
static void
check_snapshot(const Consumer *consumer, Snapshot snapshot)
{
	const Consumer *seen = consumer_find(consumer->source, consumer->name, snapshot);

	if (consumer->step != (seen != NULL ? seen->step : 0) ||
		(seen == NULL && cut_trimmed(consumer->source, snapshot).events !=
							 cut_trimmed(consumer->source, SnapshotSelf).events))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access to consumer \"%s\"", consumer->name),
				errhint("The transaction might succeed if retried."));
}

/* The least or the greatest commit order among the transactions that no cut has placed */
static int64
find_unplaced(int64 source, bool last)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 order = last ? 0 : PG_INT64_MAX;
	int64 count;
	LogEntry *found = order_find_new(snapshot, &count);

	for (int64 i = 0; i < count; i++)
		if (found[i].source == source && found[i].commit_order != PG_INT64_MAX)
			order = last ? Max(order, found[i].commit_order) : Min(order, found[i].commit_order);
	pfree(found);
	UnregisterSnapshot(snapshot);
	return order;
}

/* Wait for the worker to place what has committed so far. */
void
consumer_await_order(int64 source)
{
	TimestampTz deadline = GetCurrentTimestamp() + ORDER_PATIENCE_MICROSECONDS;
	int64 last = find_unplaced(source, true);

	if (last == 0)
		return;
	wakeup_hurry();
	do
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	} while (find_unplaced(source, false) <= last && GetCurrentTimestamp() < deadline);
}

/* Add events to the result, move the place past them, and return their number. */
static int32
take_events(const StreamDef *stream, Consumer *consumer, int32 limit, ReturnSetInfo *result)
{
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	LogCursor *cursor = log_cursor_begin(stream, snapshot, consumer->place, TIME_MAX);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	Datum *values = palloc(stream->table_natts * sizeof(Datum));
	bool *nulls = palloc(stream->table_natts * sizeof(bool));
	const Event *event;
	int32 count = 0;

	if (IsolationUsesXactSnapshot())
		check_snapshot(consumer, snapshot);
	if (limit > 0)
		conflict_note_read(stream, snapshot);
	for (; count < limit && (event = log_cursor_peek(cursor)) != NULL; count++)
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);

		streamdef_decode(stream, event_row(event), NULL, values, nulls);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
		log_cursor_advance(cursor);
	}
	consumer->place = cursor->place;
	log_cursor_end(cursor);
	MemoryContextDelete(garbage);
	UnregisterSnapshot(snapshot);
	return count;
}

/* stream.read(stream anyelement, consumer text, max_events integer) */
Datum
consumer_read(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Request request = begin_request(
		fcinfo, get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0)), "stream.read()");
	int32 limit = PG_ARGISNULL(2) ? -1 : PG_GETARG_INT32(2);
	Consumer *consumer = find_own(&request);
	int64 first;
	int32 count;

	if (limit < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_events must not be null or negative"),
				errhint("Zero begins a consumer without reading."));
	if (consumer == NULL)
		consumer = begin_consumer(&request);
	first = consumer->place.event;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	streamdef_check_row_type(request.stream, result->setDesc);
	count = take_events(request.stream, consumer, limit, result);
	if (count < limit && !IsolationUsesXactSnapshot())
	{
		/* Look again even if nothing awaits its order: a cut may have come since the first look. */
		consumer_await_order(consumer->source);
		count += take_events(request.stream, consumer, limit - count, result);
	}

	/* It may have passed only deleted events, which must not stay in its backlog. */
	if (consumer->place.event != first || consumer->step == 0)
		consumer_write(consumer);
	return (Datum) 0;
}

/* stream.drop_consumer(stream regclass, consumer text) */
Datum
consumer_drop(PG_FUNCTION_ARGS)
{
	Request request = begin_request(fcinfo, PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0),
									"stream.drop_consumer()");
	const Consumer *consumer = find_own(&request);

	if (consumer == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("consumer \"%s\" of stream \"%s\" does not exist", request.name,
					   get_rel_name(request.stream->relid)),
				errhint("stream.consumers lists those that do."));
	consumer_remove(consumer);
	PG_RETURN_VOID();
}

static void
describe_consumer(Oid stream, const Consumer *consumer, ReturnSetInfo *result)
{
	Backlog backlog =
		log_backlog(consumer->source, GetActiveSnapshot(), consumer->place, NULL, NULL);
	Datum values[] = {ObjectIdGetDatum(stream),
					  CStringGetTextDatum(consumer->name),
					  NameGetDatum(&consumer->owner),
					  Int64GetDatum(backlog.events),
					  IntervalPGetDatum(duration_to_interval(backlog.lag)),
					  TimestampTzGetDatum(consumer->moved_at)};

	tuplestore_putvalues(result->setResult, result->setDesc, values, (bool[lengthof(values)]){0});
}

/* stream.consumer_status(), for the streams that the user may watch */
Datum
consumer_status(PG_FUNCTION_ARGS)
{
	ListCell *streams;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(streams, registry_list(GetActiveSnapshot()))
	{
		const Registration *entry = lfirst(streams);

		if (entry->kind != KIND_STREAM || !role_may_watch(entry->relation))
			continue;
		foreach(cell, consumer_list(entry->id, GetActiveSnapshot()))
			describe_consumer(entry->relation, lfirst(cell), (ReturnSetInfo *) fcinfo->resultinfo);
	}
	return (Datum) 0;
}
