/*
 * pool.c
 *	  The shared-memory pages that hold synopses.
 *
 * The pool's lock guards the free list and the identity of each entry.  A
 * page's owner, description and contents change only under the lock of the
 * synopsis that is gaining or losing it; that lock is taken first.
 *
 * Only the worker that claimed an entry writes to it, so the worker itself
 * reads without a lock.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "settings.h"
#include "synopsis/pool.h"

#define LOCK_TRANCHE "stream synopses"
#define NUM_SYNOPSES 1024
#define NUM_SYNOPSIS_LOCKS 32

typedef struct PageInfo
{
	SharedSynopsis *owner;
	int next_free;
	int size; /* 0 if readers are to ignore it */
	Position first;
} PageInfo;

typedef struct Pool
{
	LWLock *lock;
	int npages;
	int first_free;
	char *data;
	SharedSynopsis synopses[NUM_SYNOPSES];
	PageInfo pages[FLEXIBLE_ARRAY_MEMBER];
} Pool;

static Pool *pool;

static int
count_pages(void)
{
	return setting_window_memory / (POOL_PAGE_SIZE / 1024);
}

static Size
header_size(void)
{
	return CACHELINEALIGN(offsetof(Pool, pages) + count_pages() * sizeof(PageInfo));
}

static Size
pool_size(void)
{
	return add_size(header_size(), mul_size(count_pages(), POOL_PAGE_SIZE));
}

void
pool_request_shmem(void)
{
	RequestAddinShmemSpace(pool_size());
	RequestNamedLWLockTranche(LOCK_TRANCHE, 1 + NUM_SYNOPSIS_LOCKS);
}

void
pool_attach_shmem(void)
{
	LWLockPadded *locks = GetNamedLWLockTranche(LOCK_TRANCHE);
	bool found;

	pool = ShmemInitStruct("stream synopses", pool_size(), &found);
	if (found)
		return;
	memset(pool, 0, header_size());
	pool->lock = &locks[NUM_SYNOPSIS_LOCKS].lock;
	pool->npages = count_pages();
	pool->first_free = pool->npages > 0 ? 0 : NO_PAGE;
	pool->data = (char *) pool + header_size();
	for (int i = 0; i < NUM_SYNOPSES; i++)
	{
		pool->synopses[i].lock = &locks[i % NUM_SYNOPSIS_LOCKS].lock;
		pool->synopses[i].complete_after = POSITION_MAX;
	}
	for (int i = 0; i < pool->npages; i++)
		pool->pages[i].next_free = i + 1 < pool->npages ? i + 1 : NO_PAGE;
}

static uint64
hash_layout(const StreamDef *stream)
{
	return hash_bytes_extended((const unsigned char *) stream->layout.data, stream->layout.len,
							   2 * (uint64) stream->edition.number + stream->by_arrival) ^
		   (uint64) stream->edition.first_event;
}

static void
release_all(int code, Datum arg)
{
	LWLockReleaseAll();
	for (int i = 0; i < NUM_SYNOPSES; i++)
		if (pool->synopses[i].database == MyDatabaseId && pool->synopses[i].worker == MyProcPid)
			pool_release(&pool->synopses[i]);
}

/* Returns NULL if every entry is taken. */
SharedSynopsis *
pool_claim(const StreamDef *stream)
{
	static bool release_registered = false;
	SharedSynopsis *claimed = NULL;

	if (!release_registered)
		before_shmem_exit(release_all, (Datum) 0);
	release_registered = true;

	LWLockAcquire(pool->lock, LW_EXCLUSIVE);
	for (int i = 0; i < NUM_SYNOPSES && claimed == NULL; i++)
		if (!OidIsValid(pool->synopses[i].database))
			claimed = &pool->synopses[i];
	if (claimed != NULL)
	{
		claimed->worker = MyProcPid;
		claimed->database = MyDatabaseId;
		claimed->stream = stream->id;
		claimed->layout = hash_layout(stream);
	}
	LWLockRelease(pool->lock);
	return claimed;
}

void
pool_release(SharedSynopsis *synopsis)
{
	LWLockAcquire(synopsis->lock, LW_EXCLUSIVE);
	for (int i = 0; i < pool->npages; i++)
		if (pool->pages[i].owner == synopsis)
			pool_free(i);
	synopsis->complete_after = POSITION_MAX;
	synopsis->next_event = 0;
	LWLockAcquire(pool->lock, LW_EXCLUSIVE);
	synopsis->database = InvalidOid;
	synopsis->worker = 0;
	LWLockRelease(pool->lock);
	LWLockRelease(synopsis->lock);
}

/* Returns NO_PAGE if the pool is used up. */
int
pool_allocate(SharedSynopsis *synopsis)
{
	int page;

	Assert(LWLockHeldByMeInMode(synopsis->lock, LW_EXCLUSIVE));
	LWLockAcquire(pool->lock, LW_EXCLUSIVE);
	if ((page = pool->first_free) != NO_PAGE)
	{
		pool->first_free = pool->pages[page].next_free;
		pool->pages[page].owner = synopsis;
		synopsis->pages++;
	}
	LWLockRelease(pool->lock);
	return page;
}

