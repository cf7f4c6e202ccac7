/*
 * pace.h
 *	  What the trigger worker calls.
 */
#ifndef STREAM_TRIGGER_PACE_H
#define STREAM_TRIGGER_PACE_H

#include "datatype/timestamp.h"

typedef struct PaceResult
{
	bool has_triggers;
	TimestampTz next; /* when to go on; TIME_MAX if the horizon has been reached */
} PaceResult;

extern void pace_init(void);
extern PaceResult pace_run(TimestampTz horizon);

#endif
