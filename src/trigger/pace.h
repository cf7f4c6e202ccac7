/*
 * pace.h
 *	  What the trigger workers call.
 */
#ifndef STREAM_TRIGGER_PACE_H
#define STREAM_TRIGGER_PACE_H

#include "timeline.h"

typedef struct PaceResult
{
	bool has_triggers;
	bool has_keyed;		/* some have PARTITION BY, or may have */
	TimestampTz next;	/* when to go on; TIME_MAX if the horizon has been reached */
	TimestampTz oldest; /* all lanes have taken what arrived before this */
} PaceResult;

#define PACE_IDLE ((PaceResult){.next = TIME_MAX, .oldest = TIME_MAX})

extern void pace_init(void);
extern PaceResult pace_run(TimestampTz horizon);
extern PaceResult pace_run_lane(TimestampTz horizon);

#endif
