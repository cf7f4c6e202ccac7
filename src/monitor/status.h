/*
 * status.h
 *	  What users are told about streams and views.
 */
#ifndef STREAM_MONITOR_STATUS_H
#define STREAM_MONITOR_STATUS_H

#define STATUS_STARVED "a free background worker slot (max_worker_processes)"

extern void status_warn_of_stopped(void);
extern char *status_first_obstacle(void);

#endif
