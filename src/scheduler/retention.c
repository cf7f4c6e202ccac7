/*
 * retention.c
 *	  Removing the events and the rejects that are too old.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "consumer/consumer.h"
#include "log/edition.h"
#include "scheduler/scheduler.h"
#include "storage/replacement.h"
#include "storage/triggers.h"
#include "view/editions.h"
#include "wakeup/peers.h"

/*
 * Delete the old rejects of a view or a trigger, as far as the budget goes.  Returns the time of
 * the oldest that is left, or TIME_MAX.  The trigger worker deletes those that it is to retry.
 */
static TimestampTz
trim_rejects(Garbage *garbage, int64 id, TimestampTz through, int64 retry_through, int *budget)
{
	int64 *last = &garbage_bookmark(garbage, TABLE_REJECT, id)->last[REJECT_NUMBER];
	TimestampTz oldest = TIME_MAX;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_REJECT, GetActiveSnapshot());
	tables_scan_seek(&scan, 2, (int64[]){id, *last}, BTGreaterStrategyNumber, ForwardScanDirection);
	while (oldest == TIME_MAX && tables_scan_next(&scan))
	{
		*last = tables_scan_int(&scan, REJECT_NUMBER) - 1;
		if (tables_scan_int(&scan, REJECT_REJECTED_AT) > through || *budget <= 0 ||
			(*last < retry_through && !scan.nulls[REJECT_DATA]))
			oldest = tables_scan_int(&scan, REJECT_REJECTED_AT);
		else
		{
			tables_scan_delete(&scan);
			--*budget;
		}
	}
	tables_scan_end(&scan);
	return oldest;
}

/*
 * Keep what a stream's consumers and triggers have yet to read, and trim the
 * triggers' rejects.  Returns the time of the oldest reject left, or TIME_MAX.
 */
static TimestampTz
respect_places(Garbage *garbage, Source *source, TimestampTz through, TrimLimits *limits,
			   int *budget)
{
	TimestampTz least = consumer_least_place(source->entry.id);
	TimestampTz oldest = TIME_MAX;
	ListCell *cell;

	foreach(cell, triggers_list(SnapshotSelf))
	{
		const TriggerEntry *trigger = lfirst(cell);
		TimestampTz oldest_reject;

		if (trigger->source != source->entry.id)
			continue;
		least = Min(least, trigger->progress.place.after);
		oldest_reject = trim_rejects(garbage, trigger->id, through, trigger->retry_through, budget);
		oldest = Min(oldest, oldest_reject);
	}
	source->schedule->has_places = least != TIME_MAX;
	limits->arrival = Min(limits->arrival, least);
	return oldest;
}

/*
 * Trim the rejects of our views whose first source this is.  Returns the time of the oldest that is
 * left, or TIME_MAX.  Another worker's view may be deleting its own, in a step that never ends.
 */
static TimestampTz
trim_readers_rejects(Garbage *garbage, const Source *source, TimestampTz through, int *budget)
{
	TimestampTz oldest = TIME_MAX;
	ListCell *cell;

	foreach(cell, source->readers)
	{
		const View *view = lfirst(cell);

		if (view->output->schedule->ours && linitial(view->sources) == source &&
			view->progress.tally.rejects > 0)
		{
			TimestampTz oldest_reject = trim_rejects(garbage, view->entry.id, through, 0, budget);

			oldest = Min(oldest, oldest_reject);
		}
	}
	return oldest;
}

/*
 * Keep what a source's views have yet to read, or to read again.  Returns whether another worker
 * may be filling one, from events that its progress does not show yet.
 */
static bool
respect_views(const Source *source, TrimLimits *limits)
{
	bool fills_elsewhere = false;
	ListCell *cell;

	/* A rebuild that replacement_needs_events no longer saw may have lowered a view's horizon. */
	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, source->readers)
	{
		View *view = lfirst(cell);

		if (!view->output->schedule->ours)
		{
			placement_watch(view, GetActiveSnapshot());
			fills_elsewhere |= !view->progress.filled;
		}
		limits->arrival = Min(limits->arrival, view->progress.position);
		limits->time = Min(limits->time, view_horizon(view, source));
	}
	PopActiveSnapshot();
	return fills_elsewhere;
}

