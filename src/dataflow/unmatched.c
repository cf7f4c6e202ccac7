/*
 * unmatched.c
 *	  The events that wait for a row that they have looked up in vain.
 *
 * Only their ordinals are kept, with hashes of their keys.  When a change to a table may have
 * brought an event's row, the event is read from the log again and given to its window as a
 * straggler.  So it is late if its window has closed meanwhile, and if it misses again it returns
 * here with the time that it has left.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "dataflow/lookup_input.h"
#include "state/timer.h"

/* An entry has those events of one transaction whose ordinals have the same quotient by this. */
#define ENTRY_EVENTS 1024

/* A transaction that adds more rows to a table wakes every event. */
#define MOST_WAKING_ROWS 65536

/* A hash that stands for any key */
#define ANY_KEY 0

typedef struct Waiter
{
	uint32 remainder;
	uint32 hashes[MAX_WAKE_KEYS];
} Waiter;

/* An entry's timer has the time at which its events began to wait. */
typedef struct Waiters
{
	uint64 signature; /* of the MissPlan that the hashes are from */
	int count;
	int capacity;
	Waiter *items;
} Waiters;

/* Which events a transaction's changes to one table wake */
typedef struct Waking
{
	Overlay *overlay;
	int key; /* among the WakeKeys; or -1 if they wake all */
	int column;
	FmgrInfo function;
	Oid collation;
	int count;
	uint32 *hashes;
	MemoryContext garbage;
} Waking;

static void
release_waiters(void *owner, void *payload)
{
	if (((Waiters *) payload)->items != NULL)
		pfree(((Waiters *) payload)->items);
}

static void
encode_waiters(void *owner, void *payload, StringInfo out)
{
	const Waiters *waiters = payload;

	bytes_put_uint(out, waiters->signature);
	bytes_put_uint(out, waiters->count);
	for (int i = 0; i < waiters->count; i++)
	{
		bytes_put_uint(out, waiters->items[i].remainder);
		for (int key = 0; key < MAX_WAKE_KEYS; key++)
			bytes_put_uint(out, waiters->items[i].hashes[key]);
	}
}

static void
decode_waiters(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Waiters *waiters = payload;
	uint64 count;

	waiters->signature = bytes_get_uint(in);
	if ((count = bytes_get_uint(in)) > ENTRY_EVENTS)
		bytes_corrupt();
	waiters->count = waiters->capacity = (int) count;
	waiters->items = MemoryContextAlloc(table->context, count * sizeof(Waiter));
	for (int i = 0; i < waiters->count; i++)
	{
		waiters->items[i].remainder = (uint32) bytes_get_uint(in);
		for (int key = 0; key < MAX_WAKE_KEYS; key++)
			waiters->items[i].hashes[key] = (uint32) bytes_get_uint(in);
	}
}

static const PayloadMethods waiters_methods = {release_waiters, encode_waiters, decode_waiters};

void
unmatched_create(LookupInput *self)
{
	TupleDesc keys = CreateTemplateTupleDesc(2);

	TupleDescInitEntry(keys, 1, "arrival", INT8OID, -1, 0);
	TupleDescInitEntry(keys, 2, "quotient", INT8OID, -1, 0);
	self->unmatched =
		state_create(keys, MATCH_IDENTICAL, sizeof(Waiters), &waiters_methods, NULL, false);
	timers_create(self->unmatched);
	operator_keep_aside(&self->base, self->unmatched);
}

static TimestampTz
waiting_since(const LookupInput *self, TimestampTz arrival)
{
	return Max(arrival, self->base.dataflow->filled_at);
}

/* A deferred window has closed by the time that its events are looked up. */
static int64
patience(const LookupInput *self)
{
	return self->window->plan->deferred ? 0 : viewdef_lookup_wait(self->base.dataflow->plan->view);
}

