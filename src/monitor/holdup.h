/*
 * holdup.h
 *	  What keeps a database's workers from running, or from committing.
 */
#ifndef STREAM_MONITOR_HOLDUP_H
#define STREAM_MONITOR_HOLDUP_H

extern const char *holdup_of_workers(void);

#endif
