/*
 * pace.h
 *	  Holding a source back for the max_lag of its stream.
 */
#ifndef STREAM_CONNECT_SOURCE_PACE_H
#define STREAM_CONNECT_SOURCE_PACE_H

#include "catalog/streamdef.h"

/* It begins as zeros. */
typedef struct Pace
{
	int64 ration;
	int64 left; /* of the ration; the caller subtracts what it takes */
	TimestampTz granted_at;
} Pace;

/* How many messages this transaction may take, which can be 0.  "stream" is NULL for a table. */
extern int64 pace_allow(Pace *self, const StreamDef *stream);

#endif
