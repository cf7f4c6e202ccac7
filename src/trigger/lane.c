/*
 * lane.c
 *	  Dividing the events of a trigger with PARTITION BY among lanes, and choosing one to run.
 *
 * An event's lane is the hash of its key, modulo the number of lanes.  Each lane has a place of its
 * own, reads the whole log, and passes over the events of the others.  So the number of lanes can
 * change only while they are level: all at the same place.  See README.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "key/digest.h"
#include "settings.h"
#include "storage/registry.h"
#include "trigger/trigger.h"
#include "wakeup/lanes.h"

/* The run looks at the clock after it has passed over this many events in a row. */
#define SKIPPED_EVENTS 1024

/* A lane to run, or else, with ALL_LANES, a trigger to divide */
typedef struct Task
{
	LaneWork work;
	Place place;
	const TriggerEntry *entry;
} Task;

static int
wanted_lanes(void)
{
	return Min(setting_max_parallel_workers + 1, MAX_LANES);
}

/* The ordinal that no lane may pass.  If their number is to change, they meet at the foremost. */
static int64
meeting_point(const TriggerEntry *entry)
{
	int64 foremost = 0;

	if (entry->nlanes == wanted_lanes())
		return PG_INT64_MAX;
	for (int i = 0; i < entry->nlanes; i++)
		foremost = Max(foremost, entry->lanes[i].place.event);
	return foremost;
}

static List *
add_task(List *tasks, const TriggerEntry *entry, int lane, TimestampTz since, Place place)
{
	Task *task = palloc(sizeof(Task));

	*task = (Task){{entry->id, lane, since}, place, entry};
	return lappend(tasks, task);
}

/* What can be done for a trigger now */
static List *
tasks_of(const Run *run, const TriggerEntry *entry)
{
	ContinuousTrigger retried = {.entry = *entry};
	int64 meeting = meeting_point(entry);
	Place least = entry->progress.place;
	List *tasks = NIL;
	bool level = true;

	if (!entry->progress.started)
		return log_place_of_mark(entry->source, registration_start_mark(entry->id),
								 GetActiveSnapshot(), &least)
				   ? add_task(NIL, entry, ALL_LANES, TIME_MIN, least)
				   : NIL;
	if (!triggers_is_active(entry))
		return NIL;

	/* Lane 0 makes the retries of every key, so the others must not run beside it. */
	trigger_find_retry(&retried);
	if (retried.next_retry != 0)
		return add_task(NIL, entry, 0, TIME_MIN, least);

	for (int i = 0; i < entry->nlanes; i++)
	{
		Place place = entry->lanes[i].place;
		TimestampTz since;

		if (place.event >= meeting)
			continue;
		level = false;
		if ((since = run_next_arrival(run, entry->source, place)) != TIME_MAX)
			tasks = add_task(tasks, entry, i, since, place);
	}
	if (level && run_next_arrival(run, entry->source, least) != TIME_MAX)
		tasks = add_task(tasks, entry, ALL_LANES, least.after, least);
	return tasks;
}

static bool
is_claimed_by_us(const Task *task)
{
	return task->work.trigger == this_worker.slot->claim.trigger &&
		   task->work.lane == this_worker.slot->claim.lane;
}

/* A lane whose run we had to undo comes first, since our pace is set for it.  Then the hindmost. */
static int
by_urgency(const ListCell *left, const ListCell *right)
{
	const Task *a = lfirst(left);
	const Task *b = lfirst(right);

	if (is_claimed_by_us(a) != is_claimed_by_us(b))
		return is_claimed_by_us(a) ? -1 : 1;
	if (a->work.since != b->work.since)
		return a->work.since < b->work.since ? -1 : 1;
	if (a->place.event != b->place.event)
		return a->place.event < b->place.event ? -1 : 1;
	return a->work.lane - b->work.lane;
}

