/*
 * timer.c
 *	  Coming back to state entries when the view's clock reaches a time.
 *
 * The timers of the entries in memory form a heap in an array, with their times.  PostgreSQL's
 * heaps would read the entries themselves to compare them, and nearly every such read would
 * miss the processor's cache.
 *
 * The store has an index of all the timers, whose sections are their times.  It only says which
 * entries to fetch, and fetching puts them in the heap.  So a stale record in it costs a fetch
 * and does no harm, and a table that is complete never reads it.  The records of fired timers
 * are not removed one by one, but dropped by section.
 */
#include "postgres.h"

#include "state/batch.h"
#include "state/table.h"
#include "state/timer.h"

#define FANOUT 4

/* Lies between an entry's keys and its payload */
typedef struct Timer
{
	int64 place; /* in the heap, plus 1; 0 unless it is set */
	TimestampTz time;
	TimestampTz indexed; /* the section of its record in the index; 0 is taken to mean none */
} Timer;

typedef struct Slot
{
	TimestampTz time;
	StateEntry *entry;
} Slot;

typedef struct Timers
{
	StateTable *table;
	Slot *slots; /* in the table's context */
	int64 count;
	int64 capacity;

	Address unread;	   /* the entries for the index's records before this have been fetched */
	bool is_exact;	   /* a record is at "unread", or none follows and its section is TIME_MAX */
	bool has_fired;	   /* since the last save, */
	TimestampTz fired; /* and through what time */
} Timers;

/* Give each entry of a new State a timer.  It must have no section but NO_SECTION. */
void
timers_create(State *state)
{
	Assert(state->host == NULL);
	state->timers = MemoryContextAllocZero(state->context, sizeof(Timers));
	state->timers->unread = ADDRESS_MIN;
	state->payload_offset += sizeof(Timer);
	state->entry_size += sizeof(Timer);
}

static inline Timer *
timer_of(const State *state, const StateEntry *entry)
{
	return (Timer *) state_payload(state, entry) - 1;
}

static StateTable *
table_of(State *state)
{
	if (state->timers->table == NULL)
		state->timers->table = state_table(state, NO_SECTION, true);
	return state->timers->table;
}

static inline void
put(const State *state, int64 place, Slot slot)
{
	state->timers->slots[place] = slot;
	timer_of(state, slot.entry)->place = place + 1;
}

/* Fill a vacant place, moving it up or down to where the slot belongs. */
static void
settle(const State *state, int64 place, Slot slot)
{
	const Timers *timers = state->timers;
	const Slot *slots = timers->slots;

	for (; place > 0 && slot.time < slots[(place - 1) / FANOUT].time; place = (place - 1) / FANOUT)
		put(state, place, slots[(place - 1) / FANOUT]);
	for (int64 first; (first = FANOUT * place + 1) < timers->count;)
	{
		int64 least = first;

		for (int64 child = first + 1; child < Min(first + FANOUT, timers->count); child++)
			least = slots[child].time < slots[least].time ? child : least;
		if (slots[least].time >= slot.time)
			break;
		put(state, place, slots[least]);
		place = least;
	}
	put(state, place, slot);
}

static void
arm(State *state, StateEntry *entry, TimestampTz time)
{
	Timers *timers = state->timers;
	Timer *timer = timer_of(state, entry);

	if (timers->slots == NULL)
		timers->slots = MemoryContextAlloc(table_of(state)->context,
										   (timers->capacity = FANOUT) * sizeof(Slot));
	if (timers->count == timers->capacity)
		timers->slots = repalloc_huge(timers->slots, (timers->capacity *= 2) * sizeof(Slot));
	if (timer->place == 0)
		timer->place = ++timers->count;
	timer->time = time;
	settle(state, timer->place - 1, (Slot){time, entry});
}

/* Have the timer of an entry that has been touched fire no later than at a time. */
void
timer_set(State *state, StateEntry *entry, TimestampTz time)
{
	const Timer *timer = timer_of(state, entry);

	Assert(entry->flags & ENTRY_UNSAVED);
	if (time != TIME_MAX && (timer->place == 0 || time < timer->time))
		arm(state, entry, time);
}

void
timer_cancel(State *state, StateEntry *entry)
{
	Timers *timers = state->timers;
	Timer *timer = timer_of(state, entry);

	if (timer->place > 0 && timer->place <= --timers->count)
		settle(state, timer->place - 1, timers->slots[timers->count]);
	timer->place = 0;
}

void
timers_encode(State *state, StateEntry *entry, StringInfo out)
{
	const Timer *timer = timer_of(state, entry);

	bytes_put_uint(out, timer->place > 0);
	if (timer->place > 0)
		bytes_put(out, &timer->time, sizeof(TimestampTz));
}

void
timers_decode(State *state, StateEntry *entry, ByteReader *in)
{
	TimestampTz time;

	if (bytes_get_uint(in) == 0)
		return;
	bytes_get(in, &time, sizeof(time));
	arm(state, entry, time);
	timer_of(state, entry)->indexed = state->refreshing ? 0 : time;
}

static void
put_in_index(State *state, const StateEntry *entry, TimestampTz time, bool is_removal)
{
	StorePart *part = state_part(state, PART_OF_TIMERS);

	begin_record(state, &part->memtable, (Address){time, entry_hash(entry)}, entry, is_removal);
	memtable_end(&part->memtable);
	store_limit_memtable(part);
}

/* Drop what has fired before any record is added, since a timer may since be set in the past. */
void
timers_begin_save(State *state)
{
	Timers *timers = state->timers;

	if (timers->has_fired && state->parts[PART_OF_TIMERS] != NULL)
		store_drop(state->parts[PART_OF_TIMERS], timers->fired);
	timers->has_fired = false;
}

