/*
 * extend.c
 *	  Growing a table by many pages at once.
 *
 * To add a single page PostgreSQL takes a lock and writes a page of zeros, which costs more than
 * filling it, and other writers sleep meanwhile.  So a table that we have nearly filled gets a run
 * of pages.  They go in the free space map, where any writer finds them.  As with PostgreSQL's own
 * extension, none of this needs WAL.
 *
 * From PostgreSQL 16 on, the file system merely reserves the run's space.  Before, the zeros still
 * have to be written, but nobody waits for that.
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

/*
 * A run is 1/GROWTH_DIVISOR of the table, within limits, and is added while two are still left.
 * So the empty pages stay below the sixteenth at which VACUUM would lock the table to truncate it.
 */
#define GROWTH_DIVISOR 64
#define MIN_PAGES 9 /* for fewer, PostgreSQL writes zeros in any case */
#define MAX_PAGES 128

/* Add up to so many pages through the buffer manager, and return how many. */
static uint32
add_pages(Relation table, uint32 count)
{
#if PG_VERSION_NUM >= 160000
	Buffer buffers[MAX_PAGES];

	ExtendBufferedRelBy(BMR_REL(table), MAIN_FORKNUM, NULL, EB_SKIP_EXTENSION_LOCK, count, buffers,
						&count);
	for (uint32 i = 0; i < count; i++)
		ReleaseBuffer(buffers[i]);
#else
	for (uint32 i = 0; i < count; i++)
		ReleaseBuffer(ReadBuffer(table, P_NEW));
#endif
	return count;
}

/* extend_ahead() holds the extension lock, and the table has "first" pages. */
static void
add_free_pages(Relation table, BlockNumber first, uint32 wanted)
{
	uint32 count;

	Assert(wanted <= MAX_PAGES);
	count = add_pages(table, wanted);
	for (uint32 i = 0; i < count; i++)
		RecordPageWithFreeSpace(table, first + i, MaxHeapTupleSize);
	FreeSpaceMapVacuumRange(table, first, first + count);
}

/*
 * After a crash or a promotion the map may have pages that the file lacks.  Before 15.7 and 16.3,
 * an insertion that is offered one fails.
 */
static bool
server_checks_map(void)
{
	static int version;

	if (version == 0)
		version = pg_strtoint32(GetConfigOption("server_version_num", false, false));
	return version >= (PG_VERSION_NUM >= 160000 ? 160003 : 150007);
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
	uint64 enough = (uint64) used + 2 * count;
	BlockNumber last_seen = RelationGetSmgr(table)->smgr_cached_nblocks[MAIN_FORKNUM];
	BlockNumber size;

	if (count < MIN_PAGES || table->rd_tableam != GetHeapamTableAmRoutine() ||
		(last_seen != InvalidBlockNumber && last_seen >= enough) || !server_checks_map() ||
		!ConditionalLockRelationForExtension(table, ExclusiveLock))
		return;
	if ((size = RelationGetNumberOfBlocks(table)) < enough)
		add_free_pages(table, size, count);
	UnlockRelationForExtension(table, ExclusiveLock);
}
