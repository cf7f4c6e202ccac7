/*
 * read.c
 *	  Reading a table's changes, and its rows as they were at a point of the order.
 *
 * The rows at a point are those that a scan finds, with the changes undone that the same snapshot
 * sees logged after that point.  So nothing of a table has to be stored for a view, which can be
 * filled or loaded while writers run.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "compat.h"
#include "log/append.h"
#include "log/order.h"
#include "state/state.h"

/* If the changes take more than this, rows are emitted and taken back, rather than netted. */
#define MAX_NETTED_BYTES (16 * 1024 * 1024)

#define ADDITIONS 0x01
#define REMOVALS 0x02

/* Changes to take out of a scan: for each row, how many more times it was added than removed */
typedef struct Netting
{
	const ChangeReader *reader;
	StateTable *table;
	StringInfoData key;
	StringInfoData row;
	MemoryContext garbage;
} Netting;

/*
 * Send a transaction's additions, removals or both to the sink, with weights multiplied by "sign".
 * Leave out those with any of the flags in "kept", and return whether there are such.
 */
static bool
read_pass(const ChangeReader *reader, LogReader *log, const LogTransaction *transaction, int which,
		  int sign, int kept)
{
	bool has_kept = false;
	Event *events;
	int count;

	log_reader_seek(log, transaction, TIME_MIN, TIME_MAX);
	while ((count = log_reader_next(log, &events)) > 0)
		for (int i = 0; i < count; i++)
		{
			ByteReader row = event_row(&events[i]);
			int flags;

			if (bytes_done(&row))
				bytes_corrupt();
			flags = *--row.end;
			if (!reader->inherited && (flags & CHANGE_INHERITED))
				continue;
			if (flags & kept)
				has_kept = true;
			else if (which & (flags & CHANGE_REMOVES ? REMOVALS : ADDITIONS))
				reader->sink(reader->arg, row, flags & CHANGE_REMOVES ? -sign : sign);
		}
	return has_kept;
}

/*
 * Send a transaction's changes to the sink, without their flags.  If the log may have a row's
 * removal before its addition, send all the additions first, so that no count goes negative.
 * Returns whether reader->kept has left any out.
 */
bool
capture_read_changes(const ChangeReader *reader, LogReader *log, const LogTransaction *transaction)
{
	if (!transaction->sorted)
		read_pass(reader, log, transaction, ADDITIONS, 1, reader->kept);
	return read_pass(reader, log, transaction,
					 transaction->sorted ? ADDITIONS | REMOVALS : REMOVALS, 1, reader->kept);
}

/*
 * Call read_pass() for each transaction after "arrival", whether or not a cut has placed it, and
 * return the number of their changes.  If "which" is 0, only count.
 */
static int64
read_later(const ChangeReader *reader, TimestampTz arrival, int which, int sign)
{
	Snapshot snapshot = GetActiveSnapshot();
	CutReader *cuts = cut_reader_begin(reader->layout->id, snapshot, arrival);
	LogReader *log = log_reader_begin(reader->layout, snapshot);
	int64 nunordered;
	LogEntry *unordered = order_find_new(snapshot, &nunordered);
	const LogTransaction *transaction;
	int64 events = 0;

	while ((transaction = cut_reader_next(cuts)) != NULL)
	{
		events += transaction->events;
		if (which != 0)
			read_pass(reader, log, transaction, which, sign, 0);
	}
	for (int64 i = 0; i < nunordered; i++)
	{
		if (unordered[i].source != reader->layout->id)
			continue;
		events += unordered[i].transaction.events;
		if (which != 0)
			read_pass(reader, log, &unordered[i].transaction, which, sign, 0);
	}
	pfree(unordered);
	log_reader_end(log);
	cut_reader_end(cuts);
	return events;
}

static void
scan_member(const ChangeReader *reader, Relation member)
{
	const ColumnMap *mapping = capture_map(reader->layout, member);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *slot = table_slot_create(member, NULL);
	TableScanDesc scan = table_beginscan_strat(member, GetActiveSnapshot(), 0, NULL, true, false);
	StringInfoData row;

	initStringInfo(&row);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);

		CHECK_FOR_INTERRUPTS();
		capture_encode(mapping, slot, 0, &row);
		reader->sink(reader->arg, (ByteReader){row.data, row.data + row.len - 1}, 1);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextDelete(garbage);
}

/*
 * Send every row to the sink.  TRUNCATE and rewrites hide rows from older snapshots, so each
 * member must have been locked before the snapshot was taken.  A member that was attached in
 * between has no lock, and raises an error that makes the worker try again.
 */
