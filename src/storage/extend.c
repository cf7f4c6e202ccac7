/*
 * extend.c
 *	  Growing a table by many pages at once.
 *
 * To add a single page PostgreSQL takes a lock and writes a page of zeros, which costs
 * more than filling it.  So a table that we have nearly filled gets a run of pages, whose space
 * the file system merely reserves.  They go in the free space map, where any writer
 * finds them.  As with PostgreSQL's own extension, none of this needs WAL.
 *
 * PostgreSQL 15 has no call that adds a run, so there tables grow page by page.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "storage/extend.h"

#if PG_VERSION_NUM >= 160000

/*
 * A table grows by 1/GROWTH_DIVISOR of its size, within limits.  Even with the rest of the
 * previous run, the empty pages stay below the sixteenth at which VACUUM would lock the table to
 * truncate it.
 */
#define GROWTH_DIVISOR 32
#define MIN_PAGES 16
#define MAX_PAGES 256

/* Add pages through the buffer manager.  extend_ahead() holds the extension lock. */
static void
add_free_pages(Relation table, uint32 wanted)
{
	Buffer buffers[MAX_PAGES];
	uint32 count;
	BlockNumber first;

	Assert(wanted <= MAX_PAGES);
	first = ExtendBufferedRelBy(BMR_REL(table), MAIN_FORKNUM, NULL, EB_SKIP_EXTENSION_LOCK, wanted,
								buffers, &count);
	for (uint32 i = 0; i < count; i++)
	{
		ReleaseBuffer(buffers[i]);
		RecordPageWithFreeSpace(table, first + i, MaxHeapTupleSize);
	}
	FreeSpaceMapVacuumRange(table, first, first + count);
}

/*
 * After a crash or a promotion the map may have pages that the file lacks.  Before 16.3,
 * an insertion that is offered one fails.
 */
static bool
server_checks_map(void)
{
	static int version;

	if (version == 0)
		version = pg_strtoint32(GetConfigOption("server_version_num", false, false));
	return version >= 160003;
}

/*
 * A row has been inserted in a page: add more if few follow.  Acting before they run
 * out keeps other writers from waiting.  A table whose rows come and go does not keep
 * growing, since after a VACUUM the map offers the lowest pages first.
 */
void
extend_ahead(Relation table, BlockNumber used)
{
	uint32 count = Min(used / GROWTH_DIVISOR, MAX_PAGES);
	uint64 enough = (uint64) used + count / 2;
	BlockNumber last_seen = RelationGetSmgr(table)->smgr_cached_nblocks[MAIN_FORKNUM];

	if (count < MIN_PAGES || table->rd_tableam != GetHeapamTableAmRoutine() ||
		(last_seen != InvalidBlockNumber && last_seen >= enough) || !server_checks_map() ||
		!ConditionalLockRelationForExtension(table, ExclusiveLock))
		return;
	if (RelationGetNumberOfBlocks(table) < enough)
		add_free_pages(table, count);
	UnlockRelationForExtension(table, ExclusiveLock);
}

#else

void
extend_ahead(Relation table, BlockNumber used)
{
}

#endif
