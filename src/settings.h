/*
 * settings.h
 *	  The extension's configuration parameters, defined in stream.c.
 *
 * A setting that only one module reads is defined there, as stream.fast_copy is in ingest/copy/.
 */
#ifndef STREAM_SETTINGS_H
#define STREAM_SETTINGS_H

#define LEAST_STATE_MEMORY 64 /* kB */

/* The most helper processes that one worker can have */
#define MAX_PARALLEL_WORKERS 64

extern int setting_window_memory; /* kB */
extern int setting_state_memory;  /* kB */
extern int setting_max_workers;
extern int setting_workers_per_database;
extern int setting_max_parallel_workers;
extern int setting_overload_timeout; /* ms */

#endif
