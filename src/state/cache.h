/*
 * cache.h
 *	  Keeping all of a worker's States within stream.state_memory.
 */
#ifndef STREAM_CACHE_H
#define STREAM_CACHE_H

#include "nodes/memnodes.h"

#include "state/state.h"

/* About how much may be brought into memory between two chances to make room */
#define CACHE_STRIDE (2 * 1024 * 1024)

extern void cache_add_host(StateHost *host);
extern void cache_enter(StateHost *host);
extern void cache_leave(void);
extern bool cache_is_entered(const StateHost *host);
extern void cache_make_room(void);
extern void cache_make_room_for(Size bytes);
extern uint64 cache_growth(void);
extern bool cache_has_room(Size bytes);
extern void cache_yield(List *states);
extern void cache_set_fixed(StateHost *host, Size bytes);
extern bool cache_is_crowded(void);
extern bool cache_keep_unsaved(StateHost *host, Size bytes);

/* Has a table grown by a stride since room was last made? */
static inline bool
cache_is_due(const StateTable *table)
{
	return table->context != NULL && table->context->mem_allocated > table->counted + CACHE_STRIDE;
}

#endif
