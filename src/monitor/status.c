/*
 * status.c
 *	  stream.streams and stream.views.
 *
 * All but window_bytes, cpu_time, fill_percent and the lack of a worker comes from committed
 * tables, so it reads the same on a standby.
 */
#include "postgres.h"

#include "access/table.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "dataflow/window.h"
#include "key/duplicates.h"
#include "log/arrival.h"
#include "log/cut.h"
#include "log/edition.h"
#include "monitor/disk.h"
#include "monitor/explain.h"
#include "monitor/holdup.h"
#include "monitor/redact.h"
#include "monitor/status.h"
#include "monitor/survey.h"
#include "monitor/waiting.h"
#include "support/error.h"
#include "support/role.h"
#include "view/progress.h"
#include "view/stored.h"
#include "wakeup/wakeup.h"

PG_FUNCTION_INFO_V1(status_streams);
PG_FUNCTION_INFO_V1(status_views);

/* A row of a result, built from left to right */
typedef struct Row
{
	int count;
	Datum values[24];
	bool nulls[24];
} Row;

static void
add(Row *row, Datum value, bool isnull)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = isnull;
}

static void
add_text(Row *row, const char *string)
{
	add(row, CStringGetTextDatum(string != NULL ? string : ""),
		string == NULL || string[0] == '\0');
}

static void
add_duration(Row *row, int64 duration)
{
	add(row, IntervalPGetDatum(duration_to_interval(duration)), false);
}

static void
put_row(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

/* Keep the streams, or the views, that the user may read.  A derived stream is both. */
static List *
readable(bool views, List *entries)
{
	ListCell *cell;

	foreach(cell, entries)
		if ((views ? !registration_is_view(lfirst(cell))
				   : ((Registration *) lfirst(cell))->kind != KIND_STREAM) ||
			!role_may_read(((Registration *) lfirst(cell))->relation))
			entries = foreach_delete_current(entries, cell);
	return entries;
}

/* Lock a relation, and say whether it is still there. */
static bool
lock_if_present(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	return get_rel_name(relid) != NULL;
}

static void
describe_stream(const Registration *entry, Row *row)
{
	Relation rel = table_open(entry->relation, NoLock);
	const StreamDef *stream = streamdef_get(rel);
	LogTotals totals = cut_totals(entry->id, GetActiveSnapshot());
	LogTotals trimmed = edition_forgotten(entry->id, GetActiveSnapshot());
	bool timed = streamdef_has_event_time(stream);
	TimestampTz now = arrival_now(GetActiveSnapshot(), GetCurrentTimestamp());
	TimestampTz clock = timed ? clock_read(CLOCK_PLAIN, stream, &totals, (WallClock){now}) : now;

	add(row, ObjectIdGetDatum(entry->relation), false);
	add(row, TimestampTzGetDatum(clock), clock == TIME_MIN);
	add(row, Int64GetDatum(totals.events - trimmed.events), false);
	add(row, Int64GetDatum(totals.bytes - trimmed.bytes), false);
	add(row, Int64GetDatum(totals.shed), false);
	add(row, Int64GetDatum(totals.events), false);
	add(row,
		timed ? NameGetDatum(&TupleDescAttr(stream->columns, stream->time_column)->attname) : 0,
		!timed);
	add_duration(row, stream->options.lateness);
	add(row, IntervalPGetDatum(duration_to_interval(stream->options.idle)),
		stream->options.idle < 0);
	add_duration(row, stream->options.max_future);
	add_duration(row, stream->options.retention);
	add(row, IntervalPGetDatum(duration_to_interval(stream->options.max_lag)),
		stream->options.max_lag == 0);
	add_text(row, overload_names[stream->options.overload]);
	add(row, Int64GetDatum(pool_bytes_of(entry->id)), false);
	add_text(row, streamdef_zone_name(stream));
	add(row, IntervalPGetDatum(duration_to_interval(stream->options.dedup_for)),
		stream->key == NULL);
	add_text(row, stream->key == NULL ? NULL : stream->options.skips_duplicates ? "skip" : "error");
	add(row, Int64GetDatum(duplicates_total(entry->id, GetActiveSnapshot())), false);
	table_close(rel, NoLock);
}

Datum
status_streams(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, readable(false, registry_list(GetActiveSnapshot())))
	{
		Row row = {0};

		if (!lock_if_present(((Registration *) lfirst(cell))->relation))
			continue;
		describe_stream(lfirst(cell), &row);
		put_row(fcinfo, &row);
	}
	return (Datum) 0;
}

static const char *
status_of(const Registration *entry, const Progress *progress)
{
	if (progress_has_failed(progress, entry))
		return "failed";
	if (entry->paused)
		return "paused";
	return progress->behind ? "catching_up" : "running";
}

typedef struct Planning
{
	Oid definition;
	const ViewPlan *plan;
} Planning;

static void
build_plan(void *arg)
{
	Planning *planning = arg;

	planning->plan = plan_build(viewdef_read(planning->definition), NULL);
}

