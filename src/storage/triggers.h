/*
 * triggers.h
 *	  Which continuous triggers there are, and how far each has come.
 */
#ifndef STREAM_STORAGE_TRIGGERS_H
#define STREAM_STORAGE_TRIGGERS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "storage/place.h"

/* A trigger with PARTITION BY has up to so many lanes, and any other has one. */
#define MAX_LANES 64

typedef struct TriggerProgress
{
	int lane;
	int64 step;	  /* 0 if nothing has been recorded */
	bool started; /* is its place known? */
	Place place;
	int64 calls;
	int64 failed; /* events in stream.rejects, ever */
	bool stopped;
	int32 stopped_at_resume;
	int64 awaited;			/* a trigger that its next call needs, or 0 */
	const char *last_error; /* or NULL */
} TriggerProgress;

typedef struct TriggerEntry
{
	int64 id;
	int64 source;
	NameData name;
	Oid definition;
	bool paused;
	int32 resumes;
	int64 retry_through; /* RETRY has asked for the rejects up to this number */
	bool keyed;			 /* it has PARTITION BY */

	/* These are stored apart, since only the trigger workers move them. */
	int nlanes;
	TriggerProgress *lanes;
	TriggerProgress progress; /* of all lanes: the least place, the sums, and the gravest error */
} TriggerEntry;

extern void triggers_insert(const TriggerEntry *entry);
extern void triggers_remove(int64 id);
extern List *triggers_list(Snapshot snapshot);
extern TriggerEntry *triggers_find_id(int64 id, Snapshot snapshot);
extern TriggerEntry *triggers_find_name(int64 source, const char *name);
extern TriggerEntry *triggers_find_definition(Oid relid);
extern const TriggerEntry *triggers_awaited(const TriggerEntry *entry, Snapshot snapshot);
extern void triggers_write_progress(TriggerEntry *entry);
extern void triggers_divide(const TriggerEntry *entry, int nlanes);

static inline bool
triggers_has_failed(const TriggerEntry *entry)
{
	return entry->progress.stopped && entry->progress.stopped_at_resume == entry->resumes;
}

static inline bool
triggers_is_active(const TriggerEntry *entry)
{
	return !entry->paused && !triggers_has_failed(entry);
}

#endif
