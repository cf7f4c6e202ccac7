/*
 * status.c
 *	  stream.streams and stream.views.
 *
 * All but window_bytes, cpu_time, fill_percent and the lack of a worker comes from committed
 * tables, so it reads the same on a standby.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_foreign_table.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "dataflow/window.h"
#include "key/duplicates.h"
#include "log/arrival.h"
#include "log/cut.h"
#include "log/edition.h"
#include "monitor/definition.h"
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
#include "wakeup/apart.h"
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

/* The entry of a view that the user has named.  Raises an error for any other relation. */
Registration *
status_find_view(Oid relid)
{
	Registration *entry = palloc(sizeof(Registration));

	if (get_rel_name(relid) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	if (!registry_find(relid, entry) || entry->relation != relid || !registration_is_view(entry))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a continuous view", get_rel_name(relid)),
				errhint("stream.views lists the continuous views."));
	return entry;
}

/* Keep the streams, or the views, that the user may watch.  A derived stream is both. */
static List *
readable(bool views, List *entries)
{
	ListCell *cell;

	foreach(cell, entries)
		if ((views ? !registration_is_view(lfirst(cell))
				   : ((Registration *) lfirst(cell))->kind != KIND_STREAM) ||
			!role_may_watch(((Registration *) lfirst(cell))->relation))
			entries = foreach_delete_current(entries, cell);
	return entries;
}

/* The making of one row */
typedef struct Visit
{
	FunctionCallInfo fcinfo;
	const Registration *entry;
	int64 lag;		   /* of a view, */
	const char *cause; /* and see cause_of_lag */
} Visit;

/* Neither the locks nor the memory that one row takes outlast it. */
static void
run_visit(void (*put)(void *arg), Visit *visit)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "status row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	error_run_unlocking(put, visit);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Lock a relation unless that would mean waiting, and say whether it is locked and still there. */
static bool
try_lock(Oid relid)
{
	return ConditionalLockRelationOid(relid, AccessShareLock) && get_rel_name(relid) != NULL;
}

/* What can be made of a view's stored query.  Whatever would raise an error stays NULL. */
typedef struct Inspection
{
	Oid stored;
	const ViewDef *view;
	const ViewPlan *plan;
	const char *definition;
} Inspection;

static void
read_view(void *arg)
{
	((Inspection *) arg)->view = viewdef_read(((Inspection *) arg)->stored);
}

static void
build_plan(void *arg)
{
	((Inspection *) arg)->plan = plan_build(((Inspection *) arg)->view, NULL);
}

static void
write_definition(void *arg)
{
	((Inspection *) arg)->definition = definition_of_view(((Inspection *) arg)->view);
}

/* "view" is NULL if reading it would mean waiting for a lock. */
static Inspection
inspect(const Registration *entry)
{
	Inspection self = {entry->definition};
	ListCell *cell;

	foreach(cell, viewdef_relations(entry->definition, true))
		if (lfirst_oid(cell) != entry->relation && !try_lock(lfirst_oid(cell)))
			return self;
	if (try_lock(entry->definition))
		error_catch(read_view, &self);
	return self;
}

static Inspection *
attempt(void (*action)(void *arg), Inspection *self)
{
	if (self->view != NULL)
		error_catch(action, self);
	return self;
}

/* The plan; or NULL if that would mean waiting for a lock, or if the view has none any more. */
const ViewPlan *
status_try_plan(const Registration *entry)
{
	Inspection self = inspect(entry);

	return attempt(build_plan, &self)->plan;
}

static const char *
stream_definition(const Registration *entry, Relation rel)
{
	Inspection self;

	if (!registration_is_view(entry))
		return definition_of_stream(rel);
	self = inspect(entry);
	return attempt(write_definition, &self)->definition;
}

/*
 * "rel" is NULL if a migration has the stream locked.  What follows from its columns is then left
 * out, because whoever is on call needs stream.health most at such a time.
 */
