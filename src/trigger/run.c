/*
 * run.c
 *	  Taking the events of all triggers from the log, in one order.
 *
 * Each trigger that has work gets a cursor of its own, and the cursors are
 * merged.  So one that is new or was paused runs alone until it reaches the others.
 * The run of a lane is the same, with one trigger and no chains.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "storage/registry.h"
#include "trigger/trigger.h"
#include "wakeup/wakeup.h"

/* Find a trigger's next event, skipping the transactions that it has had by way of a chain. */
static void
peek(ContinuousTrigger *trigger)
{
	LogCursor *cursor = trigger->cursor;

	while ((trigger->next = log_cursor_peek(cursor)) != NULL && trigger->has_chained &&
		   cursor->place.event <= cursor->transaction.first_event &&
		   chain_has_record(trigger->entry.id, &cursor->transaction, SnapshotSelf))
	{
		chain_remove_record(trigger->entry.id, &cursor->transaction);
		log_cursor_skip_transaction(cursor);
	}
}

/* The arrival of the first transaction between a place and the horizon, or TIME_MAX */
TimestampTz
run_next_arrival(const Run *run, int64 source, Place place)
{
	LogTransaction next;

	return cut_first_after(source, GetActiveSnapshot(), place.after, &next) &&
				   next.arrival <= run->horizon
			   ? next.arrival
			   : TIME_MAX;
}

static bool
has_events(const Run *run, const TriggerEntry *entry)
{
	return run_next_arrival(run, entry->source, entry->progress.place) != TIME_MAX;
}

static void
open_trigger(Run *run, ContinuousTrigger *trigger)
{
	TriggerEntry *entry = &trigger->entry;
	TriggerProgress *progress = &entry->progress;
	bool reads_log;

	if (!progress->started &&
		log_place_of_mark(entry->source, registration_start_mark(entry->id), GetActiveSnapshot(),
						  &progress->place) &&
		trigger_lock(trigger))
		progress->started = trigger->moved = true;
	if (!progress->started || !triggers_is_active(entry) ||
		triggers_awaited(entry, GetActiveSnapshot()) != NULL)
	{
		trigger->next_retry = 0;
		return;
	}
	reads_log = has_events(run, entry);
	trigger_find_retry(trigger);
	if ((!reads_log && trigger->next_retry == 0) || !trigger_lock(trigger) || entry->paused)
	{
		trigger->next_retry = 0;
		return;
	}

	trigger_load(run, trigger);
	progress->awaited = 0;
	if (reads_log)
	{
		trigger->has_chained = chain_has_record(entry->id, NULL, SnapshotSelf);
		trigger->cursor =
			log_cursor_begin(trigger->stream, GetActiveSnapshot(), progress->place, run->horizon);
		peek(trigger);
	}
	trigger_leave(run);
}

/* Will open_trigger lock a trigger? */
static bool
has_work(const Run *run, ContinuousTrigger *trigger)
{
	const TriggerEntry *entry = &trigger->entry;
	Place place = entry->progress.place;

	if (!entry->progress.started)
		return log_place_of_mark(entry->source, registration_start_mark(entry->id),
								 GetActiveSnapshot(), &place);
	if (!triggers_is_active(entry) || triggers_awaited(entry, GetActiveSnapshot()) != NULL)
		return false;
	trigger_find_retry(trigger);
	return trigger->next_retry != 0 || has_events(run, entry);
}

/* Take all triggers without PARTITION BY, and lock those that have work. */
static void
choose_ordered(Run *run, List *entries)
{
	List *working = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		ContinuousTrigger *trigger = palloc0(sizeof(ContinuousTrigger));

		trigger->entry = *(TriggerEntry *) lfirst(cell);
		run->triggers = lappend(run->triggers, trigger);
		if (has_work(run, trigger))
			working = lappend(working, trigger);
	}
	trigger_lock_ahead(working);
	chain_begin(run);
}

/* Fill in run->triggers.  The active snapshot must last until run_close. */
void
run_choose(Run *run)
{
	List *entries = NIL;
	ListCell *cell;

	Assert(ActiveSnapshotSet());
	foreach(cell, triggers_list(GetActiveSnapshot()))
	{
		TriggerEntry *entry = lfirst(cell);

		run->has_triggers = true;
		run->has_keyed |= entry->keyed;
		if (entry->keyed == run->keyed)
			entries = lappend(entries, entry);
	}
	if (run->keyed)
		lane_choose(run, entries);
	else
		choose_ordered(run, entries);
}

