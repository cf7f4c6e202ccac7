/*
 * worker.h
 *	  The launcher, and the workers that it starts.
 */
#ifndef STREAM_WORKER_WORKER_H
#define STREAM_WORKER_WORKER_H

#include "nodes/pg_list.h"

#include "wakeup/wakeup.h"

extern void launcher_register(void);
extern PGDLLEXPORT void stream_launcher_main(Datum argument);
extern PGDLLEXPORT void stream_worker_main(Datum argument);
extern PGDLLEXPORT void stream_trigger_worker_main(Datum argument);

/* unstarted.c */
typedef enum Unstarted
{
	UNSTARTED_NONE,
	UNSTARTED_RESTORING, /* a restore may yet leave unstarted streams or views */
	UNSTARTED_DUE		 /* there are some, and stream.sync has to wait for them */
} Unstarted;

extern Unstarted unstarted_start(void);

/* connectors.c */
extern TimestampTz connectors_start_workers(void);

/* blockers.c */
extern void blockers_notify(void);

/* settings.c */
extern List *settings_of_server(void);
extern void settings_settle(List *of_server);

/* process.c */
extern void worker_setup_signals(void);
extern void worker_sleep(TimestampTz until);
extern void worker_start(Oid database, WorkerRole role);
extern void worker_mark_served(uint64 ticket);
extern bool worker_wait(uint64 ticket, TimestampTz next);
extern void worker_exit(TimestampTz due);

#endif
