/*
 * place.h
 *	  How far a trigger or a consumer has read its stream, to the event.
 */
#ifndef STREAM_STORAGE_PLACE_H
#define STREAM_STORAGE_PLACE_H

#include "utils/timestamp.h"

#include "timeline.h"

typedef struct Place
{
	TimestampTz after; /* it has read all that arrived by then */
	int64 event;	   /* and every event with a lower ordinal */

	/* Where the last event was, so that a long transaction is not read from its start */
	int64 chunk;
	int64 chunk_event; /* the ordinal of the chunk's first event */
} Place;

#define PLACE_START ((Place){.after = TIME_MIN})

/* A place is stored as four columns in a row. */
static inline Place
place_from_columns(const Datum *values)
{
	return (Place){DatumGetTimestampTz(values[0]), DatumGetInt64(values[1]),
				   DatumGetInt64(values[2]), DatumGetInt64(values[3])};
}

static inline void
place_to_columns(Place place, Datum *values)
{
	values[0] = TimestampTzGetDatum(place.after);
	values[1] = Int64GetDatum(place.event);
	values[2] = Int64GetDatum(place.chunk);
	values[3] = Int64GetDatum(place.chunk_event);
}

#endif
