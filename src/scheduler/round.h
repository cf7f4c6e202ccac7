/*
 * round.h
 *	  One round of a worker: a cut, a step of each of its pipelines, retention.
 */
#ifndef STREAM_SCHEDULER_ROUND_H
#define STREAM_SCHEDULER_ROUND_H

#include "datatype/timestamp.h"

typedef struct Scheduler Scheduler;

typedef struct RoundResult
{
	bool has_work; /* there is anything for this worker to stay for */
	int nviews;
	int64 transactions;	  /* how many the cut placed */
	TimestampTz head;	  /* the time of the last cut */
	TimestampTz complete; /* every active view has committed all up to here */
	TimestampTz held;	  /* the least Waiting.held of those */
	TimestampTz next;	  /* when to run again, unless woken sooner */
} RoundResult;

extern Scheduler *scheduler_create(void);
extern RoundResult round_run(Scheduler *self);

#endif
