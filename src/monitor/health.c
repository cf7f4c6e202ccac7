/*
 * health.c
 *	  The rows of stream.health that SQL cannot find in the other status views.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/clock.h"
#include "log/head.h"
#include "monitor/redact.h"
#include "monitor/select.h"
#include "monitor/status.h"
#include "monitor/waiting.h"
#include "storage/problems.h"
#include "support/role.h"
#include "wakeup/wakeup.h"

PG_FUNCTION_INFO_V1(health_problems);

/* A stream is quiet after so long without events; sooner if the view's other streams are ahead. */
#define QUIET_ALONE USECS_PER_MINUTE
#define QUIET_OVERTAKEN (CLOCK_ORDER_WAIT + USECS_PER_SEC)

/* "relid" is InvalidOid for a problem of the whole database. */
static void
put_row(FunctionCallInfo fcinfo, Oid relid, const char *problem, const char *detail,
		TimestampTz since)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc,
						 (Datum[]){ObjectIdGetDatum(relid), CStringGetTextDatum(problem),
								   CStringGetTextDatum(detail), TimestampTzGetDatum(since)},
						 (bool[]){!OidIsValid(relid), false, false, false});
}

static const char *
name_of(ProblemKind kind)
{
	switch (kind)
	{
		case PROBLEM_ERASED:
			return "deleted events";
		case PROBLEM_FUNCTION:
			return "changed function";
		case PROBLEM_STALE_RESULT:
			return "stale result";
	}
	return "unknown";
}

static void
put_stored(FunctionCallInfo fcinfo, const Registration *entry)
{
	ListCell *cell;

	foreach(cell, problems_of_view(entry->id, GetActiveSnapshot()))
	{
		const Problem *problem = lfirst(cell);

		put_row(fcinfo, entry->relation, name_of(problem->kind),
				problem->kind >= PROBLEM_FIRST_PASSING ? redact_view_error(entry, problem->detail)
													   : problem->detail,
				problem->since);
	}
}

/* Has another of a view's streams had events as late as the result that the view waits with? */
static bool
is_overtaken(const ViewPlan *plan, const Progress *progress, const StreamDef *stream)
{
	ListCell *cell;

	foreach(cell, plan->windows)
	{
		int64 other = ((const WindowNode *) lfirst(cell))->stream->id;

		if (other != stream->id &&
			cut_totals(other, GetActiveSnapshot()).time.high >= progress->wanted)
			return true;
	}
	return false;
}

/* A result that is not yet due by the wall clock is not being held back. */
static void
put_quiet(FunctionCallInfo fcinfo, const Registration *entry)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz clock = TIME_MAX;
	Progress progress = {CurrentMemoryContext};
	const StreamDef *stream;
	const ViewPlan *plan;
	TimestampTz since;

	progress_read(entry->id, GetActiveSnapshot(), &progress);
	if (entry->paused || progress.behind || progress.wanted > now ||
		(plan = status_try_plan(entry)) == NULL ||
		(stream = waiting_for_stream(plan, &progress, &clock)) == NULL)
		return;
	since = cut_totals(stream->id, GetActiveSnapshot()).arrival;
	since = Max(Max(since, progress.filled_at), progress.wanted);
	if (time_add(since, is_overtaken(plan, &progress, stream) ? QUIET_OVERTAKEN : QUIET_ALONE) <=
		now)
		put_row(fcinfo, entry->relation, "quiet stream",
				psprintf("It is waiting for %s.", waiting_for_clock(plan, &progress)), since);
}

static bool
lacks_worker(void)
{
	bool lacks;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	lacks = wakeup_control->launcher == NULL && !RecoveryInProgress();
	for (int i = 0; i < wakeup_control->nslots; i++)
		lacks |=
			wakeup_control->slots[i].database == MyDatabaseId && wakeup_control->slots[i].starved;
	LWLockRelease(wakeup_control->lock);
	return lacks;
}

/* When a worker last gave transactions their order; or the server's start, if none ever has */
static TimestampTz
last_cut(void)
{
	TimestampTz time = head_read(GetActiveSnapshot()).anchor.arrival;

	return time != TIME_MIN ? time : PgStartTime;
}

/* The definition of stream.health cannot name the views of stream_connect, which may not exist. */
static const char *const connector_problems =
	"SELECT relation,"
	"  CASE WHEN status IN ('failed', 'paused') THEN status"
	"       WHEN status = 'running' THEN 'lagging' ELSE 'stuck' END,"
	"  CASE status WHEN 'running' THEN 'It is not keeping up.'"
	"       WHEN 'starting' THEN 'It is waiting for a worker to start.'"
	"       WHEN 'retrying' THEN 'It is waiting for another try, after: ' || last_error"
	"       ELSE coalesce(last_error,"
	"         'It is waiting for ALTER CONTINUOUS ' || upper(kind) || ' ... RESUME.') END,"
	"  coalesce(since, now() - lag, now()) "
	"FROM stream.connectors "
	"WHERE status IN ('failed', 'paused') OR lag > '1 min'"
	"   OR (status = 'retrying' AND since < now() - interval '5 s') "
	"UNION ALL "
	"SELECT name, 'failed events',"
	"  'stream.rejects has ' || count(*) || ' from the last 5 minutes.', min(rejected_at) "
	"FROM stream.source_rejects WHERE rejected_at > now() - interval '5 min' GROUP BY name";

static void
put_connectors(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	foreach(cell, select_rows(connector_problems))
	{
		SelectedRow *row = lfirst(cell);

		tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
	}
}

/* stream.problem_status() */
Datum
health_problems(PG_FUNCTION_ARGS)
{
	List *entries = registry_list(GetActiveSnapshot());
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (entries != NIL && lacks_worker())
		put_row(fcinfo, InvalidOid, "no worker", "The database is waiting for " STATUS_STARVED ".",
				last_cut());
	foreach(cell, entries)
	{
		const Registration *entry = lfirst(cell);

		if (!registration_is_view(entry) || !role_may_watch(entry->relation))
			continue;
		put_stored(fcinfo, entry);
		put_quiet(fcinfo, entry);
	}
	if (select_has_connectors())
		put_connectors(fcinfo);
	return (Datum) 0;
}