/* Open the triggers that have work. */
void
run_open(Run *run)
{
	ListCell *cell;

	run->scratch = AllocSetContextCreate(run->context, "stream call", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, run->triggers)
		open_trigger(run, lfirst(cell));
}

/*
 * Does one trigger's next event come before another's?  A derived stream's
 * events follow those that were inserted by the transaction that caused them.
 */
static bool
comes_before(const ContinuousTrigger *a, const ContinuousTrigger *b)
{
	if (a->cursor->transaction.arrival != b->cursor->transaction.arrival)
		return a->cursor->transaction.arrival < b->cursor->transaction.arrival;
	if (a->entry.source == b->entry.source)
		return a->next->at.ordinal < b->next->at.ordinal;
	if (a->stream->derived != b->stream->derived)
		return b->stream->derived;
	if (!a->stream->derived)
		return a->cursor->chunk < b->cursor->chunk;

	/* The list is in order of name. */
	return false;
}

/* Make the call that begins the workflow of run->origin, unless that is known to run away. */
static void
call_origin(Run *run, List *events)
{
	chain_note_call(0);
	if (pace_verdict(run->origin) != NULL)
		trigger_reject(run, run->origin.trigger, events, pace_verdict(run->origin));
	else
		trigger_call(run, run->origin.trigger, events);
}

/* Call a trigger for its next event, or for the whole transaction that that begins. */
static void
deliver(Run *run, ContinuousTrigger *trigger)
{
	MemoryContext caller = MemoryContextSwitchTo(run->scratch);
	List *events = NIL;

	run->origin = (Origin){trigger, trigger->next->at.ordinal};
	do
	{
		const Event *event = log_cursor_peek(trigger->cursor);

		events = lappend(events, trigger_decode(run, trigger, event_row(event), event->at.ordinal));
	} while (log_cursor_advance(trigger->cursor) && trigger->definition->per_transaction);
	call_origin(run, events);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(run->scratch);
	peek(trigger);
}

/* Make again one call that was rejected, and all that it causes.  Returns false if none is left. */
static bool
retry_next(Run *run)
{
	ListCell *cell;

	foreach(cell, run->triggers)
	{
		ContinuousTrigger *trigger = lfirst(cell);
		MemoryContext caller;
		List *events;

		if (trigger->next_retry == 0)
			continue;
		caller = MemoryContextSwitchTo(run->scratch);
		run->origin = (Origin){trigger, -trigger->next_retry};
		if ((events = trigger_take_retry(run, trigger)) != NIL)
			call_origin(run, events);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(run->scratch);
		chain_follow(run);
		run->done++;
		return true;
	}
	return false;
}

/*
 * Make the calls for one outside event, and all that they cause, or else pass over some events of
 * other lanes.  Returns false if none is left.
 */
bool
run_next_event(Run *run)
{
	ContinuousTrigger *first = NULL;
	int64 ordinal;
	ListCell *cell;

	if (retry_next(run))
		return true;
	foreach(cell, run->triggers)
		if (((ContinuousTrigger *) lfirst(cell))->next != NULL &&
			(first == NULL || comes_before(lfirst(cell), first)))
			first = lfirst(cell);
	if ((run->exhausted = first == NULL))
		return false;
	if (run->keyed && !lane_seek(run, first))
		return true;

	ordinal = first->next->at.ordinal;
	foreach(cell, run->triggers)
	{
		ContinuousTrigger *trigger = lfirst(cell);

		if (trigger->next != NULL && trigger->entry.source == first->entry.source &&
			trigger->next->at.ordinal == ordinal)
			deliver(run, trigger);
	}
	chain_follow(run);
	run->done++;
	return true;
}

/* Record where the triggers are, in the transaction that has the effects of their calls. */
void
run_close(Run *run)
{
	ListCell *cell;

	trigger_leave(run);
	chain_end();
	foreach(cell, run->triggers)
	{
		ContinuousTrigger *trigger = lfirst(cell);
		TriggerProgress *progress = &trigger->entry.progress;

		if (trigger->cursor != NULL)
		{
			trigger->moved |= trigger->cursor->place.after != progress->place.after ||
							  trigger->cursor->place.event != progress->place.event;
			progress->place = trigger->cursor->place;
			log_cursor_end(trigger->cursor);
		}
		if (!trigger->moved)
			continue;
		if (!triggers_has_failed(&trigger->entry))
		{
			progress->stopped = false;
			progress->last_error = NULL;
		}
		trigger_store_rejects(trigger);
		triggers_write_progress(&trigger->entry);
		wakeup_at_commit(WAKEUP_PLACES);
	}
}
