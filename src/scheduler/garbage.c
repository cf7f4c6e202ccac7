/*
 * garbage.c
 *	  Deleting the stored data of dropped streams, views and triggers.
 *
 * DROP leaves that to the workers, so that it is quick and that these rows have only one writer.
 * Once every worker has read the registry, one of them makes a pass over the ids in each table.
 * It deletes the rows of those that belong to nothing, DELETE_BUDGET in each transaction, between
 * its steps.  Nothing of a pass is stored: a worker that starts reads the registry, and so begins
 * one.
 *
 * While an old snapshot is open, an index scan visits every deleted row in its range.  So a worker
 * keeps a Bookmark for each table and id under which it deletes.  retention.c uses them too.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/pg_extension.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "key/sweep.h"
#include "scheduler/scheduler.h"
#include "storage/triggers.h"
#include "storage/usage.h"
#include "wakeup/peers.h"

/*
 * The tables whose key begins with the id of a source, a view or a trigger.  TABLE_KEY_SWEEP comes
 * before TABLE_KEY, or key_sweep_dropped() would carry on a pass that has left keys behind it.
 */
static const TableId swept_tables[] = {
	TABLE_CUT,		 TABLE_STATE,	  TABLE_PROGRESS, TABLE_REJECT,	 TABLE_FIRING,	  TABLE_CHAINED,
	TABLE_CONSUMER,	 TABLE_SIGNATURE, TABLE_CHUNK,	  TABLE_PROBLEM, TABLE_KEY_SWEEP, TABLE_KEY,
	TABLE_DUPLICATE, TABLE_EDITION,	  TABLE_ERASED,	  TABLE_KEPT};

Bookmark *
garbage_bookmark(Garbage *self, TableId table, int64 id)
{
	BookmarkKey key = {table, id};
	Bookmark *bookmark;
	bool found;

	if (self->bookmarks == NULL)
		self->bookmarks =
			hash_create("stream bookmarks", 64,
						&(HASHCTL){.keysize = sizeof(BookmarkKey), .entrysize = sizeof(Bookmark)},
						HASH_ELEM | HASH_BLOBS);
	bookmark = hash_search(self->bookmarks, &key, HASH_ENTER, &found);
	if (!found)
		*bookmark = (Bookmark){.key = key, .place = TRIM_START};
	return bookmark;
}

/* Forget everything.  A restored dump may bring back the rows that the bookmarks have passed. */
void
garbage_reset(Garbage *self)
{
	hash_destroy(self->bookmarks);
	if (self->triggers != NULL)
		pfree(self->triggers);
	*self = (Garbage){0};
}

/*
 * The first id after the given one in a table's primary key, or 0.  This reads only the index, so
 * it takes no longer for the rows that are dead, and it may return an id that has no others.
 */
static int64
next_id(TableId table, int64 after)
{
	IndexScanDesc ids;
	TableScan scan;
	ScanKeyData key;
	int64 id = 0;
	bool isnull;

	tables_scan_begin(&scan, table, GetActiveSnapshot());
	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_INT8GT, Int64GetDatum(after));
	ids = index_beginscan(scan.table, scan.index, scan.snapshot SINCE_18(NULL), 1, 0);
	ids->xs_want_itup = true;
	index_rescan(ids, &key, 1, NULL, 0);
	if (index_getnext_tid(ids, ForwardScanDirection) != NULL)
		id = DatumGetInt64(index_getattr(ids->xs_itup, 1, ids->xs_itupdesc, &isnull));
	index_endscan(ids);
	tables_scan_end(&scan);
	return id;
}

/*
 * Does an id belong to something that exists, or did when we last read the registry?  In the
 * second case another worker may still be writing its rows, as may a side worker that has the view.
 * A start mark has the even id below that of its view or trigger.
 */
static bool
has_owner(const Garbage *self, const Graph *graph, int64 id)
{
	int64 owner = log_source_of(id) | 1;

	for (int i = 0; i < self->ntriggers; i++)
		if (self->triggers[i] == owner)
			return true;
	return find_by_id(graph->all_sources, owner) != NULL || apart_find(owner).worker != AT_HOME ||
		   registry_find_id(owner, GetActiveSnapshot(), &(Registration){0}) ||
		   triggers_find_id(owner, GetActiveSnapshot()) != NULL;
}

