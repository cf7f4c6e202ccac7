/*
 * status.c
 *	  stream.triggers, and what stream.sync says about triggers.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "monitor/redact.h"
#include "monitor/status.h"
#include "storage/registry.h"
#include "support/role.h"
#include "trigger/status.h"
#include "trigger/trigger.h"
#include "wakeup/lanes.h"

PG_FUNCTION_INFO_V1(trigger_status);

/* A trigger's stream, or InvalidOid unless the user may watch that */
static Oid
watchable_stream(const TriggerEntry *entry, Snapshot snapshot)
{
	Registration stream;

	return registry_find_id(entry->source, snapshot, &stream) && role_may_watch(stream.relation)
			   ? stream.relation
			   : InvalidOid;
}

typedef struct Inquiry
{
	int64 trigger;
	Snapshot snapshot;
} Inquiry;

static bool
was_chained(const LogTransaction *transaction, void *arg)
{
	return chain_has_record(((Inquiry *) arg)->trigger, transaction, ((Inquiry *) arg)->snapshot);
}

static Backlog
backlog_of(const TriggerEntry *entry, Snapshot snapshot)
{
	Place place = entry->progress.place;

	if (!entry->progress.started &&
		!log_place_of_mark(entry->source, registration_start_mark(entry->id), snapshot, &place))
		return (Backlog){0};
	return log_backlog(entry->source, snapshot, place,
					   chain_has_record(entry->id, NULL, snapshot) ? was_chained : NULL,
					   &(Inquiry){entry->id, snapshot});
}

/* What keeps the trigger workers from calling a trigger, or NULL */
static const char *
worker_obstacle(const TriggerEntry *entry)
{
	pid_t blocked = lanes_find_blocked(entry->id);
	DatabaseSlot *slot;
	bool starved;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	slot = wakeup_find_slot(MyDatabaseId, WORKER_TRIGGERS, false);
	starved = slot != NULL && slot->starved;
	LWLockRelease(wakeup_control->lock);

	if (starved || wakeup_is_starved())
		return STATUS_STARVED;
	return blocked != 0 ? psprintf("a lock, in process %d", (int) blocked) : NULL;
}

static const char *
last_error_of(const TriggerEntry *entry)
{
	return redact_trigger_error(entry->definition, entry->progress.last_error);
}

static const char *
waiting_for(const TriggerEntry *entry, Snapshot snapshot)
{
	const TriggerEntry *other = triggers_awaited(entry, snapshot);

	if (!tables_up_to_date())
		return UPDATE_COMMAND;
	if (!triggers_is_active(entry))
		return "ALTER CONTINUOUS TRIGGER ... RESUME";
	if (other != NULL)
		return psprintf("trigger \"%s\", to which it sends events", NameStr(other->name));
	if (entry->progress.last_error != NULL && !entry->progress.stopped)
		return psprintf("another try, after: %s", last_error_of(entry));
	return backlog_of(entry, snapshot).events > 0 ? worker_obstacle(entry) : NULL;
}

static const char *
status_of(const TriggerEntry *entry)
{
	if (triggers_has_failed(entry))
		return "failed";
	if (entry->paused)
		return "paused";
	return triggers_awaited(entry, GetActiveSnapshot()) != NULL ? "catching_up" : "running";
}

static const char *
partition_clause(const TriggerDef *trigger)
{
	StringInfoData text;

	if (trigger->key == NULL)
		return "";
	initStringInfo(&text);
	for (int i = 0; i < trigger->key->ncolumns; i++)
		appendStringInfo(
			&text, "%s%s", i == 0 ? " PARTITION BY (" : ", ",
			quote_identifier(get_attname(trigger->stream, trigger->key->columns[i].attnum, false)));
	appendStringInfoChar(&text, ')');
	return text.data;
}

