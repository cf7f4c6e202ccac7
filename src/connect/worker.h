/*
 * worker.h
 *	  What a connector's run() method can ask of its background worker.
 *
 * run() is called outside a transaction, in a memory context that lasts.  It alternates between
 * short transactions and waits for the network, and never does the one within the other.
 *
 * Nothing needs cleaning up, because every way out is the end of the process.  The worker exits
 * from connector_begin() or connector_wait() when the connector has been paused, dropped or changed
 * in any way, and a new one is started if need be.  It also exits at any ERROR.  If the error is
 * transient by error_may_pass(), or of class 08, a new worker starts after a growing delay.  Any
 * other error fails the connector, until RESUME or SET.
 */
#ifndef STREAM_CONNECT_WORKER_H
#define STREAM_CONNECT_WORKER_H

#include "connect/connector.h"

extern PGDLLEXPORT void stream_connector_main(Datum argument);

/*
 * Begin a transaction with a snapshot, as the owner and under the stored settings.  The target is
 * locked with AccessShareLock for a sink, and with RowExclusiveLock for a source.  The current
 * memory context is the transaction's until connector_commit(), which adds to "messages".
 */
extern void connector_begin(void);
extern void connector_commit(int64 messages);

/*
 * Sleep until the latch is set, a descriptor is readable, or some milliseconds have passed.  It may
 * return sooner.  The descriptor may be PGINVALID_SOCKET.  With 0 milliseconds, this only sees to
 * signals and to changes of the connector; a loop that waits by other means calls it that way.
 */
extern void connector_wait(pgsocket descriptor, long milliseconds);

/*
 * Show a problem that may pass as last_error, with the status "retrying"; or with NULL, show that
 * all is well.  Only a change is written.  Call it outside a transaction.
 */
extern void connector_report(const char *problem);

/* Pause the connector with a reason for last_error, commit the open transaction, and exit. */
extern void connector_pause(const char *reason);

#endif
