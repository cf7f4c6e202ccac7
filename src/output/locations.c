/*
 * locations.c
 *	  Where a table's rows are, by a hash of their contents.
 *
 * Rows that are alike can stand in for each other, so a hash has a stack of
 * locations.  There is nearly always just one, and that takes 16 bytes.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "output/locations.h"
#include "state/state.h"

typedef struct Slot
{
	uint64 hash;
	ItemPointerData location;
	bool has_more; /* are there further locations in the overflow table? */
	char status;
} Slot;

typedef struct Overflow
{
	uint64 hash;
	ItemPointerData *stack;
	uint32 count;
	char status;
} Overflow;

#define SH_PREFIX places
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define SH_PREFIX overflows
#define SH_ELEMENT_TYPE Overflow
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Locations
{
	places_hash *places;
	overflows_hash *overflows;
};

/* Everything is allocated in the current memory context. */
Locations *
locations_create(int64 expected)
{
	Locations *locations = palloc(sizeof(Locations));

	locations->places = places_create(CurrentMemoryContext, (uint32) Max(expected, 4), NULL);
	locations->overflows = overflows_create(CurrentMemoryContext, 4, NULL);
	return locations;
}

int64
locations_count(const Locations *locations)
{
	return locations->places->members;
}

void
locations_prefetch(const Locations *locations, uint64 hash)
{
	state_prefetch(&locations->places->data[hash & locations->places->sizemask]);
}

void
locations_put(Locations *locations, uint64 hash, ItemPointerData location)
{
	bool found;
	Slot *place = places_insert(locations->places, hash, &found);
	Overflow *more;

	if (!found)
	{
		place->location = location;
		place->has_more = false;
		return;
	}

	place->has_more = true;
	more = overflows_insert(locations->overflows, hash, &found);
	if (!found)
	{
		more->count = 0;
		more->stack = MemoryContextAlloc(locations->overflows->ctx, sizeof(ItemPointerData));
	}
	else if ((more->count & (more->count - 1)) == 0)
		more->stack = repalloc_huge(more->stack, 2 * (Size) more->count * sizeof(ItemPointerData));
	more->stack[more->count++] = location;
}

/* Remove and return one of the hash's locations, if it has any. */
bool
locations_take(Locations *locations, uint64 hash, ItemPointer location)
{
	Slot *place = places_lookup(locations->places, hash);
	Overflow *more;

	if (place == NULL)
		return false;
	if (!place->has_more)
	{
		*location = place->location;
		places_delete_item(locations->places, place);
		return true;
	}

	more = overflows_lookup(locations->overflows, hash);
	*location = more->stack[--more->count];
	if (more->count == 0)
	{
		pfree(more->stack);
		overflows_delete_item(locations->overflows, more);
		place->has_more = false;
	}
	return true;
}