/* The arrival of the first of a source's transactions that are still in the head, or TIME_MAX */
static TimestampTz
first_recent(int64 source)
{
	Cut cut;

	return cut_read_recent(source, GetActiveSnapshot(), &cut) ? cut.transactions->arrival
															  : TIME_MAX;
}

/*
 * Trim a source's log.  Returns the time of the oldest thing that retention is to remove later, or
 * TIME_MAX.  Only a stream keeps events that no reader needs, those after "through".
 */
static TimestampTz
trim_log(Garbage *garbage, Source *source, TimestampTz through, int *budget)
{
	int64 id = source->entry.id;
	bool is_stream = source->entry.kind == KIND_STREAM;
	TrimLimits limits = {.arrival = is_stream ? through : TIME_MAX, .time = TIME_MAX};
	TimestampTz oldest = TIME_MAX;
	TimestampTz oldest_cut;
	bool fills_elsewhere;

	if (is_stream)
	{
		TimestampTz truncated = edition_truncated_through(id, GetActiveSnapshot());

		limits.arrival = Max(limits.arrival, truncated);
		oldest = respect_places(garbage, source, through, &limits, budget);
	}
	fills_elsewhere = respect_views(source, &limits);

	log_sweep(log_trimmed_id(id), &garbage_bookmark(garbage, TABLE_CUT, log_trimmed_id(id))->place,
			  budget);
	oldest_cut = log_trim(id, limits, &garbage_bookmark(garbage, TABLE_CUT, id)->place, budget);
	if (is_stream && !fills_elsewhere && source_scrub(source, budget))
		return TIME_MIN;

	/* The head is written only under LOCK_CUT, so have the next round file what is due to go. */
	if (oldest_cut == TIME_MAX && (oldest_cut = first_recent(id)) != TIME_MAX &&
		oldest_cut <= limits.arrival)
	{
		garbage->in_head = true;
		return TIME_MIN;
	}
	return is_stream && oldest_cut > through ? Min(oldest, oldest_cut) : oldest;
}

/* A source or one of its readers has moved, so have retention applied to it within a second. */
void
retention_apply_soon(Source *source)
{
	TimestampTz soon = GetCurrentTimestamp() + USECS_PER_SEC;

	source->schedule->trim_at = Min(source->schedule->trim_at, soon);
}

/*
 * Trim a source's log, and its views' rejects, by about DELETE_BUDGET rows at most, in the caller's
 * transaction, and set trim_at.  A side worker leaves the log to the pipeline's home.  Every reader
 * holds the events that it has yet to take, even if it is paused or has failed; when a reader
 * moves, its step, placement_watch or WAKEUP_PLACES brings trim_at forward.
 */
void
retention_apply(Garbage *garbage, Source *source)
{
	int64 id = source->entry.id;
	TimestampTz now = GetCurrentTimestamp();
	bool is_stream = source->entry.kind == KIND_STREAM;
	int64 retention = options_for_stream(NULL, NIL).retention;
	TimestampTz oldest;
	int budget = DELETE_BUDGET;

	source->schedule->trim_at = now + USECS_PER_SEC;
	if (is_stream &&
		(!source_lock(source) || !consumer_bar_start(id) || replacement_needs_events(id)))
		return;
	if (is_stream)
		retention =
			options_for_stream(NULL, GetForeignTable(source->entry.relation)->options).retention;

	oldest = trim_readers_rejects(garbage, source, now - retention, &budget);
	if (!is_side_worker())
	{
		TimestampTz oldest_logged = trim_log(garbage, source, now - retention, &budget);

		oldest = Min(oldest, oldest_logged);
	}
	source->schedule->trim_at =
		budget <= 0 ? now : Max(source->schedule->trim_at, time_add(oldest, retention));
}