/* The entry for an event, or NULL if its time is up */
static StateEntry *
touch_entry(LookupInput *self, const Event *event)
{
	const Dataflow *dataflow = self->base.dataflow;
	TimestampTz arrival = patience(self) > 0 ? lookup_input_arrival(self, event) : TIME_MIN;
	TimestampTz since = waiting_since(self, arrival);
	StateEntry *entry;

	if (arrival == TIME_MIN || since + patience(self) <= dataflow->wall)
		return NULL;
	entry = state_touch_row(
		state_table(self->unmatched, NO_SECTION, true),
		(Datum[]){Int64GetDatum(arrival), Int64GetDatum(event->at.ordinal / ENTRY_EVENTS)},
		(bool[2]){false});
	timer_set(self->unmatched, entry, since);
	return entry;
}

/* A restore can change what hash functions give. */
static uint64
signature_of(LookupInput *self)
{
	const MissPlan *plan = lookup_input_misses(self);

	return plan != NULL ? plan->signature ^ self->base.dataflow->stamp : 0;
}

/*
 * A row of an event has missed.  An earlier lookup may have made several rows of the event.  Those
 * come one after another, and the event waits only if none of them has a result.
 */
void
unmatched_add(LookupInput *self, const Event *event, const uint32 *hashes)
{
	bool is_repeat = self->last_missed == event->at.ordinal;
	StateEntry *entry;
	Waiters *waiters;

	if (self->last_matched == event->at.ordinal)
		return;
	self->last_missed = event->at.ordinal;
	if ((entry = touch_entry(self, event)) == NULL)
	{
		self->base.dataflow->tally->unmatched += !is_repeat;
		return;
	}
	waiters = state_payload(self->unmatched, entry);
	if (is_repeat)
	{
		memset(waiters->items[waiters->count - 1].hashes, ANY_KEY, sizeof(waiters->items->hashes));
		return;
	}

	/* No replay would bring the event back. */
	self->base.dataflow->host.stores = true;
	if (waiters->count == waiters->capacity)
	{
		Size size = (waiters->capacity = Max(2 * waiters->count, 1)) * sizeof(Waiter);

		waiters->items =
			waiters->items != NULL
				? repalloc(waiters->items, size)
				: MemoryContextAlloc(state_table(self->unmatched, NO_SECTION, true)->context, size);
	}
	waiters->signature =
		waiters->count == 0 || waiters->signature == signature_of(self) ? signature_of(self) : 0;
	waiters->items[waiters->count].remainder = (uint32) (event->at.ordinal % ENTRY_EVENTS);
	memcpy(waiters->items[waiters->count++].hashes, hashes, sizeof(waiters->items->hashes));
}

/* A row of an event has had a result.  If the row before it missed, take that back. */
void
unmatched_note_result(LookupInput *self, const Event *event)
{
	StateEntry *entry;

	self->last_matched = event->at.ordinal;
	if (self->last_missed != event->at.ordinal)
		return;
	self->last_missed = -1;
	if ((entry = touch_entry(self, event)) == NULL)
		self->base.dataflow->tally->unmatched--;
	else if (--((Waiters *) state_payload(self->unmatched, entry))->count == 0)
		state_remove(state_table(self->unmatched, NO_SECTION, true), entry);
}

/* These two are OperatorMethods.wall_tick and wall_due. */
void
unmatched_give_up(Operator *base, TimestampTz now)
{
	LookupInput *self = (LookupInput *) base;
	StateCursor cursor;

	if (unmatched_due(base) > now)
		return;
	for (timers_open(&cursor, self->unmatched, now - patience(self)); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			base->dataflow->tally->unmatched +=
				((const Waiters *) state_payload(self->unmatched, cursor.entries[i]))->count;
			state_remove(cursor.table, cursor.entries[i]);
		}
}

TimestampTz
unmatched_due(Operator *base)
{
	const LookupInput *self = (const LookupInput *) base;

	return self->unmatched != NULL ? time_add(timers_next(self->unmatched), patience(self))
								   : TIME_MAX;
}

/* No waiting event arrived before this time.  It is TIME_MAX if there is none. */
TimestampTz
unmatched_oldest(const LookupInput *self)
{
	TimestampTz since = self->unmatched != NULL ? timers_next(self->unmatched) : TIME_MAX;

	return since > self->base.dataflow->filled_at ? since : TIME_MIN;
}

