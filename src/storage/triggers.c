/*
 * triggers.c
 *	  Which continuous triggers there are, and how far each has come.
 *
 * An entry changes only under a lock on its definition that conflicts with the
 * RowExclusiveLock under which the trigger worker calls it and moves its progress.
 * Progress is written as a new row each time, so that no reader walks over old versions.
 * A row's key has the number of its lane above that of its step.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/tables.h"
#include "storage/triggers.h"

#define LANE_SHIFT 48

void
triggers_insert(const TriggerEntry *entry)
{
	tables_insert(TABLE_TRIGGER,
				  (Datum[]){Int64GetDatum(entry->id), Int64GetDatum(entry->source),
							NameGetDatum(&entry->name), ObjectIdGetDatum(entry->definition),
							BoolGetDatum(entry->paused), Int32GetDatum(entry->resumes),
							Int64GetDatum(entry->retry_through)},
				  (bool[TRIGGER_COLUMNS]){0});
	CommandCounterIncrement();
}

void
triggers_remove(int64 id)
{
	tables_delete(TABLE_TRIGGER, 1, &id, BTEqualStrategyNumber);
}

static int64
step_key(int lane, int64 step)
{
	return ((int64) lane << LANE_SHIFT) + step;
}

/* Read the last lane whose number is less than "bound". */
static void
read_progress(TableScan *scan, int64 id, int bound, TriggerProgress *progress)
{
	*progress = (TriggerProgress){.place = PLACE_START};
	tables_scan_seek(scan, 2, (int64[]){id, step_key(bound, 0)}, BTLessStrategyNumber,
					 BackwardScanDirection);
	if (!tables_scan_next(scan))
		return;
	progress->lane = (int) (tables_scan_int(scan, FIRING_STEP) >> LANE_SHIFT);
	progress->step = tables_scan_int(scan, FIRING_STEP) - step_key(progress->lane, 0);
	progress->started = DatumGetBool(scan->values[FIRING_STARTED]);
	progress->place = place_from_columns(scan->values + FIRING_PLACE);
	progress->calls = tables_scan_int(scan, FIRING_CALLS);
	progress->failed = tables_scan_int(scan, FIRING_FAILED);
	progress->stopped = !scan->nulls[FIRING_STOPPED_AT_RESUME];
	progress->stopped_at_resume = DatumGetInt32(scan->values[FIRING_STOPPED_AT_RESUME]);
	progress->awaited = tables_scan_int(scan, FIRING_AWAITED);
	if (!scan->nulls[FIRING_LAST_ERROR])
		progress->last_error = TextDatumGetCString(scan->values[FIRING_LAST_ERROR]);
}

/* An error that stops the trigger outranks one that is being retried, and that an old one. */
static int
gravity(const TriggerEntry *entry, const TriggerProgress *lane)
{
	if (lane->stopped)
		return lane->stopped_at_resume == entry->resumes ? 3 : 1;
	return lane->last_error != NULL ? 2 : 0;
}

static void
read_lanes(TableScan *scan, TriggerEntry *entry)
{
	TriggerProgress *all = &entry->progress;

	read_progress(scan, entry->id, MAX_LANES, all);
	entry->nlanes = all->lane + 1;
	entry->lanes = palloc(entry->nlanes * sizeof(TriggerProgress));
	entry->lanes[all->lane] = *all;
	for (int i = entry->nlanes - 2; i >= 0; i--)
	{
		TriggerProgress *lane = &entry->lanes[i];

		read_progress(scan, entry->id, i + 1, lane);
		all->calls += lane->calls;
		all->failed += lane->failed;
		all->step = Max(all->step, lane->step);
		if (lane->place.after < all->place.after ||
			(lane->place.after == all->place.after && lane->place.event < all->place.event))
			all->place = lane->place;
		if (gravity(entry, lane) > gravity(entry, all))
		{
			all->stopped = lane->stopped;
			all->stopped_at_resume = lane->stopped_at_resume;
			all->last_error = lane->last_error;
		}
	}
}

/* Store entry->progress.  If there are several lanes, the caller has set that to one of them. */
void
triggers_write_progress(TriggerEntry *entry)
{
	TriggerProgress *progress = &entry->progress;
	Datum values[FIRING_COLUMNS] = {
		[FIRING_TRIGGER] = Int64GetDatum(entry->id),
		[FIRING_STEP] = Int64GetDatum(step_key(progress->lane, progress->step + 1)),
		[FIRING_STARTED] = BoolGetDatum(progress->started),
		[FIRING_CALLS] = Int64GetDatum(progress->calls),
		[FIRING_FAILED] = Int64GetDatum(progress->failed),
		[FIRING_STOPPED_AT_RESUME] = Int32GetDatum(progress->stopped_at_resume),
		[FIRING_AWAITED] = Int64GetDatum(progress->awaited),
		[FIRING_LAST_ERROR] =
			CStringGetTextDatum(progress->last_error != NULL ? progress->last_error : "")};
	bool nulls[FIRING_COLUMNS] = {[FIRING_STOPPED_AT_RESUME] = !progress->stopped,
								  [FIRING_LAST_ERROR] = progress->last_error == NULL};

	place_to_columns(progress->place, values + FIRING_PLACE);
	tables_delete(TABLE_FIRING, 2, (int64[]){entry->id, step_key(progress->lane, progress->step++)},
				  BTEqualStrategyNumber);
	tables_insert(TABLE_FIRING, values, nulls);
}