/* An entry or its removal is being saved: bring the index up to date. */
void
timers_save(State *state, StateEntry *entry)
{
	Timer *timer = timer_of(state, entry);
	bool is_set = timer->place > 0;

	if (timer->indexed != 0 && is_set && timer->indexed == timer->time)
		return;
	if (timer->indexed != 0)
		put_in_index(state, entry, timer->indexed, true);
	if (is_set)
		put_in_index(state, entry, timer->time, false);
	timer->indexed = is_set ? timer->time : 0;
}

/* The entries are leaving memory, so the index must be read again for those that had a timer. */
void
timers_empty(State *state)
{
	Timers *timers = state->timers;

	for (int64 i = 0; i < timers->count; i++)
		if (timers->slots[i].time <= timers->unread.section)
		{
			Address at = {timers->slots[i].time, entry_hash(timers->slots[i].entry)};

			if (address_before(at, timers->unread))
				timers->unread = at;
		}
	timers->is_exact = false;
	timers->slots = NULL;
	timers->count = 0;
}

static void
fetch_batch(StateTable *table, Batch *keys)
{
	StateEntry *entries[BATCH_ROWS];

	state_look_up(table, table->state->keys, keys->values, keys->nulls, keys->nrows, entries);
	keys->nrows = 0;
}

/* Fetch the entries for about "limit" of the index's unread records, up to a time. */
static void
read_index(State *state, TimestampTz through, int limit)
{
	Timers *timers = state->timers;
	MergeCursor cursor;
	Reading reading;
	Batch *keys;
	Datum *values;
	bool *nulls;

	fetch_begin(&reading);
	keys = batch_create_full(state->nkeys);
	values = palloc(state->nkeys * sizeof(Datum));
	nulls = palloc(state->nkeys * sizeof(bool));
	store_scan(&cursor, state_part(state, PART_OF_TIMERS), timers->unread);
	for (int count = 0;;)
	{
		Address previous = timers->unread;
		Size size;

		timers->unread = merge_next(&cursor) ? cursor.record.at : (Address){TIME_MAX, 0};
		if (timers->unread.section != TIME_MAX && cursor.parts.is_removal)
		{
			timers->unread = previous;
			continue;
		}
		if (timers->unread.section > through || timers->unread.section == TIME_MAX ||
			(count >= limit && (count == 0 || !address_equal(timers->unread, previous))))
			break;

		/* Decoded values may point into the key, and the cursor's copy of it will not last. */
		size = cursor.parts.key.end - cursor.parts.key.next;
		cursor.parts.key.next = memcpy(palloc(size), cursor.parts.key.next, size);
		cursor.parts.key.end = cursor.parts.key.next + size;
		row_decode(state->key_codec, &cursor.parts.key, values, nulls);
		batch_append(keys, state->nkeys, values, nulls, 1);
		if (++count % BATCH_ROWS == 0)
			fetch_batch(table_of(state), keys);
	}
	merge_end(&cursor);
	fetch_batch(table_of(state), keys);
	fetch_end(&reading);
	timers->is_exact = true;
}

/* No timer that is not in the heap is set for before this. */
static TimestampTz
first_unread(State *state)
{
	Timers *timers = state->timers;

	if (table_of(state)->complete)
		return TIME_MAX;
	if (!timers->is_exact && state->parts[PART_OF_TIMERS] != NULL)
		read_index(state, TIME_MIN, 0);
	return timers->is_exact ? timers->unread.section : TIME_MAX;
}

static inline TimestampTz
first_in_heap(const Timers *timers)
{
	return timers->count > 0 ? timers->slots[0].time : TIME_MAX;
}

/* When the first timer fires, or an earlier time; TIME_MAX if none is set */
TimestampTz
timers_next(State *state)
{
	TimestampTz unread = first_unread(state);

	return Min(unread, first_in_heap(state->timers));
}

static StateEntry *
fire_first(State *state)
{
	Timers *timers = state->timers;
	StateEntry *entry = timers->slots[0].entry;

	timer_cancel(state, entry);
	timer_of(state, entry)->indexed = 0;
	state_amend_entry(timers->table, entry);

	/* The next to fire is one of these. */
	for (int64 place = 0; place < Min(FANOUT + 1, timers->count); place++)
		state_prefetch(timer_of(state, timers->slots[place].entry));
	return entry;
}

static bool
advance(StateCursor *cursor, int limit)
{
	State *state = cursor->state;
	Timers *timers = state->timers;
	TimestampTz now = cursor->through;
	TimestampTz unread = first_unread(state);

	if (unread <= now && first_in_heap(timers) > unread)
	{
		read_index(state, now, limit);
		unread = timers->unread.section;
	}
	cursor->table = timers->table;
	if (first_in_heap(timers) <= Min(now, unread))
		table_use(cursor->table);
	while (cursor->count < limit && first_in_heap(timers) <= Min(now, unread))
		cursor->entries[cursor->count++] = fire_first(state);
	if (cursor->count > 0 || unread <= now)
		return true;
	timers->has_fired = true;
	timers->fired = now;
	return false;
}

/*
 * Open a cursor on the entries whose timers are due, earliest first.  Those are then no longer
 * set, and the entries will be saved again.  The cursor may give no entry and yet not have ended.
 */
void
timers_open(StateCursor *cursor, State *state, TimestampTz now)
{
	cursor->state = state;
	cursor->advance = advance;
	cursor->has_moved = false;
	cursor->through = Min(now, TIME_MAX - 1);
}
