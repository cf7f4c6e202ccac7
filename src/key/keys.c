/*
 * keys.c
 *	  Taking and freeing the keys of a stream.
 *
 * A key is a row of stream_catalog.key, which commits or aborts with its event.  Rows are read
 * under a dirty snapshot, as a unique index reads them.  README.md walks through the races.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "key/digest.h"
#include "key/keys.h"
#include "storage/extend.h"

/* The rows that heap_multi_insert() is given, which fill a few pages */
#define ROWS_AT_ONCE 256

struct Keys
{
	const StreamDef *stream;
	bool skips; /* the caller goes on after a duplicate, and so has read the key */
	SnapshotData dirty;
	TableScan scan;
	List *indexes;
	MemoryContext scratch;				 /* for one event */
	ItemPointerData taken;				 /* the row that attempt_one() inserted last */
	TupleTableSlot *slots[ROWS_AT_ONCE]; /* for insert_rows(); made as they are needed */
};

/* Who takes a key, and when */
typedef struct Taker
{
	int64 writer;
	TimestampTz time;
} Taker;

/* A row that has a key, or will if some transaction commits or aborts */
typedef struct Holder
{
	ItemPointerData place;
	Taker taker;
	TransactionId undecided; /* that transaction, if there is one */
	bool inserting;			 /* it is inserting the row, rather than deleting it */
	bool visible;			 /* to a transaction that keeps its snapshot; true for any other */
} Holder;

/* A key of a batch */
typedef struct Wanted
{
	uint64 prefix; /* the digest's first bytes, for sorting */
	const bytea *digest;
	int number;			   /* its place in the batch */
	ItemPointerData place; /* of its row */
} Wanted;

typedef struct Row
{
	Datum values[KEY_COLUMNS];
	bool nulls[KEY_COLUMNS];
} Row;

/* A number for a transaction that differs between eras, whose transaction ids may coincide */
static int64
writer_of(int64 era, int64 xid)
{
	return era + xid;
}

int64
keys_own_writer(void)
{
	return writer_of(tables_era(), (int64) U64FromFullTransactionId(GetTopFullTransactionId()));
}

static Taker
own_taker(void)
{
	return (Taker){keys_own_writer(), GetCurrentTimestamp()};
}

/* Returns NULL if the stream has no key. */
Keys *
keys_open(const StreamDef *stream, bool skips)
{
	Keys *keys;
	ListCell *cell;

	if (stream->key == NULL)
		return NULL;
	digest_check_key(stream->relid, stream->key, "a stream's key");
	keys = palloc0(sizeof(Keys));
	keys->stream = stream;
	keys->skips = skips;
	keys->scratch = AllocSetContextCreate(CurrentMemoryContext, "stream key", ALLOCSET_SMALL_SIZES);
	InitDirtySnapshot(keys->dirty);
	table_close(tables_open(TABLE_KEY, RowExclusiveLock), NoLock);
	tables_scan_begin(&keys->scan, TABLE_KEY, &keys->dirty);
	foreach(cell, RelationGetIndexList(keys->scan.table))
		keys->indexes = lappend(keys->indexes, index_open(lfirst_oid(cell), RowExclusiveLock));
	return keys;
}

void
keys_close(Keys *keys)
{
	ListCell *cell;

	if (keys == NULL)
		return;
	foreach(cell, keys->indexes)
		index_close(lfirst(cell), NoLock);
	for (int i = 0; i < ROWS_AT_ONCE && keys->slots[i] != NULL; i++)
		ExecDropSingleTupleTableSlot(keys->slots[i]);
	tables_scan_end(&keys->scan);
	MemoryContextDelete(keys->scratch);
}