static void
scan_members(const ChangeReader *reader)
{
	Oid table = reader->layout->relid;
	ListCell *cell;

	foreach(cell, reader->inherited ? capture_members(table, GetActiveSnapshot(), NoLock)
									: list_make1_oid(table))
	{
		Relation member;
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		if (!LockHeldByMe(&tag, AccessShareLock SINCE_17(false)))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("the partitions of a followed table have changed"));
		member = table_open(lfirst_oid(cell), NoLock);
		if (member->rd_rel->relkind == RELKIND_RELATION)
			scan_member(reader, member);
		table_close(member, NoLock);
	}
}

static int64 *
find_surplus(Netting *netting, ByteReader row, bool create)
{
	StringInfo key = &netting->key;
	StateEntry *entry;

	key->len = VARHDRSZ;
	bytes_put(key, row.next, (int) (row.end - row.next));
	entry = (create ? state_touch_row : state_find)(netting->table, (Datum[]){bytes_finish(key)},
													(bool[]){false});
	return entry != NULL ? state_payload(netting->table->state, entry) : NULL;
}

/*
 * Decode a logged row and encode it again, so that it has the same bytes as the scan gives it.  A
 * value that is stored as text can have a form that depends on its writer's settings and version,
 * and would then fail to match.
 */
static ByteReader
encode_anew(Netting *netting, ByteReader row)
{
	RowCodec codec = *netting->reader->layout->codec;
	MemoryContext caller;
	Datum *values;
	bool *nulls;

	codec.ncolumns--;
	MemoryContextReset(netting->garbage);
	netting->row.len = 0;
	caller = MemoryContextSwitchTo(netting->garbage);
	values = palloc(codec.ncolumns * sizeof(Datum));
	nulls = palloc(codec.ncolumns * sizeof(bool));
	row_decode(&codec, &row, values, nulls);
	row_encode(&codec, values, nulls, &netting->row);
	MemoryContextSwitchTo(caller);
	return (ByteReader){netting->row.data, netting->row.data + netting->row.len};
}

static bool
is_full(const Netting *netting)
{
	return netting->table->context->mem_allocated > MAX_NETTED_BYTES;
}

static void
count_change(void *arg, ByteReader row, int weight)
{
	if (!is_full(arg))
		*find_surplus(arg, encode_anew(arg, row), true) += weight;
}

static void
take_scanned(void *arg, ByteReader row, int weight)
{
	const ChangeReader *reader = ((Netting *) arg)->reader;
	int64 *surplus = find_surplus(arg, row, false);

	if (surplus != NULL && *surplus > 0)
		(*surplus)--;
	else
		reader->sink(reader->arg, row, 1);
}

/*
 * Send the rows as of "arrival": skip scanned rows that were added since, and add those that were
 * removed since.  Returns false, having sent nothing, if there are too many changes for that.
 */
static bool
scan_and_net(const ChangeReader *reader, TimestampTz arrival)
{
	TupleDesc key = CreateTemplateTupleDesc(1);
	Netting netting = {reader};
	StateCursor cursor;
	State *state;

	TupleDescInitEntry(key, 1, "row", BYTEAOID, -1, 0);
	state = state_create(key, MATCH_IDENTICAL, sizeof(int64), NULL, NULL, false);
	netting.table = state_table(state, NO_SECTION, true);
	initStringInfo(&netting.key);
	initStringInfo(&netting.row);
	netting.garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	read_later(&(ChangeReader){reader->layout, reader->inherited, count_change, &netting}, arrival,
			   ADDITIONS | REMOVALS, 1);
	if (is_full(&netting))
		return false;
	scan_members(&(ChangeReader){reader->layout, reader->inherited, take_scanned, &netting});

	for (state_open_scan(&cursor, state, NO_SECTION, NO_SECTION); state_advance(&cursor, 1);)
	{
		const StateEntry *entry = cursor.entries[0];
		const bytea *row = (bytea *) DatumGetPointer(state_keys(state, entry)[0]);
		int64 surplus = *(int64 *) state_payload(state, entry);

		if (surplus > 0)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("a followed table has changed in a way that its triggers did not see"));
		for (; surplus < 0; surplus++)
			reader->sink(reader->arg,
						 (ByteReader){VARDATA(row), VARDATA(row) + VARSIZE(row) - VARHDRSZ}, 1);
	}
	return true;
}

/*
 * Send a table's rows as of an arrival time to the sink.  Each member must be locked before the
 * active snapshot is taken; scan_members() checks that it is locked.
 */
void
capture_read_rows(const ChangeReader *reader, TimestampTz arrival)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream table rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	Assert(ActiveSnapshotSet());

	/* A trigger on a view's table may have written to this table in our own transaction. */
	log_append_flush();
	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();

	if (read_later(reader, arrival, 0, 0) == 0)
		scan_members(reader);
	else if (!scan_and_net(reader, arrival))
	{
		scan_members(reader);
		read_later(reader, arrival, REMOVALS, -1);
		read_later(reader, arrival, ADDITIONS, -1);
	}

	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