/* Delete the rows that a scan finds, as far as the budget goes, and note the key of the last. */
static void
delete_found(TableScan *scan, Bookmark *bookmark, int *budget)
{
	while (*budget > 0 && tables_scan_next(scan))
	{
		bookmark->nkeys = IndexRelationGetNumberOfKeyAttributes(scan->index);
		Assert(bookmark->nkeys <= TABLE_MAX_KEYS);
		for (int i = 0; i < bookmark->nkeys; i++)
			bookmark->last[i] = tables_scan_int(scan, scan->index->rd_index->indkey.values[i] - 1);
		tables_scan_delete(scan);
		--*budget;
	}
}

/*
 * Delete an id's rows after its bookmark.  Those after the key (id, a, b) are the ones with that
 * "a" and a greater "b", and then the ones with a greater "a".
 */
static void
delete_rows(TableId table, int64 id, Bookmark *bookmark, int *budget)
{
	Bookmark from = *bookmark;
	TableScan scan;

	tables_scan_begin(&scan, table, GetActiveSnapshot());
	if (from.nkeys == 0)
	{
		tables_scan_seek(&scan, 1, &id, BTEqualStrategyNumber, ForwardScanDirection);
		delete_found(&scan, bookmark, budget);
	}
	for (int nkeys = from.nkeys; nkeys > 1; nkeys--)
	{
		tables_scan_seek(&scan, nkeys, from.last, BTGreaterStrategyNumber, ForwardScanDirection);
		delete_found(&scan, bookmark, budget);
	}
	tables_scan_end(&scan);
}

/* Carry the pass on through a table.  Returns false if the budget ends first. */
static bool
sweep_table(Garbage *self, const Graph *graph, TableId table, int *budget)
{
	for (int64 id; (id = next_id(table, self->after)) != 0; self->after = id)
	{
		Bookmark *bookmark;

		if (has_owner(self, graph, id))
			continue;
		bookmark = garbage_bookmark(self, table, id);
		if (table == TABLE_CUT)
			log_sweep(id, &bookmark->place, budget);
		else if (table == TABLE_KEY)
			*budget = key_sweep_dropped(id) ? *budget - 1 : 0;
		else
			delete_rows(table, id, bookmark, budget);
		if (*budget <= 0)
			return false;
	}
	return true;
}

static void
note_triggers(Garbage *self)
{
	List *triggers = triggers_list(GetActiveSnapshot());
	int64 *ids = MemoryContextAlloc(TopMemoryContext, list_length(triggers) * sizeof(int64));
	ListCell *cell;

	foreach(cell, triggers)
		ids[foreach_current_index(cell)] = ((const TriggerEntry *) lfirst(cell))->id;
	if (self->triggers != NULL)
		pfree(self->triggers);
	self->triggers = ids;
	self->ntriggers = list_length(triggers);
}

/*
 * We have read the registry, and something may have been dropped.  The last worker to do so makes
 * the pass.  Also free the bookmarks of the ids that VACUUM has removed from their table's index.
 */
void
garbage_follow_registry(Garbage *self)
{
	HASH_SEQ_STATUS scan;
	Bookmark *bookmark;

	note_triggers(self);
	self->wanted |= peers_all_know_definitions() && tables_up_to_date();
	if (self->bookmarks == NULL)
		return;
	hash_seq_init(&scan, self->bookmarks);
	while ((bookmark = hash_seq_search(&scan)) != NULL)
		if (next_id(bookmark->key.table, bookmark->key.id - 1) != bookmark->key.id)
			hash_search(self->bookmarks, &bookmark->key, HASH_REMOVE, NULL);
}

/* Has a pass to be made or finished, and is no worker still running what has been dropped? */
bool
garbage_is_due(const Garbage *self)
{
	return (self->wanted || self->under_way) && peers_all_know_definitions();
}

/* Delete up to DELETE_BUDGET rows of garbage, in the caller's transaction. */
void
garbage_collect(Garbage *self, const Graph *graph)
{
	int budget = DELETE_BUDGET;

	/* Two workers may have passes under way, and must not both delete one row. */
	LockDatabaseObject(ExtensionRelationId, tables_extension(), LOCK_GARBAGE, ExclusiveLock);
	PopActiveSnapshot();
	PushActiveSnapshot(GetTransactionSnapshot());

	/* Ask after taking the snapshot: see README.md. */
	if (!garbage_is_due(self))
		return;
	if (!self->under_way)
	{
		self->wanted = false;
		self->under_way = true;
		self->table = 0;
		self->after = PG_INT64_MIN;
	}
	for (; self->table < (int) lengthof(swept_tables); self->table++, self->after = PG_INT64_MIN)
		if (!sweep_table(self, graph, swept_tables[self->table], &budget))
			return;
	usage_prune();
	self->under_way = false;
}
