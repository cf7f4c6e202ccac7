/*
 * scan.c
 *	  Going through all the entries of some sections.
 *
 * A table that is wholly in memory, and leaves room for others, is pinned there and scanned in
 * the order of its entries' making.  Any other is saved, and scanned in the store by hash.  That
 * scan remembers only an address, so the table may be evicted on the way.
 */
#include "postgres.h"

#include "state/cache.h"
#include "state/table.h"

/* The next slot for an entry, live or not.  Start with *block and *index at 0. */
static bool
scan_memory(StateTable *table, int *block, int *index, StateEntry **entry)
{
	for (; *block < list_length(table->blocks); (*block)++, *index = 0)
	{
		EntryBlock *entries = list_nth(table->blocks, *block);

		if (*index < entries->used)
		{
			*entry =
				(StateEntry *) (entries->entries + (Size) (*index)++ * table->state->entry_size);
			return true;
		}
	}
	return false;
}

static bool
enter_table(StateCursor *cursor)
{
	TimestampTz section;
	StateTable *table;

	if (!state_first_section(cursor->state, cursor->next.section, &section) ||
		section > cursor->through)
		return false;
	table_use(table = cursor->table = state_table(cursor->state, section, true));
	table->cursors++;
	cursor->in_table = true;
	cursor->ends_table = false;
	cursor->next = (Address){section, 0};
	cursor->block = cursor->index = 0;
	if ((cursor->in_memory = table->complete && cache_may_pin(table)))
		table->pins++;
	else if (table->is_unsaved)
	{
		table_save(table);
		store_settle(table->state->host->store);
	}
	return true;
}

static void
take_from_memory(StateCursor *cursor, int limit)
{
	StateEntry *entry;

	while (cursor->count < limit &&
		   scan_memory(cursor->table, &cursor->block, &cursor->index, &entry))
		if (entry->flags & ENTRY_LIVE)
			cursor->entries[cursor->count++] = entry;
	cursor->ends_table = cursor->count < limit;
}

/*
 * The scan can stop only between two addresses.  So an entry that is over the limit waits in
 * cursor->pending, with the table pinned.
 */
static void
take_from_store(StateCursor *cursor, int limit)
{
	StateTable *table = cursor->table;
	Address previous = cursor->next;
	MergeCursor records;
	Reading reading;

	fetch_begin(&reading);
	store_scan(&records, state_part(table->state, PART_OF_ENTRIES), cursor->next);
	while (!(cursor->ends_table =
				 !merge_next(&records) || records.record.at.section != table->section))
	{
		StateEntry *entry;

		cursor->next = records.record.at;
		if (cursor->count > 0 && (cursor->count == limit || records.bytes_read > CACHE_STRIDE) &&
			!address_equal(cursor->next, previous))
			break;
		previous = cursor->next;
		if (records.parts.is_removal ||
			(entry = fetch_record(table, cursor->next.hash, records.parts)) == NULL)
			continue;
		if (cursor->count < limit)
			cursor->entries[cursor->count++] = entry;
		else
		{
			MemoryContextSwitchTo(table->context);
			table->pins += cursor->pending == NIL;
			cursor->pending = lappend(cursor->pending, entry);
			MemoryContextSwitchTo(reading.garbage);
		}
	}
	merge_end(&records);
	fetch_end(&reading);
}

static void
take_pending(StateCursor *cursor, int limit)
{
	for (; cursor->pending != NIL && cursor->count < limit;
		 cursor->pending = list_delete_last(cursor->pending))
		if (((StateEntry *) llast(cursor->pending))->flags & ENTRY_LIVE)
			cursor->entries[cursor->count++] = llast(cursor->pending);
	cursor->table->pins -= cursor->pending == NIL;
}

static bool
advance(StateCursor *cursor, int limit)
{
	while (cursor->count == 0)
	{
		if (!cursor->in_table && !enter_table(cursor))
			return false;
		if (cursor->pending != NIL || !cursor->ends_table)
		{
			table_use(cursor->table);
			(cursor->pending != NIL ? take_pending
			 : cursor->in_memory	? take_from_memory
									: take_from_store)(cursor, limit);
			continue;
		}
		cursor->table->pins -= cursor->in_memory;
		cursor->table->cursors--;
		cursor->in_table = false;
		if (cursor->table->section >= cursor->through)
			return false;
		cursor->next.section = cursor->table->section + 1;
	}
	return true;
}

/*
 * Open a cursor on the entries of a range of sections, each of which it gives once.  The
 * caller may change and remove entries, but must add none to the section in hand, and must
 * read the cursor to its end.
 */
void
state_open_scan(StateCursor *cursor, State *state, TimestampTz from, TimestampTz through)
{
	cursor->state = state;
	cursor->advance = advance;
	cursor->has_moved = false;
	cursor->through = through;
	cursor->next.section = from;
	cursor->in_table = false;
	cursor->pending = NIL;
}
