/*
 * pool.h
 *	  The shared-memory pages that hold synopses.
 */
#ifndef STREAM_SYNOPSIS_POOL_H
#define STREAM_SYNOPSIS_POOL_H

#include "storage/lwlock.h"

#include "catalog/streamdef.h"
#include "log/event.h"

#define POOL_PAGE_SIZE 16384
#define NO_PAGE (-1)

/* A batch of events ends early once their rows take this much. */
#define EVENT_BATCH_BYTES (1024 * 1024)

/* What other processes may know of a synopsis.  Its lock guards its pages too. */
typedef struct SharedSynopsis
{
	LWLock *lock;
	Oid database; /* InvalidOid if the entry is free */
	pid_t worker;
	int64 stream;
	int pages;
	uint64 layout; /* a hash of the rows' layout and of the stream's edition */

	/* The pages hold every event that is after this and has a lower ordinal. */
	Position complete_after;
	int64 next_event;
} SharedSynopsis;

/* The part of a stream that a one-time query wants */
typedef struct WindowRequest
{
	int64 next_event; /* later arrivals are not in the query's snapshot */
	TimestampTz clock;
	Position after; /* for a time window; else POSITION_MIN */
	int64 rows;		/* for a row window; else -1 */
} WindowRequest;

extern void pool_request_shmem(void);
extern void pool_attach_shmem(void);

extern SharedSynopsis *pool_claim(const StreamDef *stream);
extern void pool_release(SharedSynopsis *synopsis);
extern int pool_allocate(SharedSynopsis *synopsis);
extern void pool_free(int page);
extern char *pool_page(int page);
extern void pool_describe(int page, Position first, int size);
extern int64 pool_bytes_of(int64 stream);

extern bool pool_copy_window(const StreamDef *stream, const WindowRequest *request, List **pages,
							 int64 *surplus);

/* In a page each event is its position, its size and its row, unaligned. */
#define PAGE_EVENT_HEADER ((int) (sizeof(Position) + sizeof(uint32)))

static inline const char *
page_get_event(const char *place, Event *event)
{
	memcpy(&event->at, place, sizeof(Position));
	memcpy(&event->size, place + sizeof(Position), sizeof(uint32));
	event->data = place + PAGE_EVENT_HEADER;
	event->rejected = false;
	return event->data + event->size;
}

static inline void
page_put_event(StringInfo page, const Event *event)
{
	char *place = bytes_extend(page, PAGE_EVENT_HEADER + (int) event->size);

	memcpy(place, &event->at, sizeof(Position));
	memcpy(place + sizeof(Position), &event->size, sizeof(uint32));
	memcpy(place + PAGE_EVENT_HEADER, event->data, event->size);
}

static inline bool
window_request_covers(const WindowRequest *request, const Event *event)
{
	return event->at.ordinal < request->next_event && event->at.time <= request->clock &&
		   position_before(request->after, event->at);
}

#endif
