/*
 * order.c
 *	  Giving committed transactions their place in the total order.
 *
 * stream_catalog.head holds the snapshot of the last cut.  The next cut takes
 * the transactions that are visible now and were not then, so one that commits
 * late is not skipped and one that stays open delays nobody.  See README.
 *
 * Only a database's workers make cuts, one at a time.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/ready.h"
#include "log/head.h"
#include "log/order.h"
#include "log/tid_hint.h"
#include "storage/usage.h"
#include "wakeup/commit_times.h"

typedef struct EntryList
{
	LogEntry *items;
	int64 count;
	int64 capacity;
} EntryList;

#define STALL (USECS_PER_SEC / 4)
#define MOST_LOOKS 2

static TimestampTz last_cut = TIME_MIN;

/* The entry for a chunk's transaction and source.  The index returns their chunks together. */
static LogEntry *
entry_for_chunk(EntryList *list, const TableScan *chunk)
{
	LogEntry entry = {.source = tables_scan_int(chunk, LOG_SOURCE),
					  .transaction = {.era = tables_scan_int(chunk, LOG_ERA),
									  .xid = tables_scan_int(chunk, LOG_XID),
									  .min_time = TIME_MAX,
									  .max_time = TIME_MIN,
									  .time = NO_STREAM_TIME,
									  .sorted = true}};
	LogEntry *last = list->count > 0 ? &list->items[list->count - 1] : NULL;

	if (last != NULL && last->source == entry.source &&
		last->transaction.xid == entry.transaction.xid &&
		last->transaction.era == entry.transaction.era)
		return last;

	if (list->count == list->capacity)
	{
		list->capacity *= 2;
		list->items = repalloc_huge(list->items, list->capacity * sizeof(LogEntry));
	}
	list->items[list->count] = entry;
	return &list->items[list->count++];
}

/* The clock of a chunk that stands for no event is a punctuation. */
static void
note_clock(StreamTime *time, const TableScan *chunk)
{
	TimestampTz clock = tables_scan_int(chunk, LOG_CLOCK);

	time->clock = Max(time->clock, clock);
	if (DatumGetInt32(chunk->values[LOG_EVENTS]) == 0 &&
		DatumGetInt16(chunk->values[LOG_SHED]) == 0)
		time->firm = Max(time->firm, clock);
}

/* Add the chunks in a range of the log's primary key to their transactions' entries. */
static void
gather_chunks(EntryList *list, TableScan *scan, int nkeys, const int64 *keys, StrategyNumber last)
{
	tables_scan_seek(scan, nkeys, keys, last, ForwardScanDirection);
	while (tables_scan_next(scan))
	{
		LogEntry *entry = entry_for_chunk(list, scan);
		LogTransaction *sum = &entry->transaction;

		tid_hint_note(scan);
		entry->commit_order = Max(entry->commit_order, tables_scan_int(scan, LOG_COMMIT_ORDER));
		entry->shed += DatumGetInt16(scan->values[LOG_SHED]);
		sum->events += DatumGetInt32(scan->values[LOG_EVENTS]);
		sum->bytes += (int64) toast_raw_datum_size(scan->values[LOG_DATA]);
		if (!scan->nulls[LOG_CLOCK])
			note_clock(&sum->time, scan);
		sum->sorted &= DatumGetBool(scan->values[LOG_SORTED]);
		if (!scan->nulls[LOG_MIN_TIME])
		{
			sum->sorted &= tables_scan_int(scan, LOG_MIN_TIME) >= sum->max_time;
			sum->min_time = Min(sum->min_time, tables_scan_int(scan, LOG_MIN_TIME));
			sum->max_time = Max(sum->max_time, tables_scan_int(scan, LOG_MAX_TIME));
		}
	}
}

static bool
same_transaction(const LogEntry *a, const LogEntry *b)
{
	return a->transaction.xid == b->transaction.xid && a->transaction.era == b->transaction.era;
}

/*
 * Only one chunk of a transaction has its commit order, so copy that to the entries for its other
 * sources.  Our own transaction has none yet, and sorts last.
 */
