/*
 * retention.c
 *	  Removing what is too old, and what belongs to nothing any more.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "consumer/consumer.h"
#include "dataflow/reject.h"
#include "log/trim.h"
#include "scheduler/scheduler.h"
#include "storage/replacement.h"
#include "storage/triggers.h"

/*
 * Keep what a stream's consumers and triggers have yet to read, and trim the
 * triggers' rejects.  Returns the time of the oldest reject left, or TIME_MAX.
 */
static TimestampTz
respect_places(Source *source, TrimLimits *limits)
{
	TimestampTz least = consumer_least_place(source->entry.id);
	TimestampTz oldest = TIME_MAX;
	ListCell *cell;

	foreach(cell, triggers_list(GetActiveSnapshot()))
	{
		const TriggerEntry *trigger = lfirst(cell);
		TimestampTz oldest_reject;

		if (trigger->source != source->entry.id)
			continue;
		least = Min(least, trigger->progress.place.after);
		oldest_reject = reject_trim(trigger->id, limits->arrival);
		oldest = Min(oldest, oldest_reject);
	}
	source->schedule->has_places = least != TIME_MAX;
	limits->arrival = Min(limits->arrival, least);
	return oldest;
}

/*
 * Trim a source's log, and the rejects of the views whose first source it is, in the
 * caller's transaction, and set trim_at.  Every reader holds the events that it has yet to
 * take, even if it is paused or has failed; when a reader moves, its step or WAKEUP_PLACES
 * brings trim_at forward.  Only a stream keeps events that no reader needs.
 */
void
retention_apply(Source *source)
{
	TimestampTz now = GetCurrentTimestamp();
	bool is_stream = source->entry.kind == KIND_STREAM;
	int64 retention = options_for_stream(NULL, NIL).retention;
	TimestampTz oldest = TIME_MAX;
	TimestampTz oldest_cut;
	TrimLimits limits;
	ListCell *cell;
	bool more;

	source->schedule->trim_at = now + USECS_PER_SEC;
	if (is_stream && (!source_lock(source) || !consumer_bar_start(source->entry.id) ||
					  replacement_needs_events(source->entry.id)))
		return;
	if (is_stream)
		retention =
			options_for_stream(NULL, GetForeignTable(source->entry.relation)->options).retention;

	limits = (TrimLimits){.arrival = is_stream ? now - retention : TIME_MAX, .time = TIME_MAX};
	if (is_stream)
		oldest = respect_places(source, &limits);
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
			TimestampTz oldest_reject = reject_trim(view->entry.id, now - retention);

			oldest = Min(oldest, oldest_reject);
		}
	}

	oldest_cut = log_trim(source->entry.id, limits, &more);
	if (is_stream && oldest_cut > now - retention)
		oldest = Min(oldest, oldest_cut);
	source->schedule->trim_at =
		more ? now : Max(source->schedule->trim_at, time_add(oldest, retention));
}

/* The first id after the given one that leads a table's key; 0 if none does. */
static int64
next_id(TableId table, int64 after)
{
	TableScan scan;
	int64 id;

	tables_scan_begin(&scan, table, GetActiveSnapshot());
	tables_scan_seek(&scan, 1, &after, BTGreaterStrategyNumber, ForwardScanDirection);
	id = tables_scan_next(&scan) ? tables_scan_int(&scan, 0) : 0;
	tables_scan_end(&scan);
	return id;
}

/*
 * Remove the data of dropped streams, views and triggers.  DROP leaves that to
 * us, so that it is quick and that these rows have only one writer.
 */
void
retention_remove_orphans(void)
{
	static const TableId tables[] = {TABLE_CUT,	   TABLE_STATE,	  TABLE_PROGRESS, TABLE_REJECT,
									 TABLE_FIRING, TABLE_CHAINED, TABLE_CONSUMER, TABLE_SIGNATURE};
	Registration entry;

	/* A start mark has the even id below that of its view or trigger. */
	for (size_t i = 0; i < lengthof(tables); i++)
		for (int64 id = 0; (id = next_id(tables[i], id)) != 0;)
		{
			if (registry_find_id(id | 1, GetActiveSnapshot(), &entry) ||
				triggers_find_id(id | 1, GetActiveSnapshot()) != NULL)
				continue;
			if (tables[i] == TABLE_CUT)
				log_drop(id);
			else
				tables_delete(tables[i], 1, &id, BTEqualStrategyNumber);
		}
}
