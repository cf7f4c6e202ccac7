/*
 * cursor.h
 *	  A window's edge, moving forward through a synopsis.
 */
#ifndef STREAM_SYNOPSIS_CURSOR_H
#define STREAM_SYNOPSIS_CURSOR_H

#include "synopsis/matched.h"
#include "synopsis/synopsis.h"

struct Cursor;

/* The ordinals of the events that exist for a view: first <= ordinal < next */
typedef struct EventRange
{
	int64 first;
	int64 next;
} EventRange;

/* Keep some events, moving them to the front, and return their number. */
typedef int (*CursorFilter)(void *arg, const struct Cursor *cursor, Event *events, int count);

typedef struct Cursor
{
	Synopsis *synopsis;
	const EventRange *visible;
	const MatchedEvents *matched; /* optional; while it is complete, it is read instead */
	CursorFilter filter;		  /* optional */
	void *filter_arg;
	bool peeking;
	Position after; /* everything up to here is behind it; may be set at will */

	/* The fields below describe the synopsis in this generation. */
	uint64 generation;

	/* No event between these two is pending. */
	Position loaded_after;
	Position loaded_through;

	/*
	 * Where the last read stopped, to save a search.  In the page with this serial, every event
	 * before "offset" is at or before "passed".
	 */
	const SynopsisPage *page; /* NULL, or valid while the directory has this version */
	uint64 version;
	uint64 serial;
	int offset;
	Position passed;

	PageHold hold;
	uint64 buffered; /* the serial of the spilled page in the buffer */
	StringInfoData buffer;
} Cursor;

extern void cursor_init(Cursor *cursor, Synopsis *synopsis, const EventRange *visible,
						Position after);
extern int cursor_read(Cursor *cursor, Position through, int limit, Event *events);
extern TimestampTz cursor_stride(Cursor *cursor, TimestampTz after);
extern Position cursor_peek(Cursor *cursor, Position through);

#endif