static void
share_commit_orders(EntryList *list)
{
	for (int64 start = 0, end; start < list->count; start = end)
	{
		int64 order = 0;

		for (end = start;
			 end < list->count && same_transaction(&list->items[start], &list->items[end]); end++)
			order = Max(order, list->items[end].commit_order);
		for (int64 i = start; i < end; i++)
			list->items[i].commit_order = order != 0 ? order : PG_INT64_MAX;
	}
}

#define RETURN_IF_UNEQUAL(a, b) \
	if ((a) != (b)) \
	return (a) < (b) ? -1 : 1

static int
by_commit_order(const void *left, const void *right)
{
	const LogEntry *a = left;
	const LogEntry *b = right;

	RETURN_IF_UNEQUAL(a->transaction.era, b->transaction.era);
	RETURN_IF_UNEQUAL(a->commit_order, b->commit_order);
	RETURN_IF_UNEQUAL(a->transaction.xid, b->transaction.xid);
	return 0;
}

static int
by_source_and_arrival(const void *left, const void *right)
{
	const LogEntry *a = left;
	const LogEntry *b = right;

	RETURN_IF_UNEQUAL(a->source, b->source);
	RETURN_IF_UNEQUAL(a->transaction.arrival, b->transaction.arrival);
	return 0;
}

static bool
is_in_the_future(int64 era, int64 xid)
{
	return era > tables_era() ||
		   (era == tables_era() &&
			(uint64) xid > U64FromFullTransactionId(ReadNextFullTransactionId()));
}

/*
 * After a restore, begin a new era if the restored log has eras or transaction ids that are ahead
 * of ours.  New transactions would otherwise sort before restored ones, and no cut would find
 * them.  This is needed only if the extension was installed before the restore.
 */
void
order_check_era(void)
{
	Head head = head_read(SnapshotSelf);
	TableScan log;

	if (is_in_the_future(head.era, head.frontier.next_xid))
		tables_begin_era(head.era + 1);
	tables_scan_begin(&log, TABLE_LOG, SnapshotSelf);
	tables_scan_seek(&log, 0, NULL, InvalidStrategy, BackwardScanDirection);
	if (tables_scan_next(&log) &&
		is_in_the_future(tables_scan_int(&log, LOG_ERA), tables_scan_int(&log, LOG_XID)))
		tables_begin_era(tables_scan_int(&log, LOG_ERA) + 1);
	tables_scan_end(&log);
}

/*
 * The transactions that the snapshot sees and the last cut did not, in commit order.
 * *last gets the head of that cut, without its frontier.
 */
static EntryList
find_new(Snapshot snapshot, Head *last)
{
	EntryList list = {.items = palloc(16 * sizeof(LogEntry)), .capacity = 16};
	TableScan log;
	int64 era;

	*last = head_read(snapshot);
	era = last->era;
	tables_scan_begin(&log, TABLE_LOG, snapshot);
	if (era != 0)
	{
		Frontier then = last->frontier;
		Frontier now = frontier_of_snapshot(snapshot);

		if (is_in_the_future(era, then.next_xid))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the log of streams was written by another database"),
					errhint(READY_HINT));

		/* Skip what is still running: its chunks are invisible, but cost a heap visit each. */
		for (int i = 0; i < then.nrunning; i++)
			if (era != tables_era() || !frontier_is_running(&now, then.running[i]))
				gather_chunks(&list, &log, 2, (int64[]){era, then.running[i]},
							  BTEqualStrategyNumber);
		gather_chunks(&list, &log, 2, (int64[]){era, then.next_xid}, BTGreaterEqualStrategyNumber);
		pfree(then.running);
		pfree(now.running);
		last->frontier = (Frontier){0};
	}
	if (era != tables_era())
		gather_chunks(&list, &log, 1, &era, BTGreaterStrategyNumber);
	tables_scan_end(&log);

	share_commit_orders(&list);
	qsort(list.items, list.count, sizeof(LogEntry), by_commit_order);
	return list;
}

