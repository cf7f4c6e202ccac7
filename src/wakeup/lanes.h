/*
 * lanes.h
 *	  What one database's trigger workers know of each other.
 *
 * Trigger worker 0 runs whenever the database has triggers.  The further ones are started for
 * the lanes of triggers with PARTITION BY, if processes can be spared.  Any of them may run any
 * lane, once it has claimed it.  A claim outlasts an aborted transaction, but not its process.
 */
#ifndef STREAM_WAKEUP_LANES_H
#define STREAM_WAKEUP_LANES_H

#include "wakeup/wakeup.h"

/* As the lane of a claim: every lane of the trigger */
#define ALL_LANES (-1)

extern TimestampTz lanes_horizon(void);
extern bool lanes_claim(LaneWork work);
extern void lanes_release(void);
extern TimestampTz lanes_oldest_claim(void);
extern void lanes_summon(int wanted);
extern pid_t lanes_find_blocked(int64 trigger);

#endif
