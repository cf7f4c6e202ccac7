/*
 * retention.c
 *	  Removing what is too old, and what belongs to nothing any more.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/trim.h"
#include "operator/reject.h"
#include "pipeline/pipeline.h"

/*
 * Trim a stream and its views' rejects, in the caller's transaction, and say
 * when to do so again.  If a view is what holds events, that is after its next
 * step.  Paused and failed views hold them too.
 */
void
retention_apply(Pipeline *pipeline)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz oldest = TIME_MAX;
	TimestampTz oldest_cut;
	TrimLimits limits;
	int64 retention;
	ListCell *cell;
	bool more;

	pipeline->trim_at = now + USECS_PER_SEC;
	if (!ConditionalLockRelationOid(pipeline->entry.relation, AccessShareLock) ||
		get_rel_name(pipeline->entry.relation) == NULL)
		return;
	retention =
		options_for_stream(NULL, GetForeignTable(pipeline->entry.relation)->options).retention;

	limits = (TrimLimits){.arrival = now - retention, .time = TIME_MAX};
	foreach(cell, pipeline->views)
	{
		const View *view = lfirst(cell);

		limits.arrival = Min(limits.arrival, view->progress.position);
		limits.time = Min(limits.time, view->progress.horizon);
		if (view->progress.tally.rejects > 0)
		{
			TimestampTz oldest_reject = reject_trim(view->entry.id, now - retention);

			oldest = Min(oldest, oldest_reject);
		}
	}

	oldest_cut = log_trim(pipeline->entry.id, limits, &more);
	if (oldest_cut > now - retention)
		oldest = Min(oldest, oldest_cut);
	pipeline->trim_at = more ? now : Max(pipeline->trim_at, time_add(oldest, retention));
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
 * Remove the data of dropped streams and views.  DROP leaves that to us, so
 * that it is quick and that these tables have only one writer.
 */
void
retention_remove_orphans(void)
{
	static const TableId tables[] = {TABLE_CUT, TABLE_STATE, TABLE_PROGRESS, TABLE_REJECT};
	Registration entry;

	for (size_t i = 0; i < lengthof(tables); i++)
		for (int64 id = 0; (id = next_id(tables[i], id)) != 0;)
		{
			if (registry_find_id(id, GetActiveSnapshot(), &entry))
				continue;
			if (tables[i] == TABLE_CUT)
				log_drop(id);
			else
				tables_delete(tables[i], 1, &id, BTEqualStrategyNumber);
		}
}