/* Restart a scan of TABLE_KEY, at the digests of a source that equal or follow the given one. */
void
keys_seek(TableScan *scan, int64 source, const bytea *digest, StrategyNumber strategy)
{
	ScanKeyData tests[2];

	Assert(strategy == BTEqualStrategyNumber || strategy == BTGreaterStrategyNumber);
	ScanKeyInit(&tests[0], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(source));
	ScanKeyInit(&tests[1], 2, strategy, strategy == BTEqualStrategyNumber ? F_BYTEAEQ : F_BYTEAGT,
				PointerGetDatum(digest));
	tables_scan_restart(scan, lengthof(tests), tests, ForwardScanDirection);
}

/*
 * Delete a key's row.  Returns false if someone else has, or is doing so and we do not wait.  The
 * command id is the next one, since the current command could not delete a row of its own.
 */
bool
keys_delete_row(Relation table, ItemPointer place, bool wait)
{
	TM_FailureData failure;

	LockRelationOid(RelationGetRelid(table), RowExclusiveLock);
	return heap_delete(table, place, GetCurrentCommandId(true) + 1, InvalidSnapshot, wait, &failure,
					   false) == TM_Ok;
}

/*
 * Was the scan's row deleted by the running subtransaction that inserted it?  Such a row is dead
 * whether that commits or not.
 */
static bool
is_withdrawn(const Keys *keys)
{
	return TransactionIdIsValid(keys->dirty.xmin) &&
		   HeapTupleHeaderGetRawXmax(
			   ExecFetchSlotHeapTuple(keys->scan.slot, false, NULL)->t_data) == keys->dirty.xmin;
}

static Holder
read_holder(Keys *keys)
{
	TableScan *scan = &keys->scan;
	bool inserting = TransactionIdIsValid(keys->dirty.xmin);

	return (Holder){
		.place = scan->slot->tts_tid,
		.taker = {tables_scan_int(scan, KEY_WRITER), tables_scan_int(scan, KEY_TAKEN_AT)},
		.undecided = inserting ? keys->dirty.xmin : keys->dirty.xmax,
		.inserting = inserting,
		.visible = !IsolationUsesXactSnapshot() ||
				   table_tuple_satisfies_snapshot(scan->table, scan->slot, GetActiveSnapshot())};
}

/*
 * Find a key's holder, other than the row at "own", and prefer one that needs no waiting.  The scan
 * always runs to its end, so that it keeps no page pinned while we wait.
 */
static bool
find_holder(Keys *keys, const bytea *digest, ItemPointer own, Holder *holder)
{
	bool found = false;

	keys_seek(&keys->scan, keys->stream->id, digest, BTEqualStrategyNumber);
	while (tables_scan_next(&keys->scan))
	{
		if ((own != NULL && ItemPointerEquals(own, &keys->scan.slot->tts_tid)) ||
			is_withdrawn(keys) || (found && !TransactionIdIsValid(holder->undecided)))
			continue;
		*holder = read_holder(keys);
		found = true;
	}
	ExecClearTuple(keys->scan.slot);
	return found;
}

static Row
make_row(const Keys *keys, const bytea *digest, Taker taker)
{
	return (Row){{[KEY_SOURCE] = Int64GetDatum(keys->stream->id),
				  [KEY_WRITER] = Int64GetDatum(taker.writer),
				  [KEY_TAKEN_AT] = TimestampTzGetDatum(taker.time),
				  [KEY_DIGEST] = PointerGetDatum(digest)}};
}

static HeapTuple
form_row(const Keys *keys, const bytea *digest, Taker taker)
{
	Row row = make_row(keys, digest, taker);

	return heap_form_tuple(RelationGetDescr(keys->scan.table), row.values, row.nulls);
}

/*
 * Index our new row, without waiting.  If its key has another holder, set *rival and return false.
 */
static bool
publish_row(Keys *keys, const bytea *digest, Taker taker, ItemPointer place, Holder *rival)
{
	Row row = make_row(keys, digest, taker);
	bool alone = true;
	ListCell *cell;

	foreach(cell, keys->indexes)
		alone &= tables_index_row(keys->scan.table, lfirst(cell), row.values, row.nulls, place,
								  UNIQUE_CHECK_PARTIAL);
	return alone || !find_holder(keys, digest, place, rival);
}

