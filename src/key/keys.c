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

struct Keys
{
	const StreamDef *stream;
	bool skips; /* the caller goes on after a duplicate, and so has read the key */
	SnapshotData dirty;
	TableScan scan;
	List *indexes;
	MemoryContext scratch; /* for one event */
	ItemPointerData taken; /* the row of the key that was taken last */

	/* The batch of keys_prepare() */
	bytea *const *digests;
	TupleDesc shape;
	TupleTableSlot **slots; /* made as they are needed */
	bool prepared;			/* the slots have rows that are in the table, but not in its indexes */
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
	bool freeing;			 /* it is deleting the row, rather than inserting it */
	uint32 token;			 /* of its speculative insertion, or 0 */
	bool visible;			 /* to a transaction that keeps its snapshot; true for any other */
} Holder;

static const bool no_nulls[KEY_COLUMNS] = {0};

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
	digest_check_key(stream);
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

/* Was the scan's row deleted by the running subtransaction that inserted it?  It then never counts.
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
		.freeing = !inserting,
		.token = inserting ? keys->dirty.speculativeToken : 0,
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

static HeapTuple
form_row(const Keys *keys, const bytea *digest, Taker taker)
{
	return heap_form_tuple(RelationGetDescr(keys->scan.table),
						   (Datum[]){[KEY_SOURCE] = Int64GetDatum(keys->stream->id),
									 [KEY_WRITER] = Int64GetDatum(taker.writer),
									 [KEY_TAKEN_AT] = TimestampTzGetDatum(taker.time),
									 [KEY_DIGEST] = PointerGetDatum(digest)},
						   (bool *) no_nulls);
}

/* Index our new row, and say whether it is the key's only holder.  This never waits. */
static bool
publish_row(Keys *keys, HeapTuple row, const bytea *digest)
{
	Datum values[KEY_COLUMNS];
	bool nulls[KEY_COLUMNS];
	bool alone = true;
	ListCell *cell;

	heap_deform_tuple(row, RelationGetDescr(keys->scan.table), values, nulls);
	foreach(cell, keys->indexes)
		alone &= tables_index_row(keys->scan.table, lfirst(cell), values, nulls, &row->t_self,
								  UNIQUE_CHECK_PARTIAL);
	keys->taken = row->t_self;
	return alone || !find_holder(keys, digest, &row->t_self, &(Holder){0});
}

/* Insert a key's row speculatively, as ON CONFLICT does, and withdraw it if it has a rival. */
static bool
try_insert(Keys *keys, const bytea *digest, Taker taker)
{
	HeapTuple row = form_row(keys, digest, taker);
	TransactionId self = GetCurrentTransactionId();
	uint32 token = SpeculativeInsertionLockAcquire(self);
	bool alone;

	HeapTupleHeaderSetSpeculativeToken(row->t_data, token);
	heap_insert(keys->scan.table, row, GetCurrentCommandId(true), HEAP_INSERT_SPECULATIVE, NULL);
	alone = publish_row(keys, row, digest);
	(alone ? heap_finish_speculative : heap_abort_speculative)(keys->scan.table, &row->t_self);
	SpeculativeInsertionLockRelease(self);
	heap_freetuple(row);
	return alone;
}

/*
 * Wait until a key is either free or remembered, and say if it is remembered.  The row of a key
 * that has expired is deleted.  However long ago they were taken, our own keys have not expired,
 * and nor have those whose commit we have just waited for.
 */
