/*
 * recent.c
 *	  The last few transactions in the order, which wait in the head for rows of their own.
 *
 * A row of stream_catalog.cut, with its index entry, takes some 240 bytes of WAL.  Every cut amends
 * the head anyway, and there a transaction takes about eight.  So the entries of small cuts gather
 * in the head, and are filed together.  See README.md.
 */
#include "postgres.h"

#include "codec/guess.h"
#include "log/recent.h"

/* The stored format of an entry, given the one before it.  The commit order has had its use. */
static void
code_entry(Guesser *self, const LogEntry *previous, LogEntry *entry)
{
	const LogTransaction *last = &previous->transaction;
	LogTransaction *now = &entry->transaction;
	int64 sorted = now->sorted;
	uint64 later;

	guess_number(self, previous->source, 0, &entry->source);
	guess_number(self, last->era, 0, &now->era);
	guess_number(self, last->xid, 0, &now->xid);
	guess_number(self, last->arrival, 0, &now->arrival);
	guess_number(self, last->arrival, 0, &now->previous_cut);
	later = guess_number(self, last->max_time, 0, &now->max_time);
	guess_number(self, last->min_time, later, &now->min_time);
	guess_number(self, last->time.clock, later, &now->time.clock);
	guess_number(self, last->time.firm, 0, &now->time.firm);
	guess_number(self, last->events, 0, &now->events);
	guess_number(self, last->bytes, 0, &now->bytes);
	guess_number(self, 0, 0, &entry->shed);
	guess_number(self, true, 0, &sorted);
	now->sorted = sorted != 0;
	guess_end_group(self);
}

static const LogEntry before_first = {
	.transaction = {
		.min_time = TIME_MAX, .max_time = TIME_MIN, .time = {.clock = TIME_MIN, .firm = TIME_MIN}}};

/* Returns false, and leaves *recent alone, if there is no room for the entries. */
bool
recent_encode(Recent *recent, const LogEntry *entries, int64 count)
{
	StringInfoData out;
	Guesser guesser = {.out = &out};
	bool fits;

	initStringInfo(&out);
	for (int64 i = 0; i < count && out.len <= RECENT_SIZE; i++)
		code_entry(&guesser, i > 0 ? &entries[i - 1] : &before_first,
				   unconstify(LogEntry *, &entries[i]));
	if ((fits = out.len <= RECENT_SIZE))
		memcpy(recent->data, out.data, recent->size = out.len);
	pfree(out.data);
	return fits;
}

/* "entries" has room for CUT_MAX_TRANSACTIONS.  Returns how many there are. */
int
recent_decode(const Recent *recent, LogEntry *entries)
{
	Guesser guesser = {.in = {recent->data, recent->data + recent->size}};
	int count;

	StaticAssertStmt(RECENT_SIZE / 2 <= CUT_MAX_TRANSACTIONS, "an entry takes two bytes or more");
	for (count = 0; !bytes_done(&guesser.in); count++)
	{
		LogEntry entry = {.transaction.time = NO_STREAM_TIME};

		code_entry(&guesser, count > 0 ? &entries[count - 1] : &before_first, &entry);
		entries[count] = entry;
	}
	return count;
}
