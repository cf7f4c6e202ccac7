/*
 * apart.c
 *	  Which views run apart from their pipelines, and in which workers.
 *
 * A view that is not apart has no entry.  Only the worker that runs a view changes its entry, apart
 * from apart_send_home() for a worker that is gone.  WakeupControl.lock guards the table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "wakeup/apart.h"
#include "wakeup/wakeup.h"

/* In all databases.  Any further view stays with its pipeline. */
#define MAX_APART_VIEWS 16384

typedef struct ApartKey
{
	int64 database; /* widened so that the key has no padding */
	int64 view;
} ApartKey;

typedef struct ApartEntry
{
	ApartKey key;
	Placement placement;
} ApartEntry;

int setting_turn_timeout;

static HTAB *entries;

void
apart_init(void)
{
	DefineCustomIntVariable(
		"stream.turn_timeout", "Sets how long a continuous view may hold up the others.",
		"It then runs apart from them. 0 means for ever.", &setting_turn_timeout, 1000, 0, INT_MAX,
		PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
}

void
apart_request_shmem(void)
{
	RequestAddinShmemSpace(hash_estimate_size(MAX_APART_VIEWS, sizeof(ApartEntry)));
}

void
apart_attach_shmem(void)
{
	entries =
		ShmemInitHash("stream views apart", MAX_APART_VIEWS, MAX_APART_VIEWS,
					  &(HASHCTL){.keysize = sizeof(ApartKey), .entrysize = sizeof(ApartEntry)},
					  HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
}

Placement
apart_find(int64 view)
{
	const ApartEntry *entry;
	Placement placement;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	entry = hash_search(entries, &(ApartKey){MyDatabaseId, view}, HASH_FIND, NULL);
	placement = entry != NULL ? entry->placement : NOT_APART;
	LWLockRelease(wakeup_control->lock);
	return placement;
}

/* Returns false, having changed nothing, if the table is full. */
bool
apart_place(int64 view, Placement placement)
{
	bool leaves = placement.reason != APART_NOT;
	ApartEntry *entry;

	Assert(leaves || placement.worker == AT_HOME);
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	entry = hash_search(entries, &(ApartKey){MyDatabaseId, view},
						leaves ? HASH_ENTER_NULL : HASH_REMOVE, NULL);
	if (leaves && entry != NULL)
		entry->placement = placement;
	LWLockRelease(wakeup_control->lock);
	return !leaves || entry != NULL;
}

/* A database's entries.  A scan visits every bucket, so none is made of an empty table. */
static List *
entries_of(Oid database)
{
	HASH_SEQ_STATUS scan;
	ApartEntry *entry;
	List *found = NIL;

	Assert(LWLockHeldByMe(wakeup_control->lock));
	if (hash_get_num_entries(entries) == 0)
		return NIL;
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
		if (entry->key.database == database)
			found = lappend(found, entry);
	return found;
}

/* Pointers to the ids of the views that are apart in a side worker, or AT_HOME */
List *
apart_list(int worker)
{
	List *views = NIL;
	ListCell *cell;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	foreach(cell, entries_of(MyDatabaseId))
	{
		const ApartEntry *entry = lfirst(cell);

		if (entry->placement.worker == worker)
			views = lappend(views, memcpy(palloc(sizeof(int64)), &entry->key.view, sizeof(int64)));
	}
	LWLockRelease(wakeup_control->lock);
	return views;
}

/* What keeps a view apart, in words that complete "waiting for"; or NULL */
const char *
apart_obstacle(int64 view)
{
	Placement placement = apart_find(view);

	if (placement.crowded)
		return "a background worker of its own, without which it shares one with other views";
	return placement.reason == APART_SLOW ? "its own query, which has been slow" : NULL;
}

/* A side worker has exited, or could not be started.  Its views stay apart, but at home. */
void
apart_send_home(Oid database, int worker)
{
	ListCell *cell;

	Assert(LWLockHeldByMeInMode(wakeup_control->lock, LW_EXCLUSIVE));
	foreach(cell, entries_of(database))
		if (((ApartEntry *) lfirst(cell))->placement.worker == worker)
			((ApartEntry *) lfirst(cell))->placement.worker = AT_HOME;
}

void
apart_forget_database(Oid database)
{
	ListCell *cell;

	Assert(LWLockHeldByMeInMode(wakeup_control->lock, LW_EXCLUSIVE));
	foreach(cell, entries_of(database))
		hash_search(entries, &((ApartEntry *) lfirst(cell))->key, HASH_REMOVE, NULL);
}
