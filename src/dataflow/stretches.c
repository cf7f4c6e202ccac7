/*
 * stretches.c
 *	  The stretches of event time in which an operator has events, and those that it has freed.
 *
 * Without a grace, state that is made of events' own rows goes once it is closed and no event has
 * touched it for a while, by arrival time.  An event is late only if it needs state that has gone,
 * so we must tell a freed stretch from one that never had events.  A stretch is known by its end,
 * which is the section of its rows.
 *
 * The driver has every sweep done that is due before it takes a transaction.  A stretch that may be
 * freed stays so, since a late event touches nothing.  So which events are late does not depend on
 * when the sweeps are.
 *
 * A sweep drops the sections in the operators above.  An owner that keeps its rows by key drops
 * those when it next visits the key, and until then does not read them.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "dataflow/stretches.h"
#include "state/rows.h"
#include "state/timer.h"

/*
 * A stretch counts as closed once the clock is so far past it, so that it has its first stragglers.
 */
#define CLOSING_TIME USECS_PER_MINUTE

/* The payload of the one entry */
typedef struct Ledger
{
	RowList kept;  /* by their ends; the note is keep_until(), and the column the time before */
	RowList freed; /* by their first moments; the note is the last.  Neighbours are merged. */

	TimestampTz due;		/* no stretch is untouched for long enough before this, */
	TimestampTz first_idle; /* but for open ones, of which this is the first; or TIME_MAX */
	TimestampTz last_freed; /* the end of the last freed stretch, or TIME_MIN */
	TimestampTz swept;		/* the arrival time at which any was last freed */
} Ledger;

struct Stretches
{
	Operator *owner;
	List *sources; /* the operators whose rows have these sections */
	int64 keep;
	State *state;
	HeldShape *kept_shape;
	HeldShape *freed_shape;

	bool has_summary;
	Ledger summary; /* without the lists, so that most questions need no entry */
	TimestampTz touched;
	TimestampTz touched_until;
};

static const Ledger empty_ledger = {
	.due = TIME_MAX, .first_idle = TIME_MAX, .last_freed = TIME_MIN, .swept = TIME_MIN};

static StateTable *
table_of(const Stretches *self)
{
	return state_table(self->state, NO_SECTION, true);
}

static const Ledger *
read_ledger(const Stretches *self)
{
	const StateEntry *entry = state_find(table_of(self), NULL, NULL);

	return entry != NULL ? state_payload(self->state, entry) : &empty_ledger;
}

/* The caller sets self->summary when it has done. */
static Ledger *
touch_ledger(const Stretches *self)
{
	bool is_new = read_ledger(self) == &empty_ledger;
	Ledger *ledger = state_payload(self->state, state_touch_row(table_of(self), NULL, NULL));

	if (is_new)
		*ledger = empty_ledger;
	return ledger;
}

static const Ledger *
summary_of(Stretches *self)
{
	if (unlikely(!self->has_summary))
		self->summary = *read_ledger(self);
	self->has_summary = true;
	return &self->summary;
}

/* Has any stretch that ends within two times been freed?  Both are the ends of stretches. */
bool
stretches_has_freed(Stretches *self, TimestampTz from, TimestampTz through)
{
	const RowList *freed;
	int64 index;

	if (from > summary_of(self)->last_freed)
		return false;
	freed = &read_ledger(self)->freed;
	index = rows_search(freed, through + 1);
	return index > 0 && rows_at(freed, index - 1)->note >= from;
}

bool
stretches_has_kept(Stretches *self, TimestampTz from, TimestampTz through)
{
	const RowList *kept = &read_ledger(self)->kept;
	int64 index = rows_search(kept, from);

	return index < rows_count(kept) && rows_at(kept, index)->time <= through;
}

TimestampTz
stretches_last_freed(Stretches *self)
{
	return summary_of(self)->last_freed;
}

/*
 * An event has come in the stretch after one time, through another.  False if that has been freed.
 */
bool
stretches_touch(Stretches *self, TimestampTz after, TimestampTz section)
{
	TimestampTz until;
	const RowList *kept;
	Ledger *ledger;
	int64 index;
	bool found;

	if (section == self->touched && self->owner->dataflow->wall + self->keep < self->touched_until)
		return true;
	if (stretches_has_freed(self, section, section))
		return false;
	self->touched = section;
	self->touched_until = until = keep_until(self->owner->dataflow->wall, self->keep);
	kept = &read_ledger(self)->kept;
	index = rows_search(kept, section);
	found = index < rows_count(kept) && rows_at(kept, index)->time == section;
	if (found && rows_at(kept, index)->note >= until)
		return true;

	ledger = touch_ledger(self);
	if (!found)
		rows_insert(&ledger->kept, index,
					held_create(self->kept_shape, (Datum[]){Int64GetDatum(after)}, (bool[]){false},
								section, table_of(self)->context),
					self->kept_shape, table_of(self));
	rows_touch(&ledger->kept, index)->note = until;
	ledger->due = Min(ledger->due, until);
	self->summary = *ledger;
	return true;
}

static TimestampTz
closed_through(const Stretches *self)
{
	return time_add(self->owner->dataflow->clock, -CLOSING_TIME);
}

static TimestampTz
sweep_due(Stretches *self)
{
	const Ledger *ledger = summary_of(self);

	return ledger->first_idle <= closed_through(self) ? TIME_MIN : ledger->due;
}