/*
 * The lock that a subtransaction holds while it may yet withdraw the rows that it is inserting.
 * PostgreSQL's own speculative insertions never have the token 0.
 */
static LOCKTAG
attempt_tag(TransactionId xid)
{
	LOCKTAG tag;

	SET_LOCKTAG_SPECULATIVE_INSERTION(tag, xid, 0);
	return tag;
}

static LOCKTAG
begin_attempt(void)
{
	LOCKTAG tag = attempt_tag(GetCurrentTransactionId());

	LockAcquire(&tag, ExclusiveLock, false, false);
	return tag;
}

static void
await_attempt(TransactionId xid)
{
	LOCKTAG tag = attempt_tag(xid);

	LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
}

/* Insert a key's row, and withdraw it if it has a rival. */
static bool
attempt_one(Keys *keys, const bytea *digest, Taker taker)
{
	HeapTuple row = form_row(keys, digest, taker);
	LOCKTAG attempt = begin_attempt();
	bool alone;

	heap_insert(keys->scan.table, row, GetCurrentCommandId(true), 0, NULL);
	keys->taken = row->t_self;
	if (!(alone = publish_row(keys, digest, taker, &keys->taken, &(Holder){0})))
		keys_give_back(keys);
	LockRelease(&attempt, ExclusiveLock, false);
	heap_freetuple(row);
	return alone;
}

/* However long ago we took them, our own keys last. */
static bool
has_expired(const Keys *keys, const Holder *holder)
{
	return holder->taker.time <= GetCurrentTimestamp() - keys->stream->options.dedup_for &&
		   holder->taker.writer != keys_own_writer();
}

/* As on a table, a transaction must not skip for the sake of an event that it cannot see. */
static bool
breaks_isolation(const Keys *keys, const Holder *holder)
{
	return keys->skips && !holder->visible && holder->taker.writer != keys_own_writer();
}

/*
 * Wait until a key is either free or remembered, and say if it is remembered.  The row of an
 * expired key is deleted, unless we have just seen its transaction commit.
 */
static bool
is_remembered(Keys *keys, const bytea *digest, Holder *holder)
{
	ItemPointerData contested = {0}; /* a row that we have seen being inserted */

	while (find_holder(keys, digest, NULL, holder))
	{
		bool seen = ItemPointerIsValid(&contested) && ItemPointerEquals(&contested, &holder->place);

		if (holder->inserting && !seen)
		{
			await_attempt(holder->undecided);
			contested = holder->place;
		}
		else if (TransactionIdIsValid(holder->undecided))
			XactLockTableWait(holder->undecided, NULL, NULL, XLTW_None);
		else if (seen || !has_expired(keys, holder))
			return true;
		else
			keys_delete_row(keys->scan.table, &holder->place, true);
	}
	return false;
}

static bool
take_as(Keys *keys, const bytea *digest, Taker taker)
{
	Holder holder;

	/* A producer that does not skip expects no repeat, and need not look first. */
	if (!keys->skips && attempt_one(keys, digest, taker))
		return true;
	while (!is_remembered(keys, digest, &holder))
		if (attempt_one(keys, digest, taker))
			return true;
	if (breaks_isolation(keys, &holder))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"));
	return false;
}

/* Take a key, and say if it was free.  This waits for whoever is taking or freeing it. */
bool
keys_take(Keys *keys, const bytea *digest)
{
	return take_as(keys, digest, own_taker());
}

/* Free the key that keys_take() took last. */
void
keys_give_back(Keys *keys)
{
	keys_delete_row(keys->scan.table, &keys->taken, true);
}

