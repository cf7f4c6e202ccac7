/*
 * event.h
 *	  One event, as readers of the log and of synopses see it.
 */
#ifndef STREAM_LOG_EVENT_H
#define STREAM_LOG_EVENT_H

#include "codec/row.h"
#include "timeline.h"

/* No chunk holds more events, and no batch more rows. */
#define BATCH_ROWS 1024

typedef struct Event
{
	Position at;
	const char *data; /* the row, in the stream's present layout */
	uint32 size;
	bool rejected; /* already reported, by the view that is reading it */
} Event;

static inline ByteReader
event_row(const Event *event)
{
	return (ByteReader){event->data, event->data + event->size};
}

extern void event_put_weight(StringInfo row, int64 weight);
extern int64 event_weight(const Event *event, const RowCodec *codec);

#endif
