/*
 * cache.c
 *	  Keeping all of a worker's States within stream.state_memory.
 *
 * The unit of eviction is a whole table.  Its memory context says exactly what it takes, and
 * freeing that leaves no fragments.  Its changes make one long sorted run.  The price is that
 * its hot entries are fetched again, once for each time that the cache fills.
 *
 * A table with changes can be evicted only while its view is entered, since encoding may run
 * the owner's code, and only while its operator holds no pointer into it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "settings.h"
#include "state/cache.h"
#include "state/table.h"

/* The stores are taken to need at least this, so the least setting caches no entry at all. */
#define LEAST_STORE_MEMORY (64 * 1024)

/* So much of what the hosts themselves take does not count against the setting. */
#define FREE_FIXED_MEMORY (32 * 1024 * 1024)

static dlist_head tables = DLIST_STATIC_INIT(tables); /* all that are not idle */
static dlist_head in_use = DLIST_STATIC_INIT(in_use);
static List *doomed;

static Size used;	 /* by the tables, as last counted */
static Size unsaved; /* by those with changes */
static Size kept;	 /* by the views that store nothing */
static Size overrun; /* what the last eviction could not get below; 0 if it met its aim */
static Size fixed;	 /* by the hosts, apart from their tables */
static uint64 growth;
static uint64 turn = 1; /* the hosts that have been entered have this number */

/* What the tables may take.  The rest of the setting is for how far they overshoot. */
static Size
budget(void)
{
	Size whole = (Size) setting_state_memory * 1024;
	Size reserved = whole / 8 + Max(store_memory(), LEAST_STORE_MEMORY) +
					Max(fixed, FREE_FIXED_MEMORY) - FREE_FIXED_MEMORY;

	return whole > reserved ? whole - reserved : 0;
}

static void
forget_host(void *host)
{
	cache_keep_unsaved(host, 0);
	cache_set_fixed(host, 0);
}

/* Set up a host that is all zeros, and lasts as the current memory context does. */
void
cache_add_host(StateHost *host)
{
	host->on_delete = (MemoryContextCallback){forget_host, host};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &host->on_delete);
}

/* Until cache_leave(), the code of the host's owner may run, and so its entries may be saved. */
void
cache_enter(StateHost *host)
{
	host->entered = turn;
}

/* Leave all hosts, including any that an error has left entered. */
void
cache_leave(void)
{
	turn++;
}

bool
cache_is_entered(const StateHost *host)
{
	return host->entered == turn;
}

void
cache_add(StateTable *table)
{
	dlist_push_tail(&tables, &table->in_cache);
}

void
cache_note_use(StateTable *table)
{
	dlist_push_tail(&in_use, &table->in_use);
	table->is_in_use = true;
}

static inline void
set_count(StateTable *table, Size bytes)
{
	if (bytes > table->counted)
	{
		growth += bytes - table->counted;
		table->state->user->growth += bytes - table->counted;
	}
	used += bytes - table->counted;
	table->counted = bytes;
	unsaved -= table->counted_unsaved;
	unsaved += table->counted_unsaved = table->is_unsaved ? bytes : 0;
}

void
cache_count(StateTable *table)
{
	set_count(table, table->context->mem_allocated + sizeof(StateTable));
}

void
cache_remove(StateTable *table)
{
	set_count(table, 0);
	table->state->user->generation++;
	dlist_delete(&table->in_cache);
	if (table->is_in_use)
		dlist_delete(&table->in_use);
	if (table->doomed)
		doomed = list_delete_ptr(doomed, table);
	if (used < overrun)
		overrun = used;
}

static inline bool
is_held(const StateTable *table)
{
	return table->state->user->busy > 0 || table->pins > 0;
}

/* A table whose operator is busy stays in use, since it can grow without being looked in. */
static void
count_tables(void)
{
	dlist_mutable_iter each;

	dlist_foreach_modify(each, &in_use)
	{
		StateTable *table = dlist_container(StateTable, in_use, each.cur);

		cache_count(table);
		table->last_use = growth;
		if (is_held(table))
			continue;
		dlist_delete(&table->in_use);
		table->is_in_use = false;
	}
}