static bool
is_remembered(Keys *keys, const bytea *digest, Holder *holder)
{
	int64 awaited = 0;

	while (find_holder(keys, digest, NULL, holder))
	{
		if (holder->token != 0)
			SpeculativeInsertionWait(holder->undecided, holder->token);
		else if (TransactionIdIsValid(holder->undecided))
		{
			XactLockTableWait(holder->undecided, NULL, NULL, XLTW_None);
			if (!holder->freeing)
				awaited = holder->taker.writer;
		}
		else if (holder->taker.time > GetCurrentTimestamp() - keys->stream->options.dedup_for ||
				 holder->taker.writer == awaited || holder->taker.writer == keys_own_writer())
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

	while (!is_remembered(keys, digest, &holder))
		if (try_insert(keys, digest, taker))
			return true;

	/* As on a table, a transaction must not skip for the sake of an event that it cannot see. */
	if (keys->skips && !holder.visible && holder.taker.writer != keys_own_writer())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"));
	return false;
}

bool
keys_take(Keys *keys, const bytea *digest)
{
	return take_as(keys, digest, own_taker());
}

/* Free the key that was taken last. */
void
keys_give_back(Keys *keys)
{
	keys_delete_row(keys->scan.table, &keys->taken, true);
}

/*
 * Write the rows of a batch of keys, a page at a time.  The caller must then call
 * keys_take_prepared() for each in turn, or raise an error.  A batch whose first key is taken is
 * probably being sent again, and its rows would only be garbage.
 */
void
keys_prepare(Keys *keys, bytea *const *digests, int count)
{
	Taker taker = own_taker();
	MemoryContext caller;

	Assert(count > 0 && count <= KEYS_BATCH);
	keys->digests = digests;
	keys->prepared = !find_holder(keys, digests[0], NULL, &(Holder){0});
	if (!keys->prepared)
		return;

	caller = MemoryContextSwitchTo(keys->scan.context);
	if (keys->slots == NULL)
	{
		/* Slots do not pin a copy, and so need not be dropped. */
		keys->shape = CreateTupleDescCopy(RelationGetDescr(keys->scan.table));
		keys->slots = palloc0(KEYS_BATCH * sizeof(TupleTableSlot *));
	}
	for (int i = 0; i < count; i++)
	{
		if (keys->slots[i] == NULL)
			keys->slots[i] = MakeSingleTupleTableSlot(keys->shape, &TTSOpsHeapTuple);
		ExecStoreHeapTuple(form_row(keys, digests[i], taker), keys->slots[i], true);
	}
	MemoryContextSwitchTo(caller);
	heap_multi_insert(keys->scan.table, keys->slots, count, GetCurrentCommandId(true), 0, NULL);
	extend_ahead(keys->scan.table, ItemPointerGetBlockNumber(&keys->slots[count - 1]->tts_tid));
	tables_write_behind();
}

bool
keys_take_prepared(Keys *keys, int number)
{
	const bytea *digest = keys->digests[number];

	if (keys->prepared)
	{
		if (publish_row(keys, ExecFetchSlotHeapTuple(keys->slots[number], false, NULL), digest))
			return true;
		keys_give_back(keys);
	}
	return keys_take(keys, digest);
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

/* The digest lasts until the next call. */
static const bytea *
digest_of_event(Keys *keys, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(keys->scratch);
	const bytea *digest;
	Decoded row;

	MemoryContextReset(keys->scratch);
	row = decode(keys->stream, event_row(event));
	digest = digest_make(keys->stream->key, row.values, row.nulls);
	MemoryContextSwitchTo(caller);
	return digest;
}

/* Take an event's key as its producer would have.  */
bool
keys_take_event(Keys *keys, const LogTransaction *transaction, const Event *event)
{
	const bytea *digest = digest_of_event(keys, event);

	return digest == NULL ||
		   take_as(keys, digest,
				   (Taker){writer_of(transaction->era, transaction->xid), transaction->arrival});
}

/*
 * Free the key of an event that is being deleted.  If the key has expired, a later event may have
 * taken it, and keeps it.  This does nothing if "keys" is NULL.
 */
void
keys_free_event(Keys *keys, const LogTransaction *transaction, const Event *event)
{
	const bytea *digest = keys != NULL ? digest_of_event(keys, event) : NULL;

	if (digest == NULL)
		return;
	keys_seek(&keys->scan, keys->stream->id, digest, BTEqualStrategyNumber);
	while (tables_scan_next(&keys->scan))
		if (tables_scan_int(&keys->scan, KEY_WRITER) ==
			writer_of(transaction->era, transaction->xid))
			keys_delete_row(keys->scan.table, &keys->scan.slot->tts_tid, true);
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
