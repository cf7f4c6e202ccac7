/*
 * head.h
 *	  What the last cut has left for the next: its time, and the transactions that it did not see.
 */
#ifndef STREAM_LOG_HEAD_H
#define STREAM_LOG_HEAD_H

#include "log/arrival.h"
#include "log/frontier.h"
#include "log/recent.h"

typedef struct Head
{
	ArrivalAnchor anchor; /* its arrival is TIME_MIN if there has been no cut */
	int64 era;			  /* and this is then 0 */
	Frontier frontier;
	Recent recent;
} Head;

extern Head head_read(Snapshot snapshot);
extern int head_read_recent(Snapshot snapshot, LogEntry *entries);
extern void head_write(Head *head, Snapshot snapshot);

/* Has a cut seen a transaction that has committed? */
static inline bool
head_has_placed(const Head *head, int64 era, int64 xid)
{
	return era != head->era
			   ? era < head->era
			   : xid < head->frontier.next_xid && !frontier_is_running(&head->frontier, xid);
}

#endif
