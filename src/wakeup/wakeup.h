/*
 * wakeup.h
 *	  Shared memory through which backends, workers and the launcher meet.
 */
#ifndef STREAM_WAKEUP_WAKEUP_H
#define STREAM_WAKEUP_WAKEUP_H

#include <signal.h>

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

/* A database has workers for its cuts and views, and others if it has continuous triggers. */
typedef enum WorkerRole
{
	WORKER_VIEWS,
	WORKER_TRIGGERS,
	NUM_WORKER_ROLES
} WorkerRole;

/* A slot is for one worker.  It is in use only while the worker runs or has work ahead. */
#define WAKEUP_SLOTS 4096

/* A lane of a trigger with PARTITION BY that has work: see lanes.h */
typedef struct LaneWork
{
	int64 trigger; /* 0 for none */
	int lane;
	TimestampTz since; /* the arrival of the next transaction that the lane has to read */
} LaneWork;

typedef struct DatabaseSlot
{
	/* Guarded by WakeupControl.lock */
	Oid database; /* InvalidOid if the slot is free */
	WorkerRole role;
	int number;						/* see peers.h and lanes.h */
	Latch *latch;					/* the worker's, once it has attached */
	pid_t pid;						/* likewise */
	bool starved;					/* no process could be had for the worker */
	bool yield;						/* the worker should make way for another database's */
	int holds;						/* commands that need the database to themselves */
	int waiters;					/* backends in stream.sync or a synchronous COMMIT */
	TimestampTz due;				/* with no worker: when one is next needed */
	TimestampTz horizon;			/* for triggers: the last arrival that they may take */
	LaneWork claim;					/* for triggers: the lane that the worker has to itself */
	int pipelines;					/* how many the worker runs */
	int database_views;				/* how many views the database has */
	TimestampTz denied_until;		/* worker 0's: summon no further worker before then */
	TimestampTz sides_denied_until; /* likewise for side workers */

	/* Of the step under way.  The signal handler in scheduler/watchdog.c uses these unlocked. */
	volatile bool in_long_step;
	volatile bool stalled;		  /* it has taken so long that it may never end */
	volatile bool blocks_command; /* the launcher has seen a command wait for its locks */

	/* A worker answers requests by copying to "served" the count that it read before its round. */
	pg_atomic_uint64 requests;
	pg_atomic_uint64 served;
	pg_atomic_uint64 rounds;	/* counts them, so that the launcher can tell who is idle */
	pg_atomic_uint64 echoes;	/* the requests that the trigger worker made */
	pg_atomic_uint64 caused;	/* those of them that were for events */
	pg_atomic_uint64 relayed;	/* worker 0's: the requests that any worker for views made */
	pg_atomic_uint64 moves;		/* worker 0's: how often pipelines have changed hands */
	pg_atomic_uint32 news;		/* NEWS_ flags: see peers.h */
	pg_atomic_uint32 reasons;	/* announced, and not yet taken */
	pg_atomic_uint32 resting;	/* the worker lets events gather; don't wake it */
	ConditionVariable progress; /* broadcast when served moves */
} DatabaseSlot;

typedef struct WakeupControl
{
	LWLock *lock;
	Latch *launcher;
	bool rescan;		  /* the launcher should visit every database */
	int nslots;			  /* no slot beyond these has ever been used */
	TimestampTz short_at; /* when a worker or a connector last found no process free */
	DatabaseSlot slots[WAKEUP_SLOTS];
} WakeupControl;

extern WakeupControl *wakeup_control;

/* What a transaction did that someone has to hear of */
#define WAKEUP_EVENTS 0x01
#define WAKEUP_DATABASES 0x02
#define WAKEUP_PLACES 0x04 /* a trigger or a consumer has let go of events */
#define WAKEUP_DEFINITIONS_RESTORED 0x08
#define WAKEUP_CONNECTORS 0x40 /* a connector may need a worker */

/* What a process knows of itself as a worker */
typedef struct ThisWorker
{
	DatabaseSlot *slot;			/* NULL if the process is not one of a database's workers */
	int number;					/* its worker number if it runs views, and otherwise -1 */
	bool calls_triggers;		/* it is a trigger worker */
	uint64 requests;			/* how many of its commits have made a request */
	TimestampTz stays_until;	/* while it has work, it does not make way before this time */
	TimestampTz due_after_exit; /* TIME_MIN, or what worker_exit was told */
	volatile sig_atomic_t shutting_down; /* the postmaster or the watchdog ordered its exit */
} ThisWorker;

extern ThisWorker this_worker;

/* Has the slot requests that no worker has served? */
static inline bool
slot_has_requests(DatabaseSlot *slot)
{
	return pg_atomic_read_u64(&slot->requests) != pg_atomic_read_u64(&slot->served);
}

extern void wakeup_init(void);
extern void wakeup_request_shmem(void);
extern void wakeup_attach_shmem(void);

extern DatabaseSlot *wakeup_find_slot(Oid database, WorkerRole role, bool create);
extern DatabaseSlot *wakeup_find_worker(Oid database, int number, bool create);
extern DatabaseSlot *wakeup_find_trigger_worker(Oid database, int number, bool create);
extern bool wakeup_is_held(const DatabaseSlot *slot);
extern void wakeup_launcher(void);
extern void wakeup_at_commit(int reasons);
extern uint64 wakeup_request(DatabaseSlot *slot, bool urgent);
extern void wakeup_hurry(void);
extern void wakeup_triggers(TimestampTz horizon, bool needed);
extern bool wakeup_take_reason(int reason);
extern void wakeup_hold_database(Oid database);
extern bool wakeup_is_starved(void);
extern void wakeup_note_shortage(void);
extern bool wakeup_is_short_of_processes(void);

#endif
