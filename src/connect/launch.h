/*
 * launch.h
 *	  Starting connectors' workers, and finding those that run.
 */
#ifndef STREAM_CONNECT_LAUNCH_H
#define STREAM_CONNECT_LAUNCH_H

#include "datatype/timestamp.h"

extern TimestampTz launch_missing_workers(void);
extern bool launch_claim(Oid id);
extern pid_t launch_find_worker(Oid id);
extern void launch_vouch(Oid id, bool is_current);
extern bool launch_may_have_unread(Oid stream);

#endif