void
pool_free(int page)
{
	Assert(LWLockHeldByMeInMode(pool->pages[page].owner->lock, LW_EXCLUSIVE));
	LWLockAcquire(pool->lock, LW_EXCLUSIVE);
	pool->pages[page].owner->pages--;
	pool->pages[page].owner = NULL;
	pool->pages[page].next_free = pool->first_free;
	pool->first_free = page;
	LWLockRelease(pool->lock);
}

char *
pool_page(int page)
{
	return pool->data + (Size) page * POOL_PAGE_SIZE;
}

void
pool_describe(int page, Position first, int size)
{
	Assert(LWLockHeldByMeInMode(pool->pages[page].owner->lock, LW_EXCLUSIVE));
	pool->pages[page].first = first;
	pool->pages[page].size = size;
}

static bool
is_synopsis_of(const SharedSynopsis *synopsis, const StreamDef *stream)
{
	return synopsis->database == MyDatabaseId && synopsis->stream == stream->id &&
		   synopsis->layout == hash_layout(stream);
}

/* The shared memory that a stream's synopses take */
int64
pool_bytes_of(int64 stream)
{
	int64 pages = 0;

	LWLockAcquire(pool->lock, LW_SHARED);
	for (int i = 0; i < NUM_SYNOPSES; i++)
		if (pool->synopses[i].database == MyDatabaseId && pool->synopses[i].stream == stream)
			pages += pool->synopses[i].pages;
	LWLockRelease(pool->lock);
	return pages * POOL_PAGE_SIZE;
}

static int
newest_first(const ListCell *left, const ListCell *right)
{
	return position_before(pool->pages[lfirst_int(left)].first,
						   pool->pages[lfirst_int(right)].first)
			   ? 1
			   : -1;
}

/* Copy pages, newest first, until they hold the window or run out. */
static bool
copy_pages(const SharedSynopsis *synopsis, const WindowRequest *request, List **copies,
		   int64 *surplus)
{
	bool complete = !position_before(request->after, synopsis->complete_after);
	List *pages = NIL;
	int64 rows = 0;
	ListCell *cell;

	if (synopsis->next_event < request->next_event || (request->rows < 0 && !complete))
		return false;

	for (int i = 0; i < pool->npages; i++)
		if (pool->pages[i].owner == synopsis && pool->pages[i].size > 0 &&
			pool->pages[i].first.time <= request->clock)
			pages = lappend_int(pages, i);
	list_sort(pages, newest_first);

	foreach(cell, pages)
	{
		const PageInfo *page = &pool->pages[lfirst_int(cell)];
		StringInfo copy = palloc(sizeof(StringInfoData));
		int64 certain = rows; /* rows with none missing after them */
		Event event;

		copy->len = page->size;
		copy->data = memcpy(palloc(page->size), pool_page(lfirst_int(cell)), page->size);
		*copies = lcons(copy, *copies);
		if (position_before(page->first, request->after))
			break;
		if (request->rows < 0)
			continue;

		for (const char *next = copy->data; next < copy->data + copy->len;)
		{
			next = page_get_event(next, &event);
			rows += window_request_covers(request, &event);
			certain += window_request_covers(request, &event) &&
					   position_before(synopsis->complete_after, event.at);
		}
		if (certain >= request->rows)
		{
			*surplus = rows - request->rows;
			return true;
		}
		if (certain < rows)
			break;
	}
	return complete;
}

/*
 * Copy the pages that hold a window, if shared memory has all of it.  *pages
 * is a list of StringInfos in time order.  The window is the events in them
 * that the request covers, less the first *surplus.
 */
bool
pool_copy_window(const StreamDef *stream, const WindowRequest *request, List **pages,
				 int64 *surplus)
{
	SharedSynopsis *synopsis = NULL;
	bool found;

	*pages = NIL;
	*surplus = 0;
	LWLockAcquire(pool->lock, LW_SHARED);
	for (int i = 0; i < NUM_SYNOPSES && synopsis == NULL; i++)
		if (is_synopsis_of(&pool->synopses[i], stream))
			synopsis = &pool->synopses[i];
	LWLockRelease(pool->lock);
	if (synopsis == NULL)
		return false;

	/* The entry may have been released, and claimed for another stream, while we held no lock. */
	LWLockAcquire(synopsis->lock, LW_SHARED);
	LWLockAcquire(pool->lock, LW_SHARED);
	found = is_synopsis_of(synopsis, stream);
	LWLockRelease(pool->lock);
	found = found && copy_pages(synopsis, request, pages, surplus);
	LWLockRelease(synopsis->lock);
	return found;
}