static void
describe_stream(const Registration *entry, Relation rel, List *stored_options, Row *row)
{
	const StreamDef *stream = rel != NULL ? streamdef_get(rel) : NULL;
	StreamOptions options = options_for_stream(NULL, stored_options);
	LogTotals totals = cut_totals(entry->id, GetActiveSnapshot());
	LogTotals trimmed = edition_forgotten(entry->id, GetActiveSnapshot());
	bool timed = rel != NULL && streamdef_has_event_time(stream);
	bool keyed = rel != NULL && stream->key != NULL;
	TimestampTz now = arrival_now(GetActiveSnapshot(), GetCurrentTimestamp());
	TimestampTz clock =
		timed ? clock_read((ClockRules){0}, stream, &totals, (WallClock){now}) : now;

	add(row, ObjectIdGetDatum(entry->relation), false);
	add(row, TimestampTzGetDatum(clock), stream == NULL || clock == TIME_MIN);
	add(row, Int64GetDatum(totals.events - trimmed.events), false);
	add(row, Int64GetDatum(totals.bytes - trimmed.bytes), false);
	add(row, Int64GetDatum(totals.shed), false);
	add(row, Int64GetDatum(totals.events), false);
	add(row,
		timed ? NameGetDatum(&TupleDescAttr(stream->columns, stream->time_column)->attname) : 0,
		!timed);
	add_duration(row, options.lateness);
	add(row, IntervalPGetDatum(duration_to_interval(options.idle)), options.idle < 0);
	add_duration(row, options.max_future);
	add_duration(row, options.retention);
	add(row, IntervalPGetDatum(duration_to_interval(options.max_lag)), options.max_lag == 0);
	add_text(row, overload_names[options.overload]);
	add(row, Int64GetDatum(pool_bytes_of(entry->id)), false);
	add_text(row, rel != NULL ? streamdef_zone_name(stream) : NULL);
	add(row, IntervalPGetDatum(duration_to_interval(options.dedup_for)), !keyed);
	add_text(row, !keyed ? NULL : options.skips_duplicates ? "skip" : "error");
	add(row, Int64GetDatum(duplicates_total(entry->id, GetActiveSnapshot())), false);
	add_text(row, rel != NULL ? stream_definition(entry, rel) : NULL);
}

/* Unlike GetForeignTable(), this accepts a stream that has just been dropped. */
static bool
read_stream_options(Oid relid, List **options)
{
	HeapTuple tuple = SearchSysCache1(FOREIGNTABLEREL, ObjectIdGetDatum(relid));
	Datum array;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return false;
	array = SysCacheGetAttr(FOREIGNTABLEREL, tuple, Anum_pg_foreign_table_ftoptions, &isnull);
	*options = isnull ? NIL : untransformRelOptions(array);
	ReleaseSysCache(tuple);
	return true;
}

static void
put_stream(void *arg)
{
	const Visit *visit = arg;
	Oid relid = visit->entry->relation;
	Relation rel = try_lock(relid) ? table_open(relid, NoLock) : NULL;
	List *options;
	Row row = {0};

	if (read_stream_options(relid, &options))
	{
		describe_stream(visit->entry, rel, options, &row);
		put_row(visit->fcinfo, &row);
	}
	if (rel != NULL)
		table_close(rel, NoLock);
}

Datum
status_streams(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, readable(false, registry_list(GetActiveSnapshot())))
		run_visit(put_stream, &(Visit){fcinfo, lfirst(cell)});
	return (Datum) 0;
}

/* A view that commits alone by choice is always "behind", so its lag has to tell. */
static bool
is_current(const Registration *entry, const Progress *progress, int64 lag)
{
	return !progress->behind || (apart_find(entry->id).by_choice && progress->filled &&
								 progress->waiting_for[0] == '\0' && lag < USECS_PER_SEC);
}