/* The sum of all that the tables have ever grown by */
uint64
cache_growth(void)
{
	count_tables();
	return growth;
}

bool
cache_has_room(Size bytes)
{
	count_tables();
	return used + bytes <= budget();
}

bool
cache_may_pin(const StateTable *table)
{
	return table->state->host == NULL || table->context->mem_allocated <= budget() / 2;
}

static bool
may_evict(const StateTable *table)
{
	return cache_is_entered(table->state->host) ||
		   (!table->is_unsaved && table->changed.count == 0);
}

/* Large tables go before small ones, and those that have long been unused before both. */
static double
urgency(const StateTable *table)
{
	return (double) table->counted * (double) (growth - table->last_use + used / 16);
}

static int
most_urgent_first(const ListCell *left, const ListCell *right)
{
	double a = urgency(lfirst(left));
	double b = urgency(lfirst(right));

	return (a < b) - (a > b);
}

static void
evict(StateTable *table)
{
	State *state = table->state;

	table_evict(table);
	table_sweep(state);
}

/*
 * Evict until a quarter of the budget is free.  If the best victim's operator is busy, leave it
 * to be evicted when that makes room, which is soon.  Evicting the small tables above it
 * instead would have them fetch their entries again for every batch.
 */
static void
evict_some(Size limit)
{
	Size promised = 0;
	List *victims = NIL;
	dlist_iter each;
	ListCell *cell;

	dlist_foreach(each, &tables)
		if (may_evict(dlist_container(StateTable, in_cache, each.cur)))
			victims = lappend(victims, dlist_container(StateTable, in_cache, each.cur));
	list_sort(victims, most_urgent_first);
	foreach(cell, victims)
	{
		StateTable *table = lfirst(cell);

		if (used - promised <= limit - limit / 4)
			break;
		if (!is_held(table))
			evict(table);
		else if (!table->doomed && table->pins == 0)
		{
			MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

			doomed = lappend(doomed, table);
			MemoryContextSwitchTo(caller);
			table->doomed = true;
			promised += table->counted;
		}
	}
	list_free(victims);
	overrun = used > budget() ? used : 0;
}

/* Evict tables if they take too much.  Those of a busy operator stay. */
void
cache_make_room(void)
{
	Size limit;

	count_tables();
	for (int i = list_length(doomed) - 1; i >= 0; i--)
		if (!is_held(list_nth(doomed, i)) && may_evict(list_nth(doomed, i)))
			evict(list_nth(doomed, i));
	if (used > (limit = budget()) && used > overrun + limit / 8)
		evict_some(limit);
}

/* Evict now what so much growth would evict anyway. */
void
cache_make_room_for(Size bytes)
{
	Size limit = budget();

	if (!cache_has_room(bytes))
		evict_some(limit - Min(bytes, limit / 2));
}

/*
 * A view's turn is ending, and other views' follow, which cannot evict what it has changed.
 * Do that now, if they would be left too little.
 */
void
cache_yield(List *states)
{
	Size limit = budget();
	ListCell *state;
	ListCell *cell;

	count_tables();
	if (unsaved <= limit - limit / 4)
		return;
	foreach(state, states)
	{
		foreach(cell, ((State *) lfirst(state))->tables)
			if (((StateTable *) lfirst(cell))->is_unsaved)
				table_evict(lfirst(cell));
		table_sweep(lfirst(state));
	}
}

/*
 * May a view that stores nothing keep so many bytes between its steps, when they cannot be
 * evicted?  Ask again with 0 when it stops doing so.
 */
bool
cache_keep_unsaved(StateHost *host, Size bytes)
{
	bool may = kept - host->kept + bytes <= budget() / 4;

	kept -= host->kept;
	kept += host->kept = may ? bytes : 0;
	return may;
}

/* Say how much a host takes that no eviction frees: its plan, its batches and so on. */
void
cache_set_fixed(StateHost *host, Size bytes)
{
	fixed += bytes - host->fixed;
	host->fixed = bytes;
}

/* Do the hosts leave so little room for their tables that some must be unloaded? */
bool
cache_is_crowded(void)
{
	return fixed > FREE_FIXED_MEMORY + (Size) setting_state_memory * 1024 / 8 * 5;
}