static void
note_change(void *arg, ByteReader row, int weight)
{
	Waking *waking = arg;
	MemoryContext caller = MemoryContextSwitchTo(waking->garbage);
	bool isnull = true;
	Datum value = 0;

	if (waking->key >= 0 && weight > 0)
		value = row_decode_column(&waking->overlay->codec, row, waking->column, &isnull);
	if (!isnull && waking->count == MOST_WAKING_ROWS)
		waking->key = -1;
	else if (!isnull)
		waking->hashes[waking->count++] =
			DatumGetUInt32(FunctionCall1Coll(&waking->function, waking->collation, value));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(waking->garbage);
}

static int
by_hash(const void *left, const void *right)
{
	return (*(const uint32 *) left > *(const uint32 *) right) -
		   (*(const uint32 *) left < *(const uint32 *) right);
}

static Waking *
read_waking(const MissPlan *plan, Overlay *overlay, const LogTransaction *transaction)
{
	Waking *waking = palloc0(sizeof(Waking));
	LogReader *log;

	waking->overlay = overlay;
	waking->key = plan != NULL ? plan->nkeys - 1 : -1;
	while (waking->key >= 0 && plan->keys[waking->key].table != overlay->table)
		waking->key--;
	if (waking->key < 0)
		return waking;
	while (waking->column < overlay->codec.ncolumns &&
		   overlay->attnums[waking->column] != plan->keys[waking->key].column)
		waking->column++;
	Assert(waking->column < overlay->codec.ncolumns);
	fmgr_info(plan->keys[waking->key].hash_function, &waking->function);
	waking->collation = plan->keys[waking->key].collation;
	waking->hashes = palloc(Min(transaction->events, MOST_WAKING_ROWS) * sizeof(uint32));
	waking->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	log = log_reader_begin(overlay->layout, GetActiveSnapshot());
	capture_read_changes(&(ChangeReader){overlay->layout, overlay->inherited, note_change, waking},
						 log, transaction);
	if (log_reader_lacked_columns(log))
		waking->key = -1;
	log_reader_end(log);
	qsort(waking->hashes, waking->count, sizeof(uint32), by_hash);
	return waking;
}

/* The Wakings of the current transaction */
static List *
read_wakings(LookupInput *self, List *log_inputs)
{
	const Past *past = lookup_input_step(self)->past;
	List *wakings = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, log_inputs)
		foreach(cell, past != NULL && log_input_has_events(lfirst(table)) ? past->overlays : NIL)
		{
			const LogInput *log_input = lfirst(table);
			Waking *waking;

			if (((const Overlay *) lfirst(cell))->layout->id != log_input->layout->id)
				continue;
			waking = read_waking(lookup_input_misses(self), lfirst(cell), log_input->current);
			if (waking->key < 0 || waking->count > 0)
				wakings = lappend(wakings, waking);
		}
	return wakings;
}

static bool
is_woken(const Waiter *waiter, List *wakings)
{
	ListCell *cell;

	foreach(cell, wakings)
	{
		const Waking *waking = lfirst(cell);

		if (waking->key < 0 || waiter->hashes[waking->key] == ANY_KEY ||
			bsearch(&waiter->hashes[waking->key], waking->hashes, waking->count, sizeof(uint32),
					by_hash) != NULL)
			return true;
	}
	return false;
}

static void
wake_entry(LookupInput *self, StateTable *table, StateEntry *entry, List *wakings, uint64 signature)
{
	const Datum *keys = state_keys(self->unmatched, entry);
	Waiters *waiters = state_payload(self->unmatched, entry);
	int kept = 0;

	for (int i = 0; i < waiters->count; i++)
	{
		if (waiters->signature == signature && !is_woken(&waiters->items[i], wakings))
		{
			waiters->items[kept++] = waiters->items[i];
			continue;
		}
		if (self->woken == NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

			self->woken = sorter_begin();
			MemoryContextSwitchTo(caller);
		}
		sorter_put(self->woken, (SortItem){DatumGetInt64(keys[0]),
										   .minor = DatumGetInt64(keys[1]) * ENTRY_EVENTS +
													waiters->items[i].remainder});
	}
	if (kept == waiters->count)
		return;
	state_touch_entry(table, entry);
	if ((waiters->count = kept) == 0)
		state_remove(table, entry);
}