static const char *
status_of(const Registration *entry, const Progress *progress, int64 lag)
{
	if (progress_has_failed(progress, entry))
		return "failed";
	if (entry->paused)
		return "paused";
	return is_current(entry, progress, lag) ? "running" : "catching_up";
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

/*
 * A worker that is stuck in one view cannot record that for those that it holds up.  Returns words
 * that complete "waiting for", or NULL.
 */
static const char *
cause_of_lag(Survey *survey, const Registration *entry, int64 lag)
{
	Reader *view = survey_find(survey, entry->id);
	Registration source;
	const char *name;
	ListCell *cell;

	if (lag < USECS_PER_SEC)
		return NULL;
	foreach(cell, view->sources)
	{
		const Reader *each = lfirst(cell);

		if (each->arrears.oldest == view->arrears.oldest &&
			apart_find(each->id).reason != APART_NOT &&
			registry_find_id(each->id, survey->snapshot, &source) &&
			(name = get_rel_name(source.relation)) != NULL)
			return psprintf("\"%s\", which it reads", name);
	}
	if (apart_find(entry->id).reason == APART_NOT && apart_list(AT_HOME) != NIL)
		return "another view in its worker, for which there is no process to spare";
	return NULL;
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
waiting_for(const Visit *visit, const ViewPlan *plan, const Progress *progress)
{
	const Registration *entry = visit->entry;
	const char *holdup = visit->lag > 0 || wakeup_is_starved() ? holdup_of_workers() : NULL;
	const char *apart = progress->behind ? apart_obstacle(entry->id) : NULL;

	if (!tables_up_to_date())
		return UPDATE_COMMAND;
	if (entry->paused || progress_has_failed(progress, entry))
		return "ALTER CONTINUOUS VIEW ... RESUME";
	if (holdup != NULL)
		return holdup;
	if (progress->waiting_for[0] == '\0' && (visit->cause != NULL || apart != NULL))
		return visit->cause != NULL ? visit->cause : apart;
	if (progress->waiting_for[0] != '\0' || plan == NULL)
		return obstacle_of(entry, progress);
	return waiting_for_clock(plan, progress);
}

static void
describe_view(const Visit *visit, Row *row)
{
	const Registration *entry = visit->entry;
	Inspection inspection = inspect(entry);
	const ViewPlan *plan = attempt(build_plan, &inspection)->plan;
	Usage usage = usage_read(entry->id);
	Progress progress = {CurrentMemoryContext};

	progress_read(entry->id, GetActiveSnapshot(), &progress);
	if (plan != NULL)
		view_number_counters(&progress, plan);
	if (plan != NULL && !entry->paused)
		add_what_was_skipped(plan, &progress);

	add(row, ObjectIdGetDatum(entry->relation), false);
	add_text(row, status_of(entry, &progress, visit->lag));
	add(row, BoolGetDatum(plan != NULL && plan_reevaluated(plan) == NULL), plan == NULL);
	add(row, TimestampTzGetDatum(progress.clock), progress.clock == TIME_MIN);
	add_duration(row, visit->lag);
	add_text(row, waiting_for(visit, plan, &progress));
	add(row, Int64GetDatum(progress.state_bytes), false);
	add(row, Int64GetDatum(progress.tally.late), false);
	add(row, Int64GetDatum(progress.tally.failed), false);
	add_text(row, redact_view_error(entry, progress.last_error));
	add_text(row, attempt(write_definition, &inspection)->definition);
	add(row, Int64GetDatum(progress.tally.unmatched), false);
	add_duration(row, usage.cpu / 1000);
	add(row, Int64GetDatum(plan != NULL ? explain_events(plan, &progress) : 0), plan == NULL);
	add(row, Int64GetDatum(tables_up_to_date() ? disk_state_bytes(entry->id) : 0), false);
	add(row, Int32GetDatum(usage.fill_percent), progress.filled);
}

static void
put_view(void *arg)
{
	const Visit *visit = arg;
	Row row = {0};

	describe_view(visit, &row);
	put_row(visit->fcinfo, &row);
}

Datum
status_views(PG_FUNCTION_ARGS)
{
	Survey *survey = survey_begin(GetActiveSnapshot());
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, readable(true, registry_list(GetActiveSnapshot())))
	{
		int64 lag = lag_of(survey, lfirst(cell));

		run_visit(put_view,
				  &(Visit){fcinfo, lfirst(cell), lag, cause_of_lag(survey, lfirst(cell), lag)});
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
		const char *obstacle;

		progress_read(entry->id, SnapshotSelf, &progress);
		obstacle = progress.waiting_for[0] != '\0' ? obstacle_of(entry, &progress)
												   : apart_obstacle(entry->id);
		if (!entry->paused && obstacle != NULL)
			return psprintf("Continuous view \"%s\" is waiting for %s.",
							get_rel_name(entry->relation), obstacle);
	}
	return NULL;
}
