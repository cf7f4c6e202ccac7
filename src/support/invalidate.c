/*
 * invalidate.c
 *	  Telling the library's caches that a relation has changed.
 *
 * A backend has ten slots for relcache callbacks, which PostgreSQL and all
 * extensions share, and it exits when an eleventh is asked for.  So the whole
 * library takes one, and nothing else calls CacheRegisterRelcacheCallback().
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "support/invalidate.h"

static List *listeners;

static void
call_listeners(Datum arg, Oid relid)
{
	ListCell *cell;

	foreach(cell, listeners)
		((RelationListener) lfirst(cell))(relid);
}

void
invalidate_init(void)
{
	CacheRegisterRelcacheCallback(call_listeners, (Datum) 0);
}

/* The listener is called for the rest of the process's life. */
void
invalidate_listen(RelationListener listener)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	listeners = list_append_unique_ptr(listeners, (void *) listener);
	MemoryContextSwitchTo(caller);
}
