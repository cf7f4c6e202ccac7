/*
 * frontier.h
 *	  The transactions that a snapshot does not see, by their 64-bit ids.
 */
#ifndef STREAM_LOG_FRONTIER_H
#define STREAM_LOG_FRONTIER_H

#include "utils/snapshot.h"

typedef struct Frontier
{
	int64 next_xid; /* this one is unseen, and so is every later one */
	int64 *running; /* the unseen ones below next_xid: ascending, and each once */
	int nrunning;
} Frontier;

extern int64 frontier_widen(TransactionId xid);
extern Frontier frontier_of_snapshot(Snapshot snapshot);
extern Frontier frontier_decode(int64 next_xid, Datum running);
extern Datum frontier_encode(const Frontier *frontier);
extern bool frontier_is_running(const Frontier *frontier, int64 xid);

#endif
