/*
 * waiters.h
 *	  The backends that wait for certain views, whichever workers run those.
 */
#ifndef STREAM_WAKEUP_WAITERS_H
#define STREAM_WAKEUP_WAITERS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#define MAX_AWAITED_SOURCES 32

/* What a backend waits for, once its transaction has committed */
typedef struct AwaitedCommit
{
	int backend;
	int64 xid;
	int nsources; /* that it has changed; above MAX_AWAITED_SOURCES, it waits for all views */
	int64 sources[MAX_AWAITED_SOURCES];
	TimestampTz through; /* of a cut that has seen the transaction; TIME_MIN until one is known */
	int layers;			 /* of views whose output that covers too: see survey_are_through */
	bool taken;			 /* by all the views that read its changes */
} AwaitedCommit;

extern void waiters_request_shmem(void);
extern void waiters_attach_shmem(void);

/* For a backend */
extern void waiters_enter(const AwaitedCommit *commit);
extern bool waiters_is_released(void);
extern void waiters_leave(void);

/* For a worker */
extern List *waiters_wake(void);
extern void waiters_answer(List *commits);

#endif