/* What the snapshot sees beyond its last cut, in the order a cut would give. */
LogEntry *
order_find_new(Snapshot snapshot, int64 *count)
{
	EntryList list = find_new(snapshot, &(Head){0});

	*count = list.count;
	return list.items;
}

static int
by_source(const void *left, const void *right)
{
	RETURN_IF_UNEQUAL(((const Unplaced *) left)->source, ((const Unplaced *) right)->source);
	return 0;
}

/* How many entries, from one on, have its source */
static int64
count_of_source(const EntryList *list, int64 start)
{
	int64 end = start;

	while (end < list->count && list->items[end].source == list->items[start].source)
		end++;
	return end - start;
}

/* The events that the snapshot sees and that no cut has placed, apart from our own */
UnplacedEvents
order_find_unplaced(Snapshot snapshot)
{
	Head last;
	EntryList list;
	UnplacedEvents result = {0};

	/* During a restore, the head need not fit the log. */
	if (!ready_is_set())
		return result;
	list = find_new(snapshot, &last);
	qsort(list.items, list.count, sizeof(LogEntry), by_source_and_arrival);
	for (int64 start = 0, end; start < list.count; start = end)
	{
		Unplaced sum = {.source = list.items[start].source};
		int64 first = PG_INT64_MAX;

		end = start + count_of_source(&list, start);
		for (int64 i = start; i < end; i++)
			if (list.items[i].commit_order != PG_INT64_MAX)
			{
				sum.events += list.items[i].transaction.events;
				if (list.items[i].transaction.era == tables_era())
					first = Min(first, list.items[i].commit_order);
			}
		if (first == PG_INT64_MAX)
			continue;

		/* A prepared transaction draws its commit order early, but committed after the last cut. */
		sum.since = commit_times_find(first);
		if (last.anchor.system_time != TIME_MAX)
			sum.since = Max(sum.since, last.anchor.system_time);
		if (result.sources == NULL)
			result.sources = palloc_extended(list.count * sizeof(Unplaced), MCXT_ALLOC_HUGE);
		result.sources[result.count++] = sum;
	}
	pfree(list.items);
	return result;
}

/* One source's part of those */
Unplaced
order_unplaced_of(UnplacedEvents all, int64 source)
{
	Unplaced none = {.source = source, .since = TIME_MAX};
	const Unplaced *found =
		all.count > 0 ? bsearch(&none, all.sources, all.count, sizeof(Unplaced), by_source) : NULL;

	return found != NULL ? *found : none;
}

/* The MovedSources of the entries that a cut has placed, which are in order of source */
static List *
count_moves(const EntryList *list, Snapshot snapshot)
{
	List *moves = NIL;

	for (int64 start = 0, count; start < list->count; start += count)
	{
		MovedSource *moved = palloc(sizeof(MovedSource));
		int64 before;

		count = count_of_source(list, start);
		moved->source = list->items[start].source;
		moved->totals = cut_totals(moved->source, snapshot);
		before = moved->totals.events;
		for (int64 i = start; i < start + count; i++)
			cut_count_entry(&moved->totals, &list->items[i]);
		usage_count_events(moved->source, before, moved->totals.events);
		moves = lappend(moves, moved);
	}
	return moves;
}

/* A head's recent entries, followed by those of a list */
static EntryList
after_recent(const Head *head, const EntryList *placed)
{
	EntryList all = {.capacity = CUT_MAX_TRANSACTIONS + placed->count};

	all.items = palloc_extended(all.capacity * sizeof(LogEntry), MCXT_ALLOC_HUGE);
	all.count = recent_decode(&head->recent, all.items);
	for (int64 i = 0; i < placed->count; i++)
		all.items[all.count++] = placed->items[i];
	return all;
}

/* Put in rows some entries that include all of a head's recent ones. */
static void
file_entries(Head *head, EntryList list, Snapshot snapshot)
{
	qsort(list.items, list.count, sizeof(LogEntry), by_source_and_arrival);
	for (int64 start = 0, count; start < list.count; start += count)
	{
		count = count_of_source(&list, start);
		cut_file(&list.items[start], count, snapshot);
	}
	head->recent.size = 0;
}

