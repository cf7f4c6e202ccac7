/*
 * commit_times.h
 *	  When the transactions that wrote to the log committed.
 */
#ifndef STREAM_WAKEUP_COMMIT_TIMES_H
#define STREAM_WAKEUP_COMMIT_TIMES_H

#include "datatype/timestamp.h"

extern void commit_times_request_shmem(void);
extern void commit_times_attach_shmem(void);
extern void commit_times_note(int64 commit_order);
extern TimestampTz commit_times_find(int64 commit_order);

#endif
