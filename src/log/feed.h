/*
 * feed.h
 *	  Logging a view's output, for the views that read it.
 */
#ifndef STREAM_FEED_H
#define STREAM_FEED_H

#include "log/chunk.h"
#include "log/cut.h"

typedef struct Feed
{
	const StreamDef *stream;
	bool own_clock;				/* its events move its clock */
	bool dormant;				/* it is to hold no view back, though it has no clock */
	TimestampTz earliest;		/* what is put arrives no sooner */
	LogTransaction transaction; /* the one that is open */
	Chunk chunk;
	Cut cut; /* those that are closed, and not yet written */
} Feed;

extern Feed *feed_begin(const StreamDef *stream, LogTotals totals);
extern void feed_begin_at(Feed *feed, TimestampTz arrival);
extern void feed_set_arrival(Feed *feed, TimestampTz arrival);
extern void feed_raise_clock(Feed *feed, TimestampTz clock);
extern void feed_put(Feed *feed, const StringInfoData *row, TimestampTz time);
extern LogTotals feed_flush(Feed *feed);

#endif
