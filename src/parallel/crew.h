/*
 * crew.h
 *	  A worker's helper processes, as it sees them.  They are known by numbers from 0.
 */
#ifndef STREAM_PARALLEL_CREW_H
#define STREAM_PARALLEL_CREW_H

#include "codec/bytes.h"

extern uint64 crew_claim(void);
extern int crew_hire(int wanted);
extern int64 crew_open_lease(void);
extern void crew_close_lease(int64 lease, uint64 generation);

extern StringInfo crew_outbox(int helper);
extern bool crew_is_backed_up(int helper);
extern ByteReader *crew_inbox(int helper);
extern void crew_reply(int helper, const void *data, Size size);
extern void crew_wait(void);

#endif
