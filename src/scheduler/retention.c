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
respect_places(Garbage *garbage, Source *source, TrimLimits *limits, int *budget)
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
		oldest_reject =
			trim_rejects(garbage, trigger->id, limits->arrival, trigger->retry_through, budget);
		oldest = Min(oldest, oldest_reject);
	}
	source->schedule->has_places = least != TIME_MAX;
	limits->arrival = Min(limits->arrival, least);
	return oldest;
}

/*
 * Trim a source's log, and the rejects of the views whose first source it is, by about
 * DELETE_BUDGET rows at most, in the caller's transaction, and set trim_at.  Every reader holds
 * the events that it has yet to take, even if it is paused or has failed; when a reader moves, its
 * step or WAKEUP_PLACES brings trim_at forward.  Only a stream keeps events that no reader needs.
 */
void
retention_apply(Garbage *garbage, Source *source)
{
	int64 id = source->entry.id;
	TimestampTz now = GetCurrentTimestamp();
	bool is_stream = source->entry.kind == KIND_STREAM;
	int64 retention = options_for_stream(NULL, NIL).retention;
	TimestampTz oldest = TIME_MAX;
	TimestampTz oldest_cut;
	TrimLimits limits;
	ListCell *cell;
	int budget = DELETE_BUDGET;

	source->schedule->trim_at = now + USECS_PER_SEC;
	if (is_stream &&
		(!source_lock(source) || !consumer_bar_start(id) || replacement_needs_events(id)))
		return;
	if (is_stream)
		retention =
			options_for_stream(NULL, GetForeignTable(source->entry.relation)->options).retention;

	limits = (TrimLimits){.arrival = is_stream ? now - retention : TIME_MAX, .time = TIME_MAX};
	if (is_stream)
	{
		TimestampTz truncated = edition_truncated_through(id, GetActiveSnapshot());

		limits.arrival = Max(limits.arrival, truncated);
		oldest = respect_places(garbage, source, &limits, &budget);
	}
	foreach(cell, source->readers)
	{
		const View *view = lfirst(cell);
		int place = 0;

		while (list_nth(view->sources, place) != source)
			place++;
		limits.arrival = Min(limits.arrival, view->progress.position);
		limits.time = Min(limits.time, progress_number(&view->progress.horizons, place, TIME_MIN));
		if (place == 0 && view->progress.tally.rejects > 0)
		{
			TimestampTz oldest_reject =
				trim_rejects(garbage, view->entry.id, now - retention, 0, &budget);

			oldest = Min(oldest, oldest_reject);
		}
	}

	log_sweep(log_trimmed_id(id), &garbage_bookmark(garbage, TABLE_CUT, log_trimmed_id(id))->place,
			  &budget);
	oldest_cut = log_trim(id, limits, &garbage_bookmark(garbage, TABLE_CUT, id)->place, &budget);
	if (is_stream && source_scrub(source, &budget))
		oldest = TIME_MIN;
	if (is_stream && oldest_cut > now - retention)
		oldest = Min(oldest, oldest_cut);
	source->schedule->trim_at =
		budget <= 0 ? now : Max(source->schedule->trim_at, time_add(oldest, retention));
}