/*
 * For the owner's wall_due.  "keys" is its State with timers for the visits, or NULL.  Those are
 * worth a step of their own only for a while after something has been freed.
 */
TimestampTz
stretches_due(Stretches *self, State *keys)
{
	TimestampTz sweep = sweep_due(self);
	TimestampTz visit =
		keys != NULL && summary_of(self)->swept != TIME_MIN ? timers_next(keys) : TIME_MAX;

	return visit <= time_add(summary_of(self)->swept, self->keep / 2) ? Min(sweep, visit) : sweep;
}

/* When to visit a key that has just got its first row */
TimestampTz
stretches_first_visit(const Stretches *self)
{
	return keep_until(self->owner->dataflow->wall, self->keep);
}

/* And when to visit again one that still has rows */
TimestampTz
stretches_next_visit(const Stretches *self, TimestampTz now)
{
	return keep_until(now - self->keep + self->keep / 4, self->keep);
}

static void
note_freed(const Stretches *self, Ledger *ledger, TimestampTz first, TimestampTz last)
{
	RowList *freed = &ledger->freed;
	int64 index = rows_search(freed, first);

	ledger->last_freed = Max(ledger->last_freed, last);
	if (index < rows_count(freed) && rows_at(freed, index)->time == last + 1)
	{
		last = rows_at(freed, index)->note;
		pfree(rows_take(freed, index));
	}
	if (index == 0 || rows_at(freed, index - 1)->note != first - 1)
		rows_insert(freed, index++,
					held_create(self->freed_shape, NULL, NULL, first, table_of(self)->context),
					self->freed_shape, table_of(self));
	rows_touch(freed, index - 1)->note = last;
}

/* From the owner's wall_tick, while it holds no entry: free the stretches whose time has come. */
void
stretches_sweep(Stretches *self, TimestampTz now)
{
	MemoryContext caller;
	List *sections = NIL;
	Ledger *ledger;
	ListCell *section;
	ListCell *source;

	if (sweep_due(self) > now)
		return;
	caller = MemoryContextSwitchTo(self->owner->context);
	ledger = touch_ledger(self);
	ledger->due = ledger->first_idle = TIME_MAX;
	for (int64 i = 0; i < rows_count(&ledger->kept); i++)
	{
		Held *stretch = rows_at(&ledger->kept, i);

		if (stretch->note > now)
			ledger->due = Min(ledger->due, stretch->note);
		else if (stretch->time > closed_through(self))
			ledger->first_idle = Min(ledger->first_idle, stretch->time);
		else
		{
			note_freed(self, ledger, DatumGetInt64(stretch->values[0]) + 1, stretch->time);
			sections = lappend(sections, DatumGetPointer(TimestampTzGetDatum(stretch->time)));
			pfree(rows_take(&ledger->kept, i--));
			ledger->swept = now;
		}
	}
	self->summary = *ledger;
	self->touched = TIME_MIN;
	MemoryContextSwitchTo(caller);

	if (sections != NIL && self->owner->node->sectioned)
		dataflow_write_out(self->owner);
	foreach(section, self->owner->node->sectioned ? sections : NIL)
		foreach(source, self->sources)
			operator_drop_section(lfirst(source),
								  DatumGetTimestampTz(PointerGetDatum(lfirst(section))));
	list_free(sections);
}

static void
encode_ledger(void *owner, void *payload, StringInfo out)
{
	const Stretches *self = owner;
	Ledger *ledger = payload;

	rows_encode(&ledger->kept, self->kept_shape, out);
	rows_encode(&ledger->freed, self->freed_shape, out);
	bytes_put_int(out, ledger->due);
	bytes_put_int(out, ledger->first_idle);
	bytes_put_int(out, ledger->last_freed);
	bytes_put_int(out, ledger->swept);
	rows_unload_before(&ledger->kept, rows_count(&ledger->kept) - 1);
	rows_unload_before(&ledger->freed, rows_count(&ledger->freed) - 1);
}

static void
decode_ledger(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Stretches *self = owner;
	Ledger *ledger = payload;

	rows_decode(&ledger->kept, self->kept_shape, in, table);
	rows_decode(&ledger->freed, self->freed_shape, in, table);
	ledger->due = bytes_get_int(in);
	ledger->first_idle = bytes_get_int(in);
	ledger->last_freed = bytes_get_int(in);
	ledger->swept = bytes_get_int(in);
}

/* From an operator's constructor.  "keep" is how long a stretch stays after it was last touched. */
Stretches *
stretches_create(Operator *owner, int64 keep)
{
	static const PayloadMethods methods = {.encode = encode_ledger, .decode = decode_ledger};
	Stretches *self = palloc0(sizeof(Stretches));

	self->owner = owner;
	self->sources = list_make1(owner);
	self->keep = keep;
	self->touched = TIME_MIN;
	self->kept_shape = held_shape(state_bigint_key());
	self->freed_shape = held_shape(CreateTemplateTupleDesc(0));
	self->state = state_create(CreateTemplateTupleDesc(0), MATCH_IDENTICAL, sizeof(Ledger),
							   &methods, self, false);
	operator_keep_aside(owner, self->state);
	return self;
}

/* The sections of another operator meet the owner's, so they must be freed together. */
void
stretches_share(Stretches *self, Operator *other)
{
	MemoryContext caller = MemoryContextSwitchTo(self->owner->context);

	self->sources = lappend(self->sources, other);
	MemoryContextSwitchTo(caller);
}
