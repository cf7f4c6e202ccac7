/*
 * fetch.c
 *	  Bringing entries and blocks from the store into memory.
 *
 * The misses of a batch are sorted and fetched together.  A fetch only reads, so it may happen
 * within attempt_rows().
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "state/cache.h"
#include "state/table.h"

/* A miss is a hash, shifted over the number of its row. */
#define ROW_BITS 16

#define ST_SORT sort_misses
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Fetch
{
	StateTable *table;
	Probe *probe;
	StateEntry **entries;
	Datum *keys; /* of the record in hand */
	bool *nulls;
	int nmisses;
	uint64 misses[BATCH_ROWS];
	bool settled[BATCH_ROWS]; /* by miss */
} Fetch;

typedef struct BlockFetch
{
	int64 id;
	MemoryContext context;
	ByteReader data;
} BlockFetch;

/*
 * A stored value that its type's input function refuses is the fault of no row.  Under the
 * original SQLSTATE, attempt_rows() would reject the row in hand and go on with half an entry.
 */
static void
blame_state(void *arg)
{
	int category = ERRCODE_TO_CATEGORY(geterrcode());

	if (category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
		errcode(ERRCODE_DATA_CORRUPTED);
	errcontext("reading the stored state of a continuous view");
}

void
fetch_begin(Reading *reading)
{
	reading->callback = (ErrorContextCallback){error_context_stack, blame_state};
	error_context_stack = &reading->callback;
	reading->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream fetch", ALLOCSET_DEFAULT_SIZES);
	reading->caller = MemoryContextSwitchTo(reading->garbage);
}

void
fetch_end(Reading *reading)
{
	error_context_stack = reading->callback.previous;
	MemoryContextSwitchTo(reading->caller);
	MemoryContextDelete(reading->garbage);
}

static StateEntry *
decode_value(StateTable *table, StateEntry *entry, ByteReader value)
{
	State *state = table->state;

	if (state->tracks_changes && bytes_get_uint(&value) != 0)
		entry->flags |= ENTRY_SPILLED;
	if (state->timers != NULL)
		timers_decode(state, entry, &value);
	state->methods->decode(state->owner, state_payload(state, entry), &value, table);
	if (!bytes_done(&value))
		bytes_corrupt();
	return entry;
}

/* The entry for a record's key, or NULL if it has been removed.  Memory wins over the record. */
StateEntry *
fetch_record(StateTable *table, uint64 hash, RecordParts record)
{
	const State *state = table->state;
	Datum *keys = palloc(state->nkeys * sizeof(Datum));
	bool *nulls = palloc(state->nkeys * sizeof(bool));
	StateEntry *entry;

	row_decode(state->key_codec, &record.key, keys, nulls);
	if ((entry = entries_find(table, keys, nulls, hash)) != NULL)
		return entry->flags & ENTRY_LIVE ? entry : NULL;
	if (table->complete)
		return NULL;
	return decode_value(table, entries_add(table, keys, nulls, hash), record.value);
}

/* A record settles those of its hash's misses that have its key. */
static bool
take_record(void *arg, const Sought *sought, RecordParts record)
{
	Fetch *fetch = arg;
	StateEntry *entry = NULL;
	bool all_settled = true;

	row_decode(fetch->table->state->key_codec, &record.key, fetch->keys, fetch->nulls);
	for (int i = sought->number; i < fetch->nmisses && fetch->misses[i] >> ROW_BITS == sought->hash;
		 i++)
	{
		fetch->probe->row = (uint16) fetch->misses[i];
		if (!fetch->settled[i] && probe_has_key(fetch->probe, fetch->keys, fetch->nulls))
		{
			if (entry == NULL && !record.is_removal)
				entry =
					decode_value(fetch->table,
								 entries_add(fetch->table, fetch->keys, fetch->nulls, sought->hash),
								 record.value);
			fetch->entries[fetch->probe->row] = entry;
			fetch->settled[i] = true;
		}
		all_settled &= fetch->settled[i];
	}
	return all_settled;
}

/* For each row whose entry is NULL, fetch that if the store has it. */
void
fetch_rows(StateTable *table, Probe *probe, const uint64 *hashes, int nrows, StateEntry **entries)
{
	State *state = table->state;
	Sought sought[BATCH_ROWS];
	Fetch fetch;
	HashSearch search = {table->section, sought, 0, take_record, &fetch};
	Reading reading;

	fetch.nmisses = 0;
	for (int row = 0; row < nrows; row++)
		if (entries[row] == NULL)
			fetch.misses[fetch.nmisses++] = hashes[row] << ROW_BITS | row;
	if (fetch.nmisses == 0)
		return;
	state->misses += fetch.nmisses;
	sort_misses(fetch.misses, fetch.nmisses);
	for (int i = 0; i < fetch.nmisses; i++)
	{
		if (i == 0 || fetch.misses[i] >> ROW_BITS != sought[search.count - 1].hash)
			sought[search.count++] = (Sought){fetch.misses[i] >> ROW_BITS, i};
		fetch.settled[i] = false;
	}

	fetch_begin(&reading);
	fetch.table = table;
	fetch.probe = probe;
	fetch.entries = entries;
	fetch.keys = palloc(state->nkeys * sizeof(Datum));
	fetch.nulls = palloc(state->nkeys * sizeof(bool));
	store_search(state_part(state, PART_OF_ENTRIES), &search);
	fetch_end(&reading);
}

static bool
take_block(void *arg, const Sought *sought, RecordParts record)
{
	BlockFetch *fetch = arg;
	Size size = record.value.end - record.value.next;

	if ((int64) bytes_get_uint(&record.key) != fetch->id)
		return false;
	if (record.is_removal)
		bytes_corrupt();
	fetch->data.next = memcpy(MemoryContextAlloc(fetch->context, size), record.value.next, size);
	fetch->data.end = fetch->data.next + size;
	return true;
}

/* A copy of a block that state_write_block() has stored, in the current memory context */
ByteReader
state_read_block(StateTable *table, int64 id)
{
	BlockFetch fetch = {id, CurrentMemoryContext};
	Sought sought = {block_address(table, id).hash};

	table_use(table);
	table->state->searches++;
	table->state->misses++;
	store_search(state_part(table->state, PART_OF_BLOCKS),
				 &(HashSearch){table->section, &sought, 1, take_block, &fetch});
	if (!sought.settled)
		bytes_corrupt();
	return fetch.data;
}

static void
refresh_record(State *state, const MergeCursor *cursor)
{
	StateTable *table = state_table(state, cursor->record.at.section, true);
	Datum *keys = palloc(state->nkeys * sizeof(Datum));
	bool *nulls = palloc(state->nkeys * sizeof(bool));
	ByteReader key = cursor->parts.key;

	row_decode(state->key_codec, &key, keys, nulls);
	if (state_find(table, keys, nulls) != NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("two keys in the view's state have become equal"),
				errhint("A collation has changed. Drop the continuous view and create it again."));
	decode_value(table, state_touch_row(table, keys, nulls), cursor->parts.value);
}

/* Move some of a part's records into the State.  Returns false once all have been. */
static bool
refresh_some(State *state, StorePart *old, Address *next)
{
	Address previous = *next;
	MergeCursor cursor;
	Reading reading;
	bool more;

	fetch_begin(&reading);
	store_scan(&cursor, old, *next);
	while ((more = merge_next(&cursor)) &&
		   (cursor.bytes_read < CACHE_STRIDE || address_equal(cursor.record.at, previous) ||
			address_equal(previous, *next)))
	{
		if (!cursor.parts.is_removal)
			refresh_record(state, &cursor);
		previous = cursor.record.at;
	}
	*next = cursor.record.at;
	merge_end(&cursor);
	fetch_end(&reading);
	return more;
}

/*
 * "stamp" stands for all outside the State that its hashes and orders rest on, such as the
 * OIDs of enums and the versions of collations.  If the State was stored under another, hash
 * each key anew, and have rows_decode() sort each list again.
 */
void
state_refresh(State *state, uint64 stamp)
{
	StorePart *part = state->parts[PART_OF_ENTRIES];
	Address next = ADDRESS_MIN;
	StorePart *old;
	ListCell *cell;

	Assert(state->lasting && state->user->busy == 0);
	if (part->stamp == stamp)
		return;
	store_set_part_stamp(part, stamp);
	if (part->runs == NIL && part->memtable.count == 0)
		return;
	foreach(cell, state->tables)
		table_empty(lfirst(cell));
	if (state->timers != NULL)
		store_drop(state->parts[PART_OF_TIMERS], NO_SECTION);
	old = store_detach(part);
	state->refreshing = state->is_restoring = true;
	while (refresh_some(state, old, &next))
		cache_make_room();
	state->refreshing = state->is_restoring = false;
	store_release(old);
}