/* By digest and then by number, so that the first of a batch's equal keys is the one taken */
static int
compare_wanted(const void *left, const void *right)
{
	const Wanted *a = left;
	const Wanted *b = right;
	int order;

	if (a->prefix != b->prefix)
		return a->prefix < b->prefix ? -1 : 1;
	order = DatumGetInt32(
		DirectFunctionCall2(byteacmp, PointerGetDatum(a->digest), PointerGetDatum(b->digest)));
	return order != 0 ? order : a->number - b->number;
}

static Wanted *
sort_wanted(bytea *const *digests, int count)
{
	Wanted *wanted = palloc(count * sizeof(Wanted));

	for (int i = 0; i < count; i++)
	{
		uint64 prefix = 0;

		memcpy(&prefix, VARDATA(digests[i]), Min(sizeof(prefix), VARSIZE(digests[i]) - VARHDRSZ));
		wanted[i] = (Wanted){pg_ntoh64(prefix), digests[i], i};
	}
	qsort(wanted, count, sizeof(Wanted), compare_wanted);
	return wanted;
}

/*
 * As form_row(), given the row of a digest of the same size.  The digest is the last column, and is
 * never compressed before it is inserted, so the two rows differ only in their last bytes.
 */
static HeapTuple
form_similar_row(HeapTuple similar, const bytea *digest)
{
	HeapTuple row = heap_copytuple(similar);
	Size size = VARSIZE(digest) - VARHDRSZ;

	StaticAssertStmt(KEY_DIGEST == KEY_COLUMNS - 1, "the digest must be the last column");
	memcpy((char *) row->t_data + row->t_len - size, VARDATA(digest), size);
	return row;
}

/* Insert the rows of some keys with one WAL record for a page, and note their places. */
static void
insert_rows(Keys *keys, Wanted *wanted, int count, Taker taker)
{
	MemoryContext caller = MemoryContextSwitchTo(keys->scan.context);
	HeapTuple row = NULL;

	Assert(count <= ROWS_AT_ONCE);
	for (int i = 0; i < count; i++)
	{
		if (keys->slots[i] == NULL)
			keys->slots[i] =
				MakeSingleTupleTableSlot(RelationGetDescr(keys->scan.table), &TTSOpsHeapTuple);
		row = i > 0 && VARSIZE(wanted[i].digest) == VARSIZE(wanted[i - 1].digest)
				  ? form_similar_row(row, wanted[i].digest)
				  : form_row(keys, wanted[i].digest, taker);
		ExecStoreHeapTuple(row, keys->slots[i], true);
	}
	MemoryContextSwitchTo(caller);
	heap_multi_insert(keys->scan.table, keys->slots, count, GetCurrentCommandId(true), 0, NULL);
	for (int i = 0; i < count; i++)
		wanted[i].place = keys->slots[i]->tts_tid;
	extend_ahead(keys->scan.table, ItemPointerGetBlockNumber(&wanted[count - 1].place));
	tables_write_behind();
}

/*
 * Take a batch of keys in the order of the index, and set was_free for each.  Waiting in that order
 * could deadlock with a producer that has the same events in their own.  So if any key is in doubt,
 * take none and return false; the caller then uses keys_take().  That also happens if the first key
 * is held, since the rows of a batch that is being sent again would only be garbage.
 */
bool
keys_take_batch(Keys *keys, bytea *const *digests, int count, bool *was_free)
{
	Taker taker = own_taker();
	bool certain = true;
	int inserted = 0;
	LOCKTAG attempt;
	Wanted *wanted;
	Holder rival;

	if (count == 0 || find_holder(keys, digests[0], NULL, &rival))
		return false;
	wanted = sort_wanted(digests, count);
	attempt = begin_attempt();
	for (int i = 0; i < count && certain; i++)
	{
		if (i == inserted)
		{
			CHECK_FOR_INTERRUPTS();
			inserted = Min(count, i + ROWS_AT_ONCE);
			insert_rows(keys, &wanted[i], inserted - i, taker);
		}
		was_free[wanted[i].number] =
			publish_row(keys, wanted[i].digest, taker, &wanted[i].place, &rival);
		certain = was_free[wanted[i].number] ||
				  !(TransactionIdIsValid(rival.undecided) || has_expired(keys, &rival) ||
					breaks_isolation(keys, &rival));
	}
	for (int i = 0; i < inserted; i++)
		if (!certain || !was_free[wanted[i].number])
			keys_delete_row(keys->scan.table, &wanted[i].place, true);
	LockRelease(&attempt, ExclusiveLock, false);
	pfree(wanted);
	return certain;
}