/* Claim the most urgent task that no other worker has, and summon workers for the rest. */
static const Task *
claim_task(Run *run, List *entries)
{
	List *tasks = NIL;
	ListCell *cell;

	foreach(cell, entries)
		tasks = list_concat(tasks, tasks_of(run, lfirst(cell)));
	list_sort(tasks, by_urgency);

	/* A worker whose commit we see may have yet to announce its events.  It still has a claim. */
	run->oldest = lanes_oldest_claim();
	foreach(cell, tasks)
		run->oldest = Min(run->oldest, ((const Task *) lfirst(cell))->work.since);

	foreach(cell, tasks)
		if (lanes_claim(((const Task *) lfirst(cell))->work))
		{
			lanes_summon(list_length(tasks) - 1);
			return lfirst(cell);
		}
	return NULL;
}

/* Read the entry again, since the lane may have moved, or gone, before we had claimed it. */
static const Task *
confirm_task(const Run *run, const Task *claimed)
{
	const TriggerEntry *entry = triggers_find_id(claimed->work.trigger, SnapshotSelf);
	List *tasks = entry != NULL ? tasks_of(run, entry) : NIL;
	ListCell *cell;

	foreach(cell, tasks)
		if (((const Task *) lfirst(cell))->work.lane == claimed->work.lane)
			return lfirst(cell);
	return NULL;
}

/*
 * Claim a lane of one of the entries, and make its trigger the only one of the run, with the lane's
 * progress.  If the task is to divide a trigger, that is done here, and the run has no trigger.
 */
void
lane_choose(Run *run, List *entries)
{
	const Task *task = claim_task(run, entries);
	ContinuousTrigger *trigger;

	if (task == NULL)
		return;
	run->claimed = true;
	trigger = palloc0(sizeof(ContinuousTrigger));
	trigger->entry = *task->entry;
	trigger_lock_ahead(list_make1(trigger));
	if (!trigger_lock(trigger) || (task = confirm_task(run, task)) == NULL)
		return;

	trigger->entry = *task->entry;
	if (task->work.lane == ALL_LANES)
	{
		trigger->entry.progress.place = task->place;
		triggers_divide(&trigger->entry, wanted_lanes());
		wakeup_at_commit(WAKEUP_PLACES);
		return;
	}
	trigger->entry.progress = trigger->entry.lanes[task->work.lane];
	trigger->meeting = meeting_point(&trigger->entry);
	run->triggers = list_make1(trigger);
}

/*
 * A lane's place is stored, so an event must have the same lane on every platform and in every
 * version.  This is FNV-1a of the key's digest, with the high bits mixed into the low ones.
 */
static int
lane_of(const ContinuousTrigger *trigger, const Event *event)
{
	TupleTableSlot *slot = ExecClearTuple(trigger->slot);
	uint64 hash = UINT64CONST(0xcbf29ce484222325);
	const bytea *digest;

	streamdef_decode(trigger->stream, event_row(event), trigger->key_columns, slot->tts_values,
					 slot->tts_isnull);
	digest = digest_make(trigger->definition->key, slot->tts_values, slot->tts_isnull);
	for (size_t i = 0; i < VARSIZE(digest) - VARHDRSZ; i++)
		hash = (hash ^ (unsigned char) VARDATA(digest)[i]) * UINT64CONST(0x100000001b3);
	hash = (hash ^ (hash >> 32)) * UINT64CONST(0x9e3779b97f4a7c15);
	return (int) ((hash >> 32) % trigger->entry.nlanes);
}

/* Pass over some events of other lanes.  Returns whether trigger->next is then the lane's own. */
bool
lane_seek(Run *run, ContinuousTrigger *trigger)
{
	LogCursor *cursor = trigger->cursor;

	trigger_enter(run, trigger);
	for (int skipped = 0; trigger->next != NULL && skipped < SKIPPED_EVENTS; skipped++)
	{
		MemoryContext caller;
		bool found;

		if (trigger->next->at.ordinal >= trigger->meeting)
		{
			/* The events just before the meeting point may have been deleted. */
			cursor->place.event = Max(cursor->place.event, trigger->meeting);
			trigger->next = NULL;
			break;
		}
		caller = MemoryContextSwitchTo(run->scratch);
		found = trigger->entry.nlanes == 1 ||
				lane_of(trigger, trigger->next) == trigger->entry.progress.lane;
		MemoryContextSwitchTo(caller);
		if (found)
			return true;
		MemoryContextReset(run->scratch);
		log_cursor_advance(cursor);
		trigger->next = log_cursor_peek(cursor);
	}
	return false;
}
