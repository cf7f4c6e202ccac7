/*
 * expire_keys.c
 *	  Giving a stream's keys their turn beside its retention.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/timestamp.h"

#include "key/sweep.h"
#include "scheduler/scheduler.h"

/*
 * Do a part of what is due on a source's keys, in the caller's transaction, and bring trim_at
 * forward for the rest.  Unlike events, keys are kept for no reader.
 */
void
expire_keys(Source *source)
{
	Oid relid = source->entry.relation;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = now;

	if (source->entry.kind != KIND_STREAM || registration_is_view(&source->entry))
		return;
	if (source_lock(source))
		due = key_sweep_stream(source->entry.id, relid,
							   options_for_stream(NULL, GetForeignTable(relid)->options).dedup_for);
	source->schedule->trim_at =
		Min(source->schedule->trim_at, due == TIME_MIN ? now : Max(due, now + USECS_PER_SEC));
}
