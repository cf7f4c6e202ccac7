/*
 * wakeup.h
 *	  Shared memory through which backends, workers and the launcher meet.
 */
#ifndef STREAM_WAKEUP_H
#define STREAM_WAKEUP_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

/* A slot is held only while its database has a worker or has work ahead. */
#define WAKEUP_SLOTS 4096

typedef struct DatabaseSlot
{
	/* Guarded by WakeupControl.lock */
	Oid database;	 /* InvalidOid if the slot is free */
	Latch *latch;	 /* the worker's, once it has attached */
	pid_t pid;		 /* likewise */
	bool starved;	 /* no process could be had for one */
	bool yield;		 /* the worker should make way for another database's */
	int holds;		 /* commands that need the database to themselves */
	int waiters;	 /* backends in stream.sync */
	TimestampTz due; /* with no worker: when one is next needed */

	/* Counters: requests are answered by storing what they were in served. */
	pg_atomic_uint64 requests;
	pg_atomic_uint64 served;
	pg_atomic_uint32 resting;	/* the worker lets events gather; don't wake it */
	ConditionVariable progress; /* broadcast when served moves */
} DatabaseSlot;

typedef struct WakeupControl
{
	LWLock *lock;
	Latch *launcher;
	bool rescan; /* the launcher should visit every database */
	int nslots;	 /* no slot beyond these has ever been used */
	DatabaseSlot slots[WAKEUP_SLOTS];
} WakeupControl;

extern WakeupControl *wakeup_control;

/* What a transaction did that someone has to hear of */
#define WAKEUP_EVENTS 0x01
#define WAKEUP_DATABASES 0x02

/* How many of this process's commits have made a request */
extern uint64 wakeup_own_requests;

extern void wakeup_init(void);
extern void wakeup_request_shmem(void);
extern void wakeup_attach_shmem(void);

extern DatabaseSlot *wakeup_find_slot(Oid database, bool create);
extern void wakeup_launcher(void);
extern void wakeup_at_commit(int reasons);
extern uint64 wakeup_request(DatabaseSlot *slot, bool urgent);
extern void wakeup_hold_database(Oid database);
extern bool wakeup_is_starved(void);

#endif
