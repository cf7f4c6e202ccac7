/*
 * trigger.c
 *	  Logging a table's changes.
 *
 * Every member that has rows has a row trigger, since statement triggers miss
 * direct writes to partitions and the rows of logical replication.  TRUNCATE,
 * and a member that joins or leaves, log each of its rows.  That costs the
 * command a scan, and spares every view a copy of the table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "capture/capture.h"
#include "compat.h"
#include "log/append.h"
#include "storage/inputs.h"
#include "support/invalidate.h"

PG_FUNCTION_INFO_V1(capture_trigger);

typedef struct CacheEntry
{
	Oid member;
	bool valid;
	MemoryContext context;
	List *mappings;
	TransactionId truncator; /* see note_truncation() */
	Oid storage;
} CacheEntry;

static HTAB *cache;
static StringInfoData old_row;
static StringInfoData new_row;

static void
invalidate(Oid relid)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	if (OidIsValid(relid))
	{
		if ((entry = hash_search(cache, &relid, HASH_FIND, NULL)) != NULL)
			entry->valid = false;
		return;
	}
	hash_seq_init(&scan, cache);
	while ((entry = hash_seq_search(&scan)) != NULL)
		entry->valid = false;
}

static void
prepare_backend(void)
{
	MemoryContext caller;

	if (cache != NULL)
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	initStringInfo(&old_row);
	initStringInfo(&new_row);
	cache = hash_create("stream captures", 16,
						&(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)},
						HASH_ELEM | HASH_BLOBS);
	invalidate_listen(invalidate);
	MemoryContextSwitchTo(caller);
}

/*
 * A ColumnMap for each source.  A member has all its ancestors' columns, and the lock on the
 * member keeps them from changing.
 */
static List *
make_mappings(Relation member, List *sources)
{
	List *mappings = NIL;
	ListCell *cell;

	foreach(cell, sources)
	{
		const Registration *source = lfirst(cell);
		List *inputs = inputs_of_source(source->id);

		if (inputs != NIL)
			mappings =
				lappend(mappings, capture_map(capture_layout(source, member, inputs), member));
	}
	return mappings;
}

/* Whoever changes what is captured invalidates each member's relcache entry. */
static CacheEntry *
get_entry(Relation member)
{
	Oid relid = RelationGetRelid(member);
	MemoryContext caller;
	CacheEntry *entry;
	bool found;

	entry = hash_search(cache, &relid, HASH_ENTER, &found);
	if (found && entry->valid && entry->context != NULL)
		return entry;
	if (!found)
		entry->truncator = InvalidTransactionId;
	else if (entry->context != NULL)
		MemoryContextDelete(entry->context);
	entry->context = NULL;
	entry->valid = true;

	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "stream capture", ALLOCSET_SMALL_SIZES));
	entry->mappings = make_mappings(member, capture_sources_of(relid));
	MemoryContextSetParent(entry->context = CurrentMemoryContext, CacheMemoryContext);
	MemoryContextSwitchTo(caller);
	return entry;
}

/*
 * Our BEFORE TRUNCATE trigger has logged every row as removed.  A user's BEFORE TRUNCATE trigger
 * that fires later may still change rows, and logging those changes would remove rows twice or
 * leave phantoms.  So awaits_truncation() suppresses logging until the member has new storage,
 * which shows that the truncation has happened.
 *
 * A table whose storage this transaction made may be emptied in place, and logging would then
 * never resume.  So nothing is suppressed if this transaction wrote the member's pg_class row.
 */
static void
note_truncation(CacheEntry *entry, Relation member)
{
	HeapTuple class = SearchSysCache1(RELOID, ObjectIdGetDatum(entry->member));

	if (!HeapTupleIsValid(class))
		elog(ERROR, "cache lookup failed for relation %u", entry->member);
	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(class->t_data)))
	{
		entry->truncator = GetCurrentTransactionId();
		entry->storage = compat_storage(member);
	}
	ReleaseSysCache(class);
}

static bool
awaits_truncation(CacheEntry *entry, Relation member)
{
	if (TransactionIdIsValid(entry->truncator) &&
		(entry->storage != compat_storage(member) ||
		 !TransactionIdIsCurrentTransactionId(entry->truncator)))
		entry->truncator = InvalidTransactionId;
	return TransactionIdIsValid(entry->truncator);
}