/* An event's columns, as a row of the foreign table */
typedef struct Decoded
{
	Datum *values;
	bool *nulls;
} Decoded;

static Decoded
decode(const StreamDef *stream, ByteReader row)
{
	Decoded result = {palloc(stream->table_natts * sizeof(Datum)), palloc(stream->table_natts)};

	streamdef_decode(stream, row, NULL, result.values, result.nulls);
	return result;
}

/* Take an event's key as its producer would have, and say if it was free. */
bool
keys_take_event(Keys *keys, const LogTransaction *transaction, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(keys->scratch);
	Decoded row = decode(keys->stream, event_row(event));
	const bytea *digest = digest_make(keys->stream->key, row.values, row.nulls);
	Taker taker = {writer_of(transaction->era, transaction->xid), transaction->arrival};
	bool was_free = digest == NULL || take_as(keys, digest, taker);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(keys->scratch);
	return was_free;
}

/*
 * Free the key of an event that is being deleted.  If the key has expired, a later event may have
 * taken it, and keeps it.
 */
void
keys_free_event(Keys *keys, int64 era, int64 xid, const TupleTableSlot *event)
{
	MemoryContext caller = MemoryContextSwitchTo(keys->scratch);
	const bytea *digest = digest_make(keys->stream->key, event->tts_values, event->tts_isnull);

	Assert(event->tts_nvalid == keys->stream->table_natts);
	if (digest != NULL)
		keys_seek(&keys->scan, keys->stream->id, digest, BTEqualStrategyNumber);
	while (digest != NULL && tables_scan_next(&keys->scan))
		if (tables_scan_int(&keys->scan, KEY_WRITER) == writer_of(era, xid))
			keys_delete_row(keys->scan.table, &keys->scan.slot->tts_tid, true);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(keys->scratch);
}

/* Free all the keys of a stream, which the caller has locked against producers. */
void
keys_free_all(int64 source)
{
	TableScan scan;

	if (!tables_up_to_date())
		return;
	tables_scan_begin(&scan, TABLE_KEY, SnapshotSelf);
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
		keys_delete_row(scan.table, &scan.slot->tts_tid, true);
	tables_scan_end(&scan);
}

/* An event's key as "(a, b)=(1, 2)", or NULL if the user may not read those columns */
char *
keys_describe(const StreamDef *stream, ByteReader row)
{
	bool reads_all = pg_class_aclcheck(stream->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	Decoded event = decode(stream, row);
	StringInfoData names;
	StringInfoData values;

	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < stream->key->ncolumns; i++)
	{
		AttrNumber attnum = stream->key->columns[i].attnum;
		const char *comma = i > 0 ? ", " : "";
		Oid output;

		if (!reads_all &&
			pg_attribute_aclcheck(stream->relid, attnum, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
			return NULL;
		getTypeOutputInfo(stream->key->columns[i].type, &output, &(bool){false});
		appendStringInfo(&names, "%s%s", comma,
						 quote_identifier(get_attname(stream->relid, attnum, false)));
		appendStringInfo(&values, "%s%s", comma,
						 event.nulls[attnum - 1]
							 ? "null"
							 : OidOutputFunctionCall(output, event.values[attnum - 1]));
	}
	return psprintf("(%s)=(%s)", names.data, values.data);
}
