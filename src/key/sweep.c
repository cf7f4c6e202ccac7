/*
 * sweep.c
 *	  Deleting the rows of expired keys.
 *
 * A producer ignores an expired key, so this only gives space back.  An index by time would double
 * the cost of taking a key.  Instead the stream's worker makes a pass over all its keys, when the
 * oldest has been expired for a quarter of dedup_for.  A key is thus visited about five times.
 *
 * A pass takes many transactions, and its place is stored, so that a worker which keeps yielding to
 * another database's still finishes it.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "key/duplicates.h"
#include "key/keys.h"
#include "key/sweep.h"
#include "storage/registry.h"

/* The most keys that one transaction visits */
#define SWEEP_BUDGET 8192

#define PASSES_PER_LIFETIME 4

/* A row of stream_catalog.key_sweep */
typedef struct Sweep
{
	TimestampTz oldest; /* TIME_MAX if no key is known to be left */
	const bytea *after; /* NULL between passes */
} Sweep;

static const bytea *
copy_digest(const TableScan *scan, int column)
{
	return scan->nulls[column] ? NULL : DatumGetByteaPCopy(scan->values[column]);
}

static Sweep
read_sweep(int64 source, Snapshot snapshot)
{
	Sweep sweep = {TIME_MAX};
	TableScan scan;

	tables_scan_begin(&scan, TABLE_KEY_SWEEP, snapshot);
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	if (tables_scan_next(&scan))
		sweep =
			(Sweep){tables_scan_int(&scan, KEY_SWEEP_OLDEST), copy_digest(&scan, KEY_SWEEP_AFTER)};
	tables_scan_end(&scan);
	return sweep;
}

static bool
is_blank(Sweep sweep)
{
	return sweep.oldest == TIME_MAX && sweep.after == NULL;
}

static void
write_sweep(int64 source, Sweep sweep)
{
	tables_delete(TABLE_KEY_SWEEP, 1, &source, BTEqualStrategyNumber);
	if (!is_blank(sweep))
		tables_insert(TABLE_KEY_SWEEP,
					  (Datum[]){Int64GetDatum(source), TimestampTzGetDatum(sweep.oldest),
								PointerGetDatum(sweep.after)},
					  (bool[]){false, false, sweep.after == NULL});
}

/*
 * Begin a pass or carry it on, deleting the keys that were taken through some time.  A producer may
 * be deleting one to take it again.  We do not wait for that producer, which may yet abort.
 */
static Sweep
visit_keys(int64 source, Snapshot snapshot, Sweep from, TimestampTz through)
{
	Sweep sweep = {from.after != NULL ? from.oldest : TIME_MAX};
	TableScan scan;

	tables_scan_begin(&scan, TABLE_KEY, snapshot);
	if (from.after != NULL)
		keys_seek(&scan, source, from.after, BTGreaterStrategyNumber);
	else
		tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	for (int visited = 1; sweep.after == NULL && tables_scan_next(&scan); visited++)
	{
		TimestampTz taken_at = tables_scan_int(&scan, KEY_TAKEN_AT);

		if (taken_at > through || !keys_delete_row(scan.table, &scan.slot->tts_tid, false))
			sweep.oldest = Min(sweep.oldest, taken_at);
		if (visited == SWEEP_BUDGET)
			sweep.after = copy_digest(&scan, KEY_DIGEST);
	}
	tables_scan_end(&scan);
	if (!is_blank(from) || !is_blank(sweep))
		write_sweep(source, sweep);
	return sweep;
}

static bool
has_key(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	bool result = keydef_read(rel) != NULL;

	table_close(rel, NoLock);
	return result;
}

static TimestampTz
next_visit(Sweep sweep, int64 dedup_for)
{
	if (sweep.after != NULL)
		return TIME_MIN;
	return time_add(time_add(sweep.oldest, dedup_for), dedup_for / PASSES_PER_LIFETIME);
}

/*
 * Do a bounded part of the work that is due on a locked stream's keys and its count of duplicates.
 * Returns when there will be more if no event comes, or TIME_MIN if there is more now.  A stream
 * whose key has been dropped loses all its rows.
 */
TimestampTz
key_sweep_stream(int64 source, Oid relid, int64 dedup_for)
{
	TimestampTz now = GetCurrentTimestamp();
	Sweep sweep;
	bool keyed;
	bool resumed;

	if (!tables_up_to_date())
		return TIME_MAX;
	if (!duplicates_fold(source))
		return TIME_MIN;
	sweep = read_sweep(source, SnapshotSelf);
	keyed = has_key(relid);
	if (keyed && !is_blank(sweep) && next_visit(sweep, dedup_for) > now)
		return next_visit(sweep, dedup_for);
	resumed = sweep.after != NULL;
	sweep = visit_keys(source, SnapshotSelf, sweep, keyed ? now - dedup_for : TIME_MAX);

	/* Keys may have been committed behind the pass.  Only another pass would find them. */
	return resumed && is_blank(sweep) ? now : next_visit(sweep, dedup_for);
}

/*
 * Delete a bounded number of a dropped stream's keys.  Returns false if more may be left.
 *
 * The id may be that of a stream whose CREATE has only just committed.  Its keys are safe because
 * one snapshot both finds the stream missing and finds the keys.
 */
bool
key_sweep_dropped(int64 source)
{
	Relation table = tables_open(TABLE_KEY, AccessShareLock);
	Snapshot snapshot = tables_snapshot_now(table);
	bool done = registry_find_id(source, snapshot, &(Registration){0}) ||
				visit_keys(source, snapshot, read_sweep(source, snapshot), TIME_MAX).after == NULL;

	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
	return done;
}