/* The plan; or NULL if that would mean waiting for a lock, or if the view has none any more. */
const ViewPlan *
status_try_plan(const Registration *entry)
{
	Planning planning = {entry->definition};
	ListCell *cell;

	foreach(cell, viewdef_relations(entry->definition, true))
		if (lfirst_oid(cell) != entry->relation &&
			!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			return NULL;
	if (!ConditionalLockRelationOid(entry->definition, AccessShareLock) ||
		get_rel_name(entry->definition) == NULL)
		return NULL;
	error_catch(build_plan, &planning);
	return planning.plan;
}

/* How long the oldest transaction that the view has yet to take has waited */
static int64
lag_of(Survey *survey, const Registration *entry)
{
	Reader *view = survey_find(survey, entry->id);
	TimestampTz placed = survey_arrears(survey, view).oldest;
	TimestampTz unplaced = survey_unplaced(survey, view);
	TimestampTz now = GetCurrentTimestamp();

	return now - Min(Min(placed, unplaced), now);
}

/* A view that has skipped slices has come further than it has recorded: see skip_record. */
static void
add_what_was_skipped(const ViewPlan *plan, Progress *progress)
{
	const WindowNode *window = list_length(plan->windows) == 1 ? linitial(plan->windows) : NULL;
	Progress shared = {CurrentMemoryContext};
	LogTotals totals;

	if (window == NULL || plan->tables != NIL || progress->behind)
		return;
	progress_read(progress_shared_id(window->stream->id), GetActiveSnapshot(), &shared);
	if (shared.position <= progress->position)
		return;
	progress->position = shared.position;
	totals = cut_totals_at(window->stream->id, GetActiveSnapshot(), shared.position);
	if (progress->marks.count == WINDOW_MARKS)
		progress->marks.items[1] = totals.events;
	if (!plan->timed || !streamdef_has_event_time(window->stream))
		progress->clock = plan->timed ? shared.position : totals.arrival;
	else
		progress->clock =
			Max(progress->clock, clock_read(plan->clock, window->stream, &totals,
											(WallClock){shared.position, shared.position}));
}

/* After a passing error, waiting_for quotes the error, and so has to be redacted like it. */
static const char *
obstacle_of(const Registration *entry, const Progress *progress)
{
	return progress->last_error[0] != '\0' ? redact_view_error(entry, progress->waiting_for)
										   : progress->waiting_for;
}

static const char *
waiting_for(const Registration *entry, const ViewPlan *plan, const Progress *progress, int64 lag)
{
	const char *holdup = lag > 0 || wakeup_is_starved() ? holdup_of_workers() : NULL;

	if (!tables_up_to_date())
		return UPDATE_COMMAND;
	if (entry->paused || progress_has_failed(progress, entry))
		return "ALTER CONTINUOUS VIEW ... RESUME";
	if (holdup != NULL)
		return holdup;
	if (progress->waiting_for[0] != '\0' || plan == NULL)
		return obstacle_of(entry, progress);
	return waiting_for_clock(plan, progress);
}

static void
describe_view(Survey *survey, const Registration *entry, Row *row)
{
	int64 lag = lag_of(survey, entry);
	const ViewPlan *plan = status_try_plan(entry);
	Usage usage = usage_read(entry->id);
	Progress progress = {CurrentMemoryContext};

	progress_read(entry->id, GetActiveSnapshot(), &progress);
	if (plan != NULL)
		view_number_counters(&progress, plan);
	if (plan != NULL && !entry->paused)
		add_what_was_skipped(plan, &progress);

	add(row, ObjectIdGetDatum(entry->relation), false);
	add_text(row, status_of(entry, &progress));
	add(row, BoolGetDatum(plan != NULL && plan_reevaluated(plan) == NULL), plan == NULL);
	add(row, TimestampTzGetDatum(progress.clock), progress.clock == TIME_MIN);
	add_duration(row, lag);
	add_text(row, waiting_for(entry, plan, &progress, lag));
	add(row, Int64GetDatum(progress.state_bytes), false);
	add(row, Int64GetDatum(progress.tally.late), false);
	add(row, Int64GetDatum(progress.tally.failed), false);
	add_text(row, redact_view_error(entry, progress.last_error));
	add_text(row, plan != NULL ? plan_describe_query(plan) : NULL);
	add(row, Int64GetDatum(progress.tally.unmatched), false);
	add_duration(row, usage.cpu / 1000);
	add(row, Int64GetDatum(plan != NULL ? explain_events(plan, &progress) : 0), plan == NULL);
	add(row, Int64GetDatum(tables_up_to_date() ? disk_state_bytes(entry->id) : 0), false);
	add(row, Int32GetDatum(usage.fill_percent), progress.filled);
}

Datum
status_views(PG_FUNCTION_ARGS)
{
	Survey *survey = survey_begin(GetActiveSnapshot());
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, readable(true, registry_list(GetActiveSnapshot())))
	{
		Row row = {0};

		describe_view(survey, lfirst(cell), &row);
		put_row(fcinfo, &row);
	}
	return (Datum) 0;
}

/* For stream.sync, which does not wait for paused and failed views */
void
status_warn_of_stopped(List *entries)
{
	ListCell *cell;

	foreach(cell, readable(true, entries))
	{
		const Registration *entry = lfirst(cell);
		Progress progress = {CurrentMemoryContext};

		progress_read(entry->id, SnapshotSelf, &progress);
		if (progress_has_failed(&progress, entry))
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("continuous view \"%s\" has failed: %s", get_rel_name(entry->relation),
						   redact_view_error(entry, progress.last_error)),
					errhint("Remove the cause, then run ALTER CONTINUOUS VIEW ... RESUME."));
		else if (entry->paused)
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("continuous view \"%s\" is paused", get_rel_name(entry->relation)));
	}
}

/* A sentence about what holds up one of some views, or NULL */
char *
status_first_obstacle(List *entries)
{
	const char *holdup = holdup_of_workers();
	ListCell *cell;

	if (holdup != NULL)
		return psprintf("The database is waiting for %s.", holdup);
	foreach(cell, readable(true, entries))
	{
		const Registration *entry = lfirst(cell);
		Progress progress = {CurrentMemoryContext};

		progress_read(entry->id, SnapshotSelf, &progress);
		if (!entry->paused && progress.waiting_for[0] != '\0')
			return psprintf("Continuous view \"%s\" is waiting for %s.",
							get_rel_name(entry->relation), obstacle_of(entry, &progress));
	}
	return NULL;
}