/*
 * Is a row's addition sure to precede its removal in the log?  If a user's trigger runs a
 * statement, the inner statement's changes are logged before the rest of the outer one's.  So a
 * row that this transaction wrote may be logged as removed before it is logged as added, which
 * capture_read_changes() has to know.
 */
static bool
is_removed_in_order(TupleTableSlot *slot)
{
	return !TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
		slot_getsysattr(slot, MinTransactionIdAttributeNumber, &(bool){false})));
}

/*
 * Log an insertion, deletion or update; either row may be NULL.  An update that changes no
 * captured column is left out.  The row "before" gets "flags".
 */
static void
log_change(const ColumnMap *mapping, TupleTableSlot *before, TupleTableSlot *after, int flags)
{
	if (before != NULL)
		capture_encode(mapping, before, flags, &old_row);
	if (after != NULL)
		capture_encode(mapping, after, 0, &new_row);
	if (before != NULL && after != NULL && old_row.len == new_row.len &&
		memcmp(old_row.data, new_row.data, old_row.len - 1) == 0)
		return;
	if (before != NULL)
		log_append_change(mapping->layout, &old_row, is_removed_in_order(before));
	if (after != NULL)
		log_append_change(mapping->layout, &new_row, true);
}

/*
 * Log every row as added, or as removed.  Writers are locked out, so the latest snapshot misses no
 * change that has been logged.
 */
static void
log_all_rows(Relation member, List *mappings, int flags)
{
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *slot = table_slot_create(member, NULL);
	TableScanDesc scan;
	ListCell *cell;

	Assert(CheckRelationLockedByMe(member, ShareRowExclusiveLock, true));
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	scan = table_beginscan(member, GetActiveSnapshot(), 0, NULL);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);

		CHECK_FOR_INTERRUPTS();
		foreach(cell, mappings)
			log_change(lfirst(cell), flags & CHANGE_REMOVES ? slot : NULL,
					   flags & CHANGE_REMOVES ? NULL : slot, flags);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
	}
	table_endscan(scan);
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextDelete(garbage);
}

/* Log that a member's rows join some sources, or with CHANGE_REMOVES that they leave. */
void
capture_log_rows(Oid relid, List *sources, int flags)
{
	Relation member = table_open(relid, ShareRowExclusiveLock);

	prepare_backend();
	if (member->rd_rel->relkind == RELKIND_RELATION && sources != NIL)
		log_all_rows(member, make_mappings(member, sources),
					 flags & CHANGE_REMOVES ? flags | CHANGE_DETACHED : flags);
	table_close(member, NoLock);
}

/* stream.capture(), which does nothing for a table that no view follows */
Datum
capture_trigger(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	TriggerEvent event;
	CacheEntry *entry;
	ListCell *cell;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("stream.capture() must be called as a trigger"));
	event = trigger->tg_event;
	if (TRIGGER_FIRED_BY_TRUNCATE(event)
			? strcmp(trigger->tg_trigger->tgname, CAPTURE_TRUNCATE_TRIGGER) != 0
			: strcmp(trigger->tg_trigger->tgname, CAPTURE_ROW_TRIGGER) != 0 ||
				  !TRIGGER_FIRED_FOR_ROW(event) || !TRIGGER_FIRED_AFTER(event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("stream.capture() is only for the triggers that continuous views create"),
				errhint("Drop trigger \"%s\".", trigger->tg_trigger->tgname));

	prepare_backend();
	entry = get_entry(trigger->tg_relation);
	if (TRIGGER_FIRED_BY_TRUNCATE(event))
	{
		if (entry->mappings != NIL && trigger->tg_relation->rd_rel->relkind == RELKIND_RELATION)
			log_all_rows(trigger->tg_relation, entry->mappings, CHANGE_REMOVES);
		note_truncation(entry, trigger->tg_relation);
		return PointerGetDatum(NULL);
	}
	if (awaits_truncation(entry, trigger->tg_relation))
		return PointerGetDatum(NULL);
	foreach(cell, entry->mappings)
		log_change(lfirst(cell), TRIGGER_FIRED_BY_INSERT(event) ? NULL : trigger->tg_trigslot,
				   TRIGGER_FIRED_BY_INSERT(event)	? trigger->tg_trigslot
				   : TRIGGER_FIRED_BY_UPDATE(event) ? trigger->tg_newslot
													: NULL,
				   CHANGE_REMOVES);
	return PointerGetDatum(NULL);
}
