/*
 * consumer.c
 *	  Named consumers, in stream_catalog.consumer.
 *
 * A consumer's row is written only under the lock on its name, which is held to
 * the end of the transaction.  Each move inserts a row and deletes the last, so
 * that the newest is found first whatever old snapshots keep.
 *
 * Retention cannot see a consumer that has yet to commit.  So the transaction
 * that begins one takes LOCK_START in share mode, and retention needs it exclusively.
 *
 * A sink of stream_connect is a consumer too, and its source may be an appending view.  The "event"
 * of its place is then a stream_seq.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "consumer/consumer.h"
#include "storage/tables.h"
#include "wakeup/wakeup.h"

/* Kinds of advisory lock.  The SQL functions use 1 and 2. */
#define LOCK_CONSUMER 0x5301
#define LOCK_START 0x5302

/* FNV-1a.  The result is stored, so it must be the same on every platform. */
static int64
key_of(const char *name)
{
	uint64 hash = UINT64CONST(0xcbf29ce484222325);

	for (; *name != '\0'; name++)
		hash = (hash ^ (unsigned char) *name) * UINT64CONST(0x100000001b3);
	return (int64) hash;
}

static bool
take_lock(uint16 kind, int64 key, LOCKMODE mode, bool wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) ((uint64) key >> 32), (uint32) key, kind);
	return LockAcquire(&tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
consumer_lock(int64 source, const char *name)
{
	take_lock(LOCK_CONSUMER, source ^ key_of(name), ExclusiveLock, true);
}

/* Keep retention from trimming the source until our transaction ends. */
void
consumer_lock_start(int64 source)
{
	take_lock(LOCK_START, source, ShareLock, true);
}

/*
 * Keep new consumers from starting until our transaction ends.  Returns false if one is
 * starting.
 */
bool
consumer_bar_start(int64 source)
{
	return take_lock(LOCK_START, source, ExclusiveLock, false);
}

static Consumer *
from_row(const TableScan *scan)
{
	Consumer *consumer = palloc(sizeof(Consumer));

	consumer->source = tables_scan_int(scan, CONSUMER_SOURCE);
	consumer->step = tables_scan_int(scan, CONSUMER_STEP);
	consumer->name = TextDatumGetCString(scan->values[CONSUMER_NAME]);
	consumer->owner = *DatumGetName(scan->values[CONSUMER_OWNER]);
	consumer->place = place_from_columns(scan->values + CONSUMER_PLACE);
	consumer->moved_at = tables_scan_int(scan, CONSUMER_MOVED_AT);
	return consumer;
}

/* Returns NULL if there is none of that name. */
Consumer *
consumer_find(int64 source, const char *name, Snapshot snapshot)
{
	Consumer *consumer;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_CONSUMER, snapshot);
	tables_scan_seek(&scan, 2, (int64[]){source, key_of(name)}, BTEqualStrategyNumber,
					 BackwardScanDirection);
	consumer = tables_scan_next(&scan) ? from_row(&scan) : NULL;
	tables_scan_end(&scan);
	if (consumer != NULL && strcmp(consumer->name, name) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("consumer name \"%s\" has the same hash as \"%s\"", name, consumer->name),
				errhint("Choose another name."));
	return consumer;
}

List *
consumer_list(int64 source, Snapshot snapshot)
{
	List *consumers = NIL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_CONSUMER, snapshot);
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
		consumers = lappend(consumers, from_row(&scan));
	tables_scan_end(&scan);
	return consumers;
}

void
consumer_remove(const Consumer *consumer)
{
	tables_delete(TABLE_CONSUMER, 3,
				  (int64[]){consumer->source, key_of(consumer->name), consumer->step},
				  BTEqualStrategyNumber);
	CommandCounterIncrement();
	wakeup_at_commit(WAKEUP_PLACES);
}

/* DROP EXTENSION stream_connect drops the table that tells which consumer is whose. */
void
consumer_remove_sinks(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScan scan;

	tables_scan_begin(&scan, TABLE_CONSUMER, snapshot);
	tables_scan_restart(&scan, 0, NULL, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		const Consumer *consumer = from_row(&scan);

		if (strncmp(consumer->name, CONSUMER_SINK_PREFIX, strlen(CONSUMER_SINK_PREFIX)) == 0)
			consumer_remove(consumer);
	}
	tables_scan_end(&scan);
	UnregisterSnapshot(snapshot);
}

void
consumer_write(Consumer *consumer)
{
	Datum values[CONSUMER_COLUMNS] = {[CONSUMER_SOURCE] = Int64GetDatum(consumer->source),
									  [CONSUMER_KEY] = Int64GetDatum(key_of(consumer->name)),
									  [CONSUMER_STEP] = Int64GetDatum(consumer->step + 1),
									  [CONSUMER_NAME] = CStringGetTextDatum(consumer->name),
									  [CONSUMER_OWNER] = NameGetDatum(&consumer->owner),
									  [CONSUMER_MOVED_AT] =
										  TimestampTzGetDatum(GetCurrentTimestamp())};

	place_to_columns(consumer->place, values + CONSUMER_PLACE);
	consumer_remove(consumer);
	tables_insert(TABLE_CONSUMER, values, (bool[CONSUMER_COLUMNS]){0});
	CommandCounterIncrement();
	consumer->step++;
}

/* An arrival time that every consumer of a source has passed */
TimestampTz
consumer_least_place(int64 source)
{
	TimestampTz least = TIME_MAX;
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	ListCell *cell;

	foreach(cell, consumer_list(source, snapshot))
		least = Min(least, ((const Consumer *) lfirst(cell))->place.after);
	UnregisterSnapshot(snapshot);
	return least;
}

/* A stream_seq that every consumer of a view has reached.  It is 0 while one is starting. */
int64
consumer_least_sequence(int64 view)
{
	int64 least = PG_INT64_MAX;
	Snapshot snapshot;
	ListCell *cell;

	if (!consumer_bar_start(view))
		return 0;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach(cell, consumer_list(view, snapshot))
		least = Min(least, ((const Consumer *) lfirst(cell))->place.event);
	UnregisterSnapshot(snapshot);
	return least;
}