/* Store a cut's entries: in the head if it has room, and a column, for them. */
static void
record_entries(Head *head, const EntryList *placed, Snapshot snapshot)
{
	EntryList all = after_recent(head, placed);

	if (!tables_up_to_date() || !recent_encode(&head->recent, all.items, all.count))
		file_entries(head, all, snapshot);
	pfree(all.items);
}

/*
 * After order_make_cut(), and in its transaction: leave no recent transaction in the head.  Whoever
 * deletes from the log goes by the rows of stream_catalog.cut alone.
 */
void
order_file_recent(void)
{
	Head head;

	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	if ((head = head_read(GetActiveSnapshot())).recent.size == 0)
		return;
	file_entries(&head, after_recent(&head, &(EntryList){0}), GetActiveSnapshot());
	head_write(&head, GetActiveSnapshot());
}

/*
 * A transaction becomes visible before it sends its cache invalidations, and releases its locks
 * after that.  Wait for the release, or a view could evaluate the transaction's rows with the role,
 * privilege or function that the same transaction replaced.
 */
static void
await_invalidations(const LogTransaction *transaction)
{
	if (transaction->era == tables_era())
		XactLockTableWait((TransactionId) transaction->xid, NULL, NULL, XLTW_None);
}

/*
 * Take a new active snapshot, and find what is new to it.  Sets *system_time to about when it was
 * taken.  Views count on a cut having all that committed by its time, so look again after a stall.
 */
static EntryList
find_new_now(Head *last, TimestampTz *system_time)
{
	for (int looks = 1;; looks++)
	{
		TimestampTz began = GetCurrentTimestamp();
		EntryList list;

		PopActiveSnapshot();
		PushActiveSnapshot(GetTransactionSnapshot());
		list = find_new(GetActiveSnapshot(), last);
		*system_time = GetCurrentTimestamp();
		if (*system_time - began < STALL || looks == MOST_LOOKS)
			return list;
		pfree(list.items);
	}
}

/*
 * Give arrival times to the transactions that have committed since the last cut.  If there are
 * none, a cut is made only to record that arrival time has reached "due", or that the system's
 * clock has gone back.  The active snapshot is then that of the cut.
 */
CutResult
order_make_cut(TimestampTz due)
{
	CutResult result = {0};
	TimestampTz system_time;
	Head head;
	EntryList list = find_new_now(&head, &system_time);
	Snapshot snapshot = GetActiveSnapshot();
	TimestampTz previous = head.anchor.arrival;
	TimestampTz now = arrival_at(head.anchor, system_time);

	/* The snapshot would not list our own id, so no later cut would look for our chunks. */
	Assert(!TransactionIdIsValid(GetTopTransactionIdIfAny()));

	arrival_report(now, system_time);
	result.anchor = head.anchor;
	last_cut = result.head = previous;
	if (list.count == 0 && (due > now || due <= previous) &&
		system_time >= Min(previous, result.anchor.system_time))
		return result;

	/* Arrival times are distinct and rise, whatever the system clock does. */
	result.head = Max(previous, now - list.count);
	for (int64 i = 0; i < list.count; i++)
	{
		if (i == 0 || !same_transaction(&list.items[i - 1], &list.items[i]))
		{
			await_invalidations(&list.items[i].transaction);
			result.head++;
			result.transactions++;
		}
		list.items[i].transaction.arrival = result.head;
		list.items[i].transaction.previous_cut = previous;
	}
	last_cut = result.head = Max(result.head, now);
	head.anchor = result.anchor = (ArrivalAnchor){result.head, system_time};
	head.era = tables_era();
	head.frontier = frontier_of_snapshot(snapshot);

	qsort(list.items, list.count, sizeof(LogEntry), by_source_and_arrival);
	result.moved = count_moves(&list, snapshot);
	record_entries(&head, &list, snapshot);
	head_write(&head, snapshot);
	return result;
}

/* The time of the last cut that this worker has made or seen */
TimestampTz
order_last_cut(void)
{
	return last_cut;
}
