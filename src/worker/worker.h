/*
 * worker.h
 *	  The launcher, and the workers that it starts.
 */
#ifndef STREAM_WORKER_H
#define STREAM_WORKER_H

#include "datatype/timestamp.h"

extern void launcher_register(void);
extern PGDLLEXPORT void stream_launcher_main(Datum argument);
extern PGDLLEXPORT void stream_worker_main(Datum argument);

extern void worker_setup_signals(void);
extern void worker_sleep(TimestampTz until);

#endif