/* The statement that would create it, or NULL if that would mean waiting for a lock */
static const char *
definition_of(const TriggerEntry *entry, Oid stream)
{
	const TriggerDef *trigger;
	const char *when = "";

	if (!ConditionalLockRelationOid(stream, AccessShareLock) ||
		!ConditionalLockRelationOid(entry->definition, AccessShareLock) ||
		get_rel_name(entry->definition) == NULL)
		return NULL;
	trigger = triggerdef_read(entry->definition);
	if (trigger->condition != NULL)
		when = psprintf(" WHEN (%s)",
						deparse_expression((Node *) trigger->condition,
										   deparse_context_for("new", stream), false, false));
	return psprintf(
		"CREATE CONTINUOUS TRIGGER %s ON %s FOR EACH %s%s%s WITH (on_error = '%s', start = '%s') "
		"EXECUTE FUNCTION %s",
		quote_identifier(trigger->name),
		DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(stream))),
		trigger->per_transaction ? "TRANSACTION" : "EVENT", partition_clause(trigger), when,
		trigger->options.stop_on_error ? "stop" : "reject",
		trigger->options.start_now ? "now" : "earliest",
		DatumGetCString(DirectFunctionCall1(regprocout, ObjectIdGetDatum(trigger->call->funcid))));
}

static Datum
text_or_null(const char *string, bool *isnull)
{
	return (*isnull = string == NULL) ? (Datum) 0 : CStringGetTextDatum(string);
}

static void
describe_trigger(const TriggerEntry *entry, Oid stream, ReturnSetInfo *result)
{
	Backlog backlog = backlog_of(entry, GetActiveSnapshot());
	bool nulls[11] = {0};
	Datum values[] = {NameGetDatum(&entry->name),
					  ObjectIdGetDatum(stream),
					  CStringGetTextDatum(status_of(entry)),
					  Int64GetDatum(backlog.events),
					  IntervalPGetDatum(duration_to_interval(backlog.lag)),
					  text_or_null(waiting_for(entry, GetActiveSnapshot()), &nulls[5]),
					  Int64GetDatum(entry->progress.calls),
					  Int64GetDatum(entry->progress.failed),
					  text_or_null(last_error_of(entry), &nulls[8]),
					  text_or_null(definition_of(entry, stream), &nulls[9]),
					  ObjectIdGetDatum(entry->definition)};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* stream.trigger_status() */
Datum
trigger_status(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, triggers_list(GetActiveSnapshot()))
	{
		Oid stream = watchable_stream(lfirst(cell), GetActiveSnapshot());

		if (OidIsValid(stream))
			describe_trigger(lfirst(cell), stream, (ReturnSetInfo *) fcinfo->resultinfo);
	}
	return (Datum) 0;
}

/* For stream.sync, which waits neither for stopped triggers nor for those that they hold up */
void
trigger_warn_of_stopped(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	ListCell *cell;

	foreach(cell, triggers_list(snapshot))
	{
		const TriggerEntry *entry = lfirst(cell);
		const char *name = NameStr(entry->name);

		if (!OidIsValid(watchable_stream(entry, snapshot)))
			continue;
		if (triggers_has_failed(entry))
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("continuous trigger \"%s\" has failed: %s", name, last_error_of(entry)),
					errhint("Remove the cause, then run ALTER CONTINUOUS TRIGGER ... RESUME."));
		else if (entry->paused)
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("continuous trigger \"%s\" is paused", name));
		else if (triggers_awaited(entry, snapshot) != NULL)
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("continuous trigger \"%s\" is waiting for %s", name,
						   waiting_for(entry, snapshot)));
	}
	UnregisterSnapshot(snapshot);
}

/* A sentence about some trigger that is being held up, or NULL */
char *
trigger_first_obstacle(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	char *sentence = NULL;
	ListCell *cell;

	foreach(cell, triggers_list(snapshot))
	{
		const TriggerEntry *entry = lfirst(cell);
		const char *obstacle;

		if (sentence == NULL && triggers_is_active(entry) &&
			OidIsValid(watchable_stream(entry, snapshot)) &&
			(obstacle = waiting_for(entry, snapshot)) != NULL)
			sentence = psprintf("Continuous trigger \"%s\" is waiting for %s.",
								NameStr(entry->name), obstacle);
	}
	UnregisterSnapshot(snapshot);
	return sentence;
}