/* Replace a trigger's lanes by new ones, which all begin at entry->progress.place. */
void
triggers_divide(const TriggerEntry *entry, int nlanes)
{
	TriggerEntry divided = *entry;

	Assert(entry->keyed && nlanes >= 1 && nlanes <= MAX_LANES);
	for (int i = 0; i < entry->nlanes; i++)
		tables_delete(TABLE_FIRING, 2, (int64[]){entry->id, step_key(i, entry->lanes[i].step)},
					  BTEqualStrategyNumber);
	for (int i = 0; i < nlanes; i++)
	{
		divided.progress = (TriggerProgress){.lane = i,
											 .step = entry->progress.step,
											 .started = true,
											 .place = entry->progress.place,
											 .calls = i == 0 ? entry->progress.calls : 0,
											 .failed = i == 0 ? entry->progress.failed : 0};
		triggers_write_progress(&divided);
	}
}

static List *
read_entries(Snapshot snapshot, int nkeys, const int64 *id)
{
	List *entries = NIL;
	TableScan firing;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_TRIGGER, snapshot);
	tables_scan_begin(&firing, TABLE_FIRING, snapshot);
	tables_scan_seek(&scan, nkeys, id, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		TriggerEntry *entry = palloc0(sizeof(TriggerEntry));

		entry->id = tables_scan_int(&scan, TRIGGER_ID);
		entry->source = tables_scan_int(&scan, TRIGGER_SOURCE);
		entry->name = *DatumGetName(scan.values[TRIGGER_NAME]);
		entry->definition = DatumGetObjectId(scan.values[TRIGGER_DEFINITION]);
		entry->paused = DatumGetBool(scan.values[TRIGGER_PAUSED]);
		entry->resumes = DatumGetInt32(scan.values[TRIGGER_RESUMES]);
		if (RelationGetNumberOfAttributes(scan.table) > TRIGGER_RETRY_THROUGH &&
			!scan.nulls[TRIGGER_RETRY_THROUGH])
			entry->retry_through = tables_scan_int(&scan, TRIGGER_RETRY_THROUGH);

		/* The definition's columns are those of PARTITION BY.  Its query would need a lock. */
		entry->keyed = get_attname(entry->definition, 1, true) != NULL;
		read_lanes(&firing, entry);
		entries = lappend(entries, entry);
	}
	tables_scan_end(&firing);
	tables_scan_end(&scan);
	return entries;
}

static int
by_name(const ListCell *left, const ListCell *right)
{
	const TriggerEntry *a = lfirst(left);
	const TriggerEntry *b = lfirst(right);

	return strcmp(NameStr(a->name), NameStr(b->name));
}

/* Every trigger, in order of name */
List *
triggers_list(Snapshot snapshot)
{
	List *entries = read_entries(snapshot, 0, NULL);

	list_sort(entries, by_name);
	return entries;
}

/* These three return NULL if there is no such trigger. */
TriggerEntry *
triggers_find_id(int64 id, Snapshot snapshot)
{
	List *entries = read_entries(snapshot, 1, &id);

	return entries != NIL ? linitial(entries) : NULL;
}

TriggerEntry *
triggers_find_name(int64 source, const char *name)
{
	ListCell *cell;

	foreach(cell, read_entries(SnapshotSelf, 0, NULL))
	{
		TriggerEntry *entry = lfirst(cell);

		if (entry->source == source && strcmp(NameStr(entry->name), name) == 0)
			return entry;
	}
	return NULL;
}

TriggerEntry *
triggers_find_definition(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_VIEW || !tables_installed())
		return NULL;
	foreach(cell, read_entries(SnapshotSelf, 0, NULL))
		if (((TriggerEntry *) lfirst(cell))->definition == relid)
			return lfirst(cell);
	return NULL;
}

/* The paused or failed trigger without which this one cannot go on, or NULL */
const TriggerEntry *
triggers_awaited(const TriggerEntry *entry, Snapshot snapshot)
{
	const TriggerEntry *other =
		entry->progress.awaited != 0 ? triggers_find_id(entry->progress.awaited, snapshot) : NULL;

	return other != NULL && !triggers_is_active(other) ? other : NULL;
}
