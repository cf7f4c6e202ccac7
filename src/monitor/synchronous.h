/*
 * synchronous.h
 *	  stream.synchronous: a COMMIT that waits for the views that read its changes.
 */
#ifndef STREAM_MONITOR_SYNCHRONOUS_H
#define STREAM_MONITOR_SYNCHRONOUS_H

extern void synchronous_init(void);
extern void synchronous_release_waiters(void);

#endif