static void
wake_events(LookupInput *self, List *wakings)
{
	uint64 signature = signature_of(self);
	StateCursor cursor;

	self->base.user.busy++;
	for (state_open_scan(&cursor, self->unmatched, NO_SECTION, NO_SECTION);
		 operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			wake_entry(self, cursor.table, cursor.entries[i], wakings, signature);
	self->base.user.busy--;
}

/*
 * Take out the events whose rows the current transaction of some tables may have brought.  If there
 * are any, return true; unmatched_retry() must then follow.
 */
bool
unmatched_wake(const Dataflow *dataflow, List *log_inputs)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, dataflow->lookups)
	{
		LookupInput *self = lfirst(cell);
		MemoryContext context;
		MemoryContext caller;
		List *wakings;

		if (unmatched_oldest(self) == TIME_MAX)
			continue;
		context =
			AllocSetContextCreate(CurrentMemoryContext, "stream wake", ALLOCSET_DEFAULT_SIZES);
		caller = MemoryContextSwitchTo(context);
		if ((wakings = read_wakings(self, log_inputs)) != NIL)
			wake_events(self, wakings);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
		found |= self->woken != NULL;
	}
	return found;
}

static void
push_again(Window *window, Event *events, int count)
{
	if (window->methods == NULL)
		window_push(window, events, count, 1);
	else if (count > 0)
		window->methods->straggle(window, events, count);
}

/*
 * Push the woken events of one transaction, of which *next is the first.  Returns whether another
 * transaction's follow.  An event that is no longer in the log has been deleted.
 */
static bool
retry_transaction(LookupInput *self, LogReader *log, SortItem *next)
{
	TimestampTz arrival = next->major;
	LogTransaction transaction;
	bool more = true;
	bool is_logged = cut_first_after(self->window->plan->stream->id, GetActiveSnapshot(),
									 arrival - 1, &transaction) &&
					 transaction.arrival == arrival;

	if (is_logged)
		log_reader_seek(log, &transaction, TIME_MIN, TIME_MAX);
	while (is_logged && more && next->major == arrival)
	{
		Event *events;
		int count = self->window->methods == NULL ? log_reader_gather(log, &events)
												  : log_reader_next(log, &events);
		int kept = 0;

		if (count == 0)
			break;
		for (int i = 0; i < count; i++)
			for (; more && next->major == arrival && next->minor <= events[i].at.ordinal;
				 more = sorter_next(self->woken, next))
				if (next->minor == events[i].at.ordinal)
					events[kept++] = events[i];
		push_again(self->window, events, kept);
	}
	while (more && next->major == arrival)
		more = sorter_next(self->woken, next);
	return more;
}

/*
 * A view that DELETE could not refresh reads an edition that still has the deleted events.  Those
 * that are waiting have had no effect yet, and must not get one after their owner has cleaned up.
 */
static const StreamDef *
without_deleted(const StreamDef *stream)
{
	return streamdef_in_edition(stream, (Edition){0, stream->edition.first_event});
}

/* Give the woken events to their windows again, in the order of their arrival. */
void
unmatched_retry(const Dataflow *dataflow)
{
	ListCell *cell;

	Assert(dataflow->retrying);
	foreach(cell, dataflow->lookups)
		((LookupInput *) lfirst(cell))->last_matched = ((LookupInput *) lfirst(cell))->last_missed =
			-1;
	foreach(cell, dataflow->lookups)
	{
		LookupInput *self = lfirst(cell);
		LogReader *log;
		SortItem next;

		if (self->woken == NULL)
			continue;
		log = log_reader_begin(without_deleted(self->window->plan->stream), GetActiveSnapshot());
		for (bool more = sorter_next(self->woken, &next); more;)
			more = retry_transaction(self, log, &next);
		log_reader_end(log);
		sorter_end(self->woken);
		self->woken = NULL;
	}
}
